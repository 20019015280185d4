"""One column of a table, which can say where a fault lies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from tmgrid.core.errors import InputError


@dataclass(eq=False)
class Column:
    """Clean cells come as `numbers` or `times` already, and are spelled only if a message or a doubt calls for it."""

    label: str  # the file
    header: str
    rows: range | np.ndarray  # each cell's row in the file, counted from 1
    spell: Callable[[], pa.ChunkedArray]
    numbers: np.ndarray | None = None
    times: np.ndarray | None = None  # without a zone

    @classmethod
    def of_text(cls, label: str, header: str, rows: range | np.ndarray, text: pa.ChunkedArray) -> "Column":
        return cls(label, header, rows, lambda: text)

    @cached_property
    def text(self) -> pa.ChunkedArray:
        return self.spell()

    def error(self, where: np.ndarray | None, cause: str) -> InputError:
        """An error at the first cell of a mask, or about the whole column."""
        if where is None:
            return InputError(f"{self.label}, column {self.header!r}: {cause}")
        first = int(np.argmax(where))
        cell = self.text[first].as_py()
        shown = repr(cell[:60]) if cell else "an empty cell"
        return InputError(f"{self.label}, row {self.rows[first]}, column {self.header!r}: {shown} {cause}")

    def distinct(self) -> tuple["Column", np.ndarray]:
        """Each spelling once, at its first row, and every cell's index among them."""
        coded = self.text.dictionary_encode().combine_chunks()
        index = coded.indices.to_numpy()
        first = first_places(index)
        rows = first + self.rows.start if isinstance(self.rows, range) else self.rows[first]
        return Column.of_text(self.label, self.header, rows, pa.chunked_array([coded.dictionary])), index


def first_places(codes: np.ndarray) -> np.ndarray:
    """Where each code first appears, if they are numbered in that order."""
    highest = np.maximum.accumulate(codes)
    return np.searchsorted(highest, np.arange(codes.max(initial=-1) + 1, dtype=codes.dtype))


def runs(*columns: Any) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of equal rows starts, and its length. A station's rows mostly follow each other."""
    rows = len(columns[0])
    changes = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    bounds = np.flatnonzero(np.concatenate([[True], changes, [rows > 0]]))
    return bounds[:-1], bounds[1:] - bounds[:-1]


def as_array(cells: pa.ChunkedArray) -> np.ndarray:
    """In memory of its own, which the caller may change."""
    return np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in cells.chunks or [cells.combine_chunks()]])


def as_strings(text: pa.Array | pa.ChunkedArray) -> Any:
    """As pandas holds text."""
    return text.to_pandas().array


def repeated(text: str, rows: int) -> Any:
    """Far quicker than pandas's own way to fill a column with one text."""
    return as_strings(pa.repeat(pa.scalar(text, pa.large_string()), rows))


def mask(condition: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return condition.fill_null(False).to_numpy(zero_copy_only=False)
