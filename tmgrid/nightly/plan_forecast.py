"""Planning a build's forecasts: every step that the weather lacks, from the shortest lead that is out."""

import datetime as dt
import math
from dataclasses import dataclass, replace

import numpy as np

from tmgrid.core import period as clock
from tmgrid.core.errors import RecipeError, TryLaterError
from tmgrid.core.origin import Status, WeatherModel
from tmgrid.core.period import DAY, MINUTE, Period, day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.sizes import size_text
from tmgrid.core.source_recipe import RemoteWeather
from tmgrid.core.time_axis import by_day, distinct, steps_between
from tmgrid.nightly.plan import Built, DayPlan, Plan, hourly_phase, made_good_since
from tmgrid.sources.download import Deadline, NotFoundError
from tmgrid.sources.weather.providers.centre import BETWEEN_RUNS, latest_start
from tmgrid.sources.weather.providers.forecasts import Forecasts
from tmgrid.sources.weather.providers.holdings import HOUR
from tmgrid.sources.weather.providers.run_files import BARE
from tmgrid.sources.weather.selection import check_span

MOST_ABSENT_RUNS = 12  # in a row, before older ones are taken to be absent too
MOST_FAILED_RUNS = 3  # in a row, before the rest are left to the next build
_FROM_TODAY = Period(start=dt.timedelta(days=-1))


def leads_to_beat(built: Built, times: np.ndarray) -> np.ndarray:
    """For each step, the lead in hours below which a forecast is better than what some grid holds."""
    leads = np.full(len(times), -math.inf)
    for store in built.stores:
        if store is None:
            return np.full(len(times), math.inf)
        origin = store.origin_at(times)
        is_forecast = origin["status"] == Status.FORECAST
        held = np.select([is_forecast, origin["status"] == Status.MISSING], [origin["lead"], math.inf], -math.inf)
        for day in distinct(day_of(times[is_forecast])):
            sources = store.records.day(day).get("sources", {})
            bare = [minute for name, minutes in sources.items() if BARE in name for minute in minutes]
            held[np.isin(times.astype(int), bare)] += 1  # so that the same run may add its 2 m fields
        leads = np.maximum(leads, held)
    return leads


@dataclass(frozen=True)
class ForecastPlan:
    source: Forecasts
    times: np.ndarray  # the steps that forecasts fill wherever the weather lacks them
    spare: np.ndarray  # later steps, fetched with a run so that builds within its six hours download nothing
    newest_run: np.datetime64
    behind_provider: bool  # whether the weather is downloaded too

    def best_runs(self, times: np.ndarray) -> np.ndarray:
        return np.minimum(latest_start(times), self.newest_run)

    def wanted(self, built: Built, times: np.ndarray) -> np.ndarray:
        """Those of some steps that a forecast may fill or improve."""
        shortest = ((times - self.best_runs(times)) / HOUR).astype(np.float32)
        return times[shortest < leads_to_beat(built, times)]

    def with_spare(self, run: np.datetime64, times: np.ndarray) -> np.ndarray:
        if times[-1] < self.times[-1]:
            return times
        return np.concatenate([times, self.spare[self.spare <= run + self.source.last_lead * HOUR]])

    def download_size(self, times: np.ndarray) -> int:
        runs, starts = np.unique(self.best_runs(times), return_index=True)
        of_runs = zip(runs, np.split(times, starts[1:]))
        return sum(self.source.download_size(run, self.with_spare(run, steps)) for run, steps in of_runs)

    def gaps(self, built: Built, plan: Plan) -> np.ndarray:
        """The steps within the weather's reach. A provider fetches backwards, and is left those before its first."""
        times = self.times[self.times <= plan.weather_end]
        if not (self.behind_provider and len(plan.expected)):
            return times
        since = min([plan.expected[-1], *times[built.status_at(times) != Status.MISSING][:1]])
        return times[times >= since]

    def days(self, built: Built, times: np.ndarray) -> list[DayPlan]:
        """The days on which some of these steps are wanted, the newest first."""
        return [DayPlan(day, steps) for day, steps in reversed(by_day(self.wanted(built, times)).items())]


def _check_one_model(recipe: BuildRecipe, built: Built, source: Forecasts) -> None:
    for store in filter(None, built.stores):
        models = store.origin["weather_model"][store.status == Status.FORECAST]
        if len(others := models[models != source.centre.model]):
            raise RecipeError(
                f"{recipe.path}: the forecast is {source.settings.source}, but {store.path} holds forecasts from "
                f"{WeatherModel(others[0]).name.lower()}, and one product uses one forecast model. Nothing was "
                "changed. Restore the recipe, or build into another folder with output.directory or --output."
            )


