"""What the GNSS text formats share: rows of words, calendars and Earth-centred positions."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.sources.archives import Member
from tmgrid.sources.tables import dates

Position = tuple[float, float, float]  # latitude, longitude, ellipsoidal height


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


def _number(word: str) -> float:
    return np.nan if not word.strip("* ") else float(word)  # Fortran prints stars for what does not fit


@dataclass
class Rows:
    """The words of a block of lines, end to end, `stride` of them to a row."""

    label: str
    lines: Sequence[int]  # each row's line in the file
    words: list[str]
    stride: int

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
        return cls(label, lines, flat, width)

    @classmethod
    def of_block(cls, label: str, text: str, start: int, end: int | None, width: int) -> "Rows":
        """Without comments. A regular block is split in one go, with a mark for each line's end."""
        while text.startswith("*", start) and (next_line := text.find("\n", start) + 1):
            start = next_line
        block, first = text[start:end], text.count("\n", 0, start) + 1
        words, count = block.replace("\n", " * ").split(), block.count("\n")
        stride = len(words) // max(count, 1)
        plain = "*" not in block and "#" not in block and len(words) == count * stride
        if plain and stride > width and words[stride - 1 :: stride].count("*") == count:
            return cls(label, range(first, first + count), words, stride)
        lines = enumerate(block.split("\n"), first)
        return cls.of_lines(label, ((n, line.split()) for n, line in lines if not line.startswith(("*", "#"))), width)

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.label}, line {self.lines[row]}: {cause}")

    def column(self, index: int) -> list[str]:
        return self.words[index :: self.stride]

    def numbers(self, index: int) -> np.ndarray:
        column = self.column(index)
        try:
            values = np.array(column, float)
        except ValueError:
            values = np.empty(len(column))
            for row, word in enumerate(column):
                try:
                    values[row] = _number(word)
                except ValueError:
                    raise self.error(row, f"{word[:40]!r} is not a number") from None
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
