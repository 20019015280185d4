"""Area-weighted means between rectilinear grids. Cells are given by their ascending edges, in degrees."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

_BLOCK = 16  # cells whose shares make one dense matrix


@dataclass(frozen=True)
class Shares:
    """The share of each cell that each pixel covers, along one axis, in order of cell.

    SciPy's sparse matrices would do, but take longer to import than a small build's terrain takes to average.
    """

    cell: np.ndarray
    pixel: np.ndarray
    share: np.ndarray
    cell_count: int

    def totals(self) -> np.ndarray:
        return np.bincount(self.cell, self.share, self.cell_count).astype(np.float32)

    def within(self, window: slice) -> tuple[np.ndarray, "Shares"]:
        """The cells that a run of pixels reaches, and their shares of it."""
        kept = (self.pixel >= window.start) & (self.pixel < window.stop)
        cells, cell = np.unique(self.cell[kept], return_inverse=True)
        return cells, Shares(cell, self.pixel[kept] - window.start, self.share[kept], len(cells))

    def used(self) -> tuple[np.ndarray, "Shares"]:
        """The pixels that count, and the shares of just those."""
        pixels, pixel = np.unique(self.pixel, return_inverse=True)
        return pixels, Shares(self.cell, pixel, self.share, self.cell_count)

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        """From finite values (pixel, n) to their weighted sums (cell, n)."""
        sums = np.zeros((self.cell_count, values.shape[1]), np.float32)
        starts = np.unique(np.searchsorted(self.cell, range(0, self.cell_count + _BLOCK, _BLOCK)))
        for start, stop in pairwise(starts):
            cell, pixel = self.cell[start:stop], self.pixel[start:stop]
            first, last = pixel.min(), pixel.max()
            dense = np.zeros((cell[-1] - cell[0] + 1, last - first + 1), np.float32)
            np.add.at(dense, (cell - cell[0], pixel - first), self.share[start:stop])
            np.matmul(dense, values[first : last + 1], out=sums[cell[0] : cell[-1] + 1])
        return sums


def cell_edges(lat: np.ndarray, lon: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """The edges of the cells around evenly spaced nodes."""
    lat_edges, lon_edges = (np.append(nodes - step / 2, nodes[-1] + step / 2) for nodes in (lat, lon))
    return lat_edges.clip(-90, 90), lon_edges


def centres(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2


def block(rows: np.ndarray, columns: np.ndarray) -> tuple[Any, ...]:
    """As `np.ix_` of ascending indices, but by slices where they have no gaps, which is many times quicker."""
    if all(len(axis) and axis[-1] - axis[0] == len(axis) - 1 for axis in (rows, columns)):
        return np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return np.ix_(rows, columns)


def _sine(lat: np.ndarray) -> np.ndarray:
    """Area on a sphere is linear in this."""
    return np.sin(np.radians(np.clip(lat, -90, 90)))


def _shares(low: np.ndarray, high: np.ndarray, pixels: np.ndarray) -> Shares:
    """Of intervals (cell, copy): a cell may lie in several places, which add up."""
    (cell_count, copies), low, high = low.shape, low.ravel(), high.ravel()
    first = (np.searchsorted(pixels, low, "right") - 1).clip(0)
    counts = (np.searchsorted(pixels, high).clip(max=len(pixels) - 1) - first).clip(0)
    interval = np.repeat(np.arange(len(low)), counts)
    pixel = np.arange(len(interval)) + (first + counts - np.cumsum(counts))[interval]
    overlap = np.minimum(high[interval], pixels[pixel + 1]) - np.maximum(low[interval], pixels[pixel])
    return Shares(interval // copies, pixel, (overlap / (high - low)[interval]).astype(np.float32), cell_count)


def _at_least(edges: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    margin = (width - np.diff(edges)).clip(0) / 2
    return (edges[:-1] - margin)[:, None], (edges[1:] + margin)[:, None]


def row_shares(edges: np.ndarray, pixels: np.ndarray, width: float = 0) -> Shares:
    """The share of each row of cells in each row of pixels. Cells narrower than `width` are widened to it."""
    low, high = _at_least(edges, width)
    return _shares(_sine(low), _sine(high), _sine(pixels))


def column_shares(edges: np.ndarray, pixels: np.ndarray, width: float = 0) -> Shares:
    """As `row_shares`, in any longitude convention. A meridian that the pixels repeat counts once."""
    low, high = _at_least(edges, width)
    turns = (np.floor((low - pixels[0]) / 360) + np.arange(2)) * 360
    return _shares(low - turns, high - turns, pixels.clip(max=pixels[0] + 360))


def weigh(rows: Shares, values: np.ndarray, columns: Shares) -> np.ndarray:
    return (columns @ (rows @ np.ascontiguousarray(values)).T).T
