"""The stations at which a build keeps series: the recipe's own, and those of its GNSS data."""

from typing import NamedTuple

import pandas as pd
import xarray as xr

from tmgrid.core.recipe import BuildRecipe
from tmgrid.sources.tables import read_stations
from tmgrid.storage.records import digest
from tmgrid.storage.series import place_keys, station_heights

_COLUMNS = ["station", "lat", "lon", "height"]


class StationList(NamedTuple):
    heights: xr.DataArray
    problems: list[str]

    @property
    def digest(self) -> str:
        stations = sorted(zip(place_keys(self.heights), map(str, self.heights["station_name"].values)))
        return digest(stations) if stations else ""


def station_list(recipe: BuildRecipe, *, with_gnss: bool) -> StationList:
    tables, problems = [pd.DataFrame(columns=_COLUMNS)], list[str]()
    if recipe.stations:
        tables.append(read_stations(recipe.stations, recipe.table))
    if recipe.accuracy and with_gnss:
        from tmgrid.accuracy import gnss_stations

        table, problems = gnss_stations(recipe)
        tables.append(table)
    return StationList(station_heights(pd.concat([table[_COLUMNS] for table in tables])), problems)
