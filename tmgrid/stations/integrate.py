"""Full integration at stations, from the weather files at hand."""

import logging

import numpy as np
import pandas as pd
import xarray as xr

from tmgrid.core.origin import Status
from tmgrid.core.period import day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.time_axis import distinct
from tmgrid.integration.at_hand import files_of, forecasts_at_hand, raise_unless_damaged, weather_at_hand
from tmgrid.integration.runs import integrate_files
from tmgrid.integration.targets import Targets
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.sources.weather.selection import select_steps
from tmgrid.storage.series import as_series, station_heights
from tmgrid.storage.store import Store

log = logging.getLogger(__name__)


def from_weather(recipe: BuildRecipe, store: Store | None, stations: pd.DataFrame, days: np.ndarray) -> xr.Dataset:
    """Series on these days from the user's files or the cache, missing outside their cover. Nothing is downloaded."""
    catalogue = weather_at_hand(recipe, days, has_store=store is not None)
    times = catalogue.complete_times()
    if len(times):
        selection = select_steps(recipe.time, catalogue.times(), store.axis if store else None)
        times = times[np.isin(times, selection.times) | (store.status_at(times) != 0 if store else False)]
    times = times[np.isin(day_of(times), days)]
    targets = Targets({"stations": station_heights(stations)}, REFRACTIVITY[recipe.constants])
    files = [*files_of(catalogue, times), *forecasts_at_hand(recipe, days)]
    if store and recipe.forecast:
        times = distinct(times, store.times[(store.status == Status.FORECAST) & np.isin(day_of(store.times), days)])
    values, faults = integrate_files(files, times, targets)
    for fault in faults:
        raise_unless_damaged(fault)
    for problem in dict.fromkeys([*catalogue.damaged, *map(str, faults)]):
        log.warning("%s", problem)
    return as_series(targets.select(values, "stations"), times)
