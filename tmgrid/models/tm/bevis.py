"""Bevis et al. (1992): one line, from soundings in the United States."""

from typing import Literal

import numpy as np

from tmgrid.models.tm.family import WORLDWIDE_RMSE, Family, FixedInputs, Parameters, Readings


class Bevis(Family):
    name: Literal["bevis"] = "bevis"
    inputs: FixedInputs = ("ts",)

    def built_in(self) -> Parameters:
        return {"rmse": np.array(WORLDWIDE_RMSE)}

    def estimate(self, features: Readings, parameters: Parameters) -> np.ndarray:
        return 70.2 + 0.72 * features["ts"]
