"""The preliminary estimate from the last 30 days, for positioning, which cannot wait for the month's end."""

import numpy as np
import xarray as xr

from tmgrid.accuracy.grids import GridEstimator
from tmgrid.core.origin import Status
from tmgrid.core.period import DAY, day_of
from tmgrid.storage.store import Store

WINDOW = 30 * DAY


def analysed_until(store: Store) -> np.datetime64:
    """The midnight that ends the last whole day before the forecasts."""
    analysed = store.times[store.status > 0]
    return day_of(analysed[-1] + store.axis.step) if len(analysed) else day_of(store.times[0])


def recent_days(store: Store, completeness: float) -> np.ndarray:
    """Those of the window that have analysed steps. None, unless over that share of its steps are."""
    end = analysed_until(store)
    steps = store.times[(store.status > 0) & (store.times >= end - WINDOW) & (store.times < end)]
    return np.unique(day_of(steps)) if len(steps) > completeness * (WINDOW // store.axis.step) else steps[:0]


def recent_estimate(estimator: GridEstimator, days: np.ndarray) -> xr.Dataset:
    grids = {name: values[None] for name, values in estimator.estimate(days).items()}
    dataset = estimator.labelled(days[:1], grids, [Status.PRELIMINARY], [estimator.model.label])
    dataset.attrs["title"] = dataset.attrs["title"].replace("monthly accuracy", "recent accuracy")
    return dataset
