"""Daily and monthly means over the steps that hold data. Each variable says how it is averaged."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from tmgrid.core.origin import Status, worst
from tmgrid.core.parallel import run_all
from tmgrid.core.period import DAY, day_of
from tmgrid.core.variables import GRIDDED, ORIGIN, describe
from tmgrid.storage.quick_netcdf import read_quickly

_AVERAGES: dict[str, Callable[[np.ndarray], Any]] = {
    "mean": partial(np.mean, axis=0, dtype=float),
    "worst": worst,
    "largest": np.fmax.reduce,
    "common": lambda values: values[0] * (values == values[0]).all(),
}


class _Period(NamedTuple):
    start: np.datetime64
    end: np.datetime64


def _count_name(name: str) -> str:
    return f"steps_{name}"


def _mean_of(like: xr.Dataset, values: dict[str, Any], counts: dict[str, int], bounds: _Period) -> xr.Dataset:
    """One step that stands for a period. `counts` are the steps that each variable has, and `status` has them all."""
    variables: dict[str, Any] = {"steps": ("time", np.array([counts["status"]], np.int32))}
    for name, average in values.items():
        variable, attrs, steps = describe(name), {}, "steps"
        if counts.get(name, counts["status"]) != counts["status"]:
            steps, meaning = _count_name(name), {"long_name": f"number of time steps in the mean of {name}"}
            variables[steps] = "time", np.array([counts[name]], np.int32), meaning | {"units": "1"}
        if variable.average == "mean":
            attrs = {"cell_methods": "time: mean", "ancillary_variables": steps}
        variables[name] = variable.dims, np.asarray(average, variable.dtype)[None], attrs
    variables["height"] = like["height"].variable
    variables["time_bounds"] = ("time", "bounds"), np.array([bounds], "M8[ns]")
    time = "time", np.array([bounds.start], "M8[ns]"), {"bounds": "time_bounds"}
    return xr.Dataset(variables, {"time": time, "lat": like["lat"].values, "lon": like["lon"].values}, like.attrs)


def _mean_in(
    period: _Period,
    covered: _Period,
    step: np.timedelta64,
    like: xr.Dataset,
    values: dict[str, Any],
    counts: dict[str, int],
) -> xr.Dataset:
    """A mean that lacks some of its period's steps is not final, and its bounds are those of the steps that it has."""
    if counts["status"] == (period.end - period.start) // step:
        return _mean_of(like, values, counts, period)
    values = values | {"status": min(values["status"], Status.PRELIMINARY)}
    return _mean_of(like, values, counts, _Period(covered.start, min(covered.end, period.end)))


def gridded_names(dataset: xr.Dataset) -> list[str]:
    return [str(name) for name, variable in dataset.variables.items() if variable.dims == GRIDDED]


def daily_mean(day: xr.Dataset, step: np.timedelta64) -> xr.Dataset:
    held = day["status"].values != 0

    def average(name: str) -> tuple[Any, int]:
        values, has_value = day.variables[name].values, held
        if values.ndim == 3 and np.isnan(values[held, 0, 0]).any():  # as where a model was dropped
            has_value = held & ~np.isnan(values).all(axis=(1, 2))
        if not has_value.any():
            return values[0], 0
        return _AVERAGES[describe(name).average](values if has_value.all() else values[has_value]), has_value.sum()

    names, times = [*gridded_names(day), *ORIGIN], day["time"].values[held].astype("M8[m]")
    averages, counts = zip(*run_all([partial(average, name) for name in names], are_large=bool(day.chunks)))
    period, covered = _Period(day_of(times[0]), day_of(times[0]) + DAY), _Period(times[0], times[-1] + step)
    return _mean_in(period, covered, step, day, dict(zip(names, averages)), dict(zip(names, counts)))


def monthly_mean(month: np.datetime64, daily_means: Iterable[xr.Dataset], step: np.timedelta64) -> xr.Dataset:
    """The days are weighted by their steps, and taken one at a time, in order."""
    sums: dict[str, Any] = {}
    origins, bounds, counts = [], [], Counter[str]()
    for day in daily_means:
        for name in gridded_names(day):
            count = day.get(_count_name(name), day["steps"]).item()
            values = day.variables[name].values[0].astype(float)
            sums[name] = sums.get(name, 0) + (values * count if count else np.zeros_like(values))
            counts[name] += count
        origins.append({name: day[name].item() for name in ORIGIN})
        bounds += list(day["time_bounds"].values[0].astype("M8[m]"))
        counts["status"] += day["steps"].item()
    means = {name: total / (counts[name] or np.nan) for name, total in sums.items()}
    for name, variable in ORIGIN.items():
        means[name] = _AVERAGES[variable.average](np.array([origin[name] for origin in origins]))
    period = _Period(month.astype("M8[m]"), (month + 1).astype("M8[m]"))
    return _mean_in(period, _Period(bounds[0], bounds[-1]), step, day, means, counts)


def read_mean(path: Path, variables: Sequence[str]) -> xr.Dataset:
    dimensions = {name: describe(name).dims for name in (*variables, *ORIGIN, "steps", "height")}
    dimensions |= {_count_name(name): ("time",) for name in variables} | {"time_bounds": ("time", "bounds")}
    return read_quickly(path, dimensions | {axis: (axis,) for axis in GRIDDED})
