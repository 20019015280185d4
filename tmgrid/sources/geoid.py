"""The EGM96 geoid, on which ERA5's and SRTM's heights stand. Ellipsoidal height = height + undulation."""

import os
import sys
import warnings
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tmgrid.core.errors import InputError, TmgridError
from tmgrid.storage.files import file_stamp

URL = "https://cdn.proj.org/us_nga_egm96_15.tif"
_NAMES = ("us_nga_egm96_15.tif", "egm96_15.gtx")
_SYSTEM_FOLDERS = (f"{sys.prefix}/share/proj", "/usr/share/proj", "/usr/local/share/proj", "/opt/homebrew/share/proj")
_BLOCK = 8192  # points at a time, so that temporaries stay in the processor's cache
_LARGEST = 150  # metres: the geoid lies between -107 and 86


class _Geoid(NamedTuple):
    values: np.ndarray
    first_lat: float
    first_lon: float
    lat_step: float
    lon_step: float


@lru_cache(maxsize=1)
def _read(path: Path, _stamp: str = "") -> _Geoid:
    import rasterio

    try:
        with warnings.catch_warnings(action="ignore"), rasterio.open(path) as file:
            values = file.read(1, masked=True).astype(np.float32).filled(np.nan) * file.scales[0] + file.offsets[0]
            lon, lat = file.xy(0, 0)
            geographic, transform = not file.transform.is_identity and abs(lat) <= 90.001, file.transform
    except rasterio.errors.RasterioError as error:
        raise InputError(f"{path}: not a readable geoid grid ({error.__cause__ or error})") from error
    if not geographic or (np.abs(values) > _LARGEST).any():
        raise InputError(f"{path}: not a geoid grid, which holds undulations in metres on latitudes and longitudes")
    if np.isclose(values.shape[1] * transform.a, 360):
        values = np.concatenate([values, values[:, :1]], axis=1)
    return _Geoid(values, lat, lon, transform.e, transform.a)


def _installed() -> Path | None:
    from pyproj import datadir

    listed = [os.environ.get("PROJ_DATA", ""), os.environ.get("PROJ_LIB", ""), datadir.get_user_data_dir()]
    folders = os.pathsep.join([*listed, datadir.get_data_dir(), *_SYSTEM_FOLDERS]).split(os.pathsep)
    copies = (Path(folder, name) for folder in folders if folder for name in _NAMES)
    return next((path for path in copies if os.access(path, os.R_OK)), None)


def grid_path() -> Path:
    """The copy that TMGRID_GEOID_GRID names, else PROJ's, else a download."""
    if named := os.environ.get("TMGRID_GEOID_GRID"):
        path = Path(named).expanduser()
        if not path.is_file():
            raise InputError(f"{path}: no such file; TMGRID_GEOID_GRID should name {' or '.join(_NAMES)}")
        return path
    if not os.environ.get("TMGRID_GEOID_URL") and (installed := _installed()):
        return installed
    from tmgrid.sources.download import fetch, service_url

    url = service_url("geoid", URL)
    try:
        return fetch(url, f"geoid/{_NAMES[url.endswith('.gtx')]}", check=_read)
    except TmgridError as error:
        advice = f"Ellipsoidal heights need the EGM96 geoid: set TMGRID_GEOID_GRID to a copy of {' or '.join(_NAMES)}"
        error.args = (f"{error}. {advice}",)
        raise


def _interpolate(geoid: _Geoid, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Bilinear, and NaN beyond the grid."""
    east = lon - geoid.first_lon
    row, column = (lat - geoid.first_lat) / geoid.lat_step, (east - 360 * np.floor(east / 360)) / geoid.lon_step
    rows, columns = geoid.values.shape
    top, left = (np.fmin(np.fmax(at, 0), size - 2).astype(int) for at, size in ((row, rows), (column, columns)))
    down, right, corner = row - top, column - left, top * columns + left
    value = geoid.values.take
    upper, lower = ((1 - right) * value(at) + right * value(at + 1) for at in (corner, corner + columns))
    return np.where((np.abs(down - 0.5) > 0.501) | (right > 1.001), np.nan, (1 - down) * upper + down * lower)


def undulation(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """The geoid's height above the WGS 84 ellipsoid in metres, interpolated bilinearly. NaN in gives NaN out."""
    path = grid_path()
    geoid = _read(path, file_stamp(path))
    lat, lon = np.broadcast_arrays(np.asarray(lat, float), np.asarray(lon, float))
    result = np.empty(lat.shape)
    lat, lon, flat = lat.reshape(-1), lon.reshape(-1), result.reshape(-1)
    with np.errstate(invalid="ignore"):
        for first in range(0, result.size, _BLOCK):
            part = slice(first, first + _BLOCK)
            flat[part] = _interpolate(geoid, lat[part], lon[part])
    if (outside := np.isnan(flat) & np.isfinite(lat) & np.isfinite(lon)).any():
        at = outside.argmax()
        raise InputError(f"{path}: the geoid grid does not cover latitude {lat[at]:g}, longitude {lon[at]:g}")
    return result
