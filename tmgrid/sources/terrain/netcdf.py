"""Reliefs in NetCDF: GMT's, ETOPO and GEBCO grids, and a weather model's orography."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.sources.terrain.datum import datum_in
from tmgrid.sources.terrain.gdal import gdal_raster
from tmgrid.sources.terrain.georeference import ascending_raster, metres_per
from tmgrid.sources.terrain.raster import Raster, Read
from tmgrid.storage.netcdf import NETCDF_LOCK

_HEIGHT_NAMES = ("z", "elevation", "elev", "height", "altitude", "orog", "orography", "topo", "dem", "hgt", "band1")
_STANDARD_NAMES = ("surface_altitude", "height_above_mean_sea_level", "height_above_reference_ellipsoid")
_AXES = {"degrees_north": ("lat", "latitude", "y", "rlat"), "degrees_east": ("lon", "longitude", "x", "rlon")}


@contextmanager
def _opened(path: Path) -> Iterator[xr.Dataset]:
    with NETCDF_LOCK:
        dataset = xr.open_dataset(path, engine="netcdf4", decode_times=False, decode_coords="all", cache=False)
    try:
        yield dataset
    finally:
        with NETCDF_LOCK:
            dataset.close()


def _map_axes(array: xr.DataArray) -> list[str]:
    """The dimensions that run north and east."""
    dims = [str(dim) for dim in array.dims if dim in array.coords]
    return [
        dim
        for units, names in _AXES.items()
        for dim in dims
        if dim.lower() in names or array[dim].attrs.get("units") == units
    ]


def _height_variable(dataset: xr.Dataset, path: Path) -> xr.DataArray:
    maps = [array for array in dataset.data_vars.values() if len(_map_axes(array)) == 2]
    named = [
        array
        for array in maps
        if str(array.name).lower() in _HEIGHT_NAMES or array.attrs.get("standard_name") in _STANDARD_NAMES
    ]
    if len(named or maps) != 1:
        held = ", ".join(map(str, dataset.data_vars)) or "nothing"
        raise InputError(f"{path}: expected one variable of heights on latitude and longitude, and it holds {held}")
    array = (named or maps)[0]
    others = [str(dim) for dim in array.dims if dim not in _map_axes(array) and array.sizes[dim] > 1]
    levels = [str(name) for name in array.coords if re.fullmatch("(pressure_|p)lev(el)?|isobaric.*", str(name))]
    if levels := levels + [dim for dim in others if "time" not in dim.lower()]:
        raise InputError(f"{path}: {array.name} depends on {levels[0]}, so it is not the height of the surface")
    return array


def _is_cut_short(path: Path, dataset: xr.Dataset) -> bool:
    """The classic formats read as zeros past their end."""
    with path.open("rb") as file:
        is_classic = file.read(3) == b"CDF"
    stored = (
        variable.size * variable.encoding.get("dtype", variable.dtype).itemsize
        for variable in dataset.variables.values()
    )
    return is_classic and path.stat().st_size < sum(stored)


def netcdf_raster(path: Path, step: float) -> Raster:
    with _opened(path) as dataset, NETCDF_LOCK:
        if _is_cut_short(path, dataset):
            raise InputError(f"{path}: the file is cut short")
        array = _height_variable(dataset, path)
        name, (y, x), crs = array.name, _map_axes(array), array.rio.crs
        factor = metres_per(str(array.attrs.get("units", "")), path)
        factor *= -1 if array.attrs.get("positive") == "down" else 1
        mapping = array.coords[array.rio.grid_mapping].attrs if array.rio.grid_mapping in array.coords else {}
        datum = datum_in(path.name, crs, [*array.attrs.items(), *mapping.items(), *dataset.attrs.items()])
        lat, lon = array[y].values, array[x].values
        block_rows = min(array.encoding.get("preferred_chunks", {}).get(y, 1), 4096)
    if y == "rlat" or (crs and not crs.is_geographic):
        return replace(gdal_raster(f'netcdf:"{path}":{name}', step), datum=datum, name=str(path))

    @contextmanager
    def open_stored() -> Iterator[Read]:
        def read(rows: slice, columns: slice) -> np.ndarray:
            with NETCDF_LOCK:
                window = stored.isel(dict.fromkeys(stored.dims, 0) | {y: rows, x: columns}).load()
            return np.multiply(window.transpose(y, x).values, factor, dtype=np.float32)

        with _opened(path) as dataset:
            stored = dataset[name].variable
            yield read

    return ascending_raster(path, lat, lon, open_stored, block_rows, datum)
