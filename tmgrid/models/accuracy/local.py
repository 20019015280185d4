"""A cautious estimator of the RMS or the mean error: a curve on the mean delay, and what nearby stations show.

The field in space has an exponential covariance, so it is as rough as real errors are. Each month has an offset in
the fit, so that the stations which shared its weather count as one witness.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from tmgrid.models.accuracy.evidence import fit_by_evidence
from tmgrid.models.accuracy.inputs import Range, curve_groups, distinct_sites, lines_and_curves, nearest_site, positions
from tmgrid.models.accuracy.places import spread_out

FIELD_KM = 300.0
KNOT_KM, MOST_KNOTS = 45.0, 150


def _curve(inputs: Range, table: pd.DataFrame) -> list[np.ndarray]:
    return curve_groups(lines_and_curves(inputs(table[["ztd_mean"]])))


def _closeness(points: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return np.exp(-cdist(points, knots) / FIELD_KM)


@dataclass(frozen=True)
class Local:
    target: str
    inputs: Range
    intercept: float
    curve: np.ndarray
    knots: np.ndarray
    knot_weights: np.ndarray
    sites: np.ndarray
    site_offsets: np.ndarray
    lowest: float
    highest: float

    @classmethod
    def fit(cls, samples: pd.DataFrame, target: str) -> Self:
        sites, site = distinct_sites(samples)
        observed = samples[target].to_numpy(float)
        inputs = Range.of(samples[["ztd_mean"]])
        curve = _curve(inputs, samples)
        knots = spread_out(positions(sites), KNOT_KM, MOST_KNOTS)[0]
        strengths, axes = np.linalg.eigh(_closeness(knots, knots))
        whitening = axes / np.sqrt(strengths)  # so that the field's coefficients are independent
        field = _closeness(positions(sites), knots) @ whitening
        months = pd.get_dummies(samples["time"]).to_numpy(float)
        unit = observed.std() or 1.0
        fit = fit_by_evidence([*curve, field[site], months], site, observed / unit)
        of_curve, of_field, _ = np.split(unit * fit.coefficients, [-len(knots) - months.shape[1], -months.shape[1]])
        return cls(
            target=target,
            inputs=inputs,
            intercept=unit * fit.intercept,
            curve=of_curve,
            knots=knots,
            knot_weights=whitening @ of_field,
            sites=positions(sites),
            site_offsets=unit * fit.offsets,
            lowest=observed.min(),
            highest=observed.max(),
        )

    def refit(self, samples: pd.DataFrame) -> Self:
        return self.fit(samples, self.target)

    def predict(self, features: pd.DataFrame) -> np.ndarray:
        curve = np.hstack(_curve(self.inputs, features)) @ self.curve
        field = _closeness(positions(features), self.knots) @ self.knot_weights
        nearest, known = nearest_site(self.sites, features)
        return np.clip(self.intercept + curve + field + known * self.site_offsets[nearest], self.lowest, self.highest)
