"""Opening a recipe's products for a run, and refusing a recipe whose values would not match the stored ones."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.grid import Grid
from tmgrid.core.period import MINUTE
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.recipe_file import matching_files
from tmgrid.core.source_recipe import Files
from tmgrid.core.time_axis import TimeAxis
from tmgrid.nightly.plan import Plan
from tmgrid.output.product import Product
from tmgrid.sources.terrain import node_heights
from tmgrid.sources.weather.selection import check_span
from tmgrid.storage.commit import new_stage
from tmgrid.storage.files import file_stamp, read_json, write_json
from tmgrid.storage.metadata import product_attrs
from tmgrid.storage.migration import migrate
from tmgrid.storage.records import RECORDS, Records
from tmgrid.storage.relayout import relayout
from tmgrid.storage.store import Store

_SAME_HEIGHT = 0.01  # m
_TERRAIN_RECORD = f"{RECORDS}/terrain.json"


def _refusal(recipe: BuildRecipe, path: Path, difference: str) -> RecipeError:
    return RecipeError(
        f"{recipe.path}: {difference}, so new values would not be comparable with those in {path}. Nothing was "
        "changed. Restore the recipe, or build into another folder with output.directory or --output."
    )


def _box(lat: np.ndarray, lon: np.ndarray) -> str:
    return f"longitude {lon[0]:g} to {lon[-1]:g}, latitude {lat[0]:g} to {lat[-1]:g}"


def _kind_of_weather(recipe: BuildRecipe) -> str:
    return recipe.weather.source if recipe.weather.source in ("demo", "simulated") else "real"


def _terrain_settings(recipe: BuildRecipe) -> dict[str, Any]:
    return recipe.terrain.model_dump(mode="json", exclude={"url", "attribution"}, exclude_none=True)


def open_stores(recipe: BuildRecipe) -> list[Store | None]:
    fixed = {"name": recipe.name, "refractivity_constants": recipe.constants, "weather": _kind_of_weather(recipe)}
    for path in recipe.layout.directory.glob("*/tm.zarr"):  # all of them, since they share the station series
        attrs = read_json(path / ".zattrs")
        for key, value in fixed.items():
            if attrs.get(key, value) != value:
                raise _refusal(recipe, path, f"{key.split('_')[-1]} is {value} but was {attrs[key]}")
    stores = [Store.open(recipe.layout.store(grid)) for grid in recipe.grids]
    for grid, store in zip(recipe.grids, stores):
        if store and not (np.array_equal(grid.lat, store.lat) and np.array_equal(grid.lon, store.lon)):
            difference = f"the region is {_box(grid.lat, grid.lon)} but was {_box(store.lat, store.lon)}"
            raise _refusal(recipe, store.path, difference)
        step = np.timedelta64(recipe.time.step, "m") if recipe.time and recipe.time.step else None
        if store and step is not None and store.axis.step % step:
            raise _refusal(recipe, store.path, f"the time step is {step} but was {store.axis.step}")
    for path in [] if any(stores) else recipe.layout.directory.glob("*/tm.zarr"):  # no heights to compare
        if read_json(path.parent / _TERRAIN_RECORD).get("settings") not in (None, _terrain_settings(recipe)):
            raise _refusal(recipe, path, "the terrain has changed")
    return stores


class NodeHeights:
    """A grid's heights live in its store. The terrain is read again only to see whether a change has moved them."""

    def __init__(self, recipe: BuildRecipe, grid: Grid, store: Store | None) -> None:
        self._path, self._work = recipe.layout.folder(grid) / _TERRAIN_RECORD, recipe.layout.work
        settings = _terrain_settings(recipe)
        self._record: dict[str, Any] = read_json(self._path)
        try:
            paths = matching_files(recipe.terrain.paths) if isinstance(recipe.terrain, Files) else []
        except InputError:
            paths = []
        stamps = {str(path): file_stamp(path) for path in paths}
        known = self._record.get("files", {})
        is_same = self._record.get("settings") == settings and stamps.items() <= known.items()
        # Release 0.1.0 passed over most statements of a datum, so its files are read once more if all are still there.
        may_be_misread = bool(stamps) and stamps == known and not self._record.get("datums_read")
        if store and is_same and not may_be_misread:
            self.height, self.attribution, self.checksum = store.height, "", store.attrs["terrain_checksum"]
            return
        self.height, self.attribution, self.checksum = node_heights(recipe.terrain, grid)
        if store:
            if (moved := np.abs(self.height - store.height).max()) > _SAME_HEIGHT:
                cause = "tmgrid 0.1.0 misread the terrain's datum" if is_same else "the terrain has changed"
                raise _refusal(recipe, store.path, f"{cause}, by up to {moved:.4g} m in height")
            self.height, self.checksum = store.height, store.attrs["terrain_checksum"]
        self._record = {"settings": settings, "files": stamps, "datums_read": True}

    def remember(self) -> None:
        write_json(self._path, self._record, self._work)


def _with_room(recipe: BuildRecipe, store: Store, plan: Plan) -> Store:
    """The store on an axis that has a place for every planned step."""
    if plan.first is None:
        return store
    first = min(store.axis.first, plan.first)
    step = (
        np.gcd.reduce([span // MINUTE for span in (store.axis.step, plan.step, plan.first - store.axis.first)]) * MINUTE
    )
    check_span(first, max([store.times[-1], *plan.expected[-1:]]), step)
    if (first, step) == (store.axis.first, store.axis.step):
        return store
    return relayout(store, TimeAxis(first, step), new_stage(recipe.layout))


def product_for_run(recipe: BuildRecipe, grid: Grid, store: Store | None, terrain: NodeHeights, plan: Plan) -> Product:
    """A product without a store gets an empty one, which reaches the disk with its first day."""
    if store:
        store = _with_room(recipe, migrate(store, recipe.layout), plan)
    else:
        assert plan.first is not None
        check_span(plan.first, max([plan.first, *plan.expected[-1:]]), plan.step)
        axis, path = TimeAxis(plan.first, plan.step), recipe.layout.store(grid)
        store = Store(path, axis, grid.lat, grid.lon, terrain.height, Records(path.parent))
    title = f"{recipe.name}: weighted mean temperature, zenith delays and water vapour at {grid.step:g} degrees"
    attrs = product_attrs(recipe, title, [store.attrs.get("attribution", ""), plan.credit, terrain.attribution])
    attrs |= {"name": recipe.name, "weather": _kind_of_weather(recipe), "terrain_checksum": terrain.checksum}
    return Product(recipe.layout, grid, dataclasses.replace(store, attrs=attrs), recipe.output)
