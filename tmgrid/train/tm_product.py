"""A built product as training data: its store, and a sample of its rows. Forecasts are never among them."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.period import day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.recipe_file import load_recipe
from tmgrid.core.training_recipe import BuiltProduct
from tmgrid.core.variables import SCREEN_LEVEL, surface_readings
from tmgrid.sources.terrain.bundled import land_fraction
from tmgrid.storage.committed import Result, read_consistently
from tmgrid.storage.store import Store

FEW_DAYS = 24  # a year: enough for the lapse rate's waves, and to score a climatology


def place_names(lat: np.ndarray, lon: np.ndarray) -> list[str]:
    return [f"{abs(y):g}{'NS'[y < 0]}_{abs(x):g}{'EW'[x < 0]}" for y, x in zip(lat.tolist(), lon.tolist())]


def find_store(data: BuiltProduct, caller: BuildRecipe | None) -> tuple[Path, float]:
    """The store's path, and its resolution."""
    # A build that trains on its own product may have been sent to another directory.
    if caller and caller.path.resolve() == data.recipe.resolve():
        recipe = caller
    else:
        recipe = load_recipe(data.recipe, BuildRecipe)
    grids = {grid.step: grid for grid in recipe.grids}
    step = data.resolution or max(grids)
    if step not in grids:
        raise RecipeError(f"{data.recipe}: has no resolution {step:g}")
    return recipe.layout.store(grids[step]), step


def read_store(path: Path, read: Callable[[Store], Result]) -> Result:
    """What `read` makes of a store. It starts again if a build changes the days that it is reading."""

    def open_and_read() -> Result:
        store = Store.open(path)
        if store is None or not (store.status > 0).any():
            raise InputError(f"{path}: nothing is built yet, or only forecasts; run tmgrid build first")
        return read(store)

    return read_consistently(path.parent.parent, open_and_read)


def spread_out(days: np.ndarray, a_year: int) -> np.ndarray:
    """At most so many of each year's days, evenly spaced."""
    years = days.astype("M8[Y]")
    parts = (days[years == year] for year in np.unique(years))
    return np.concatenate([part[:: math.ceil(len(part) / a_year)] for part in parts])


def _land_nodes(store: Store, step: float, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.nonzero(land_fraction(store.lat, store.lon, step) >= 0.5)
    if not len(rows):
        raise InputError(f"{store.path}: has no node on land")
    chosen = np.sort(rng.permutation(len(rows))[:count])
    return rows[chosen], columns[chosen]


def _drawn_steps(store: Store, count: int, days_a_year: int, rng: np.random.Generator) -> np.ndarray:
    """A mask of the store's steps."""
    days = spread_out(store.analysed_days(), days_a_year)
    offered = np.flatnonzero(np.isin(day_of(store.times), days) & (store.status > 0))
    return np.isin(np.arange(len(store.times)), rng.permutation(offered)[:count])


def sample(
    store: Store, step: float, data: BuiltProduct, names: list[str], seed: int, days_a_year: int = 366
) -> pd.DataFrame:
    """The variables `names` at the same land nodes throughout, at steps drawn evenly from the whole record."""
    rng = np.random.default_rng(seed)
    rows, columns = _land_nodes(store, step, min(data.places, data.max_rows), rng)
    nodes = {"lat": store.lat[rows], "lon": store.lon[columns], "height": store.height[rows, columns]}
    places = pd.DataFrame(nodes).assign(station=place_names(nodes["lat"], nodes["lon"]))
    wanted = _drawn_steps(store, data.max_rows // len(places), days_a_year, rng)
    days = [day for day in store.days() if wanted[store.day_slice(day)].any()]
    table = places.iloc[np.tile(places.index, wanted.sum())].assign(time=np.repeat(store.times[wanted], len(places)))
    values = {}
    for name in (*names, *(SCREEN_LEVEL.keys() & store.variables)):
        parts = [store.read_nodes(name, day, rows, columns)[wanted[store.day_slice(day)]] for day in days]
        values[name] = np.concatenate(parts).ravel()
    values |= surface_readings(values)
    return table.assign(**{name: values[name] for name in names})
