"""Planning a build from files: a step is due when a file that holds it is new or has changed."""

import logging
from pathlib import Path

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.time_axis import distinct
from tmgrid.nightly.plan import DayPlan, OutputState, Plan
from tmgrid.sources.weather.catalogue import Catalogue, Offer
from tmgrid.sources.weather.origins import CREDITS, local_files, stated_credit
from tmgrid.sources.weather.selection import select_steps
from tmgrid.storage.files import read_json, write_json

log = logging.getLogger(__name__)


def _unseen_minutes(day: np.datetime64, offers: list[Offer], held: OutputState) -> set[int]:
    records = [*held.records, held.station_records] if held.stations else held.records
    afresh = None in held.stores or held.lacks_stations(day)
    unseen: set[int] = set()
    for inputs in [{}] if afresh else [each.day(day).get("inputs", {}) for each in records]:
        for offer in offers:
            stamp, seen = inputs.get(str(offer.file.path), ("", ()))
            if (stamp, seen) != (offer.stamp, offer.minutes):
                unseen.update(set(offer.minutes).difference(seen if stamp == offer.stamp else ()))
    return unseen


def _catalogue(recipe: BuildRecipe, held: OutputState, scratch: Path | None) -> Catalogue:
    try:
        paths = local_files(recipe)
    except InputError as error:
        if not held.any_store:
            raise
        log.warning("%s; the store keeps what it has", error)
        paths = []
    known = read_json(recipe.layout.catalogue) if held.any_store else {}
    catalogue = Catalogue.of(paths, known, scratch, recipe.grids)
    if not held.any_store and not len(catalogue.complete_times()):
        raise InputError("\n".join(catalogue.faults()))
    for name, summary in catalogue.summaries.items():
        if "why" in summary and known.get(name) != summary:
            log.info("passing over %s", summary["why"])
    if scratch and catalogue.summaries != known:
        write_json(recipe.layout.catalogue, catalogue.summaries, scratch)
    return catalogue


def plan_files(recipe: BuildRecipe, held: OutputState, scratch: Path | None) -> tuple[Plan, Catalogue]:
    """Without `scratch`, nothing is written."""
    catalogue, store = _catalogue(recipe, held, scratch), held.any_store
    offered = catalogue.times()
    step, times, asked = select_steps(recipe.time, offered, store.axis if store else None)
    if not store and not len(times):
        raise InputError(
            f"{recipe.path}: the weather files hold {offered[0]} to {offered[-1]}, and no step of the recipe's time"
        )
    plan = Plan(step, times[0] if len(times) else None, expected=distinct(times, asked))
    models = sorted({summary["model"] for summary in catalogue.summaries.values() if "model" in summary})
    plan.credit = stated_credit(recipe) or "\n".join(CREDITS[model] for model in models)
    plan.errors += catalogue.refused
    plan.problems += catalogue.damaged + catalogue.lacking(times[held.status_at(times) == 0])
    complete = np.intersect1d(times, catalogue.complete_times(), assume_unique=True)
    for day, offers in reversed(catalogue.offers(complete).items()):
        if unseen := _unseen_minutes(day, offers, held):
            plan.days.append(DayPlan(day, np.array(sorted(unseen), "M8[m]"), offers))
    return plan, catalogue
