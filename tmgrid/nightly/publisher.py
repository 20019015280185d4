"""The lock holder's side of a build: committing staged days, and refreshing the exports."""

import dataclasses
from functools import partial
from pathlib import Path

import numpy as np

from tmgrid.core.variables import QUANTITIES
from tmgrid.nightly.index import write_index
from tmgrid.nightly.job import StagedDay, StagedJob
from tmgrid.nightly.plan import Built, DayPlan
from tmgrid.nightly.scoring import remove_spent_forecasts
from tmgrid.output.exports import Exporter
from tmgrid.output.freshness import Batch, Export, ExportFolder
from tmgrid.output.product import Product
from tmgrid.storage import series
from tmgrid.storage.commit import commit
from tmgrid.storage.files import holds, write_files
from tmgrid.storage.records import DayRecord
from tmgrid.storage.store import Store, ordered


def _speaks_for_day(plan: DayPlan, store: Store) -> bool:
    """Whether the plan's files are all that the day rests on. A forecast leaves the day's other weather as it is."""
    has_weather = (store.status[store.day_slice(plan.day)] > 0).any()
    return bool(plan.files) and not (plan.is_forecast and has_weather)


def _with_inputs(record: DayRecord, staged: StagedDay) -> DayRecord:
    """Steps with a fault are not recorded as seen, so the next run tries them again."""
    failed = {minute for fault in staged.faults for minute in fault.times.astype("M8[m]").astype(int).tolist()}
    inputs = {}
    for each in staged.plan.files:
        stamp, seen = record.get("inputs", {}).get(str(each.file.path), ("", []))
        minutes = {*each.minutes, *(seen if stamp == each.stamp else [])} - failed
        inputs[str(each.file.path)] = each.stamp, sorted(minutes)
    return record | {"inputs": inputs, "quantities": list(QUANTITIES)}


def _with_surface(record: DayRecord, plan: DayPlan) -> DayRecord:
    earlier = set(record.get("with_surface", [])).difference(plan.times.astype(int).tolist())
    minutes = sorted(earlier.union(plan.with_surface.astype(int).tolist()))
    return record | {"with_surface": minutes} if minutes or "with_surface" in record else record


class Publisher:
    """`products` follow the disk, commit by commit."""

    def __init__(self, products: list[Product], built: Built) -> None:
        self.products, self._built, self._layout = products, built, products[0].layout
        self._frames: set[tuple[object, ...]] = set()

    @property
    def built(self) -> Built:
        return dataclasses.replace(self._built, stores=[product.store for product in self.products])

    def credit(self, line: str) -> None:
        """Name one more source, from the next commit on."""
        for number, product in enumerate(self.products):
            lines = product.store.attrs["attribution"].splitlines()
            if line not in lines:
                attrs = product.store.attrs | {"attribution": "\n".join([*lines, line])}
                self.products[number] = dataclasses.replace(
                    product, store=dataclasses.replace(product.store, attrs=attrs)
                )
                self._frames.clear()

    def _stage_index(self, store: Store, folder: Path) -> None:
        """Write what makes the store show its changed days. Most commits of a run share their metadata."""
        files, frame = store.origin_files(), (store.path, store.axis, store.variables)
        if frame not in self._frames:
            self._frames.add(frame)
            files |= store.frame_files()
        write_files(
            folder, ((name, content) for name, content in files.items() if not holds(store.path / name, content))
        )

    def _stage_grid(self, number: int, days: list[StagedDay], stage: Path) -> Product:
        """The product as it will be."""
        product = self.products[number]
        store, folder = product.store, stage / product.grid.label
        for staged in days:
            record, origin, _ = staged.grids[number]
            if origin is not None:
                store = store.with_steps(store.axis.slot_times(staged.plan.day), origin)
                store = dataclasses.replace(store, variables=ordered([*store.variables, *record["checksums"]]))
        if store is not product.store:
            self._stage_index(store, folder / store.path.name)
            write_files(folder, store.manifest_files())
        if store.axis.length:
            for staged in days:
                record = staged.grids[number].record
                if _speaks_for_day(staged.plan, store):
                    record = _with_inputs(record, staged)
                store.records.set_day(staged.plan.day, _with_surface(record, staged.plan))
                store.records.exports(staged.plan.day).update(staged.grids[number].exports)
            write_files(folder, store.records.files(staged.plan.day for staged in days))
        return dataclasses.replace(product, store=store)

    def _stage_station_records(self, days: list[StagedDay], stage: Path) -> None:
        built, touched = self._built, []
        for staged in days:
            day, record = staged.plan.day, built.station_records.day(staged.plan.day)
            # Also when the recipe has dropped its stations, so that their series are renewed if they return.
            if staged.plan.files and (built.stations or record):
                if _speaks_for_day(staged.plan, self.products[0].store):
                    record = _with_inputs(record | {"inputs": {}} if built.lacks_stations(day) else record, staged)
                    record["stations"] = built.stations
                if staged.series_revision:
                    record = record | {"revision": staged.series_revision, "file": staged.series_revision}
                built.station_records.set_day(day, record)
                touched.append(day)
        write_files(stage / self._layout.stations.name, built.station_records.files(touched))

    def commit(self, job: StagedJob) -> None:
        days = [staged for staged in job.days if staged.grids]
        products = [self._stage_grid(number, days, job.folder) for number in range(len(self.products))]
        self._stage_station_records(days, job.folder)
        commit(self._layout, job.folder)
        self.products = products

    def _exporters(self) -> list[Exporter]:
        return [Exporter(product) for product in self.products if product.store.status.any()]

    def export_latest(self) -> None:
        for exporter in self._exporters():
            exporter.refresh_latest()

    def _join_station_months(self) -> None:
        folder, records = ExportFolder(self._layout.stations, self._layout.work), self._built.station_records
        days = series.series_days(folder.path)
        months = days.astype("M8[M]")
        for month in np.unique(months)[:-1]:  # the last changes every night
            within = days[months == month]
            export = Export(series.month_name(month), partial(series.write_file, attrs=self.products[0].store.attrs))
            signature = series.month_signature(records, month, within)
            if not folder.is_current(export.name, signature, records.exports(month)):
                folder.refresh(
                    Batch([export], signature, partial(series.join_days, records, within)), records.exports(month)
                )
                records.save(month, self._layout.work)

    def export_everything(self) -> None:
        for exporter in self._exporters():
            exporter.refresh_all()
        self._join_station_months()
        for product in self.products:
            remove_spent_forecasts(product.store)

    def write_index(self) -> None:
        write_index(self._layout, [product.store for product in self.products])
