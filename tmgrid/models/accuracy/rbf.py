"""The extended radial-basis network of Zhang et al.: RMS = mean + sum of w_ij u_i(weather) v_j(terrain)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from tmgrid.core.accuracy_recipe import RbfSettings
from tmgrid.models.accuracy import rbf_search
from tmgrid.models.accuracy.clustering import unit_centres
from tmgrid.models.accuracy.inputs import TERRAIN, WEATHER, Scaling, distinct_sites, present, squared_distances
from tmgrid.models.accuracy.places import deal, places
from tmgrid.models.accuracy.rbf_search import Problem, gaussians, ridge_weights

FEWEST_UNITS = 8
SEARCH_FOLDS = 3


@dataclass(frozen=True)
class Units:
    """A group's Gaussian units, among the principal components of its scaled features."""

    scaling: Scaling
    axes: np.ndarray
    centres: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, count: int | None, variance: float, rng: np.random.Generator) -> Self:
        """The components have unit variance in all, so that widths mean the same in both groups."""
        scaling = Scaling.of(values)
        _, strengths, axes = np.linalg.svd(scaling(values), full_matrices=False)
        explained = np.cumsum(strengths**2) / len(values)
        kept = int(np.searchsorted(explained, variance * explained[-1])) + 1
        axes = axes[:kept].T / np.sqrt(max(explained[kept - 1], 1))
        root = round(len(values) ** 0.5)
        fewest, most = (count, count) if count else (max(FEWEST_UNITS, min(root, 32)), max(FEWEST_UNITS, 2 * root))
        return cls(scaling, axes, unit_centres(scaling(values) @ axes, fewest, min(most, count or 160), rng))

    def distances(self, values: np.ndarray) -> np.ndarray:
        return squared_distances(self.scaling(values) @ self.axes, self.centres)


def _weather(table: pd.DataFrame) -> np.ndarray:
    return table[present(WEATHER, table)].to_numpy(float)


def _terrain(table: pd.DataFrame) -> np.ndarray:
    return table[list(TERRAIN)].to_numpy(float)


def _problem(weather: Units, terrain: Units, samples: pd.DataFrame) -> Problem:
    sites, site = distinct_sites(samples)
    target = samples["ztd_rms"].to_numpy(float)
    return Problem(weather.distances(_weather(samples)), terrain.distances(_terrain(sites)), site, target)


@dataclass(frozen=True)
class Rbf:
    weather: Units
    terrain: Units
    widths: np.ndarray  # the weather units', then the terrain units'
    weights: np.ndarray
    ridge: float
    mean: float
    lowest: float

    @classmethod
    def fit(cls, samples: pd.DataFrame, settings: RbfSettings, rng: np.random.Generator) -> Self:
        weather = Units.of(_weather(samples), settings.weather_units, settings.variance, rng)
        terrain = Units.of(_terrain(distinct_sites(samples)[0]), settings.terrain_units, settings.variance, rng)
        problem = _problem(weather, terrain, samples)
        if settings.search == "paper":
            widths, weights = rbf_search.search_all(problem, settings, rng)
            ridge = rbf_search.matching_ridge(problem, widths, weights)
        else:
            widths, ridge = rbf_search.search_widths(problem, deal(places(samples), SEARCH_FOLDS, rng), settings, rng)
            weights = ridge_weights(problem, widths, ridge)
        return cls(weather, terrain, widths, weights, ridge, problem.target.mean(), problem.target.min())

    def refit(self, samples: pd.DataFrame) -> Self:
        """New weights for the same units. A second search would cost as much as the first."""
        problem = _problem(self.weather, self.terrain, samples)
        return replace(self, weights=ridge_weights(problem, self.widths, self.ridge), mean=problem.target.mean())

    def predict(self, features: pd.DataFrame) -> np.ndarray:
        split = len(self.weather.centres)
        u = gaussians(self.weather.distances(_weather(features)), self.widths[:split])
        v = gaussians(self.terrain.distances(_terrain(features)), self.widths[split:])
        return np.maximum(self.mean + np.einsum("nj,nj->n", u @ self.weights, v), self.lowest)
