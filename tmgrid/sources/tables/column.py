"""One column of a table, which can say where a fault lies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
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
    times: np.ndarray | None = None
    in_utc: bool = False  # whether the `times` had a zone, which is taken off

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
    changes = reduce(np.logical_or, (np.asarray(column[1:] != column[:-1]) for column in columns))
    bounds = np.flatnonzero(np.concatenate([[True], changes, [rows > 0]]))
    return bounds[:-1], bounds[1:] - bounds[:-1]


def as_array(cells: pa.ChunkedArray) -> np.ndarray:
    """In memory of its own, which the caller may change. Arrow's pool has some at hand that parsing has freed."""
    parts = [chunk.to_numpy(zero_copy_only=False) for chunk in cells.chunks or [cells.combine_chunks()]]
    kind = np.result_type(*{part.dtype for part in parts})
    return np.concatenate(parts, out=np.frombuffer(pa.allocate_buffer(len(cells) * kind.itemsize), kind))


def raw_bytes(text: pa.ChunkedArray) -> Iterator[np.ndarray]:
    """The buffers behind a column, whole even if it is a slice. A quick way to rule a character out."""
    return (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in text.chunks)


def as_strings(text: pa.Array | pa.ChunkedArray) -> Any:
    """As pandas holds text."""
    return text.to_pandas().array


def is_text(cells: object) -> bool:
    return isinstance(cells, pa.ChunkedArray)


def joined(parts: list[Any]) -> Any:
    if is_text(parts[0]):
        return pa.chunked_array([chunk for part in parts for chunk in part.chunks], pa.string())
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def repeated(text: str, rows: int) -> pa.ChunkedArray:
    return pa.chunked_array([pa.repeat(pa.scalar(text, pa.string()), rows)])


def mask(condition: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return condition.fill_null(False).to_numpy(zero_copy_only=False)
