"""The features that accuracy models read: one row for a place in a month."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tmgrid.physics.sphere import cartesian
from tmgrid.physics.terrain_statistics import STATISTICS

WEATHER_FIELDS = ("ts", "es", "ztd")
WINDOWS = ("near", "far")
WEATHER = (*(f"{field}_{moment}" for field in WEATHER_FIELDS for moment in ("mean", "std")), "month")
TERRAIN = ("height", "lon", *(f"{window}_{statistic}" for window in WINDOWS for statistic in STATISTICS))
STATION_KM = 10.0
CURVE_KNOTS = np.linspace(-2, 2, 5)  # in standard deviations


def at_station(distance: np.ndarray) -> np.ndarray:
    """From 1 down to 0: how much of what is peculiar to a station holds at a distance from it, in km."""
    return np.exp(-((distance / STATION_KM) ** 2))


def present(group: Sequence[str], table: pd.DataFrame) -> list[str]:
    return [name for name in group if name in table]


def positions(table: pd.DataFrame) -> np.ndarray:
    return cartesian(table["lat"].to_numpy(), table["lon"].to_numpy())


def distinct_sites(samples: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The first row at each position, and each sample's index among them. Terrain features are the same at a site."""
    site = samples.groupby(["lat", "lon", "height"], dropna=False).ngroup().to_numpy()
    first = np.unique(site, return_index=True)[1]
    return samples.iloc[first], site


def nearest_site(sites: np.ndarray, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the index of the nearest of some positions, and `at_station` there."""
    distance, nearest = KDTree(sites).query(positions(table))
    return nearest, at_station(distance)


def lines_and_curves(scaled: pd.DataFrame) -> np.ndarray:
    """(input, sample, column): the input itself, then its bumps."""
    values = scaled.to_numpy().T[:, :, None]
    return np.concatenate([values, np.exp(-0.5 * (values - CURVE_KNOTS) ** 2)], axis=2)


def curve_groups(curves: np.ndarray) -> list[np.ndarray]:
    return [part for columns in curves for part in (columns[:, :1], columns[:, 1:])]


def squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return cdist(points, centres, "sqeuclidean")


@dataclass(frozen=True)
class Scaling:
    """To zero mean and unit variance. An input that is constant in training stays at 0."""

    mean: np.ndarray
    factor: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        mean, std = values.mean(axis=0), values.std(axis=0)
        return cls(mean, np.divide(1, std, out=np.zeros_like(std), where=std > 1e-11 * np.maximum(np.abs(mean), 1)))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) * self.factor


@dataclass(frozen=True)
class Range:
    """Scales a table's columns. Beyond its training range an input keeps its last value, so none is extrapolated."""

    low: np.ndarray
    high: np.ndarray
    scaling: Scaling

    @classmethod
    def of(cls, inputs: pd.DataFrame) -> Self:
        values = inputs.to_numpy(float)
        return cls(values.min(axis=0), values.max(axis=0), Scaling.of(values))

    def __call__(self, inputs: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(self.scaling(inputs.to_numpy(float).clip(self.low, self.high)), columns=inputs.columns)
