"""Planning a build from a provider: new steps, holes, forecast steps, and preliminary ones that have turned final."""

import datetime as dt
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tmgrid.core import period as clock
from tmgrid.core.errors import RecipeError, TryLaterError
from tmgrid.core.origin import Status
from tmgrid.core.period import day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.sizes import size_text
from tmgrid.core.source_recipe import RemoteWeather
from tmgrid.core.time_axis import by_day, distinct, steps_between
from tmgrid.nightly.plan import Built, DayPlan, Plan, hourly_phase, made_good_since
from tmgrid.sources.weather.catalogue import FileDay
from tmgrid.sources.weather.files import WeatherFile
from tmgrid.sources.weather.providers.provider import Horizon, Provider, Request
from tmgrid.sources.weather.providers.remote import USUAL_DELAY
from tmgrid.sources.weather.selection import check_span

log = logging.getLogger(__name__)
_HOUR = np.timedelta64(60, "m")
_FINAL_SOONEST = np.timedelta64(45, "D")
_ERA5_START = np.datetime64("1940-01-01T00:00")


def file_days_of(files: Iterable[WeatherFile], times: np.ndarray) -> list[FileDay]:
    return [FileDay(file, times.astype(int).tolist(), False, file.stamp) for file in files]


def plan_remote(recipe: BuildRecipe, built: Built, provider: Provider, *, dry_run: bool) -> Plan:
    assert isinstance(recipe.weather, RemoteWeather)
    if not (recipe.time and recipe.time.start):
        raise RecipeError(f"{recipe.path}: time: {recipe.weather.source} needs a start, such as time: {{start: -45d}}")
    period, store = recipe.time, built.any_store
    horizon, outage = _horizon(recipe, provider)
    step = np.timedelta64(period.step, "m") if period.step else _HOUR
    if step % _HOUR:
        raise RecipeError(f"{recipe.path}: time.step: ERA5 is hourly, so the step must be whole hours")
    (start, wanted_end), is_open = period.bounds(horizon.due), not isinstance(period.end, dt.date)
    assert start is not None
    start = max(start, _ERA5_START)
    end = horizon.latest if period.end == "latest" else min(wanted_end, horizon.latest)
    plan = Plan(step, credit=provider.attribution, weather_end=horizon.latest)
    since = made_good_since(period, start, built, plan)
    if store and is_open:  # ERA5 follows the forecasts, however far behind the window they lie
        since = min([since, *store.times[store.status == Status.FORECAST][:1]])
    if horizon.overdue and (is_open or wanted_end >= end + _HOUR):
        _report_stall(plan, built.notes, f"{recipe.weather.source} has nothing after {horizon.latest}", is_open=is_open)
    check_span(since, end, step)
    phase = store.axis.first if store else hourly_phase(period, start)
    times = steps_between(since, end, step, phase)
    plan.first, plan.expected = (times[0] if len(times) else None), times[times <= horizon.due]

    missing = times[built.status_at(times) == Status.MISSING]
    lost = built.lost_steps()
    missing = np.union1d(missing, lost[lost <= horizon.due])
    revisable = np.union1d(times, store.times) if period.nightly and store else times
    preliminary = revisable[built.status_at(revisable) == Status.PRELIMINARY]
    forecast = times[built.status_at(times) == Status.FORECAST]
    if outage:
        plan.problems.append(outage)
        return plan
    final = _turned_final(recipe, built, plan, provider, preliminary, ask=not dry_run)
    days = []
    for day, steps in reversed(by_day(distinct(missing, forecast, final)).items()):
        at_least = Status.FINAL if np.isin(steps, final).any() else Status.PRELIMINARY
        days.append(DayPlan(day, steps, request=Request(steps, at_least, with_surface=True)))
    _within_limit(recipe, recipe.weather, plan, provider, days, missing[missing >= start])
    if store:
        _add_days_without_surface(plan, built, provider)
        _add_incomplete_days(plan, built, provider, recipe.layout.work)
    return plan


def _horizon(recipe: BuildRecipe, provider: Provider) -> tuple[Horizon, str]:
    """Also why the provider cannot be reached, if the forecasts are to go on without it."""
    try:
        return provider.horizon(), ""
    except TryLaterError as error:
        if not recipe.forecast:
            raise
        usual = day_of(clock.now() - USUAL_DELAY) - _HOUR
        return Horizon(due=usual, latest=usual), str(error)


def _turned_final(
    recipe: BuildRecipe, built: Built, plan: Plan, provider: Provider, preliminary: np.ndarray, *, ask: bool
) -> np.ndarray:
    """A build with forecasts may run every hour, so once it has been told no, it waits for the next day."""
    today = str(day_of(clock.now()))
    if not len(preliminary) or built.notes.get("none_final_on") == today:
        return preliminary[:0]
    if recipe.forecast and provider.obstacle():  # which is reported once the forecasts are out
        return preliminary[:0]
    final = preliminary[provider.now_final(preliminary, ask=ask)]
    if recipe.forecast and preliminary[0] < clock.now() - _FINAL_SOONEST and not len(final):
        plan.notes["none_final_on"] = today
    return final


def _add_days_without_surface(plan: Plan, built: Built, provider: Provider) -> None:
    """The 2 m fields that an earlier run could not get are added while the cache holds the pressure levels."""
    store, planned = built.any_store, {day.day: day for day in plan.days}
    assert store
    for day, times in by_day(store.times[store.status > 0]).items():
        times = times[~np.isin(times.astype(int), store.records.day(day).get("with_surface", []))]
        if len(times) and len(times := times[provider.is_cached(times)]):
            entry = planned.setdefault(day, DayPlan(day, only_for_surface=True))
            entry.times = distinct(entry.times, times)
            at_least = entry.request.at_least if entry.request else Status.PRELIMINARY
            entry.request = Request(entry.times, at_least, with_surface=True)
    plan.days = list(planned.values())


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
    for day, times in by_day(store.times[store.status > 0]).items():
        if built.is_incomplete(day) and (paths := provider.cached(day)):
            entry = planned.setdefault(day, DayPlan(day))
            entry.only_for_surface = False
            entry.times, entry.files = (
                np.union1d(entry.times, times),
                file_days_of((WeatherFile(path, scratch) for path in paths), times),
            )
    plan.days = [planned[day] for day in sorted(planned, reverse=True)]
