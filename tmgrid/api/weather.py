"""Weather, terrain and their integrals as xarray objects, for notebooks."""

import glob
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import xarray as xr

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.grid import Grid, Region, check_size
from tmgrid.core.recipe import ConstantsName
from tmgrid.core.recipe_file import from_arguments
from tmgrid.core.source_recipe import MAX_LEVEL_GAP, BundledTerrain, TerrainFiles
from tmgrid.core.variables import QUANTITIES, VARIABLES
from tmgrid.integration.many_places import integrate_at
from tmgrid.integration.overlap import one_cube
from tmgrid.integration.targets import level_surface
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.sources.terrain import node_heights
from tmgrid.sources.weather.catalogue import Catalogue
from tmgrid.sources.weather.cube import in_ascending_order
from tmgrid.sources.weather.dataset_cubes import dataset_cubes
from tmgrid.sources.weather.field import ReadingOptions
from tmgrid.sources.weather.file_cubes import open_cubes
from tmgrid.sources.weather.files import weather_files
from tmgrid.sources.weather.simulated import DEMO_FILE

Paths = str | Path | Iterable[str | Path]


def _patterns(paths: Paths) -> list[Path]:
    names = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | Path) else paths)]
    return [Path(glob.escape(str(name))) if name.exists() else name for name in names]


def open_weather(
    paths: Paths = DEMO_FILE, *, variables: dict[str, str] | None = None, max_level_gap: float = MAX_LEVEL_GAP
) -> xr.Dataset:
    """Open any weather files that `tmgrid build` reads, as one lazy cube.

    Parameters
    ----------
    paths : path, or several
        They may hold wildcards, or name a folder. The default is the coarse demo step.
    variables, max_level_gap : as in a recipe's `weather`

    Returns
    -------
    `t` (K), `q` (kg/kg) and `z` (m2/s2) on (time, level, lat, lon), with each step's `status` and other origin.
    Levels are in hPa from the ground up, and latitude and longitude ascend. Steps that several files hold are read at
    once, to choose between them as a build does.

    Examples
    --------
    >>> open_weather().sizes["level"]
    37
    """
    catalogue = Catalogue.of(
        weather_files(_patterns(paths)), {}, None, options=ReadingOptions(variables or {}, max_level_gap)
    )
    if catalogue.refused or catalogue.damaged or catalogue.lacking(catalogue.times()) or not len(catalogue.times()):
        raise InputError("\n".join(catalogue.faults()))
    cubes, faults = open_cubes(catalogue.files[name] for name, each in catalogue.summaries.items() if "why" not in each)
    if faults:
        raise faults[0].cause
    return in_ascending_order(one_cube(cubes)).drop_vars("input")


def terrain_height(
    *,
    west: float,
    east: float,
    south: float,
    north: float,
    resolution: float,
    paths: Paths | None = None,
    height_datum: Literal["geoid", "ellipsoid"] | None = None,
) -> xr.DataArray:
    """Average the terrain over the cells of a grid.

    Parameters
    ----------
    west, east, south, north, resolution : degrees
    paths : terrain files; the default is the bundled terrain
    height_datum : what heights are measured from, in files that do not say; the default is the geoid

    Returns
    -------
    The mean height (lat, lon) of each cell, in metres above the geoid.

    Examples
    --------
    >>> terrain_height(west=90, east=92, south=29, north=30, resolution=1).shape
    (2, 3)
    """
    grid = Grid(from_arguments(Region, {"west": west, "east": east, "south": south, "north": north}), resolution)
    try:
        check_size(grid)
    except ValueError as error:
        raise RecipeError(f"resolution: {error}") from None
    if paths:
        settings = {"source": "files", "paths": _patterns(paths), "height_datum": height_datum}
        height, attribution, _ = node_heights(from_arguments(TerrainFiles, settings), grid)
    else:
        height, attribution, _ = node_heights(BundledTerrain(source="bundled"), grid)
    attrs = VARIABLES["height"].attrs | {"attribution": attribution}
    return xr.DataArray(height, [("lat", grid.lat), ("lon", grid.lon)], name="height", attrs=attrs)


def _target_heights(height: float | xr.DataArray, cube: xr.Dataset) -> xr.DataArray:
    if not isinstance(height, xr.DataArray):
        return level_surface(cube, height)
    height = height.rename({name: name[:3] for name in ("latitude", "longitude") if name in height.coords})
    height = height.squeeze([name for name in ("time", "valid_time") if height.sizes.get(name) == 1], drop=True)
    if height.dims == ("height",) and not {"lat", "lon"} & set(height.coords):
        height = height + level_surface(cube, 0)
    if not {"lat", "lon"} <= set(height.coords) or "time" in height.dims:
        raise InputError("height: needs the coordinates lat and lon, and cannot change with time")
    return height.drop_vars("time", errors="ignore").compute()


def _with_heights(dataset: xr.Dataset, height: xr.DataArray) -> xr.Dataset:
    """Where a dimension is named `height`, heights that also vary from place to place are named `altitude`."""
    attrs = {"units": "m", "long_name": "height above the geoid"}
    if "height" not in height.dims:
        return dataset.assign(height=(height.dims, height.values, attrs))
    profile = height.isel({dim: 0 for dim in height.dims if dim != "height"}).variable
    if (height.variable == profile).all():
        return dataset.assign_coords(height=("height", profile.values, attrs))
    return dataset.assign(altitude=(height.dims, height.values, attrs))


def integrate(
    weather: xr.Dataset,
    height: float | xr.DataArray,
    *,
    constants: ConstantsName = "bevis1994",
    max_level_gap: float = MAX_LEVEL_GAP,
) -> xr.Dataset:
    """Integrate Tm, the zenith delays and the water vapour, from a height up.

    Parameters
    ----------
    weather : Dataset
        Temperature, humidity and geopotential on pressure levels, under any of the usual names.
    height : number or DataArray
        Metres above the geoid: a number, for the weather's own nodes, or an array with `lat` and `lon` coordinates,
        for a grid or for stations. An array along the one dimension `height` gives a profile at each node. Places
        outside the weather get NaN; if all are, it is an error. Over 200,000 places are looked up in a table of
        heights 25 m apart, which is far quicker, and within 0.1 mm of the delay.
    constants : the name of a set of refractivity constants
    max_level_gap : the widest gap to accept between levels below 300 hPa, in hPa

    Returns
    -------
    `tm` (K), `zhd`, `zwd` and `ztd` (m) and `pwv` (mm), with `ts` (K), `es` and `ps` (hPa) at that height, and
    the rates `tm_lapse`, `zhd_scale` and `zwd_scale`. Weather with 2 m fields also gives `t2m` and `e2m`.
    It is lazy if `weather` is Dask-backed.

    Examples
    --------
    >>> lhasa = xr.DataArray(3660, {"lat": 29.66, "lon": 91.1})
    >>> round(float(integrate(open_weather(), lhasa)["zhd"][0]), 1)
    1.5
    """
    if constants not in REFRACTIVITY:
        raise RecipeError(f"constants: {constants!r} is not one of {', '.join(REFRACTIVITY)}")
    cube = one_cube(dataset_cubes(weather, max_level_gap))
    height = _target_heights(height, cube)
    is_lazy = any(variable.chunks for variable in weather.variables.values())
    dataset = integrate_at(cube, height, REFRACTIVITY[constants], lazy=is_lazy).to_dataset("quantity")
    for name, variable in dataset.data_vars.items():
        variable.attrs = QUANTITIES[str(name)].attrs
    return _with_heights(dataset, height).assign_attrs(refractivity_constants=constants)
