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
from tmgrid.core.memory import return_freed_memory
from tmgrid.core.parallel import scheduler
from tmgrid.core.variables import ORIGIN, QUANTITIES, SCREEN_LEVEL
from tmgrid.integration.probes import Probes, Tile, probes_for
from tmgrid.integration.targets import Targets
from tmgrid.physics.column import RESULT, integrate_levels
from tmgrid.physics.column_water import water_scaling
from tmgrid.physics.heights import standard_pressure
from tmgrid.physics.jit import kernel
from tmgrid.physics.screen_level import carry_screen_level
from tmgrid.sources.weather.checks import check_columns
from tmgrid.sources.weather.cube import unique_name
from tmgrid.sources.weather.field import UnusableStepsError
from tmgrid.sources.weather.masks import Starts, check_masks

TILE_BYTES = 160 * 2**20  # of results that are in memory at once
_FINE_LEVELS = 50.0  # hPa apart at most, below 500 hPa
_CACHED_BYTES = 2 * 2**20
_LOWEST_PRESSURE = 0.9  # of the standard atmosphere's, at any height


def _quantities(cube: xr.Dataset) -> list[str]:
    return [name for name in QUANTITIES if name not in SCREEN_LEVEL or "t2m" in cube]


def _is_coarse(levels: np.ndarray) -> bool:
    """Whether a cube's levels miss enough of the moist layers for its own total of water to be the better."""
    return bool((-np.diff(levels[levels >= 500]) > _FINE_LEVELS).any())


def _evaluate(labels: xr.Dataset, steps: slice, tile: Tile, names: list[str], *chunks: Any) -> np.ndarray:
    """Values (step, probe, quantity) from a chunk of each variable. Of `z`, there is a list of the lowest chunks."""
    fields = dict(zip(names, chunks))
    fields["z"] = fields["z"][0] if len(fields["z"]) == 1 else np.concatenate(fields["z"], axis=1)
    check_columns(labels, steps, fields)
    fields = {name: np.ascontiguousarray(each).reshape(*each.shape[:-2], -1) for name, each in fields.items()}
    t, q, z, levels = fields["t"], fields["q"], fields["z"], labels.variables["level"].values
    check_masks(labels, steps, fields, Starts(tile.columns, tile.lat, tile.lon, tile.sites["geopotential"]))
    scaling = None
    if {"tcwv", "sp"} <= fields.keys() and "p" not in fields and _is_coarse(levels):
        scaling = water_scaling(pressure=levels, humidity=q, surface_pressure=fields["sp"], column_water=fields["tcwv"])
    results = integrate_levels(
        pressure=fields.get("p", levels),
        temperature=t,
        humidity=q,
        geopotential=z,
        columns=tile.columns,
        sites=tile.sites,
        scaling=scaling,
    )
    if "t2m" in fields:
        surface = {name: each[:, tile.columns] for name, each in fields.items() if each.ndim == 2}
        carry_screen_level(results, tile.sites, surface)
    return results[..., None].view(np.float32)


