"""Getting planned days built: fetch their weather, hand them to the workers, and commit each as it is ready."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import numpy as np

from tmgrid.core.errors import DamagedFileError
from tmgrid.core.period import day_of
from tmgrid.nightly.job import JobSetup, StagedDay
from tmgrid.nightly.plan import MOST_DAYS_IN_JOB, DayPlan, Outcome
from tmgrid.nightly.plan_remote import file_days_of
from tmgrid.nightly.publisher import Publisher
from tmgrid.nightly.workers import completed, workers_for
from tmgrid.sources.weather.files import WeatherFile
from tmgrid.sources.weather.providers.provider import Delivery, Provider

_JOB_INPUT_BYTES = 128 * 2**20  # so that a small region cut from large files is still committed often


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
class Dispatcher:
    setup: JobSetup
    publisher: Publisher
    provider: Provider | None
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
                if delivery.paths:
                    self._deliveries[day.day] = delivery
                    cached = [each.file.path for each in day.files if each.file.path.exists()]
                    paths, scratch = dict.fromkeys([*delivery.paths, *cached]), self.setup.layout.work
                    files = [WeatherFile(path, scratch, delivery.scanned.pop(path, None)) for path in paths]
                    yield [dataclasses.replace(day, files=file_days_of(files, day.times))]

    def _jobs(self, days: Sequence[DayPlan], days_in_job: int) -> Iterator[list[DayPlan]]:
        yield from self._fetched(days)
        yield from _grouped([day for day in days if not day.request], days_in_job)

    def _release(self, provider: Provider, staged: StagedDay) -> None:
        provider.release(delivery := self._deliveries.pop(staged.plan.day))
        reached = np.min([product.store.status_at(delivery.request.times) for product in self.publisher.products], 0)
        if staged.grids and (problem := provider.discard_unusable(delivery, reached)):
            self.outcome.fetch_problems[staged.plan.day] = problem

    def _account_for(self, staged: StagedDay) -> None:
        if self.provider and staged.plan.day in self._deliveries:
            self._release(self.provider, staged)
        for fault in staged.faults:
            may_pass = isinstance(fault.cause, DamagedFileError)
            (self.outcome.problems if may_pass else self.outcome.errors).append(str(fault))
        if any(grid.origin is not None for grid in staged.grids):
            self.outcome.changed.add(staged.plan.day)

    def run(self, days: Sequence[DayPlan], scheduler: str | None, progress: Callable[[int, int], None]) -> None:
        # A long run shows its first days at once.
        done, early_map = 0, any(day.request for day in days) or len(days) > MOST_DAYS_IN_JOB
        progress(0, len(days))
        with (
            workers_for(self.setup, scheduler) as workers,
            closing(completed(workers, self._jobs(days, workers.days_in_job))) as jobs,
            ExitStack() as on_leaving,
        ):
            if self.provider:  # or a failed run would go on waiting in the provider's queue
                on_leaving.callback(self.provider.cancel)
            for job in jobs:
                self.publisher.commit(job)
                for staged in job.days:
                    self._account_for(staged)
                    progress(done := done + 1, len(days))
                if early_map and any(staged.plan.day in self.outcome.changed for staged in job.days):
                    self.publisher.export_latest()
                    self.publisher.write_index()
                    early_map = False
        if done < len(days) and time.time() > self.setup.deadline:
            self.outcome.problems.append(f"stopped at the deadline, with {len(days) - done} days left for the next run")
