"""What a benchmark is, and how it is measured."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.memory import PeakMemory

# A function that does the work once. It may return the seconds that count, if not all of its own time does.
Work = Callable[[], object]


@dataclass
class Case:
    """Tmgrid beside a peer or a stated baseline. The goal is a ratio (`faster`), a time (`within`), or both."""

    name: str
    ours: Work
    peer_name: str = ""
    peer: Work | None = None
    faster: float | None = None
    within: float | None = None
    tenfold: Work | None = None  # the same job on ten times the input
    repeats: int = 3  # the best counts
    slow: bool = False  # runs only with --slow
    prepare: Work | None = None  # untimed, and only if the case runs
    note: str = ""  # such as how far the values are from the peer's


class Seconds(float):
    """Returned by work that timed itself."""


def command(*arguments: object) -> Work:
    """Work that runs the command line in a new process."""
    return lambda: python("-m", "tmgrid", *arguments)


def python(*arguments: object, executable: str = sys.executable) -> str:
    done = subprocess.run([executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def seconds(work: Work) -> float:
    start = time.perf_counter()
    result = work()
    return result if isinstance(result, Seconds) else time.perf_counter() - start


def measure(work: Work, repeats: int) -> tuple[float, int]:
    """The best time, and the peak memory in bytes that the work added, child processes included."""
    with PeakMemory() as memory:
        best = min(seconds(work) for _ in range(repeats))
    return best, memory.peak
