"""Weather, terrain and their integrals as xarray objects, for notebooks."""

import glob
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.grid import Grid, Region, check_size
from tmgrid.core.recipe import ConstantsName
from tmgrid.core.recipe_file import from_arguments
from tmgrid.core.source_recipe import BundledTerrain, Files
from tmgrid.core.variables import QUANTITIES, VARIABLES
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.sources.terrain import node_heights
from tmgrid.sources.weather.catalogue import Catalogue, Input, fields_of
from tmgrid.sources.weather.datasets import chosen_fields, integrate_arrays
from tmgrid.sources.weather.lazy_cube import lazy_cube
from tmgrid.sources.weather.origins import DEMO_FILE
from tmgrid.sources.weather.sampling import Targets
from tmgrid.sources.weather.scan import weather_files

Paths = str | Path | Iterable[str | Path]


def _patterns(paths: Paths) -> list[Path]:
    names = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | Path) else paths)]
    return [Path(glob.escape(str(name))) if name.exists() else name for name in names]


def open_weather(paths: Paths = DEMO_FILE) -> xr.Dataset:
    """Any weather files that `tmgrid build` reads, as one lazy cube. Without paths, the coarse demo step.

    It has `t` (K), `q` (kg/kg) and `z` (m2/s2) on (time, level, lat, lon). Levels are in hPa from the ground up,
    and latitude and longitude ascend. Paths may hold wildcards, or name a folder.
    """
    files = weather_files(_patterns(paths))
    catalogue = Catalogue.of(files, {}, None)
    if catalogue.refused or catalogue.damaged or catalogue.lacking(catalogue.times()) or not len(catalogue.times()):
        raise InputError("\n".join(catalogue.faults()))
    weather = [path for path in files if catalogue.summaries[str(path)]["minutes"]]
    return lazy_cube([field for path in weather for field in fields_of(Input.of(path), None)])


def terrain_height(
    *, west: float, east: float, south: float, north: float, resolution: float, paths: Paths | None = None
) -> xr.DataArray:
    """The mean height (lat, lon) of each cell in metres above the geoid, from terrain files or the bundled terrain."""
    grid = Grid(from_arguments(Region, {"west": west, "east": east, "south": south, "north": north}), resolution)
    try:
        check_size(grid)
    except ValueError as error:
        raise RecipeError(f"resolution: {error}") from None
    terrain = Files(source="files", paths=_patterns(paths)) if paths else BundledTerrain(source="bundled")
    height, attribution, _ = node_heights(terrain, grid)
    attrs = VARIABLES["height"].attrs | {"attribution": attribution}
    return xr.DataArray(height, [("lat", grid.lat), ("lon", grid.lon)], name="height", attrs=attrs)


def integrate(
    weather: xr.Dataset, height: float | xr.DataArray, *, constants: ConstantsName = "bevis1994"
) -> xr.Dataset:
    """`tm`, `zhd`, `zwd`, `ztd`, `pwv`, `ts`, `es` and `ps`, from a height up. Lazy if `weather` is Dask-backed.

    `weather` holds temperature, humidity and geopotential on pressure levels, under any of the usual names.
    `height` is in metres above the geoid: a number, for the weather's own nodes, or an array with `lat` and `lon`
    coordinates, for a grid or for stations. Places outside the weather get NaN; if all are, it is an error.
    """
    if constants not in REFRACTIVITY:
        raise RecipeError(f"constants: {constants!r} is not one of {', '.join(REFRACTIVITY)}")
    fields, arrays = zip(*chosen_fields(weather))
    if not isinstance(height, xr.DataArray):
        height = xr.DataArray(float(height), [("lat", np.sort(fields[0].lat)), ("lon", np.sort(fields[0].lon))])
    height = height.rename({name: name[:3] for name in ("latitude", "longitude") if name in height.coords})
    height = height.squeeze([name for name in ("time", "valid_time") if height.sizes.get(name) == 1], drop=True)
    if not {"lat", "lon"} <= set(height.coords) or "time" in height.dims:
        raise InputError("height: needs the coordinates lat and lon, and cannot change with time")
    height, lat, lon = xr.broadcast(height, height["lat"], height["lon"])
    lats, lons, heights = (part.transpose(*height.dims).values.astype(float).ravel() for part in (lat, lon, height))
    results = integrate_arrays(fields, arrays, Targets(lats, lons, heights, 0, REFRACTIVITY[constants]))
    variables = {
        name: (("time", *height.dims), results[:, number].reshape(-1, *height.shape), variable.attrs)
        for number, (name, variable) in enumerate(QUANTITIES.items())
    }
    coordinates = {**height.coords, "time": fields[0].times.astype("M8[ns]")}
    dataset = xr.Dataset(variables, coordinates, {"refractivity_constants": constants})
    return dataset.assign(height=(height.dims, height.values, {"units": "m", "long_name": "height above the geoid"}))
