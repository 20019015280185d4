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


def undulation(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """The geoid's height above the WGS 84 ellipsoid in metres, interpolated bilinearly. NaN in gives NaN out."""
    path = grid_path()
    geoid = _read(path, file_stamp(path))
    lat, lon = np.asarray(lat, float), np.asarray(lon, float)
    row = np.nan_to_num((lat - geoid.first_lat) / geoid.lat_step)
    column = np.nan_to_num((lon - geoid.first_lon) % 360 / geoid.lon_step)
    rows, columns = geoid.values.shape
    top, left = row.clip(0, rows - 2).astype(int), column.clip(0, columns - 2).astype(int)
    down, right = row - top, column - left
    upper, lower = ((1 - right) * geoid.values[at, left] + right * geoid.values[at, left + 1] for at in (top, top + 1))
    result = (1 - down) * upper + down * lower
    known = np.isfinite(lat + lon)
    outside = known & ((np.abs(down - 0.5) > 0.501) | (right > 1.001) | np.isnan(result))
    if outside.any():
        where = [np.broadcast_to(axis, outside.shape)[outside][0] for axis in (lat, lon)]
        raise InputError(f"{path}: the geoid grid does not cover latitude {where[0]:g}, longitude {where[1]:g}")
    return np.where(known, result, np.nan)
