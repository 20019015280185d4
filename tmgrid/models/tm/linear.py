"""Least squares on Ts alone, or on ps, Ts and es (Li Songqing et al.)."""

from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from tmgrid.models.tm import ranges
from tmgrid.models.tm.family import Inputs, Parameters, Readings, Regression


class Linear(Regression):
    name: Literal["linear"] = "linear"
    inputs: Inputs = ("ts",)
    dimensions: ClassVar = {"slope": ("input",), "intercept": ()}

    def fit(self, features: Readings, rows: pd.DataFrame, rng: np.random.Generator) -> Parameters:
        tm = rows["tm"].to_numpy()
        scaling, inputs, _ = ranges.fit_scaling(features, tm, None)
        slope = np.linalg.lstsq(inputs.T.astype(float), tm - tm.mean(), rcond=1e-6)[0] * scaling["scale"]
        return {"slope": slope, "intercept": np.array(tm.mean() - slope @ scaling["offset"])}

    def estimate(self, features: Readings, parameters: Parameters) -> np.ndarray:
        terms = (slope * values for slope, values in zip(parameters["slope"], features.values()))
        return sum(terms, parameters["intercept"])
