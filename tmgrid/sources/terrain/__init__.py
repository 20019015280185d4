"""Terrain: the mean height of the surface in each node's cell."""

import hashlib
from typing import NamedTuple

import numpy as np

from tmgrid.core.grid import Grid
from tmgrid.core.recipe_file import matching_files
from tmgrid.core.source_recipe import BundledTerrain, Terrain, TerrainFiles
from tmgrid.sources.terrain import bundled
from tmgrid.sources.terrain.mosaic import mean_heights
from tmgrid.sources.terrain.raster import bundled_raster


class TerrainHeights(NamedTuple):
    height: np.ndarray  # float32 (lat, lon), in metres above the geoid
    attribution: str
    checksum: str  # SHA-256 of the download for `srtm15`, else of the heights


def node_heights(settings: Terrain, grid: Grid, *, fill: bool = False) -> TerrainHeights:
    """Land that the terrain lacks is refused or, with `fill`, taken from the bundled terrain."""
    if isinstance(settings, BundledTerrain):
        height = mean_heights([bundled_raster()], grid)
        return TerrainHeights(height, bundled.ATTRIBUTION, hashlib.sha256(height.data).hexdigest())

    from tmgrid.sources.terrain import files, srtm15  # GDAL and PROJ are slow to load

    if isinstance(settings, TerrainFiles):
        paths, label = matching_files(settings.paths), ", ".join(map(str, settings.paths))
        height = files.heights_from(paths, grid, settings.height_datum, fill=fill, label=label)
        attribution = settings.attribution or "Terrain: local files"
        return TerrainHeights(height, attribution, hashlib.sha256(height.data).hexdigest())
    path = srtm15.download(settings.url)
    height = files.heights_from([path], grid, "geoid", fill=fill, label=str(path))
    return TerrainHeights(height, srtm15.ATTRIBUTION, hashlib.sha256(path.read_bytes()).hexdigest())
