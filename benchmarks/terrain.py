"""Node heights and GeoTIFF."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
import rioxarray
import xarray as xr
from rasterio.enums import Resampling

from benchmarks.harness import Case, Work
from tmgrid.core.grid import Grid, Region
from tmgrid.core.source_recipe import BundledTerrain, TerrainFiles
from tmgrid.output.geotiff import write_geotiff
from tmgrid.sources.terrain import node_heights

CHINA = Grid(Region(west=70, east=140, south=0, north=55), 0.25)


def _heights(path: Path, grid: Grid) -> np.ndarray:
    return node_heights(TerrainFiles(source="files", paths=[path]), grid).height


def _gdalwarp(sources: list[Path], grid: Grid, work: Path) -> np.ndarray:
    half = grid.step / 2
    bounds = grid.lon[0] - half, grid.lat[0] - half, grid.lon[-1] + half, grid.lat[-1] + half
    subprocess.run(["gdalbuildvrt", "-q", work / "mosaic.vrt", *sources], check=True)
    options = "-q -overwrite -multi -wo NUM_THREADS=ALL_CPUS -r average -ot Float32 -t_srs EPSG:4326"
    options += f" -tr {grid.step} {grid.step}"
    subprocess.run(
        ["gdalwarp", *options.split(), "-te", *map(str, bounds), work / "mosaic.vrt", work / "mean.tif"], check=True
    )
    with rasterio.open(work / "mean.tif") as file:
        return file.read(1)[::-1]


def _against_gdalwarp(name: str, path: Path, grid: Grid, tenfold: Work, make: Work = lambda: None) -> Case:
    def ours() -> np.ndarray:
        return _heights(path, grid)

    def peer() -> np.ndarray:
        return _gdalwarp(sorted(path.iterdir()) if path.is_dir() else [path], grid, path.parent)

    def prepare() -> None:
        make()
        case.note = f"inner nodes differ by {np.median(np.abs(ours() - peer())[1:-1, 1:-1]):.1f} m (median)"

    case = Case(name, ours, "gdalwarp -r average", peer, faster=2, tenfold=tenfold, prepare=prepare)
    return case


def _tiles(folder: Path, tile: Path, west: int, east: int, north: int) -> Path:
    """One real tile, repeated over inland Asia from 28 N."""
    folder.mkdir()
    for lat, lon in product(range(28, north), range(west, east)):
        (folder / f"N{lat}E{lon:03d}.hgt").symlink_to(tile)
    return folder


def _grid(west: float, east: float, south: float, north: float) -> Grid:
    return Grid(Region(west=west, east=east, south=south, north=north), 0.25)


def _geotiff_case(name: str, crs: str, small: Path, large: Path) -> Case:
    paths = {folder: folder.with_suffix(f".{name}.tif") for folder in (small, large)}

    def make() -> None:
        options = f"-q -multi -t_srs {crs} -co TILED=YES -co COMPRESS=DEFLATE -co ZLEVEL=1 -co NUM_THREADS=ALL_CPUS"
        for folder, path in paths.items():
            subprocess.run(["gdalbuildvrt", "-q", folder.with_suffix(".vrt"), *folder.iterdir()], check=True)
            subprocess.run(["gdalwarp", *options.split(), folder.with_suffix(".vrt"), path], check=True)

    tenfold = partial(_heights, paths[large], _grid(80.25, 93.5, 28.5, 38.5))
    name = f"Heights from those as one GeoTIFF in {name}"
    return _against_gdalwarp(name, paths[small], _grid(85.5, 89.5, 28.5, 31.5), tenfold, make)


def _terrain_cases(work: Path, folder: Path) -> Iterator[Case]:
    boxes = {"small": (85, 90, 32), "middle": (80, 94, 39), "large": (85, 110, 36)}
    small, middle, large = (_tiles(work / name, folder / "N27E086.hgt", *box) for name, box in boxes.items())
    if shutil.which("gdalwarp"):
        tenfold = partial(_heights, large, _grid(85, 110, 28, 36))
        yield _against_gdalwarp("Heights from 20 SRTM tiles", small, _grid(85, 90, 28, 32), tenfold)
        yield _geotiff_case("degrees", "EPSG:4326", small, middle)
        yield _geotiff_case("UTM", "EPSG:32645", small, middle)

    def reproject() -> None:
        relief = xr.load_dataset(folder / "etopo10m_48.nc").z.rio.write_crs(4326).rio.set_spatial_dims("lon", "lat")
        transform = rasterio.Affine(0.25, 0, 69.875, 0, -0.25, 55.125)
        relief.rio.reproject(4326, shape=CHINA.shape, transform=transform, resampling=Resampling.average)

    yield Case(
        "Heights of China from ETOPO",
        lambda: _heights(folder / "etopo10m_48.nc", CHINA),
        f"rioxarray {rioxarray.__version__} reproject",
        reproject,
        faster=2,
        tenfold=lambda: _heights(folder / "etopo10m_48.nc", _grid(-180, 180, -50, 57.5)),
        note="the peer keeps the sea floor",
    )


def _output_cases(work: Path) -> Iterator[Case]:
    height = node_heights(BundledTerrain(source="bundled"), CHINA).height
    values = 285 - 0.005 * height + np.random.default_rng(0).normal(0, 0.3, (24, *CHINA.shape))
    times = np.datetime64("2020-01-01T00") + np.arange(24)
    field = xr.DataArray(
        (np.round(values * 32) / 32).astype(np.float32),
        {"time": times, "lat": CHINA.lat, "lon": CHINA.lon},
        name="tm",
        attrs={"units": "K", "long_name": "simulated temperature"},
    )
    finer_axes = {"time": times, "lat": 0.08 * np.arange(699), "lon": 70 + 0.08 * np.arange(888)}
    finer = xr.DataArray(np.resize(field.values, (24, 699, 888)), finer_axes, name="tm")
    plain = field[:, ::-1].rename(lat="y", lon="x").rio.write_crs(4326)
    yield Case(
        "A China day as GeoTIFF",
        lambda: write_geotiff(field, work / "day.tif", {}),
        "rioxarray's to_raster, COG",
        lambda: plain.rio.to_raster(work / "plain.tif", driver="COG"),
        faster=2,
        tenfold=lambda: write_geotiff(finer, work / "finer.tif", {}),
        note="growth is to ten times the nodes",
    )


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    yield from _terrain_cases(work, real_data / "terrain")
    yield from _output_cases(work)
