"""Finding, in a product's folder, the step or the month that a map is to show."""

import datetime as dt
import re

import numpy as np
import xarray as xr

from tmgrid.core import period
from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.grid import Grid
from tmgrid.core.layout import Layout
from tmgrid.core.origin import Status, worst
from tmgrid.core.recipe_errors import nearest
from tmgrid.core.recipe_file import Section, from_arguments
from tmgrid.storage.checked_dataset import open_checked
from tmgrid.storage.zarr_files import open_dataset


class _When(Section):
    time: period.Moment


def _mapped_variables(store: xr.Dataset) -> list[str]:
    return [str(name) for name, array in store.data_vars.items() if {"lat", "lon"} <= set(array.dims)]


def store_with(layout: Layout, grid: Grid, variable: str) -> xr.Dataset:
    """The grid's store that has a variable: its steps, or else its monthly accuracy."""
    store = open_checked(layout.store(grid))
    known = _mapped_variables(store)
    if variable not in known and layout.accuracy_store(grid).exists():
        store = open_dataset(layout.accuracy_store(grid))
        known += _mapped_variables(store)
    if variable not in known:
        hint = nearest(variable, dict.fromkeys(known))
        raise RecipeError(f"{layout.folder(grid)}: has no variable {variable!r}; {hint}")
    return store


def _spelt(time: np.datetime64) -> str:
    return str(time.astype("M8[m]"))


def _time(asked: object, built: np.ndarray) -> np.datetime64:
    past = built[built <= period.now()]
    latest = past[-1] if len(past) else built[0]
    moment = from_arguments(_When, {"time": "latest" if asked is None else asked}).time
    if moment == "latest":
        return latest
    return latest + np.timedelta64(moment) if isinstance(moment, dt.timedelta) else np.datetime64(moment, "s")


def _month(asked: object) -> np.datetime64:
    match = re.fullmatch(r"(\d{4})[-/.]?(0?[1-9]|1[0-2])", str(asked).strip())
    if not match:
        raise RecipeError(f"month: {str(asked)!r} is not a month such as 2020-07")
    return np.datetime64(f"{match[1]}-{int(match[2]):02d}")


def _mean(steps: xr.Dataset, variable: str, *, is_whole: bool) -> xr.Dataset:
    """Over the steps that have the variable, which a Tm model that was added or dropped may lack."""
    values = steps[variable].astype(float)
    held = values.notnull().any(["lat", "lon"])
    sums = xr.Dataset({"total": values.sum("time"), "count": values.count("time"), "held": held}).compute()
    count = sums["held"].sum().item()
    mean = (sums["total"] / max(count, 1)).where((sums["count"] == count) & (count > 0))
    status = worst(steps["status"].values)
    status = status if is_whole else min(status, Status.PRELIMINARY)
    mean.attrs = steps[variable].attrs
    return steps.isel(time=0).assign({variable: mean, "steps": count, "status": status})


def _is_whole_month(store: xr.Dataset, steps: xr.Dataset) -> bool:
    month, spacing = steps["time"].values[0].astype("M8[M]"), np.diff(store["time"].values[:2])
    return bool(len(spacing)) and month + steps.sizes["time"] * spacing[0] == month + 1


def chosen_step(store: xr.Dataset, variable: str, time: object, month: object) -> xr.Dataset:
    """One step or a month's mean, loaded, with its status and heights. The accuracy product has only months."""
    if time is not None and month is not None:
        raise RecipeError("give a time or a month, not both")
    steps = store.isel(time=store["status"].values != Status.MISSING)
    built, source = steps["time"].values, store.encoding.get("source", "the product")
    if not len(built):
        raise InputError(f"{source}: has no step with data yet")
    is_monthly = "accuracy_model" in store.attrs
    wanted = _time(time, built) if month is None else _month(month)
    if is_monthly:
        wanted = wanted.astype("M8[M]")
    chosen = steps.isel(time=built.astype(wanted.dtype) == wanted)
    if not chosen.sizes["time"]:
        closest = built[np.abs(built.astype("M8[s]") - wanted.astype("M8[s]")).argmin()]
        raise InputError(
            f"{source}: has no data for {wanted if month else _spelt(wanted)}; the nearest step is {_spelt(closest)}, "
            f"and they run from {_spelt(built[0])} to {_spelt(built[-1])} UTC"
        )
    is_mean = month is not None and not is_monthly and variable != "height"
    step = _mean(chosen, variable, is_whole=_is_whole_month(store, chosen)) if is_mean else chosen.isel(time=0)
    needed = [name for name in step.data_vars if name in (variable, "height", "unfamiliar") or not step[name].dims]
    step = step[needed].load()
    if step[variable].isnull().all():
        raise InputError(f"{source}: has no values of {variable} for {wanted if month else _spelt(wanted)}")
    return step
