"""The one rule for sources that overlap.

A step comes from the best-ranked cube that gives a value at every required target; among equals, from the first.
Final sources must agree, within each quantity's tolerance. If they do not, nobody can tell which is right, and the
step is refused.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.core.origin import Status, rank_of
from tmgrid.core.parallel import computed
from tmgrid.core.time_axis import by_day
from tmgrid.core.variables import QUANTITIES
from tmgrid.integration.integrate import integrate_now, no_values
from tmgrid.integration.targets import Targets, level_surface
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.physics.heights import standard_pressure
from tmgrid.sources.weather.field import UnusableStepsError

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)


class Integrated(NamedTuple):
    values: xr.DataArray  # (quantity, time, target), for the steps that could be had
    faults: list[UnusableStepsError]


def _steps(labelled: Labelled, wanted: np.ndarray) -> Labelled:
    return labelled if wanted.all() else labelled.isel(time=wanted)


def _best_first(cubes: Sequence[xr.Dataset]) -> Iterator[xr.Dataset]:
    """Parts of the cubes, in an order in which each step's best source comes before its others."""
    times = np.concatenate([cube["time"].values for cube in cubes])
    order = np.lexsort((-np.concatenate([rank_of(cube) for cube in cubes]), times))
    turns = np.empty(len(times), int)
    turns[order] = np.arange(len(times)) - times[order].searchsorted(times[order])
    turns_by_cube = np.split(turns, np.cumsum([cube.sizes["time"] for cube in cubes]))
    for turn in range(turns.max() + 1):
        for number, (cube, its_turns) in enumerate(zip(cubes, turns_by_cube)):
            if turn in its_turns:
                yield _steps(cube.assign_coords(cube=("time", np.full(len(its_turns), number))), its_turns == turn)


def _whole_steps(
    cube: xr.Dataset, targets: Targets, scratch: Path | None, faults: list[UnusableStepsError]
) -> xr.DataArray | None:
    """The values of the steps that can be read, and have no gap. Why others cannot be read is added to `faults`."""
    while cube.sizes["time"]:
        try:
            values = integrate_now(cube, targets, scratch)
        except UnusableStepsError as fault:
            faults.append(fault)
            cube = cube.isel(time=~np.isin(cube["time"].values, fault.times.astype("M8[ns]")))
            continue
        gaps = computed(values.sel(quantity="tm").isnull()).values
        whole = ~(gaps & targets.required).any(axis=1) & ~gaps.all(axis=1)
        return _steps(values, whole) if whole.any() else None
    return None


def _disagreements(taken: xr.DataArray, rival: xr.DataArray) -> Iterator[UnusableStepsError]:
    taken, rival = xr.align(taken, rival)
    if not taken.sizes["time"]:
        return
    apart = computed(abs(taken - rival).fillna(0).max("target"))
    excess = apart / xr.DataArray([QUANTITIES[name].tolerance for name in apart["quantity"].values], dims="quantity")
    for step in np.flatnonzero(excess.max("quantity") > 1):
        name = str(excess.isel(time=step).idxmax("quantity").item())
        first, second, time = taken["input"].values[step], rival["input"].values[step], taken["time"].values[step]
        cause = InputError(
            f"{first} and {second} both hold final data for {time.astype('M8[m]')}, but disagree: {name} differs by up "
            f"to {apart.sel(quantity=name, time=time).item():.3g} {QUANTITIES[name].units}. Remove one of them."
        )
        yield UnusableStepsError(cause, second, np.array([time]))


def in_order(parts: Sequence[Labelled]) -> Labelled:
    joined = parts[0] if len(parts) == 1 else xr.concat(parts, "time", coords="minimal", compat="override")
    return joined if joined.indexes["time"].is_monotonic_increasing else joined.sortby("time")


def joined_values(parts: Sequence[xr.DataArray], targets: Targets) -> xr.DataArray:
    """Values for different steps, in order. Some sources may lack the screen level."""
    parts = [part for part in parts if part.sizes["time"]] or [no_values(targets)]
    quantities = max((part["quantity"].values for part in parts), key=len)
    return in_order([part.reindex(quantity=quantities, copy=False) for part in parts])


def integrate_best(cubes: Sequence[xr.Dataset], targets: Targets, scratch: Path | None = None) -> Integrated:
    """Each step's values from its best source. `scratch` is as in `integrate_now`."""
    parts, faults = list[xr.DataArray](), list[UnusableStepsError]()
    taken = refused = np.empty(0, "M8[ns]")
    for cube in _best_first(cubes) if cubes else []:
        is_wanted = ~np.isin(cube["time"].values, taken) | (cube["status"].values == Status.FINAL)
        values = _whole_steps(_steps(cube, is_wanted), targets, scratch, faults)
        if values is None:
            continue
        is_new = ~np.isin(values["time"].values, taken)
        if not is_new.all():
            conflicts = [fault for part in parts for fault in _disagreements(part, values)]
            faults += conflicts
            refused = np.concatenate([refused, *(fault.times for fault in conflicts)])
        parts.append(_steps(values, is_new))
        taken = np.union1d(taken, values["time"].values)
    parts = [_steps(part, ~np.isin(part["time"].values, refused)) for part in parts]
    return Integrated(joined_values(parts, targets), faults)


def _own_nodes(cube: xr.Dataset) -> Targets:
    """A cube's nodes, at about the height of its lowest level."""
    heights = np.arange(0, 20_000, 100.0)
    lowest = np.interp(-cube["level"].values[0], -standard_pressure(heights), heights)
    nodes = level_surface(cube, lowest)
    return Targets({"nodes": nodes}, REFRACTIVITY["bevis1994"], required=["nodes"])


def one_cube(cubes: Sequence[xr.Dataset]) -> xr.Dataset:
    """Cubes on one grid as a single lazy cube. Steps that several hold are read now, to choose between them."""
    if len(cubes) == 1:
        return cubes[0]
    for cube in cubes:
        if not all(cube[axis].equals(cubes[0][axis]) for axis in ("level", "lat", "lon")):
            first, other = (each["input"].values[0] for each in (cubes[0], cube))
            raise InputError(f"{other}: has another grid or other levels than {first}")
    times, counts = np.unique(np.concatenate([cube["time"].values for cube in cubes]), return_counts=True)
    chosen = xr.DataArray(-1, [("time", times)])
    for part in reversed(list(_best_first(cubes))):  # stands where no source is whole
        chosen.loc[part["time"].values] = part["cube"].values
    nodes = _own_nodes(cubes[0])
    for repeated in by_day(times[counts > 1]).values():
        values, faults = integrate_best([cube.sel(time=cube["time"].isin(repeated)) for cube in cubes], nodes)
        if faults:
            raise faults[0].cause
        chosen.loc[values["time"].values] = values["cube"].values
    parts = [_steps(cube, chosen.loc[cube["time"].values].values == number) for number, cube in enumerate(cubes)]
    return in_order([part for part in parts if part.sizes["time"]])
