"""The two simple models that any other has to beat."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Mean:
    """One value for the region and all seasons: the practice that the other models replace."""

    value: float

    @classmethod
    def fit(cls, samples: pd.DataFrame) -> Self:
        return cls(float(samples["ztd_rms"].mean()))

    def refit(self, samples: pd.DataFrame) -> Self:
        return self.fit(samples)

    def predict(self, features: pd.DataFrame) -> np.ndarray:
        return np.full(len(features), self.value)


@dataclass(frozen=True)
class Line:
    """A straight line on the month's mean delay, which grows with humidity and falls with height."""

    intercept: float
    slope: float
    lowest: float
    highest: float

    @classmethod
    def fit(cls, samples: pd.DataFrame) -> Self:
        delay, observed = samples["ztd_mean"], samples["ztd_rms"]
        slope = delay.cov(observed) / delay.var() if delay.nunique() > 1 else 0.0
        return cls(observed.mean() - slope * delay.mean(), slope, observed.min(), observed.max())

    def refit(self, samples: pd.DataFrame) -> Self:
        return self.fit(samples)

    def predict(self, features: pd.DataFrame) -> np.ndarray:
        return np.clip(self.intercept + self.slope * features["ztd_mean"].to_numpy(), self.lowest, self.highest)
