"""COST-716, versions 2.0 to 2.2, in which E-GVAP exchanges delays. A file has a section for each station."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.sources.archives import Member
from tmgrid.sources.gnss.rows import Position, Rows, Solution, metres, text_of
from tmgrid.sources.tables import dates

_HEADER_LINES = 9
_SAMPLE = re.compile(r"(?: {1,2}\d\d?){3} +[0-9A-Fa-f]{8}\b")
_EDGES = (0, 3, 6, 9, 18, 25, 32, 39, 46, 53, 60, 67)
_FIELDS = ("hour", "minute", "second", "flags", "ztd", "sigma", "zwd", "pwv", "ps", "ts", "rh")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_NO_VALUE = -9.9

Lines = list[tuple[int, str]]


def recognises(member: Member) -> bool:
    return bool(re.search(rb"COST-716 +V\d", member.head(1000)))


def _sections(text: str) -> Iterator[Lines]:
    lines = list(enumerate(text.split("\n"), 1))
    starts = [number - 1 for number, line in lines if line.startswith("COST-716")]
    for start, end in zip(starts, [*starts[1:], len(lines)]):
        yield lines[start:end]


def _position(line: str) -> Position:
    with suppress(ValueError):  # the station table can still supply it
        lat, lon, height = map(float, line.split()[:3])
        if abs(lat) <= 90 and abs(lon) <= 360 and -600 < height < 9000:
            return lat, lon - 360 * (lon > 180), height
    return np.nan, np.nan, np.nan


def _first_time(label: str, number: int, line: str) -> np.ndarray:
    match = re.match(rf" *(\d\d?)-({'|'.join(_MONTHS)})-(\d{{4}}) (\d\d):(\d\d):(\d\d)", line.upper())
    if not match:
        raise InputError(f"{label}, line {number}: does not start with a time such as 01-FEB-2021 03:00:00")
    day, month, year, *clock = match.groups()
    words = [year, str(_MONTHS.index(month) + 1), day, *clock]
    return Rows.of_lines(label, [(number, words)], 6).calendar(0)


def _samples(label: str, section: Lines) -> Rows:
    """A count of slant delays, and those delays, follow each sample."""
    number, declared = section[_HEADER_LINES - 1]
    samples = [(number, line) for number, line in section[_HEADER_LINES:] if _SAMPLE.match(line)]
    if declared.strip() not in (str(len(samples)), "-999"):  # the writer may not know how many will follow
        raise DamagedFileError(f"{label}, line {number}: counts other than the {len(samples)} samples that follow")
    if any(len(line) < _EDGES[-1] for _, line in samples):
        raise DamagedFileError(f"{label}: a sample below line {number} is cut short")
    fields = [(number, [line[a:b].strip() for a, b in zip(_EDGES, _EDGES[1:])]) for number, line in samples]
    return Rows.of_lines(label, fields, len(_FIELDS))


def _columns(label: str, section: Lines) -> dict[str, np.ndarray]:
    rows, first = _samples(label, section), _first_time(label, *section[4])
    times = rows.checked(dates.after(first.astype("M8[D]"), rows.clock(0)))
    midnights = np.cumsum(np.diff(times, prepend=first) < -np.timedelta64(12, "h"))  # samples give no date
    columns = {
        "time": times + midnights.astype("m8[D]"),
        "ztd": metres(rows.numbers(_FIELDS.index("ztd"))),
        "ztd_sigma": metres(rows.sigmas(_FIELDS.index("sigma"))),
    }
    measured = "OBS" in section[5][1][70:]  # or else the weather is a model's, or absent
    for name in ("ps", "ts", "rh"):
        columns[name] = np.where(measured, rows.numbers(_FIELDS.index(name)), np.nan)
    pwv = rows.numbers(_FIELDS.index("pwv"))
    return columns | {"pwv_cost": np.where(pwv <= _NO_VALUE, np.nan, pwv)}


def read(member: Member) -> Solution:
    stations: list[str] = []
    parts, positions = [], {}
    for section in _sections(text_of(member)):
        if len(section) < _HEADER_LINES or not section[1][1].strip():
            raise DamagedFileError(f"{member.label}, line {section[0][0]}: this station's header is cut short")
        station = section[1][1].split()[0]
        parts.append(_columns(member.label, section))
        stations += [station] * len(parts[-1]["time"])
        positions[station] = _position(section[3][1])
    if not parts:
        raise InputError(f"{member.label}: no line starts with COST-716")
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Solution(pa.array(stations, pa.string()), columns, positions)
