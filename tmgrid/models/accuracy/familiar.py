"""Whether a model has seen inputs like these."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from tmgrid.models.accuracy.inputs import Scaling

TESTED_SHARE = 0.975


def tested_reach(points: np.ndarray, fold: np.ndarray) -> float:
    """The distance from the nearest training point out to which held-out blocks have tested a model."""
    held_out = [KDTree(points[fold != number]).query(points[fold == number])[0] for number in np.unique(fold)]
    return float(np.quantile(np.concatenate(held_out), TESTED_SHARE))


@dataclass(frozen=True)
class Familiar:
    scaling: Scaling
    points: np.ndarray
    reach: float

    @classmethod
    def of(cls, inputs: pd.DataFrame, fold: np.ndarray) -> Self:
        scaling = Scaling.of(inputs.to_numpy(float))
        points = scaling(inputs.to_numpy(float))
        return cls(scaling, np.unique(points, axis=0), tested_reach(points, fold))

    def __call__(self, inputs: pd.DataFrame) -> np.ndarray:
        scaled = self.scaling(inputs.to_numpy(float))
        return np.isfinite(KDTree(self.points).query(scaled, distance_upper_bound=self.reach + 1e-9)[0])
