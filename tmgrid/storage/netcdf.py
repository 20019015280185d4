"""NetCDF access. The library is not thread-safe, so every call into it holds `NETCDF_LOCK`."""

from __future__ import annotations

import io
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tmgrid.core.parallel import run_all
from tmgrid.storage.files import atomic_path

if TYPE_CHECKING:
    import xarray as xr

NETCDF_LOCK = threading.RLock()
_SMALL_VARIABLE = 2**16  # values that make one chunk, whatever their number of steps
_skeletons: dict[str, bytes] = {}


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


def _is_text(values: np.ndarray) -> bool:
    return values.dtype.kind in "OU"


def _steps_in_chunk(grids: np.ndarray) -> int:
    return len(grids) if grids.size <= _SMALL_VARIABLE else 1


def write_by_library(
    variables: Mapping[str, NetcdfVariable], attrs: Mapping[str, Any], path: Path, *, numbers: bool = True
) -> None:
    """For small files, without the time that xarray takes to start. CF-1.8 has no 64-bit integer attributes."""
    import netCDF4

    sizes = {name: size for each in variables.values() for name, size in zip(each.dimensions, each.values.shape)}
    with _writing(path), netCDF4.Dataset(path, "w") as file:
        file.setncatts({key: np.int32(value) if isinstance(value, int) else value for key, value in attrs.items()})
        for name, size in sizes.items():
            file.createDimension(name, size)
        for name, (dimensions, values, own_attrs) in variables.items():
            options: dict[str, Any] = {}
            if values.ndim > 1 and values.dtype.kind == "f":
                options["fill_value"] = np.nan
            if values.ndim == 3:
                chunks = _steps_in_chunk(values), *values.shape[1:]
                options |= {"zlib": True, "complevel": 1, "shuffle": True, "chunksizes": chunks}
            kind = str if _is_text(values) else values.dtype
            file.createVariable(name, kind, dimensions, **options).setncatts(own_attrs)
        for name, variable in variables.items():
            if numbers or _is_text(variable.values):
                file[name][...] = variable.values


def _skeleton(variables: Mapping[str, NetcdfVariable], attrs: Mapping[str, Any], scratch_file: Path) -> bytes:
    """A file without its numbers. Day after day has the same, and making it costs more than filling a small one."""
    declared = [
        (name, dimensions, values.tolist() if _is_text(values) else (values.shape, values.dtype), own_attrs)
        for name, (dimensions, values, own_attrs) in variables.items()
    ]
    key = repr((declared, attrs))
    with NETCDF_LOCK:
        if key not in _skeletons:
            if len(_skeletons) >= 32:
                _skeletons.clear()
            write_by_library(variables, attrs, scratch_file, numbers=False)
            _skeletons[key] = scratch_file.read_bytes()
        return _skeletons[key]


def write_variables(variables: Mapping[str, NetcdfVariable], attrs: Mapping[str, Any], path: Path) -> None:
    """Write a new file. Its float32 grids are compressed by ISA-L, on all threads and outside the library's lock."""
    from h5py import File, h5d, h5s

    from tmgrid.storage.hdf5_chunks import deflate_chunks

    numbers = {name: each.values for name, each in variables.items() if not _is_text(each.values)}
    grids = {name: values for name, values in numbers.items() if values.ndim == 3}
    chunks = dict(
        zip(grids, run_all([partial(deflate_chunks, each, _steps_in_chunk(each)) for each in grids.values()]))
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    content = io.BytesIO(_skeleton(variables, attrs, path))
    with File(content, "r+") as file:  # in memory, where a full disk cannot leave HDF5 in a broken state
        for name, values in numbers.items():
            target = h5d.open(file.id, name.encode())
            if name in chunks:
                for step, chunk in chunks[name].items():
                    target.write_direct_chunk((step, 0, 0), chunk)
            else:
                target.write(h5s.ALL, h5s.ALL, np.asarray(values, order="C"))
    path.write_bytes(content.getbuffer())


def read_variables(path: Path, names: Iterable[str]) -> dict[str, np.ndarray]:
    """Numbers that `write_variables` wrote. HDF5 opens a file in a fraction of the NetCDF library's time."""
    from h5py import File, h5d, h5s

    values = {}
    with File(path, locking=False) as file:
        for name in names:
            source = h5d.open(file.id, name.encode())
            values[name] = np.empty(source.shape, source.dtype)
            source.read(h5s.ALL, h5s.ALL, values[name])
    return values
