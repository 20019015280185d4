"""Epsilon support-vector regression with a Gaussian kernel (Li Songqing et al.), fitted by LIBSVM."""

import logging
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from tmgrid.core.parallel import run_all
from tmgrid.models.tm import ranges
from tmgrid.models.tm.family import Candidates, Inputs, Parameters, Readings, Regression
from tmgrid.models.tm.folds import assign_folds
from tmgrid.models.tm.gaussians import gaussian_sum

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

    def _machine(self, c: float, gamma: float) -> Any:
        from sklearn.svm import SVR  # late: every build imports the families, and only fitting needs it

        return SVR(C=c, gamma=gamma, epsilon=self.epsilon)

    def _search(self, x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> tuple[float, float]:
        def error(pair: tuple[float, float]) -> float:
            total = 0.0
            for held in (folds == fold for fold in np.unique(folds)):
                machine = self._machine(*pair).fit(x[~held], y[~held])
                total += np.square(machine.predict(x[held]) - y[held]).sum()
            return total

        pairs = [(c, gamma) for c in self.c for gamma in self.gamma]
        return pairs[np.argmin(run_all([partial(error, pair) for pair in pairs]))] if len(pairs) > 1 else pairs[0]

    def fit(self, features: Readings, rows: pd.DataFrame, rng: np.random.Generator) -> Parameters:
        scaling, inputs, y = ranges.fit_scaling(features, rows["tm"].to_numpy(), (-1, 1))
        x = np.ascontiguousarray(inputs.T, float)
        some = rng.permutation(len(y))[: self.search_rows]
        c, gamma = self._search(x[some], y[some], assign_folds(rows.iloc[some], self.folds, rng))
        if len(y) > 30_000:
            log.info("%s: LIBSVM's time grows as the square of the %s rows; per_station is quicker", self.title, len(y))
        machine = self._machine(c, gamma).fit(x, y)
        # A last vector of no weight, since NetCDF cannot keep an empty array.
        support, dual = np.pad(machine.support_vectors_, [(0, 1), (0, 0)]), np.append(machine.dual_coef_, 0)
        found = {"support": support, "dual": dual, "intercept": machine.intercept_[0], "c": c, "gamma": gamma}
        return scaling | {name: np.array(value, float) for name, value in found.items()}

    def estimate(self, features: Readings, parameters: Parameters) -> np.ndarray:
        support, dual = np.ascontiguousarray(parameters["support"], float), parameters["dual"].astype(float)
        total = gaussian_sum(ranges.scaled(features, parameters), support, dual, float(parameters["gamma"]))
        return ranges.unscaled(total + parameters["intercept"], features, parameters)
