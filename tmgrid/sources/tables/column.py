"""One column of a table, which can say where a fault lies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tmgrid.core.errors import InputError


@dataclass(eq=False)
class Column:
    """Cells that come as `numbers` or `times` already are spelled only if a message or a doubt calls for it."""

    label: str  # the file
    header: str
    rows: np.ndarray  # each cell's row in the file, counted from 1
    spell: Callable[[], pa.ChunkedArray]
    numbers: np.ndarray | None = None
    times: np.ndarray | None = None
    in_utc: bool = False  # whether those times had a zone, which is taken off
    original: Any = None  # a DataFrame's own cells, which pass through with their type

    @classmethod
    def of_text(cls, label: str, header: str, rows: np.ndarray, text: pa.ChunkedArray) -> "Column":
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
        spellings = pc.unique(self.text)
        index = pc.index_in(self.text, spellings).to_numpy()
        first = pc.index_in(spellings, self.text).to_numpy()
        return Column.of_text(self.label, self.header, self.rows[first], pa.chunked_array([spellings])), index


def mask(condition: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return condition.fill_null(False).to_numpy(zero_copy_only=False)
