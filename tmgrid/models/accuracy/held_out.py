"""Judging estimators at places and in months that they were not fitted to."""

from functools import partial
from typing import Protocol, Self

import numpy as np
import pandas as pd

from tmgrid.core.parallel import run_all
from tmgrid.models.accuracy.places import BLOCK_KM, blocks, deal

FOLDS = 5
_LONGEST_RUN = 3  # months
_STANDARD_ERRORS = {"place": 2, "time": 1}  # by which a gain must be above zero


class Estimator(Protocol):
    """A dataclass of arrays, numbers and other such dataclasses, which is how it is saved. Estimates are in mm."""

    def refit(self, samples: pd.DataFrame) -> Self:
        """The estimator on a part of its samples, for judging it on the rest."""

    def predict(self, features: pd.DataFrame) -> np.ndarray: ...


class CrossValidation:
    """Samples in folds by `place` and, if there are several months, by `time`. Tables have a column for each way.

    Places go in blocks and months in runs, since a neighbour shares the weather and would give it away.
    """

    def __init__(self, samples: pd.DataFrame, rng: np.random.Generator, block_km: float = BLOCK_KM) -> None:
        self.samples = samples
        self.groups = pd.DataFrame({"place": blocks(samples, block_km, 2 * FOLDS)}, samples.index)
        self.folds = self.groups.assign(place=deal(self.groups["place"].to_numpy(), FOLDS, rng))
        month, months = pd.factorize(samples["time"], sort=True)
        if len(months) > 1:
            self.groups["time"] = month
            self.folds["time"] = month // np.clip(len(months) // FOLDS, 1, _LONGEST_RUN) % FOLDS

    def _by_other_folds(self, estimator: Estimator, fold: pd.Series) -> pd.Series:
        def estimate(held: np.ndarray) -> np.ndarray:
            return estimator.refit(self.samples[~held]).predict(self.samples[held])

        masks = [fold.to_numpy() == number for number in fold.unique()]
        estimates = np.empty(len(fold))
        for held, part in zip(masks, run_all([partial(estimate, held) for held in masks])):
            estimates[held] = part
        return pd.Series(estimates, fold.index)

    def estimates(self, estimator: Estimator) -> pd.DataFrame:
        """Each sample's estimate by the other folds."""
        return pd.DataFrame({way: self._by_other_folds(estimator, fold) for way, fold in self.folds.items()})

    def away(self, estimator: Estimator) -> pd.Series:
        """The estimates by `place` alone."""
        return self._by_other_folds(estimator, self.folds["place"])

    def at_stations(self, estimator: Estimator) -> pd.Series:
        """With single months held out, which is like another year of the seasons that were seen."""
        if "time" not in self.groups:
            return self.away(estimator)
        return self._by_other_folds(estimator, self.groups["time"] % FOLDS)

    def surely_better(self, target: str, estimates: pd.DataFrame, rival: pd.DataFrame) -> bool:
        """Whether the squared error is smaller beyond chance, in both ways. A block or a month counts once."""
        observed = self.samples[target]
        for way, group in self.groups.items():
            gain = (rival[way] - observed) ** 2 - (estimates[way] - observed) ** 2
            gains = gain.groupby(group).mean()
            if not gains.mean() > _STANDARD_ERRORS[way] * gains.sem():
                return False
        return True