def _steps(recipe: BuildRecipe, built: Built, plan: Plan, ahead: np.datetime64) -> np.ndarray:
    """The steps of the period that forecasts reach. With an open end, they join up with all that is stored."""
    period, store = recipe.time or _FROM_TODAY, built.any_store
    start, end = period.bounds(clock.now())
    if period.end == "latest":
        end = ahead
    elif isinstance(period.end, dt.timedelta) and len(plan.expected):  # counted from the weather's end
        end = plan.expected[-1]
    offered = [*plan.expected[:1], *([] if plan.first is None else [plan.first])]
    start = min(offered) if offered else day_of(min(end, clock.now())) if start is None else start
    if not recipe.weather:
        plan.step = np.timedelta64(period.step, "m") if period.step else store.axis.step if store else HOUR
        start = made_good_since(period, start, built, plan)
    if store and not isinstance(period.end, dt.date):
        start = min(start, *store.times[-1:], *store.times[store.status == Status.FORECAST][:1])
    phase = store.axis.first if store else offered[0] if offered else hourly_phase(period, start)
    check_span(start, min(end, ahead), plan.step)
    return steps_between(start, min(end, ahead), plan.step, phase)


def _newest_stored_run(built: Built) -> np.datetime64 | None:
    store = built.any_store
    if not store or Status.FORECAST not in store.status:
        return None
    last = np.flatnonzero(store.status == Status.FORECAST)[-1]
    return latest_start(store.times[last] - round(60 * float(store.origin["lead"][last])) * MINUTE)


def _newest_run(source: Forecasts, built: Built, top: np.datetime64, plan: Plan, deadline: Deadline) -> np.datetime64:
    """The newest whole run up to `top`. Those that the product has been given already are not asked for."""
    known, failures, absence = _newest_stored_run(built), 0, ""
    for run in top - BETWEEN_RUNS * np.arange(MOST_ABSENT_RUNS):
        try:
            if known is None or run > known:
                source.check_published(run, deadline)
        except NotFoundError as error:
            absence = str(error)
        except TryLaterError as error:
            plan.problems.append(str(error))
            failures += 1
            if failures == MOST_FAILED_RUNS:
                return top if known is None else min(top, known)
        else:
            if absence and top - run >= DAY:
                plan.problems.append(f"{source.settings.source} has no whole run after that of {run}: {absence}")
            return run
    plan.problems.append(f"{source.settings.source} has no whole run from {run} to {top}: {absence}")
    return top if known is None else min(top, known)


def plan_forecast(recipe: BuildRecipe, built: Built, plan: Plan, deadline: Deadline) -> ForecastPlan:
    """Adds what the forecasts need to the plan for the weather."""
    assert recipe.forecast
    source, now = Forecasts(recipe.forecast, recipe.region), clock.now()
    _check_one_model(recipe, built, source)
    times = _steps(recipe, built, plan, now + np.timedelta64(recipe.forecast.ahead, "m"))
    spare = times[:0]
    if len(times) and (recipe.time or _FROM_TODAY).end == "latest":
        spare = np.arange(times[-1] + plan.step, now + source.last_lead * HOUR, plan.step)
    forecast = ForecastPlan(source, times, spare, latest_start(now), isinstance(recipe.weather, RemoteWeather))
    plan.first = times[0] if len(times) else plan.first
    if not len(wanted := forecast.wanted(built, times)):
        return forecast
    if len(wanted := wanted[wanted > plan.weather_end]):
        top = min(forecast.newest_run, latest_start(wanted[-1]))
        forecast = replace(forecast, newest_run=_newest_run(source, built, top, plan, deadline))
    plan.forecast_times = forecast.wanted(built, wanted)
    size, limit = forecast.download_size(plan.forecast_times), recipe.forecast.max_download
    if size > limit and not built.any_store:
        plan.refusal = (
            f"{recipe.path}: this run would download about {size_text(size)} of forecasts, and the limit is "
            f"{size_text(limit)}. Shorten the period, with --start and --end if you like, or raise the limit under "
            f"forecast, as in max_download: {size // 10**9 + 1}GB"
        )
    plan.forecast_download = size if plan.refusal else min(size, limit)
    return forecast
