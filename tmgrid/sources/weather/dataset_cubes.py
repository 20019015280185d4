"""Any xarray dataset of weather, in memory or lazy, as cubes."""

import math
from functools import partial
from pathlib import Path

import dask.array
import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.core.source_recipe import MAX_LEVEL_GAP
from tmgrid.core.time_axis import distinct
from tmgrid.sources.weather import cube
from tmgrid.sources.weather.cube import Part, Triple, as_slice, indices_in, labelled_cube, unique_name, unpack_in_place
from tmgrid.sources.weather.field import AXES, ROLES, Field
from tmgrid.sources.weather.formats.contents import dataset_contents
from tmgrid.sources.weather.formats.conventions import find_fields
from tmgrid.sources.weather.levels import check_levels
from tmgrid.sources.weather.model_levels import completed, with_geopotential
from tmgrid.sources.weather.surface import SurfaceFields, surface_variables
from tmgrid.sources.weather.triples import find_triples

_MOST_TILES_ACROSS = 8  # each tile is a branch of the Dask graph


def _on_axes(dataset: xr.Dataset, part: Part, levels: np.ndarray, temperature: Field) -> xr.DataArray:
    variable = dataset.variables[part.field.address.variable]
    axes = dict(zip(variable.dims, part.field.address.axes))
    picked = variable.isel({name: axis for name, axis in axes.items() if isinstance(axis, int)})
    array = xr.DataArray(picked).rename({name: axis for name, axis in axes.items() if isinstance(axis, str)})
    array = array.expand_dims([axis for axis in ("time", "level") if axis not in array.dims])
    indices = {"time": part.steps} | indices_in(part.field, levels, temperature)
    return array.transpose(*AXES).isel({axis: as_slice(index) for axis, index in indices.items()})


def _chunks(temperature: xr.DataArray) -> tuple[tuple[int, ...], ...]:
    """Whole columns. Dask's own tiles are kept, but joined where they are many."""
    if not temperature.chunks:
        steps = max(1, cube.BLOCK_VALUES // temperature[0].size)
        return dask.array.core.normalize_chunks((steps, -1, -1, -1), temperature.shape)
    tiles = []
    for sizes in (temperature.chunksizes[axis] for axis in ("lat", "lon")):
        joined = math.ceil(len(sizes) / _MOST_TILES_ACROSS)
        tiles.append(tuple(sum(sizes[first : first + joined]) for first in range(0, len(sizes), joined)))
    return temperature.chunksizes["time"], (temperature.sizes["level"],), *tiles


def _unpacked(field: Field, block: np.ndarray | xr.Variable) -> np.ndarray:
    return unpack_in_place(field, np.array(block, np.float32, order="C", copy=field.is_packed or None))


def _lazy(field: Field, array: xr.DataArray, chunks: tuple[tuple[int, ...], ...]) -> dask.array.Array:
    meta = np.empty((0,) * 4, np.float32)
    if not array.chunks:  # sliced by xarray, which reads no more of an open file than it must, and copies nothing
        blocks = dask.array.core.slices_from_chunks(chunks)
        key = unique_name(field.kind)
        graph = {(key, n, 0, 0, 0): (partial(_unpacked, field, array.variable[each]),) for n, each in enumerate(blocks)}
        return dask.array.Array(graph, key, chunks, meta=meta)
    blocks = array.data.rechunk(chunks)
    return dask.array.blockwise(partial(_unpacked, field), "tlyx", blocks, "tlyx", name=unique_name("si"), meta=meta)


def _at_surface(
    dataset: xr.Dataset, triple: Triple, surface: SurfaceFields, chunks: tuple[tuple[int, ...], ...]
) -> dict[str, dask.array.Array]:
    arrays: dict[str, dask.array.Array] = {}
    for kind in surface.kinds:
        for slots, part in surface.supplies(kind, triple):
            steps, is_held = np.zeros(len(triple.times), int), np.zeros(len(triple.times), bool)
            steps[slots], is_held[slots] = part.steps, True
            array = _on_axes(dataset, Part(part.field, steps), part.field.levels, triple.t.field)
            values = _lazy(part.field, array, (chunks[0], (1,), *((size,) for size in array.shape[2:])))[:, 0]
            if not is_held.all():
                values = dask.array.where(is_held[:, None, None], values, np.float32(np.nan))
            arrays[kind] = dask.array.where(np.isnan(arrays[kind]), values, arrays[kind]) if kind in arrays else values
    return {kind: values.rechunk((chunks[0], *chunks[2:])) for kind, values in arrays.items()}


def _cube(dataset: xr.Dataset, triple: Triple, surface: SurfaceFields) -> xr.Dataset:
    levels = triple.shared_levels()
    arrays = {name: _on_axes(dataset, part, levels, triple.t.field) for name, part in triple._asdict().items()}
    chunks = _chunks(arrays["t"])
    lazy = {}
    for name, part in triple._asdict().items():
        own = chunks if arrays[name].chunks else (chunks[0], *((size,) for size in arrays[name].shape[1:]))
        if name == "z" and arrays[name].chunks:  # its upper levels may never be needed
            own = chunks[0], arrays[name].chunksizes["level"], *chunks[2:]
        lazy[name] = _lazy(part.field, arrays[name], own).rechunk({2: chunks[2], 3: chunks[3]})
    whole, coefficients = labelled_cube([triple], levels, lazy), triple.coefficients()
    whole = whole.assign(surface_variables(_at_surface(dataset, triple, surface, chunks)))
    return whole if coefficients is None else completed(whole, coefficients)


def dataset_cubes(dataset: xr.Dataset, max_level_gap: float = MAX_LEVEL_GAP) -> list[xr.Dataset]:
    """One cube, unless the dataset has several versions of a step, as along an `expver` axis."""
    name = dataset.encoding.get("source", "the dataset")
    fields = with_geopotential(find_fields(dataset_contents(dataset), Path(name), name, {}))
    for role, kinds in ROLES.items():
        if not any(field.kind in kinds for field in fields):
            raise InputError(f"{name}: no {role} ({' or '.join(kinds)}) on pressure levels")
    triples = [triple for _, triple in find_triples(fields)]
    paired = distinct(*(triple.times for triple in triples))
    for field in fields:
        if not field.is_at_surface and not np.isin(field.times, paired).all():
            raise InputError(f"{name}: {field.address.variable} has other times or runs than the other variables")
    for triple in triples:
        check_levels(name, triple.shared_levels(), max_level_gap)
    surface = SurfaceFields(fields)
    return [_cube(dataset, triple, surface) for triple in triples]
