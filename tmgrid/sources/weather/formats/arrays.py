"""Weather in NetCDF and Zarr."""

import dataclasses
import math
import re
import struct
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import netCDF4
import numpy as np
import xarray as xr
import zarr
from scipy.io import netcdf_file
from zarr.storage import LocalStore

from tmgrid.core.errors import DamagedFileError
from tmgrid.sources.weather.field import AXES, Field, ReadBox
from tmgrid.sources.weather.formats.contents import dataset_contents, netcdf_contents
from tmgrid.sources.weather.formats.conventions import find_fields
from tmgrid.storage.files import files_under
from tmgrid.storage.hdf5_chunks import DeflatedChunks
from tmgrid.storage.netcdf import NETCDF_LOCK

_ZEROS_IN_A_ROW = 256  # bytes
_METADATA_BYTES = 2**21
_HEAP_OBJECT = struct.Struct("<H6xQ")  # its number and its size
_FEW_VALUES = 10**7
_BEST_COMPRESSION = 1000  # values in a byte

# The arrays keep their memory map alive, which is what is wanted.
warnings.filterwarnings("ignore", "Cannot close a netcdf_file opened with mmap=True")


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _classic_arrays(path: Path) -> dict[str, np.ndarray]:
    """Memory maps of a NetCDF 3 file's variables. SciPy notices a file that is cut short; netCDF4 reads zeros."""
    with netcdf_file(path, mmap=True) as file:
        return {name: variable.data for name, variable in file.variables.items()}


class _CompressedChunks(LocalStore):
    """Zarr's usual compressors have no checksum, and can unpack zeros to nonsense. None writes many in a row."""

    async def get(self, key: str, *arguments: Any, **options: Any) -> Any:
        chunk = await super().get(key, *arguments, **options)
        if chunk is not None and bytes(_ZEROS_IN_A_ROW) in chunk.to_bytes():
            raise ValueError(f"the chunk {key} has a block of zeros")
        return chunk


def _zarr_array(local: Path, field: Field) -> Any:
    array = zarr.open_array(local / field.address.variable, mode="r")
    if not array.compressors:
        return array
    return zarr.open_array(_CompressedChunks(local / field.address.variable, read_only=True), mode="r")


def _lacks_chunks(local: Path, field: Field) -> bool:
    """An absent chunk reads as the array's fill value, which could pass for data."""
    array = _zarr_array(local, field)
    fill = array.fill_value or 0
    return not (np.isnan(fill) or fill in field.fills) and array.nchunks_initialized < array.nchunks


