"""SINEX_TRO, versions 0.01 to 2.00."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.core.zones import gps_to_utc
from tmgrid.sources.archives import Member
from tmgrid.sources.gnss.rows import Position, Rows, Solution, geodetic, text_of
from tmgrid.sources.tables import dates

_SIGMAS = ("STDDEV", "STDEV", "SIG")
_EPOCH = r"^(?P<year>\d\d|\d{4}):(?P<day>\d{3}):(?P<second>\d{5})$"
_MISSING = 999.0


def recognises(member: Member) -> bool:
    return b"%=TRO" in member.head(200)


def _span(label: str, text: str, name: str) -> tuple[int, int]:
    """Where a block's lines lie; nowhere if the file has no such block."""
    if (start := text.find(f"\n+{name}")) < 0:
        return 0, 0
    if (end := text.find(f"\n-{name}", start)) < 0:
        raise DamagedFileError(f"{label}: the block {name} has no end, so the file is cut short")
    return text.index("\n", start + 1) + 1, end + 1


def _lines(label: str, text: str, name: str) -> list[str]:
    start, end = _span(label, text, name)
    return [line for line in text[start:end].split("\n") if line.strip() and not line.startswith("*")]


def _degrees(words: list[str]) -> float:
    whole, minutes, seconds = (abs(float(word)) for word in words)
    return (whole + minutes / 60 + seconds / 3600) * (-1 if words[0].startswith("-") else 1)


def _approximate(line: str) -> Position:
    """A SITE/ID line gives decimal degrees in version 2, and minutes and seconds before."""
    if decimal := re.search(r"\s(-?\d{1,3}\.\d{4,12}) {1,9}(-?\d\d?\.\d{4,12}) {1,9}(-?\d{1,4}\.\d+)", line):
        return float(decimal[2]), float(decimal[1]), float(decimal[3])
    words = line.split()[-7:]
    return _degrees(words[3:6]), _degrees(words[:3]), float(words[6])


def _positions(label: str, text: str) -> dict[str, Position]:
    positions = {}
    for block, first in (("TROP/STA_COORDINATES", 4), ("SITE/COORDINATES", 6)):
        for words in map(str.split, _lines(label, text, block)):
            with suppress(ValueError):  # the station table can still supply it
                x, y, z = map(float, words[first : first + 3])
                if position := geodetic(x, y, z):
                    positions[words[0]] = position
    for line in _lines(label, text, "SITE/ID"):
        if (station := line.split()[0]) not in positions:
            with suppress(ValueError, IndexError):
                lat, lon, height = _approximate(line)
                if abs(lat) <= 90 and abs(lon) <= 360 and -600 < height < 9000 and (lat or lon):
                    positions[station] = round(lat, 7), round((lon + 180) % 360 - 180, 7), height
    return positions


def _described(description: str, keyword: str) -> list[str]:
    return " ".join(re.findall(f"(?m)^ ?(?:{keyword})(.*)", description)).split()


def _fields(label: str, comment: str, description: str) -> list[str]:
    """The names of the values. The comment above them counts first, since NGL's description contradicts it."""
    commented = [word.strip("_") for word in comment.split()[2:]] if comment.startswith("*") else []
    described = _described(description, r"SOLUTION_FIELDS_\d|TROPO PARAMETERS? NAMES")
    for fields in (commented, described):
        if "TROTOT" in fields or {"TRODRY", "TROWET"} <= set(fields):
            return fields
    raise InputError(f"{label}: its solution has no total delay (TROTOT)")


def _per_metre(label: str, description: str, index: int) -> float:
    units = _described(description, "TROPO PARAMETERS? UNITS")
    if index >= len(units):
        return 1000.0
    with suppress(ValueError):
        if float(units[index]) in (1, 10, 100, 1000, 10_000):
            return float(units[index])
    raise InputError(f"{label}: {units[index][:20]!r} is not a unit of delay")


def _epochs(rows: Rows) -> np.ndarray:
    parts = pc.extract_regex(rows.column(1), _EPOCH)
    if parts.null_count:
        row = parts.to_pylist().index(None)
        raise rows.error(row, f"{rows.column(1)[row].as_py()[:40]!r} is not an epoch such as 2024:014:01800")
    year, day, second = (part.cast(pa.float64()).to_numpy() for part in parts.flatten())
    midnight = dates.from_day_of_year(dates.full_year(year), day)
    return rows.checked(dates.after(midnight, np.where(second <= 86400, second, np.nan)))


def read(member: Member) -> Solution:
    label, text = member.label, text_of(member)
    start, end = _span(label, text, "TROP/SOLUTION")
    if not end:
        raise DamagedFileError(f"{label}: has no block TROP/SOLUTION")
    description = text[slice(*_span(label, text, "TROP/DESCRIPTION"))]
    fields = _fields(label, text[start : text.find("\n", start)], description)
    parts = [fields.index(name) for name in (["TROTOT"] if "TROTOT" in fields else ["TRODRY", "TROWET"])]
    followed = [n for n, name in enumerate(fields[1:]) if name in _SIGMAS and fields[n] in ("TROTOT", "TROWET")]
    with_sigma = sorted(followed, key=lambda n: fields[n])[:1]  # the total's error, or else the wet part's
    rows = Rows.of_block(label, text, start, end, max(parts + [n + 1 for n in with_sigma]) + 3)

    def metres(index: int) -> np.ndarray:
        values = rows.numbers(index + 2)
        values[np.abs(values) == _MISSING] = np.nan
        return (values / _per_metre(label, description, index)).round(8)

    times = _epochs(rows)
    in_utc = _described(description, "TIME SYSTEM") == ["UTC"]
    columns = {"time": times if in_utc else gps_to_utc(times), "ztd": np.sum([metres(n) for n in parts], axis=0)}
    for index in with_sigma:  # in the delay's own unit, whatever the description says: EUREF's is wrong
        columns["ztd_sigma"] = (rows.sigmas(index + 3) / _per_metre(label, description, index)).round(8)
    return Solution(rows.column(0), columns, _positions(label, text))
