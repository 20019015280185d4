"""A recipe's source of forecasts: which runs are out, and their steps as files in the cache."""

from __future__ import annotations

import logging
import math
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tmgrid.core import period
from tmgrid.core.errors import TryLaterError
from tmgrid.core.grid import Region
from tmgrid.core.period import DAY
from tmgrid.core.sizes import size_text
from tmgrid.core.source_recipe import Forecast
from tmgrid.sources import cache
from tmgrid.sources.download import Deadline, NotFoundError, service_url
from tmgrid.sources.weather.credits import CREDITS
from tmgrid.sources.weather.providers import nomads
from tmgrid.sources.weather.providers.centre import BETWEEN_RUNS, THREE_HOURS, Step, leads_around
from tmgrid.sources.weather.providers.gfs import GFS, LAST_HOURLY_LEAD
from tmgrid.sources.weather.providers.holdings import HOUR, Box
from tmgrid.sources.weather.providers.ifs import IFS
from tmgrid.sources.weather.providers.mirrors import Mirrors, on_levels
from tmgrid.sources.weather.providers.run_files import RunFile, RunFiles
from tmgrid.storage.files import read_json, write_json
from tmgrid.storage.records import digest

if TYPE_CHECKING:
    from tmgrid.sources.weather.providers.step_downloads import StepDownloads

log = logging.getLogger(__name__)

CENTRES = {"gfs": GFS, "ifs": IFS}
_SETTLED = 2 * DAY  # a run that is absent at this age is looked for only once a day


class LimitReachedError(TryLaterError):
    """This build may download no more."""


def _giving(hour: float, held: dict[int, Path]) -> set[int]:
    """The leads that give an hour of a run, if they are held."""
    choices = (leads_around(hour, spacing) for spacing in (1, THREE_HOURS))
    return next((leads for leads in choices if leads <= held.keys()), set())


