"""A recipe's values at stations, each by the best way there is: kept, integrated, or carried from the store."""

from enum import IntEnum

import numpy as np
import pandas as pd
import xarray as xr

from tmgrid.core.origin import rank_of
from tmgrid.core.period import DAY, day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.source_recipe import RemoteWeather
from tmgrid.core.time_axis import distinct
from tmgrid.integration.at_hand import finest_first
from tmgrid.integration.carrying import CARRY_ERRORS, Carrier
from tmgrid.physics.slab import FARTHEST
from tmgrid.stations.integrate import from_weather
from tmgrid.storage.series import SERIES, as_series, empty_series, on_steps, read_series, series_days, station_heights
from tmgrid.storage.store import Store


class Method(IntEnum):
    NONE = 0
    KEPT = 1
    INTEGRATED = 2
    CARRIED = 3


METHOD_NAMES = [method.name.lower() if method else "" for method in Method]


class Reason(IntEnum):
    NONE = 0
    NO_WEATHER = 1
    OUTSIDE = 2
    TOO_FAR = 3


REASONS = [
    "",
    "no weather at this step",
    "outside the region and the weather files",
    f"over {FARTHEST:,.0f} m from the height of the stored nodes",
]


def _times(series: xr.Dataset) -> np.ndarray:
    return series["time"].values.astype("M8[m]")


def _complete_days(kept: xr.Dataset, store: Store | None) -> np.ndarray:
    """Days on which no weather file could add to the kept series."""
    times, worst = _times(kept), rank_of(kept).min(axis=1)
    if store is None:
        return times[:0]
    done = (worst > 0) & (worst >= store.rank_at(times))
    days, steps = np.unique(day_of(times[done]), return_counts=True)
    return days[steps == DAY // store.axis.step]


def _integrated(
    recipe: BuildRecipe, stations: pd.DataFrame, days: np.ndarray, kept: xr.Dataset, store: Store | None
) -> xr.Dataset:
    if isinstance(recipe.weather, RemoteWeather):  # the cache is asked day by day
        days = np.intersect1d(store.days() if store else series_days(recipe.layout.stations), days, assume_unique=True)
    return from_weather(recipe, store, stations, np.setdiff1d(days, _complete_days(kept, store), assume_unique=True))


def _carried(carrier: Carrier, times: np.ndarray) -> xr.Dataset:
    values = carrier.read(times).rename(target="station")
    return as_series(values).assign({name: values.sel(quantity=name).variable for name in CARRY_ERRORS})


def _offer(series: xr.Dataset, part: xr.Dataset, method: Method, distance: np.ndarray | float = 0.0) -> None:
    """Take the part's values where the series has none, or worse ones."""
    if not part.sizes["time"]:
        return
    aligned = on_steps(part, _times(series))
    better = rank_of(aligned) > rank_of(series)
    for name in CARRY_ERRORS:
        series[name].values[better] = 0
    for key, values in aligned.data_vars.items():
        np.copyto(series[key].values, values.values, where=better)
    series["method"].values[better] = method
    too_far = (
        (method == Method.CARRIED) & (series["status"].values == 0) & np.isin(_times(series), _times(part))[:, None]
    )
    np.copyto(series["carried"].values, distance, where=better | too_far)


def _reasons(series: xr.Dataset) -> np.ndarray:
    missing = series["status"].values == 0
    too_far = np.isfinite(series["carried"].values)
    outside = np.broadcast_to((missing & ~too_far).all(axis=0), missing.shape)
    reasons = np.select([~missing, too_far, outside], [Reason.NONE, Reason.TOO_FAR, Reason.OUTSIDE], Reason.NO_WEATHER)
    return reasons.astype(np.int8)


def station_series(recipe: BuildRecipe, stations: pd.DataFrame, days: np.ndarray) -> xr.Dataset:
    """Every step that there is on some days, given as midnights. Nothing is downloaded or written.

    Beside the quantities and their origin, the series has each value's `method`, and how far it was `carried` in
    metres, with the errors of that. Where there is no value it has the `reason`, and the distance if that was too far.
    """
    by_step = finest_first(recipe)
    stores = list(by_step.values())
    kept = read_series(recipe.layout.stations, stations, days)
    integrated = _integrated(recipe, stations, days, kept, next(iter(stores), None))
    stored = [store.times[np.isin(day_of(store.times), np.intersect1d(store.days(), days))] for store in stores]
    times = distinct(_times(kept), _times(integrated), *stored)

    series = empty_series(times, len(stations))
    series["method"] = SERIES, np.zeros(series["status"].shape, np.int8)
    for name in "carried", *CARRY_ERRORS:
        series[name] = SERIES, np.full(series["status"].shape, np.nan, np.float32)
    _offer(series, kept, Method.KEPT)
    _offer(series, integrated, Method.INTEGRATED)
    finer = np.zeros(len(times))  # a coarser grid serves only the steps that the finer ones lack
    for step, store in by_step.items():
        carrier, merit = Carrier(store, step, station_heights(stations)), store.rank_at(times)
        in_grid = rank_of(series)[:, np.isfinite(carrier.distance)]
        adds = (merit > finer) & (merit[:, None] > in_grid).any(axis=1)
        if adds.any():
            _offer(series, _carried(carrier, times[adds]), Method.CARRIED, carrier.distance)
        finer = np.maximum(finer, merit)
    return series.assign(reason=(SERIES, _reasons(series)))
