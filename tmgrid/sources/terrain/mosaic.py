"""Node heights from any number of reliefs, which may overlap or leave gaps.

Cells are cut into pieces along the rim of every relief, so that a relief holds all of a piece or none of it.
The finest relief fills each piece first, and the next ones fill what it left.
"""

import math
from functools import partial

import numpy as np
import scipy

from tmgrid.core.errors import InputError
from tmgrid.core.grid import Grid
from tmgrid.core.parallel import run_all
from tmgrid.sources.terrain import bundled
from tmgrid.sources.terrain.cells import cell_edges, centres, column_shares, row_shares, weigh
from tmgrid.sources.terrain.raster import CellMeans, Raster, average

VOID_REACH = 0.1  # degrees: a cell that is all void takes the height of a cell this near
_BANDS = 4  # of a lone relief, read at once; each costs a window's memory
_SLIVER = 1e-6  # degrees
_TRACE = 1e-4  # of a piece: rounding, not area


class AbsentTerrainError(InputError):
    """Land for which there are no heights."""


def _cut(edges: np.ndarray, rims: np.ndarray, finely: bool) -> np.ndarray:
    """The cells' edges, the rims between them, and evenly spaced lines that include each whole degree."""
    spacing = bundled.PIXEL * min(4, math.ceil(np.ptp(edges) / 90)) if finely else 1
    lines = np.arange(math.floor(edges[0] / spacing), edges[-1] / spacing) * spacing
    cuts = np.unique(np.concatenate([rims, lines]))
    cuts = cuts[(cuts > edges[0]) & (cuts < edges[-1]) & (np.diff(cuts, prepend=-np.inf) > _SLIVER)]
    after = np.searchsorted(edges, cuts)
    return np.union1d(edges, cuts[np.minimum(edges[after] - cuts, cuts - edges[after - 1]) > _SLIVER])


def _tile_name(south: int, west: int) -> str:
    west = (west + 180) % 360 - 180
    return f"{'S' if south < 0 else 'N'}{abs(south):02d}{'W' if west < 0 else 'E'}{abs(west):03d}"


