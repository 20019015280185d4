"""Integrating any xarray dataset of weather, in memory or lazily."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.core.parallel import run_all
from tmgrid.physics.constants import Refractivity
from tmgrid.sources.weather.cube import CubeReader
from tmgrid.sources.weather.field import ROLES, Field
from tmgrid.sources.weather.formats.arrays import AXES, read_array
from tmgrid.sources.weather.formats.contents import dataset_contents
from tmgrid.sources.weather.formats.conventions import find_fields
from tmgrid.sources.weather.sampling import Sampling, Targets, Tile

_MOST_TILES_ACROSS = 8  # each tile is a branch of the Dask graph
_BATCH_COLUMNS = 20_000  # over as many steps as that takes


def _on_axes(dataset: xr.Dataset, field: Field) -> xr.DataArray:
    variable = dataset[field.address.variable]
    axes = dict(zip(variable.dims, field.address.axes))
    picked = variable.variable.isel({name: axis for name, axis in axes.items() if isinstance(axis, int)})
    array = xr.DataArray(picked).rename({name: axis for name, axis in axes.items() if isinstance(axis, str)})
    return (array if "time" in array.dims else array.expand_dims("time")).transpose(*AXES)


def chosen_fields(dataset: xr.Dataset) -> list[tuple[Field, xr.DataArray]]:
    """Temperature, humidity and geopotential as (time, level, lat, lon). Final data win along an `expver` axis."""
    name = dataset.encoding.get("source", "the dataset")
    fields = find_fields(dataset_contents(dataset), Path(name), name)
    chosen: list[tuple[Field, xr.DataArray]] = []
    for role, kinds in ROLES.items():
        if not (kind := next((kind for kind in kinds if any(field.kind == kind for field in fields)), None)):
            raise InputError(f"{name}: no {role} ({' or '.join(kinds)}) on pressure levels")
        best, *others = sorted((field for field in fields if field.kind == kind), key=lambda field: -field.status[0])
        values = _on_axes(dataset, best)
        for other in others:
            values = values.where(values.notnull() & ~values.isin(best.fills), _on_axes(dataset, other))
        if chosen and not np.array_equal(best.times, chosen[0][0].times):
            raise InputError(f"{name}: the {role} has other times than the temperature")
        chosen.append((best, values))
    return chosen


def _read_whole_box(box: np.ndarray, times: np.ndarray, levels: np.ndarray, *_: slice) -> np.ndarray:
    return read_array(box, AXES, times, levels, slice(None), slice(None))


def _batches(steps: int, tile: Tile) -> list[slice]:
    size = max(1, _BATCH_COLUMNS // max(tile.size, len(tile.sites)))
    return [slice(first, first + size) for first in range(0, steps, size)]


def _probe(reader: CubeReader, tile: Tile, constants: Refractivity, *boxes: np.ndarray) -> np.ndarray:
    """Results (time, probe, 8) from each field's values in the tile."""
    reader = reader.reading([partial(_read_whole_box, box) for box in boxes])
    results = np.empty((len(boxes[0]), len(tile.sites), 8), np.float32)
    for batch in _batches(len(results), tile):
        cube = reader.read(np.tile(np.arange(len(results))[batch], (3, 1)), tile.rows, tile.columns, tile.highest)
        for step, out in enumerate(results[batch]):
            tile.integrate(cube, step, constants, out)
    return results


def _combine(sampling: Sampling, *tiles: np.ndarray) -> np.ndarray:
    """Values (time, 8, target) from each tile's results."""
    out = np.empty((8, len(tiles[0]), sampling.target_count), np.float32)
    for step, parts in enumerate(zip(*tiles)):
        sampling.combine(parts[0] if len(parts) == 1 else np.concatenate(parts), out, step)
    return out.transpose(1, 0, 2)


def _tile_starts(chunks: Sequence[int]) -> np.ndarray:
    return np.cumsum([0, *chunks[:-1]])[:: math.ceil(len(chunks) / _MOST_TILES_ACROSS)]


def _by_time(function: Any, arrays: Sequence[dask.array.Array], shape: tuple[int, int]) -> dask.array.Array:
    """`function` takes the arrays' steps, a time chunk at once, and gives `shape` for each step."""
    signature = ",".join(f"({','.join(f'in{n}_{axis}' for axis in range(1, a.ndim))})" for n, a in enumerate(arrays))
    whole = [array.rechunk({0: arrays[0].chunks[0]} | dict.fromkeys(range(1, array.ndim), -1)) for array in arrays]
    sizes, meta = dict(zip("xy", shape)), np.empty((0, 0, 0), np.float32)
    return dask.array.apply_gufunc(function, f"{signature}->(x,y)", *whole, output_sizes=sizes, meta=meta)


def integrate_arrays(fields: Sequence[Field], arrays: Sequence[xr.DataArray], targets: Targets) -> Any:
    """Values (time, quantity, target), lazy if the arrays are. Only the chunks under the targets are read."""
    reader, lazy = CubeReader(fields, []), next((array for array in arrays if array.chunks), None)
    starts = [_tile_starts(arrays[0].chunksizes.get(axis, [0])) for axis in ("lat", "lon")]
    sampling = Sampling(targets, fields[0], reader.pressure, *starts)
    if not sampling.probe_count:
        raise InputError(f"{fields[0].name}: covers none of the places")

    def boxes(tile: Tile) -> list[xr.Variable]:
        return [array.variable[..., *reader.box(role, tile.rows, tile.columns)] for role, array in enumerate(arrays)]

    if lazy is not None:
        steps = {"time": lazy.chunksizes["time"]}
        probes = [
            _by_time(
                partial(_probe, reader, tile, targets.constants),
                [box.chunk(steps).data for box in boxes(tile)],
                (len(tile.sites), 8),
            )
            for tile in sampling.tiles
        ]
        return _by_time(partial(_combine, sampling), probes, (8, sampling.target_count))

    (tile,) = sampling.tiles
    values, out = [box.values for box in boxes(tile)], np.empty((8, len(arrays[0]), sampling.target_count), np.float32)

    def integrate(batch: slice) -> None:
        for step, results in enumerate(_probe(reader, tile, targets.constants, *(box[batch] for box in values))):
            sampling.combine(results, out, batch.start + step)

    run_all([partial(integrate, batch) for batch in _batches(len(arrays[0]), tile)])
    return out.transpose(1, 0, 2)
