"""Merging new steps into a day of one grid's store, and writing what changes to a folder for the commit."""

import dataclasses
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from tmgrid.core import period as clock
from tmgrid.core.memory import return_freed_memory
from tmgrid.core.origin import rank_of
from tmgrid.core.parallel import computed, run_all
from tmgrid.core.period import DAY
from tmgrid.core.variables import ORIGIN, SCREEN_LEVEL, describe, surface_readings
from tmgrid.integration import integrate
from tmgrid.nightly.scoring import DayScorer
from tmgrid.nightly.tm_models import GridModel
from tmgrid.output.exports import day_batch
from tmgrid.output.freshness import entry
from tmgrid.output.product import Product
from tmgrid.physics.rounding import round_in_place
from tmgrid.storage.files import write_files
from tmgrid.storage.records import DayRecord
from tmgrid.storage.store import Store, Window, checksum, ordered


class StagedGrid(NamedTuple):
    """What a commit must know of a day in one store."""

    record: DayRecord
    origin: dict[str, np.ndarray] | None = None  # of the day's slots, unless the store stays as it is
    exports: dict[str, str] = {}  # the entry of each that is staged too


def _rounded(name: str, values: np.ndarray) -> np.ndarray:
    for step in values:
        round_in_place(step, describe(name).quantum)
    return values


def _sources(record: DayRecord, new: xr.DataArray) -> dict[str, list[int]]:
    """The steps that each input gave, once the new ones are in."""
    inputs = {minute: name for name, minutes in record.get("sources", {}).items() for minute in minutes}
    inputs |= zip(new["time"].values.astype("M8[m]").astype(int).tolist(), new["input"].values)
    return {name: sorted(minute for minute in inputs if inputs[minute] == name) for name in set(inputs.values())}


