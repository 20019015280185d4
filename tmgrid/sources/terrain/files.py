"""Terrain files as rasters: NetCDF through xarray, and all that GDAL reads through rioxarray."""

import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pyproj
import rasterio
import rioxarray
import xarray as xr
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform_bounds

from tmgrid.core.errors import InputError
from tmgrid.core.grid import Grid
from tmgrid.physics.constants import STANDARD_GRAVITY
from tmgrid.sources.terrain.raster import Raster
from tmgrid.storage.netcdf import NETCDF_LOCK

_RASTERS = (".hgt", ".tif", ".tiff", ".img", ".asc", ".bil", ".dt1", ".dt2")
_SIDECARS = (".xml", ".ovr", ".aux", ".msk", ".tfw", ".prj", ".hdr", ".num", ".txt", ".md", ".pdf", ".html", ".json")
_NOT_HEIGHTS = re.compile(r"^\.|_num\.tif$|^thumbs\.db$|^desktop\.ini$|^readme$", re.IGNORECASE)
_TILE = re.compile(r"([NS])(\d\d)([EW])(\d\d\d).*\.hgt", re.IGNORECASE)
_NETCDF_STARTS = (b"CDF", b"\x89HDF")
_HEIGHT_NAMES = ("z", "elevation", "elev", "height", "altitude", "orog", "orography", "topo", "dem", "hgt", "band1")
_AXIS_NAMES = {"y": ("lat", "latitude", "y"), "x": ("lon", "longitude", "x")}
_METRES_PER = {
    "(|m|gpm|met(er|re)s?)( ?(above|a\\.?s\\.?l|a?msl).*)?": 1.0,
    "km|kilomet(er|re)s?": 1000.0,
    "ft|f[eo][eo]t|us survey f[eo][eo]t|ftus|us-ft": 0.3048,
    "m[*^]*2 ?(s[*^]*-2|/ ?s[*^]*2)": 1 / STANDARD_GRAVITY,  # geopotential; ECMWF made it from heights this way
}
_METRES_PER_DEGREE = 111_195


@contextmanager
def _reading(path: object) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, ValueError, zipfile.BadZipFile, rasterio.errors.RasterioError) as error:
        cause = error.__cause__ or error
        hint = "; an SRTM tile is whole, and keeps its name, such as N27E086.hgt" if ".hgt" in str(path).lower() else ""
        raise InputError(f"{path}: cannot be read as terrain ({cause}){hint}") from error


def _metres_per(units: str, path: object) -> float:
    for pattern, factor in _METRES_PER.items():
        if re.fullmatch(pattern, units.strip().lower()):
            return factor
    raise InputError(f"{path}: its values are in '{units}', which is neither a height nor geopotential")


def _edges(centres: np.ndarray) -> np.ndarray:
    """Of ascending centres, evened out if their only unevenness is from single precision."""
    step = (centres[-1] - centres[0]) / (len(centres) - 1)
    if np.abs(np.diff(centres) - step).max() < 1e-4:
        return centres[0] + step * (np.arange(len(centres) + 1) - 0.5)
    middles = (centres[:-1] + centres[1:]) / 2
    return np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])


def _raster(
    path: object,
    lat: np.ndarray,
    lon: np.ndarray,
    read: Callable[[slice, slice], np.ndarray],
    ellipsoidal: bool = False,
) -> Raster:
    """From pixel centres in either direction, and a reader in that same order."""
    if min(len(lat), len(lon)) < 2:
        raise InputError(f"{path}: a relief needs at least two rows and two columns")
    axes = [lat.astype(float), np.unwrap(lon.astype(float), period=360)]
    flips = [1 if axis[0] < axis[-1] else -1 for axis in axes]
    lat, lon = (axis[::flip] for axis, flip in zip(axes, flips))
    if not (np.abs(lat).max() < 90.5 and np.ptp(lon) < 450 and (np.diff(lat) > 0).all() and (np.diff(lon) > 0).all()):
        raise InputError(f"{path}: its coordinates are not ordered latitudes and longitudes, and it names no other CRS")
    lat_edges = _edges(lat)
    if np.ptp(lon) > 350:  # a global Gaussian grid stops short of the poles
        at_pole = np.abs(lat_edges[[0, -1]]) > 90 - np.diff(lat).max()
        lat_edges[[0, -1]] = np.where(at_pole, [-90, 90], lat_edges[[0, -1]])

    def read_ascending(*window: slice) -> np.ndarray:
        stored = (
            part if flip == 1 else slice(len(axis) - part.stop, len(axis) - part.start)
            for part, flip, axis in zip(window, flips, axes)
        )
        with _reading(path):
            return read(*stored)[:: flips[0], :: flips[1]]

    return Raster(lat_edges, _edges(lon), read_ascending, ellipsoidal=ellipsoidal)


