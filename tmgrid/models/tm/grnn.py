"""The general regression neural network (Specht 1991), as Shi et al. (2023) use it."""

from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from tmgrid.models.tm import ranges
from tmgrid.models.tm.family import Candidates, Family, Inputs, Parameters, Readings
from tmgrid.models.tm.folds import assign_folds
from tmgrid.models.tm.neighbours import gaussian_means, leaf_order


class Grnn(Family):
    name: Literal["grnn"] = "grnn"
    inputs: Inputs = ("ts", "es", "lat", "height", "doy")
    spread: Candidates = tuple(step / 1000 for step in range(1, 51))
    folds: int = Field(default=5, ge=2, le=20)
    dimensions: ClassVar = ranges.SCALING_DIMENSIONS | {"points": ("input", "row"), "targets": ("row",), "spread": ()}

    def _search(self, x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> float:
        errors = np.zeros(len(self.spread))
        for held in (folds == fold for fold in np.unique(folds)):
            others = np.flatnonzero(~held)[leaf_order(x[:, ~held])]
            means = gaussian_means(x[:, held], x[:, others], y[others], np.array(self.spread))
            errors += np.square(means - y[held, None]).sum(axis=0)
        return self.spread[errors.argmin()]

    def fit(self, features: Readings, rows: pd.DataFrame, rng: np.random.Generator) -> Parameters:
        scaling, x, y = ranges.fit_scaling(features, rows["tm"].to_numpy(), (0, 1))
        order = leaf_order(x)
        x, y = x[:, order], y[order].astype(np.float32)
        spread = self.spread[0]
        if len(self.spread) > 1:
            spread = self._search(x, y, assign_folds(rows, self.folds, rng)[order])
        return scaling | {"points": x, "targets": y, "spread": np.array(spread, float)}

    def estimate(self, features: Readings, parameters: Parameters) -> np.ndarray:
        queries, spreads = ranges.scaled(features, parameters), np.atleast_1d(parameters["spread"])
        means = gaussian_means(queries, parameters["points"], parameters["targets"], spreads)
        return ranges.unscaled(means, features, parameters)
