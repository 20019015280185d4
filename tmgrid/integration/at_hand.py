"""What a recipe has to give values from, without a build or a download: weather files, and stores."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.core.origin import WeatherModel
from tmgrid.core.recipe import BuildRecipe
from tmgrid.sources.weather.catalogue import Catalogue
from tmgrid.sources.weather.field import UnusableStepsError
from tmgrid.sources.weather.file_cubes import Places, open_cubes
from tmgrid.sources.weather.files import WeatherFile
from tmgrid.sources.weather.providers.holdings import Box
from tmgrid.sources.weather.providers.run_files import RunFile, RunFiles
from tmgrid.sources.weather.recipe_weather import local_files, provider_of, reading_options
from tmgrid.storage.files import read_json
from tmgrid.storage.store import Store


def finest_first(recipe: BuildRecipe) -> dict[float, Store]:
    """The stores that have been built, by their resolution."""
    grids = sorted(recipe.grids, key=lambda grid: grid.step)
    return {grid.step: store for grid in grids if (store := Store.open(recipe.layout.store(grid)))}


def forecasts_at_hand(recipe: BuildRecipe, days: np.ndarray) -> list[RunFile]:
    """What the cache holds of the recipe's forecasts for some days."""
    if not recipe.forecast:
        return []
    return RunFiles(WeatherModel[recipe.forecast.source.upper()], Box.around(recipe.region)).cached(days)


def weather_at_hand(
    recipe: BuildRecipe, days: Iterable[np.datetime64], *, has_store: bool, also: Sequence[Path] = ()
) -> Catalogue:
    """The user's files, or what the cache holds of some days. With a store to fall back on, there may be none."""
    if provider := provider_of(recipe):
        return Catalogue.of([*(path for day in days for path in provider.cached(day)), *also], {}, None)
    try:
        paths = local_files(recipe)
    except InputError:
        if not has_store:
            raise
        paths = []
    catalogue = Catalogue.of([*paths, *also], read_json(recipe.layout.catalogue), None, options=reading_options(recipe))
    if catalogue.refused or not (has_store or len(catalogue.complete_times())):
        raise InputError("\n".join(catalogue.faults()) or f"{recipe.path}: has no product yet; run tmgrid build")
    return catalogue


def raise_unless_damaged(fault: UnusableStepsError) -> None:
    """A damaged file leaves its steps to the store, and any other fault is an error."""
    if not isinstance(fault.cause, DamagedFileError):
        raise fault.cause


def files_of(catalogue: Catalogue, times: np.ndarray) -> list[WeatherFile]:
    return list(dict.fromkeys(each.file for day in catalogue.file_days(times).values() for each in day))


def cubes_of(
    catalogue: Catalogue, times: np.ndarray, near: Places | None = None
) -> tuple[list[xr.Dataset], list[UnusableStepsError]]:
    return open_cubes(files_of(catalogue, times), times, near)
