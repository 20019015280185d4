"""What held-out stations decide: which estimator `smooth` is, and whether the mean error is estimated at all."""

import numpy as np
import pandas as pd

from tmgrid.models.accuracy.additive import Additive
from tmgrid.models.accuracy.baselines import Line
from tmgrid.models.accuracy.held_out import CrossValidation, Estimator
from tmgrid.models.accuracy.local import Local
from tmgrid.models.accuracy.places import PLACE_KM


def smooth_estimator(validation: CrossValidation, rng: np.random.Generator) -> tuple[Estimator, pd.Series]:
    """The line, unless a more flexible estimator is surely better. Also returns its estimates `away`."""
    samples = validation.samples
    line, local, additive = Line.fit(samples), Local.fit(samples, "ztd_rms"), Additive.fit(samples)
    nearby = CrossValidation(samples, rng, PLACE_KM)  # whole blocks would hide what a neighbour tells
    plain = local if nearby.surely_better("ztd_rms", nearby.estimates(local), nearby.estimates(line)) else line
    of_plain, of_additive = validation.estimates(plain), validation.estimates(additive)
    if validation.surely_better("ztd_rms", of_additive, of_plain):
        return additive, of_additive["place"]
    return plain, of_plain["place"]


def bias_estimator(validation: CrossValidation) -> Local | None:
    """None, unless it is surely better than taking the mean error to be zero."""
    estimator = Local.fit(validation.samples, "ztd_bias")
    estimates = validation.estimates(estimator)
    return estimator if validation.surely_better("ztd_bias", estimates, rival=0 * estimates) else None
