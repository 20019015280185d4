"""One step's values on a scene's table of heights: integrated from the weather, or else carried from the store."""

import logging
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.core.origin import Status, WeatherModel
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.time_axis import distinct
from tmgrid.core.variables import ORIGIN
from tmgrid.integration.at_hand import cubes_of, finest_first, forecasts_at_hand, raise_unless_damaged, weather_at_hand
from tmgrid.integration.carrying import CARRY_ERRORS, Carrier
from tmgrid.integration.height_table import HeightTable
from tmgrid.integration.overlap import integrate_best
from tmgrid.integration.targets import Targets
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.rasters.scene import Scene
from tmgrid.sources.weather.credits import CREDITS
from tmgrid.sources.weather.field import UnusableStepsError
from tmgrid.sources.weather.providers.run_files import RunFile
from tmgrid.sources.weather.recipe_weather import stated_credit
from tmgrid.storage.committed import read_consistently
from tmgrid.storage.store import Store

log = logging.getLogger(__name__)

_FARTHEST = 5000.0  # m that a stored node is carried; a peak may stand that far above its neighbours' means


class Step(NamedTuple):
    table: HeightTable
    values: dict[str, np.ndarray]  # at the table's entries
    origin: dict[str, Any]
    credit: str
    carried: bool


def _axes(grid: Any) -> tuple[bytes, bytes]:
    return np.asarray(grid.lat).tobytes(), np.asarray(grid.lon).tobytes()


def _check(faults: Iterable[UnusableStepsError]) -> None:
    for fault in faults:
        raise_unless_damaged(fault)
        log.warning("%s", fault)


def _is_stored(file: RunFile, stores: Iterable[Store]) -> bool:
    """Whether the product has its step from this file, and not from a better one that has left the cache."""
    return any(store.origin_at(np.array([file.step.time]))["lead"][0] == file.step.lead for store in stores)


class Steps:
    """The steps that a recipe has on some days, as `times`. `step(time)` has one's values for the scene."""

    def __init__(self, recipe: BuildRecipe, scene: Scene, days: np.ndarray, variables: Sequence[str]) -> None:
        self._recipe, self._scene, self._variables = recipe, scene, variables
        stores = finest_first(recipe).values()
        self.simulated = recipe.kind_of_weather == "simulated" or any("simulated" in store.attrs for store in stores)
        forecasts = [file.path for file in forecasts_at_hand(recipe, days) if _is_stored(file, stores)]
        self._catalogue = weather_at_hand(recipe, days, has_store=bool(stores), also=forecasts)
        for problem in self._catalogue.damaged:
            log.warning("%s", problem)
        self._in_weather = self._catalogue.complete_times()
        self.times = distinct(self._in_weather, *(store.times[store.status != 0] for store in stores))
        self._tables: dict[tuple[bytes, bytes], HeightTable] = {}
        self.step = lru_cache(2)(self._step)

    def _table(self, grid: Any) -> HeightTable:
        """For the nodes of a cube or a store."""
        if _axes(grid) not in self._tables:
            places = (window.places for window in self._scene.windows())
            self._tables[_axes(grid)] = HeightTable(np.asarray(grid.lat), np.asarray(grid.lon), places)
        table = self._tables[_axes(grid)]
        if not table.size:
            raise InputError(f"{self._scene.dem.files[0]}: every pixel is void, or far below the sea")
        return table

    def _fill(self, wanted: dict[str, np.ndarray], entries: xr.DataArray, values: xr.DataArray, source: object) -> None:
        """Copy one step's values at some entries. Integrated ones have no error of carrying."""
        for name, column in wanted.items():
            if name in values["quantity"].values:
                column[entries["entry"].values] = values.sel(quantity=name).values[0]
            elif name in CARRY_ERRORS:
                column[entries["entry"].values] = 0
            else:
                raise InputError(f"{source}: cannot give {name}")

    def _on_nodes_of(self, grid: xr.Dataset, cubes: list[xr.Dataset]) -> Step | None:
        """None unless the best of the cubes has these nodes."""
        table, origin = self._table(grid), None
        wanted = {name: np.full(table.size, np.nan, np.float32) for name in self._variables}
        for entries in table.entries():
            targets = Targets({"entries": entries}, REFRACTIVITY[self._recipe.constants])
            values, faults = integrate_best(cubes, targets)
            _check(faults)
            if values.sizes["time"]:
                cubes = [cubes[values["cube"].item()]]  # for all later entries too, so that there is no seam
                if _axes(cubes[0]) != _axes(grid):
                    return None
                self._fill(wanted, entries, values, values["input"].item())
                origin = {name: values[name].item() for name in ORIGIN}
        if origin is None:
            return None
        is_downloaded_forecast = self._recipe.forecast and origin["status"] == Status.FORECAST
        stated = None if is_downloaded_forecast else stated_credit(self._recipe)
        credit = stated or CREDITS[WeatherModel(origin["weather_model"]).name.lower()]
        return Step(table, wanted, origin, credit, carried=False)

    def _integrated(self, time: np.datetime64) -> Step | None:
        cubes, unreadable = cubes_of(self._catalogue, np.array([time]))
        _check(unreadable)
        cover = [self._table(cube).cover for cube in cubes]
        widest = [cube for cube, share in zip(cubes, cover) if share == max(cover) > 0]
        for grid in {_axes(cube): cube for cube in widest}.values():
            if step := self._on_nodes_of(grid, widest):
                return step
        return None

    def _carried(self, time: np.datetime64) -> Step | None:
        times = np.array([time])
        for resolution, store in finest_first(self._recipe).items():
            if store.status_at(times).all() and self._table(store).cover:
                table = self._table(store)
                wanted = {name: np.empty(table.size, np.float32) for name in (*self._variables, *CARRY_ERRORS)}
                for entries in table.entries():
                    self._fill(wanted, entries, Carrier(store, resolution, entries, _FARTHEST).read(times), store.path)
                origin = {name: each.item() for name, each in store.origin_at(times).items()}
                return Step(table, wanted, origin, store.attrs.get("attribution", ""), carried=True)
        return None

    def _step(self, time: np.datetime64) -> Step:
        step = self._integrated(time) if time in self._in_weather else None
        step = step or read_consistently(self._recipe.layout.directory, partial(self._carried, time))
        if step is None:
            name = self._scene.dem.files[0]
            raise InputError(f"{self._recipe.path}: has no usable weather at {time} that covers any of {name}")
        return step
