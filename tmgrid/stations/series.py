"""A recipe's values at stations, each by the best way there is: kept, integrated, or carried from the store."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from tmgrid.core.period import DAY, day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.source_recipe import RemoteWeather
from tmgrid.core.variables import QUANTITIES
from tmgrid.stations.integrate import from_weather
from tmgrid.stations.stored import Carrier
from tmgrid.storage.series import StationValues, read_series, series_days
from tmgrid.storage.store import Store


class Method(IntEnum):
    NONE = 0
    KEPT = 1
    INTEGRATED = 2
    CARRIED = 3


METHOD_NAMES = [method.name.lower() if method else "" for method in Method]


@dataclass
class StationSeries:
    times: np.ndarray
    values: np.ndarray  # (quantity, time, station)
    status: np.ndarray  # this and the rest are (time, station)
    method: np.ndarray
    carried: np.ndarray  # metres; also where the nodes were too far off

    @classmethod
    def empty(cls, times: np.ndarray, stations: int) -> "StationSeries":
        shape = len(times), stations
        values, carried = np.full((len(QUANTITIES), *shape), np.nan, np.float32), np.full(shape, np.nan, np.float32)
        return cls(times, values, np.zeros(shape, np.int8), np.zeros(shape, np.int8), carried)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[list(QUANTITIES).index(name)]

    def offer(self, part: StationValues, method: Method, carried: np.ndarray | float = 0.0) -> None:
        """Take the values that are missing here, or final where these are preliminary."""
        times, values, status = part
        steps = np.searchsorted(self.times, times)
        better = status > self.status[steps]
        for mine, theirs in zip([*self.values, self.status, self.method], [*values, status, method]):
            mine[steps] = np.where(better, theirs, mine[steps])
        explains = (method == Method.CARRIED) & (self.status[steps] == 0)
        self.carried[steps] = np.where(better | explains, carried, self.carried[steps])


def _complete_days(kept: StationValues, store: Store | None) -> np.ndarray:
    """Days on which no weather file could add to the kept series."""
    times, _, status = kept
    if store is None:
        return times[:0]
    done = status.min(axis=1) >= np.maximum(store.status_at(times), 1)
    days, steps = np.unique(day_of(times[done]), return_counts=True)
    return days[steps == DAY // store.axis.step]


def _integrated(
    recipe: BuildRecipe, stations: pd.DataFrame, days: np.ndarray, kept: StationValues, store: Store | None
) -> StationValues:
    if isinstance(recipe.weather, RemoteWeather):  # the cache is asked day by day
        days = np.intersect1d(store.days() if store else series_days(recipe.layout.stations), days, assume_unique=True)
    return from_weather(recipe, stations, np.setdiff1d(days, _complete_days(kept, store), assume_unique=True))


def station_series(recipe: BuildRecipe, stations: pd.DataFrame, days: np.ndarray) -> StationSeries:
    """Every step that there is on some days, given as midnights. Nothing is downloaded or written."""
    found = (Store.open(recipe.layout.store(grid)) for grid in sorted(recipe.grids, key=lambda grid: grid.step))
    stores = [store for store in found if store]
    kept = read_series(recipe.layout.stations, stations, days)
    integrated = _integrated(recipe, stations, days, kept, next(iter(stores), None))
    stored = [
        store.times[np.isin(day_of(store.times), np.intersect1d(store.days(), days, assume_unique=True))]
        for store in stores
    ]
    series = StationSeries.empty(np.unique(np.concatenate([kept.times, integrated.times, *stored])), len(stations))
    series.offer(kept, Method.KEPT)
    series.offer(integrated, Method.INTEGRATED)
    finer = np.zeros(len(series.times), np.int8)  # a coarser grid serves only the steps that the finer ones lack
    for store in stores:
        carrier, status = Carrier(store, stations), store.status_at(series.times)
        adds = (status > finer) & (status[:, None] > series.status[:, np.isfinite(carrier.distance)]).any(axis=1)
        if adds.any():
            part = carrier.read(np.unique(day_of(series.times[adds])))
            if not (new := np.isin(part.times, series.times[adds])).all():
                part = StationValues(part.times[new], part.values[:, new], part.status[new])
            series.offer(part, Method.CARRIED, carrier.distance)
        finer = np.maximum(finer, status)
    return series
