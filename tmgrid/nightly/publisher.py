"""The lock holder's side of a build: committing staged days, and refreshing the exports."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tmgrid.nightly.plan import OutputState
from tmgrid.output.exports import Exporter
from tmgrid.output.index_page import Section, render_index
from tmgrid.output.product import Product
from tmgrid.storage.commit import commit
from tmgrid.storage.files import holds, write_files, write_if_changed
from tmgrid.storage.store import Store, ordered

if TYPE_CHECKING:
    from tmgrid.nightly.job import StagedDay, StagedJob
    from tmgrid.nightly.stage_grid import GridChange


def _with_inputs(record: dict[str, Any], staged: StagedDay) -> dict[str, Any]:
    """A file that could not be read, or was part of an error, is not recorded, so the next run tries it again."""
    inputs = dict(record.get("inputs", {}))
    for offer in staged.plan.offers:
        if offer.file.path not in staged.damaged and not staged.error:
            stamp, seen = inputs.get(str(offer.file.path), ("", []))
            inputs[str(offer.file.path)] = [
                offer.stamp,
                sorted({*offer.minutes, *(seen if stamp == offer.stamp else [])}),
            ]
    return record | {"inputs": inputs}


def _stage_index(old: Store, changes: dict[np.datetime64, GridChange], folder: Path) -> Store:
    """Write what makes the store show the changed days, and return it as it will be."""
    store = old
    for day, change in changes.items():
        if change.status is not None:
            variables = ordered([*store.variables, *change.record["models"]])
            store = dataclasses.replace(store.with_status(day, change.status), variables=variables)
    if store is not old:
        files = ({} if old.axis.length else store.coordinate_files()) | store.index_files()
        write_files(folder / old.path.name, (item for item in files.items() if not holds(old.path / item[0], item[1])))
    return store


class Publisher:
    """`products` follow the disk, commit by commit."""

    def __init__(self, products: list[Product], held: OutputState) -> None:
        self.products, self.held, self._layout = products, held, products[0].layout

    def _stage_station_records(self, days: list[StagedDay], stage: Path) -> None:
        records, touched = self.held.station_records, []
        for staged in days:
            day = staged.plan.day
            # Also when the recipe has dropped its stations, so that their series are renewed if they return.
            if staged.plan.offers and (self.held.stations or records.day(day)):
                kept = {} if self.held.lacks_stations(day) else records.day(day)
                records.set_day(day, _with_inputs(kept, staged) | {"stations": self.held.stations})
                touched.append(day)
        write_files(stage / self._layout.stations.name, records.files(touched))

    def commit(self, job: StagedJob) -> None:
        days, products = [staged for staged in job.days if staged.changes], []
        for number, (product, records) in enumerate(zip(self.products, self.held.records)):
            changes = {staged.plan.day: staged.changes[number] for staged in days}
            folder = job.folder / product.grid.label
            store = _stage_index(product.store, changes, folder)
            if store.axis.length:
                for staged, (day, change) in zip(days, changes.items()):
                    records.set_day(day, _with_inputs(change.record, staged))
                    records.exports(day).update(change.exports)
                write_files(folder, records.files(changes))
            products.append(dataclasses.replace(product, store=store))
        self._stage_station_records(days, job.folder)
        commit(self._layout, job.folder)
        self.products = products

    def _exporters(self) -> list[Exporter]:
        return [Exporter(*pair) for pair in zip(self.products, self.held.records) if pair[0].store.axis.length]

    def export_latest(self) -> None:
        for exporter in self._exporters():
            exporter.latest()

    def export_everything(self) -> None:
        for exporter in self._exporters():
            exporter.everything()

    def _found(self, pattern: str) -> list[str]:
        directory = self._layout.directory
        return [path.relative_to(directory).as_posix() for path in sorted(directory.glob(pattern))]

    def _section(self, product: Product) -> Section:
        label, store = product.grid.label, product.store
        maps = self._found(f"{label}/maps/*_latest.png") + self._found(f"{label}/maps/*_accuracy_*.png")[-1:]
        reports = self._found(f"{label}/reports/*.html")[-1:] + self._found("calibration/report.html")
        links = self._found(f"{label}/latest/*") + reports
        return Section(f"{product.grid.step:g}° grid", store.times, store.status, maps, links)

    def write_index(self) -> None:
        attrs = self.products[0].store.attrs
        name = self.products[0].marked(self._layout.name)
        page = render_index(name, attrs["attribution"], [self._section(product) for product in self.products])
        write_if_changed(self._layout.directory / "index.html", page, self._layout.work)
