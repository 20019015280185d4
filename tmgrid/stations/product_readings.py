"""The weather at each GNSS epoch, from a recipe's product."""

import numpy as np
import pandas as pd

from tmgrid.core.period import DAY, day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.sources.met import READINGS
from tmgrid.stations.interpolate import Neighbours, station_clock
from tmgrid.stations.readings import Epochs
from tmgrid.stations.series import station_series

PRODUCT_FIELDS = ("tm", "zwd", *READINGS, "carried", "method")
_LONGEST_STEP = np.timedelta64(6, "h")  # of a product that is still interpolated
_VALUES_AT_ONCE = 4_000_000


def _from_series(recipe: BuildRecipe, epochs: Epochs, max_gap: np.timedelta64) -> dict[str, np.ndarray]:
    reach = max(max_gap, _LONGEST_STEP)
    hours = pd.unique(epochs.times.astype("M8[h]").astype(np.int64)).astype("M8[h]")
    days = np.unique([day_of(hours + shift) for shift in (-reach, np.timedelta64(0, "h"), reach)])
    series = station_series(recipe, epochs.sites, days)
    times = series["time"].values
    site, step = np.nonzero(series["status"].values.T)
    if not len(site):
        return {}
    if len(times) > 1:
        max_gap = max(max_gap, min(np.diff(times).min(), _LONGEST_STEP))
    near = Neighbours.find(station_clock(site, times[step]), station_clock(epochs.site, epochs.times), max_gap)
    method = series["method"].values[step, site]
    fields = {name: near.blend(series[name].values[step, site]) for name in ("tm", "zwd", *READINGS)}
    worse = np.where(np.isnan(near.weight), np.nan, np.maximum(method[near.before], method[near.after]))
    return fields | {"carried": near.blend(series["carried"].values[step, site]), "method": worse}


def from_product(recipe: BuildRecipe, epochs: Epochs, max_gap: np.timedelta64) -> dict[str, np.ndarray]:
    """`PRODUCT_FIELDS` at each epoch, NaN where the product has none. Long records are taken a period at a time."""
    fields = {name: np.full(len(epochs.site), np.nan) for name in PRODUCT_FIELDS}
    placed = epochs.sites.notna().all(axis=1).to_numpy()[epochs.site]
    period = (epochs.times - epochs.times.min()) // (DAY * max(_VALUES_AT_ONCE // (24 * len(epochs.sites)), 1))
    for number in pd.unique(period[placed]):
        rows = np.flatnonzero(placed & (period == number))
        site, used = pd.factorize(epochs.site[rows])
        part = Epochs(epochs.sites.iloc[used], site, epochs.times[rows])
        for name, values in _from_series(recipe, part, max_gap).items():
            fields[name][rows] = values
    return fields
