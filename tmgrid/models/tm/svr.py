"""Epsilon support-vector regression with a Gaussian kernel (Li Songqing et al.), fitted by LIBSVM."""

from __future__ import annotations

import logging
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import Field

from tmgrid.core.parallel import run_all
from tmgrid.models.tm import ranges
from tmgrid.models.tm.family import Candidates, Inputs, Parameters, Readings, Regression
from tmgrid.models.tm.folds import assign_folds

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


class Svr(Regression):
    name: Literal["svr"] = "svr"
    inputs: Inputs = ("ps", "ts", "es")
    c: Candidates = (0.25, 1, 4, 16, 64)
    gamma: Candidates = (2**-6, 2**-4, 0.25, 1, 4)
    epsilon: float = Field(default=0.05, gt=0, lt=1, description="errors below this are free; Tm spans -1 to 1")
    folds: int = Field(default=5, ge=2, le=20)
    search_rows: int = Field(default=1000, ge=20, description="the search sees at most these; the last fit sees all")
    dimensions: ClassVar = ranges.SCALING_DIMENSIONS | {
        "support": ("vector", "input"),
        "dual": ("vector",),
        "intercept": (),
        "c": (),
        "gamma": (),
    }

    def _search(self, x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> tuple[float, float]:
        from sklearn import config_context
        from sklearn.svm import SVR

        def error(pair: tuple[float, float]) -> float:
            total = 0.0
            with config_context(assume_finite=True, skip_parameter_validation=True):
                for held in (folds == fold for fold in np.unique(folds)):
                    machine = SVR(C=pair[0], gamma=pair[1], epsilon=self.epsilon).fit(x[~held], y[~held])
                    total += np.square(machine.predict(x[held]) - y[held]).sum()
            return total

        pairs = [(c, gamma) for c in self.c for gamma in self.gamma]
        return pairs[np.argmin(run_all([partial(error, pair) for pair in pairs]))] if len(pairs) > 1 else pairs[0]

    def fit(self, features: Readings, rows: pd.DataFrame, rng: np.random.Generator) -> Parameters:
        from sklearn.svm import SVR

        scaling, inputs, y = ranges.fit_scaling(features, rows["tm"].to_numpy(), (-1, 1))
        x = np.ascontiguousarray(inputs.T, float)
        some = rng.permutation(len(y))[: self.search_rows]
        c, gamma = self._search(x[some], y[some], assign_folds(rows.iloc[some], self.folds, rng))
        if len(y) > 30_000:
            log.info("%s: LIBSVM's time grows as the square of the %s rows; per_station is quicker", self.title, len(y))
        machine = SVR(C=c, gamma=gamma, epsilon=self.epsilon).fit(x, y)
        # A last vector of no weight, since NetCDF cannot keep an empty array.
        support, dual = np.pad(machine.support_vectors_, [(0, 1), (0, 0)]), np.append(machine.dual_coef_, 0)
        found = {"support": support, "dual": dual, "intercept": machine.intercept_[0], "c": c, "gamma": gamma}
        return scaling | {name: np.array(value, float) for name, value in found.items()}

    def estimate(self, features: Readings, parameters: Parameters) -> np.ndarray:
        from tmgrid.models.tm.kernels import gaussian_sum

        support, dual = np.ascontiguousarray(parameters["support"], float), parameters["dual"].astype(float)
        total = gaussian_sum(ranges.scaled(features, parameters), support, dual, float(parameters["gamma"]))
        return ranges.unscaled(total + parameters["intercept"], features, parameters)
