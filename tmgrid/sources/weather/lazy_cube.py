"""Weather files as one lazy xarray dataset."""

import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from operator import itemgetter

import dask.array
import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.core.variables import Status
from tmgrid.sources.weather.choices import Choice, choices_by_step
from tmgrid.sources.weather.cube import CubeReader, shared_levels, tile_shape
from tmgrid.sources.weather.field import Field
from tmgrid.sources.weather.formats.arrays import AXES

_CUBE = {
    "t": {"units": "K", "standard_name": "air_temperature"},
    "q": {"units": "kg kg-1", "standard_name": "specific_humidity"},
    "z": {"units": "m2 s-2", "standard_name": "geopotential"},
}
_AGREEMENT = (0.05, 1e-5, 15)  # K, kg/kg and m2/s2: a little more than 16-bit packing loses


def _read(choices: Sequence[Choice], rows: slice, columns: slice) -> list[np.ndarray]:
    with ExitStack() as cleanup:
        reader = CubeReader.open(choices[0].fields, cleanup)
        return list(reader.read(np.array([choice.indices for choice in choices]).T, rows, columns)[1:])


def _read_best(steps: Sequence[list[Choice]], rows: slice, columns: slice) -> list[np.ndarray]:
    """A step that has gaps in one file comes from the next."""
    cube = _read([choices[0] for choices in steps], rows, columns)
    for slot, (taken, *others) in enumerate(steps):
        for choice in others:
            other = _read([choice], rows, columns)
            if sum(np.isnan(part[slot]).sum() for part in cube) > sum(np.isnan(part).sum() for part in other):
                taken = choice
                for part, values in zip(cube, other):
                    part[slot] = values[0]
            elif choice.status == taken.status == Status.FINAL and any(
                (np.abs(part[slot] - values[0]) > limit).any() for part, values, limit in zip(cube, other, _AGREEMENT)
            ):
                raise InputError(f"{taken.name} and {choice.name} both hold final data for a step, but disagree")
    return cube


def _read_block(
    runs: Sequence[Sequence[list[Choice]]], chunks: Sequence[Sequence[int]], block_id: tuple[int, ...]
) -> list[np.ndarray]:
    rows, columns = (slice(sum(sizes[:n]), sum(sizes[: n + 1])) for sizes, n in zip(chunks[2:], block_id[2:]))
    return _read_best(runs[block_id[0]], rows, columns)


def _check_alike(choices: Sequence[Choice]) -> None:
    def axes(choice: Choice) -> tuple[np.ndarray, ...]:
        return choice.fields[0].lat, choice.fields[0].lon, shared_levels(choice.fields)

    first = axes(choices[0])
    for choice in {choice.fields: choice for choice in choices}.values():
        if not all(map(np.array_equal, axes(choice), first)):
            raise InputError(f"{choice.name}: has another grid or other levels than {choices[0].name}")


def lazy_cube(fields: Sequence[Field]) -> xr.Dataset:
    """Its Dask chunks are made of the files' own."""
    choices = dict(sorted(choices_by_step(fields).items()))
    _check_alike(every := [choice for step in choices.values() for choice in step])
    grid, levels = every[0].fields[0], shared_levels(every[0].fields)
    runs = [list(run) for _, run in groupby(choices.values(), lambda step: (step[0].fields, step[0].time_chunk))]
    # A ZIP is unpacked for each read, and the best of several files is chosen for a step as a whole.
    in_tiles = len(every) == len(choices) and not any(field.member for field in fields)
    shape = len(choices), len(levels), len(grid.lat), len(grid.lon)
    chunks = dask.array.core.normalize_chunks(
        (tuple(map(len, runs)), -1, *(tile_shape(grid) if in_tiles else (-1, -1))), shape
    )
    meta = np.empty((0,) * 4, np.float32)
    blocks = dask.array.map_blocks(
        partial(_read_block, runs, chunks), chunks=chunks, meta=meta, name=f"weather-{uuid.uuid4().hex}"
    )
    variables = {
        name: (AXES, blocks.map_blocks(itemgetter(role), meta=meta), attrs)
        for role, (name, attrs) in enumerate(_CUBE.items())
    }
    coordinates = {"time": np.array(list(choices), "M8[ns]"), "level": ("level", levels, {"units": "hPa"})}
    cube = xr.Dataset(variables, coordinates | {"lat": grid.lat, "lon": _without_jump(grid.lon)})
    return cube.isel(lat=_ascending(grid.lat), lon=_ascending(cube["lon"].values))


def _without_jump(lon: np.ndarray) -> np.ndarray:
    """Longitudes in one span, where the file has a box in two parts, one at each end of its convention."""
    ordered = np.sort(lon)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    return (
        lon if gaps.max() < 1.5 * gaps[-1] or not gaps[-1] else np.where(lon > ordered[gaps.argmax()], lon - 360, lon)
    )


def _ascending(axis: np.ndarray) -> slice | np.ndarray:
    steps = np.diff(axis)
    return slice(None) if (steps > 0).all() else slice(None, None, -1) if (steps < 0).all() else np.argsort(axis)
