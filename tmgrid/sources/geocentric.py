"""Earth-centred coordinates in metres, and latitude, longitude and height on the WGS 84 ellipsoid."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_SURFACE = (-900, 9000)  # m above the ellipsoid


@cache
def _transformer() -> Any:
    from pyproj import Transformer  # which a build with nothing new must not wait for

    return Transformer.from_pipeline("+proj=cart +ellps=WGS84")


def to_geodetic(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> np.ndarray:
    """Latitude and longitude in degrees and ellipsoidal height in metres, along the first axis.

    They are NaN for a place that is not on the Earth's surface, as when a file gives zeros.

    Examples
    --------
    >>> to_geodetic(0, 6378237, 0).tolist()
    [0.0, 90.0, 100.0]
    """
    lon, lat, height = _transformer().transform(x, y, z, direction="INVERSE")
    on_surface = (height > _SURFACE[0]) & (height < _SURFACE[1])
    lat, lon, height = np.where(on_surface, [lat, lon, height], np.nan)
    return np.array([lat.round(7), lon.round(7), height.round(3)])


def to_geocentric(lat: ArrayLike, lon: ArrayLike, ellipsoidal_height: ArrayLike) -> np.ndarray:
    """X, Y and Z along the first axis.

    Examples
    --------
    >>> to_geocentric(0, 0, 100).tolist()
    [6378237.0, 0.0, 0.0]
    """
    return np.array(_transformer().transform(lon, lat, ellipsoidal_height))
