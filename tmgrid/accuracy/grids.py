"""An accuracy grid: weather features from the store, terrain features, and the model's estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
import xarray as xr

from tmgrid.accuracy.terrain import Surroundings
from tmgrid.accuracy.workspace import Workspace
from tmgrid.core.grid import Grid
from tmgrid.core.parallel import run_all
from tmgrid.models.accuracy.inputs import WEATHER_FIELDS
from tmgrid.models.accuracy.model import AccuracyModel
from tmgrid.sources.terrain.bundled import is_land, land_fraction
from tmgrid.storage.metadata import product_attrs
from tmgrid.storage.store import Store


def land_nodes(grid: Grid) -> np.ndarray:
    """Those that lie on land, or whose cell mostly does."""
    on_land = is_land(*np.meshgrid(grid.lat, grid.lon, indexing="ij"))
    return on_land | (land_fraction(grid.lat, grid.lon, grid.step) >= 0.5)


def terrain_features(store: Store, land: np.ndarray, surroundings: Surroundings, window_km: np.ndarray) -> pd.DataFrame:
    rows, columns = np.nonzero(land)
    nodes = pd.DataFrame({"lat": store.lat[rows], "lon": store.lon[columns], "height": store.height[land]})
    return surroundings.with_features(nodes, window_km)


def _analysed(store: Store, name: str, day: np.datetime64) -> np.ndarray:
    """A day's steps, but for those that are missing or forecasts."""
    return store.read(name, day)[store.status[store.day_slice(day)] > 0]


def _mean_and_std(store: Store, name: str, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nine times as fast as xarray. Sums are about the first step, lest float32 lose the spread."""
    origin = _analysed(store, name, days[0])[0].copy()
    sums, steps = np.zeros((2, *store.height.shape)), 0
    for day in days:
        values = _analysed(store, name, day)
        values -= origin
        sums[0] += values.sum(axis=0)
        sums[1] += np.einsum("tij,tij->ij", values, values)
        steps += len(values)
    mean, square = sums / steps
    return origin + mean, np.sqrt(np.maximum(square - mean**2, 0))


def weather_features(store: Store, land: np.ndarray, days: np.ndarray) -> pd.DataFrame:
    """Over days that each have an analysed step. The month is that of the middle one."""
    moments = run_all([partial(_mean_and_std, store, name, days) for name in WEATHER_FIELDS])
    features: dict[str, np.ndarray] = {}
    for name, (mean, std) in zip(WEATHER_FIELDS, moments):
        features |= {f"{name}_mean": mean[land], f"{name}_std": std[land]}
    return pd.DataFrame(features).assign(month=pd.Timestamp(days[len(days) // 2]).month)


def estimate_grids(model: AccuracyModel, features: pd.DataFrame, land: np.ndarray) -> dict[str, np.ndarray]:
    estimates = model.predict(features)
    grids = np.full((estimates.shape[1], *land.shape), np.nan, np.float32)
    grids[:, land] = estimates.to_numpy().T
    return dict(zip(estimates.columns, grids))


@dataclass
class GridEstimator:
    """A model on one of the product's grids."""

    workspace: Workspace
    grid: Grid
    store: Store
    model: AccuracyModel

    @cached_property
    def _land(self) -> np.ndarray:
        return land_nodes(self.grid)

    @cached_property
    def _terrain(self) -> pd.DataFrame:
        windows = self.model.provenance.window_km
        return terrain_features(self.store, self._land, self.workspace.surroundings(windows), windows)

    def estimate(self, days: np.ndarray) -> dict[str, np.ndarray]:
        features = self._terrain.join(weather_features(self.store, self._land, days))
        return estimate_grids(self.model, features, self._land)

    def labelled(
        self, times: np.ndarray, grids: Mapping[str, np.ndarray], status: Sequence[int], labels: Sequence[str]
    ) -> xr.Dataset:
        """Grids (time, lat, lon) as a dataset that credits the models with these labels."""
        store, workspace = self.store, self.workspace
        dataset = xr.Dataset(coords={"time": times.astype("M8[ns]"), "lat": store.lat, "lon": store.lon})
        dataset.update({name: (("time", "lat", "lon"), values) for name, values in grids.items()})
        dataset["status"] = "time", np.array(status, np.int8), {"long_name": "quality of the weather data and model"}
        dataset["height"] = ("lat", "lon"), store.height
        dataset["unfamiliar"].attrs = {"flag_values": np.array([0, 1], "f4"), "flag_meanings": "familiar unfamiliar"}

        origins = [workspace.model(label).provenance for label in labels if workspace.model_path(label).exists()]
        simulated = "simulated" in store.attrs or any(origin.simulated for origin in origins)
        title = f"{workspace.recipe.name}: monthly accuracy of the zenith total delay{' (simulated)' * simulated}"
        credits = [store.attrs["attribution"], *(origin.attribution for origin in origins)]
        dataset.attrs = product_attrs(workspace.recipe, title, credits) | {"accuracy_model": " ".join(labels)}
        return dataset.assign_attrs(simulated="Made from simulated data.") if simulated else dataset
