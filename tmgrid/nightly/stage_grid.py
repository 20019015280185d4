"""Merging new values into a stored day of one grid, and writing the result for a commit."""

from __future__ import annotations

import dataclasses
import uuid
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tmgrid.core.parallel import run_all
from tmgrid.core.period import DAY
from tmgrid.core.variables import QUANTITIES, describe
from tmgrid.output.exports import stage_day_exports
from tmgrid.output.product import Product, Steps
from tmgrid.physics.rounding import round_in_place
from tmgrid.storage.files import write_files
from tmgrid.storage.store import Store, ordered

if TYPE_CHECKING:
    from tmgrid.nightly.tm_models import GridModel


class NewSteps(NamedTuple):
    times: np.ndarray
    status: np.ndarray
    values: np.ndarray  # (8, time, lat, lon)


class GridChange(NamedTuple):
    status: np.ndarray | None  # of the day's slots; None when the store does not change
    record: dict[str, Any]
    exports: dict[str, str]


class _Day:
    """A day's slots in one store: first as stored, then as they are to be."""

    def __init__(self, store: Store, day: np.datetime64) -> None:
        slots = store.axis.slots(day)
        self.store, self.day = store, day
        self.times = store.axis.first + store.axis.step * np.arange(slots.start, slots.stop)
        self.status = store.status_at(self.times)
        self._was_empty = not self.status.any()
        self.values: dict[str, np.ndarray] = {}
        self.changed: set[str] = set()

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.values:
            values = np.full((len(self.times), *self.store.height.shape), np.nan, np.float32)
            if not self._was_empty:
                stored = self.store.read(name, self.day)
                values[: len(stored)] = stored
            self.values[name] = values
        return self.values[name]

    def put(self, name: str, slots: np.ndarray, values: np.ndarray) -> None:
        """Rounds `values` in place, and may keep them."""
        for step in values:
            round_in_place(step, describe(name).quantum)
        if self._was_empty and len(slots) == len(self.times):
            self.values[name] = values
        elif self._was_empty or not np.array_equal(self[name][slots], values, equal_nan=True):
            self[name][slots] = values
        else:
            return
        self.changed.add(name)


def _take_weather(day: _Day, times: np.ndarray, status: np.ndarray, values: np.ndarray) -> bool:
    """Whether anything changed. A stored step is never replaced by a worse one."""
    slots = np.searchsorted(day.times, times)
    better = (status > 0) & (status >= day.status[slots])
    if not better.any():
        return False
    slots, status, chosen = slots[better], status[better], slice(None) if better.all() else better
    run_all([partial(day.put, name, slots, part[chosen]) for name, part in zip(QUANTITIES, values)])
    promoted = (day.status[slots] != status).any()
    day.status[slots] = status
    return bool(promoted or day.changed)


def _apply_models(day: _Day, models: Sequence[GridModel], digests: dict[str, str]) -> dict[str, str]:
    """Returns the digests of the models whose values the day then holds."""
    store, slots = day.store, np.flatnonzero(day.status)
    if day.changed:  # what a model that is not at hand gave is no longer true
        for name in digests.keys() - {model.variable for model in models}:
            day.put(name, slots, np.full((len(slots), *store.height.shape), np.nan, np.float32))
        digests = {}
    due = [model for model in models if digests.get(model.variable) != model.digest]
    if due:
        held = slice(None) if day.status.all() else slots
        fields = {name: day[name][held] for name in ("ts", "es", "ps")}

        def apply(model: GridModel) -> None:
            values = model.evaluate(day.times[held], store.lat, store.lon, store.height, fields)
            day.put(model.variable, slots, np.require(values, np.float32, ["C", "W"]))

        run_all([partial(apply, model) for model in due])
    return digests | {model.variable: model.digest for model in due}


class GridUpdate:
    """A day of one grid with new values merged in. Making one does all the reading, and `stage` all the writing."""

    def __init__(
        self, product: Product, date: np.datetime64, new: NewSteps, record: dict[str, Any], models: Sequence[GridModel]
    ) -> None:
        self._product, self._day, self._record = product, (day := _Day(product.store, date)), record
        self._revised = _take_weather(day, *new)
        if day.status.any():
            self._record = record | {"models": _apply_models(day, models, record.get("models", {}))}
            self._revised |= bool(day.changed)
        self._variables = ordered([*product.store.variables, *self._record.get("models", {})])
        exported = self._revised and product.formats & {"netcdf", "geotiff"}
        self._exported = {name: day[name] for name in self._variables} if exported else {}

    def _store_to_be(self, newest: np.datetime64) -> Store:
        date = self._day.day
        store = self._product.store.with_status(date, self._day.status)
        if newest >= date + DAY:  # a later day will very likely take the axis past this one
            length = max(store.axis.length, store.axis.slots(date).stop)
            store = dataclasses.replace(store, axis=dataclasses.replace(store.axis, length=length))
        return dataclasses.replace(store, variables=self._variables)

    def stage(self, stage: Path, newest: np.datetime64) -> GridChange:
        """`newest` is the last step stored or planned."""
        if not self._revised:
            return GridChange(None, self._record, {})
        day, store, folder = self._day, self._store_to_be(newest), stage / self._product.grid.label
        run_all(
            [
                partial(write_files, folder / store.path.name, store.chunk_files(name, day.day, day[name]))
                for name in day.changed
            ]
        )
        revision, exports = uuid.uuid4().hex[:12], {}
        if self._exported:
            held = store.day_slice(day.day)
            count = held.stop - held.start
            steps = Steps(
                day.times[:count], day.status[:count], {name: v[:count] for name, v in self._exported.items()}
            )
            exports = stage_day_exports(
                dataclasses.replace(self._product, store=store), steps, revision, newest, folder
            )
        return GridChange(day.status, self._record | {"revision": revision}, exports)
