"""Shuffled, deflated HDF5 chunks, read and made outside the HDF5 library and its global lock."""

import itertools
from dataclasses import dataclass
from typing import Any, Self

import deflate
import h5py
import numpy as np
from isal import isal_zlib

from tmgrid.physics.jit import kernel


@kernel
def _unshuffle(planes: np.ndarray, times: np.ndarray, levels: np.ndarray, box: np.ndarray, out: np.ndarray) -> None:
    """Join a chunk's byte planes (byte, time, level, row, column) into the words of `out`.

    `times` and `levels` pair an index in the chunk with one in `out`. `box` has, for rows and then columns,
    the start in the chunk, the start in `out` and the count.
    """
    # Unsigned indices spare the checks for negative ones, and so let the loops vectorise.
    source, target, count = np.uintp(box[1, 0]), np.uintp(box[1, 1]), np.uintp(box[1, 2])
    for time, time_slot in times:
        for level, level_slot in levels:
            b0, b1, words = planes[0, time, level], planes[1, time, level], out[time_slot, level_slot]
            b2, b3 = planes[-2, time, level], planes[-1, time, level]
            for row in range(box[0, 2]):
                y, down = np.uintp(box[0, 0] + row), np.uintp(box[0, 1] + row)
                for i in range(count):
                    x = source + i
                    # A two-byte word keeps only the first two terms.
                    words[down, target + i] = b0[y, x] | b1[y, x] << 8 | b2[y, x] << 16 | b3[y, x] << 24


@kernel
def _shuffle(words: np.ndarray, planes: np.ndarray) -> None:
    for byte in range(4):
        plane = planes[byte]
        for i in range(len(words)):
            plane[i] = words[i] >> 8 * byte


def deflate_chunks(values: np.ndarray, steps: int) -> dict[int, bytes]:
    """A float32 (time, lat, lon) array in chunks of that many steps, by their first."""
    planes, chunks = np.empty((4, steps * values[0].size), np.uint8), {}
    for first in range(0, len(values), steps):
        _shuffle(np.require(values[first : first + steps], np.float32, ["C", "W"]).reshape(-1).view(np.uint32), planes)
        chunks[first] = isal_zlib.compress(planes.reshape(-1).data, 1)
    return chunks


def _pairs_by_chunk(indices: np.ndarray, size: int) -> list[tuple[int, np.ndarray]]:
    pairs = np.stack([indices % size, np.arange(len(indices))], axis=1)
    return [(int(chunk) * size, pairs[indices // size == chunk]) for chunk in np.unique(indices // size)]


def _spans_by_chunk(span: slice, size: int) -> list[tuple[int, tuple[int, int, int]]]:
    starts = range(span.start // size * size, span.stop, size)
    limits = [(start, max(start, span.start), min(start + size, span.stop)) for start in starts]
    return [(start, (low - start, low - span.start, high - low)) for start, low, high in limits]


@dataclass(frozen=True)
class DeflatedChunks:
    """A four-dimensional variable, as the places of its chunks in the file."""

    filename: str
    dtype: np.dtype
    chunk_shape: tuple[int, ...]
    shuffled: bool
    fill: Any
    places: dict[tuple[int, ...], tuple[int, int]]

    @classmethod
    def of(cls, variable: h5py.Dataset) -> Self | None:
        """None if the variable is stored in another way."""
        settings = variable.id.get_create_plist()
        filters = [settings.get_filter(number)[0] for number in range(settings.get_nfilters())]
        usual = [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE]
        if (
            filters not in (usual, usual[1:])
            or variable.dtype.str not in ("<f4", "<i2")
            or variable.file.userblock_size
        ):
            return None
        stored: list[Any] = []
        variable.id.chunk_iter(stored.append)
        if any(chunk.filter_mask for chunk in stored):
            return None
        places = {chunk.chunk_offset: (chunk.byte_offset, chunk.size) for chunk in stored}
        return cls(
            variable.file.filename, variable.dtype, variable.chunks, filters == usual, variable.fillvalue, places
        )

    def _planes(self, corner: tuple[int, ...]) -> np.ndarray:
        width = self.dtype.itemsize
        if corner not in self.places:  # never written
            fill = np.frombuffer(np.array(self.fill, self.dtype).tobytes(), np.uint8)
            return fill.repeat(np.prod(self.chunk_shape)).reshape(width, *self.chunk_shape)
        start, size = self.places[corner]
        packed = np.fromfile(self.filename, np.uint8, size, offset=start)
        data = np.frombuffer(deflate.zlib_decompress(packed, int(np.prod(self.chunk_shape)) * width), np.uint8)
        if not self.shuffled:
            data = np.ascontiguousarray(data.reshape(-1, width).T)
        return data.reshape(width, *self.chunk_shape)

    def read(self, times: np.ndarray, levels: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
        out = np.empty((len(times), len(levels), rows.stop - rows.start, columns.stop - columns.start), self.dtype)
        words = out.view(f"u{self.dtype.itemsize}")
        for time, level, row, column in itertools.product(
            _pairs_by_chunk(times, self.chunk_shape[0]),
            _pairs_by_chunk(levels, self.chunk_shape[1]),
            _spans_by_chunk(rows, self.chunk_shape[2]),
            _spans_by_chunk(columns, self.chunk_shape[3]),
        ):
            planes = self._planes((time[0], level[0], row[0], column[0]))
            _unshuffle(planes, time[1], level[1], np.array([row[1], column[1]]), words)
        return out.astype(np.float32, copy=False)
