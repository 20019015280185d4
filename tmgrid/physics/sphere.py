"""Distances on a spherical Earth. Angles are in degrees, distances in kilometres."""

import numpy as np

EARTH_RADIUS_KM = 6371.0
KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180


def cartesian(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Points (n, 3) whose straight distances are chords."""
    lat, lon = np.radians(np.asarray(lat, float)), np.radians(np.asarray(lon, float))
    return EARTH_RADIUS_KM * np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def arc(chord: np.ndarray) -> np.ndarray:
    """The great-circle distance 2 R asin(chord / 2 R) between two points from `cartesian`.

    Examples
    --------
    >>> round(arc(np.linalg.norm(cartesian(0, 0) - cartesian(0, 90))).item())
    10008
    """
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / (2 * EARTH_RADIUS_KM), 1))


def middle_longitude(lon: np.ndarray) -> float:
    """The middle of the narrowest span that holds them all, which may cross the date line."""
    ordered = np.unique(np.asarray(lon) % 360)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    return float((ordered[gaps.argmax()] + gaps.max() / 2) % 360 - 180)


def near_longitude(lon: np.ndarray, middle: float) -> np.ndarray:
    """The same meridians, numbered within 180 degrees of `middle`."""
    return (lon - middle + 180) % 360 - 180 + middle
