"""What a benchmark is, and how it is measured."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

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
    tenth: Work | None = None  # or, where that would take too long, on a tenth of it
    repeats: int = 3  # the median counts
    warm: bool = False  # each side first runs once, untimed
    megabytes: float | None = None  # a goal for the memory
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


def scaled(work: Work, factor: float) -> Work:
    """The time of a job of which `work` is an even part."""
    return lambda: Seconds(factor * seconds(work))


def _typical(work: Work) -> float:
    """Quick work runs again and again, so that one hiccup does not decide its time."""
    end, times = time.perf_counter() + 0.3, [seconds(work)]
    while time.perf_counter() < end:
        times.append(seconds(work))
    return median(times)


class Measured(NamedTuple):
    """Median times in seconds, and the peak memory in bytes that ours added, child processes included."""

    memory: int
    ours: float
    peer: float | None
    growth: float | None


def measure(case: Case) -> Measured:
    """The sides take turns, so that a slow spell of the machine falls on all of them."""
    sides = {side: work for side in ("ours", "peer", "tenfold", "tenth") if (work := getattr(case, side))}
    times: dict[str, list[float]] = {side: [] for side in sides}
    for work in sides.values() if case.warm else []:
        work()
    with PeakMemory() as memory:
        times["ours"].append(_typical(case.ours))
    for side in ([*sides] * case.repeats)[1:]:
        times[side].append(_typical(sides[side]))
    typical = {side: median(each) for side, each in times.items()}
    sizes = [typical[side] for side in ("tenth", "ours", "tenfold") if side in typical]
    return Measured(memory.peak, typical["ours"], typical.get("peer"), sizes[1] / sizes[0] if len(sizes) > 1 else None)
