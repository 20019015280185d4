"""The tables of `points` and `pwv` as SINEX_TRO 2.00."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tmgrid import __version__
from tmgrid.core.errors import InputError
from tmgrid.core.period import now
from tmgrid.core.zones import utc_to_gps
from tmgrid.output.gnss_headers import comments, sites_of
from tmgrid.storage.files import atomic_path
from tmgrid.storage.forecast_errors import forecast_error

SINEX_SUFFIX = ".tro"
_AGENCY = "TMG"
_MODEL_SIGMA, _GNSS_SIGMA = 0.015, 0.004  # m, assumed where nothing better is known
_OF_MODEL = (
    "These values come from a weather model, and are not GNSS estimates. STDDEV is the estimated monthly error where "
    f"there is one, and else an assumed {1000 * _MODEL_SIGMA:.0f} mm. It is larger for a forecast."
)
_OF_GNSS = f"TROTOT is the GNSS estimate, with its own STDDEV or else an assumed {1000 * _GNSS_SIGMA:.0f} mm."


class _Parameter(NamedTuple):
    name: str
    column: str
    factor: int  # from our unit, which the file states as its own
    decimals: int


_WIDTH = 8
_PARAMETERS = (
    _Parameter("TROTOT", "ztd", 1000, 2),
    _Parameter("STDDEV", "ztd_sigma", 1000, 2),
    _Parameter("TRODRY", "zhd", 1000, 2),
    _Parameter("TROWET", "zwd", 1000, 2),
    _Parameter("WMTEMP", "tm", 1, 2),
    _Parameter("PRESS", "ps", 1, 2),
    _Parameter("IWV", "pwv", 1, 3),
    _Parameter("STDDEV", "pwv_sigma", 1, 3),
)


def _epochs(times: np.ndarray) -> list[str]:
    index, distinct = pd.factorize(pd.DatetimeIndex(times).round("s"))
    spelled = [f"{time:%Y:%j}:{(time - time.normalize()).seconds:05}" for time in distinct]
    return [spelled[number] for number in index]


def _in_own_time_system(utc: np.ndarray) -> tuple[str, np.ndarray]:
    """GPS time if the epochs are round in that, as those of most GNSS solutions are."""
    gps = utc_to_gps(utc)
    in_utc, in_gps = (np.sum(times == times.astype("M8[30s]")) for times in (utc, gps))
    return ("G", gps) if in_gps > in_utc else ("UTC", utc)


def _delay_sigma(table: pd.DataFrame, of_gnss: bool) -> pd.Series:
    known = table.reindex(columns=["ztd_sigma", "ztd_rms", "unfamiliar", "ztd_carry_error", "lead"])
    if of_gnss:
        return known["ztd_sigma"].fillna(_GNSS_SIGMA)
    estimate = (known["ztd_rms"] / 1000).fillna(_MODEL_SIGMA)
    estimate = estimate.mask(known["unfamiliar"] == 1, estimate.clip(lower=_MODEL_SIGMA))  # untested, so never lower
    added = np.hypot(known["ztd_carry_error"].fillna(0), forecast_error(None, "ztd", known["lead"]))
    return np.hypot(estimate, added)


def _origin_of_weather(table: pd.DataFrame) -> str:
    words = {"product": "a weather model", "table": "the input table", "met": "weather readings"}
    pressure, tm = (
        " or ".join(words.get(source, f"the model {source}") for source in table[column].unique())
        for column in ("ps_source", "tm_source")
    )
    return f"{_OF_GNSS} PRESS and TRODRY come from {pressure}, and WMTEMP from {tm}."


def _block(name: str, lines: list[str]) -> list[str]:
    return [f"+{name}", *lines, f"-{name}"]


def _site_blocks(sites: pd.DataFrame, period: str) -> list[str]:
    ids = ["*STATION__ PT __DOMES__ T _STATION_DESCRIPTION__ _LONGITUDE _LATITUDE_ _HGT_ELI_ _HGT_MSL_"]
    places = ["*STATION__ PT SOLN T __DATA_START__ __DATA_END____ __STA_X_____ __STA_Y_____ __STA_Z_____ SYSTEM REMRK"]
    for name, site in sites.iterrows():
        angles = f"{site['lon'] % 360:10.6f} {site['lat']:10.6f}"
        ids.append(f" {name:9}  A --------- P {'':22} {angles} {site['ellipsoidal_height']:9.3f} {site['height']:9.3f}")
        axes = " ".join(f"{site[axis]:12.3f}" for axis in "xyz")
        places.append(f" {name:9}  A    1 P {period} {axes}  WGS84   {_AGENCY}")
    return _block("SITE/ID", ids) + _block("SITE/COORDINATES", places)


def _lines(table: pd.DataFrame, sites: pd.DataFrame) -> Iterator[str]:
    of_gnss = "ps_source" in table
    table = table.assign(ztd_sigma=_delay_sigma(table, of_gnss))
    parameters = [parameter for parameter in _PARAMETERS if parameter.column in table]
    system, times = _in_own_time_system(table["time"].to_numpy("M8[ms]"))
    created, first, last = _epochs(np.array([now(), times.min(), times.max()], "M8[ms]"))
    names = "".join(f" {parameter.name:>{_WIDTH}}" for parameter in parameters)
    origin = _origin_of_weather(table) if of_gnss else _OF_MODEL

    yield f"%=TRO 2.00 {_AGENCY} {created} {_AGENCY} {first} {last} P  MIX"
    output = "Water vapour from GNSS delays" if of_gnss else "Delays and water vapour from a weather model"
    yield from _block("FILE/REFERENCE", [f" {'OUTPUT':18} {output}", f" {'SOFTWARE':18} tmgrid {__version__}"])
    yield from _block("FILE/COMMENT", [f" {line}" for line in comments(table, origin, 79)])
    description = {
        "TIME SYSTEM": f" {system}",
        "GEOID MODEL": " EGM96",
        "TROPO PARAMETER NAMES": names,
        "TROPO PARAMETER UNITS": "".join(f" {parameter.factor:{_WIDTH}.0e}" for parameter in parameters),
        "TROPO PARAMETER WIDTH": f" {_WIDTH:{_WIDTH}}" * len(parameters),
    }
    yield from _block("TROP/DESCRIPTION", [f" {keyword:29}{value}" for keyword, value in description.items()])
    yield from _site_blocks(sites, f"{first} {last}")

    yield "+TROP/SOLUTION"
    yield f"*STATION__ ____EPOCH_____{names}"
    layout = " %-9s %s" + "".join(f" %{_WIDTH}.{parameter.decimals}f" for parameter in parameters)
    values = [(table[parameter.column] * parameter.factor).tolist() for parameter in parameters]
    yield from (layout % row for row in zip(table["station"].tolist(), _epochs(times), *values))
    yield from ["-TROP/SOLUTION", "%=ENDTRO"]


def write_sinex_tro(table: pd.DataFrame, path: str | Path) -> None:
    """Write the table of `points` or of `pwv` for GNSS software, leaving out the rows without a value.

    Parameters
    ----------
    table
        Its stations' names must have one to nine ASCII letters, digits, hyphens or underscores.
    path
        The file, which appears whole or not at all. Delays are in mm, and its header says where they come from.
    """
    table = table[table["pwv"].notna()]
    sites = sites_of(table, path)
    for name in sites.index:
        if not re.fullmatch(r"[\w-]{1,9}", name, re.ASCII):
            raise InputError(f"{path}: SINEX cannot name a station {name!r}; give it up to 9 ASCII letters or digits")
    with atomic_path(Path(path)) as partial, partial.open("w", encoding="ascii", newline="\n") as file:
        file.writelines(f"{line}\n" for line in _lines(table, sites))
