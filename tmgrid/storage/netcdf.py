"""NetCDF access. The library is not thread-safe, so every call into it holds `NETCDF_LOCK`."""

from __future__ import annotations

import io
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tmgrid.core.parallel import run_all
from tmgrid.storage.files import atomic_path, write_files

if TYPE_CHECKING:
    import xarray as xr

NETCDF_LOCK = threading.RLock()


class NetcdfVariable(NamedTuple):
    dimensions: tuple[str, ...]
    values: np.ndarray
    attrs: Mapping[str, Any]


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        with NETCDF_LOCK:
            yield
    except (RuntimeError, PermissionError) as error:  # how the library reports a full disk
        raise OSError(f"{path}: could not be written; is there space left on the disk? ({error})") from error


def read_netcdf(path: Path) -> xr.Dataset:
    import xarray as xr

    with NETCDF_LOCK:
        return xr.load_dataset(path, engine="netcdf4")


def write_netcdf(dataset: xr.Dataset, path: Path, scratch: Path | None = None) -> None:
    with atomic_path(path, scratch) as partial, _writing(path):
        dataset.to_netcdf(partial, engine="netcdf4")


def _write_skeleton(variables: Mapping[str, NetcdfVariable], attrs: Mapping[str, Any], path: Path) -> None:
    """Everything but the values of the three-dimensional variables."""
    import netCDF4

    sizes = {name: size for each in variables.values() for name, size in zip(each.dimensions, each.values.shape)}
    with _writing(path), netCDF4.Dataset(path, "w") as file:
        file.setncatts({key: np.int32(value) if type(value) is int else value for key, value in attrs.items()})
        for name, size in sizes.items():
            file.createDimension(name, size)
        for name, (dimensions, values, own_attrs) in variables.items():
            options: dict[str, Any] = {}
            if values.ndim > 1 and values.dtype.kind == "f":
                options["fill_value"] = np.nan
            if values.ndim == 3:
                options |= {"zlib": True, "complevel": 1, "shuffle": True, "chunksizes": (1, *values.shape[1:])}
            kind = str if values.dtype.kind in "OU" else values.dtype
            file.createVariable(name, kind, dimensions, **options).setncatts(own_attrs)
        for name, variable in variables.items():
            if variable.values.ndim < 3:
                file[name][...] = variable.values


def write_variables(variables: Mapping[str, NetcdfVariable], attrs: Mapping[str, Any], path: Path) -> None:
    """Write a new file. Its float32 grids are compressed by ISA-L, on all threads and outside the library's lock."""
    import h5py

    from tmgrid.storage.hdf5_chunks import deflate_steps

    grids = {name: variable.values for name, variable in variables.items() if variable.values.ndim == 3}
    chunks = run_all([partial(deflate_steps, values) for values in grids.values()])
    path.parent.mkdir(parents=True, exist_ok=True)
    _write_skeleton(variables, attrs, path)
    content = io.BytesIO(path.read_bytes())
    with h5py.File(content, "r+") as file:  # in memory, where a full disk cannot leave HDF5 in a broken state
        for name, steps in zip(grids, chunks):
            target = file[name].id
            for step, chunk in enumerate(steps):
                target.write_direct_chunk((step, 0, 0), chunk)
    write_files(path.parent, [(path.name, content.getbuffer())])
