"""Putting a damaged store right, from its records and its daily NetCDF files. The caller holds the product's lock."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from tmgrid.core.errors import DamagedProductError
from tmgrid.core.layout import Layout
from tmgrid.core.parallel import run_all
from tmgrid.core.variables import GRIDDED
from tmgrid.storage.commit import commit, new_stage
from tmgrid.storage.files import read_json, write_files
from tmgrid.storage.quick_netcdf import read_quickly
from tmgrid.storage.records import UNKNOWN
from tmgrid.storage.store import Store, checksum, has_gaps, no_origin


def has_sound_metadata(store: Store) -> bool:
    """Whether the consolidated metadata, which xarray reads, are those of the single files."""
    for name, consolidated in read_json(store.path / ".zmetadata")["metadata"].items():
        if read_json(store.path / name) != consolidated:
            return False
    return True


def _is_sound(store: Store, name: str, day: np.datetime64) -> bool:
    try:
        for tile in store.tiles(store.whole).values():
            store.read(name, day, tile)
    except DamagedProductError:
        return False
    return True


def damaged_variables(store: Store, day: np.datetime64) -> list[str]:
    sound = run_all([partial(_is_sound, store, name, day) for name in store.variables])
    return [name for name, is_sound in zip(store.variables, sound) if not is_sound]


def _exported(store: Store, name: str, day: np.datetime64, export: Path) -> np.ndarray | None:
    """A variable's values at the day's steps, if the file has them, with the same status."""
    times, status = store.times[store.day_slice(day)], store.status[store.day_slice(day)]
    try:
        copy = read_quickly(export, {name: GRIDDED, "time": ("time",), "status": ("time",)})
    except DamagedProductError:
        return None
    copy = copy.reindex(time=times.astype("M8[ns]"), fill_value={"status": 0})
    fits = name in copy and copy[name].shape[1:] == store.height.shape
    return copy[name].values if fits and np.array_equal(copy["status"], status) else None


def _tile_checksums(store: Store, name: str, day: np.datetime64, export: Path | None) -> list[int]:
    status, checksums = store.status[store.day_slice(day)], []
    copy = _exported(store, name, day, export) if export else None
    for tile in store.tiles(store.whole).values():
        try:
            found = checksum(store.read(name, day, tile), status)
        except DamagedProductError:
            found = UNKNOWN
        agrees = copy is None or checksum(copy[tile.within(store.whole)], status) == found
        checksums.append(found if agrees else UNKNOWN)
    return checksums


def record_anew(store: Store, day: np.datetime64, export: Path | None) -> None:
    """Give a day without checksums those of its values.

    A tile is not vouched for if it cannot be read, has gaps, or differs from the day's NetCDF file.
    """
    checksums = run_all([partial(_tile_checksums, store, name, day, export) for name in store.variables])
    record = store.day_record(day, dict(zip(store.variables, checksums)))
    store.records.set_day(day, record | store.records.day(day))


class Repair:
    """Changes to some of a store's days, which reach it in one commit. `store` is the store as it will be."""

    def __init__(self, store: Store, layout: Layout) -> None:
        self.store, self._layout, self._stage = store, layout, new_stage(layout)
        self._folder = self._stage / store.path.parent.name
        self._days: list[np.datetime64] = []

    def _write(self, name: str, day: np.datetime64, values: np.ndarray | None = None) -> None:
        store = self.store
        slots = np.full((len(store.axis.slot_times(day)), *store.height.shape), np.nan, np.float32)
        if values is not None:
            slots[: len(values)] = values
        write_files(self._folder / store.path.name, store.chunk_files(name, day, store.whole, slots).items())

    def _set_checksums(self, day: np.datetime64, checksums: Mapping[str, list[int]]) -> None:
        records = self.store.records
        if checksums != records.day(day)["checksums"]:
            records.set_day(day, records.day(day) | self.store.day_record(day, dict(checksums)))
        self._days.append(day)

    def restore(self, name: str, day: np.datetime64, export: Path) -> bool:
        """Take a variable from the day's NetCDF file, if its values there meet the day's checksums."""
        store, values = self.store, _exported(self.store, name, day, export)
        status, recorded = store.status[store.day_slice(day)], store.records.day(day)["checksums"]
        if values is None or has_gaps(name, values, status):
            return False
        found = [checksum(values[tile.within(store.whole)], status) for tile in store.tiles(store.whole).values()]
        if any(expected not in (UNKNOWN, actual) for expected, actual in zip(recorded[name], found)):
            return False
        self._write(name, day, values)
        self._set_checksums(day, recorded | {name: found})
        return True

    def drop_model(self, name: str, day: np.datetime64) -> None:
        """Take a model's values out of a day, so that the build works them out again."""
        record = self.store.records.day(day)
        record.get("models", {}).pop(name, None)
        self._write(name, day)
        self._set_checksums(day, {other: each for other, each in record["checksums"].items() if other != name})

    def mark_missing(self, day: np.datetime64) -> None:
        store = self.store
        times = store.times[store.day_slice(day)]
        for name in store.variables:
            self._write(name, day)
        lost = np.union1d(store.lost, times[store.status_at(times) != 0])
        self.store = dataclasses.replace(store.with_steps(times, no_origin(len(times))), lost=lost)
        store.records.forget_day(day)
        self._days.append(day)

    def commit(self) -> Store:
        """Also writes the metadata and the coordinates afresh."""
        store = self.store
        write_files(self._folder / store.path.name, (store.frame_files() | store.origin_files()).items())
        write_files(self._folder, [*store.manifest_files(), *store.records.files(self._days)])
        commit(self._layout, self._stage)
        return dataclasses.replace(store)  # which has not yet read the old metadata
