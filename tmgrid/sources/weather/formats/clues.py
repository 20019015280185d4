"""What the attributes of a NetCDF file or a dataset say about where its weather came from."""

import base64
import json
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from tmgrid.sources.weather.formats.contents import Contents, Entry
from tmgrid.sources.weather.origins import Clues

_CENTRES = {
    "ecmf": r"era-?5|ecmf|ecmwf|grib_to_netcdf|european centre for medium",
    "kwbc": r"kwbc|ncep|national centers for environmental prediction|\b(gfs|fnl|gdas)\d?\b",
    "nasa": r"merra|gmao",
    "edzw": r"edzw|deutscher wetterdienst",
    "cwao": r"cwao",
    "egrr": r"egrr",
    "lfpw": r"lfpw",
    "rjtd": r"rjtd|japan meteorological agency",
    "babj": r"babj|china meteorological administration",
}


def embedded_header(variable: Entry) -> Any:
    """The header of the GRIB message that earthkit keeps in an attribute, if it is there."""
    kept = variable.attrs.get("_earthkit", {})
    message = (json.loads(kept) if isinstance(kept, str) else kept).get("message")
    if not message:
        return None
    content = message if isinstance(message, bytes) else base64.b64decode(message["__bytes_b64__"])
    return import_module("tmgrid.sources.weather.formats.grib_header").header_of_bytes(content)


def clues_of(contents: Contents, variable: Entry, path: Path) -> Clues:
    said = [*contents.attrs.values(), *(variable.attrs.get(key, "") for key in ("center", "GRIB_centre", "dataset"))]
    text = " ".join(map(str, said)).lower().replace("_", " ").replace("grib to netcdf", "grib_to_netcdf")
    data_type = str(variable.attrs.get("GRIB_dataType", ""))
    if "expver" in contents.variables or re.search(r"era-?5", text):
        return Clues("ecmf", "" if data_type == "fc" else "ea", data_type)
    centre = next((centre for centre, pattern in _CENTRES.items() if re.search(pattern, text)), "")
    text += " " + path.name.lower().replace("_", " ")  # converters drop the rest, and users keep the centre's name
    if re.search(r"reanalys|\b(cfsr|cdas\d?|narr)\b", text):
        return Clues(centre)
    if centre in ("kwbc", "") and re.search(r"\b(fnl|gdas\d?)\b", text):
        return Clues("kwbc", data_type="an", operational=True)
    if centre == "kwbc" or not centre and re.search(r"\bgfs\b", text):
        return Clues("kwbc", data_type="an" if data_type == "an" else "fc", operational=True)
    if centre == "ecmf" and re.search(r"oper-fc|scda-fc", text):  # the names of its open data
        data_type = "fc"
    return Clues(centre, "ai" if re.search(r"\baifs\b", text) else "", data_type)
