"""Finding damage in a product, and mending it before a run plans its work.

A damaged day is restored from its NetCDF file. Failing that it is marked missing, so that the plan asks the weather
for it again. A damaged export is removed, so that the one rule for exports makes it again.
"""

import logging
from pathlib import Path

import numpy as np

from tmgrid.core.errors import DamagedProductError, InputError
from tmgrid.core.grid import Grid
from tmgrid.core.layout import stamp
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.sizes import counted
from tmgrid.core.time_axis import describe_times, distinct
from tmgrid.core.variables import QUANTITIES
from tmgrid.nightly.mending_series import SeriesMender
from tmgrid.nightly.products import check_recipe, check_store
from tmgrid.nightly.recovery import recovered_store
from tmgrid.output.freshness import ExportFolder, exports_of
from tmgrid.storage.files import write_if_changed
from tmgrid.storage.migration import complete_records, migrate
from tmgrid.storage.records import Records
from tmgrid.storage.repair import Repair, damaged_variables, has_sound_metadata
from tmgrid.storage.store import Store

log = logging.getLogger(__name__)
DAYS_IN_TURN = 3


class Mender:
    """The caller holds the product's lock. `stores` follow the disk, with None for a grid that has none yet."""

    def __init__(self, recipe: BuildRecipe) -> None:
        self._recipe, self._layout = recipe, recipe.layout
        self.stores: list[Store | None] = []
        self.mended: list[str] = []
        self.series = SeriesMender(recipe.layout, self.note)
        self._lost: dict[Path, np.ndarray] = {}  # the steps that each store has lost in this run

    def note(self, message: str) -> None:
        log.warning("%s", message)
        self.mended.append(message)

    def _folder(self, store: Store) -> ExportFolder:
        return ExportFolder(store.path.parent, self._layout.work)

    def _opened(self, grid: Grid) -> tuple[Store | None, bool]:
        """The grid's store, and whether its frame must be written again."""
        path = self._layout.store(grid)
        if path.is_symlink() and not path.exists():
            raise InputError(f"{path}: is a link to {path.readlink()}, which is not there")
        try:
            store, fault = Store.open(path), f"{path}: has been deleted"
        except DamagedProductError as error:
            store, fault = None, error.fault
        if store and has_sound_metadata(store):
            return store, False
        if store:
            fault = f"{path}: its metadata are damaged"
        if not store or store.records.manifest():
            store = recovered_store(self._recipe, grid)
        if store:
            self.note(f"{fault}; making it again")
        return store, store is not None

    def _forget(self, grid: Grid) -> None:
        """Nothing can be restored of a deleted store, so nothing that was made from it may stay."""
        records = Records(self._layout.folder(grid))
        folder = ExportFolder(self._layout.folder(grid), self._layout.work)
        for period in (*records.months(), "latest"):
            folder.remove(list(records.exports(period)), records.exports(period))
        records.clear()

    def _mend_day(self, repair: Repair, grid: Grid, day: np.datetime64, damaged: list[str]) -> None:
        store, date = repair.store, day.astype("M8[D]")
        folder, made, export = self._folder(store), store.records.exports(day), self._layout.daily_file(grid, day)
        fault = f"{store.path}: {', '.join(damaged)} of {date} failed the check"
        if not folder.is_damaged(export, made):
            damaged = [name for name in damaged if not repair.restore(name, day, folder.path / export)]
        if not damaged:
            self.note(f"{fault}; restored from {Path(export).name}")
        elif QUANTITIES.keys().isdisjoint(damaged):
            for name in damaged:
                repair.drop_model(name, day)
            self.note(f"{fault}; the models will be run again")
        else:
            repair.mark_missing(day)
            folder.remove(exports_of(made, [stamp(date), stamp(date.astype("M8[M]"))]), made)
            self.note(f"{fault}; the day is missing until its weather is read again")

    def _mend_days(self, store: Store, grid: Grid, days: np.ndarray) -> Store:
        months = days.astype("M8[M]")
        for month in np.unique(months):
            found = {day: names for day in days[months == month] if (names := damaged_variables(store, day))}
            if found:
                repair = Repair(store, self._layout)
                for day, names in found.items():
                    self._mend_day(repair, grid, day, names)
                store = repair.commit()
        return store

    def _discard_damaged_exports(self, store: Store, days: np.ndarray) -> None:
        """The exports of these days, of their months and of the latest step are read. Their neighbours are measured."""
        folder, records = self._folder(store), store.records
        months = np.unique(days.astype("M8[M]"))
        periods = {"latest", "ahead", *map(stamp, days.astype("M8[D]")), *map(stamp, months)}
        for period in dict.fromkeys(["latest", *map(str, months), str(store.times[-1])[:7]]):
            made = records.exports(period)
            for name in folder.discard_damaged(made, read=exports_of(made, periods)):
                self.note(f"{folder.path / name}: the file is damaged; making it again")
        if not store.status.any():
            folder.remove(list(records.exports("latest")), records.exports("latest"))

    def _checked(self, store: Store, grid: Grid, days: np.ndarray, *, write_frame: bool) -> Store:
        lost_before = np.array(store.records.manifest().get("lost", []), "M8[m]")
        unchecked = store.records.folder / "unchecked"  # so that a run that is killed leaves the duty to the next
        if write_frame:
            write_if_changed(unchecked, b"", self._layout.work)
            for month in store.records.months():
                store.records.save(month, self._layout.work)
            store = Repair(store, self._layout).commit()
        unvouched = complete_records(store, self._layout, grid)
        store, held = migrate(store, self._layout), store.days()
        days = held if unchecked.exists() else held[np.isin(held, distinct(days, unvouched))]
        store = self._mend_days(store, grid, days)
        self._discard_damaged_exports(store, days)
        unchecked.unlink(missing_ok=True)
        for name, content in store.manifest_files():
            write_if_changed(store.path.parent / name, content, self._layout.work)
        self._lost[store.path] = distinct(self._lost.get(store.path, days[:0]), np.setdiff1d(store.lost, lost_before))
        return store

    def check(self, before: np.datetime64 | None = None, count: int | None = None) -> np.ndarray:
        """Check every store's frame and records, and so many days back from a given one, or all. Returns those days."""
        recipe = self._recipe
        check_recipe(recipe)
        opened = {grid: self._opened(grid) for grid in recipe.grids}
        for grid, (store, _) in opened.items():
            if store:
                check_store(recipe, grid, store)
        days = distinct(*(store.days() for store, _ in opened.values() if store))
        if count:  # backwards, so that a product that grows is still gone through
            days = np.roll(days, -days.searchsorted(before) if before else 0)[::-1][:count]
        self.stores = []
        for grid, (store, write_frame) in opened.items():
            if store is None:
                self._forget(grid)
            self.stores.append(self._checked(store, grid, days, write_frame=write_frame) if store else None)
        self.series.check(days if count else None)
        return days

    def days_wanting_weather(self) -> np.ndarray:
        lost = [store.lost_steps() for store in self.stores if store]
        return distinct(distinct(*lost).astype("M8[D]").astype("M8[m]"), self.series.lost)

    def losses(self) -> list[str]:
        """What this run has lost, and has not got back from the weather by now."""
        messages = []
        for path, times in self._lost.items():
            store = Store.open(path) if len(times) else None
            if store and len(times := times[store.status_at(times) == 0]):
                steps, when = counted(len(times), "damaged step"), describe_times(times, store.axis.step)
                messages.append(f"{path}: {steps} could not be restored, and had to be marked missing: {when}")
        return messages + self.series.losses()
