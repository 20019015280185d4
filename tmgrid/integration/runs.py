"""Integrating files among which are a forecast's steps, which are interpolated in time within their run."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xarray as xr

from tmgrid.core.origin import Status
from tmgrid.core.variables import ORIGIN
from tmgrid.integration.overlap import Integrated, integrate_best, joined_values
from tmgrid.integration.targets import Targets
from tmgrid.sources.weather.file_cubes import open_cubes
from tmgrid.sources.weather.files import WeatherFile
from tmgrid.sources.weather.providers.centre import THREE_HOURS
from tmgrid.sources.weather.providers.holdings import HOUR
from tmgrid.sources.weather.providers.run_files import RunFile


def _integrate(files: Iterable[WeatherFile], times: np.ndarray, targets: Targets, scratch: Path | None) -> Integrated:
    cubes, unreadable = open_cubes(files, times, near=targets.axes)
    values, unusable = integrate_best(cubes, targets, scratch)
    return Integrated(values, unreadable + unusable)


def _neighbours(steps: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The times that some sorted steps can give, and for each the index of the step before and of the one after."""
    before, after = steps.searchsorted(times, "right") - 1, steps.searchsorted(times)
    can_be_had = (before >= 0) & (after < len(steps))
    can_be_had[can_be_had] = steps[after[can_be_had]] - steps[before[can_be_had]] <= THREE_HOURS * HOUR
    return times[can_be_had], before[can_be_had], after[can_be_had]


def _interpolated(values: xr.DataArray, times: np.ndarray) -> xr.DataArray:
    """Linearly, at those of the times that lie on or between the steps of `values`."""
    steps = values["time"].values.astype("M8[m]")
    times, before, after = _neighbours(steps, times)
    earlier = values if np.array_equal(steps, times) else values.isel(time=before)
    if (before != after).any():
        weight = (times - steps[before]) / np.maximum(steps[after] - steps[before], HOUR)
        change = values.variable.isel(time=after) - earlier.variable
        earlier = earlier.copy(data=(earlier.variable + change * xr.Variable("time", weight.astype("f4"))).data)
    names = values["input"].values
    inputs = [" + ".join(dict.fromkeys(pair)) for pair in zip(names[before], names[after])]
    return earlier.assign_coords(time=times.astype("M8[ns]"), input=("time", np.array(inputs, object)))


def _from_run(files: list[RunFile], times: np.ndarray, targets: Targets, scratch: Path | None) -> Integrated:
    files = sorted(files, key=lambda file: file.step.lead)
    steps = np.array([file.step.time for file in files])
    times, before, after = _neighbours(steps, times)
    needed = np.union1d(before, after)
    values, faults = _integrate([files[index] for index in needed], steps[needed], targets, scratch)
    values = _interpolated(values, times)
    # A run's first step may call itself an analysis, but ERA5 is to replace it all the same.
    leads = (values["time"].values - files[0].step.run) / HOUR
    origin = {"status": Status.FORECAST, "lead": leads, "weather_model": files[0].model}
    labels = {name: ("time", np.full(len(leads), value, ORIGIN[name].dtype)) for name, value in origin.items()}
    return Integrated(values.assign_coords(labels), faults)


def integrate_files(
    files: Iterable[WeatherFile], times: np.ndarray, targets: Targets, scratch: Path | None = None
) -> Integrated:
    """Each step's values from its best source. What other weather lacks comes from the newest run that has it."""
    files = list(files)
    values, faults = _integrate([file for file in files if not isinstance(file, RunFile)], times, targets, scratch)
    runs = defaultdict(list)
    for file in files:
        if isinstance(file, RunFile):
            runs[file.step.run].append(file)
    parts = [values]
    for run in sorted(runs, reverse=True):
        times = np.setdiff1d(times, parts[-1]["time"].values.astype("M8[m]"))
        part, its_faults = _from_run(runs[run], times, targets, scratch)
        parts.append(part)
        faults += its_faults
    return Integrated(joined_values(parts, targets), faults)
