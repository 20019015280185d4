"""Getting planned days built: fetch their weather, hand them to the workers, and commit each as it is ready."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from tmgrid.nightly.job import JobSetup
from tmgrid.nightly.plan import MOST_DAYS_IN_JOB, DayPlan, Outcome
from tmgrid.nightly.publisher import Publisher
from tmgrid.nightly.supply import Supply
from tmgrid.nightly.workers import completed, workers_for


@dataclass
class Dispatcher:
    setup: JobSetup
    publisher: Publisher
    supply: Supply
    outcome: Outcome

    def run(self, days: Sequence[DayPlan], scheduler: str | None, progress: Callable[[int, int], None]) -> None:
        # A long run shows its first days at once.
        done, early_map = 0, any(day.request for day in days) or len(days) > MOST_DAYS_IN_JOB
        progress(0, len(days))
        with (
            workers_for(self.setup, scheduler) as workers,
            closing(completed(workers, self.supply.jobs(days, workers.days_in_job))) as jobs,
            ExitStack() as on_leaving,
        ):
            on_leaving.callback(self.supply.cancel)  # or a failed run would go on waiting in a provider's queue
            for job in jobs:
                self.publisher.commit(job)
                for staged in job.days:
                    self.supply.finished(staged, self.publisher.built)
                    if any(grid.origin is not None for grid in staged.grids):
                        self.outcome.changed.add(staged.plan.day)
                    progress(done := done + 1, len(days))
                if early_map and any(staged.plan.day in self.outcome.changed for staged in job.days):
                    self.publisher.export_latest()
                    self.publisher.write_index()
                    early_map = False
        if done < len(days) and time.time() > self.setup.deadline:
            self.outcome.problems.append(f"stopped at the deadline, with {len(days) - done} days left for the next run")
