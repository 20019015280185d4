"""Integrating one cube at some targets. Builds, the API and `points` all come here."""

import math
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask.array
import numpy as np
import xarray as xr
from dask.highlevelgraph import HighLevelGraph

from tmgrid.core.errors import InputError
from tmgrid.core.parallel import scheduler
from tmgrid.core.variables import ORIGIN, QUANTITIES
from tmgrid.integration.probes import Probes, Tile, probes_for
from tmgrid.integration.targets import Targets
from tmgrid.physics.column import RESULT, integrate_levels
from tmgrid.physics.heights import standard_pressure
from tmgrid.physics.jit import kernel
from tmgrid.sources.weather.checks import check_columns
from tmgrid.sources.weather.cube import unique_name
from tmgrid.sources.weather.field import UnusableStepsError

TILE_BYTES = 160 * 2**20  # of results that are in memory at once
_CACHED_BYTES = 2 * 2**20
_LOWEST_PRESSURE = 0.87  # of the standard atmosphere's, at any height


def _evaluate(
    labels: xr.Dataset,
    steps: slice,
    tile: Tile,
    t: np.ndarray,
    q: np.ndarray,
    z: list[np.ndarray],
) -> np.ndarray:
    """Values (step, probe, quantity) from one chunk of temperature and humidity, and the geopotential's lowest."""
    fields = t, q, z[0] if len(z) == 1 else np.concatenate(z, axis=1)
    t, q, lower = (np.ascontiguousarray(field).reshape(*field.shape[:2], -1) for field in fields)
    check_columns(labels, steps, t=t, q=q, z=lower)
    pressure = labels.variables["level"].values
    results = integrate_levels(
        pressure=pressure, temperature=t, humidity=q, geopotential=lower, columns=tile.columns, sites=tile.sites
    )
    return results[..., None].view(np.float32)


@kernel
def _blend_steps(values: np.ndarray, numbers: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for step in range(len(values)):
        for target in range(len(numbers)):
            if weights[target, 0] == 1:  # on a node, as most are
                for quantity in range(len(out)):
                    out[quantity, step, target] = values[step, numbers[target, 0], quantity]
                continue
            for quantity in range(len(out)):
                total = 0.0 if weights[target, 0] else np.nan
                for corner in range(4):
                    if weights[target, corner]:
                        total += weights[target, corner] * values[step, numbers[target, corner], quantity]
                out[quantity, step, target] = total


def _blend(probes: Probes, out: np.ndarray | None, tiles: list[np.ndarray]) -> np.ndarray:
    """Values (quantity, step, target) from those of each tile's probes."""
    steps = len(tiles[0])
    out = np.empty((len(QUANTITIES), steps, len(probes.numbers)), np.float32) if out is None else out
    at_once = max(1, _CACHED_BYTES // out[:, 0].nbytes)
    for batch in (slice(first, first + at_once) for first in range(0, steps, at_once)):
        values = np.concatenate([tile[batch] for tile in tiles], axis=1)
        _blend_steps(values, probes.numbers, probes.weights, out[:, batch])
    return out


def _graph(cube: xr.Dataset, probes: Probes, out: np.ndarray | None) -> dask.array.Array:
    """For each chunk of time, a task evaluates each tile's probes, and one blends them, into `out` if it is given."""
    t, q, z = (cube.variables[name].data for name in ("t", "q", "z"))
    labels, name = cube.coords.to_dataset(), unique_name("integrated")
    tops = labels["level"].values[np.cumsum(z.chunks[1]) - 1]
    tasks: dict[Any, tuple] = {}
    for block, (steps,) in enumerate(dask.array.core.slices_from_chunks(t.chunks[:1])):
        evaluated = [(f"probes-{name}", block, *tile.position) for tile in probes.tiles]
        for key, tile in zip(evaluated, probes.tiles):
            # The geopotential is needed only as far as the first level above the highest target.
            needed = 1 + (tops[:-1] > _LOWEST_PRESSURE * standard_pressure(tile.highest)).sum()
            lower = [(z.name, block, level, *tile.position) for level in range(needed)]
            chunks = (t.name, block, 0, *tile.position), (q.name, block, 0, *tile.position), lower
            tasks[key] = partial(_evaluate, labels, steps, tile), *chunks
        tasks[name, 0, block, 0] = partial(_blend, probes, None if out is None else out[:, steps]), evaluated
    graph = HighLevelGraph.from_collections(name, tasks, [t, q, z])
    shape = (len(QUANTITIES),), t.chunks[0], (len(probes.numbers),)
    return dask.array.Array(graph, name, shape, meta=np.empty((0, 0, 0), np.float32))


def _labelled(cube: xr.Dataset, values: np.ndarray | dask.array.Array) -> xr.DataArray:
    coordinates = cube["time"].coords.assign(quantity=list(QUANTITIES))
    return xr.DataArray(values, coordinates, ("quantity", "time", "target"))


def no_values(targets: Targets) -> xr.DataArray:
    """A result without any step."""
    origin = {name: ("time", np.empty(0, variable.dtype)) for name, variable in ORIGIN.items()}
    names = {"input": ("time", np.empty(0, object)), "cube": ("time", np.empty(0, int))}
    labels = xr.Dataset(coords={"time": np.empty(0, "M8[ns]")} | origin | names)
    return _labelled(labels, np.empty((len(QUANTITIES), 0, targets.size), np.float32))


def integrate_cube(cube: xr.Dataset, targets: Targets) -> xr.DataArray:
    """Lazy values (quantity, time, target), with the cube's origin. Only the chunks under the targets are read."""
    probes = probes_for(cube, targets)
    if not probes.tiles:
        raise InputError(f"{cube['input'].values[0]}: covers none of the places")
    return _labelled(cube, _graph(cube, probes, None))


def _in_memory(cube: xr.Dataset, targets: Targets) -> np.ndarray:
    try:
        probes = probes_for(cube, targets)
    except InputError as error:
        name = cube["input"].values[0]
        raise UnusableStepsError(error, name, cube["time"].values[cube["input"].values == name]) from error
    out = np.empty((len(QUANTITIES), cube.sizes["time"], targets.size), np.float32)
    if probes.tiles:
        _graph(cube, probes, out).persist(scheduler=scheduler())
    else:
        out[:] = np.nan
    return out


def _set_aside(values: np.ndarray, scratch: Path) -> dask.array.Array:
    with tempfile.NamedTemporaryFile(dir=scratch, suffix=".npy", delete=False) as file:
        np.save(file, values)
    mapped = dask.delayed(np.load)(file.name, mmap_mode="r")
    return dask.array.from_delayed(mapped, values.shape, values.dtype)


def integrate_now(cube: xr.Dataset, targets: Targets, scratch: Path | None = None) -> xr.DataArray:
    """The same values, computed. Given a folder, more than fit in memory are made band by band and wait there."""
    bands = math.ceil(cube.sizes["time"] * targets.size * RESULT.itemsize / TILE_BYTES)
    if bands < 2 or scratch is None:
        return _labelled(cube, _in_memory(cube, targets))
    pieces = defaultdict(list)
    for band in targets.bands(bands):
        values = _in_memory(cube, band)
        for name, span in band.spans.items():
            if span.stop > span.start:
                pieces[name].append(_set_aside(values[..., span], scratch))
        del values  # before the next band's are made
    return _labelled(cube, dask.array.concatenate([piece for name in targets.spans for piece in pieces[name]], axis=2))
