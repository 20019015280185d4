"""What the GNSS text formats share: rows of words, calendars and Earth-centred positions."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.sources.archives import Member
from tmgrid.sources.gnss import characters
from tmgrid.sources.tables import dates
from tmgrid.sources.tables.column import runs

Position = tuple[float, float, float]  # latitude, longitude, ellipsoidal height


class Names(NamedTuple):
    distinct: list[str]
    rows: np.ndarray  # each row's place among them


@dataclass
class Solution:
    """One file's epochs in UTC and values in our units. Plain arrays, since archives hold thousands of small files."""

    station: Names | str
    columns: dict[str, np.ndarray]
    positions: dict[str, Position] = field(default_factory=dict)


def text_of(member: Member) -> str:
    """These formats are ASCII; a comment in another encoding does no harm."""
    text = str(member.content, "utf-8-sig", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def check_last_line(label: str, text: str) -> None:
    """In a format of fixed width and no end mark, a cut shows as a short last line."""
    lines = text[-1000:].split("\n")
    if len(lines) > 1 and not lines[-2].startswith("*") and 0 < len(lines[-1].rstrip()) < len(lines[-2].rstrip()) - 2:
        raise DamagedFileError(f"{label}: its last line is cut short")


@dataclass
class Rows:
    """The words of a block of lines."""

    label: str
    lines: Sequence[int]  # each row's line in the file
    width: int
    column: Callable[[int], np.ndarray]  # (row, character)

    @classmethod
    def of_lines(cls, label: str, numbered: Iterable[tuple[int, list[str]]], width: int) -> "Rows":
        """The first `width` words of each line that is not blank."""
        lines, flat = [], []
        for number, words in numbered:
            if 0 < len(words) < width:
                raise InputError(f"{label}, line {number}: has {len(words)} values, where {width} are expected")
            if words:
                lines.append(number)
                flat += words[:width]
        return cls(label, lines, width, lambda n: characters.of_words(flat[n::width]))

    @classmethod
    def of_aligned(cls, label: str, block: str, first_line: int) -> "Rows | None":
        """Programs print their words below each other, so a column is a slice of all lines. None if it is not."""
        if (grid := characters.of_lines(block)) is None or (fields := characters.fields(grid)) is None:
            return None
        return cls(label, range(first_line, first_line + len(grid)), len(fields), lambda n: grid[:, slice(*fields[n])])

    @classmethod
    def of_block(cls, label: str, text: str, start: int, end: int | None, width: int) -> "Rows":
        """At least `width` words of each line, without comments."""
        while text.startswith("*", start) and (next_line := text.find("\n", start) + 1):
            start = next_line
        block, first = text[start:end], text.count("\n", 0, start) + 1
        rows = None if "*" in block or "#" in block else cls.of_aligned(label, block, first)
        if rows and rows.width >= width:
            return rows
        lines = enumerate(block.split("\n"), first)
        return cls.of_lines(label, ((n, line.split()) for n, line in lines if not line.startswith(("*", "#"))), width)

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.label}, line {self.lines[row]}: {cause}")

    def word(self, row: int, index: int) -> str:
        return self.column(index)[row].tobytes().decode().strip("\0 ")

    def names(self, index: int) -> Names:
        words = characters.as_words(self.column(index))
        starts, lengths = runs(words)
        places: dict[str, int] = {}
        codes = [places.setdefault(word.decode().strip(), len(places)) for word in words[starts].tolist()]
        return Names(list(places), np.array(codes, int).repeat(lengths))

    def numbers(self, index: int) -> np.ndarray:
        column = self.column(index)
        if (values := characters.decimals(column)) is not None:
            return values
        values = np.empty(len(column))
        for row, word in enumerate(characters.as_words(column).tolist()):
            try:
                values[row] = float(word) if word.strip(b"* ") else np.nan  # Fortran prints stars for what does not fit
            except ValueError:
                raise self.error(row, f"{self.word(row, index)[:40]!r} is not a number") from None
        return np.where(np.abs(values) < 1e12, values, np.nan)

    def checked(self, times: np.ndarray) -> np.ndarray:
        if (wrong := np.isnat(times)).any():
            raise self.error(int(np.argmax(wrong)), "its date or time is impossible")
        return times

    def clock(self, first: int) -> np.ndarray:
        return dates.seconds_of_day(*(self.numbers(first + n) for n in range(3)))

    def calendar(self, first: int) -> np.ndarray:
        """Times from six columns: year, month, day, hour, minute, second."""
        year, month, day = (self.numbers(first + n) for n in range(3))
        return self.checked(dates.after(dates.from_calendar(dates.full_year(year), month, day), self.clock(first + 3)))


def metres(millimetres: np.ndarray) -> np.ndarray:
    return np.round(millimetres / 1000, 8)


@cache
def _to_geodetic() -> Any:
    from pyproj import Transformer

    return Transformer.from_pipeline("+proj=pipeline +step +inv +proj=cart +ellps=WGS84")


def geodetic(x: float, y: float, z: float) -> Position | None:
    """None for a place that is not on the Earth's surface, as when a file gives zeros."""
    if not 6.3e6 < np.hypot(np.hypot(x, y), z) < 6.4e6:
        return None
    lon, lat, height = _to_geodetic().transform(x, y, z)
    return (round(lat, 7), round(lon, 7), round(height, 3)) if -600 < height < 9000 else None


def header_end(label: str, text: str) -> int:
    """Where the data start after a header in the style of RINEX."""
    if not (end := re.search(r"END OF HEADER[^\n]*\n?", text)):
        raise DamagedFileError(f"{label}: has no END OF HEADER, so it is cut short")
    return end.end()
