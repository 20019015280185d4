"""What the GNSS text formats share: rows of words, calendars and Earth-centred positions."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.sources.archives import Member
from tmgrid.sources.tables import dates

Position = tuple[float, float, float]  # latitude, longitude, ellipsoidal height
_WIDEST_LINE = 500


@dataclass
class Solution:
    """One file's epochs in UTC and values in our units. Plain arrays, since archives hold thousands of small files."""

    station: np.ndarray | str
    columns: dict[str, np.ndarray]
    positions: dict[str, Position] = field(default_factory=dict)


def text_of(member: Member) -> str:
    """These formats are ASCII; a comment in another encoding does no harm."""
    text = member.content.decode("utf-8-sig", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def check_last_line(label: str, text: str) -> None:
    """In a format of fixed width and no end mark, a cut shows as a short last line."""
    lines = text[-1000:].split("\n")
    if len(lines) > 1 and not lines[-2].startswith("*") and 0 < len(lines[-1].rstrip()) < len(lines[-2].rstrip()) - 2:
        raise DamagedFileError(f"{label}: its last line is cut short")


def _number(word: bytes) -> float:
    return np.nan if not word.strip(b"* ") else float(word)  # Fortran prints stars for what does not fit


def _fields(filled: np.ndarray) -> np.ndarray | None:
    """Where each field starts and ends, if every line has one word in each. `filled` is (line, character)."""
    used = filled.any(axis=0)
    edges = np.flatnonzero(np.append(used, False) != np.append(False, used)).reshape(-1, 2)
    flat = filled.ravel()
    words = np.count_nonzero(flat[:-1] > flat[1:])
    aligned = np.logical_or.reduceat(filled.all(axis=0), edges[:, 0]).all()
    return edges if aligned and words == len(filled) * len(edges) else None


@dataclass
class Rows:
    """The words of a block of lines."""

    label: str
    lines: Sequence[int]  # each row's line in the file
    width: int
    column: Callable[[int], np.ndarray]  # of bytes, perhaps padded with spaces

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
        return cls(label, lines, width, lambda n: np.array([word.encode() for word in flat[n::width]], object))

    @classmethod
    def of_aligned(cls, label: str, block: str, first_line: int) -> "Rows | None":
        """Programs print their words below each other, so a column is a slice of all lines. None if it is not."""
        lines = block.rstrip().encode().split(b"\n")
        if not block.isascii() or (length := max(map(len, lines)) + 1) > _WIDEST_LINE:
            return None
        characters = np.array(lines, f"S{length}").view(np.uint8).reshape(-1, length)
        if (fields := _fields(characters > ord(" "))) is None:
            return None

        def column(index: int) -> np.ndarray:
            start, end = fields[index]
            return characters[:, start:end].view(f"S{end - start}").ravel()

        return cls(label, range(first_line, first_line + len(lines)), len(fields), column)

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
        return self.column(index)[row].decode().strip()

    def names(self, index: int) -> np.ndarray | str:
        """A column as text, or the one word that fills it."""
        column = self.column(index)
        if len(column) and (column == column[:1]).all():
            return self.word(0, index)
        return np.array([word.decode().strip() for word in column.tolist()], object)

    def numbers(self, index: int) -> np.ndarray:
        words = self.column(index).tolist()
        try:
            values = np.fromiter(map(float, words), float, len(words))
        except ValueError:
            values = np.empty(len(words))
            for row, word in enumerate(words):
                try:
                    values[row] = _number(word)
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
