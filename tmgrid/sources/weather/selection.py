"""Which of the steps in a user's files a recipe takes, and which it expects."""

import datetime as dt
from typing import NamedTuple

import numpy as np

from tmgrid.core import period as clock
from tmgrid.core.errors import InputError
from tmgrid.core.period import DAY, MAX_STEPS, MINUTE, Period, day_of
from tmgrid.core.time_axis import TimeAxis, steps_between

_USUAL_DELAY = 7 * DAY  # no file of ERA5 can be expected sooner
_FINEST_GUESS = 10 * MINUTE  # a finer step that few of the times need comes from a stray one


class Selection(NamedTuple):
    step: np.timedelta64
    times: np.ndarray  # offered and taken
    asked: np.ndarray  # named by the recipe's `time`, offered or not


def check_span(first: np.datetime64, last: np.datetime64, step: np.timedelta64) -> None:
    if (count := (last - first) // step + 1) > MAX_STEPS - DAY // step:
        raise InputError(f"{first} to {last} is {count:,} steps of {step}; a product holds at most {MAX_STEPS:,}")


def _cadence(times: np.ndarray, longest: np.timedelta64) -> np.timedelta64:
    return np.gcd.reduce([*(times - times[0]) // MINUTE, longest // MINUTE]) * MINUTE


def _phase(period: Period, step: np.timedelta64, times: np.ndarray) -> np.datetime64:
    """Steps count from a start that has a time of day, or from midnight, unless the files' cadence rules that out."""
    start = [np.datetime64(period.start, "m")] if isinstance(period.start, dt.datetime) else []
    anchors, cadence = [*start, day_of(times[0]), times[0]], _cadence(times, step)
    return next(anchor for anchor in anchors if not (times[0] - anchor) % cadence)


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
        step: np.timedelta64 = np.timedelta64(period.step, "m")
        if not stored:
            phase = _phase(period, step, times)
        times = times[(times - phase) % step == np.timedelta64(0)]
        known = np.concatenate([held, times])
        if not len(known):
            return Selection(step, times, times)
    else:
        step = _cadence(known, stored.step if stored else DAY)
        if step < _FINEST_GUESS and step < np.median(np.diff(np.unique(known))) / 3:
            odd = times[(times - day_of(times)) % _FINEST_GUESS > np.timedelta64(0)][:3]
            raise InputError(f"the weather files' times are irregular ({', '.join(map(str, odd))}); set time.step")
    if not period:
        return Selection(step, times, times[:0])
    first = known.min() if start is None else max(start, known.min()) if period.rolling else start
    last = min(end, max(latest, clock.now() - _USUAL_DELAY))
    check_span(first, last, step)
    return Selection(step, times, steps_between(first, last, step, phase))
