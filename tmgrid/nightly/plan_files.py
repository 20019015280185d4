"""Planning a build from files: a step is due when a file that holds it is new or has changed."""

import logging
from pathlib import Path

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.time_axis import distinct
from tmgrid.nightly.plan import Built, DayPlan, Plan
from tmgrid.sources.weather.catalogue import Catalogue, FileDay
from tmgrid.sources.weather.credits import CREDITS
from tmgrid.sources.weather.recipe_weather import local_files, reading_options, stated_credit
from tmgrid.sources.weather.selection import select_steps
from tmgrid.storage.files import read_json, write_json

log = logging.getLogger(__name__)


def _unseen_minutes(day: np.datetime64, files: list[FileDay], built: Built) -> set[int]:
    unseen: set[int] = set()
    for inputs in [{}] if built.is_incomplete(day) else [record.get("inputs", {}) for record in built.records(day)]:
        for each in files:
            stamp, seen = inputs.get(str(each.file.path), ("", ()))
            if (stamp, seen) != (each.stamp, each.minutes):
                unseen.update(set(each.minutes).difference(seen if stamp == each.stamp else ()))
    return unseen


def _catalogue(recipe: BuildRecipe, built: Built, scratch: Path | None) -> Catalogue:
    try:
        paths = local_files(recipe)
    except InputError as error:
        if not built.any_store:
            raise
        return Catalogue(damaged=[f"{error}; the store keeps what it has"])
    known = read_json(recipe.layout.catalogue) if built.any_store else {}
    catalogue = Catalogue.of(paths, known, scratch, recipe.grids, reading_options(recipe))
    if not built.any_store and not len(catalogue.complete_times()):
        raise InputError("\n".join(catalogue.faults()))
    if not (len(catalogue.times()) or catalogue.damaged or catalogue.refused):
        catalogue.damaged.append(f"{recipe.path}: none of its files holds weather; the store keeps what it has")
    for name, summary in catalogue.summaries.items():
        if "why" in summary and known.get(name) != summary:
            log.info("passing over %s", summary["why"])
    if scratch and catalogue.summaries != known:
        write_json(recipe.layout.catalogue, catalogue.summaries, scratch)
    return catalogue


def plan_files(recipe: BuildRecipe, built: Built, scratch: Path | None) -> tuple[Plan, Catalogue]:
    """Without `scratch`, nothing is written."""
    catalogue, store = _catalogue(recipe, built, scratch), built.any_store
    offered = catalogue.times()
    step, times, asked = select_steps(recipe.time, offered, store.axis if store else None)
    if not store and not len(times):
        raise InputError(
            f"{recipe.path}: the weather files hold {offered[0]} to {offered[-1]}, and no step of the recipe's time"
        )
    plan = Plan(step, times[0] if len(times) else None, expected=distinct(times, asked))
    models = sorted({each["weather_model"] for each in catalogue.summaries.values() if "weather_model" in each})
    plan.credit = stated_credit(recipe) or "\n".join(CREDITS[model] for model in models)
    plan.errors += catalogue.refused
    plan.problems += catalogue.damaged + catalogue.lacking(times[built.status_at(times) == 0])
    complete = np.intersect1d(distinct(times, built.lost_steps()), catalogue.complete_times(), assume_unique=True)
    if len(complete):
        plan.weather_end = complete[-1]
    for day, files in reversed(catalogue.file_days(complete).items()):
        if unseen := _unseen_minutes(day, files, built):
            plan.days.append(DayPlan(day, np.array(sorted(unseen), "M8[m]"), files))
    return plan, catalogue
