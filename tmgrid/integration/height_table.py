"""The quick way to millions of places: evaluate each weather column on a table of heights, then look the places up.

The table's entries are ordinary targets. Each node has rungs 25 m apart, over just the heights that occur in the four
cells around it. A place is linear between two rungs, and bilinear between four nodes, as in the full integration.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from tmgrid.core.parallel import run_all, thread_count
from tmgrid.physics.interpolation import bilinear_corners
from tmgrid.physics.jit import inline, kernel

RUNG = 25.0  # m
_LOWEST, _HIGHEST = -5000.0, 100_000.0  # m; beyond any weather model's reach
_NO_RUNG = np.iinfo(np.int16).max
_RIM = 9e-5  # degrees beyond the weather's edge that still count as on it
_BESIDE_POLES = (-89.9998, 89.9998)  # a pole has one value, but a meridian's own holds up to here
_ENTRIES_AT_ONCE = 300_000


class Places(NamedTuple):
    """Float32 (row, column) in degrees and metres above the geoid. `lat` and `lon` may have one row or one column."""

    lat: np.ndarray
    lon: np.ndarray
    height: np.ndarray

    @classmethod
    def of(cls, lat: np.ndarray, lon: np.ndarray, height: np.ndarray) -> Self:
        return cls(*(np.require(values, np.float32, ["C", "W"]) for values in (lat, lon, height)))

    def rows(self, rows: slice) -> "Places":
        return Places(*(values[rows] if len(values) == len(self.height) else values for values in self))

    def shares(self) -> list[slice]:
        """The rows for each thread."""
        length = max(1, -(-len(self.height) // thread_count()))
        return [slice(first, first + length) for first in range(0, len(self.height), length)]


@inline
def _cell(axis: np.ndarray, value: float, previous: int) -> int:
    """Most places lie in the same cell as the one before them."""
    if axis[previous] <= value < axis[previous + 1]:
        return previous
    return min(max(int(np.searchsorted(axis, value, "right")) - 1, 0), len(axis) - 2)


@inline
def _broadcast(values: np.ndarray, row: int, column: int) -> float:
    return values[min(row, values.shape[0] - 1), min(column, values.shape[1] - 1)]


@inline
def _place(places: Places, row: int, column: int, west: float) -> tuple[float, float, float]:
    """Latitude, longitude from `west` on, and height in rungs, which is NaN for a void."""
    lat, lon = _broadcast(places.lat, row, column), _broadcast(places.lon, row, column)
    height = places.height[row, column]
    is_real = _LOWEST <= height <= _HIGHEST and abs(lat) <= 90 and abs(lon) <= 720
    turns = np.floor((lon - west) * (1 / 360))
    return lat, lon - 360 * turns, (height - _LOWEST) * (1 / RUNG) if is_real else np.nan


@kernel
def _rungs_in_cells(places: Places, lat_axis: np.ndarray, lon_axis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest rung that each cell's places need."""
    shape = len(lat_axis) - 1, len(lon_axis) - 1
    lowest, highest = np.full(shape, _NO_RUNG, np.int16), np.zeros(shape, np.int16)
    y = x = 0
    for row in range(places.height.shape[0]):
        for column in range(places.height.shape[1]):
            lat, lon, rung = _place(places, row, column, lon_axis[0])
            if np.isnan(rung):
                continue
            y, x = _cell(lat_axis, lat, y), _cell(lon_axis, lon, x)
            if rung < lowest[y, x]:
                lowest[y, x] = int(rung)
            if rung >= highest[y, x]:
                highest[y, x] = int(rung) + 1
    return lowest, highest


@inline
def _between(first: float, second: float, share: float) -> float:
    return first + share * (second - first)


@inline
def _in_column(values: np.ndarray, entry: int, share: float) -> float:
    return _between(values[entry], values[entry + 1], share)


