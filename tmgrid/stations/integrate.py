"""Full integration at stations, from the weather files at hand."""

import logging
from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.core.period import day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.integration.overlap import integrate_best
from tmgrid.integration.targets import Targets
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.sources.weather.catalogue import Catalogue
from tmgrid.sources.weather.file_cubes import open_cubes
from tmgrid.sources.weather.recipe_weather import local_files, provider_of
from tmgrid.sources.weather.selection import select_steps
from tmgrid.storage.files import read_json
from tmgrid.storage.series import as_series, station_heights
from tmgrid.storage.store import Store

log = logging.getLogger(__name__)


def _at_hand(recipe: BuildRecipe, store: Store | None, days: Iterable[np.datetime64]) -> Catalogue:
    if provider := provider_of(recipe):
        return Catalogue.of([path for day in days for path in provider.cached(day)], {}, None)
    try:
        paths = local_files(recipe)
    except InputError:
        if not store:
            raise
        paths = []
    catalogue = Catalogue.of(paths, read_json(recipe.layout.catalogue), None)
    if catalogue.refused or not (store or len(catalogue.complete_times())):
        raise InputError("\n".join(catalogue.faults()))
    return catalogue


def from_weather(recipe: BuildRecipe, store: Store | None, stations: pd.DataFrame, days: np.ndarray) -> xr.Dataset:
    """Series on these days from the user's files or the cache, missing outside their cover. Nothing is downloaded."""
    catalogue = _at_hand(recipe, store, days)
    times = catalogue.complete_times()
    if len(times):
        selection = select_steps(recipe.time, catalogue.times(), store.axis if store else None)
        times = times[np.isin(times, selection.times) | (store.status_at(times) != 0 if store else False)]
    times = times[np.isin(day_of(times), days)]
    targets = Targets({"stations": station_heights(stations)}, REFRACTIVITY[recipe.constants])
    files = dict.fromkeys(each.file for day in catalogue.file_days(times).values() for each in day)
    cubes, unreadable = open_cubes(files, times, near=targets.axes)
    values, unusable = integrate_best(cubes, targets)
    for fault in unusable + unreadable:
        if not isinstance(fault.cause, DamagedFileError):
            raise fault.cause
    for problem in dict.fromkeys([*catalogue.damaged, *map(str, unusable + unreadable)]):
        log.warning("%s", problem)
    return as_series(targets.select(values, "stations"), times)
