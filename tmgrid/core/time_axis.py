"""A product's regular time axis. Times are `datetime64[m]`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmgrid.core.period import DAY, MINUTE, day_of


@dataclass(frozen=True)
class TimeAxis:
    first: np.datetime64
    step: np.timedelta64
    length: int = 0

    @property
    def times(self) -> np.ndarray:
        return self.first + self.step * np.arange(self.length)

    @property
    def chunk(self) -> int:
        """The most steps that a chunk can hold without crossing midnight."""
        return math.gcd(int(DAY // self.step), int((self.first - day_of(self.first)) // self.step))

    def index(self, times: np.ndarray | np.datetime64) -> Any:
        """Of each time, or of the next step after it."""
        return -((self.first - times) // self.step)

    def slots(self, day: np.datetime64) -> slice:
        """A day's indices, were the axis to run on past its end."""
        return slice(max(int(self.index(day)), 0), max(int(self.index(day + DAY)), 0))

    def slot_times(self, day: np.datetime64) -> np.ndarray:
        slots = self.slots(day)
        return self.first + self.step * np.arange(slots.start, slots.stop)

    def through(self, day: np.datetime64) -> "TimeAxis":
        """The axis, lengthened if need be to the end of a day."""
        return TimeAxis(self.first, self.step, max(self.length, self.slots(day).stop))

    def day_slice(self, day: np.datetime64) -> slice:
        slots = self.slots(day)
        return slice(min(slots.start, self.length), min(slots.stop, self.length))


def steps_between(first: np.datetime64, last: np.datetime64, step: np.timedelta64, phase: np.datetime64) -> np.ndarray:
    """The times from `first` to `last`, inclusive, that are a whole number of steps from `phase`."""
    return np.arange(first + (phase - first) % step, last + MINUTE, step)


def distinct(*parts: np.ndarray) -> np.ndarray:
    """The times in any of the parts, in order. On years of steps, `np.unique` is far slower."""
    times = np.sort(np.concatenate([np.empty(0, "M8[m]"), *parts]).view(np.int64), kind="stable")
    return times[np.diff(times, prepend=times[:1] - 1) > 0].view("M8[m]")


def by_day(times: np.ndarray) -> dict[np.datetime64, np.ndarray]:
    """Sorted times, split at each midnight."""
    days, starts = np.unique(day_of(times), return_index=True)
    return dict(zip(days, np.split(times, starts[1:])))


def spans(times: np.ndarray, step: np.timedelta64) -> list[tuple[np.datetime64, np.datetime64]]:
    """The first and last time of each unbroken run."""
    runs = np.split(times, np.flatnonzero(np.diff(times) != step) + 1)
    return [(run[0], run[-1]) for run in runs if len(run)]


def describe_times(times: np.ndarray, step: np.timedelta64) -> str:
    texts = [f"{first} to {last}" if last > first else str(first) for first, last in spans(times, step)]
    return ", ".join(texts[:4]) + (f" and {len(texts) - 4} more spans" if len(texts) > 4 else "")
