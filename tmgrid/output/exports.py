"""Which files a grid's days, months and latest step are exported to, and keeping them in step with the store."""

from collections.abc import Iterable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import xarray as xr

from tmgrid.core import period as clock
from tmgrid.core.layout import stamp
from tmgrid.core.origin import Status
from tmgrid.core.parallel import computed, run_all
from tmgrid.core.period import DAY
from tmgrid.core.time_axis import by_day
from tmgrid.output.freshness import CHECKED, Batch, Export, ExportFolder, is_expired
from tmgrid.output.means import daily_mean, monthly_mean, read_mean
from tmgrid.output.product import Product
from tmgrid.storage.quick_netcdf import write_quickly
from tmgrid.storage.records import digest
from tmgrid.storage.store import Store

MAPPED = ("tm", "ztd", "pwv")
_LOADED_AT_ONCE = 200 * 2**20  # bytes; a larger day is read a variable at a time


def _write_picture(kind: str, product: Product, name: str, steps: xr.Dataset, path: Path) -> None:
    getattr(import_module("tmgrid.output.pictures"), kind)(product, name, steps, path)


def _pictures(product: Product, kind: str, folder: str, when: str, names: Iterable[str]) -> list[Export]:
    file_name = partial(product.layout.file_name, product.grid, when=when, suffix="png" if kind == "png" else "tif")
    exports = []
    for name in names:
        wanted = kind in product.output.formats and name in (*product.exported, "height")
        exports.append(Export(f"{folder}/{file_name(name)}", partial(_write_picture, kind, product, name), wanted))
    return exports


def _netcdf(product: Product, folder: str, subject: str, when: str) -> Export:
    name = f"{folder}/{product.layout.file_name(product.grid, subject, when, 'nc')}"
    return Export(name, write_quickly, "netcdf" in product.output.formats)


def _daily_mean(product: Product, day: np.datetime64) -> Export:
    date = stamp(day.astype("M8[D]"))
    export = _netcdf(product, f"means/{date[:4]}", "mean", date)
    return export._replace(write=lambda steps, path: write_quickly(daily_mean(steps, product.store.axis.step), path))


