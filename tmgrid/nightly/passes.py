"""A pass over some days: fetch, integrate on the workers, and commit each as it is ready."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import numpy as np

from tmgrid.core.period import day_of
from tmgrid.nightly.executor import completed, workers_for
from tmgrid.nightly.job import MOST_DAYS_IN_JOB, Blueprint, DayTask, StagedDay
from tmgrid.nightly.plan import DayPlan, Outcome
from tmgrid.nightly.plan_remote import offers_of
from tmgrid.nightly.publisher import Publisher
from tmgrid.sources.weather.providers.provider import Delivery, Provider

_JOB_INPUT_BYTES = 128 * 2**20  # so that a small region cut from large files is still committed often


def _joins(job: list[DayPlan], day: DayPlan, days_in_job: int) -> bool:
    """Days share a job if they share a ZIP member or a chunk, or if they are small."""
    if {offer.file for offer in day.offers if offer.together} & {offer.file for offer in job[-1].offers}:
        return len(job) < MOST_DAYS_IN_JOB
    added = {offer.file for each in (*job, day) for offer in each.offers} - {offer.file for offer in job[0].offers}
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
class Pass:
    blueprint: Blueprint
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
                    paths = dict.fromkeys([*delivery.paths, *(o.file.path for o in day.offers if o.file.path.exists())])
                    yield [dataclasses.replace(day, offers=offers_of(list(paths), day.times))]

    def _jobs(self, days: Sequence[DayPlan], days_in_job: int) -> Iterator[list[DayTask]]:
        for jobs in self._fetched(days), _grouped([day for day in days if not day.request], days_in_job):
            for job in jobs:
                yield [DayTask(day, [records.day(day.day) for records in self.publisher.held.records]) for day in job]

    def _release(self, provider: Provider, staged: StagedDay) -> None:
        provider.release(delivery := self._deliveries.pop(staged.plan.day))
        reached = np.min([product.store.status_at(delivery.request.times) for product in self.publisher.products], 0)
        if staged.changes and (problem := provider.discard_unusable(delivery, reached)):
            self.outcome.fetch_problems[staged.plan.day] = problem

    def _account_for(self, staged: StagedDay) -> None:
        if self.provider and staged.plan.day in self._deliveries:
            self._release(self.provider, staged)
        self.outcome.problems += staged.damaged.values()
        self.outcome.errors += [staged.error] if staged.error else []
        if any(change.status is not None for change in staged.changes):
            self.outcome.changed.add(staged.plan.day)

    def run(self, days: Sequence[DayPlan], scheduler: str | None, progress: Callable[[int, int], None]) -> None:
        # A long run shows its first days at once.
        done, early_map = 0, any(day.request for day in days) or len(days) > MOST_DAYS_IN_JOB
        progress(0, len(days))
        with (
            workers_for(self.blueprint, scheduler) as workers,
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
        if done < len(days) and time.time() > self.blueprint.deadline:
            self.outcome.problems.append(f"stopped at the deadline, with {len(days) - done} days left for the next run")
