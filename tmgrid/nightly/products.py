"""Opening a recipe's products for a run, and refusing a recipe whose values would not match the stored ones."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from tmgrid.core import period as clock
from tmgrid.core.errors import InputError, TryLaterError
from tmgrid.core.grid import Grid
from tmgrid.core.period import MINUTE
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.recipe_file import matching_files
from tmgrid.core.source_recipe import Files, RemoteWeather
from tmgrid.core.time_axis import TimeAxis
from tmgrid.nightly.plan import Plan
from tmgrid.output.product import Product
from tmgrid.sources.terrain import node_heights
from tmgrid.sources.weather.selection import check_span
from tmgrid.storage.files import file_stamp, read_json, write_json
from tmgrid.storage.identity import box_text, check_comparable, grid_folders, refusal
from tmgrid.storage.metadata import product_attrs
from tmgrid.storage.records import RECORDS, Records
from tmgrid.storage.relayout import relayout
from tmgrid.storage.store import Store

_EARLIEST_CLOCK = np.datetime64("2020-01-01T00:00")  # later than the dates that clocks are reset to
_SAME_HEIGHT = 0.01  # m
_TERRAIN_RECORD = f"{RECORDS}/terrain.json"


def _terrain_settings(recipe: BuildRecipe) -> dict[str, Any]:
    return recipe.terrain.model_dump(mode="json", exclude={"url", "attribution"}, exclude_none=True)


def check_recipe(recipe: BuildRecipe) -> None:
    """Against all of the folder's grids, since they share the station series."""
    check_comparable(recipe, for_writing=True)
    if not any(recipe.layout.folder(grid).exists() for grid in recipe.grids):  # no heights to compare
        for folder in grid_folders(recipe.layout.directory).values():
            if read_json(folder / _TERRAIN_RECORD).get("settings") not in (None, _terrain_settings(recipe)):
                raise refusal(recipe, folder, "the terrain has changed")


def check_store(recipe: BuildRecipe, grid: Grid, store: Store) -> None:
    if not (np.array_equal(grid.lat, store.lat) and np.array_equal(grid.lon, store.lon)):
        difference = f"the region is {box_text(grid.lat, grid.lon)} but was {box_text(store.lat, store.lon)}"
        raise refusal(recipe, store.path, difference)
    step = np.timedelta64(recipe.time.step, "m") if recipe.time and recipe.time.step else None
    if step is not None and store.axis.step % step:
        raise refusal(recipe, store.path, f"the time step is {step} but was {store.axis.step}")


def check_clock(recipe: BuildRecipe, stores: Sequence[Store | None]) -> None:
    """A window that follows the clock would be widened for good by one run at a time long past."""
    is_rolling = recipe.time and recipe.time.nightly and isinstance(recipe.weather, RemoteWeather)
    if not (is_rolling or recipe.forecast):
        return
    analysed = [store.times[store.status > 0] for store in stores if store]
    earliest = np.concatenate([[_EARLIEST_CLOCK], *analysed]).max()
    if clock.now() < earliest:
        raise TryLaterError(f"this machine's clock says {clock.now()} UTC, and must be past {earliest}; set it")


def open_stores(recipe: BuildRecipe) -> list[Store | None]:
    """Without mending them."""
    check_recipe(recipe)
    stores = [Store.open(recipe.layout.store(grid)) for grid in recipe.grids]
    for grid, store in zip(recipe.grids, stores):
        if store:
            check_store(recipe, grid, store)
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
                raise refusal(recipe, store.path, f"{cause}, by up to {moved:.4g} m in height")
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
    return relayout(store, TimeAxis(first, step), recipe.layout)


def product_for_run(recipe: BuildRecipe, grid: Grid, store: Store | None, terrain: NodeHeights, plan: Plan) -> Product:
    """A product without a store gets an empty one, which reaches the disk with its first day."""
    if store:
        store = _with_room(recipe, store, plan)
    else:
        assert plan.first is not None
        check_span(plan.first, max([plan.first, *plan.expected[-1:]]), plan.step)
        axis, path = TimeAxis(plan.first, plan.step), recipe.layout.store(grid)
        store = Store(path, axis, grid.lat, grid.lon, terrain.height, Records(path.parent))
    title = f"{recipe.name}: weighted mean temperature, zenith delays and water vapour at {grid.step:g} degrees"
    attrs = product_attrs(recipe, title, [store.attrs.get("attribution", ""), plan.credit, terrain.attribution])
    attrs |= {"name": recipe.name, "weather": recipe.kind_of_weather, "terrain_checksum": terrain.checksum}
    return Product(recipe.layout, grid, dataclasses.replace(store, attrs=attrs), recipe.output)