@kernel
def _blend_steps(
    values: np.ndarray, fields: np.ndarray, numbers: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for step in range(len(values)):
        for target in range(len(numbers)):
            if weights[target, 0] == 1:  # on a node, as most are
                for quantity in range(len(out)):
                    out[quantity, step, target] = values[step, numbers[target, 0], fields[quantity]]
                continue
            for quantity in range(len(out)):
                total = 0.0 if weights[target, 0] else np.nan
                for corner in range(4):
                    if weights[target, corner]:
                        total += weights[target, corner] * values[step, numbers[target, corner], fields[quantity]]
                out[quantity, step, target] = total


def _blend(probes: Probes, quantities: list[str], out: np.ndarray | None, tiles: list[np.ndarray]) -> np.ndarray:
    """Values (quantity, step, target) from those of each tile's probes."""
    steps, fields = len(tiles[0]), np.array([list(QUANTITIES).index(name) for name in quantities], np.uintp)
    out = np.empty((len(quantities), steps, len(probes.numbers)), np.float32) if out is None else out
    at_once = max(1, _CACHED_BYTES // out[:, 0].nbytes)
    for batch in (slice(first, first + at_once) for first in range(0, steps, at_once)):
        values = np.concatenate([tile[batch] for tile in tiles], axis=1)
        _blend_steps(values, fields, probes.numbers, probes.weights, out[:, batch])
    return out


def _chunk_keys(arrays: dict[str, dask.array.Array], levels: np.ndarray, block: int, tile: Tile) -> dict[str, Any]:
    """The chunks that a tile needs at one chunk of time: of `z`, only up to the first level above its highest site."""
    keys: dict[str, Any] = {
        name: (array.name, block, *(0,) * (array.ndim - 3), *tile.position) for name, array in arrays.items()
    }
    tops = levels[np.cumsum(arrays["z"].chunks[1]) - 1]
    needed = 1 + (tops[:-1] > _LOWEST_PRESSURE * standard_pressure(tile.highest)).sum()
    return keys | {"z": [(arrays["z"].name, block, level, *tile.position) for level in range(needed)]}


def _graph(cube: xr.Dataset, probes: Probes, out: np.ndarray | None) -> dask.array.Array:
    """For each chunk of time, a task evaluates each tile's probes, and one blends them, into `out` if it is given."""
    arrays = {str(name): variable.data for name, variable in cube.data_vars.variables.items()}
    labels, quantities, name = cube.coords.to_dataset(), _quantities(cube), unique_name("integrated")
    tasks: dict[Any, tuple] = {}
    for block, (steps,) in enumerate(dask.array.core.slices_from_chunks(arrays["t"].chunks[:1])):
        evaluated = [(f"probes-{name}", block, *tile.position) for tile in probes.tiles]
        for key, tile in zip(evaluated, probes.tiles):
            chunks = _chunk_keys(arrays, labels.variables["level"].values, block, tile)
            tasks[key] = partial(_evaluate, labels, steps, tile, list(chunks)), *chunks.values()
        tasks[name, 0, block, 0] = (
            partial(_blend, probes, quantities, None if out is None else out[:, steps]),
            evaluated,
        )
    graph = HighLevelGraph.from_collections(name, tasks, list(arrays.values()))
    shape = (len(quantities),), arrays["t"].chunks[0], (len(probes.numbers),)
    return dask.array.Array(graph, name, shape, meta=np.empty((0, 0, 0), np.float32))


def _labelled(cube: xr.Dataset, values: np.ndarray | dask.array.Array) -> xr.DataArray:
    coordinates = cube["time"].coords.assign(quantity=_quantities(cube))
    return xr.DataArray(values, coordinates, ("quantity", "time", "target"))


def no_values(targets: Targets) -> xr.DataArray:
    """A result without any step."""
    origin = {name: ("time", np.empty(0, variable.dtype)) for name, variable in ORIGIN.items()}
    names = {"input": ("time", np.empty(0, object)), "cube": ("time", np.empty(0, int))}
    labels = xr.Dataset(coords={"time": np.empty(0, "M8[ns]")} | origin | names)
    return _labelled(labels, np.empty((len(_quantities(labels)), 0, targets.size), np.float32))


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
    out = np.empty((len(_quantities(cube)), cube.sizes["time"], targets.size), np.float32)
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
    probes_each = 4 if targets.size > 2 * cube.sizes["lat"] * cube.sizes["lon"] else 1  # when finer than the weather
    bands = math.ceil(cube.sizes["time"] * targets.size * RESULT.itemsize * (1 + probes_each) / 2 / TILE_BYTES)
    if bands < 2 or scratch is None:
        return _labelled(cube, _in_memory(cube, targets))
    pieces = defaultdict(list)
    for band in targets.bands(bands):
        values = _in_memory(cube, band)
        for name, span in band.spans.items():
            if span.stop > span.start:
                pieces[name].append(_set_aside(values[..., span], scratch))
        del values  # before the next band's are made
    return_freed_memory()
    return _labelled(cube, dask.array.concatenate([piece for name in targets.spans for piece in pieces[name]], axis=2))
