"""What all terrain formats share: units, axes in any direction, and errors that name the file."""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from zipfile import BadZipFile

import numpy as np
from pyproj.exceptions import ProjError
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from tmgrid.core.errors import InputError
from tmgrid.physics.constants import STANDARD_GRAVITY
from tmgrid.sources.terrain.raster import Raster, Read, StatedDatum

_METRES_PER = {
    r"(|unspecified|m|gpm|met(er|re)s?)[ _]?((above|a\.?s\.?l|a?msl|\().*)?": 1.0,
    r"km|kilomet(er|re)s?": 1000.0,
    r"ft|(us survey )?f(oo|ee)t|ftus|us-ft": 0.3048,
    r"\(?m[*^]*2\)? ?(s[*^]*-2|/ ?\(?s[*^]*2\)?)": 1 / STANDARD_GRAVITY,  # ECMWF's orography is height times this g
}
_READ_ERRORS = (OSError, RuntimeError, ValueError, BadZipFile, zlib.error, RasterioError, CPLE_BaseError, ProjError)


@contextmanager
def reading(path: object) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        hint = "; an SRTM tile must be whole, and keep a name like N27E086.hgt" if ".hgt" in str(path).lower() else ""
        raise InputError(f"{path}: cannot be read as terrain ({error.__cause__ or error}){hint}") from error


def metres_per(units: str, path: object) -> float:
    for pattern, factor in _METRES_PER.items():
        if re.fullmatch(pattern, units.strip().lower()):
            return factor
    raise InputError(f"{path}: its values are in '{units}', which is neither a height nor geopotential")


def _edges(centres: np.ndarray) -> np.ndarray:
    """Of ascending centres, evened out if their only unevenness is from single precision."""
    step = (centres[-1] - centres[0]) / (len(centres) - 1)
    even = centres[0] + step * np.arange(len(centres))
    if np.abs(centres - even).max() < 1e-4:
        return np.append(even, even[-1] + step) - step / 2
    middles = (centres[:-1] + centres[1:]) / 2
    return np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])


def ascending_raster(
    path: object,
    lat: np.ndarray,
    lon: np.ndarray,
    open_stored: Callable[[], AbstractContextManager[Read]],
    block_rows: int,
    datum: StatedDatum = None,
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

    def as_stored(window: slice, axis: int) -> slice:
        size = len(axes[axis])
        return window if flips[axis] == 1 else slice(size - window.stop, size - window.start)

    @contextmanager
    def open_ascending() -> Iterator[Read]:
        with reading(path), open_stored() as read:
            yield lambda rows, columns: read(as_stored(rows, 0), as_stored(columns, 1))[:: flips[0], :: flips[1]]

    return Raster(lat_edges, _edges(lon), open_ascending, block_rows, datum=datum, name=str(path))
