"""Running work on Dask's threads, whatever scheduler the caller has made the default."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import dask.config
import dask.system
import dask.threaded

Result = TypeVar("Result")

_this_thread = threading.local()


@contextmanager
def serially() -> Iterator[None]:
    """For a thread that is one of several workers already, so that it starts no threads of its own."""
    before, _this_thread.serial = _is_serial(), True
    try:
        yield
    finally:
        _this_thread.serial = before


def _is_serial() -> bool:
    return getattr(_this_thread, "serial", False)


def thread_count() -> int:
    return int(dask.config.get("num_workers", None) or dask.system.CPU_COUNT)


def scheduler() -> str:
    return "synchronous" if _is_serial() else "threads"


def computed(lazy: Any) -> Any:
    """An array or dataset, in memory."""
    return lazy.compute(scheduler=scheduler()) if dask.is_dask_collection(lazy) else lazy


def run_all(tasks: Sequence[Callable[[], Result]], *, are_large: bool = False) -> list[Result]:
    """The tasks' results, in order. Large tasks run one at a time, to save memory, and may use the threads."""
    if len(tasks) < 2 or are_large or _is_serial():
        return [task() for task in tasks]
    failures: list[Exception] = []

    def guarded(task: Callable[[], Result]) -> Result | None:
        """Dask would raise at once, while other tasks still wrote files that the caller is about to clear away."""
        try:
            with serially():
                return None if failures else task()
        except Exception as error:
            failures.append(error)
            return None

    graph = {f"task-{number}": (partial(guarded, task),) for number, task in enumerate(tasks)}
    results = dask.threaded.get(graph, list(graph))
    if failures:
        raise failures[0]
    return list(results)
