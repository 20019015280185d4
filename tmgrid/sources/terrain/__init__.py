"""Terrain: the mean height of the surface in each node's cell."""

import hashlib
from typing import NamedTuple

import numpy as np

from tmgrid.core.grid import Grid
from tmgrid.core.source_recipe import BundledTerrain, Terrain


class TerrainHeights(NamedTuple):
    height: np.ndarray  # float32 (lat, lon), in metres above the geoid
    attribution: str
    checksum: str  # SHA-256 of the download for `srtm15`, else of the heights


def node_heights(settings: Terrain, grid: Grid, *, fill: bool = False) -> TerrainHeights:
    """Land that the terrain lacks is refused or, with `fill`, taken from the bundled terrain."""
    from tmgrid.sources.terrain import bundled
    from tmgrid.sources.terrain.mosaic import mean_heights
    from tmgrid.sources.terrain.raster import bundled_raster

    if not isinstance(settings, BundledTerrain):
        raise NotImplementedError
    height = mean_heights([bundled_raster()], grid)
    return TerrainHeights(height, bundled.ATTRIBUTION, hashlib.sha256(height).hexdigest())
