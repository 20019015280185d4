"""What the GNSS text formats share: rows of words, calendars and Earth-centred positions."""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.sources.archives import Member
from tmgrid.sources.geocentric import to_geodetic
from tmgrid.sources.tables import dates
from tmgrid.sources.tables.column import mask

Position = tuple[float, float, float]  # latitude, longitude, ellipsoidal height


@dataclass
class Solution:
    """One file's epochs in UTC and values in our units. Plain arrays, since archives hold thousands of small files."""

    station: pa.Array | str  # of each row, or of all
    columns: dict[str, np.ndarray]
    positions: dict[str, Position] = field(default_factory=dict)


def text_of(member: Member) -> str:
    """These formats are ASCII; a comment in another encoding does no harm."""
    return io.TextIOWrapper(io.BytesIO(member.content), "utf-8-sig", "replace").read()


def check_last_line(label: str, text: str) -> None:
    """In a format of fixed width and no end mark, a cut shows as a short last line."""
    lines = text[-1000:].split("\n")
    if len(lines) > 1 and not lines[-2].startswith("*") and 0 < len(lines[-1].rstrip()) < len(lines[-2].rstrip()) - 2:
        raise DamagedFileError(f"{label}: its last line is cut short")


@dataclass
class Rows:
    """The words of a block of lines, each of which has at least `width`."""

    label: str
    lines: np.ndarray  # each row's line in the file
    words: pa.ListArray
    width: int

    def __post_init__(self) -> None:
        self.counts = self.words.value_lengths().to_numpy()
        if (self.counts < self.width).any():
            row = int(np.argmax(self.counts < self.width))
            raise self.error(row, f"has {self.counts[row]} values, where {self.width} are expected")

    @classmethod
    def of_lines(cls, label: str, numbered: Iterable[tuple[int, list[str]]], width: int) -> "Rows":
        """From the numbers and words of lines. Blank ones are left out."""
        filled = {number: words for number, words in numbered if words}
        return cls(label, np.array(list(filled), int), pa.array(filled.values(), pa.list_(pa.string())), width)

    @classmethod
    def of_block(cls, label: str, text: str, start: int, end: int | None, width: int) -> "Rows":
        """From the lines between two offsets, without blank ones and comments."""
        lines = pc.split_pattern(pa.array([text[start:end]], pa.string()), "\n").flatten()
        trimmed = pc.ascii_trim_whitespace(lines)
        comment = pc.or_(pc.starts_with(lines, "*"), pc.starts_with(lines, "#"))
        used = np.flatnonzero(mask(pc.and_not(pc.binary_length(trimmed).cast(pa.bool_()), comment)))
        words = pc.ascii_split_whitespace(trimmed.take(used))
        return cls(label, used + text.count("\n", 0, start) + 1, words, width)

    def filter(self, wanted: pa.Array) -> "Rows":
        return Rows(self.label, self.lines[mask(wanted)], self.words.filter(wanted), self.width)

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.label}, line {self.lines[row]}: {cause}")

    def column(self, index: int) -> pa.Array:
        return self.words.values.take(self.words.offsets.to_numpy()[:-1] + index)

    def numbers(self, index: int) -> np.ndarray:
        try:
            values = self.column(index).cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            values = np.array([self._number(row, word) for row, word in enumerate(self.column(index).to_pylist())])
        return np.where(np.abs(values) < 1e12, values, np.nan)

    def sigmas(self, index: int) -> np.ndarray:
        """As `numbers`, but an error that is too large to print is infinite, and not missing."""
        values = self.numbers(index)
        if np.isnan(values).any():
            values[mask(pc.starts_with(self.column(index), "*"))] = np.inf
        return values

    def _number(self, row: int, word: str) -> float:
        try:
            return float(word) if word.strip("* ") else np.nan  # Fortran prints stars for what does not fit
        except ValueError:
            raise self.error(row, f"{word.strip()[:40]!r} is not a number") from None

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


def geodetic(x: float, y: float, z: float) -> Position | None:
    """None for a place that is not on the Earth's surface, as when a file gives zeros."""
    lat, lon, height = to_geodetic(x, y, z).tolist()
    return None if np.isnan(height) else (lat, lon, height)


def header_end(label: str, text: str) -> int:
    """Where the data start after a header in the style of RINEX."""
    if not (end := re.search(r"END OF HEADER[^\n]*\n?", text)):
        raise DamagedFileError(f"{label}: has no END OF HEADER, so it is cut short")
    return end.end()
