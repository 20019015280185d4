"""A recipe's values at stations. Tables go in as files or DataFrames."""

import datetime as dt
import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.core.period import Period
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.recipe_file import from_arguments
from tmgrid.core.source_recipe import RemoteWeather
from tmgrid.core.table_options import TableOptions
from tmgrid.sources.tables.reader import TableSource
from tmgrid.sources.tables.stations import read_places
from tmgrid.stations.ground import ground_heights
from tmgrid.stations.points import points_table
from tmgrid.stations.product_readings import added_errors, from_product
from tmgrid.stations.readings import Epochs
from tmgrid.stations.series import METHOD_NAMES
from tmgrid.stations.tables import words
from tmgrid.stations.water import PRODUCT_FIELDS
from tmgrid.storage.committed import read_consistently
from tmgrid.storage.identity import check_comparable, load_recipe_or_folder
from tmgrid.storage.series import series_days
from tmgrid.storage.store import Store

log = logging.getLogger(__name__)


class WeatherSource:
    """A recipe that has values to give. Only local weather can be integrated without a build."""

    def __init__(self, source: str | Path | BuildRecipe, product: str | Path | None) -> None:
        self.recipe = recipe = load_recipe_or_folder(source, output=product)
        check_comparable(recipe)
        if product is None and recipe.weather and not isinstance(recipe.weather, RemoteWeather):
            return
        layout = recipe.layout
        if not any(Store.open(layout.store(grid)) for grid in recipe.grids) and not len(series_days(layout.stations)):
            raise InputError(
                f"{recipe.path}: has no product in {layout.directory}; run tmgrid build, "
                "or name the folder of tmgrid build --output with --product"
            )

    def at(self, epochs: Epochs, max_gap: np.timedelta64) -> dict[str, Any]:
        """The weather at GNSS epochs, how it was read, and what that adds to its errors."""
        read = partial(from_product, self.recipe, epochs, max_gap, PRODUCT_FIELDS)
        fields = read_consistently(self.recipe.layout.directory, read)
        if np.isnan(fields["tm"]).all():
            log.warning("%s: its product covers none of the epochs, so it gives no Tm", self.recipe.path)
        return fields | added_errors(self.recipe, fields) | {"method": words(fields["method"], METHOD_NAMES)}

    def credit(self, table: pd.DataFrame) -> None:
        """Add attributes for NetCDF output and, since CSV has none, a column that marks simulated weather."""
        if store := Store.open(self.recipe.layout.store(self.recipe.grids[0])):
            table.attrs |= {key: store.attrs[key] for key in ("attribution", "recipe") if key in store.attrs}
        if self.recipe.kind_of_weather == "simulated" or (store and "simulated" in store.attrs):
            table["simulated"] = table.attrs["simulated"] = "simulated weather"


def points(
    recipe: str | Path | BuildRecipe,
    stations: TableSource,
    *,
    product: str | Path | None = None,
    start: str | dt.date | None = None,
    end: str | dt.date | None = None,
    options: TableOptions | None = None,
) -> pd.DataFrame:
    """A recipe's quantities at stations' own positions and heights, as `tmgrid points` writes them.

    Parameters
    ----------
    recipe
        A build recipe, or its product's folder. Values come from the series that its build kept, else from the
        weather files at hand, else from the store; the column `method` says which.
    stations
        A table with `station`, `lat`, `lon`, and `height` or `ellipsoidal_height`. With neither, the heights are
        the terrain's. With `time`, each of its rows gets one row, interpolated in time.
    product
        The folder of a product that was built outside the recipe's own directory.
    start, end
        Dates, UTC times, or days before the product's end, such as "-7d".
    options
        What the table does not say itself; by default the recipe's `table`.

    Returns
    -------
    pandas.DataFrame
        A row per station and step: `tm` and `ts` in K, `zhd`, `zwd` and `ztd` in m, `pwv` in mm, `es` and `ps` in hPa.
        A forecast has the `status` -1, and its `lead` in hours.
    """
    source = WeatherSource(recipe, product)
    period = from_arguments(Period, {name: value for name, value in {"start": start, "end": end}.items() if value})
    places = read_places(stations, options or source.recipe.table)
    if "height" not in places:
        log.warning("the stations have no heights, so they stand on the terrain (%s)", source.recipe.terrain.source)
        places.insert(3, "height", ground_heights(source.recipe, places))
        places = places.assign(height_source="terrain")
    table = read_consistently(source.recipe.layout.directory, partial(points_table, source.recipe, places, period))
    table.attrs = {"refractivity_constants": source.recipe.constants}
    source.credit(table)
    return table
