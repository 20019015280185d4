"""A product's many NetCDF files, written and read through HDF5 at a fraction of the NetCDF library's cost."""

import errno
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from tmgrid.core.errors import DamagedProductError
from tmgrid.core.parallel import run_all
from tmgrid.storage.hdf5_chunks import deflate_chunks
from tmgrid.storage.metadata import TIME_ENCODING, check_format, encode_times, with_cf
from tmgrid.storage.netcdf import NETCDF_LOCK, NetcdfVariable, is_text, steps_in_chunk, write_by_library

_skeletons: dict[str, bytes] = {}


class _PatientFile(io.FileIO):
    """Hides a failed write from HDF5, which it would leave in a broken state."""

    failed = False

    def write(self, content: Any) -> int:
        size = memoryview(content).nbytes
        try:
            self.failed |= super().write(content) != size
        except OSError:
            self.failed = True
        return size


@contextmanager
def _opened(path: Path, start: bytes, *, in_memory: bool) -> Iterator[io.IOBase]:
    """A new file that begins with these bytes."""
    if in_memory:
        yield (content := io.BytesIO(start))
        path.write_bytes(content.getbuffer())
        return
    path.write_bytes(start)
    with _PatientFile(path, "r+") as file:
        yield file
    if file.failed:
        raise OSError(errno.ENOSPC, "could not be written; is there space left on the disk?", str(path))


def _skeleton(variables: Mapping[str, NetcdfVariable], attrs: Mapping[str, Any], scratch_file: Path) -> bytes:
    """A file without its numbers. Day after day has the same, and making it costs more than filling a small one."""
    declared = [
        (name, dimensions, values.tolist() if is_text(values) else (values.shape, values.dtype), own_attrs)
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


def _encoded(name: str, variable: xr.Variable) -> NetcdfVariable:
    dimensions = tuple(map(str, variable.dims))
    if variable.dtype.kind != "M":
        return NetcdfVariable(dimensions, variable.data, variable.attrs)
    units = TIME_ENCODING if name == "time" else {}  # its bounds share them
    return NetcdfVariable(dimensions, encode_times(variable.values), variable.attrs | units)


def _deflated(grids: Any) -> dict[int, bytes]:
    return deflate_chunks(np.asarray(grids), steps_in_chunk(grids))


def write_quickly(dataset: xr.Dataset, path: Path) -> None:
    """Write a new CF file. Its float32 grids are compressed on all threads or, if they are lazy, one at a time."""
    dataset = with_cf(dataset)
    variables = {str(name): _encoded(str(name), variable) for name, variable in dataset.variables.items()}
    numbers = {name: each.values for name, each in variables.items() if not is_text(each.values)}
    grids = [name for name, values in numbers.items() if values.ndim == 3]
    at_once = 1 if dataset.chunks else len(numbers)
    path.parent.mkdir(parents=True, exist_ok=True)
    skeleton = _skeleton(variables, dataset.attrs, path)
    with _opened(path, skeleton, in_memory=not dataset.chunks) as content, h5py.File(content, "r+") as file:
        for name in numbers.keys() - grids:
            values = np.asarray(numbers[name], order="C")
            h5py.h5d.open(file.id, name.encode()).write(h5py.h5s.ALL, h5py.h5s.ALL, values)
        for batch in (grids[first : first + at_once] for first in range(0, len(grids), at_once)):
            for name, chunks in zip(batch, run_all([partial(_deflated, numbers[name]) for name in batch])):
                target = h5py.h5d.open(file.id, name.encode())
                for step, chunk in chunks.items():
                    target.write_direct_chunk((step, 0, 0), chunk)


def _read(file: h5py.File, name: str) -> np.ndarray:
    source = h5py.h5d.open(file.id, name.encode())
    values = np.empty(source.shape, source.dtype)
    if is_text(values):
        return file[name].asstr()[...]
    source.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return values


def read_quickly(path: Path, dimensions: Mapping[str, tuple[str, ...]]) -> xr.Dataset:
    """Those of these variables that a file of ours has, without attributes. One is `time`."""
    try:
        with h5py.File(path, locking=False) as file:
            check_format(path, {"tmgrid_format": np.squeeze(file.attrs["tmgrid_format"])})
            values = {name: _read(file, name) for name in dimensions if name.encode() in file.id}
            for name in values.keys() & {"time", "time_bounds"}:
                values[name] = values[name].astype("M8[m]").astype("M8[ns]")
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        if isinstance(error, PermissionError):
            raise
        raise DamagedProductError(f"{path}: the file is damaged ({error})") from error
    return xr.Dataset({name: xr.Variable(dimensions[name], each, fastpath=True) for name, each in values.items()})
