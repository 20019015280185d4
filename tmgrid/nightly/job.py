"""A worker's job: integrate some days and write them to a folder of its own. It never touches the product."""

import shutil
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.core.layout import Layout
from tmgrid.core.parallel import computed, serially
from tmgrid.core.period import DAY, day_of
from tmgrid.core.variables import QUANTITIES
from tmgrid.integration.runs import integrate_files
from tmgrid.integration.targets import Targets
from tmgrid.nightly.plan import DayPlan
from tmgrid.nightly.stage_day import DayInStore, StagedGrid
from tmgrid.nightly.tm_models import GridModel
from tmgrid.output.product import Product
from tmgrid.physics.constants import Refractivity
from tmgrid.physics.secant import secant_offsets
from tmgrid.sources.terrain.relief import relief_moments
from tmgrid.sources.weather.field import UnusableStepsError
from tmgrid.storage import series
from tmgrid.storage.commit import new_stage
from tmgrid.storage.files import file_checksum
from tmgrid.storage.records import Records

_STATIONS = "stations"
_WORTH_THREADS = 4 * 2**20  # bytes of a day's values


def _nodes(product: Product) -> xr.DataArray:
    store = product.store
    offsets = secant_offsets(store.height, relief_moments(store.lat, store.lon, product.grid.step))
    return store.node_heights().assign_coords({side: (("lat", "lon"), each) for side, each in offsets.items()})


@dataclass(frozen=True)
class JobSetup:
    """What all the jobs of a run share."""

    layout: Layout
    products: Sequence[Product]
    models: Sequence[GridModel]
    constants: Refractivity
    stations: xr.DataArray  # their heights
    newest: np.datetime64  # the last step stored or planned
    deadline: float  # on `time.time`, which a cluster's machines share

    @cached_property
    def targets(self) -> Targets:
        grids = {product.grid.label: _nodes(product) for product in self.products}
        return Targets(grids | {_STATIONS: self.stations.sortby("lat")}, self.constants, required=list(grids))

    @property
    def day_bytes(self) -> int:
        """Of a day's values in memory."""
        return self.targets.size * int(DAY // self.products[0].store.axis.step) * len(QUANTITIES) * 4


class StagedDay(NamedTuple):
    plan: DayPlan
    grids: list[StagedGrid]  # for each product; none if the day failed
    faults: list[UnusableStepsError]
    series_revision: str = ""  # the checksum of its station series, if they have changed


class StagedJob(NamedTuple):
    folder: Path
    days: list[StagedDay]


def _stage_series(setup: JobSetup, day: np.datetime64, values: xr.DataArray, stage: Path) -> str:
    if not setup.stations.size:
        return ""
    new = series.as_series(computed(setup.targets.select(values, _STATIONS)))
    if not new["status"].any():
        return ""
    path = setup.layout.stations / series.series_name(day)
    kept = [series.read_day(Records(setup.layout.stations), day)] if path.exists() else []
    merged = series.merge([*kept, new])
    if kept and merged.equals(kept[0]):
        return ""
    product = setup.products[0]
    attrs = product.store.attrs | {"title": product.marked(f"{setup.layout.name}: series integrated at stations")}
    series.write_file(merged, staged := stage / path.relative_to(setup.layout.directory), attrs)
    return file_checksum(staged)


def _stage_day(
    setup: JobSetup, plan: DayPlan, values: xr.DataArray, faults: list[UnusableStepsError], stage: Path
) -> StagedDay:
    """A day that fails leaves nothing in `stage`."""
    values = values.sel(time=slice(plan.day, plan.day + DAY - 1))
    faults = [fault for fault in faults if plan.day in day_of(fault.times)]
    updates = [
        DayInStore(product, plan.day, setup.targets.select(values, product.grid.label), setup.models)
        for product in setup.products
    ]
    try:
        if changed := [each.file.path for each in plan.files if each.file.has_changed()]:
            raise DamagedFileError(f"{changed[0]}: changed while it was being read")
        grids = [update.stage_chunks(stage) for update in updates]
        series_revision = _stage_series(setup, plan.day, values, stage)
    except InputError as error:
        for path in (path for update in updates for path in update.written):
            path.unlink()
        return StagedDay(plan, [], [UnusableStepsError(error, "", plan.times)])
    grids = [update.stage_exports(staged, stage, setup.newest) for update, staged in zip(updates, grids)]
    return StagedDay(plan, grids, faults, series_revision)


def run_job(setup: JobSetup, days: Sequence[DayPlan], turn: AbstractContextManager | None = None) -> StagedJob:
    """Past the deadline, it does nothing. It holds its `turn` while it integrates, which takes all the threads."""
    stage = new_stage(setup.layout)
    if time.time() > setup.deadline:
        return StagedJob(stage, [])
    scratch = new_stage(setup.layout)
    files = dict.fromkeys(each.file for day in days for each in day.files)
    with turn or nullcontext():
        values, faults = integrate_files(files, np.concatenate([day.times for day in days]), setup.targets, scratch)
    with serially() if setup.day_bytes < _WORTH_THREADS else nullcontext():
        staged = [_stage_day(setup, day, values, faults, stage) for day in days]
    shutil.rmtree(scratch)
    return StagedJob(stage, staged)