class _Mosaic:
    def __init__(self, grid: Grid, rasters: list[Raster]) -> None:
        self.grid = grid
        self.cells = cell_edges(grid.lat, grid.lon, grid.step)
        lat_rims = np.ravel([raster.lat_edges[[0, -1]] for raster in rasters])
        lon_rims = np.ravel([raster.lon_edges[[0, -1]] for raster in rasters]) % 360
        # Small pieces show where one relief takes over from another or from the sea, and smooth a coarse one.
        finely = len(rasters) != 1 or any(rasters[0].widening(grid.step)) or not rasters[0].covers(*self.cells)
        self.lat_edges = _cut(self.cells[0], lat_rims, finely)
        self.lon_edges = _cut(self.cells[1], np.concatenate([lon_rims - 360, lon_rims, lon_rims + 360]), finely)
        self.lat, self.lon = centres(self.lat_edges), centres(self.lon_edges)
        self.total, self.share = np.zeros((2, len(self.lat), len(self.lon)), np.float32)
        self.inside, self.reached = np.zeros((2, *self.total.shape), bool)

    def add(self, raster: Raster, means: CellMeans) -> None:
        pieces = np.ix_(means.rows, means.columns)
        left = 1 - self.share[pieces]
        taken = np.where(left > _TRACE, np.minimum(means.share, left), 0)
        self.total[pieces] += taken * means.height
        self.share[pieces] += taken
        self.inside[self._pieces_within(raster, 0, 0)] = True
        self.reached[self._pieces_within(raster, *raster.pixel)] = True  # a clipped relief may stop a pixel short

    def _pieces_within(self, raster: Raster, tall: float, wide: float) -> tuple:
        rows = (self.lat > raster.lat_edges[0] - tall) & (self.lat < raster.lat_edges[-1] + tall)
        columns = (self.lon - raster.lon_edges[0] + wide) % 360 < np.ptp(raster.lon_edges) + 2 * wide
        return np.ix_(rows, columns)

    def add_water(self) -> np.ndarray:
        """Fills the water in pieces beyond all reliefs, and says which of them hold land."""
        empty = ~self.inside
        if not empty.any():
            return empty
        zones = bundled.zones()
        is_water = zones.cover != bundled.Cover.LAND
        water = bundled.zone_mean(is_water, self.lat_edges, self.lon_edges)
        level = bundled.zone_mean(np.where(is_water, zones.level, 0), self.lat_edges, self.lon_edges)
        self.share[empty], self.total[empty] = water[empty], level[empty]
        return empty & (water < 1 - _TRACE)

    def in_region(self) -> np.ndarray:
        region = self.grid.region
        rows = (self.lat_edges[1:] > region.south + _SLIVER) & (self.lat_edges[:-1] < region.north - _SLIVER)
        columns = (self.lon_edges[1:] > region.west + _SLIVER) & (self.lon_edges[:-1] < region.unwrapped_east - _SLIVER)
        return np.outer(rows, columns)

    def cell_means(self) -> np.ndarray:
        rows, columns = row_shares(self.cells[0], self.lat_edges), column_shares(self.cells[1], self.lon_edges)
        total, share = (weigh(rows, values, columns) for values in (self.total, self.share))
        return np.divide(total, share, out=np.full_like(total, np.nan), where=share > 0)

    def pieces_of(self, cells: np.ndarray) -> np.ndarray:
        return cells[np.ix_(np.searchsorted(self.cells[0], self.lat) - 1, np.searchsorted(self.cells[1], self.lon) - 1)]

    def refusal(self, pieces: np.ndarray) -> AbsentTerrainError:
        rows, columns = np.nonzero(pieces)
        tiles = np.zeros((180, 360), bool)
        tiles[np.floor(self.lat[rows]).astype(int) + 90, np.floor(self.lon[columns]).astype(int) % 360] = True
        names = [_tile_name(row - 90, column) for row, column in np.argwhere(tiles)]
        listed = ", ".join(names[:200]) + (f" and {len(names) - 200:,} more" if len(names) > 200 else "")
        return AbsentTerrainError(
            f"no heights for land in {len(names):,} one-degree {'tile' if len(names) == 1 else 'tiles'}: {listed}. "
            "Add them, or a coarser relief that covers them, or shrink the region"
        )


def _bridge_voids(height: np.ndarray, step: float) -> np.ndarray:
    distance, nearest = scipy.ndimage.distance_transform_edt(np.isnan(height), sampling=step, return_indices=True)
    return np.where(distance <= VOID_REACH * 1.001, height[tuple(nearest)], np.nan)


def mean_heights(rasters: list[Raster], grid: Grid) -> np.ndarray:
    """The mean surface height of each node's cell. Earlier rasters win where they overlap later ones.

    Land inside the region must be covered. Where an edge cell reaches past the region, it need not be.
    """
    mosaic = _Mosaic(grid, rasters)
    bands = math.ceil(_BANDS / max(1, len(rasters)))
    tasks = [partial(average, raster, mosaic.lat_edges, mosaic.lon_edges, grid.step, bands) for raster in rasters]
    for raster, means in zip(rasters, run_all(tasks)):
        if means is not None:
            mosaic.add(raster, means)
    bare_land = mosaic.add_water()
    in_region = mosaic.in_region()
    absent = bare_land & in_region & ~mosaic.reached
    height = mosaic.cell_means()
    if np.isnan(height).any():
        height = _bridge_voids(height, grid.step)
        unknown = mosaic.pieces_of(np.isnan(height))
        absent |= unknown & in_region if (unknown & in_region).any() else unknown
    if absent.any():
        raise mosaic.refusal(absent)
    at_pole = np.abs(grid.lat) == 90  # one place, with one height
    height[at_pole] = height[at_pole].mean(axis=1, keepdims=True)
    return np.ascontiguousarray(height, np.float32)
