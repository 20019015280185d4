"""The stations at which a build keeps series: the recipe's own, and those of its GNSS data."""

import hashlib
from typing import NamedTuple

import numpy as np

from tmgrid.core.recipe import BuildRecipe
from tmgrid.storage.series import place_keys, places_of


class StationList(NamedTuple):
    names: np.ndarray = np.empty(0, object)
    places: np.ndarray = np.empty((0, 3))  # lat, lon, height
    problems: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        stations = sorted(zip(place_keys(self.places), map(str, self.names)))
        return hashlib.sha256(repr(stations).encode()).hexdigest()[:12] if stations else ""


def station_list(recipe: BuildRecipe, *, with_gnss: bool) -> StationList:
    tables, problems = [], list[str]()
    if recipe.stations:
        from tmgrid.sources.tables import read_stations

        tables.append(read_stations(recipe.stations, recipe.table))
    if recipe.accuracy and with_gnss:
        from tmgrid.accuracy import gnss_stations

        table, problems = gnss_stations(recipe)
        tables.append(table)
    names = np.concatenate([np.empty(0, object), *(table["station"].to_numpy(object) for table in tables)])
    places = np.concatenate([np.empty((0, 3)), *map(places_of, tables)])
    return StationList(names, places, tuple(problems))