@kernel
def _look_up(
    places: Places, lat_axis: np.ndarray, lon_axis: np.ndarray, offsets: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    y = x = 0
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            lat, lon, rung = _place(places, row, column, lon_axis[0])
            if np.isnan(rung):
                out[row, column] = np.nan
                continue
            y, x = _cell(lat_axis, lat, y), _cell(lon_axis, lon, x)
            below = int(rung)
            up = rung - below
            east = (lon - lon_axis[x]) / (lon_axis[x + 1] - lon_axis[x])
            north = (lat - lat_axis[y]) / (lat_axis[y + 1] - lat_axis[y])
            south_west = _in_column(values, offsets[y, x] + below, up)
            south_east = _in_column(values, offsets[y, x + 1] + below, up)
            north_west = _in_column(values, offsets[y + 1, x] + below, up)
            north_east = _in_column(values, offsets[y + 1, x + 1] + below, up)
            southern, northern = _between(south_west, south_east, east), _between(north_west, north_east, east)
            out[row, column] = _between(southern, northern, north)


def _whole_axis(nodes: np.ndarray, first: float, last: float) -> np.ndarray:
    """The nodes, on an axis from `first` to `last`.

    A wide gap gets a node in its middle, where the weather gives NaN, so that no place is interpolated across it.
    """
    axis = np.unique([first, *nodes, last])
    gaps = np.diff(axis)
    narrowest = np.diff(np.unique(nodes)).min() if len(nodes) > 3 else 0
    is_open = (gaps > 1.4 * narrowest) | ~np.isin(axis[:-1], nodes) | ~np.isin(axis[1:], nodes)
    is_open &= gaps > 4 * _RIM
    starts, ends = axis[:-1][is_open], axis[1:][is_open]
    return np.unique([*axis, *(starts + _RIM), *(starts + ends) / 2, *(ends - _RIM)])


def _around_nodes(cells: np.ndarray, extreme: Callable[..., np.ndarray], nothing: int) -> np.ndarray:
    padded = np.pad(cells, 1, constant_values=nothing)
    return extreme([padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]], axis=0)


class HeightTable:
    """The entries that some places need at the nodes of one grid, whatever the time and the quantity.

    Parameters
    ----------
    lat, lon : the grid's axes, in any order and convention
    windows : all the places that will be looked up, a part at a time
    """

    def __init__(self, lat: np.ndarray, lon: np.ndarray, windows: Iterable[Places]) -> None:
        meridians = np.unique(np.round(lon.astype(float), 6) % 360)
        self._lat = np.union1d(_whole_axis(lat.astype(float), -90, 90), _BESIDE_POLES)
        self._lon = _whole_axis(meridians, meridians[0], meridians[0] + 360)
        lowest, highest = self._survey(windows)
        rows, columns = np.nonzero(highest)
        middles = (self._lat[rows] + self._lat[rows + 1]) / 2, (self._lon[columns] + self._lon[columns + 1]) / 2
        is_covered = np.isfinite(bilinear_corners(lat, lon, *middles).weights).all(axis=1)
        self.cover = is_covered.mean() if len(rows) else 0.0  # the share of the places' cells that lie within the grid

        lowest, highest = _around_nodes(lowest, np.min, _NO_RUNG), _around_nodes(highest, np.max, 0)
        self._rows, self._columns = np.nonzero(highest)
        lowest, highest = (rungs[self._rows, self._columns].astype(int) for rungs in (lowest, highest))
        self._ends = np.cumsum(highest - lowest + 1)
        self.size = int(self._ends.max(initial=0))
        self._offsets = np.zeros((len(self._lat), len(self._lon)), int)  # an entry's number, less its rung's
        self._offsets[self._rows, self._columns] = self._ends - 1 - highest

    def _survey(self, windows: Iterable[Places]) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest rung of each cell."""
        shape = len(self._lat) - 1, len(self._lon) - 1
        lowest, highest = np.full(shape, _NO_RUNG, np.int16), np.zeros(shape, np.int16)
        for places in windows:
            tasks = [partial(_rungs_in_cells, places.rows(rows), self._lat, self._lon) for rows in places.shares()]
            for low, high in run_all(tasks):
                lowest, highest = np.minimum(lowest, low), np.maximum(highest, high)
        return lowest, highest

    def entries(self) -> Iterator[xr.DataArray]:
        """The entries' heights, with their `lat` and `lon`, in pieces that are small enough to integrate at once."""
        for first in range(0, self.size, _ENTRIES_AT_ONCE):
            numbers = np.arange(first, min(first + _ENTRIES_AT_ONCE, self.size))
            nodes = self._ends.searchsorted(numbers, "right")
            rows, columns = self._rows[nodes], self._columns[nodes]
            heights = _LOWEST + RUNG * (numbers - self._offsets[rows, columns])
            position = {"entry": numbers, "lat": ("entry", self._lat[rows]), "lon": ("entry", self._lon[columns])}
            yield xr.DataArray(heights, position, "entry")

    def look_up(self, values: np.ndarray, places: Places) -> np.ndarray:
        """One quantity at some of the table's places, from its `values` at all the entries."""
        out = np.empty(places.height.shape, np.float32)
        table = self._lat, self._lon, self._offsets, np.require(values, np.float32, ["C", "W"])
        run_all([partial(_look_up, places.rows(rows), *table, out[rows]) for rows in places.shares()])
        return out
