"""Simulated terrain files."""

import numpy as np
import rasterio
import xarray as xr

from tmgrid.core.grid import Grid, Region
from tmgrid.core.source_recipe import BundledTerrain, TerrainFiles
from tmgrid.sources.terrain import node_heights


def grid_of(west, east, south, north, step):
    return Grid(Region(west=west, east=east, south=south, north=north), step)


def heights(paths, grid, datum=None, **options):
    """Node heights by coordinate, from files or, with none, from the bundled terrain."""
    settings = BundledTerrain(source="bundled")
    if paths:
        settings = TerrainFiles(source="files", paths=paths, height_datum=datum)
    return xr.DataArray(node_heights(settings, grid, **options).height, {"lat": grid.lat, "lon": grid.lon})


def write_hgt(folder, south, west, surface):
    """`surface(lat, lon)` at the posts of a 3 arc-second tile."""
    posts = np.linspace(0, 1, 1201)
    values = surface(south + posts[::-1, None], west + posts) + np.zeros((1201, 1201))
    path = folder / f"{'NS'[south < 0]}{abs(south):02d}{'EW'[west < 0]}{abs(west):03d}.hgt"
    values.round().astype(">i2").tofile(path)
    return path


def write_tif(path, values, west, north, pixel, crs="EPSG:4326", **profile):
    rows, columns = values.shape
    transform = rasterio.Affine(pixel, 0, west, 0, -pixel, north)
    profile = {"driver": "GTiff", "count": 1, "dtype": values.dtype, "transform": transform} | profile
    with rasterio.open(path, "w", width=columns, height=rows, crs=crs, **profile) as file:
        file.write(values, 1)
    return path


def sampled_tif(path, surface, west, east, south, north, pixel, **profile):
    lat, lon = np.arange(north - pixel / 2, south, -pixel)[:, None], np.arange(west + pixel / 2, east, pixel)
    values = (surface(lat, lon) + 0 * lat * lon).astype(np.float32)
    return write_tif(path, values, west, north, pixel, **profile)


def relief(surface, lat, lon):
    return xr.DataArray(surface(lat[:, None], lon) + np.zeros((len(lat), len(lon))), {"lat": lat, "lon": lon}, name="z")