class Forecasts:
    """Making one does not touch the network."""

    def __init__(self, settings: Forecast, region: Region) -> None:
        self.settings, self.centre, self._box = settings, CENTRES[settings.source], Box.around(region)
        self.attribution = CREDITS[settings.source]
        self.files = RunFiles(self.centre.model, self._box)
        chosen = settings.url or os.environ.get(f"TMGRID_{settings.source.upper()}_URL")
        roots = [service_url(settings.source, chosen)] if chosen else list(self.centre.mirrors)
        self._mirrors, self._mirrors_fail = Mirrors(self.centre, roots), False
        self._absences = cache.records_dir() / "absent-runs" / digest(settings.source, roots)
        self._layouts: dict[np.datetime64, int | TryLaterError] = {}
        self._nomads = None
        if settings.source == "gfs" and not settings.url and (os.environ.get("TMGRID_NOMADS_URL") or not chosen):
            self._nomads = nomads.Nomads(self.centre, service_url("nomads", nomads.URL), self._box)

    @property
    def last_lead(self) -> int:
        """A run reaches `ahead` until the next is out if it is fetched to this lead, in hours."""
        hours = (np.timedelta64(self.settings.ahead, "m") + BETWEEN_RUNS) / HOUR + self.centre.delay
        return THREE_HOURS * math.ceil(hours / THREE_HOURS)

    @cached_property
    def _downloads(self) -> StepDownloads:
        from tmgrid.sources.weather.providers.step_downloads import StepDownloads

        return StepDownloads(self.centre, self._box, self.files, self._mirrors)

    def _nomads_for(self, run: np.datetime64) -> nomads.Nomads | None:
        """If it is worth asking. For most of the globe, every third hour from a mirror is the smaller download."""
        server = self._nomads
        is_smaller = server and THREE_HOURS * server.step_bytes < self.centre.step_bytes
        return server if server and is_smaller and server.may_have(run) else None

    def _layout_at_mirrors(self, run: np.datetime64, is_due: bool, deadline: Deadline) -> int:
        """A run's files appear one by one, so those of a young run are all looked at, the last first."""
        is_young = period.now() - run < DAY
        leads = range(self.last_lead, -1, -THREE_HOURS) if is_young else [self.last_lead]
        indexes = [self._mirrors.index(Step(run, lead), deadline, is_due=is_due) for lead in leads]
        return indexes[0].layout

    def _find(self, run: np.datetime64, deadline: Deadline) -> int:
        """The mirrors are asked first, since NOMADS wants a pause between requests."""
        is_due, server = bool(period.now() - run > (self.centre.delay + 1) * HOUR), self._nomads_for(run)
        failure = None
        if not (server and self._mirrors_fail):
            try:
                return self._layout_at_mirrors(run, is_due, deadline)
            except TryLaterError as error:
                failure, self._mirrors_fail = error, not isinstance(error, NotFoundError)
                if not (server and (is_due or self._mirrors_fail)):
                    raise
        assert server
        try:
            return server.index(Step(run, self.last_lead), deadline).layout
        except TryLaterError as error:
            server.give_up(error)
            raise (failure if isinstance(failure, NotFoundError) else error) from None

    def _find_unless_settled(self, run: np.datetime64, deadline: Deadline) -> int:
        absences = read_json(self._absences)
        if absences.get("day") != str(period.day_of(period.now())):
            absences = {"day": str(period.day_of(period.now())), "runs": {}}
        if reason := absences["runs"].get(str(run)):
            raise NotFoundError(reason)
        try:
            return self._find(run, deadline)
        except NotFoundError as error:
            if period.now() - run > _SETTLED:
                absences["runs"][str(run)] = str(error)
                with cache.locked() as scratch:
                    write_json(self._absences, absences, scratch)
            raise

    def check_published(self, run: np.datetime64, deadline: Deadline) -> int:
        """Which of its possible addresses a whole run has. Raises `NotFoundError` for one that is not whole yet."""
        if run not in self._layouts:
            try:
                self._layouts[run] = self._find_unless_settled(run, deadline)
            except TryLaterError as error:
                self._layouts[run] = error
        layout = self._layouts[run]
        if isinstance(layout, TryLaterError):
            raise layout
        return layout

    def _lacking(self, run: np.datetime64, times: np.ndarray, spacing: int) -> list[Step]:
        """The steps to download for the times that the cache has neither as they are, nor by interpolation."""
        hours = ((times - run) / HOUR).tolist()
        held, leads = self.files.of_run(run, hours), set[int]()
        for hour in hours:
            if not _giving(hour, held):
                leads |= leads_around(hour, spacing if hour <= LAST_HOURLY_LEAD else THREE_HOURS)
        return [Step(run, lead) for lead in sorted(leads - held.keys())]

    def download_size(self, run: np.datetime64, times: np.ndarray) -> int:
        """The bytes that `fetch` would download, estimated without the network."""
        if server := self._nomads_for(run):
            return len(self._lacking(run, times, 1)) * server.step_bytes
        return len(self._lacking(run, times, THREE_HOURS)) * self.centre.step_bytes

    def _check_room(self, step_bytes: int, deadline: Deadline) -> None:
        if deadline.passed:
            raise LimitReachedError("the run reached its deadline")
        if self._downloads.received + step_bytes > self.settings.max_download:
            raise LimitReachedError(
                f"some forecast steps wait for a later run, to stay within {size_text(self.settings.max_download)}; "
                "max_download under forecast sets that limit"
            )

    def _download(self, run: np.datetime64, times: np.ndarray, deadline: Deadline, held: list[Path]) -> None:
        layout = self.check_published(run, deadline)
        if server := self._nomads_for(run):
            try:
                for step in self._lacking(run, times, 1):
                    self._check_room(server.step_bytes, deadline)
                    held.append(self._downloads.through_nomads(server, step, layout, deadline))
            except LimitReachedError:
                raise
            except TryLaterError as error:
                log.info("%s; turning to the mirrors", error)
                server.give_up(error)
        for step in self._lacking(run, times, THREE_HOURS):
            index = self._mirrors.index(step, deadline, is_due=True)
            self._check_room(index.size([*on_levels(self.centre, set(index.spans)), *self.centre.at_surface]), deadline)
            held.append(self._downloads.from_mirrors(step, deadline))

    def fetch(self, run: np.datetime64, times: np.ndarray, deadline: Deadline) -> list[RunFile]:
        """The files that give all these times from one run. They are in use until `files.release`.

        Raises `NotFoundError` if the run is not wholly published, and otherwise `TryLaterError`.
        """
        hours = ((times - run) / HOUR).tolist()
        in_use = self.files.use(list(self.files.of_run(run, hours).values()))
        try:
            if self._lacking(run, times, 1):
                self._download(run, times, deadline, in_use)
            held = self.files.of_run(run, hours, or_bare=True)
            steps = {held[lead]: Step(run, lead) for hour in hours for lead in sorted(_giving(hour, held))}
            return [self.files.opened(path, steps[path]) for path in self.files.use(list(steps))]
        finally:
            self.files.release(in_use)
