"""The table of `points` as RINEX meteorological files, for stations that have no sensor."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid import __version__
from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.period import now
from tmgrid.core.variables import surface_readings
from tmgrid.core.zones import utc_to_gps
from tmgrid.output.gnss_headers import comments, sites_of
from tmgrid.physics.constants import ZERO_CELSIUS
from tmgrid.physics.humidity import saturation_over_water
from tmgrid.storage.files import atomic_path

_VERSION_2 = r"(?i)\.(\d\d|\{yy\})m"
_DATE_FIELDS = {"{year}": "%Y", "{yy}": "%y", "{doy}": "%j"}
_TYPES = ("PR", "TD", "HR")
_ORIGIN = "These values come from a weather model at the antenna's height. No sensor measured them."


def is_rinex_name(path: Path) -> bool:
    return path.suffix.lower() == ".rnx" or bool(re.fullmatch(_VERSION_2, path.suffix))


def _header(rows: pd.DataFrame, site: pd.Series, version: float) -> list[str]:
    created = f"{pd.Timestamp(now()):%Y%m%d %H%M%S} UTC"
    position = "".join(f"{site[name]:14.4f}" for name in ("x", "y", "z", "ellipsoidal_height"))
    labelled = [
        (f"{version:9.2f}{'':11}METEOROLOGICAL DATA", "RINEX VERSION / TYPE"),
        (f"{'tmgrid ' + __version__:20.20}{'':20}{created}", "PGM / RUN BY / DATE"),
        *((line, "COMMENT") for line in comments(rows, _ORIGIN, 60)),
        (site.name, "MARKER NAME"),
        (f"{len(_TYPES):6}" + "".join(f"{kind:>6}" for kind in _TYPES), "# / TYPES OF OBSERV"),
        *((f"{'tmgrid':20}{'WEATHER MODEL':26}{0:7.1f}    {kind}", "SENSOR MOD/TYPE/ACC") for kind in _TYPES),
        (f"{position} PR", "SENSOR POS XYZ/H"),
        ("", "END OF HEADER"),
    ]
    return [f"{text:60}{label}" for text, label in labelled]


def _records(rows: pd.DataFrame, version: float) -> Iterator[str]:
    times = pd.DatetimeIndex(utc_to_gps(rows["time"].to_numpy("M8[s]")))
    epochs = times.strftime(f" {'%y' if version < 3 else '%Y'} %m %d %H %M %S")
    humidity = np.minimum(100 * rows["es"] / saturation_over_water(rows["ts"].to_numpy()), 100)
    for epoch, ps, celsius, rh in zip(epochs, rows["ps"], rows["ts"] - ZERO_CELSIUS, humidity):
        yield f"{epoch}{ps:7.1f}{celsius:7.1f}{rh:7.1f}"


def _file_names(table: pd.DataFrame, pattern: str) -> list[str]:
    index, days = pd.factorize(table["time"].dt.normalize())
    names = [pattern] * len(days)
    for field, code in _DATE_FIELDS.items():
        names = [name.replace(field, day.strftime(code)) for name, day in zip(names, days)]
    return [names[day].replace("{station}", station) for day, station in zip(index, table["station"].tolist())]


def write_rinex_met(table: pd.DataFrame, pattern: str | Path) -> list[Path]:
    """Write pressure, temperature and humidity from the table of `points`, in GPS time.

    Parameters
    ----------
    table
        Rows without a value are left out. The weather's 2 m values are used where it has them.
    pattern
        The files' name, which may hold {station}, {year}, {yy} and {doy}. A file holds one station. An ending such as
        .24m or .{yy}m gives version 2.11, and any other 3.05.

    Returns
    -------
    list of pathlib.Path
        The files, each of which appears whole or not at all.
    """
    numbers = {name: column.to_numpy(float) for name, column in table.select_dtypes("number").items()}
    table = table.assign(**surface_readings(numbers)).dropna(subset=["ps", "ts", "es"])
    table = table.sort_values("time", kind="stable").drop_duplicates(["station", "time"])
    sites = sites_of(table, pattern)
    if len(sites) > 1 and "{station}" not in str(pattern):
        raise RecipeError(f"{pattern}: a RINEX file holds one station; put {{station}} in the output's name")
    if unknown := set(re.findall(r"\{\w*\}", str(pattern))) - {"{station}", *_DATE_FIELDS}:
        raise RecipeError(f"{pattern}: {min(unknown)} is none of {{station}}, {', '.join(_DATE_FIELDS)}")
    for name in sites.index:
        if not re.fullmatch(r"\w[\w -]{0,59}", name, re.ASCII):
            raise InputError(f"{pattern}: RINEX cannot name a station {name!r}; give it ASCII letters or digits")
    version = 2.11 if re.fullmatch(_VERSION_2, Path(pattern).suffix) else 3.05
    paths = []
    for name, rows in table.groupby(np.array(_file_names(table, str(pattern)))):
        lines = [*_header(rows, sites.loc[rows["station"].iloc[0]], version), *_records(rows, version)]
        paths.append(Path(name))
        with atomic_path(paths[-1]) as partial:
            partial.write_text("\n".join(lines) + "\n", "ascii", newline="\n")
    return paths
