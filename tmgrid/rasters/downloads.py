"""Downloading just the hours around some times."""

import math
from contextlib import ExitStack

import numpy as np

from tmgrid.core import period as clock
from tmgrid.core.errors import RecipeError, TmgridError, TryLaterError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.sizes import size_text
from tmgrid.core.source_recipe import RemoteWeather
from tmgrid.core.time_axis import by_day
from tmgrid.sources.weather.providers.provider import Request
from tmgrid.sources.weather.recipe_weather import provider_of


def download_hours(recipe: BuildRecipe, times: np.ndarray, stack: ExitStack) -> TmgridError | None:
    """Fill the cache from the recipe's provider, and hold the files there until `stack` closes.

    Returns what went wrong, which matters only if the product cannot stand in.
    """
    provider = provider_of(recipe)
    if provider is None:
        return None
    assert isinstance(recipe.weather, RemoteWeather)
    hours = np.union1d(times.astype("M8[h]"), (times + np.timedelta64(3599, "s")).astype("M8[h]")).astype("M8[m]")
    requests = [Request(steps) for steps in by_day(hours[hours < clock.now()]).values()]
    size, limit = sum(map(provider.download_size, requests)), recipe.weather.max_download
    if size > limit:
        raise RecipeError(
            f"{recipe.path}: these times would download about {size_text(size)}, and the limit is {size_text(limit)}; "
            "ask for fewer, shrink the region, or raise weather.max_download"
        )
    problems = []
    try:
        for delivery in provider.fetch(requests, math.inf):
            stack.callback(provider.release, delivery)
            problems += [delivery.problem] if delivery.problem else []
    except TmgridError as error:
        return error
    return TryLaterError(problems[0]) if problems else None
