"""One run of a build recipe, from its plan to its report."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tmgrid.core import period as clock
from tmgrid.core.errors import InputError, TmgridError, TryLaterError
from tmgrid.core.period import day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.sizes import counted, size_text
from tmgrid.core.source_recipe import RemoteWeather
from tmgrid.core.time_axis import describe_times, distinct
from tmgrid.nightly import tm_models
from tmgrid.nightly.disk_space import estimated_bytes
from tmgrid.nightly.dispatch import Dispatcher
from tmgrid.nightly.forecast_supply import ForecastSupply
from tmgrid.nightly.job import JobSetup
from tmgrid.nightly.plan import Built, DayPlan, Outcome, Plan
from tmgrid.nightly.plan_files import plan_files
from tmgrid.nightly.plan_forecast import ForecastPlan, plan_forecast
from tmgrid.nightly.plan_remote import plan_remote
from tmgrid.nightly.products import NodeHeights, product_for_run
from tmgrid.nightly.publisher import Publisher
from tmgrid.nightly.station_list import station_list
from tmgrid.nightly.supply import Supply, WeatherSupply
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.sources.cache import trim
from tmgrid.sources.download import Deadline
from tmgrid.sources.weather.catalogue import Catalogue
from tmgrid.sources.weather.providers.cds_account import AccountError
from tmgrid.sources.weather.recipe_weather import provider_of
from tmgrid.storage.files import read_json, write_json
from tmgrid.storage.records import Records
from tmgrid.storage.store import Store

log = logging.getLogger(__name__)
_MOST_MESSAGES = 10


@dataclass(frozen=True)
class BuildReport:
    """What a build did. Its `problems` are what it could not get, and the next run tries again."""

    directory: Path
    days_changed: int = 0
    download_bytes: int = 0  # as planned
    problems: list[str] = field(default_factory=list)


class RunOptions(NamedTuple):
    scheduler: str | None
    refit: bool
    progress: Callable[[int, int], None]


def _brief(messages: list[str]) -> list[str]:
    unique = list(dict.fromkeys(messages))
    more = len(unique) - _MOST_MESSAGES
    return unique[:_MOST_MESSAGES] + [f"and {more} more"] * (more > 0)


class Run:
    """Making one plans it, and `execute` carries the plan out. A dry run writes nothing.

    With `only_days`, the weather is asked for those alone.
    """

    def __init__(
        self,
        recipe: BuildRecipe,
        stores: Sequence[Store | None],
        station_records: Records | None = None,
        *,
        dry_run: bool,
        only_days: np.ndarray | None = None,
    ) -> None:
        layout = recipe.layout
        self._recipe, self._provider = recipe, provider_of(recipe)
        self._deadline = time.monotonic() + (recipe.deadline.total_seconds() if recipe.deadline else math.inf)
        self._stations = station_list(recipe, with_gnss=not dry_run)
        digest = "" if dry_run and recipe.accuracy else self._stations.digest
        self._built = Built(stores, station_records or Records(layout.stations), digest, read_json(layout.notes))
        self._catalogue = Catalogue()
        self._available_models: list[tm_models.GridModel] | None = None
        self._model_problems: list[str] = []
        self._lacks_account = False
        if only_days is not None and not len(only_days):
            self.plan = Plan()
        elif self._provider:
            self.plan = plan_remote(recipe, self._built, self._provider, dry_run=dry_run)
        elif recipe.weather:
            self.plan, self._catalogue = plan_files(recipe, self._built, None if dry_run else layout.work)
        else:
            self.plan = Plan()
        self._forecast: ForecastPlan | None = None
        self._expected = self.plan.expected
        if only_days is not None:
            self.plan = self.plan.limited_to(only_days)
        elif recipe.forecast:
            self._forecast = plan_forecast(recipe, self._built, self.plan, Deadline(self._deadline))
        self._outcome = Outcome(problems=[*self.plan.problems, *self._stations.problems], errors=self.plan.errors)

    @property
    def _download(self) -> int:
        return self.plan.download + self.plan.forecast_download

    def announce(self) -> None:
        recipe, plan = self._recipe, self.plan
        times = distinct(plan.forecast_times, *(day.times for day in plan.days if not day.only_for_surface))
        if not len(times):
            log.info("%s: no new weather", recipe.name)
            return
        stored = size_text(
            estimated_bytes(recipe, times[self._built.status_at(times) == 0], self._stations.heights.size)
        )
        work = f"{counted(len(times), 'step')} to build ({describe_times(times, plan.step)})"
        download = f"{size_text(self._download)} to download and " if self._download else ""
        log.info("%s: %s; about %s%s to store", recipe.name, work, download, stored)

    def _days_lacking(self, publisher: Publisher, models: list[tm_models.GridModel]) -> set[np.datetime64]:
        """The stored days without these models' current values."""
        digests = {model.variable: model.digest for model in models}
        return {
            day
            for product in publisher.products
            for day in (product.store.days() if models else [])
            if not digests.items() <= product.store.records.day(day).get("models", {}).items()
        }

    def _dispatch(
        self,
        publisher: Publisher,
        days: list[DayPlan],
        supply: Supply,
        options: RunOptions,
    ) -> None:
        steps = [*(day.times for day in days), *(product.store.times for product in publisher.products)]
        setup = JobSetup(
            layout=self._recipe.layout,
            products=publisher.products,
            models=self._models(),
            constants=REFRACTIVITY[self._recipe.constants],
            stations=self._stations.heights,
            newest=np.concatenate(steps).max(),
            deadline=time.time() + self._deadline - time.monotonic(),
        )
        Dispatcher(setup, publisher, supply, self._outcome).run(days, options.scheduler, options.progress)

    def _models(self) -> list[tm_models.GridModel]:
        if self._available_models is None:
            self._available_models, self._model_problems = tm_models.available(self._recipe)
        return self._available_models

    def _build_days(self, publisher: Publisher, days: list[DayPlan], options: RunOptions) -> bool:
        """Build these days, and fill in the models wherever they are lacking. Returns whether there was work."""
        unplanned = self._days_lacking(publisher, self._models()) - {day.day for day in days}
        days = days + [DayPlan(day) for day in sorted(unplanned, reverse=True)]
        if days:
            supply = WeatherSupply(self._provider, self._recipe.layout.work, self._outcome, self._deadline)
            self._dispatch(publisher, days, supply, options)
        return bool(days)

    def _build_forecasts(self, publisher: Publisher, times: np.ndarray, options: RunOptions) -> bool:
        """Fill or improve whichever of these steps a forecast can. Returns whether there was work."""
        assert self._forecast
        self._expected = distinct(self._expected, times)
        if days := self._forecast.days(publisher.built, times):
            publisher.credit(self._forecast.source.attribution)
            cache_size = self._recipe.cache.max_size
            supply = ForecastSupply(self._forecast, publisher.built, self._outcome, self._deadline, cache_size)
            self._dispatch(publisher, days, supply, options)
        return bool(days)

    def _build_with_forecasts(self, publisher: Publisher, forecast: ForecastPlan, options: RunOptions) -> None:
        """The present and the days ahead come first, since ERA5 may wait in a queue for hours, or need a key."""
        recent = forecast.times[forecast.times > self.plan.weather_end]
        if not self._built.any_store:  # a newcomer's first map takes one step
            self._build_forecasts(publisher, recent[recent <= clock.now()][-1:], options)
            self._show(publisher)
        if self._build_forecasts(publisher, recent, options) and self.plan.days:
            self._show(publisher)
        try:
            self._build_days(publisher, self.plan.days, options)
        except AccountError as error:
            self._outcome.errors.append(str(error))
            self._lacks_account = True
        else:
            self._build_forecasts(publisher, forecast.gaps(publisher.built, self.plan), options)

    def _show(self, publisher: Publisher) -> None:
        if self._outcome.changed:
            publisher.export_latest()
            publisher.write_index()

    def _failed_days(self) -> dict[np.datetime64, str]:
        """The provider's usual delay is no problem, so only days that should be there count."""
        expected, failed = self.plan.expected, self._outcome.fetch_problems
        return {day: text for day, text in failed.items() if len(expected) and day <= day_of(expected[-1])}

    def _holes(self, publisher: Publisher) -> list[str]:
        expected, problems = self._expected, list(self._failed_days().values())
        holes = expected[np.any([product.store.status_at(expected) == 0 for product in publisher.products], axis=0)]
        if not len(holes):
            return problems
        if (
            len(held_as_nan := np.intersect1d(holes, self._catalogue.complete_times()))
            and time.monotonic() < self._deadline
        ):
            problems.append(f"{self._catalogue.holders(held_as_nan)}: some steps are NaN or impossible in the region")
        return [f"{counted(len(holes), 'step')} missing: {describe_times(holes, self.plan.step)}", *problems]

    def _open(self) -> tuple[Publisher, list[NodeHeights]]:
        """Every refusal comes before any store is touched."""
        recipe, plan, grids = self._recipe, self.plan, list(zip(self._recipe.grids, self._built.stores))
        if plan.refusal:
            raise TmgridError(plan.refusal)
        if plan.first is None and None in self._built.stores:
            raise TryLaterError(f"{recipe.path}: the source has no step of the recipe's time yet")
        terrains = [NodeHeights(recipe, *pair) for pair in grids]
        products = [product_for_run(recipe, *pair, terrain, plan) for pair, terrain in zip(grids, terrains)]
        if plan.notes:
            write_json(recipe.layout.notes, self._built.notes | plan.notes, recipe.layout.work)
        return Publisher(products, self._built), terrains

    def _derive(self, publisher: Publisher, options: RunOptions) -> None:
        """What may take long or fail, and so waits until Tm is published."""
        recipe, outcome, deadline = self._recipe, self._outcome, self._deadline
        if recipe.tm_models and time.monotonic() < deadline:
            outcome.problems += tm_models.train_pending(recipe, deadline)
            self._available_models = None  # more may have been trained
            if self._build_days(publisher, [], options):
                publisher.export_everything()
            outcome.problems += tm_models.write_monthly_reports(recipe)
        if recipe.accuracy:
            from tmgrid.accuracy import Downloads, update_accuracy

            lacking = [*self.plan.problems, *self._stations.problems, *map(str, self._failed_days())]
            downloads = None
            if self._provider and isinstance(recipe.weather, RemoteWeather):
                downloads = Downloads(self._provider, recipe.weather.max_download - self.plan.download)
            outcome.problems += update_accuracy(
                recipe, refit=options.refit, deadline=deadline, lacking=lacking, downloads=downloads
            )

    def execute(self, options: RunOptions) -> BuildReport:
        (publisher, terrains), outcome = self._open(), self._outcome
        if self._forecast:
            self._build_with_forecasts(publisher, self._forecast, options)
        else:
            self._build_days(publisher, self.plan.days, options)
        if all(product.store.status.any() for product in publisher.products):
            for terrain in terrains:
                terrain.remember()
            publisher.export_everything()
            if outcome.changed and (self._recipe.tm_models or self._recipe.accuracy):  # which may take long
                publisher.write_index()
            if not self._lacks_account:
                self._derive(publisher, options)
        trim(self._recipe.cache.max_size)
        problems = _brief(self._holes(publisher) + outcome.problems + self._model_problems)
        if outcome.errors:
            raise InputError("\n".join(_brief(outcome.errors) + _brief(outcome.problems)))
        return BuildReport(self._recipe.layout.directory, len(outcome.changed), self._download, problems)

    def republish(self, options: RunOptions, *, derive: bool) -> list[str]:
        """Build the planned days and make the exports, after mending. Returns what went wrong."""
        (publisher, _), outcome = self._open(), self._outcome
        self._build_days(publisher, self.plan.days, options)
        publisher.export_everything()
        if derive:
            self._derive(publisher, options)
        return _brief([*outcome.fetch_problems.values(), *outcome.errors, *outcome.problems, *self._model_problems])

    def rehearse(self) -> BuildReport:
        self.announce()
        obstacle = self._provider.obstacle() if self._provider and self.plan.download else ""
        for message in _brief([*self.plan.errors, *self.plan.problems, *filter(None, [self.plan.refusal, obstacle])]):
            log.warning("%s", message)
        return BuildReport(self._recipe.layout.directory, download_bytes=self._download)
