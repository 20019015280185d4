"""Full integration at stations, from the weather files at hand."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.core.period import day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.time_axis import by_day
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.sources.weather.best import integrate_best
from tmgrid.sources.weather.catalogue import Catalogue, fields_of
from tmgrid.sources.weather.choices import choices_by_step
from tmgrid.sources.weather.integrator import Integrator
from tmgrid.sources.weather.origins import local_files, provider_of
from tmgrid.sources.weather.sampling import Targets
from tmgrid.sources.weather.selection import select_steps
from tmgrid.storage.files import read_json
from tmgrid.storage.series import StationValues, joined, places_of
from tmgrid.storage.store import Store

log = logging.getLogger(__name__)


def _at_hand(recipe: BuildRecipe, store: Store | None, days: np.ndarray | None) -> Catalogue:
    if provider := provider_of(recipe):
        known: Iterable[np.datetime64] = days if days is not None else store.days() if store else []
        return Catalogue.of([path for day in known for path in provider.cached(day)], {}, None)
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


def _days(catalogue: Catalogue, times: np.ndarray, targets: Targets) -> Iterator[StationValues]:
    offers = catalogue.offers(times)
    files = dict.fromkeys(offer.file for day in offers.values() for offer in day)
    choices = choices_by_step((field for file in files for field in fields_of(file, None)), times)
    with Integrator(targets, [options[0] for options in choices.values()]) as integrator:
        for steps in by_day(times).values():
            result = integrate_best(integrator, targets, steps, [choices[time] for time in steps])
            if result.conflict:
                raise InputError(result.conflict)
            for problem in set(result.damaged.values()):
                log.warning("%s", problem)
            yield StationValues(steps, result.values, result.status[:, None] * np.isfinite(result.values[0]))


def from_weather(
    recipe: BuildRecipe, stations: pd.DataFrame, days: Iterable[np.datetime64] | None = None
) -> StationValues:
    """Series (time, station) from the user's files or the cache, NaN outside their cover. Nothing is downloaded."""
    store = Store.open(recipe.layout.store(recipe.grids[0]))
    wanted = None if days is None else np.array(list(days), "M8[m]")
    catalogue = _at_hand(recipe, store, wanted)
    for problem in catalogue.damaged:
        log.warning("%s", problem)
    times = catalogue.complete_times()
    if len(times):
        selection = select_steps(recipe.time, catalogue.times(), store.axis if store else None)
        times = times[np.isin(times, selection.times) | (store.status_at(times) > 0 if store else False)]
    if wanted is not None:
        times = times[np.isin(day_of(times), wanted)]
    lat, lon, height = places_of(stations).T
    targets = Targets(lat, lon, height, 0, REFRACTIVITY[recipe.constants])
    return joined(_days(catalogue, times, targets), len(stations))
