"""Integrating a cube at an array of heights of any size: directly, or through a table where that is less work."""

from functools import partial

import dask.array
import numpy as np
import xarray as xr

from tmgrid.core.parallel import scheduler, serially
from tmgrid.integration.height_table import HeightTable, Places
from tmgrid.integration.integrate import integrate_cube
from tmgrid.integration.targets import Targets
from tmgrid.physics.constants import Refractivity
from tmgrid.sources.weather.cube import unique_name

FEW_PLACES = 200_000  # take a fraction of a second either way


def _as_rows(coordinate: xr.DataArray, height: xr.DataArray) -> np.ndarray:
    """A coordinate that broadcasts to the heights, once their leading dimensions are joined into rows."""
    *leading, last = height.dims
    sizes = {dim: height.sizes[dim] if set(leading) & set(coordinate.dims) else 1 for dim in leading}
    sizes[last] = coordinate.sizes.get(last, 1)
    return coordinate.variable.set_dims(sizes).values.reshape(-1, sizes[last])


def _look_up(table: HeightTable, places: Places, block: np.ndarray) -> np.ndarray:
    with serially():
        return table.look_up(block.ravel(), places).reshape(1, 1, -1)


def _through_table(cube: xr.Dataset, height: xr.DataArray, constants: Refractivity) -> xr.DataArray | None:
    places = Places.of(*(_as_rows(each, height) for each in (height["lat"], height["lon"], height)))
    table = HeightTable(cube["lat"].values, cube["lon"].values, [places])
    if not 0 < table.size < height.size / 2:
        return None
    entries = integrate_cube(cube, Targets({"entries": xr.concat(table.entries(), "entry")}, constants))
    blocks = entries.data.rechunk((1, 1, -1))
    chunks = *blocks.chunks[:2], (height.size,)
    look_up = partial(_look_up, table, places)
    values = blocks.map_blocks(look_up, chunks=chunks, meta=blocks._meta, name=unique_name("looked-up"))
    return xr.DataArray(values, entries.coords, entries.dims)


def integrate_at(cube: xr.Dataset, height: xr.DataArray, constants: Refractivity, *, lazy: bool) -> xr.DataArray:
    """Values (quantity, time, ...) on the dimensions of `height`, which has the coordinates `lat` and `lon`."""
    targets = Targets({"places": height}, constants)
    values = _through_table(cube, height, constants) if height.size > FEW_PLACES else None
    if values is None:
        values = integrate_cube(cube, targets)
    if not lazy:
        out = np.empty(values.shape, np.float32)  # joining the chunks would need the memory twice
        dask.array.store(values.data, out, lock=False, scheduler=scheduler())
        values = values.copy(data=out)
    return targets.select(values.reset_coords(drop=True), "places")
