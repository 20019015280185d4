"""Zarr of format 2, which is what GDAL and QGIS read.

zarr writes into memory here, so that a commit can choose when each file appears.
"""

import json
import tempfile
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from numcodecs import Blosc
from zarr.storage import MemoryStore, StorePath

from tmgrid.core.errors import DamagedProductError, InputError
from tmgrid.core.variables import GRIDDED
from tmgrid.storage.files import file_checksum, is_intact, read_json, replace_folder, write_files, write_json
from tmgrid.storage.metadata import TIME_ENCODING, WGS84, check_format, encode_times, with_cf

_CODEC = Blosc(cname="lz4", clevel=5, shuffle=Blosc.SHUFFLE)
_CHECKSUMS = ".checksums.json"


def plain_attrs(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(attrs, default=lambda value: value.tolist()))


class ZarrFiles:
    """A store's files, by name."""

    def __init__(self) -> None:
        self._content: dict[str, Any] = {}

    def add_array(self, name: str, like: xr.Variable, chunks: tuple[int, ...] | None = None) -> zarr.Array:
        """An empty array with a variable's shape, type and attributes."""
        is_time = like.dtype.kind == "M"
        attrs = {"_ARRAY_DIMENSIONS": like.dims, **like.attrs, **(TIME_ENCODING if is_time else {})}
        if "grid_mapping" in attrs:
            attrs["_CRS"] = {"wkt": WGS84}  # GDAL's own
        has_gaps = like.dtype.kind == "f" and like.dims != (name,)  # or xarray would show a status of 0 as NaN
        return zarr.create_array(
            self._content,
            name=name,
            shape=like.shape,
            chunks=chunks or like.shape,
            dtype=np.int32 if is_time else like.dtype,
            fill_value=np.nan if has_gaps else None,
            attributes=plain_attrs(attrs),
            compressors=_CODEC,
            zarr_format=2,
            config={"write_empty_chunks": True},
        )

    def add_values(self, name: str, variable: xr.Variable, chunks: tuple[int, ...] | None = None) -> None:
        values = encode_times(variable.values) if variable.dtype.kind == "M" else variable.values
        self.add_array(name, variable, chunks)[...] = values

    def consolidate(self, attrs: Mapping[Any, Any]) -> None:
        zarr.open_group(self._content, zarr_format=2).update_attributes(plain_attrs(attrs))
        zarr.consolidate_metadata(self._content, zarr_format=2)

    def files(self) -> dict[str, bytes]:
        return {name: content.to_bytes() for name, content in self._content.items()}

    def chunk_files(self) -> dict[str, bytes]:
        return {name: content for name, content in self.files().items() if not Path(name).name.startswith(".")}


@lru_cache
def _grid_metadata(chunks: tuple[int, ...]) -> dict[str, Any]:
    like = xr.Variable(GRIDDED, np.empty((0, 0, 0), np.float32))
    return ZarrFiles().add_array("any", like, chunks).metadata.to_dict()


def grid_chunks(name: str, chunks: tuple[int, ...], place: tuple[slice, ...], values: np.ndarray) -> dict[str, bytes]:
    """The files of some whole chunks of a gridded variable. It is as long and wide as they reach."""
    content: dict[str, Any] = {}
    metadata = _grid_metadata(chunks) | {"shape": [span.stop for span in place]}
    array = zarr.Array.from_dict(StorePath(MemoryStore(content), name), metadata)
    array.with_config({"write_empty_chunks": True})[place] = values
    return {key: chunk.to_bytes() for key, chunk in content.items()}


def open_dataset(path: Path) -> xr.Dataset:
    """A store, opened lazily."""
    if not path.exists():
        raise InputError(f"{path}: does not exist; build it first")
    if not is_whole(path):
        raise DamagedProductError(f"{path}: the store is damaged")
    check_format(path, read_json(path / ".zattrs"))
    dataset = xr.open_zarr(path, consolidated=True)
    for variable in dataset.variables.values():
        variable.attrs.pop("_CRS", None)  # `to_netcdf` cannot write it
    return dataset


def is_whole(path: Path) -> bool:
    """Whether a store that `write_zarr` wrote still has the very files that it was given."""
    checksums = read_json(path / _CHECKSUMS)
    if not checksums:  # as the first release wrote it
        return all(read_json(path / name) for name in (".zmetadata", ".zattrs")) and not (path / _CHECKSUMS).exists()
    return all(is_intact(path / name, checksum) for name, checksum in checksums.items())


def write_zarr(dataset: xr.Dataset, path: Path, scratch: Path) -> None:
    """Write or replace a small store as a whole, with a chunk for each step."""
    dataset, store = with_cf(dataset), ZarrFiles()
    for name, variable in dataset.variables.items():
        store.add_values(str(name), variable, (1, *variable.shape[1:]) if variable.ndim == 3 else None)
    store.consolidate(dataset.attrs)
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        new, files = Path(folder) / path.name, store.files()
        write_files(new, files.items())
        write_json(new / _CHECKSUMS, {name: file_checksum(new / name) for name in files})
        replace_folder(new, path.resolve())