def _is_large(store: Store) -> bool:
    return bool(store.height.nbytes * len(store.variables) * (DAY // store.axis.step) > _LOADED_AT_ONCE)


def _read_steps(product: Product, times: np.ndarray) -> xr.Dataset:
    days = [product.store.day(day).sel(time=steps.astype("M8[ns]")) for day, steps in by_day(times).items()]
    steps = product.for_export(xr.concat(days, "time", data_vars="minimal", coords="minimal", compat="override"))
    return steps if _is_large(product.store) or steps.nbytes > _LOADED_AT_ONCE else computed(steps)


def _read_day(product: Product, day: np.datetime64) -> xr.Dataset:
    steps = product.for_export(product.store.day(day))
    return steps if _is_large(product.store) else computed(steps)


def day_batch(product: Product, day: np.datetime64, revision: str, newest: np.datetime64) -> Batch:
    """A day's files also change when the time axis grows within that day."""
    store, date = product.store, stamp(day.astype("M8[D]"))
    geotiffs = _pictures(product, "geotiff", f"geotiff/{date[:4]}", date, store.variables)
    daily = Export(product.layout.daily_file(product.grid, day), write_quickly, "netcdf" in product.output.formats)
    exports = [daily, _daily_mean(product, day), *geotiffs]
    steps = store.day_slice(day)
    extent = str(store.axis.first + steps.start * store.axis.step), str(store.axis.step), steps.stop - steps.start
    signature = digest(revision, extent, product.exported)
    return Batch(exports, signature, partial(_read_day, product, day), is_expired(product.output, day + DAY, newest))


class Exporter:
    def __init__(self, product: Product) -> None:
        self._product, self._store, self._records = product, product.store, product.store.records
        self._folder = ExportFolder(product.layout.folder(product.grid), product.layout.work)
        self._newest = product.store.latest()

    def _revision(self, day: np.datetime64) -> str:
        return self._records.day(day).get("revision", "")

    def _day(self, day: np.datetime64) -> Batch:
        return day_batch(self._product, day, self._revision(day), self._newest)

    def _latest(self) -> Batch:
        product, variables = self._product, self._store.variables
        exports = [
            _netcdf(product, "latest", "tm", "latest"),
            *_pictures(product, "geotiff", "latest", "latest", (*variables, "height")),
            *_pictures(product, "png", "maps", "latest", MAPPED),
        ]
        signature = digest(self._revision(self._newest), str(self._newest), product.exported)
        return Batch(exports, signature, partial(_read_steps, product, np.array([self._newest])))

    def _ahead(self) -> Batch:
        """The forecast steps that are still in the future. While there are none, there are no such files."""
        product, store = self._product, self._store
        times = store.times[(store.status == Status.FORECAST) & (store.times > min(self._newest, clock.now()))]
        exports = [
            _netcdf(product, "latest", "tm", "ahead"),
            *_pictures(product, "geotiff", "latest", "ahead", store.variables),
        ]
        signature = digest([self._revision(day) for day in by_day(times)], times.tolist(), product.exported)
        return Batch(exports, signature, partial(_read_steps, product, times), expired=not len(times))

    def _mean_of(self, day: np.datetime64) -> xr.Dataset:
        """From its file where that is current, which is far less to read than the day."""
        name, batch = _daily_mean(self._product, day).name, self._day(day)
        made = self._records.exports(day)
        if self._folder.is_damaged(name, made):
            self._folder.discard_damaged(made, read=[name])
            self._folder.refresh(batch, made)
        if self._folder.is_current(name, batch.signature, made):
            return read_mean(self._folder.path / name, self._product.exported).assign_attrs(self._store.attrs)
        return daily_mean(batch.read(), self._store.axis.step)

    def _month(self, month: np.datetime64, days: np.ndarray) -> Batch:
        product, when = self._product, stamp(month)
        exports = [
            _netcdf(product, f"means/{when[:4]}", "mean", when),
            *_pictures(product, "png", "maps", when, MAPPED),
        ]
        signature = digest(self._records.revisions(month), product.exported, str(self._store.axis.step))
        read = partial(monthly_mean, month, map(self._mean_of, days), self._store.axis.step)
        return Batch(exports, signature, read, is_expired(product.output, month + 1, self._newest))

    def _month_signature(self, month: np.datetime64, days: np.ndarray) -> str:
        """Of all that decides a month's exports."""
        output, axis = self._product.output, self._store.axis
        expired = (
            [is_expired(output, end, self._newest) for end in np.append(days + DAY, month + 1)] if output.keep else []
        )
        extent = str(axis.first), str(axis.step), axis.day_slice(days[-1]).stop, len(days)
        return digest(self._records.revisions(month), self._product.exported, sorted(output.formats), extent, expired)

    def _refresh_month(self, month: np.datetime64, days: np.ndarray) -> None:
        made, signature = self._records.exports(month), self._month_signature(month, days)
        # Going through the days of every month would make a night as slow as the product is old.
        if made.get(CHECKED) == signature and all(map(self._folder.has, made.keys() - {CHECKED})):
            return
        run_all([partial(self._folder.refresh, self._day(day), made) for day in days], are_large=_is_large(self._store))
        self._folder.refresh(self._month(month, days), made)
        made[CHECKED] = signature
        self._records.save(month, self._product.layout.work)

    def refresh_latest(self) -> None:
        for batch in self._latest(), self._ahead():
            self._folder.refresh(batch, self._records.exports("latest"))
        self._records.save("latest", self._product.layout.work)

    def refresh_all(self) -> None:
        self.refresh_latest()
        days = self._store.days()
        months = days.astype("M8[M]")
        for month in np.unique(months)[::-1]:
            self._refresh_month(month, days[months == month])