@cache
def _describe_crs(wkt: str, x: float, y: float) -> tuple[bool, bool, str]:
    """Whether it is within a few metres of WGS 84 degrees near a point, whether heights are ellipsoidal, their unit."""
    crs = pyproj.CRS(wkt)
    lon, lat = pyproj.Transformer.from_crs(crs.to_2d(), 4326, always_xy=True).transform(x, y)
    is_wgs84 = crs.is_geographic and math.hypot((lon - x + 180) % 360 - 180, lat - y) < 3e-5
    has_heights = len(crs.axis_info) == 3
    return is_wgs84, has_heights and not crs.is_compound, crs.axis_info[2].unit_name if has_heights else ""


def _warped(source: rasterio.DatasetReader, step: float) -> WarpedVRT:
    """A view on latitudes and longitudes, as fine as the source and fine enough for the cells."""
    west, south, east, north = transform_bounds(source.crs, 4326, *source.bounds, densify_pts=100)
    east += 360 * (east < west)
    metres = source.crs.linear_units_factor[1] if source.crs.is_projected else _METRES_PER_DEGREE
    native = min(source.res) * metres / _METRES_PER_DEGREE
    tall = min(native, max(native / 8, step / 16))
    wide = min(tall / math.cos(math.radians(np.clip(0, south, north))), max(tall, step / 16))
    return WarpedVRT(
        source,
        crs="EPSG:4326",
        transform=rasterio.Affine(wide, 0, west, 0, -tall, north),
        width=math.ceil((east - west) / wide),
        height=math.ceil((north - south) / tall),
        dtype="float32",
        nodata=np.nan,
    )


