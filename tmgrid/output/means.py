"""Daily and monthly means over the steps that hold data. Each variable says how it is averaged."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tmgrid.core.origin import worst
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


def _mean_of(
    like: xr.Dataset, values: dict[str, Any], steps: int, start: np.datetime64, end: np.datetime64
) -> xr.Dataset:
    """One step that stands for a period."""
    variables: dict[str, Any] = {}
    for name, average in values.items():
        variable = describe(name)
        attrs = {"cell_methods": "time: mean", "ancillary_variables": "steps"} if variable.average == "mean" else {}
        variables[name] = variable.dims, np.asarray(average, variable.dtype)[None], attrs
    variables["height"] = like["height"].variable
    variables["steps"] = "time", np.array([steps], np.int32)
    variables["time_bounds"] = ("time", "bounds"), np.array([[start, end]], "M8[ns]")
    time = "time", np.array([start], "M8[ns]"), {"bounds": "time_bounds"}
    return xr.Dataset(variables, {"time": time, "lat": like["lat"].values, "lon": like["lon"].values}, like.attrs)


def gridded_names(dataset: xr.Dataset) -> list[str]:
    return [str(name) for name, variable in dataset.variables.items() if variable.dims == GRIDDED]


def daily_mean(day: xr.Dataset) -> xr.Dataset:
    held = day["status"].values != 0

    def average(name: str) -> Any:
        values = day.variables[name].values
        return _AVERAGES[describe(name).average](values if held.all() else values[held])

    names, start = [*gridded_names(day), *ORIGIN], day_of(day["time"].values[0])
    averages = run_all([partial(average, name) for name in names])
    return _mean_of(day, dict(zip(names, averages)), held.sum(), start, start + DAY)


def monthly_mean(month: np.datetime64, daily_means: Iterable[xr.Dataset]) -> xr.Dataset:
    """The days are weighted by their steps, and taken one at a time."""
    sums: dict[str, Any] = {}
    origins, steps = [], 0
    for day in daily_means:
        count = day["steps"].item()
        for name in gridded_names(day):
            sums[name] = sums.get(name, 0) + day.variables[name].values[0].astype(float) * count
        origins.append({name: day[name].item() for name in ORIGIN})
        steps += count
    values = {name: total / steps for name, total in sums.items()}
    for name, variable in ORIGIN.items():
        values[name] = _AVERAGES[variable.average](np.array([origin[name] for origin in origins]))
    return _mean_of(day, values, steps, month, month + 1)


def read_mean(path: Path, variables: Iterable[str]) -> xr.Dataset:
    dimensions = {name: describe(name).dims for name in (*variables, *ORIGIN, "steps", "height")}
    return read_quickly(path, dimensions | {axis: (axis,) for axis in GRIDDED})
