"""What a recipe has to give values from, without a build or a download: weather files, and stores."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.sources.weather.catalogue import Catalogue
from tmgrid.sources.weather.field import UnusableStepsError
from tmgrid.sources.weather.file_cubes import Places, open_cubes
from tmgrid.sources.weather.recipe_weather import local_files, provider_of
from tmgrid.storage.files import read_json
from tmgrid.storage.store import Store


def finest_first(recipe: BuildRecipe) -> dict[float, Store]:
    """The stores that have been built, by their resolution."""
    grids = sorted(recipe.grids, key=lambda grid: grid.step)
    return {grid.step: store for grid in grids if (store := Store.open(recipe.layout.store(grid)))}


def weather_at_hand(recipe: BuildRecipe, days: Iterable[np.datetime64], *, has_store: bool) -> Catalogue:
    """The user's files, or what the cache holds of some days. With a store to fall back on, there may be none."""
    if provider := provider_of(recipe):
        return Catalogue.of([path for day in days for path in provider.cached(day)], {}, None)
    try:
        paths = local_files(recipe)
    except InputError:
        if not has_store:
            raise
        paths = []
    catalogue = Catalogue.of(paths, read_json(recipe.layout.catalogue), None)
    if catalogue.refused or not (has_store or len(catalogue.complete_times())):
        raise InputError("\n".join(catalogue.faults()))
    return catalogue


def cubes_of(
    catalogue: Catalogue, times: np.ndarray, near: Places | None = None
) -> tuple[list[xr.Dataset], list[UnusableStepsError]]:
    files = dict.fromkeys(each.file for day in catalogue.file_days(times).values() for each in day)
    return open_cubes(files, times, near)
