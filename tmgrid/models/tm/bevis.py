"""Bevis et al. (1992): one line, from soundings in the United States."""

from typing import ClassVar, Literal

import numpy as np

from tmgrid.models.tm.family import Family, Parameters, Readings


class Bevis(Family):
    name: Literal["bevis"] = "bevis"
    inputs: ClassVar = ("ts",)

    def built_in(self) -> Parameters:
        return {"rmse": np.array(4.7)}  # the scatter that its authors report

    def estimate(self, features: Readings, parameters: Parameters) -> np.ndarray:
        return 70.2 + 0.72 * features["ts"]
