"""NetCDF access. The library is not thread-safe, so every call into it holds `NETCDF_LOCK`."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import netCDF4
import numpy as np
import xarray as xr

from tmgrid.storage.files import atomic_path

NETCDF_LOCK = threading.RLock()
_SMALL_VARIABLE = 2**16  # values that make one chunk, whatever their number of steps


class NetcdfVariable(NamedTuple):
    dimensions: tuple[str, ...]
    values: np.ndarray
    attrs: Mapping[str, Any]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        with NETCDF_LOCK:
            yield
    except (RuntimeError, PermissionError) as error:  # how the library reports a full disk
        raise OSError(f"{path}: could not be written; is there space left on the disk? ({error})") from error


def read_netcdf(path: Path) -> xr.Dataset:
    with NETCDF_LOCK:
        return xr.load_dataset(path, engine="netcdf4")


def write_netcdf(dataset: xr.Dataset, path: Path, scratch: Path | None = None) -> None:
    with atomic_path(path, scratch) as partial, writing(path):
        dataset.to_netcdf(partial, engine="netcdf4")


def is_text(values: np.ndarray) -> bool:
    return values.dtype.kind in "OU"


def steps_in_chunk(grids: np.ndarray) -> int:
    return len(grids) if grids.size <= _SMALL_VARIABLE else 1


def write_by_library(
    variables: Mapping[str, NetcdfVariable], attrs: Mapping[str, Any], path: Path, *, numbers: bool = True
) -> None:
    """Without `numbers`, the arrays are declared but left unwritten. CF-1.8 has no 64-bit integer attributes."""
    sizes = {name: size for each in variables.values() for name, size in zip(each.dimensions, each.values.shape)}
    with writing(path), netCDF4.Dataset(path, "w") as file:
        file.setncatts({key: np.int32(value) if isinstance(value, int) else value for key, value in attrs.items()})
        for name, size in sizes.items():
            file.createDimension(name, size)
        for name, (dimensions, values, own_attrs) in variables.items():
            options: dict[str, Any] = {}
            if values.ndim > 1 and values.dtype.kind == "f":
                options["fill_value"] = np.nan
            if values.ndim == 3:
                chunks = steps_in_chunk(values), *values.shape[1:]
                options |= {"zlib": True, "complevel": 1, "shuffle": True, "chunksizes": chunks}
            kind = str if is_text(values) else values.dtype.str[1:]
            file.createVariable(name, kind, dimensions, **options).setncatts(own_attrs)
        for name, variable in variables.items():
            if numbers or is_text(variable.values):
                file[name][...] = variable.values