class DayInStore:
    """One day of a grid, on its way from what is stored to what will be. A step is never replaced by a worse one."""

    def __init__(self, product: Product, day: np.datetime64, new: xr.DataArray, models: Sequence[GridModel]) -> None:
        self._product, self._stored, self._day, self._models = product, product.store, day, models
        self._slots = product.store.axis.slot_times(day)
        self._record = product.store.records.day(day)
        is_better = rank_of(new) >= self._stored.rank_at(new["time"].values.astype("M8[m]"))
        self._new = new if is_better.all() else new.isel(time=is_better)
        self._to_be = self._store_to_be()
        self._status = self._to_be.status_at(self._slots)
        self._whole_day: xr.Dataset | None = None
        self.written: list[Path] = []

    def _store_to_be(self) -> Store:
        times = self._new["time"].values.astype("M8[m]")
        store = self._stored.with_steps(times, {name: self._new[name].values for name in ORIGIN})
        variables = [
            *store.variables,
            *self._new["quantity"].values.tolist(),
            *(model.variable for model in self._models),
        ]
        return dataclasses.replace(store, variables=ordered(variables))

    def _with_new_steps(self, window: Window) -> dict[str, np.ndarray]:
        """Each variable in the day's slots: the new steps, and the stored values of the others."""
        integrated = computed(self._new.variable.isel(window._asdict())).values
        if not integrated[0, :1].flags.c_contiguous:  # a window that is narrower than the grid
            integrated = integrated.copy()
        new = dict(zip(self._new["quantity"].values.tolist(), integrated))
        run_all([partial(_rounded, name, values) for name, values in new.items()])
        is_new = np.isin(self._slots, self._new["time"].values.astype("M8[m]"))
        absent = set(self._stored.variables) - set(new) - {model.variable for model in self._models}
        kept = absent | (SCREEN_LEVEL.keys() & self._stored.variables if self._is_repeated().any() else set())
        if is_new.all() and not kept:
            return new
        names = [*new, *absent]
        day = dict(zip(names, run_all([partial(self._stored_slots, name, window) for name in names])))
        if kept:
            new |= self._still_true({name: values[is_new] for name, values in day.items()}, new)
        for name, values in day.items():
            values[is_new] = new[name]
        return day

    def _is_repeated(self) -> np.ndarray:
        """Which of the new steps the store has already, at the same rank."""
        return rank_of(self._new) == self._stored.rank_at(self._new["time"].values.astype("M8[m]"))

    def _still_true(self, old: dict[str, np.ndarray], new: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """For the new steps, what they do not bring themselves: 2 m values, and those of models no longer at hand."""
        is_same_air = np.abs(old["ts"] - new["ts"]) <= describe("ts").tolerance
        is_same_air &= self._is_repeated()[:, None, None]
        values = {}
        for name in SCREEN_LEVEL.keys() & old.keys():
            brought = new.get(name, np.full_like(old[name], np.nan))
            values[name] = np.where(np.isnan(brought) & is_same_air, old[name], brought)
        if dropped := old.keys() - new.keys() - values.keys():
            before, after = surface_readings(old), surface_readings(new | values)
            has_same_inputs = np.all([before[name] == after[name] for name in before], axis=0)
            values |= {name: np.where(has_same_inputs, old[name], np.nan) for name in dropped}
        return values

    def _stored_slots(self, name: str, window: Window) -> np.ndarray:
        """The store's axis may end within the day."""
        stored = self._stored.read(name, self._day, window)
        return np.pad(stored, [(0, len(self._slots) - len(stored)), (0, 0), (0, 0)], constant_values=np.nan)

    def _model_values(self, model: GridModel, readings: dict[str, np.ndarray], window: Window) -> np.ndarray:
        has_data = slice(None) if self._status.all() else self._status != 0
        place = self._stored.lat[window.lat], self._stored.lon[window.lon], self._stored.height[window]
        values = np.full(readings["ts"].shape, np.nan, np.float32)
        values[has_data] = model.evaluate(
            self._slots[has_data], *place, {name: each[has_data] for name, each in readings.items()}
        )
        return _rounded(model.variable, values)

    def _values(self, window: Window) -> dict[str, np.ndarray]:
        day = self._with_new_steps(window)
        readings = surface_readings(day) if self._models else {}
        modelled = run_all([partial(self._model_values, model, readings, window) for model in self._models])
        day |= zip((model.variable for model in self._models), modelled)
        return {name: day[name] for name in self._to_be.variables}

    def _write(self, folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
        files = list(files)
        self.written += [folder / name for name, _ in files]
        write_files(folder, files)

    def _stage_variable(self, name: str, values: np.ndarray, window: Window, folder: Path) -> list[int]:
        """Write the window's chunks unless the store has the same, and return its tiles' checksums."""
        tiles, recorded = self._stored.tiles(window), self._record.get("checksums", {}).get(name)
        checksums = [checksum(values[tile.within(window)], self._status) for tile in tiles.values()]
        if not recorded or checksums != [recorded[number] for number in tiles]:
            self._write(folder, self._to_be.chunk_files(name, self._day, window, values).items())
        return checksums

    def stage_chunks(self, stage: Path) -> StagedGrid:
        """A large grid is done a window at a time."""
        models = {model.variable: model.digest for model in self._models}
        has_work = self._new.sizes["time"] or not models.items() <= self._record.get("models", {}).items()
        if not (has_work and self._status.any()):
            return StagedGrid(self._record)
        folder, variables = stage / self._product.grid.label / self._stored.path.name, self._to_be.variables
        checksums = {name: list[int]() for name in variables}
        scorer = DayScorer(self._stored, self._day, self._new)
        for window in self._stored.windows(integrate.TILE_BYTES / (4 * len(self._slots) * len(variables))):
            values = self._values(window)
            scorer.see(window, values)
            tasks = [partial(self._stage_variable, name, values[name], window, folder) for name in variables]
            for name, of_tiles in zip(variables, run_all(tasks)):
                checksums[name] += of_tiles
            if window == self._stored.whole:
                self._whole_day = self._to_be.labelled(self._slots, values)
            else:
                del values
                return_freed_memory()
        record = self._record | self._to_be.day_record(self._day, checksums)
        record |= {"models": models, "sources": _sources(self._record, self._new)}
        errors, files = scorer.finish(record.get("forecast_errors", {}))
        self._write(folder.parent, files)
        if errors:
            record["forecast_errors"] = errors
        is_same = record["revision"] == self._record.get("revision")
        return StagedGrid(record, None if is_same else self._to_be.origin_at(self._slots))

    def stage_exports(self, staged: StagedGrid, stage: Path, newest: np.datetime64) -> StagedGrid:
        """From values still in memory. Those of a larger day are made from the store, after the commit."""
        store, day = self._to_be, self._day
        if newest >= day + DAY:  # a later day will very likely take the axis past this one
            store = dataclasses.replace(store, axis=store.axis.through(day))
        product = dataclasses.replace(self._product, store=store)
        batch = day_batch(product, day, staged.record.get("revision", ""), min(newest, clock.now()))
        if self._whole_day is None or staged.origin is None or batch.expired:
            return staged
        steps = store.day_slice(day)
        values = product.for_export(self._whole_day.isel(time=slice(steps.stop - steps.start)))
        made = {}
        for export in batch.exports:
            if export.wanted:
                export.write(values, path := stage / self._product.grid.label / export.name)
                made[export.name] = entry(batch.signature, path)
        return staged._replace(exports=made)
