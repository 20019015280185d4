"""Running jobs, a few at a time, on this machine's threads or on a Dask cluster."""

import logging
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

from tmgrid.core.errors import TmgridError, TryLaterError
from tmgrid.core.parallel import run_serially_in_this_thread, thread_count
from tmgrid.nightly.job import Blueprint, DayTask, StagedJob, run_job

_VALUES_IN_FLIGHT = 400 * 2**20  # bytes


class Workers(NamedTuple):
    submit: Callable[[list[DayTask]], Future[StagedJob]]
    width: int  # jobs in flight
    days_in_job: int  # where no file ties more together


def _run_on_worker(blueprint: Blueprint, tasks: list[DayTask]) -> StagedJob:
    if not blueprint.layout.work.is_dir():
        raise TmgridError(f"{blueprint.layout.directory}: a worker cannot see it; a cluster needs a shared file system")
    run_serially_in_this_thread()
    return run_job(blueprint, tasks)


@contextmanager
def _cluster(blueprint: Blueprint, address: str) -> Iterator[Workers]:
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
        yield Workers(lambda tasks: executor.submit(_run_on_worker, blueprint, tasks), width, 1)


@contextmanager
def workers_for(blueprint: Blueprint, address: str | None) -> Iterator[Workers]:
    if address:
        with _cluster(blueprint, address) as workers:
            yield workers
        return
    # A second day keeps the threads busy while the first is written.
    width = max(1, min(_VALUES_IN_FLIGHT // blueprint.day_bytes, 2 + thread_count() // 8))
    executor = ThreadPoolExecutor(width)
    try:
        yield Workers(lambda tasks: executor.submit(run_job, blueprint, tasks), width, blueprint.days_at_once)
    finally:
        executor.shutdown(cancel_futures=True)


def completed(workers: Workers, jobs: Iterable[list[DayTask]]) -> Generator[StagedJob]:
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
