"""A relief on latitudes and longitudes, averaged over cells a window at a time."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tmgrid.core.parallel import run_all
from tmgrid.sources.geoid import undulation
from tmgrid.sources.terrain import bundled
from tmgrid.sources.terrain.cells import cells_reached, centres, column_shares, row_shares, weigh

WINDOW = 4_000_000  # pixels read at once
Read = Callable[[slice, slice], np.ndarray]
StatedDatum = Literal["geoid", "ellipsoid", "unclear"] | None
_DEEPEST, _HIGHEST, _USUAL_VOID = -11_500, 9_000, -9999


@dataclass(frozen=True)
class Raster:
    """Pixel edges ascend. `open()` gives a reader of (rows, columns) in float32 metres, with NaN for declared voids."""

    lat_edges: np.ndarray
    lon_edges: np.ndarray
    open: Callable[[], AbstractContextManager[Read]]
    block_rows: int = 1  # that the file stores together
    may_hold_beds: bool = True
    datum: StatedDatum = None
    name: str = ""

    @property
    def pixel(self) -> tuple[float, float]:
        return np.ptp(self.lat_edges) / (len(self.lat_edges) - 1), np.ptp(self.lon_edges) / (len(self.lon_edges) - 1)

    def widening(self, step: float) -> list[float]:
        """A mean over one pixel's width is linear interpolation, so a grid finer than the relief shows no terraces."""
        return [size if size > step * 1.01 else 0 for size in self.pixel]

    def covers(self, lat_edges: np.ndarray, lon_edges: np.ndarray) -> bool:
        shares = row_shares(lat_edges, self.lat_edges), column_shares(lon_edges, self.lon_edges)
        return all(axis.sum(axis=1).min() > 1 - 1e-6 for axis in shares)


class CellMeans(NamedTuple):
    """What one raster says about the cells that it touches."""

    rows: np.ndarray
    columns: np.ndarray
    height: np.ndarray
    share: np.ndarray  # of each cell, for which there are values


def bundled_raster() -> Raster:
    def read(rows: slice, columns: slice) -> np.ndarray:
        return bundled.heights()[rows, columns].astype(np.float32)

    return Raster(*bundled.edges(), lambda: nullcontext(read), may_hold_beds=False)


def _surface(values: np.ndarray, lat_edges: np.ndarray, lon_edges: np.ndarray, coarse: bool) -> np.ndarray:
    """The ground, or the water above it. Voids on land stay NaN."""
    zones = bundled.zones()
    rows, columns = bundled.pixel_of(centres(lat_edges), centres(lon_edges))
    (rows, down), (columns, across) = (np.unique(axis, return_inverse=True) for axis in (rows, columns))
    zone = zones.zone[rows].take(columns, axis=1)

    def per_pixel(per_zone: np.ndarray) -> np.ndarray:
        return per_zone.take(zone).take(across, axis=1)[down]

    least = values.min()
    if not (least > _USUAL_VOID and values.max() <= _HIGHEST):
        void = ~((values >= _DEEPEST) & (values <= _HIGHEST)) | (values == _USUAL_VOID)
        np.copyto(values, per_pixel(np.where(zones.cover <= bundled.Cover.WET, zones.level, np.nan)), where=void)
    # The mask only ever raises a value, so a fine relief keeps the capes and islets that the mask lacks.
    if not least >= zones.lowest.take(zone).max():
        np.copyto(values, per_pixel(zones.level), where=values < per_pixel(zones.lowest))
    if coarse:  # smoothing spills land into the sea, and a spectral model's ripples cross it
        not_sea = (zones.cover != bundled.Cover.SEA) | (zones.level != 0)
        values[bundled.zone_mean(not_sea, lat_edges, lon_edges) == 0] = 0
    return values


def _to_geoid(values: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> None:
    """In place. Fill values are no heights: shifted, a sea filled with zeros would stand tens of metres high."""
    filled = (values == _USUAL_VOID) | ((values == 0) & ~bundled.is_land(lat, lon))
    values -= undulation(lat, lon)
    values[filled] = np.nan


def _read_surface(raster: Raster, read: Read, down: slice, across: slice) -> np.ndarray:
    values = read(down, across)
    if not raster.may_hold_beds:
        return values
    lat, lon = raster.lat_edges[down.start : down.stop + 1], raster.lon_edges[across.start : across.stop + 1]
    if raster.datum == "ellipsoid":
        _to_geoid(values, centres(lat)[:, None], centres(lon))
    return _surface(values, lat, lon, coarse=min(raster.pixel) > bundled.PIXEL * 1.01)


def _windows(shares: csr_array, length: int) -> list[slice]:
    """The runs of pixels that count, in pieces of at most `length`."""
    used = np.unique(shares.indices)
    runs = [(int(run[0]), int(run[-1]) + 1) for run in np.split(used, np.flatnonzero(np.diff(used) > 1) + 1)]
    return [slice(start, min(start + length, stop)) for first, stop in runs for start in range(first, stop, length)]


def _sums(raster: Raster, by_row: csr_array, by_column: csr_array, bands: int) -> np.ndarray:
    """In each cell, the weighted sum of the heights and that of the weights."""
    # Windows are as wide as they can be, since a file stored by rows is decoded by whole rows.
    strips = _windows(by_column, max(1, WINDOW // raster.block_rows))
    column_parts = [(strip, *cells_reached(by_column[:, strip])) for strip in strips]
    downs = _windows(by_row, WINDOW // max(strip.stop - strip.start for strip in strips))

    def band_sums(band: list[slice]) -> np.ndarray:
        sums = total, weight = np.zeros((2, by_row.shape[0], by_column.shape[0]), np.float32)
        with raster.open() as read:
            for down in band:
                rows, row_part = cells_reached(by_row[:, down])
                for across, columns, column_part in column_parts:
                    values, cells = _read_surface(raster, read, down, across), np.ix_(rows, columns)
                    void = np.isnan(values)
                    if void.any():
                        values[void] = 0
                        weight[cells] += weigh(row_part, (~void).astype(np.float32), column_part)
                    else:
                        weight[cells] += np.outer(row_part.sum(axis=1), column_part.sum(axis=1))
                    total[cells] += weigh(row_part, values, column_part)
        return sums

    length = math.ceil(len(downs) / bands)
    return np.sum(run_all([partial(band_sums, downs[at : at + length]) for at in range(0, len(downs), length)]), axis=0)


def average(raster: Raster, lat_edges: np.ndarray, lon_edges: np.ndarray, step: float, bands: int) -> CellMeans | None:
    """The mean surface height in each cell, or None if the raster touches none. `bands` of rows are read at once."""
    tall, wide = raster.widening(step)
    rows, by_row = cells_reached(row_shares(lat_edges, raster.lat_edges, tall))
    columns, by_column = cells_reached(column_shares(lon_edges, raster.lon_edges, wide))
    if not (len(rows) and len(columns)):
        return None
    total, weight = _sums(raster, by_row, by_column, bands)
    height = np.divide(total, weight, out=total, where=weight > 0)
    if tall or wide:  # the raster covers what it covers, however the cells were widened
        weight /= np.outer(by_row.sum(axis=1), by_column.sum(axis=1))
        weight *= row_shares(lat_edges, raster.lat_edges).sum(axis=1)[rows, None]
        weight *= column_shares(lon_edges, raster.lon_edges).sum(axis=1)[columns]
    return CellMeans(rows, columns, height, weight)
