"""A worker's job: integrate some days and write each, whole, to a folder of its own. It never touches the product."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tmgrid.build.plan import DayPlan
from tmgrid.build.stage_grid import GridChange, stage_grid
from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.core.layout import Layout
from tmgrid.output.product import Product
from tmgrid.physics.constants import Refractivity
from tmgrid.sources.weather.best import Integrated, integrate_best
from tmgrid.sources.weather.catalogue import Input, fields_of
from tmgrid.sources.weather.choices import Choice, choices_by_step
from tmgrid.sources.weather.field import Field
from tmgrid.sources.weather.integrator import Integrator
from tmgrid.sources.weather.sampling import Targets
from tmgrid.storage import series
from tmgrid.storage.commit import new_stage

if TYPE_CHECKING:
    from tmgrid.build.tm_models import GridModel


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


class DayTask(NamedTuple):
    plan: DayPlan
    records: list[dict[str, Any]]  # the day's, for each product


@dataclass
class StagedDay:
    """What a worker did with a day. With no `folder`, it staged nothing."""

    plan: DayPlan
    folder: Path | None = None
    changes: list[GridChange] = field(default_factory=list)
    damaged: dict[Path, str] = field(default_factory=dict)
    error: str = ""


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


def _stage_day(
    blueprint: Blueprint, task: DayTask, integrator: Integrator, choices: dict[np.datetime64, list[Choice]]
) -> StagedDay:
    plan = task.plan
    weather = integrate_best(integrator, blueprint.targets, plan.times, [choices.get(step, []) for step in plan.times])
    if changed := [offer.file.path for offer in plan.offers if _changed_since(offer.file)]:
        return StagedDay(plan, damaged={path: f"{path}: changed while it was being read" for path in changed})
    stage, changes, start = new_stage(blueprint.layout), [], 0
    for product, record in zip(blueprint.products, task.records):
        shape = product.store.height.shape
        values = weather.values[:, :, start : (start := start + shape[0] * shape[1])]
        new = plan.times, weather.status, values.reshape(*values.shape[:2], *shape)
        changes.append(stage_grid(product, plan.day, new, record, blueprint.models, blueprint.newest, stage))
    _stage_series(blueprint, plan, weather, stage)
    return StagedDay(plan, stage, changes, weather.damaged, weather.conflict)


def run_job(blueprint: Blueprint, tasks: Sequence[DayTask]) -> list[StagedDay]:
    """Days that the deadline cuts off are left out."""
    fields: list[Field] = []
    damaged, staged, work = {}, [], blueprint.layout.work
    for file in dict.fromkeys(offer.file for task in tasks for offer in task.plan.offers):
        try:
            fields += fields_of(file, work)
        except DamagedFileError as error:
            damaged[file.path] = str(error)
    choices = choices_by_step(fields, np.concatenate([task.plan.times for task in tasks]))
    with Integrator(blueprint.targets, [options[0] for options in choices.values()], work) as integrator:
        for task in tasks:
            if time.time() > blueprint.deadline:
                break
            try:
                staged.append(_stage_day(blueprint, task, integrator, choices))
            except InputError as error:
                staged.append(StagedDay(task.plan, error=str(error)))
            staged[-1].damaged |= damaged
    return staged
