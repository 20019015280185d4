"""Which of the steps in a user's files a recipe takes, and which it expects."""

from typing import NamedTuple

import numpy as np

from tmgrid.core import period as clock
from tmgrid.core.errors import InputError
from tmgrid.core.period import DAY, MAX_STEPS, MINUTE, Period, day_of
from tmgrid.core.time_axis import TimeAxis, steps_between

_USUAL_DELAY = 7 * DAY  # no file of ERA5 can be expected sooner


class Selection(NamedTuple):
    step: np.timedelta64
    times: np.ndarray  # offered and taken
    asked: np.ndarray  # named by the recipe's `time`, offered or not


def check_span(first: np.datetime64, last: np.datetime64, step: np.timedelta64) -> None:
    if (count := (last - first) // step + 1) > MAX_STEPS - DAY // step:
        raise InputError(f"{first} to {last} is {count:,} steps of {step}; a product holds at most {MAX_STEPS:,}")


def select_steps(period: Period | None, offered: np.ndarray, stored: TimeAxis | None) -> Selection:
    """A rolling window also takes whatever arrives for the older steps of the store."""
    held = stored.times[[0, -1]] if stored else offered[:0]
    latest = np.concatenate([offered, held]).max()
    start, end = (period or Period()).bounds(latest)
    earliest = min([start, *held]) if start is not None and period and period.rolling else start
    times = offered[(offered <= end) & (True if earliest is None else offered >= earliest)]
    known = np.concatenate([held, times])
    if not len(known):
        return Selection(DAY, times, times)
    phase = known[0]
    if period and period.step:
        step = np.timedelta64(period.step, "m")
        if not stored:  # count steps from the start or from midnight, if the files allow it
            anchors = [day_of(phase) if start is None else start, day_of(phase), phase]
            phase = next(anchor for anchor in anchors if ((times - anchor) % step == np.timedelta64(0)).any())
        times = times[(times - phase) % step == np.timedelta64(0)]
        known = np.concatenate([held, times])
    else:
        step = np.gcd.reduce([*(known - phase) // MINUTE, (stored.step if stored else DAY) // MINUTE]) * MINUTE
    if not period:
        return Selection(step, times, times[:0])
    first = known.min() if start is None else max(start, known.min()) if period.rolling else start
    last = min(end, max(latest, clock.now() - _USUAL_DELAY))
    check_span(first, last, step)
    return Selection(step, times, steps_between(first, last, step, phase))
