"""Weather as xarray objects: files as one lazy cube, and integrals of any dataset."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from pathlib import Path

import dask
import dask.array
import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.core.parallel import run_all
from tmgrid.sources.weather.arrays import AXES, read_array
from tmgrid.sources.weather.choices import Choice, choices_by_step
from tmgrid.sources.weather.contents import dataset_contents
from tmgrid.sources.weather.conventions import find_fields
from tmgrid.sources.weather.cube import CubeReader, shared_levels
from tmgrid.sources.weather.field import ROLES, Field
from tmgrid.sources.weather.sampling import Sampling, Targets

_CUBE = {
    "t": {"units": "K", "standard_name": "air_temperature"},
    "q": {"units": "kg kg-1", "standard_name": "specific_humidity"},
    "z": {"units": "m2 s-2", "standard_name": "geopotential"},
}
_AGREEMENT = (0.05, 1e-5, 15)  # K, kg/kg and m2/s2: a little more than 16-bit packing loses


def _read(choices: Sequence[Choice]) -> list[np.ndarray]:
    fields = choices[0].fields
    with ExitStack() as cleanup:
        everywhere = slice(0, len(fields[0].lat)), slice(0, len(fields[0].lon))
        return list(CubeReader.open(fields, cleanup).read(np.array([c.indices for c in choices]).T, *everywhere)[1:])


def _read_best(steps: Sequence[list[Choice]]) -> list[np.ndarray]:
    """A step that has gaps in one file comes from the next."""
    cube = _read([choices[0] for choices in steps])
    for slot, (taken, *others) in enumerate(steps):
        for choice in others:
            other = _read([choice])
            if [part.shape[1:] for part in other] != [part.shape[1:] for part in cube]:
                raise InputError(f"{choice.name}: has another grid or other levels than {taken.name}")
            if sum(np.isnan(part[slot]).sum() for part in cube) > sum(np.isnan(part).sum() for part in other):
                taken = choice
                for part, values in zip(cube, other):
                    part[slot] = values[0]
            elif choice.status == taken.status == 2 and any(
                (np.abs(part[slot] - values[0]) > limit).any() for part, values, limit in zip(cube, other, _AGREEMENT)
            ):
                raise InputError(f"{taken.name} and {choice.name} both hold final data for a step, but disagree")
    return cube


def lazy_cube(fields: Sequence[Field]) -> xr.Dataset:
    """A Dask chunk for each of the files' time chunks."""
    choices = dict(sorted(choices_by_step(fields).items()))
    first = next(iter(choices.values()))[0]
    grid, levels, blocks = first.fields[0], shared_levels(first.fields), []
    for (used, _), group in groupby(
        choices.values(), lambda c: (c[0].fields, c[0].indices[0] // c[0].fields[0].chunks[0])
    ):
        if not all(map(np.array_equal, (used[0].lat, used[0].lon, shared_levels(used)), (grid.lat, grid.lon, levels))):
            raise InputError(f"{used[0].name}: has another grid or other levels than {grid.name}")
        steps = list(group)
        cube, shape = (
            dask.delayed(partial(_read_best, steps))(),
            (len(steps), len(levels), len(grid.lat), len(grid.lon)),
        )
        blocks.append([dask.array.from_delayed(cube[role], shape, np.float32) for role in range(3)])
    variables = {
        name: (AXES, dask.array.concatenate(parts), attrs) for (name, attrs), parts in zip(_CUBE.items(), zip(*blocks))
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


def _on_axes(dataset: xr.Dataset, field: Field) -> xr.DataArray:
    variable = dataset[field.address.variable]
    axes = dict(zip(variable.dims, field.address.axes))
    picked = variable.variable.isel({name: axis for name, axis in axes.items() if isinstance(axis, int)})
    array = xr.DataArray(picked).rename({name: axis for name, axis in axes.items() if isinstance(axis, str)})
    return (array if "time" in array.dims else array.expand_dims("time")).transpose(*AXES)


def chosen_fields(dataset: xr.Dataset) -> list[tuple[Field, xr.DataArray]]:
    """Temperature, humidity and geopotential as (time, level, lat, lon). Final data win along an `expver` axis."""
    name = dataset.encoding.get("source", "the dataset")
    fields, chosen = find_fields(dataset_contents(dataset), Path(name), name), []
    for role, kinds in ROLES.items():
        if not (kind := next((kind for kind in kinds if any(field.kind == kind for field in fields)), None)):
            raise InputError(f"{name}: no {role} ({' or '.join(kinds)}) on pressure levels")
        best, *others = sorted((field for field in fields if field.kind == kind), key=lambda field: -field.status[0])
        values = _on_axes(dataset, best)
        for other in others:
            values = values.where(values.notnull() & ~values.isin(best.fills), _on_axes(dataset, other))
        chosen.append((best, values))
    return chosen


def integrate_arrays(fields: Sequence[Field], arrays: Sequence[xr.DataArray], targets: Targets) -> xr.DataArray:
    """Results (time, quantity, target), lazy if the arrays are."""
    sampling = Sampling(targets, fields[0], shared_levels(fields), (len(fields[0].lat), len(fields[0].lon)))
    if not sampling.probe_count:
        raise InputError(f"{fields[0].name}: covers none of the places")

    def block(*values: np.ndarray) -> np.ndarray:
        reader = CubeReader(fields, [partial(read_array, part, AXES) for part in values])
        out = np.empty((8, len(values[0]), len(targets.lat)), np.float32)

        def one(step: int) -> None:
            results = np.empty((sampling.probe_count, 8), np.float32)
            for tile in sampling.tiles:
                cube = reader.read(np.full((3, 1), step), tile.rows, tile.columns, tile.highest)
                tile.integrate(cube, 0, targets.constants, results)
            sampling.combine(results, out, step)

        run_all([partial(one, step) for step in range(len(values[0]))])
        return out.transpose(1, 0, 2)

    return xr.apply_ufunc(
        block,
        *(array.chunk(dict.fromkeys(AXES[1:], -1)) if array.chunks else array for array in arrays),
        input_core_dims=[list(AXES[1:])] * 3,
        exclude_dims=set(AXES[1:]),
        output_core_dims=[["quantity", "target"]],
        dask="parallelized",
        output_dtypes=[np.float32],
        dask_gufunc_kwargs={"output_sizes": {"quantity": 8, "target": len(targets.lat)}},
    )
