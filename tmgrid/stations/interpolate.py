"""Linear interpolation in time for many stations at once, never across a long gap."""

from typing import NamedTuple

import numpy as np

HOUR = 3_600_000  # on a station clock
_SAME_MOMENT = np.timedelta64(60, "s")  # GPS time and UTC differ by less
_MILLISECOND = np.timedelta64(1, "ms")
_ORIGIN = np.datetime64("1900", "ms").astype(np.int64)
_SPAN = 2**44  # ms: more than the years 1900 to 2200 and any gap


def station_clock(group: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Milliseconds on one axis, on which each station's times lie far from the next one's."""
    return group * _SPAN + times.astype("M8[ms]", copy=False).view(np.int64) - _ORIGIN


def numbered(breaks: np.ndarray) -> np.ndarray:
    """Each row's group, from whether there is a break between each row and the next."""
    return np.concatenate([[0], np.cumsum(breaks)])


def spans(clock: np.ndarray, group: np.ndarray) -> np.ndarray:
    """How long each row's group lasts. Both the clock and the groups ascend."""
    counts = np.bincount(group)
    ends = np.cumsum(counts)
    return (clock[ends - 1] - clock[ends - counts])[group]


class Neighbours(NamedTuple):
    """For each wanted moment, the samples before and after it, and the later one's weight: NaN if they do not serve."""

    before: np.ndarray
    after: np.ndarray
    weight: np.ndarray

    @classmethod
    def find(
        cls,
        samples: np.ndarray,
        wanted: np.ndarray,
        max_gap: np.timedelta64,
        *,
        slack: np.timedelta64 = _SAME_MOMENT,
        tick: np.timedelta64 = _MILLISECOND,
    ) -> "Neighbours":
        """Both count `tick`s, as a `station_clock` does; the samples ascend, and there is at least one.

        Beside a longer gap, a sample still serves the moments within `slack` of it.
        """
        after = np.searchsorted(samples, wanted).clip(0, len(samples) - 1)
        before = (after - 1).clip(0)
        since, until = wanted - samples[before], samples[after] - wanted
        between = (since > 0) & (until > 0) & (since + until <= max_gap / tick)
        nearest = np.where(np.minimum(abs(since), abs(until)) <= slack / tick, abs(until) <= abs(since), np.nan)
        weight = np.where(between, since / np.maximum(since + until, 1), nearest)
        return cls(np.where(weight == 1, after, before), np.where(weight == 0, before, after), weight)

    def blend(self, values: np.ndarray) -> np.ndarray:
        earlier = values[self.before]
        return earlier + self.weight * (values[self.after] - earlier)


def interpolate(samples: np.ndarray, values: np.ndarray, wanted: np.ndarray, max_gap: np.timedelta64) -> np.ndarray:
    """From samples in any order. Those that are NaN do not count."""
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return np.full(len(wanted), np.nan)
    known = known[np.argsort(samples[known], kind="stable")]
    return Neighbours.find(samples[known], wanted, max_gap).blend(values[known])
