"""A user's terrain files, folders and archives."""

import logging
import re
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio

from tmgrid.core.errors import InputError
from tmgrid.core.grid import Grid
from tmgrid.core.sizes import counted
from tmgrid.sources.terrain.gdal import GDAL_OPTIONS, gdal_raster
from tmgrid.sources.terrain.georeference import reading
from tmgrid.sources.terrain.hgt import hgt_raster, tile_corner
from tmgrid.sources.terrain.mosaic import AbsentTerrainError, mean_heights
from tmgrid.sources.terrain.netcdf import netcdf_raster
from tmgrid.sources.terrain.raster import Raster, StatedDatum, bundled_raster

log = logging.getLogger(__name__)
_RASTERS = (".hgt", ".tif", ".tiff", ".img", ".asc", ".bil", ".flt", ".dem", ".wgs84", ".dt1", ".dt2")
_CONTAINERS = (".nc", ".grd", ".zip", ".gz")
_NOT_HEIGHTS = re.compile(
    r"^\.|^(thumbs\.db|desktop\.ini|readme|licen[cs]e)$"
    r"|\.(xml|xsd|rsc|prj|hdr|tfw|ovr|rrd|aux|msk|num|swb|wbd|txt|md|pdf|html|json|kml|log|md5|jpe?g|png)$"
    # The quality layers that come with ASTER, ALOS, Copernicus, TanDEM-X, ArcticDEM and REMA tiles.
    r"|_(num|msk|stk|wbm|edm|flm|hem|ql|amp|am2|com|cov|lsm|wam|browse|count|mad|m..date|datamask|matchtag)\.tif$",
    re.IGNORECASE,
)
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
    return not (_NOT_HEIGHTS.search(path.name) or _is_far_tile(path.name, grid))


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


def _is_sidecar(path: Path, readable: list[Path]) -> bool:
    """Whether an unreadable file is named after a relief, as headers, indexes and styles are."""
    if path.suffix.lower() in _RASTERS + _CONTAINERS:
        return False
    return any(other.parent == path.parent and f"{path.name}.".startswith(f"{other.stem}.") for other in readable)


def find_rasters(paths: list[Path], grid: Grid) -> list[Raster]:
    """The reliefs in some files or folders, finest first. No values are read yet."""
    files = dict.fromkeys(file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    wanted = [path for path in files if _is_wanted(path, grid) and not path.is_dir()]
    found, unreadable = {}, {}
    with rasterio.Env(**GDAL_OPTIONS), warnings.catch_warnings(action="ignore"):
        for path in wanted:
            try:
                with reading(path):
                    found[path] = _rasters_in(path, grid)
            except InputError as error:
                unreadable[path] = error
    for path, refusal in unreadable.items():
        if not _is_sidecar(path, list(found)):
            raise refusal
    rasters = [raster for each in found.values() for raster in each]
    return sorted(rasters, key=lambda raster: float(f"{raster.pixel[0]:.3g}"))


def _is_srtm(raster: Raster) -> bool:
    return ".hgt" in raster.name.lower() and raster.datum is None


def _with_datums(rasters: list[Raster], given: StatedDatum) -> list[Raster]:
    """`given` is the datum of the files that state none. SRTM is on EGM96, unless `given` can mean nothing else."""
    if not (given and all(map(_is_srtm, rasters))):
        rasters = [replace(raster, datum="geoid") if _is_srtm(raster) else raster for raster in rasters]
    silent = [raster for raster in rasters if raster.datum in (None, "unclear")]
    for raster in rasters:
        if raster.datum == "unclear" and not given:
            raise InputError(
                f"{raster.name}: its description speaks of both the ellipsoid and the geoid; "
                "set terrain.height_datum to the one that its heights are measured from"
            )
        if given and not silent and raster.datum != given:
            raise InputError(
                f"{raster.name}: it says that its heights are above the {raster.datum}, but terrain.height_datum "
                f"is {given}; remove that key, or correct the file"
            )
    if silent and not given:
        files = silent[0].name + (f" and {counted(len(silent) - 1, 'other file')}" if len(silent) > 1 else "")
        log.info("%s: no datum is stated, so heights are taken as above the geoid (see terrain.height_datum)", files)
    return [replace(raster, datum=given) if raster.datum in (None, "unclear") else raster for raster in rasters]


def heights_from(paths: list[Path], grid: Grid, datum: StatedDatum, *, fill: bool, label: str) -> np.ndarray:
    """`label` names the files in a refusal. With `fill`, the bundled terrain lies under them."""
    rasters = _with_datums(find_rasters(paths, grid), datum)
    if fill:
        rasters.append(bundled_raster())
    try:
        return mean_heights(rasters, grid)
    except AbsentTerrainError as error:
        raise InputError(f"terrain {label}: {error}") from None
