"""From a recipe's `weather` section to its files or its provider."""

import os
from importlib import import_module
from pathlib import Path

from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.source_recipe import Files, RemoteWeather
from tmgrid.sources.weather.providers.provider import Provider
from tmgrid.sources.weather.scan import weather_files

DEMO_FILE = Path(__file__).parents[2] / "data" / "demo-era5.nc"
CREDITS = {
    "era5": "Contains modified Copernicus Climate Change Service information (ERA5; Hersbach et al. 2020).",
    "gfs": "Weather data from NOAA's National Centers for Environmental Prediction.",
    "": "Weather data from the files named in the recipe.",
}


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
    if recipe.weather.source == "demo":
        return [DEMO_FILE]
    from tmgrid.sources.weather.simulated import simulated_files

    return simulated_files(recipe)


def stated_credit(recipe: BuildRecipe) -> str | None:
    """The weather's attribution, unless it has to be told from the files."""
    if isinstance(recipe.weather, Files):
        return recipe.weather.attribution
    if provider := provider_of(recipe):
        return provider.attribution
    if recipe.weather.source == "demo":
        return f"{CREDITS['era5']} Coarse demo data, on a 5.6 degree grid."
    from tmgrid.sources.weather.simulated import ATTRIBUTION

    return ATTRIBUTION
