"""Keeping exports in step with the store: one is redone when its signature differs from the recorded one."""

import hashlib
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from tmgrid.core.layout import stamp
from tmgrid.core.parallel import run_all
from tmgrid.core.period import DAY, day_of
from tmgrid.output.export_files import Export, daily_mean_export, day_exports, latest_exports, month_exports
from tmgrid.output.means import daily_mean, monthly_mean
from tmgrid.output.netcdf import read_mean
from tmgrid.output.product import Product, Steps
from tmgrid.storage.files import atomic_path
from tmgrid.storage.records import Records

_CHECKED = "checked"  # among a month's exports: its signature when all of them were last found right


def _signature(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _day_signature(product: Product, day: np.datetime64, revision: str) -> str:
    """A day's files also change when the time axis grows within that day."""
    axis, steps = product.store.axis, product.store.day_slice(day)
    first = axis.first + steps.start * axis.step
    return _signature(
        revision, str(first), int(axis.step.astype(int)), steps.stop - steps.start, product.store.variables
    )


def _date(day: np.datetime64) -> str:
    return stamp(day.astype("M8[D]"))


def _expired(product: Product, end: np.datetime64, newest: np.datetime64) -> bool:
    return product.keep is not None and bool(end <= day_of(newest) + DAY - product.keep)


def stage_day_exports(
    product: Product, steps: Steps, revision: str, newest: np.datetime64, folder: Path
) -> dict[str, str]:
    """Write a day's exports from values still in memory, and return their signatures."""
    day = day_of(steps.times[0])
    if _expired(product, day + DAY, newest):
        return {}
    exports = [export for export in day_exports(product, _date(day)) if export.format in product.formats]
    for export in exports:
        export.write(product, steps, folder / export.name)
    return dict.fromkeys((export.name for export in exports), _day_signature(product, day, revision))


class Exporter:
    """Makes what is absent or stale, and removes what is past `keep`."""

    def __init__(self, product: Product, records: Records) -> None:
        self._product, self._records = product, records
        self._folder = product.layout.folder(product.grid)
        self._newest = product.store.times[-1]
        self._listing = cache(self._list)

    def _list(self, folder: str) -> set[str]:
        return set(os.listdir(self._folder / folder)) if (self._folder / folder).is_dir() else set()  # noqa: PTH208

    def _exists(self, name: str) -> bool:
        folder, _, file = name.rpartition("/")
        return file in self._listing(folder)

    def _outdated(self, exports: list[Export], signature: str, made: dict[str, str], expired: bool) -> list[Export]:
        """Those to write. A stale file in a format that the recipe has dropped is removed rather than left wrong."""
        outdated = []
        for export in exports:
            if export.format in self._product.formats and not expired:
                if made.get(export.name) != signature or not self._exists(export.name):
                    outdated.append(export)
            elif export.name in made and (expired or made[export.name] != signature):
                (self._folder / export.name).unlink(missing_ok=True)
                del made[export.name]
        return outdated

    def _write(self, exports: list[Export], read: Callable[[], Steps], signature: str, made: dict[str, str]) -> None:
        steps = read()
        for export in exports:
            with atomic_path(self._folder / export.name, self._product.layout.work) as path:
                export.write(self._product, steps, path)
            made[export.name] = signature

    def _refresh(
        self, when: np.datetime64 | str, groups: list[tuple[list[Export], Callable[[], Steps], str, bool]]
    ) -> None:
        """Each group is some exports, how to read their values, their signature, and whether they have expired."""
        made = self._records.exports(when)
        before, tasks = dict(made), []
        for exports, read, signature, expired in groups:
            if outdated := self._outdated(exports, signature, made, expired):
                tasks.append(partial(self._write, outdated, read, signature, made))
        run_all(tasks)
        if made != before:
            self._records.save(when, self._product.layout.work)

    def _revision(self, day: np.datetime64) -> str:
        return self._records.day(day).get("revision", "")

    def _latest_step(self) -> Steps:
        day = self._product.read_day(day_of(self._newest))
        return Steps(day.times[-1:], day.status[-1:], {name: values[-1:] for name, values in day.values.items()})

    def _daily_mean(self, day: np.datetime64) -> Steps:
        """From its file where that is current, which is far less to read than the day."""
        name = daily_mean_export(self._product, _date(day)).name
        current = self._records.exports(day).get(name) == _day_signature(self._product, day, self._revision(day))
        if current and (self._folder / name).exists():
            return read_mean(self._product, self._folder / name)
        return daily_mean(self._product.read_day(day))

    def latest(self) -> None:
        signature = _signature(self._revision(self._newest), str(self._newest), self._product.store.variables)
        self._refresh("latest", [(latest_exports(self._product), self._latest_step, signature, False)])

    def _month_signature(self, month: np.datetime64, days: np.ndarray) -> str:
        """Of all that decides a month's exports."""
        product, axis = self._product, self._product.store.axis
        ends = np.append(days + DAY, month + 1)
        expired = 0 if product.keep is None else sum(_expired(product, end, self._newest) for end in ends)
        extent = str(axis.first), int(axis.step.astype(int)), axis.day_slice(days[-1]).stop, len(days)
        return _signature(
            self._records.revisions(month), product.store.variables, sorted(product.formats), extent, expired
        )

    def _month(self, month: np.datetime64, days: np.ndarray) -> None:
        """Going through its days one by one would make every night as slow as the product is old."""
        made, signature = self._records.exports(month), self._month_signature(month, days)
        if made.get(_CHECKED) != signature or not all(map(self._exists, made.keys() - {_CHECKED})):
            self._refresh_month(month, days)
            made[_CHECKED] = signature
            self._records.save(month, self._product.layout.work)

    def _refresh_month(self, month: np.datetime64, days: np.ndarray) -> None:
        product = self._product
        self._refresh(
            month,
            [
                (
                    day_exports(product, _date(day)),
                    partial(product.read_day, day),
                    _day_signature(product, day, self._revision(day)),
                    _expired(product, day + DAY, self._newest),
                )
                for day in days
            ],
        )
        signature = _signature(self._records.revisions(month), product.store.variables)
        read = partial(monthly_mean, month, map(self._daily_mean, days))
        expired = _expired(product, month + 1, self._newest)
        self._refresh(month, [(month_exports(product, stamp(month)), read, signature, expired)])

    def everything(self) -> None:
        self.latest()
        days = self._product.store.days()
        months = days.astype("M8[M]")
        for month in np.unique(months)[::-1]:
            self._month(month, days[months == month])
