"""Daily and monthly means over the steps that hold data. A mean is final only if all its steps are."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from tmgrid.core.parallel import run_all
from tmgrid.core.period import DAY, day_of
from tmgrid.core.variables import Status
from tmgrid.output.product import Steps


def daily_mean(day: Steps) -> Steps:
    held, start = day.status > 0, day_of(day.times[:1])
    rows = slice(None) if held.all() else held

    def mean(name: str) -> np.ndarray:
        return day.values[name][rows].mean(axis=0, dtype=float, keepdims=True).astype(np.float32)

    values = dict(zip(day.values, run_all([partial(mean, name) for name in day.values])))
    return Steps(start, day.status[held].min(keepdims=True), values, start[0] + DAY, int(held.sum()))


def monthly_mean(month: np.datetime64, daily_means: Iterable[Steps]) -> Steps:
    sums: dict[str, np.ndarray] = {}
    count, status = 0, int(Status.FINAL)
    for day in daily_means:
        sums = {name: sums.get(name, 0) + values.astype(float) * day.averaged for name, values in day.values.items()}
        count, status = count + day.averaged, min(status, day.status[0])
    values = {name: (total / count).astype(np.float32) for name, total in sums.items()}
    return Steps(np.array([month], "M8[m]"), np.array([status], np.int8), values, (month + 1).astype("M8[m]"), count)
