"""Where a build's days get their files: at hand, or from a provider of ERA5."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from tmgrid.core.errors import DamagedFileError
from tmgrid.core.period import day_of
from tmgrid.nightly.job import StagedDay
from tmgrid.nightly.plan import MOST_DAYS_IN_JOB, Built, DayPlan, Outcome
from tmgrid.nightly.plan_remote import file_days_of
from tmgrid.sources.weather.files import WeatherFile
from tmgrid.sources.weather.providers.provider import Delivery, Provider

_JOB_INPUT_BYTES = 128 * 2**20  # so that a small region cut from large files is still committed often


class Supply(Protocol):
    def jobs(self, days: Sequence[DayPlan], days_in_job: int) -> Iterator[list[DayPlan]]:
        """The days that can be had, with their files, each once. It may wait for downloads."""

    def finished(self, staged: StagedDay, built: Built) -> None:
        """A day has been committed, and `built` is what the output now holds."""

    def cancel(self) -> None:
        """From any thread: stop waiting and downloading."""


def _joins(job: list[DayPlan], day: DayPlan, days_in_job: int) -> bool:
    """Days share a job if they share a ZIP member or a chunk, or if they are small."""
    if {each.file for each in day.files if each.together} & {each.file for each in job[-1].files}:
        return len(job) < MOST_DAYS_IN_JOB
    added = {each.file for plan in (*job, day) for each in plan.files} - {each.file for each in job[0].files}
    return len(job) < days_in_job and sum(file.size for file in added) <= _JOB_INPUT_BYTES


def _grouped(days: Sequence[DayPlan], days_in_job: int) -> list[list[DayPlan]]:
    jobs: list[list[DayPlan]] = []
    for day in days:
        if jobs and _joins(jobs[-1], day, days_in_job):
            jobs[-1].append(day)
        else:
            jobs.append([day])
    return jobs


@dataclass
class WeatherSupply:
    provider: Provider | None
    scratch: Path
    outcome: Outcome
    deadline: float  # on `time.monotonic`
    _deliveries: dict[np.datetime64, Delivery] = field(default_factory=dict)

    def _fetched(self, days: Sequence[DayPlan]) -> Iterator[list[DayPlan]]:
        if not (requests := {day.day: day for day in days if day.request}):
            return
        assert self.provider
        wanted = [day.request for day in requests.values() if day.request]
        with closing(self.provider.fetch(wanted, self.deadline)) as fetch:
            for delivery in fetch:
                day = requests[day_of(delivery.request.times[0])]
                if delivery.problem:
                    self.outcome.fetch_problems[day.day] = delivery.problem
                if day.only_for_surface and not len(delivery.with_surface):
                    self.provider.release(delivery)
                elif delivery.paths:
                    self._deliveries[day.day] = delivery
                    cached = [each.file.path for each in day.files if each.file.path.exists()]
                    paths = dict.fromkeys([*delivery.paths, *cached])
                    files = [WeatherFile(path, self.scratch, delivery.scanned.pop(path, None)) for path in paths]
                    file_days = file_days_of(files, day.times)
                    yield [dataclasses.replace(day, files=file_days, with_surface=delivery.with_surface)]

    def jobs(self, days: Sequence[DayPlan], days_in_job: int) -> Iterator[list[DayPlan]]:
        yield from self._fetched(days)
        yield from _grouped([day for day in days if not day.request], days_in_job)

    def finished(self, staged: StagedDay, built: Built) -> None:
        if self.provider and (delivery := self._deliveries.pop(staged.plan.day, None)):
            self.provider.release(delivery)
            reached = np.maximum(built.status_at(delivery.request.times), 0)  # a forecast is not of this delivery
            if staged.grids and (problem := self.provider.discard_unusable(delivery, reached)):
                self.outcome.fetch_problems[staged.plan.day] = problem
        for fault in staged.faults:
            may_pass = isinstance(fault.cause, DamagedFileError)
            (self.outcome.problems if may_pass else self.outcome.errors).append(str(fault))

    def cancel(self) -> None:
        if self.provider:
            self.provider.cancel()
