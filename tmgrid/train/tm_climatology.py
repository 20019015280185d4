"""`harmonic` at every node of a built product."""

from functools import partial, reduce

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.core.parallel import run_all
from tmgrid.models.tm import harmonic
from tmgrid.models.tm.fitting import fitted_model
from tmgrid.models.tm.model import POOLED, TmModel
from tmgrid.models.tm.wave_sums import WaveSums
from tmgrid.storage.store import Store
from tmgrid.train.tm_product import FEW_DAYS, spread_out

_TASKS = 4  # each holds one set of sums; a fixed number, so that the result does not depend on the threads


def _sums(store: Store, name: str, days: np.ndarray, typical: float) -> WaveSums:
    """A day at a time, so that memory does not grow with the years."""

    def gather(some_days: np.ndarray) -> WaveSums:
        sums = WaveSums(store.height.shape, typical)
        for day in some_days:
            steps = store.day_slice(day)
            held, values = store.status[steps] > 0, store.read(name, day)
            if not np.isnan(values[held.argmax()]).all():  # as it is on days built before the variable came
                sums.add(store.times[steps][held], values if held.all() else values[held])
        return sums

    return reduce(WaveSums.absorb, run_all([partial(gather, part) for part in np.array_split(days, _TASKS)]))


def fit_harmonic(store: Store, label: str, test_years: list[int], seed: int) -> TmModel:
    """At every node, from every step outside the test years that is not a forecast."""
    days = store.analysed_days()
    days = days[~pd.DatetimeIndex(days).year.isin(test_years)]
    tm, lapse = _sums(store, "tm", days, harmonic.USUAL_TM), None
    if "tm_lapse" in store.variables:
        lapse = _sums(store, "tm_lapse", spread_out(days, FEW_DAYS), harmonic.USUAL_LAPSE)
    if not tm.has_values:
        raise InputError(f"{store.path}: no node has a Tm at every step; run tmgrid verify")
    parameters = harmonic.climatology(tm, lapse if lapse and lapse.has_values else None, store.height)
    parameters |= {"lat": store.lat, "lon": store.lon}
    family, times = harmonic.HarmonicGrid(label=label), pd.Series(tm.time)
    return fitted_model(family, {POOLED: parameters}, times, seed, steps=len(times), stations=store.height.size)