def _revisions(local: Path, field: Field) -> tuple[int, ...]:
    (variable, axes), array = field.address, _zarr_array(local, field)
    if "time" not in axes:
        return ()
    axis, by_block = axes.index("time"), Counter[int]()
    for file in files_under(local / variable):
        if len(index := re.findall(r"\d+", str(file.relative_to(local / variable)))) == len(axes):
            stat = file.stat()
            by_block[int(index[axis])] += stat.st_size + stat.st_mtime_ns + stat.st_ctime_ns
    block = (array.shards or array.chunks)[axis]
    return tuple(by_block[step // block] for step in range(len(field.times)))


def _scan_zarr(path: Path, name: str, names: Mapping[str, str]) -> list[Field]:
    options: dict[str, Any] = {"mask_and_scale": False, "decode_timedelta": False, "chunks": None}
    options |= {"decode_times": False, "create_default_indexes": False}  # either would read an axis of any size
    with xr.open_dataset(path, engine="zarr", consolidated=(path / ".zmetadata").exists(), **options) as dataset:
        fields = find_fields(dataset_contents(dataset), path, name, names)
    for field in [field for field in fields if _lacks_chunks(path, field)]:
        if not field.is_at_surface:
            raise DamagedFileError(f"{field.name}: some chunks of {field.address.variable} are absent")
        fields.remove(field)
    return [dataclasses.replace(field, revisions=_revisions(path, field)) for field in fields]


def _check_heaps(local: Path, name: str) -> None:
    """The HDF5 library loops for ever on a global heap that runs into zeros. Heaps lie among a file's first bytes."""
    with local.open("rb") as file:
        content = file.read(_METADATA_BYTES)
    for heap in re.finditer(rb"GCOL\x01\0\0\0", content):
        place = heap.end() + 8
        end = min(heap.start() + int.from_bytes(content[heap.end() : place], "little"), len(content))
        while place + _HEAP_OBJECT.size <= end:
            index, size = _HEAP_OBJECT.unpack_from(content, place)
            if not (index or size):
                raise DamagedFileError(f"{name}: the file is truncated or damaged, from byte {place:,}")
            place += _HEAP_OBJECT.size + 8 * math.ceil(size / 8) if index else size  # number 0 is the free space


def _scan_netcdf(path: Path, local: Path, name: str, names: Mapping[str, str]) -> list[Field]:
    if (signature := _signature(local)) in (b"CDF\1", b"CDF\2"):
        _classic_arrays(local)
    elif signature == b"\x89HDF":
        _check_heaps(local, name)
    with netCDF4.Dataset(local) as file:
        if signature == b"CDF\5":
            size = sum(each.size * each.dtype.itemsize for each in file.variables.values())
            if size > local.stat().st_size:
                raise DamagedFileError(f"{name}: the file is truncated")
        fields = find_fields(netcdf_contents(file), path, name, names)
    for field in fields:
        count = len(field.times) * len(field.levels) * len(field.lat) * len(field.lon)
        if count > max(_FEW_VALUES, _BEST_COMPRESSION * local.stat().st_size):
            raise DamagedFileError(f"{name}: declares {count:,} values, which so small a file cannot hold")
    return fields


def scan(path: Path, local: Path, name: str, names: Mapping[str, str]) -> list[Field]:
    """`local` holds the bytes of `path`, or of its member."""
    with NETCDF_LOCK, warnings.catch_warnings(action="ignore"):  # the lock also keeps the filters to one thread
        return _scan_zarr(path, name, names) if local.is_dir() else _scan_netcdf(path, local, name, names)


def _read_array(
    array: Any, axes: tuple[str | int, ...], times: np.ndarray, levels: np.ndarray, rows: slice, columns: slice
) -> np.ndarray:
    """The ordinary path: a box of anything that can be sliced."""
    spans = slice(times.min(), times.max() + 1), slice(levels.min(), levels.max() + 1), rows, columns
    box = np.asarray(array[tuple(spans[AXES.index(axis)] if isinstance(axis, str) else axis for axis in axes)])
    present = [axis for axis in axes if isinstance(axis, str)]
    for absent in {"time", "level"}.difference(present):
        box, present = box[None], [absent, *present]
    box = box.transpose([present.index(axis) for axis in AXES])
    out = np.empty((len(times), len(levels), *box.shape[2:]), np.float32)
    order = levels - levels.min()
    stride = int(order[1] - order[0]) if len(order) > 1 else 1
    picked = slice(None, None, stride) if (np.diff(order) == stride).all() else order  # a slice saves a copy
    for slot, time in enumerate(times - times.min()):
        out[slot] = box[time][picked]
    return out


def _read_mapped(map_file: Callable[[], np.ndarray], field: Field, *box: Any) -> np.ndarray:
    """The file is mapped for each box, so that none stays open."""
    return _read_array(map_file(), field.address.axes, *box)


def _read_with_netcdf4(local: Path, field: Field, *box: Any) -> np.ndarray:
    with NETCDF_LOCK, netCDF4.Dataset(local) as file:
        file.set_auto_maskandscale(False)
        return _read_array(file[field.address.variable], field.address.axes, *box)


def _hdf5_reader(local: Path, field: Field) -> ReadBox | None:
    """A reader that needs no lock, if the variable is stored in one of the usual ways."""
    with h5py.File(local, "r", locking=False) as file:
        variable = file[field.address.variable]
        if (start := variable.id.get_offset()) is not None and math.prod(variable.shape):
            return partial(_read_mapped, partial(np.memmap, local, variable.dtype, "r", start, variable.shape), field)
        if field.address.axes == AXES and (chunks := DeflatedChunks.of(variable)):
            return chunks.read
    return None


def open_field(local: Path, field: Field) -> ReadBox:
    variable, axes = field.address
    if local.is_dir():
        return partial(_read_array, _zarr_array(local, field), axes)
    if (signature := _signature(local)) in (b"CDF\1", b"CDF\2"):
        return partial(_read_mapped, lambda: _classic_arrays(local)[variable], field)
    fast = _hdf5_reader(local, field) if signature == b"\x89HDF" else None
    return fast or partial(_read_with_netcdf4, local, field)
