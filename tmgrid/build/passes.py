"""A pass over some days: fetch, integrate on the workers, and commit each as it is ready."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import numpy as np

from tmgrid.build.executor import completed, workers_for
from tmgrid.build.job import Blueprint, DayTask
from tmgrid.build.plan import DayPlan, Outcome
from tmgrid.build.plan_remote import offers_of
from tmgrid.build.publisher import Publisher
from tmgrid.core.period import DAY, day_of
from tmgrid.sources.weather.provider import Delivery, Provider

_MOST_DAYS_IN_JOB = 31


def _grouped(days: Sequence[DayPlan]) -> list[list[DayPlan]]:
    """A day to a job, except where days share a ZIP member or a chunk."""
    jobs: list[list[DayPlan]] = []
    for day in days:
        shared = {offer.file for offer in day.offers if offer.together}
        if jobs and len(jobs[-1]) < _MOST_DAYS_IN_JOB and shared & {offer.file for offer in jobs[-1][-1].offers}:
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
    _deliveries: dict[np.datetime64, Delivery] = field(default_factory=dict)

    def _fetched(self, days: Sequence[DayPlan]) -> Iterator[list[DayPlan]]:
        if not (requests := {day.day: day for day in days if day.request}):
            return
        assert self.provider
        deadline = time.monotonic() + self.blueprint.deadline - time.time()
        with closing(self.provider.fetch([day.request for day in requests.values() if day.request], deadline)) as fetch:
            for delivery in fetch:
                day = requests[day_of(delivery.request.times[0])]
                if delivery.problem:
                    self.outcome.fetch_problems[day.day] = delivery.problem
                if delivery.paths:
                    self._deliveries[day.day] = delivery
                    paths = dict.fromkeys([*delivery.paths, *(o.file.path for o in day.offers if o.file.path.exists())])
                    yield [dataclasses.replace(day, offers=offers_of(list(paths), day.times))]

    def _jobs(self, days: Sequence[DayPlan]) -> Iterator[list[DayTask]]:
        for jobs in self._fetched(days), _grouped([day for day in days if not day.request]):
            for job in jobs:
                yield [DayTask(day, [records.day(day.day) for records in self.publisher.held.records]) for day in job]

    def run(self, days: Sequence[DayPlan], scheduler: str | None, progress: Callable[[int, int], None]) -> None:
        outcome, done, early_map = self.outcome, 0, any(day.request for day in days) or len(days) > _MOST_DAYS_IN_JOB
        steps_per_day = int(DAY // self.blueprint.products[0].store.axis.step)
        progress(0, len(days))
        with (
            workers_for(self.blueprint, scheduler, steps_per_day) as workers,
            closing(completed(workers, self._jobs(days))) as staged_days,
            ExitStack() as on_leaving,
        ):
            if self.provider:  # or a failed run would go on waiting in the provider's queue
                on_leaving.callback(self.provider.cancel)
            for staged in staged_days:
                if staged.folder:
                    self.publisher.commit(staged)
                if self.provider and staged.plan.day in self._deliveries:
                    self.provider.release(self._deliveries.pop(staged.plan.day))
                outcome.problems += staged.damaged.values()
                outcome.errors += [staged.error] if staged.error else []
                progress(done := done + 1, len(days))
                if any(change.status is not None for change in staged.changes):
                    outcome.changed.add(staged.plan.day)
                    if early_map:
                        self.publisher.export_latest()
                        self.publisher.write_index()
                        early_map = False
        if done < len(days) and time.time() > self.blueprint.deadline:
            outcome.problems.append(f"stopped at the deadline, with {len(days) - done} days left for the next run")
