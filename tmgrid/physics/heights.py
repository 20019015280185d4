"""Gravity and heights on WGS 84. Latitudes are in degrees, heights in metres above the geoid."""

import numpy as np

from tmgrid.physics.constants import GRAVITY_FALL


def normal_gravity(lat: np.ndarray) -> np.ndarray:
    """Gravity at sea level in m/s2, by Somigliana's formula: ge (1 + k sin2 lat) / sqrt(1 - e2 sin2 lat).

    Examples
    --------
    >>> round(normal_gravity(45).item(), 4)
    9.8062
    """
    sin2 = np.sin(np.radians(lat)) ** 2
    return 9.7803253359 * (1 + 0.00193185265241 * sin2) / np.sqrt(1 - 0.00669437999013 * sin2)


def _effective_radius(lat: np.ndarray) -> np.ndarray:
    return 6378137.0 / (1.006803 - 0.006706 * np.sin(np.radians(lat)) ** 2)


def geopotential(lat: np.ndarray, height: np.ndarray) -> np.ndarray:
    """The geopotential g R h / (R + h) in m2/s2, with the latitude's normal gravity g and effective radius R.

    Examples
    --------
    >>> round(geopotential(45, 1000).item())
    9805
    """
    radius = _effective_radius(lat)
    return normal_gravity(lat) * radius * height / (radius + height)


def column_gravity(lat: np.ndarray, height: np.ndarray) -> np.ndarray:
    """Gravity in m/s2 at the centre of mass of the air above a height (Saastamoinen 1972).

    Examples
    --------
    >>> round(column_gravity(45, 1000).item(), 4)
    9.7813
    """
    return 9.784 * (1 - 0.00266 * np.cos(2 * np.radians(lat)) - GRAVITY_FALL * height)


def standard_pressure(height: np.ndarray | float) -> np.ndarray:
    """The standard atmosphere's pressure in hPa below 11 km: 1013.25 (1 - L h / 288.15 K)^5.256, with L = 6.5 K/km.

    Examples
    --------
    >>> round(standard_pressure(1500).item(), 1)
    845.6
    """
    return 1013.25 * (1 - 2.25577e-5 * np.minimum(height, 44000)) ** 5.25588