def _gdal_raster(name: str, step: float, stack: ExitStack) -> Raster:
    with rasterio.open(name) as source:
        if source.crs is None:
            raise InputError(f"{name}: it has no CRS; give it one with gdal_edit.py -a_srs")
        if source.count > 1 and (source.count > 2 or source.colorinterp[1].name != "alpha"):
            raise InputError(f"{name}: it has {source.count} bands, and a relief has one")
        x, y = (round(value, -1) for value in source.xy(source.height // 2, source.width // 2))
        is_wgs84, ellipsoidal, crs_units = _describe_crs(source.crs.to_wkt(version="WKT2_2019"), x, y)
        factor = _metres_per(source.units[0] or source.tags(1).get("GRIB_UNIT", crs_units).strip("[]"), name)
        scale, offset, nodata = source.scales[0] * factor, source.offsets[0] * factor, source.nodata
        has_mask = rasterio.enums.MaskFlags.per_dataset in source.mask_flag_enums[0]
        with ExitStack() as views:
            is_upright = is_wgs84 and source.transform.b == source.transform.d == 0
            view = source if is_upright and not has_mask else views.enter_context(_warped(source, step))
            array = rioxarray.open_rasterio(view, cache=False, lock=False)
    assert isinstance(array, xr.DataArray)
    stack.callback(array.close)

    def read(rows: slice, columns: slice) -> np.ndarray:
        stored = array.variable[0, rows, columns].values
        values = stored.astype(np.float32)
        if nodata is not None and not math.isnan(nodata):
            values[stored == nodata] = np.nan
        return values if (scale, offset) == (1, 0) else values * np.float32(scale) + np.float32(offset)

    return _raster(name, array.y.values, array.x.values, read, ellipsoidal)


def _axis(array: xr.DataArray, kind: str) -> str | None:
    names, units = _AXIS_NAMES[kind], {"y": "degrees_north", "x": "degrees_east"}[kind]
    dims = (str(dim) for dim in array.dims if dim in array.coords)
    return next((dim for dim in dims if dim.lower() in names or array[dim].attrs.get("units") == units), None)


def _height_variable(dataset: xr.Dataset, path: Path) -> xr.DataArray:
    maps = [array for array in dataset.data_vars.values() if _axis(array, "y") and _axis(array, "x")]
    named = [
        array
        for array in maps
        if str(array.name).lower() in _HEIGHT_NAMES or array.attrs.get("standard_name") == "surface_altitude"
    ]
    if len(named or maps) != 1:
        held = ", ".join(map(str, dataset.data_vars)) or "nothing"
        raise InputError(f"{path}: expected one variable of heights on latitude and longitude, and it holds {held}")
    return (named or maps)[0]


def _netcdf_raster(path: Path, step: float, stack: ExitStack) -> Raster:
    def close() -> None:
        with NETCDF_LOCK:
            dataset.close()

    with NETCDF_LOCK:
        dataset = xr.open_dataset(path, engine="netcdf4", decode_times=False, decode_coords="all", cache=False)
        stack.callback(close)
        array = _height_variable(dataset, path)
        y, x = _axis(array, "y"), _axis(array, "x")
        if array.rio.crs and not (array.rio.crs.is_geographic and "rotated" not in array.rio.crs.to_wkt().lower()):
            return _gdal_raster(f'netcdf:"{path}":{array.name}', step, stack)
        others = [str(dim) for dim in array.dims if dim not in (y, x)]
        if levels := [dim for dim in others if array.sizes[dim] > 1 and "time" not in dim.lower()]:
            raise InputError(f"{path}: {array.name} varies with {levels[0]}, so it is not the height of the surface")
        if levels := [name for name in array.coords if re.search("lev|isobaric|pressure", str(name))]:
            raise InputError(f"{path}: {array.name} lies on a {levels[0]}, so it is not the height of the surface")
        surface = array.isel(dict.fromkeys(others, 0)).variable
        factor = _metres_per(str(array.attrs.get("units", "")), path) * (
            -1 if array.attrs.get("positive") == "down" else 1
        )
        lat, lon = array[y].values, array[x].values

    def read(rows: slice, columns: slice) -> np.ndarray:
        with NETCDF_LOCK:
            window = surface.isel({y: rows, x: columns}).load()
        return np.multiply(window.transpose(y, x).values, factor, dtype=np.float32)

    return _raster(path, lat, lon, read)


def _is_far_tile(name: str, grid: Grid) -> bool:
    """Spares opening the thousands of SRTM tiles that an archive holds beyond the region."""
    if not (match := _TILE.match(name)):
        return False
    lat = int(match[2]) * (-1 if match[1] in "Ss" else 1) + 0.5
    lon = int(match[4]) * (-1 if match[3] in "Ww" else 1) + 0.5
    region, reach = grid.region, 0.51 + grid.step / 2
    across = (lon - region.west + reach) % 360 <= region.unwrapped_east - region.west + 2 * reach
    return not (across and region.south - reach <= lat <= region.north + reach)


def _open(path: Path, grid: Grid, stack: ExitStack) -> list[Raster]:
    with path.open("rb") as file:
        start = file.read(4)
    if start.startswith(_NETCDF_STARTS):
        return [_netcdf_raster(path, grid.step, stack)]
    names = [f"/vsigzip/{path}" if path.suffix == ".gz" and ".hgt" not in path.name.lower() else str(path)]
    if start.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            members = [Path(name) for name in sorted(archive.namelist()) if name.lower().endswith(_RASTERS)]
        if not members:
            raise InputError(f"{path}: the archive holds no .hgt tile or GeoTIFF; unpack it if it holds another format")
        names = [f"/vsizip/{{{path}}}/{member.as_posix()}" for member in members if _is_wanted(member, grid)]
    return [_gdal_raster(name, grid.step, stack) for name in names]


def _is_wanted(path: Path, grid: Grid) -> bool:
    return not (path.suffix.lower() in _SIDECARS or _NOT_HEIGHTS.search(path.name) or _is_far_tile(path.name, grid))


@contextmanager
def open_rasters(paths: list[Path], grid: Grid) -> Iterator[list[Raster]]:
    """The reliefs in some files or folders, finest first. No values are read yet."""
    files = dict.fromkeys(file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    options = {"GDAL_CACHEMAX": 64 * 2**20, "GDAL_DISABLE_READDIR_ON_OPEN": True, "GTIFF_REPORT_COMPD_CS": True}
    with ExitStack() as stack, rasterio.Env(CPL_VSIL_GZIP_WRITE_PROPERTIES=False, **options):
        rasters = []
        for path in files:
            if _is_wanted(path, grid) and not path.is_dir():
                with _reading(path), warnings.catch_warnings(action="ignore"):
                    rasters += _open(path, grid, stack)
        yield sorted(rasters, key=lambda raster: float(f"{raster.pixel[0]:.3g}"))
