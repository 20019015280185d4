"""The EGM96 geoid, on which ERA5's and SRTM's heights stand. Ellipsoidal height = height + undulation."""

import numpy as np
import scipy

from tmgrid.core.errors import InputError


def undulation(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """The geoid's height above the WGS 84 ellipsoid in metres, interpolated bilinearly. NaN in gives NaN out."""
    from tmgrid.sources.geoid_grid import read_grid  # GDAL and PROJ are slow to load

    grid = read_grid()
    lat, lon = np.asarray(lat, float), np.asarray(lon, float)
    row = np.round((lat - grid.first_lat) / grid.lat_step, 9)  # so that the grid's own rim lies inside it
    column = np.round((lon - grid.first_lon) % 360 / grid.lon_step, 9)
    places = np.array(np.broadcast_arrays(row, column))
    result = scipy.ndimage.map_coordinates(grid.values, places.reshape(2, -1), float, order=1, cval=np.nan)
    result = result.reshape(places.shape[1:])
    outside = np.isnan(result) & np.isfinite(lat) & np.isfinite(lon)
    if outside.any():
        lat, lon = (np.broadcast_to(axis, outside.shape)[outside][0] for axis in (lat, lon))
        raise InputError(f"{grid.path}: the geoid grid does not cover latitude {lat:g}, longitude {lon:g}")
    return result
