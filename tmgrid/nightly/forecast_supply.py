"""Fetching a build's forecasts, the newest run first. What a run cannot give falls to the run before."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from tmgrid.core.errors import TryLaterError
from tmgrid.core.period import day_of
from tmgrid.core.time_axis import by_day, distinct
from tmgrid.nightly.job import StagedDay
from tmgrid.nightly.plan import Built, DayPlan, Outcome
from tmgrid.nightly.plan_forecast import MOST_ABSENT_RUNS, MOST_FAILED_RUNS, ForecastPlan, leads_to_beat
from tmgrid.sources import cache
from tmgrid.sources.download import Deadline, NotFoundError
from tmgrid.sources.weather.catalogue import FileDay
from tmgrid.sources.weather.providers.centre import BETWEEN_RUNS, LONGEST_LEAD, latest_start
from tmgrid.sources.weather.providers.forecasts import LimitReachedError
from tmgrid.sources.weather.providers.holdings import HOUR
from tmgrid.sources.weather.providers.run_files import RunFile, serves

log = logging.getLogger(__name__)


class ForecastSupply:
    def __init__(self, plan: ForecastPlan, built: Built, outcome: Outcome, deadline: float, cache_size: int) -> None:
        self._plan, self._files, self._built = plan, plan.source.files, built
        self._outcome, self._deadline, self._cache_size = outcome, Deadline(deadline), cache_size
        # By day and then by run, the steps that have been fetched, and their files.
        self._fetched: dict[np.datetime64, dict[np.datetime64, tuple[np.ndarray, list[RunFile]]]] = defaultdict(dict)

    def _fetch(self, run: np.datetime64, times: np.ndarray) -> None:
        files = self._plan.source.fetch(run, self._plan.with_spare(run, times), self._deadline)
        for day, steps in by_day(times).items():
            of_day = [file for file in files if serves(file.step, day)]
            self._files.use([file.path for file in of_day])
            self._fetched[day][run] = steps, of_day
        self._files.release([file.path for file in files])
        if files:
            self._files.drop_superseded([file.step for file in files])

    def _fetch_in_turn(self, times: np.ndarray) -> Iterator[np.ndarray]:
        """After each run, the steps that an older one may still improve."""
        to_beat = np.minimum(leads_to_beat(self._built, times), LONGEST_LEAD)
        earliest_useful = times - to_beat * 60 * np.timedelta64(1, "m")
        run, absent, failed = self._plan.newest_run, 0, 0
        while len(times) and absent < MOST_ABSENT_RUNS and failed < MOST_FAILED_RUNS:
            run = min(run, latest_start(times[-1]))
            is_open = run > earliest_useful
            is_covered = is_open & (times >= run)
            try:
                if is_covered.any():
                    self._fetch(run, times[is_covered])
                    is_open, absent, failed = is_open & ~is_covered, 0, 0
            except NotFoundError as error:
                absent += 1
                if absent == MOST_ABSENT_RUNS:
                    self._outcome.problems.append(f"older forecasts were not looked for: {error}")
                log.debug("passing over the run of %s: %s", run, error)
            except TryLaterError as error:
                failed = MOST_FAILED_RUNS if isinstance(error, LimitReachedError) else failed + 1
                self._outcome.problems.append(str(error))
            times, earliest_useful, run = times[is_open], earliest_useful[is_open], run - BETWEEN_RUNS
            yield times
        yield times[:0]

    def _job(self, day: np.datetime64) -> list[DayPlan]:
        times = distinct(*(steps for steps, _ in self._fetched[day].values()))
        files = [file for _, of_run in self._fetched[day].values() for file in of_run]
        minutes = [[int(file.step.time.astype(int))] for file in files]
        file_days = [FileDay(file, held, False, file.stamp) for file, held in zip(files, minutes)]
        return [DayPlan(day, times, file_days, is_forecast=True)]

    def jobs(self, days: Sequence[DayPlan], days_in_job: int) -> Iterator[list[DayPlan]]:
        waiting = [day.day for day in days]
        for times in self._fetch_in_turn(distinct(*(day.times for day in days))):
            settled = [day for day in waiting if day not in day_of(times)]
            waiting = [day for day in waiting if day not in settled]
            yield from (self._job(day) for day in settled if day in self._fetched)

    def finished(self, staged: StagedDay, built: Built) -> None:
        """Only integration shows that a file's values are damaged or impossible."""
        for run, (times, files) in self._fetched.pop(staged.plan.day).items():
            paths = [file.path for file in files]
            self._files.release(paths)
            if staged.grids and (leads_to_beat(built, times) > (times - run + 2 * HOUR) / HOUR).any():
                cache.discard(paths)
                name = self._plan.source.settings.source
                self._outcome.problems.append(
                    f"the download of {name}'s run of {run} is unusable; the next run will ask for it again"
                )
        self._outcome.problems += map(str, staged.faults)
        cache.trim(self._cache_size)

    def cancel(self) -> None:
        self._deadline.cancel()
