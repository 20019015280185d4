"""A worker's job: integrate some days and write them to a folder of its own. It never touches the product."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.core.layout import Layout
from tmgrid.core.parallel import run_all
from tmgrid.core.period import DAY
from tmgrid.nightly.plan import DayPlan
from tmgrid.nightly.stage_grid import GridChange, GridUpdate, NewSteps
from tmgrid.output.product import Product
from tmgrid.physics.constants import Refractivity
from tmgrid.sources.weather.best import Integrated, integrate_best
from tmgrid.sources.weather.catalogue import Input, fields_of
from tmgrid.sources.weather.choices import Choice, choices_by_step
from tmgrid.sources.weather.integrator import Integrator
from tmgrid.sources.weather.sampling import Targets
from tmgrid.storage import series
from tmgrid.storage.commit import new_stage

if TYPE_CHECKING:
    from tmgrid.nightly.tm_models import GridModel

MOST_DAYS_IN_JOB = 31
_BATCH_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Blueprint:
    """What all the jobs of a pass share."""

    layout: Layout
    products: Sequence[Product]
    models: Sequence[GridModel]
    constants: Refractivity
    station_names: np.ndarray
    station_places: np.ndarray  # (station, 3): lat, lon, height
    newest: np.datetime64  # the last step stored or planned
    deadline: float  # on `time.time`, which a cluster's machines share

    @cached_property
    def targets(self) -> Targets:
        """Each grid's nodes, row by row, and then the stations."""
        nodes = [
            np.stack([*np.meshgrid(store.lat, store.lon, indexing="ij"), store.height]).reshape(3, -1)
            for store in (product.store for product in self.products)
        ]
        lat, lon, height = np.concatenate([*nodes, self.station_places.T], axis=1)
        return Targets(lat, lon, height, len(lat) - len(self.station_places), self.constants)

    @property
    def day_bytes(self) -> int:
        """Of a day's values in memory."""
        return len(self.targets.lat) * int(DAY // self.products[0].store.axis.step) * 8 * 4

    @property
    def days_at_once(self) -> int:
        """Small days are each one thread's task, and share a commit. A large one is itself split among the threads."""
        return min(max(_BATCH_BYTES // self.day_bytes, 1), MOST_DAYS_IN_JOB)


class DayTask(NamedTuple):
    plan: DayPlan
    records: list[dict[str, Any]]  # the day's, for each product


@dataclass
class StagedDay:
    """What a worker did with a day. With no `changes`, it staged nothing."""

    plan: DayPlan
    changes: list[GridChange] = field(default_factory=list)  # for each product
    damaged: dict[Path, str] = field(default_factory=dict)
    error: str = ""


class StagedJob(NamedTuple):
    folder: Path
    days: list[StagedDay]


def _stage_series(blueprint: Blueprint, plan: DayPlan, weather: Integrated, stage: Path) -> None:
    values = weather.values[:, :, blueprint.targets.required :]
    status = weather.status[:, None] * np.isfinite(values[0])
    if not status.any():
        return
    name = blueprint.layout.stations / series.series_name(plan.day)
    kept = [series.read_day(name)] if name.exists() else []
    new = series.Series(plan.times, blueprint.station_names, blueprint.station_places, values, status)
    merged = series.merge([*kept, new])
    if not (kept and series.same(merged, kept[0])):
        attrs = blueprint.products[0].store.attrs
        title = blueprint.products[0].marked(f"{blueprint.layout.name}: series integrated at stations")
        series.write_day(merged, attrs | {"title": title}, stage / name.relative_to(blueprint.layout.directory))


def _changed_since(file: Input) -> bool:
    return not file.path.is_dir() and (not file.path.exists() or Input.of(file.path) != file)


def _stage_day(blueprint: Blueprint, task: DayTask, weather: Integrated | InputError, stage: Path) -> StagedDay:
    """A day that fails leaves nothing in `stage`, since all its reading comes before any writing."""
    plan, updates, start = task.plan, [], 0
    if isinstance(weather, InputError):
        return StagedDay(plan, error=str(weather))
    if changed := [offer.file.path for offer in plan.offers if _changed_since(offer.file)]:
        return StagedDay(plan, damaged={path: f"{path}: changed while it was being read" for path in changed})
    try:
        for product, record in zip(blueprint.products, task.records):
            shape = product.store.height.shape
            values = weather.values[:, :, start : (start := start + shape[0] * shape[1])]
            new = NewSteps(plan.times, weather.status, values.reshape(*values.shape[:2], *shape))
            updates.append(GridUpdate(product, plan.day, new, record, blueprint.models))
        _stage_series(blueprint, plan, weather, stage)
    except InputError as error:
        return StagedDay(plan, error=str(error))
    changes = [update.stage(stage, blueprint.newest) for update in updates]
    return StagedDay(plan, changes, weather.damaged, weather.conflict)


def _choices(plan: DayPlan, scratch: Path, damaged: dict[Path, str]) -> list[list[Choice]]:
    """Each step's, ranked by the day's own order of files. Those that cannot be read are added to `damaged`."""
    fields = []
    for file in (offer.file for offer in plan.offers if offer.file.path not in damaged):
        try:
            fields += fields_of(file, scratch)
        except DamagedFileError as error:
            damaged[file.path] = str(error)
    by_step = choices_by_step(fields, plan.times)
    return [by_step.get(step, []) for step in plan.times]


def run_job(blueprint: Blueprint, tasks: Sequence[DayTask]) -> StagedJob:
    """Days that the deadline cuts off are left out."""
    work, damaged = blueprint.layout.work, dict[Path, str]()
    choices = {task.plan.day: _choices(task.plan, work, damaged) for task in tasks}
    upcoming = [options[0] for day in choices.values() for options in day if options]
    job = StagedJob(new_stage(blueprint.layout), [])

    def integrated(plan: DayPlan) -> Integrated | InputError:
        try:
            return integrate_best(integrator, blueprint.targets, plan.times, choices[plan.day])
        except InputError as error:
            return error

    with Integrator(blueprint.targets, upcoming, work) as integrator:
        for first in range(0, len(tasks), blueprint.days_at_once):
            batch = (task for task in tasks[first:][: blueprint.days_at_once] if time.time() <= blueprint.deadline)
            job.days.extend(
                run_all([partial(_stage_day, blueprint, task, integrated(task.plan), job.folder) for task in batch])
            )
    for day in job.days:
        day.damaged |= damaged
    return job
