"""A relief on latitudes and longitudes, averaged over cells a window at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tmgrid.sources.terrain import bundled
from tmgrid.sources.terrain.cells import column_shares, row_shares, weigh

WINDOW = 2048  # pixels a side
_DEEPEST, _HIGHEST, _USUAL_VOID = -11_500, 9_000, -9999


@dataclass(frozen=True)
class Raster:
    """Pixel edges ascend. `read(rows, columns)` gives float32 metres, with NaN for the voids that the file declares."""

    lat_edges: np.ndarray
    lon_edges: np.ndarray
    read: Callable[[slice, slice], np.ndarray]
    may_hold_beds: bool = True
    ellipsoidal: bool = False

    @property
    def pixel(self) -> tuple[float, float]:
        return np.ptp(self.lat_edges) / (len(self.lat_edges) - 1), np.ptp(self.lon_edges) / (len(self.lon_edges) - 1)


class Patch(NamedTuple):
    """What one raster says about the cells that it touches."""

    rows: np.ndarray
    columns: np.ndarray
    height: np.ndarray
    share: np.ndarray  # of each cell, for which there are values


def bundled_raster() -> Raster:
    def read(rows: slice, columns: slice) -> np.ndarray:
        return bundled.heights()[rows, columns].astype(np.float32)

    return Raster(*bundled.edges(), read, may_hold_beds=False)


def _centres(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2


def _surface(values: np.ndarray, lat_edges: np.ndarray, lon_edges: np.ndarray, coarse: bool) -> np.ndarray:
    """The ground, or the water above it. Voids on land stay NaN."""
    zones = bundled.zones()
    rows, columns = bundled.pixel_of(_centres(lat_edges), _centres(lon_edges))
    ceiling = zones.lowest[zones.zone[rows[0] : rows[-1] + 1, np.unique(columns)]].max()
    # Only what lies under the highest water here needs a look at the mask. A finer relief keeps its islets.
    doubtful = np.flatnonzero(~((values >= ceiling) & (values <= _HIGHEST)))
    if len(doubtful):
        zone = zones.zone[rows].take(columns, axis=1).take(doubtful)
        value, level = values.take(doubtful), zones.level[zone]
        void = ~((value >= _DEEPEST) & (value <= _HIGHEST)) | (value == _USUAL_VOID)
        value = np.where(value < zones.lowest[zone], level, value)
        values.put(doubtful, np.where(void, np.where(zones.cover[zone] <= bundled.Cover.TIDAL, level, np.nan), value))
    if coarse:  # smoothing spills land into the sea, and a spectral model's ripples cross it
        not_sea = (zones.cover != bundled.Cover.SEA) | (zones.level != 0)
        values[bundled.zone_mean(not_sea, lat_edges, lon_edges) == 0] = 0
    return values


def _windows(shares: sparse.csr_array) -> Iterator[slice]:
    """The runs of pixels that count, cut where tiled files are cut."""
    used = np.unique(shares.indices)
    for run in np.split(used, np.flatnonzero((np.diff(used) > 1) | (np.diff(used // WINDOW) > 0)) + 1):
        yield slice(int(run[0]), int(run[-1]) + 1)


def _part(shares: sparse.csr_array, window: slice) -> tuple[np.ndarray, sparse.csr_array]:
    """The cells that a window reaches, and their shares of it."""
    part = shares[:, window]
    cells = np.flatnonzero(np.diff(part.indptr))
    return cells, part[cells]


def average(raster: Raster, lat_edges: np.ndarray, lon_edges: np.ndarray, step: float) -> Patch | None:
    """The mean surface height in each cell, or None if the raster touches none."""
    # A mean over one pixel's width is linear interpolation, so a grid finer than the relief shows no terraces.
    tall, wide = (size if size > step * 1.01 else 0 for size in raster.pixel)
    row_weights = row_shares(lat_edges, raster.lat_edges, tall)
    column_weights = column_shares(lon_edges, raster.lon_edges, wide)
    rows, columns = (np.flatnonzero(np.diff(weights.indptr)) for weights in (row_weights, column_weights))
    if not (len(rows) and len(columns)):
        return None
    row_weights, column_weights = row_weights[rows], column_weights[columns]
    total, weight = np.zeros((2, len(rows), len(columns)), np.float32)
    column_parts = [(window, *_part(column_weights, window)) for window in _windows(column_weights)]
    for down in _windows(row_weights):
        cell_rows, row_part = _part(row_weights, down)
        for across, cell_columns, column_part in column_parts:
            values = raster.read(down, across)
            if raster.may_hold_beds:
                lat = raster.lat_edges[down.start : down.stop + 1]
                lon = raster.lon_edges[across.start : across.stop + 1]
                if raster.ellipsoidal:
                    from tmgrid.sources.geoid import undulation

                    values -= undulation(_centres(lat)[:, None], _centres(lon))
                values = _surface(values, lat, lon, coarse=min(raster.pixel) > bundled.PIXEL * 1.01)
            cells = np.ix_(cell_rows, cell_columns)
            void = np.isnan(values)
            if void.any():
                values[void] = 0
                weight[cells] += weigh(row_part, (~void).astype(np.float32), column_part)
            else:
                weight[cells] += np.outer(row_part.sum(axis=1), column_part.sum(axis=1))
            total[cells] += weigh(row_part, values, column_part)
    height = np.divide(total, weight, out=total, where=weight > 0)
    if tall or wide:  # the raster covers what it covers, however the cells were widened
        weight /= np.outer(row_weights.sum(axis=1), column_weights.sum(axis=1))
        weight *= row_shares(lat_edges, raster.lat_edges).sum(axis=1)[rows, None]
        weight *= column_shares(lon_edges, raster.lon_edges).sum(axis=1)[columns]
    return Patch(rows, columns, height, weight)
