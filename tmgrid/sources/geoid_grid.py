"""Finding and reading the grid of the EGM96 geoid."""

import os
import sys
import warnings
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from pyproj import datadir

from tmgrid.core.errors import InputError, TmgridError
from tmgrid.sources.download import fetch, service_url
from tmgrid.storage.files import file_stamp

URL = "https://cdn.proj.org/us_nga_egm96_15.tif"
_NAMES = ("us_nga_egm96_15.tif", "egm96_15.gtx")
_SYSTEM_FOLDERS = (f"{sys.prefix}/share/proj", "/usr/share/proj", "/usr/local/share/proj", "/opt/homebrew/share/proj")
_LARGEST = 150  # metres: the geoid lies between -107 and 86


class GeoidGrid(NamedTuple):
    path: Path
    values: np.ndarray
    first_lat: float
    first_lon: float
    lat_step: float
    lon_step: float


@lru_cache(maxsize=1)
def _read(path: Path, _stamp: str = "") -> GeoidGrid:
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
    return GeoidGrid(path, values, lat, lon, transform.e, transform.a)


def _installed() -> Path | None:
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
    url = service_url("geoid", URL)
    try:
        return fetch(url, f"geoid/{_NAMES[url.endswith('.gtx')]}", check=_read)
    except TmgridError as error:
        advice = f"Ellipsoidal heights need the EGM96 geoid: set TMGRID_GEOID_GRID to a copy of {' or '.join(_NAMES)}"
        error.args = (f"{error}. {advice}",)
        raise


def read_grid() -> GeoidGrid:
    path = grid_path()
    return _read(path, file_stamp(path))
