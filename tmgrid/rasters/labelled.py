"""Maps as an xarray dataset, in memory or as a NetCDF file that is written a window at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import netCDF4
import numpy as np
import xarray as xr

from tmgrid.core.variables import ORIGIN, describe
from tmgrid.integration.carrying import CARRY_ERRORS
from tmgrid.rasters.maps import Maps
from tmgrid.rasters.scene import WINDOW_PIXELS
from tmgrid.storage.netcdf import writing

_HEIGHT_ATTRS = {"units": "m", "long_name": "height above the geoid"}
_TIME_ENCODING = {"units": "seconds since 1970-01-01", "dtype": "float64", "calendar": "standard", "_FillValue": None}


class _Layer(NamedTuple):
    dims: tuple[str, ...]
    attrs: dict[str, Any]


def _frame(maps: Maps, times: np.ndarray) -> tuple[xr.Dataset, tuple[str, str]]:
    """The axes and the CRS, and the names of the rows and columns."""
    frame = xr.Dataset(coords={"time": ("time", times.astype("M8[ns]"), {"standard_name": "time"})})
    grid, dims = maps.scene.dem.georeference, ("y", "x")
    if grid and grid.is_upright:
        dims = ("lat", "lon") if grid.crs.is_geographic else dims
        axis_attrs = {attrs["axis"]: attrs for attrs in grid.crs.cs_to_cf()}
        frame = frame.assign_coords(
            {dim: (dim, axis, axis_attrs[key]) for dim, axis, key in zip(dims, grid.axes(), "YX")}
        )
        geotransform = " ".join(map(repr, grid.transform.to_gdal()))
        frame = frame.assign_coords(crs=((), np.int32(0), grid.crs.to_cf() | {"GeoTransform": geotransform}))
    return frame, dims


def _layers(maps: Maps, frame: xr.Dataset, dims: tuple[str, str], names: Sequence[str]) -> dict[str, _Layer]:
    """What has a value at each pixel. Without axes, that includes the position."""
    placed = {"grid_mapping": "crs"} if "crs" in frame else {"coordinates": "lat lon"}
    layers = {name: _Layer(("time", *dims), maps.variable_attrs(name) | placed) for name in names}
    layers["height"] = _Layer(dims, _HEIGHT_ATTRS | placed)
    return layers if "crs" in frame else layers | {name: _Layer(dims, describe(name).attrs) for name in ("lat", "lon")}


def _pieces(maps: Maps, times: np.ndarray, layers: dict[str, _Layer]) -> Iterator[tuple[str, Any, np.ndarray]]:
    """Each window of each layer: its name, its index, and its values."""
    for number, time in enumerate(times):
        maps.about(time)  # while this time's steps are at hand
        for name in (name for name, layer in layers.items() if "time" in layer.dims):
            yield from ((name, (number, rows), values) for rows, values in maps.windows(time, name))
    for rows, places, _ in maps.scene.windows():
        yield from ((name, rows, values) for name, values in places._asdict().items() if name in layers)


def _with_origin(frame: xr.Dataset, maps: Maps, times: np.ndarray) -> xr.Dataset:
    abouts = [maps.about(time) for time in times]
    for name in *ORIGIN, *CARRY_ERRORS:
        variable = describe(name)
        values = np.array([about[name] for about in abouts], variable.dtype)
        frame[name if name in ORIGIN else f"rms_{name}"] = "time", values, variable.attrs
    frame["method"] = "time", [about["method"] for about in abouts], {"long_name": "how the values were made"}
    credit = "\n".join(dict.fromkeys(about["attribution"] for about in abouts))
    return frame.assign_attrs(maps.attrs(), attribution=credit, Conventions="CF-1.8")


def as_dataset(maps: Maps) -> xr.Dataset:
    frame, dims = _frame(maps, maps.times)
    layers, sizes = (
        _layers(maps, frame, dims, maps.variables),
        dict(zip(dims, maps.scene.dem.shape), time=len(maps.times)),
    )
    arrays = {name: np.empty([sizes[dim] for dim in layer.dims], np.float32) for name, layer in layers.items()}
    for name, index, values in _pieces(maps, maps.times, layers):
        arrays[name][index] = values
    for name, layer in layers.items():
        references = {key: layer.attrs.pop(key) for key in ("grid_mapping", "coordinates") if key in layer.attrs}
        frame[name] = xr.Variable(layer.dims, arrays[name], layer.attrs, references)
    return _with_origin(frame, maps, maps.times).set_coords([name for name in ("lat", "lon") if name in layers])


def write_netcdf(maps: Maps, times: np.ndarray, names: Sequence[str], path: Path) -> None:
    frame, dims = _frame(maps, times)
    layers, (rows, columns) = _layers(maps, frame, dims, names), maps.scene.dem.shape
    window = min(rows, max(1, WINDOW_PIXELS // columns)), columns
    with writing(path):
        file = netCDF4.Dataset(path, "w")
        for dim, size in zip(("time", *dims), (len(times), rows, columns)):
            file.createDimension(dim, size)
        for name, layer in layers.items():
            options = {"chunksizes": (1, *window)[-len(layer.dims) :], "zlib": True, "complevel": 1}
            file.createVariable(name, "f4", layer.dims, fill_value=np.nan, **options).setncatts(layer.attrs)  # type: ignore[call-overload]
    try:
        for name, index, values in _pieces(maps, times, layers):  # which reads the weather, and so cannot hold the lock
            with writing(path):
                file[name][index] = values
    finally:
        with writing(path):
            file.close()
    encoding = {dim: {"_FillValue": None} for dim in dims if dim in frame.coords} | {"time": _TIME_ENCODING}
    rest = _with_origin(frame, maps, times).reset_coords()
    with writing(path):
        rest.to_netcdf(path, mode="a", engine="netcdf4", encoding=encoding)
