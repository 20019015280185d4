"""The flexible estimator: the logarithm of the monthly RMS as smooth terms, each shrunk as the evidence asks.

A first fit has a line and a curve for each input. It shows which inputs matter, and so shapes the surfaces over
which they interact in the second. Each station also has an offset of its own, so that its many months count as one
witness of what its terrain does.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from tmgrid.models.accuracy.evidence import STEPS, fit_by_evidence
from tmgrid.models.accuracy.inputs import (
    TERRAIN,
    WEATHER,
    Range,
    Scaling,
    curve_groups,
    distinct_sites,
    lines_and_curves,
    nearest_site,
    positions,
    present,
    squared_distances,
)
from tmgrid.models.accuracy.places import spread_out

SURFACE_KNOTS = 80
FOLD_STEPS = 8  # later steps only shrink idle terms further, which hardly moves the errors that size the interval
WIDE_KM, NARROW_KM = 800.0, 300.0
_TOTALS_WIDTH = 1.5  # standard deviations
_OF_PLACE = (*TERRAIN, "lat")
_PAIRED = (
    *("season_cos", "season_sin", "ts_mean", "es_mean", "es_std", "ztd_std"),
    *("lat", "lon", "height", "near_std", "near_relief", "far_std"),
)


def _inputs(table: pd.DataFrame) -> pd.DataFrame:
    inputs = {name: table[name].to_numpy(float) for name in (*present(WEATHER, table), *_OF_PLACE)}
    phase = 2 * np.pi / 12 * (inputs.pop("month") - 1)
    for name in ("near_roughness", "far_roughness"):  # to a slope, which is far less skewed
        inputs[name] = np.sqrt(np.maximum(inputs[name] - 1, 0))
    return pd.DataFrame(inputs | {"season_cos": np.cos(phase), "season_sin": np.sin(phase)})


def _bumps(points: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * squared_distances(points, knots).clip(max=100))  # smaller numbers underflow, slowly


@dataclass(frozen=True)
class Surface:
    """Columns whose sum, with independent coefficients, approximates a Gaussian process of unit length scale."""

    knots: np.ndarray
    whitening: np.ndarray

    @classmethod
    def over(cls, points: np.ndarray) -> Self:
        knots = spread_out(points, 0.3, SURFACE_KNOTS)[0]
        strengths, axes = np.linalg.eigh(_bumps(knots, knots))
        kept = strengths > 1e-5 * strengths[-1]
        return cls(knots, axes[:, kept] / np.sqrt(strengths[kept]))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return _bumps(points, self.knots) @ self.whitening


def _totals(scaled: pd.DataFrame, curves: np.ndarray, first_fit: np.ndarray) -> np.ndarray:
    """What the weather does in the first fit, and what the place does."""
    effects, of_place = np.einsum("isc,ic->si", curves, first_fit), scaled.columns.isin(_OF_PLACE)
    return effects @ np.column_stack([~of_place, of_place])


@dataclass(frozen=True)
class Terms:
    inputs: Range
    first_fit: np.ndarray
    relevance: np.ndarray
    over_inputs: Surface
    totals: Scaling
    over_totals: Surface
    wide: Surface
    narrow: Surface

    @classmethod
    def of(cls, samples: pd.DataFrame, site: np.ndarray, target: np.ndarray, steps: int) -> Self:
        inputs, points = Range.of(_inputs(samples)), positions(samples)
        scaled = inputs(_inputs(samples))
        curves = lines_and_curves(scaled)
        first_fit = fit_by_evidence(curve_groups(curves), site, target, steps).coefficients.reshape(len(curves), -1)
        relevance = np.einsum("isc,ic->si", curves, first_fit).std(axis=0)
        relevance /= np.linalg.norm(relevance) + 1e-12
        totals = _totals(scaled, curves, first_fit)
        scaling = Scaling.of(totals)
        return cls(
            inputs=inputs,
            first_fit=first_fit,
            relevance=relevance,
            over_inputs=Surface.over(scaled.to_numpy() * relevance),
            totals=scaling,
            over_totals=Surface.over(scaling(totals) / _TOTALS_WIDTH),
            wide=Surface.over(points / WIDE_KM),
            narrow=Surface.over(points / NARROW_KM),
        )

    def __call__(self, table: pd.DataFrame) -> list[np.ndarray]:
        """Groups of columns. The coefficients of a group share one prior variance."""
        scaled, points = self.inputs(_inputs(table)), positions(table)
        curves = lines_and_curves(scaled)
        bounded = 2 * np.tanh(scaled[present(_PAIRED, scaled)].to_numpy().T / 2)
        return [
            *curve_groups(curves),
            np.column_stack([first * second for first, second in combinations(bounded, 2)]),
            self.over_inputs(scaled.to_numpy() * self.relevance),
            self.over_totals(self.totals(_totals(scaled, curves, self.first_fit)) / _TOTALS_WIDTH),
            self.wide(points / WIDE_KM),
            self.narrow(points / NARROW_KM),
        ]


@dataclass(frozen=True)
class Additive:
    terms: Terms
    intercept: float
    coefficients: np.ndarray
    sites: np.ndarray
    site_offsets: np.ndarray
    site_variance: float
    factor: float  # from the mean logarithm to the mean

    @classmethod
    def fit(cls, samples: pd.DataFrame, steps: int = STEPS) -> Self:
        sites, site = distinct_sites(samples)
        observed = samples["ztd_rms"].to_numpy(float)
        terms = Terms.of(samples, site, np.log(observed), steps)
        fit = fit_by_evidence(terms(samples), site, np.log(observed), steps)
        model = cls(terms, fit.intercept, fit.coefficients, positions(sites), fit.offsets, fit.offset_variance, 1.0)
        return replace(model, factor=observed.sum() / np.exp(fit.fitted + model._offsets(samples)).sum())

    def refit(self, samples: pd.DataFrame) -> Self:
        return self.fit(samples, FOLD_STEPS)

    def _offsets(self, features: pd.DataFrame) -> np.ndarray:
        nearest, known = nearest_site(self.sites, features)
        return known * self.site_offsets[nearest] + (1 - known) * self.site_variance / 2

    def predict(self, features: pd.DataFrame) -> np.ndarray:
        logarithm = self.intercept + np.hstack(self.terms(features)) @ self.coefficients
        return self.factor * np.exp(logarithm + self._offsets(features))
