"""Running small tasks in threads. In a build they are Dask's, which all days in flight share."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import TypeVar

Result = TypeVar("Result")
FEW_THREADS = min(os.cpu_count() or 1, 4)  # for pools other than Dask's
_this_thread = threading.local()


def run_serially_in_this_thread() -> None:
    """For threads that already are a pool's workers: waiting there for the same pool would never end."""
    _this_thread.serial = True


def thread_count() -> int:
    import dask.config
    import dask.system

    return int(dask.config.get("num_workers", None) or dask.system.CPU_COUNT)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), "tmgrid", initializer=run_serially_in_this_thread)


if hasattr(os, "register_at_fork"):  # threads do not survive a fork
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run_all(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    if len(tasks) < 2 or getattr(_this_thread, "serial", False):
        return [task() for task in tasks]
    import dask.threaded

    failures: list[Exception] = []

    def guarded(task: Callable[[], Result]) -> Result | None:
        """Dask would raise at once, while other tasks still wrote files that the caller is about to clear away."""
        try:
            return None if failures else task()
        except Exception as error:
            failures.append(error)
            return None

    graph = {f"task-{number}": (partial(guarded, task),) for number, task in enumerate(tasks)}
    results = dask.threaded.get(graph, list(graph), pool=_pool())
    if failures:
        raise failures[0]
    return list(results)


def results_in_order(tasks: Iterable[tuple[Callable[[], Result], bool]]) -> Iterator[Result]:
    """Tasks that are marked true run a few ahead, on threads of their own: importing Dask would cost more."""
    waiting: deque[Callable[[], Result]] = deque()
    with ThreadPoolExecutor(FEW_THREADS) as pool:
        for task, threaded in tasks:
            waiting.append(pool.submit(task).result if threaded and waiting else task)  # a lone one needs none
            while len(waiting) > (FEW_THREADS if threaded else 0):
                yield waiting.popleft()()
        yield from (result() for result in waiting)


class MemoryBudget:
    """Holds a task back until its bytes fit. One that is larger than the whole budget runs alone."""

    def __init__(self, size: int) -> None:
        self._size, self._used, self._changed = size, 0, threading.Condition()

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._used or self._used + size <= self._size)
            self._used += size
        try:
            yield
        finally:
            with self._changed:
                self._used -= size
                self._changed.notify_all()
