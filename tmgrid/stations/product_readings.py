"""A recipe's values at any epochs, interpolated between its steps."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr

from tmgrid.core.origin import rank
from tmgrid.core.period import DAY, day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.variables import ORIGIN
from tmgrid.integration.at_hand import finest_first
from tmgrid.physics.carrying_error import pressure_error
from tmgrid.stations.interpolate import Neighbours, station_clock
from tmgrid.stations.readings import Epochs
from tmgrid.stations.series import Reason, station_series
from tmgrid.storage.forecast_errors import forecast_error

LONGEST_STEP = np.timedelta64(6, "h")  # of a product that is still interpolated
_TM_PER_LEVEL_ERROR = 60.0  # K per m, assumed: 13 levels cost about 6 mm of ZTD and 0.35 K of Tm
_VALUES_AT_ONCE = 2_000_000


def _no_values(rows: int, quantities: Collection[str]) -> dict[str, np.ndarray]:
    values = {name: np.full(rows, np.nan) for name in (*quantities, "carried")}
    values |= {name: np.full(rows, variable.missing) for name, variable in ORIGIN.items()}
    return values | {"method": np.zeros(rows, np.int8), "reason": np.full(rows, Reason.NO_WEATHER, np.int8)}


def _explained(series: xr.Dataset, epochs: Epochs, quantities: Collection[str]) -> dict[str, np.ndarray]:
    """No values, and the reason that each epoch's site has for lacking any."""
    values = _no_values(len(epochs.site), quantities)
    if series.sizes["time"]:
        reason = series["reason"].max("time").values.clip(Reason.NO_WEATHER)
        distance = np.where(reason == Reason.TOO_FAR, series["carried"].fillna(0).max("time"), np.nan)
        values |= {"reason": reason[epochs.site], "carried": distance[epochs.site]}
    return values


def _from_series(
    recipe: BuildRecipe, epochs: Epochs, max_gap: np.timedelta64, quantities: Collection[str]
) -> dict[str, np.ndarray]:
    reach = max(max_gap, LONGEST_STEP)
    hours = pd.unique(epochs.times.astype("M8[h]").astype(np.int64)).astype("M8[h]")
    days = np.unique([day_of(hours + shift) for shift in (-reach, np.timedelta64(0, "h"), reach)])
    series = station_series(recipe, epochs.sites, days)
    times, lacking = series["time"].values, _explained(series, epochs, quantities)
    site, step = np.nonzero(series["status"].values.T)
    if not len(site):
        return lacking
    if len(times) > 1:
        max_gap = max(max_gap, min(np.diff(times).min(), LONGEST_STEP))
    near = Neighbours.find(station_clock(site, times[step]), station_clock(epochs.site, epochs.times), max_gap)
    samples = {name: series[name].values[step, site] for name in lacking}
    merit = rank(samples["status"], samples["lead"], samples["weather_model"])
    worse = np.where(merit[near.after] < merit[near.before], near.after, near.before)
    values = {name: near.blend(samples[name]) for name in (*quantities, "carried")}
    values |= {name: samples[name][worse] for name in (*ORIGIN, "reason")}
    values["method"] = np.maximum(samples["method"][near.before], samples["method"][near.after])
    unserved = np.isnan(near.weight)
    return {name: np.where(unserved, lacking[name], each) for name, each in values.items()}


def from_product(
    recipe: BuildRecipe, epochs: Epochs, max_gap: np.timedelta64, quantities: Collection[str]
) -> dict[str, np.ndarray]:
    """Some quantities at each epoch, with all else that a station series has. Long records are taken in parts.

    An epoch between two steps has the origin and the method of the worse one.
    """
    fields = _no_values(len(epochs.site), quantities)
    placed = epochs.sites.notna().all(axis=1).to_numpy()[epochs.site]
    period = (epochs.times - epochs.times.min()) // (DAY * max(_VALUES_AT_ONCE // (24 * len(epochs.sites)), 1))
    for number in pd.unique(period[placed]):
        rows = np.flatnonzero(placed & (period == number))
        site, used = pd.factorize(epochs.site[rows])
        part = Epochs(epochs.sites.iloc[used], site, epochs.times[rows])
        for name, values in _from_series(recipe, part, max_gap, quantities).items():
            fields[name][rows] = values
    return fields


def added_errors(recipe: BuildRecipe, fields: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The RMS errors of Tm in K and of pressure in hPa, beyond those of ERA5 integrated at the place itself."""
    store = next(iter(finest_first(recipe).values()), None)
    of_forecast = {name: forecast_error(store, name, fields["lead"]) for name in ("tm", "ps")}
    of_levels = _TM_PER_LEVEL_ERROR * np.nan_to_num(fields["level_error"])  # older days do not record it
    return {
        "tm_error": np.sqrt(fields["tm_carry_error"] ** 2 + of_forecast["tm"] ** 2 + of_levels**2),
        "ps_error": np.hypot(pressure_error(fields["carried"]), of_forecast["ps"]),
    }
