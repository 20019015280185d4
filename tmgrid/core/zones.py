"""Time zones as people name them, and GPS time."""

import datetime as dt
import re
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np

Zone = dt.tzinfo | Literal["GPS"]

_HOURS_AHEAD = {"utc": 0, "ut": 0, "gmt": 0, "z": 0, "世界时": 0, "协调世界时": 0, "jst": 9, "kst": 9}
_HOURS_AHEAD |= dict.fromkeys(["bjt", "beijing", "北京时", "hkt"], 8)
_LEAP_SECONDS = np.array(
    [f"{year}-07" for year in (1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015)]
    + [f"{year}-01" for year in (1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017)],
    "M8[s]",
)
_LEAPS_IN_GPS_TIME = np.sort(_LEAP_SECONDS) + np.arange(1, len(_LEAP_SECONDS) + 1).astype("m8[s]")


def parse_zone(text: str) -> Zone:
    """Abbreviations with several meanings, such as CST, raise ValueError like any unknown name."""
    key = re.sub(r"\s|(?<=.)time$|间$", "", text.strip().lower())
    if key in ("gps", "gpst", "gps时"):
        return "GPS"
    if key in _HOURS_AHEAD:
        return dt.timezone(dt.timedelta(hours=_HOURS_AHEAD[key]))
    if offset := re.fullmatch(r"(?:utc|gmt)?([+-])(0?[0-9]|1[0-4])(?::?([0-5][0-9]))?", key):
        ahead = dt.timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return dt.timezone(ahead if offset[1] == "+" else -ahead)
    try:
        if "/" in text and len(text) < 64:
            return ZoneInfo(text.strip())
    except (KeyError, ValueError, OSError):
        pass
    raise ValueError(f"{text[:64]!r} does not name one time zone, as UTC, BJT, +08:00, Asia/Shanghai and GPS do")


def gps_to_utc(times: np.ndarray) -> np.ndarray:
    """GPS time runs ahead by the leap seconds since 1980: 18 s from 2017."""
    leaps = np.searchsorted(_LEAPS_IN_GPS_TIME.astype(times.dtype), times, side="right")
    return times - leaps.astype("m8[s]")


def utc_to_gps(times: np.ndarray) -> np.ndarray:
    leaps = np.searchsorted(np.sort(_LEAP_SECONDS).astype(times.dtype), times, side="right")
    return times + leaps.astype("m8[s]")
