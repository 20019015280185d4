"""The China Meteorological Administration's MICAPS files of type "diamond 5".

After a title come the year, month, day, hour and number of stations. Each station has its number, longitude,
latitude, height and a count of the values that follow, six for each level. Only blanks part them, not lines.
"""

import re
from datetime import datetime

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.sources.soundings.profiles import Profiles

HEADER = re.compile(rb"(?i)diamond[ \t]+5\s")

_TIME = re.compile(rb"(?<!\S)(\d{4}|\d\d?)\s+(\d\d?)\s+(\d\d?)\s+(\d\d?)\s+\d+\s")
_MISSING = 9999
_PER_STATION, _PER_LEVEL = 5, 6


def _time(year: int, month: int, day: int, hour: int) -> np.datetime64:
    """Files are in Beijing time. Those of 00, 06, 12 or 18 are in UTC, as no balloon rises then by Beijing's clock."""
    if year < 100:
        year += 1900 if year >= 50 else 2000
    try:
        time = np.datetime64(datetime(year, month, day, hour), "m")
    except ValueError:
        return np.datetime64("NaT", "m")
    if not 1900 <= year < 2200:
        return np.datetime64("NaT", "m")
    return time if hour % 6 == 0 else time - np.timedelta64(8, "h")


def _numbers(words: list[bytes], station: str) -> np.ndarray:
    try:
        values = np.array(words, float)
    except ValueError:
        raise InputError(f"station {station} has a value that is not a number") from None
    return np.where(np.abs(values) < _MISSING, values, np.nan)


def _sounding(words: list[bytes], start: int, time: np.datetime64) -> Profiles:
    station = words[start][:20].decode("ascii", "replace").zfill(5)
    head = words[start + 1 : start + _PER_STATION]
    count = int(head[-1]) if len(head) == _PER_STATION - 1 and re.fullmatch(rb"\d{1,6}", head[-1]) else -1
    values = words[start + _PER_STATION : start + _PER_STATION + count]
    if count % _PER_LEVEL or len(values) != count:
        raise InputError(f"station {station} lacks values, or miscounts them; the file is cut short or damaged")
    lon, lat, elevation = _numbers(head[:3], station).reshape(3, 1)
    pressure, decametres, temperature, dew_point, _, _ = _numbers(values, station).reshape(-1, _PER_LEVEL).T
    return Profiles.from_celsius(
        station=np.array([station], object),
        time=np.array([time]),
        lat=lat,
        lon=lon,
        elevation=elevation,
        count=np.array([len(pressure)]),
        pressure=pressure,
        height=10 * decametres,
        temperature=temperature,
        dew_point=dew_point,
    )


def parse(text: bytes) -> list[Profiles]:
    """One file, or several that were joined."""
    soundings = []
    for part in HEADER.split(text.rstrip(b"\x1a"))[1:]:
        found = _TIME.search(part, 0, 1000)
        if not found:
            raise InputError("the title is not followed by a year, month, day, hour and number of stations")
        time, words, start = _time(*map(int, found.groups())), part[found.end() :].split(), 0
        while start < len(words):
            soundings.append(_sounding(words, start, time))
            start += _PER_STATION + _PER_LEVEL * len(soundings[-1].pressure)
    return soundings
