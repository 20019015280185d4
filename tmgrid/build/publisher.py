"""The lock holder's side of a build: committing staged days, and refreshing the exports."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

from tmgrid.build.plan import Holdings
from tmgrid.output.exports import Exporter
from tmgrid.output.index_page import Section, render_index
from tmgrid.output.product import Product
from tmgrid.storage.commit import commit
from tmgrid.storage.files import holds, write_files, write_if_changed
from tmgrid.storage.store import ordered

if TYPE_CHECKING:
    from tmgrid.build.job import StagedDay


def _with_inputs(record: dict[str, Any], staged: StagedDay) -> dict[str, Any]:
    """A file that could not be read, or was part of an error, is not recorded, so the next run tries it again."""
    inputs = dict(record.get("inputs", {}))
    for file, minutes, _ in staged.plan.offers:
        if file.path not in staged.damaged and not staged.error:
            stamp, seen = inputs.get(str(file.path), ("", []))
            inputs[str(file.path)] = [file.stamp, sorted({*minutes, *(seen if stamp == file.stamp else [])})]
    return record | {"inputs": inputs}


class Publisher:
    """`products` follow the disk, commit by commit."""

    def __init__(self, products: list[Product], held: Holdings) -> None:
        self.products, self.held, self._layout = products, held, products[0].layout

    def commit(self, staged: StagedDay) -> None:
        assert staged.folder
        day, products = staged.plan.day, []
        for product, records, change in zip(self.products, self.held.records, staged.changes):
            store, folder = product.store, staged.folder / product.grid.label
            if change.status is not None:
                variables = ordered([*store.variables, *change.record["models"]])
                store = dataclasses.replace(store.with_status(day, change.status), variables=variables)
                coordinates = {} if product.store.axis.length else store.coordinate_files()
                files = coordinates | store.index_files()
                changed = {name: content for name, content in files.items() if not holds(store.path / name, content)}
                write_files(folder / store.path.name, changed.items())
            if store.axis.length:
                records.set_day(day, _with_inputs(change.record, staged))
                records.exports(day).update(change.exports)
                write_files(folder, [records.file(day)])
            products.append(dataclasses.replace(product, store=store))
        records = self.held.station_records
        # Also when the recipe has dropped its stations, so that their series are renewed if they return.
        if staged.plan.offers and (self.held.stations or records.day(day)):
            kept = {} if self.held.lacks_stations(day) else records.day(day)
            records.set_day(day, _with_inputs(kept, staged) | {"stations": self.held.stations})
            write_files(staged.folder / self._layout.stations.name, [records.file(day)])
        commit(self._layout, staged.folder)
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
