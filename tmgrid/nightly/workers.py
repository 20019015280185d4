"""Running jobs, a few at a time, on this machine's threads or on a Dask cluster."""

import logging
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

from tmgrid.core.errors import TmgridError, TryLaterError
from tmgrid.core.parallel import serially, thread_count
from tmgrid.nightly.job import JobSetup, StagedJob, run_job
from tmgrid.nightly.plan import MOST_DAYS_IN_JOB, DayPlan

_VALUES_IN_FLIGHT = 400 * 2**20  # bytes
_SMALL_JOB = 32 * 2**20  # bytes of values; days that are smaller share a job, and so a commit


class Workers(NamedTuple):
    submit: Callable[[list[DayPlan]], Future[StagedJob]]
    width: int  # jobs in flight
    days_in_job: int  # where no file ties more together


def _run_on_worker(setup: JobSetup, days: list[DayPlan]) -> StagedJob:
    if not setup.layout.work.is_dir():
        raise TmgridError(f"{setup.layout.directory}: a worker cannot see it; a cluster needs a shared file system")
    with serially():
        return run_job(setup, days)


@contextmanager
def _cluster(setup: JobSetup, address: str) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise TmgridError("--scheduler needs Dask's cluster package: pip install distributed") from None
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = Client(address, set_as_default=False, timeout=20)
    except (OSError, ValueError) as error:
        raise TryLaterError(f"no Dask scheduler answers at {address}: {error}") from error
    with client, client.get_executor(pure=False) as executor:
        width = 2 * max(sum(client.nthreads().values()), 1)
        yield Workers(lambda days: executor.submit(_run_on_worker, setup, days), width, 1)


@contextmanager
def workers_for(setup: JobSetup, address: str | None) -> Iterator[Workers]:
    if address:
        with _cluster(setup, address) as workers:
            yield workers
        return
    # A second day keeps the threads busy while the first is written.
    width = max(1, min(_VALUES_IN_FLIGHT // setup.day_bytes, 2 + thread_count() // 8))
    days_in_job = min(max(_SMALL_JOB // setup.day_bytes, 1), MOST_DAYS_IN_JOB)
    executor, turn = ThreadPoolExecutor(width), threading.Semaphore(max(1, width - 1))
    try:
        yield Workers(lambda days: executor.submit(run_job, setup, days, turn), width, days_in_job)
    finally:
        executor.shutdown(cancel_futures=True)


def completed(workers: Workers, jobs: Iterable[list[DayPlan]]) -> Generator[StagedJob]:
    """Each job as it ends. `jobs` may wait for downloads, so a thread of its own feeds the workers."""
    ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
    room, stopped = threading.Semaphore(workers.width + 1), threading.Event()

    def feed() -> None:
        count, failure = 0, None
        try:
            for job in jobs:
                room.acquire()
                if stopped.is_set():
                    break
                workers.submit(job).add_done_callback(ended.put)
                count += 1
        except Exception as error:
            failure = error
        ended.put((count, failure))

    threading.Thread(target=feed, daemon=True).start()
    seen, total, failure = 0, None, None
    try:
        while seen != total:
            if isinstance(item := ended.get(), tuple):
                total, failure = item
            else:
                seen += 1
                room.release()
                yield item.result()
    finally:
        stopped.set()
        room.release()
    if failure:  # after the days that were under way have been published
        raise failure
