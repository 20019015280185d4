"""The University of Wyoming's sounding pages, old and new, saved as HTML or as text.

A page holds one or more tables of seven-character columns, each under a title and perhaps above a footer.
"""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np

from tmgrid.sources.soundings.fixed_width import find_lines, read_numbers
from tmgrid.sources.soundings.profiles import Profiles, nominal_time

TABLE_HEAD = re.compile(rb"PRES\s{1,9}HGHT\s{1,9}TEMP\s{1,9}DWPT[^\r\n]{0,200}")
NO_DATA = re.compile(rb"Can't get .{0,80} Observations at|Unable to retrieve the data for")

_MONTHS = [b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec"]
_TITLE = re.compile(
    rb"Observations (?:for Station (?P<station>\w{1,20}) )?(?P<word>at|starting) "
    rb"(?P<hour>\d\d)(?P<minute>\d\d)? ?(?:Z|UTC) (?P<day>\d\d?) (?P<month>\w{3}) (?P<year>(?:19|20|21)\d\d)"
)
_TITLE_START = re.compile(rb"(?:^|[\r\n>]) *(\w+)[^\r\n>]*\Z")
_FOOTER_TIME = re.compile(rb"Observation time: (\d{6}/\d{4})")
_FOOTER_STATION = re.compile(rb"Station number: (\w{1,20})")
_NUMBER = rb": {0,9}(-?\d{1,5}(?:\.\d{1,9})?)"
_TITLE_PLACE = [re.compile(name + _NUMBER) for name in (rb"Latitude", rb"Longitude", rb"Elevation")]
_FOOTER_PLACE = [re.compile(rb"Station " + name + _NUMBER) for name in (rb"latitude", rb"longitude", rb"elevation")]
_TABLE_END = re.compile(rb"</(?:PRE|pre)|Station |Observations ")
_TITLE_REACH = 1000  # bytes above its table


def _time(title: re.Match[bytes] | None, footer: bytes) -> np.datetime64:
    with suppress(ValueError):
        if title:
            day = int(title["year"]), _MONTHS.index(title["month"]) + 1, int(title["day"])
            time = np.datetime64(datetime(*day, int(title["hour"]), int(title["minute"] or 0)), "m")
            return nominal_time(np.array([time]))[0] if title["word"] == b"starting" else time
        if found := _FOOTER_TIME.search(footer):
            return np.datetime64(datetime.strptime(found[1].decode(), "%y%m%d/%H%M"), "m")
    return np.datetime64("NaT", "m")


def _station(title: re.Match[bytes] | None, footer: bytes) -> str:
    if title and title["station"]:
        return title["station"].decode()
    found = _FOOTER_STATION.search(footer) or (title and _TITLE_START.search(title.string[: title.start()][-120:]))
    return found[1].decode() if found else ""


def _table(text: bytes, head: re.Match[bytes], stop: int) -> np.ndarray:
    """Pressure, height, temperature and dew point, or no level at all if the columns have lost their alignment."""
    before = text[max(head.start() - 200, 0) : head.start()]
    indent = len(before) - len(before.rstrip(b" "))
    if indent < 3 or not head[0].startswith(b"PRES   HGHT   TEMP   DWPT"):
        return np.empty((4, 0))
    rows = text[head.end() : stop]
    return read_numbers(rows, find_lines(rows), [(indent - 2 + 7 * k, indent + 4 + 7 * k) for k in range(4)])


def parse(text: bytes) -> list[Profiles]:
    heads = list(TABLE_HEAD.finditer(text))
    soundings = []
    for n, head in enumerate(heads):
        above = text[max(heads[n - 1].end() if n else 0, head.start() - _TITLE_REACH) : head.start()]
        title = [None, *_TITLE.finditer(above)][-1]
        next_head = heads[n + 1].start() if n + 1 < len(heads) else len(text)
        end = _TABLE_END.search(text, head.end(), next_head)
        stop = end.start() if end else next_head
        footer, subtitle = text[stop:next_head], above[title.end() :] if title else b""
        found = [a.search(footer) or b.search(subtitle) for a, b in zip(_FOOTER_PLACE, _TITLE_PLACE)]
        lat, lon, elevation = (np.array([float(match[1]) if match else np.nan]) for match in found)
        pressure, height, temperature, dew_point = _table(text, head, stop)
        soundings.append(
            Profiles.from_celsius(
                station=np.array([_station(title, footer)], object),
                time=np.array([_time(title, footer)]),
                lat=lat,
                lon=lon,
                elevation=elevation,
                count=np.array([len(pressure)]),
                pressure=pressure,
                height=height,
                temperature=temperature,
                dew_point=dew_point,
            )
        )
    return soundings
