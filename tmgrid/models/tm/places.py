"""Where a fitted model answers: near its training stations, and near their heights, whatever its inputs are."""

import numpy as np
import pandas as pd

from tmgrid.models.tm.family import Parameters, Readings
from tmgrid.physics.heights import standard_pressure
from tmgrid.physics.sphere import arc, cartesian

DIMENSIONS = {"place_lat": ("place",), "place_lon": ("place",), "reach": (), "height_limits": ("end",)}
COLUMNS = ("lat", "lon", "height", "ps")  # what a row's place is judged by, as far as it has them

REACH = (300.0, 1000.0)  # km from the nearest station: a third of the network's width, within these bounds
HEIGHT_MARGIN = 500.0  # m, or a third of the stations' range if that is more
_WEATHER = 0.06  # the share by which weather and climate move the pressure at one height


def nearest(
    lat: np.ndarray, lon: np.ndarray, place_lat: np.ndarray, place_lon: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each position, the distance in km to the nearest place, and its index. An unknown position gets NaN and 0."""
    from scipy.spatial import KDTree  # late: it loads for longer than a built-in model runs

    known = np.isfinite(lat + lon)
    chord, index = np.full(len(lat), np.nan), np.zeros(len(lat), int)
    chord[known], index[known] = KDTree(cartesian(place_lat, place_lon)).query(cartesian(lat[known], lon[known]))
    return arc(chord), index


def training_places(rows: pd.DataFrame, *, one_station: bool) -> Parameters:
    """From the training rows' `lat`, `lon` and `height`."""
    places = rows[["lat", "lon"]].round(1).value_counts().index.to_frame()[: 1 if one_station else None]
    points = cartesian(places["lat"].to_numpy(), places["lon"].to_numpy())
    width = 2 * np.linalg.norm(points - points.mean(axis=0), axis=1).max()
    low, high = rows["height"].min(), rows["height"].max()
    margin = max((high - low) / 3, HEIGHT_MARGIN)
    return {
        "place_lat": places["lat"].to_numpy(float),
        "place_lon": places["lon"].to_numpy(float),
        "reach": np.array(np.clip(width / 3, *REACH)),
        "height_limits": np.array([low - margin, high + margin], float),
    }


def elsewhere(readings: Readings, parameters: Parameters) -> dict[str, np.ndarray]:
    """Masks for the rows that lie too far from the training stations. Without a height, the pressure tells it."""
    masks = {}
    if "lat" in readings and "lon" in readings:
        distance, _ = nearest(readings["lat"], readings["lon"], parameters["place_lat"], parameters["place_lon"])
        masks["place"] = distance > parameters["reach"]
    low, high = parameters["height_limits"]
    height = readings.get("height", np.array(np.nan))
    masks["height"] = (height < low) | (height > high)
    if "ps" in readings and np.isnan(height).any():
        least, greatest = (1 - _WEATHER) * standard_pressure(high), (1 + _WEATHER) * standard_pressure(low)
        masks["ps"] = np.isnan(height) & ((readings["ps"] < least) | (readings["ps"] > greatest))
    return masks
