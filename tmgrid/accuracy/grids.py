"""A month's accuracy grid: weather features from the store, terrain features, and the model's estimates."""

from functools import partial

import numpy as np
import pandas as pd

from tmgrid.accuracy.terrain import Surroundings
from tmgrid.core.grid import Grid
from tmgrid.core.parallel import run_all
from tmgrid.models.accuracy.inputs import WEATHER_FIELDS
from tmgrid.models.accuracy.model import AccuracyModel
from tmgrid.sources.terrain.bundled import is_land, land_fraction
from tmgrid.storage.store import Store


def land_nodes(grid: Grid) -> np.ndarray:
    """Those that lie on land, or whose cell mostly does."""
    on_land = is_land(*np.meshgrid(grid.lat, grid.lon, indexing="ij"))
    return on_land | (land_fraction(grid.lat, grid.lon, grid.step) >= 0.5)


def terrain_features(store: Store, land: np.ndarray, surroundings: Surroundings, window_km: np.ndarray) -> pd.DataFrame:
    rows, columns = np.nonzero(land)
    nodes = pd.DataFrame({"lat": store.lat[rows], "lon": store.lon[columns], "height": store.height[land]})
    return surroundings.with_features(nodes, window_km)


def _mean_and_std(store: Store, name: str, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nine times as fast as xarray. Sums are about the first step, lest float32 lose the spread."""
    origin, sums, steps = store.read(name, days[0])[0], np.zeros((2, *store.height.shape)), 0
    for day in days:
        values = store.read(name, day)
        values -= origin
        sums[0] += values.sum(axis=0)
        sums[1] += np.einsum("tij,tij->ij", values, values)
        steps += len(values)
    mean, square = sums / steps
    return origin + mean, np.sqrt(np.maximum(square - mean**2, 0))


def weather_features(store: Store, land: np.ndarray, month: np.datetime64) -> pd.DataFrame:
    """Of a month that has every step."""
    days = np.arange(month.astype("M8[D]"), (month + 1).astype("M8[D]")).astype("M8[m]")
    moments = run_all([partial(_mean_and_std, store, name, days) for name in WEATHER_FIELDS])
    features: dict[str, np.ndarray] = {}
    for name, (mean, std) in zip(WEATHER_FIELDS, moments):
        features |= {f"{name}_mean": mean[land], f"{name}_std": std[land]}
    return pd.DataFrame(features).assign(month=month.astype(int) % 12 + 1)


def estimate_grids(model: AccuracyModel, features: pd.DataFrame, land: np.ndarray) -> dict[str, np.ndarray]:
    estimates = model.predict(features)
    grids = np.full((estimates.shape[1], *land.shape), np.nan, np.float32)
    grids[:, land] = estimates.to_numpy().T
    return dict(zip(estimates.columns, grids))
