"""Terrain: the mean height of the surface in each node's cell."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.core.grid import Grid
from tmgrid.core.recipe_file import matching_files
from tmgrid.core.source_recipe import Files, Srtm15, Terrain


class TerrainHeights(NamedTuple):
    height: np.ndarray  # float32 (lat, lon), in metres above the geoid
    attribution: str
    checksum: str  # SHA-256 of the download for `srtm15`, else of the heights


def _from_files(paths: list[Path], grid: Grid, fill: bool, source: str) -> np.ndarray:
    from tmgrid.sources.terrain.files import find_rasters
    from tmgrid.sources.terrain.mosaic import AbsentTerrainError, mean_heights
    from tmgrid.sources.terrain.raster import bundled_raster

    try:
        return mean_heights(find_rasters(paths, grid) + [bundled_raster()] * fill, grid)
    except AbsentTerrainError as error:
        raise InputError(f"terrain {source}: {error}") from None


def node_heights(settings: Terrain, grid: Grid, *, fill: bool = False) -> TerrainHeights:
    """Land that the terrain lacks is refused or, with `fill`, taken from the bundled terrain."""
    from tmgrid.sources.terrain import bundled, srtm15
    from tmgrid.sources.terrain.mosaic import mean_heights
    from tmgrid.sources.terrain.raster import bundled_raster

    if isinstance(settings, Srtm15):
        path = srtm15.download(settings.url)
        height = _from_files([path], grid, fill, str(path))
        return TerrainHeights(height, srtm15.ATTRIBUTION, hashlib.sha256(path.read_bytes()).hexdigest())
    if isinstance(settings, Files):
        height = _from_files(matching_files(settings.paths), grid, fill, ", ".join(map(str, settings.paths)))
        attribution = settings.attribution or "Terrain: local files"
    else:
        height, attribution = mean_heights([bundled_raster()], grid), bundled.ATTRIBUTION
    return TerrainHeights(height, attribution, hashlib.sha256(height.data).hexdigest())
