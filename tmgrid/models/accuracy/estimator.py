"""What an accuracy model must do, and the simplest one."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd


class Estimator(Protocol):
    """A dataclass of arrays, numbers and other such dataclasses, which is how it is saved.

    Samples are rows of features with the observed `ztd_rms`, in mm. Estimates are above zero.
    """

    @classmethod
    def fit(cls, samples: pd.DataFrame, settings: Any, rng: np.random.Generator) -> Self: ...

    def refit(self, samples: pd.DataFrame) -> Self:
        """The model on a part of its samples, for judging it on the rest."""

    def predict(self, features: pd.DataFrame) -> np.ndarray: ...


@dataclass(frozen=True)
class Mean:
    """One value for the region and all seasons: the practice that the other models replace."""

    value: float

    @classmethod
    def fit(cls, samples: pd.DataFrame, settings: Any, rng: np.random.Generator) -> Self:
        return cls(0.0).refit(samples)

    def refit(self, samples: pd.DataFrame) -> Self:
        return type(self)(float(samples["ztd_rms"].mean()))

    def predict(self, features: pd.DataFrame) -> np.ndarray:
        return np.full(len(features), self.value)
