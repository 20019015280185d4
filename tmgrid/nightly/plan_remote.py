"""Planning a build from a provider: new steps, holes, and preliminary steps that have turned final."""

import datetime as dt
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tmgrid.core import period as clock
from tmgrid.core.errors import RecipeError
from tmgrid.core.origin import Status
from tmgrid.core.period import day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.sizes import size_text
from tmgrid.core.source_recipe import RemoteWeather
from tmgrid.core.time_axis import by_day, steps_between
from tmgrid.nightly.plan import Built, DayPlan, Plan
from tmgrid.sources.weather.catalogue import FileDay
from tmgrid.sources.weather.files import WeatherFile
from tmgrid.sources.weather.providers.provider import Provider, Request
from tmgrid.sources.weather.selection import check_span

log = logging.getLogger(__name__)
_HOUR = np.timedelta64(60, "m")
_ERA5_START = np.datetime64("1940-01-01T00:00")


def file_days_of(files: Iterable[WeatherFile], times: np.ndarray) -> list[FileDay]:
    return [FileDay(file, times.astype(int).tolist(), False, file.stamp) for file in files]


def plan_remote(recipe: BuildRecipe, built: Built, provider: Provider, *, dry_run: bool) -> Plan:
    assert isinstance(recipe.weather, RemoteWeather)
    if not (recipe.time and recipe.time.start):
        raise RecipeError(f"{recipe.path}: time: {recipe.weather.source} needs a start, such as time: {{start: -45d}}")
    period, store, horizon = recipe.time, built.any_store, provider.horizon()
    step = np.timedelta64(period.step, "m") if period.step else _HOUR
    if step % _HOUR:
        raise RecipeError(f"{recipe.path}: time.step: ERA5 is hourly, so the step must be whole hours")
    (start, wanted_end), is_open = period.bounds(horizon.due), not isinstance(period.end, dt.date)
    assert start is not None
    start = max(start, _ERA5_START)
    end = horizon.latest if period.end == "latest" else min(wanted_end, horizon.latest)
    plan, since = Plan(step, credit=provider.attribution), start
    if period.nightly:  # holes and outages are made good back to the first night's window
        if store and built.notes.get("window") == str(period.start):
            since = min(start, np.datetime64(built.notes["rolling_since"]))
        plan.notes = {"window": str(period.start), "rolling_since": str(since)}
    if horizon.overdue and (is_open or wanted_end >= end + _HOUR):
        _report_stall(plan, built.notes, f"{recipe.weather.source} has nothing after {horizon.latest}", is_open=is_open)
    check_span(since, end, step)
    anchor = start + (day_of(start) - start) % _HOUR if isinstance(period.start, dt.datetime) else day_of(start)
    phase = store.axis.first if store else anchor
    times = steps_between(since, end, step, phase)
    plan.first, plan.expected = (times[0] if len(times) else None), times[times <= horizon.due]

    missing = times[built.status_at(times) == Status.MISSING]
    lost = built.lost_steps()
    missing = np.union1d(missing, lost[lost <= horizon.due])
    revisable = np.union1d(times, store.times) if period.nightly and store else times
    preliminary = revisable[built.status_at(revisable) == Status.PRELIMINARY]
    final = preliminary[provider.now_final(preliminary, ask=not dry_run)] if len(preliminary) else preliminary
    days = [
        DayPlan(day, steps, request=Request(steps, Status.FINAL if np.isin(steps, final).any() else Status.PRELIMINARY))
        for day, steps in reversed(by_day(np.union1d(missing, final)).items())
    ]
    _within_limit(recipe, recipe.weather, plan, provider, days, missing[missing >= start])
    if store:
        _add_incomplete_days(plan, built, provider, recipe.layout.work)
    return plan


def _report_stall(plan: Plan, notes: dict[str, Any], stall: str, *, is_open: bool) -> None:
    """A period with an open end gets what it asked for from a late source, until a day passes with no news."""
    today = str(day_of(clock.now()))
    plan.notes["stall"] = {stall: notes.get("stall", {}).get(stall, today)}
    message = f"{stall}, which is over a week behind its usual delay"
    if is_open and plan.notes["stall"][stall] == today:
        log.warning("%s", message)
    else:
        plan.problems.append(message)


def _within_limit(
    recipe: BuildRecipe, weather: RemoteWeather, plan: Plan, provider: Provider, days: list[DayPlan], wanted: np.ndarray
) -> None:
    """The period itself must fit. Catching up on older days is spread over as many runs as it takes."""
    sizes = [provider.download_size(day.request) if day.request else 0 for day in days]
    in_period = np.isin(np.array([day.day for day in days], "M8[m]"), day_of(wanted))
    plan.download = sum(size for size, inside in zip(sizes, in_period) if inside)
    if plan.download > weather.max_download:
        plan.days = days
        plan.refusal = (
            f"{recipe.path}: this run would download about {size_text(plan.download)} from {weather.source}, and the "
            f"limit is {size_text(weather.max_download)}. Shorten the period, with --start and --end if you like, "
            f"or raise the limit under weather, as in max_download: {plan.download // 10**9 + 1}GB"
        )
        return
    for day, size, inside in zip(days, sizes, in_period):
        if inside or plan.download + size <= weather.max_download:
            plan.days.append(day)
            plan.download += 0 if inside else size
    if left := len(days) - len(plan.days):
        plan.problems.append(
            f"{left} older days wait for a later run, to stay within {size_text(weather.max_download)}"
        )


def _add_incomplete_days(plan: Plan, built: Built, provider: Provider, scratch: Path) -> None:
    """A station or quantity that is added later starts from the days that the cache still holds."""
    store, planned = built.any_store, {day.day: day for day in plan.days}
    assert store
    for day, times in by_day(store.times[store.status != 0]).items():
        if built.is_incomplete(day) and (paths := provider.cached(day)):
            entry = planned.setdefault(day, DayPlan(day))
            entry.times, entry.files = (
                np.union1d(entry.times, times),
                file_days_of((WeatherFile(path, scratch) for path in paths), times),
            )
    plan.days = [planned[day] for day in sorted(planned, reverse=True)]
