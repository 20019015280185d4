"""From a recipe's `weather` section to its files or its provider."""

import os
from importlib import import_module
from pathlib import Path

from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.source_recipe import Files, RemoteWeather, WeatherFiles
from tmgrid.sources.weather import simulated
from tmgrid.sources.weather.credits import CREDITS
from tmgrid.sources.weather.field import ReadingOptions
from tmgrid.sources.weather.files import weather_files
from tmgrid.sources.weather.providers.provider import Provider


def provider_of(recipe: BuildRecipe) -> Provider | None:
    """The source `cds` is the class `Cds` in the module `cds`."""
    if not isinstance(weather := recipe.weather, RemoteWeather):
        return None
    kind = getattr(import_module(f"tmgrid.sources.weather.providers.{weather.source}"), weather.source.capitalize())
    return kind(weather, recipe.region, recipe.cache)


def local_files(recipe: BuildRecipe) -> list[Path]:
    """The weather files of a recipe that has no provider."""
    if isinstance(recipe.weather, Files):
        layout = recipe.layout
        ours = tuple(f"{folder}{os.sep}" for folder in (layout.stations, *map(layout.folder, recipe.grids)))
        return [path for path in weather_files(recipe.weather.paths) if not os.path.normpath(path).startswith(ours)]
    if recipe.kind_of_weather == "demo":
        return [simulated.DEMO_FILE]
    return simulated.simulated_files(recipe) if recipe.weather else []


def reading_options(recipe: BuildRecipe) -> ReadingOptions:
    if not isinstance(recipe.weather, WeatherFiles):
        return ReadingOptions()
    names = {str(kind): name for kind, name in recipe.weather.variables.items()}
    return ReadingOptions(names, recipe.weather.max_level_gap, refuses_future=True)


def stated_credit(recipe: BuildRecipe) -> str | None:
    """The weather's attribution, unless it has to be told from the files."""
    if isinstance(recipe.weather, Files):
        return recipe.weather.attribution
    if provider := provider_of(recipe):
        return provider.attribution
    if recipe.kind_of_weather == "demo":
        return f"{CREDITS['era5']} Coarse demo data, on a 5.6 degree grid."
    return simulated.ATTRIBUTION
