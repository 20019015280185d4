"""Whether a model has seen inputs like these."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from tmgrid.models.accuracy.inputs import Scaling

TESTED_SHARE = 0.975


@dataclass(frozen=True)
class Familiar:
    """Scaled training inputs, and the distance from them out to which held-out blocks have tested the model."""

    scaling: Scaling
    points: np.ndarray
    reach: float

    @classmethod
    def of(cls, inputs: pd.DataFrame, fold: np.ndarray) -> Self:
        scaling = Scaling.of(inputs.to_numpy(float))
        points = scaling(inputs.to_numpy(float))
        held_out = [KDTree(points[fold != number]).query(points[fold == number])[0] for number in np.unique(fold)]
        return cls(scaling, np.unique(points, axis=0), float(np.quantile(np.concatenate(held_out), TESTED_SHARE)))

    def __call__(self, inputs: pd.DataFrame) -> np.ndarray:
        scaled = self.scaling(inputs.to_numpy(float))
        return np.isfinite(KDTree(self.points).query(scaled, distance_upper_bound=self.reach + 1e-9)[0])
