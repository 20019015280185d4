"""Gathering what a product's index page shows."""

from collections.abc import Sequence
from pathlib import Path

from tmgrid.core.layout import Layout
from tmgrid.nightly.run_log import describe_run, last_run
from tmgrid.nightly.status import freshness
from tmgrid.output.index_page import Section, render_index
from tmgrid.storage.files import write_if_changed
from tmgrid.storage.forecast_errors import forecast_scores
from tmgrid.storage.metadata import marked
from tmgrid.storage.store import Store


def _found(directory: Path, pattern: str) -> list[str]:
    return [path.relative_to(directory).as_posix() for path in sorted(directory.glob(pattern))]


def _section(directory: Path, store: Store) -> Section:
    label = store.path.parent.name
    accuracy_months = _found(directory, f"{label}/maps/*_accuracy_*[0-9].png")
    maps = _found(directory, f"{label}/maps/*_latest.png") + accuracy_months[-1:]
    reports = _found(directory, f"{label}/reports/[!.]*.html")[-1:] + _found(directory, "calibration/report.html")
    links = _found(directory, f"{label}/latest/*") + reports
    return Section(
        f"{float(label.replace('p', '.')):g}° grid",
        store.times,
        store.status,
        maps,
        links,
        freshness(store),
        forecast_scores(store),
    )


def write_index(layout: Layout, stores: Sequence[Store]) -> None:
    attrs = stores[0].attrs
    run = last_run(layout)
    page = render_index(
        marked(attrs["name"], attrs),
        attrs["attribution"],
        [_section(layout.directory, store) for store in stores],
        describe_run(run) if run else "",
    )
    write_if_changed(layout.directory / "index.html", page, layout.work)
