"""A built product as training data: a sample of its rows, and `harmonic` at every node."""

from functools import partial, reduce

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.parallel import run_all
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.recipe_file import load_recipe
from tmgrid.core.training_recipe import BuiltProduct
from tmgrid.core.variables import SCREEN_LEVEL, surface_readings
from tmgrid.models.tm import harmonic
from tmgrid.models.tm.fitting import fitted_model
from tmgrid.models.tm.model import POOLED, TmModel
from tmgrid.models.tm.wave_sums import WaveSums
from tmgrid.sources.terrain.bundled import land_fraction
from tmgrid.storage.store import Store

FEW_DAYS = 24  # a year: enough for the lapse rate's waves, and to score a climatology
_TASKS = 4  # each holds one set of sums; a fixed number, so that the result does not depend on the threads


def place_names(lat: np.ndarray, lon: np.ndarray) -> list[str]:
    return [f"{abs(y):g}{'NS'[y < 0]}_{abs(x):g}{'EW'[x < 0]}" for y, x in zip(lat.tolist(), lon.tolist())]


def open_store(data: BuiltProduct, caller: BuildRecipe | None) -> tuple[Store, float]:
    """The store, and its resolution."""
    # A build that trains on its own product may have been sent to another directory.
    if caller and caller.path.resolve() == data.recipe.resolve():
        recipe = caller
    else:
        recipe = load_recipe(data.recipe, BuildRecipe)
    grids = {grid.step: grid for grid in recipe.grids}
    step = data.resolution or max(grids)
    if step not in grids:
        raise RecipeError(f"{data.recipe}: has no resolution {step:g}")
    store = Store.open(recipe.layout.store(grids[step]))
    if store is None or not (store.status > 0).any():
        raise InputError(f"{data.recipe}: nothing is built yet; run tmgrid build on it first")
    return store, step


def _spread_out(days: np.ndarray, a_year: int) -> np.ndarray:
    """So many of each year's days, evenly spaced."""
    years = days.astype("M8[Y]")
    parts = (days[years == year] for year in np.unique(years))
    return np.concatenate([part[:: -(-len(part) // a_year)] for part in parts])


def sample(
    store: Store, step: float, data: BuiltProduct, names: list[str], seed: int, days_a_year: int = 366
) -> pd.DataFrame:
    """The variables `names` at the same land nodes throughout, at steps drawn evenly from the whole record."""
    rng = np.random.default_rng(seed)
    rows, columns = np.nonzero(land_fraction(store.lat, store.lon, step) >= 0.5)
    if not len(rows):
        raise InputError(f"{store.path}: has no node on land")
    chosen = np.sort(rng.permutation(len(rows))[: min(data.places, data.max_rows)])
    rows, columns = rows[chosen], columns[chosen]
    nodes = {"lat": store.lat[rows], "lon": store.lon[columns], "height": store.height[rows, columns]}
    places = pd.DataFrame(nodes).assign(station=place_names(nodes["lat"], nodes["lon"]))
    offered = np.isin(store.times.astype("M8[D]"), _spread_out(store.days().astype("M8[D]"), days_a_year))
    wanted = np.zeros(len(store.status), bool)
    wanted[rng.permutation(np.flatnonzero(offered & (store.status > 0)))[: data.max_rows // len(places)]] = True
    days = [day for day in store.days() if wanted[store.day_slice(day)].any()]
    table = places.iloc[np.tile(places.index, wanted.sum())].assign(time=np.repeat(store.times[wanted], len(places)))
    values = {}
    for name in (*names, *(SCREEN_LEVEL.keys() & store.variables)):
        parts = [store.read_nodes(name, day, rows, columns)[wanted[store.day_slice(day)]] for day in days]
        values[name] = np.concatenate(parts).ravel()
    values |= surface_readings(values)
    return table.assign(**{name: values[name] for name in names})


def _sums(store: Store, name: str, days: np.ndarray, typical: float) -> WaveSums:
    """A day at a time, so that memory does not grow with the years."""

    def gather(some_days: np.ndarray) -> WaveSums:
        sums = WaveSums(store.height.shape, typical)
        for day in some_days:
            steps = store.day_slice(day)
            held, values = store.status[steps] > 0, store.read(name, day)
            if not np.isnan(values[held.argmax()]).all():  # as it is on days built before the variable came
                sums.add(times[steps][held], values if held.all() else values[held])
        return sums

    times = store.times
    return reduce(WaveSums.absorb, run_all([partial(gather, part) for part in np.array_split(days, _TASKS)]))


def fit_harmonic(store: Store, label: str, test_years: list[int], seed: int) -> TmModel:
    """At every node, from every step outside the test years that is not a forecast."""
    days = np.array([day for day in store.days() if (store.status[store.day_slice(day)] > 0).any()])
    days = days[~pd.DatetimeIndex(days).year.isin(test_years)]
    tm, lapse = _sums(store, "tm", days, harmonic.USUAL_TM), None
    if "tm_lapse" in store.variables:
        lapse = _sums(store, "tm_lapse", _spread_out(days, FEW_DAYS), harmonic.USUAL_LAPSE)
    if not tm.has_values:
        raise InputError(f"{store.path}: no node has a Tm at every step; run tmgrid verify")
    parameters = harmonic.climatology(tm, lapse if lapse and lapse.has_values else None, store.height)
    parameters |= {"lat": store.lat, "lon": store.lon}
    family, times = harmonic.HarmonicGrid(label=label), pd.Series(tm.time)
    return fitted_model(family, {POOLED: parameters}, times, seed, steps=len(times), stations=store.height.size)
