"""A user's terrain files, folders and archives."""

import re
import warnings
import zipfile
from pathlib import Path

import numpy as np
import rasterio

from tmgrid.core.errors import InputError
from tmgrid.core.grid import Grid
from tmgrid.sources.terrain.gdal import GDAL_OPTIONS, gdal_raster
from tmgrid.sources.terrain.georeference import reading
from tmgrid.sources.terrain.hgt import hgt_raster, tile_corner
from tmgrid.sources.terrain.mosaic import AbsentTerrainError, mean_heights
from tmgrid.sources.terrain.netcdf import netcdf_raster
from tmgrid.sources.terrain.raster import Raster, bundled_raster

_RASTERS = (".hgt", ".tif", ".tiff", ".img", ".asc", ".bil", ".dt1", ".dt2")
_SIDECARS = (".xml", ".ovr", ".aux", ".msk", ".tfw", ".prj", ".hdr", ".num", ".txt", ".md", ".pdf", ".html", ".json")
_NOT_HEIGHTS = re.compile(r"^\.|_(num|msk|stk|wbm|edm|flm|hem)\.tif$|^(thumbs\.db|desktop\.ini|readme)$", re.IGNORECASE)
_NETCDF_STARTS = (b"CDF", b"\x89HDF")


def _is_far_tile(name: str, grid: Grid) -> bool:
    """Spares opening the thousands of SRTM tiles that a collection holds beyond the region."""
    if not (corner := tile_corner(name)):
        return False
    lat, lon = corner[0] + 0.5, corner[1] + 0.5
    region, reach = grid.region, 0.51 + grid.step / 2
    across = (lon - region.west + reach) % 360 <= region.unwrapped_east - region.west + 2 * reach
    return not (across and region.south - reach <= lat <= region.north + reach)


def _is_wanted(path: Path, grid: Grid) -> bool:
    return not (path.suffix.lower() in _SIDECARS or _NOT_HEIGHTS.search(path.name) or _is_far_tile(path.name, grid))


def _member_raster(path: Path, member: zipfile.ZipInfo, step: float) -> Raster:
    def load() -> bytes:
        with zipfile.ZipFile(path) as archive:
            return archive.read(member)

    tile = hgt_raster(f"{path}/{member.filename}", Path(member.filename).name, member.file_size, load)
    return tile or gdal_raster(f"/vsizip/{{{path}}}/{member.filename}", step)


def _rasters_in(path: Path, grid: Grid) -> list[Raster]:
    if tile := hgt_raster(str(path), path.name, path.stat().st_size, path.read_bytes):
        return [tile]
    with path.open("rb") as file:
        start = file.read(4)
    if start.startswith(_NETCDF_STARTS):
        return [netcdf_raster(path, grid.step)]
    if not start.startswith(b"PK"):
        return [gdal_raster(f"/vsigzip/{path}" if path.suffix == ".gz" else str(path), grid.step)]
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.lower().endswith(_RASTERS)]
    if not members:
        raise InputError(f"{path}: the archive holds no .hgt tile or GeoTIFF; unpack it if it holds another format")
    return [_member_raster(path, member, grid.step) for member in members if _is_wanted(Path(member.filename), grid)]


def find_rasters(paths: list[Path], grid: Grid) -> list[Raster]:
    """The reliefs in some files or folders, finest first. No values are read yet."""
    files = dict.fromkeys(file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    rasters = []
    with rasterio.Env(**GDAL_OPTIONS), warnings.catch_warnings(action="ignore"):
        for path in files:
            if _is_wanted(path, grid) and not path.is_dir():
                with reading(path):
                    rasters += _rasters_in(path, grid)
    return sorted(rasters, key=lambda raster: float(f"{raster.pixel[0]:.3g}"))


def heights_from(paths: list[Path], grid: Grid, fill: bool, label: str) -> np.ndarray:
    """`label` names the files in a refusal. With `fill`, the bundled terrain lies under them."""
    try:
        return mean_heights(find_rasters(paths, grid) + [bundled_raster()] * fill, grid)
    except AbsentTerrainError as error:
        raise InputError(f"terrain {label}: {error}") from None
