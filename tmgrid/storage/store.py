"""The growing Zarr store of one grid."""

from __future__ import annotations

import dataclasses
import itertools
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.core.period import MAX_STEPS, day_of
from tmgrid.core.time_axis import TimeAxis, distinct
from tmgrid.core.variables import QUANTITIES
from tmgrid.storage import zarr_format
from tmgrid.storage.files import read_json, replace_folder, write_files
from tmgrid.storage.metadata import TIME_ENCODING, check_format, encode_times, variable_attrs, with_cf
from tmgrid.storage.zarr_format import Array, chunk_key

if TYPE_CHECKING:
    import xarray as xr

_LONGEST_TILE = 150


def ordered(variables: Any) -> tuple[str, ...]:
    return (*QUANTITIES, *sorted(set(variables) - set(QUANTITIES)))


@dataclass(frozen=True, eq=False)
class Store:
    """A store as it stood when opened, or as it is about to be. Its methods read files, but never write any."""

    path: Path
    axis: TimeAxis
    status: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    height: np.ndarray
    variables: tuple[str, ...]
    attrs: dict[str, Any]

    @classmethod
    def open(cls, path: Path) -> Store | None:
        if not path.exists():
            return None
        try:
            documents = read_json(path / ".zmetadata").get("metadata", {})
            check_format(path, documents.get(".zattrs", {}))
            arrays = {key.split("/")[0]: value for key, value in documents.items() if key.endswith("/.zarray")}

            def whole(name: str) -> np.ndarray:
                chunks = arrays[name]["chunks"]
                content = (path / name / chunk_key((0,) * len(chunks))).read_bytes()
                return zarr_format.decode(content, arrays[name]["dtype"], chunks)

            first, second = whole("time")[:2].astype("M8[m]")
            axis = TimeAxis(first, second - first, arrays["time"]["shape"][0])
            variables = ordered(name for name, array in arrays.items() if len(array["shape"]) == 3)
            status = whole("status")[: axis.length].copy()
            return cls(path, axis, status, whole("lat"), whole("lon"), whole("height"), variables, documents[".zattrs"])
        except (KeyError, ValueError, RuntimeError) as error:
            raise InputError(f"{path}: the store is damaged ({error})") from error

    @property
    def times(self) -> np.ndarray:
        return self.axis.times

    def days(self) -> np.ndarray:
        """The midnights of the days that hold data."""
        return distinct(day_of(self.times[self.status > 0]))

    def day_slice(self, day: np.datetime64) -> slice:
        return self.axis.day_slice(day)

    def status_at(self, times: np.ndarray) -> np.ndarray:
        index = self.axis.index(times)
        held = (index >= 0) & (index < self.axis.length) & (self.axis.first + index * self.axis.step == times)
        status = np.zeros(len(times), np.int8)
        status[held] = self.status[index[held]]
        return status

    def with_status(self, day: np.datetime64, status: np.ndarray) -> Store:
        """The store once a day's slots have this status. The axis ends at the last step with data."""
        slots = self.axis.slots(day)
        merged = np.zeros(max(self.axis.length, slots.stop), np.int8)
        merged[: self.axis.length], merged[slots] = self.status, status
        merged = np.trim_zeros(merged, "b")
        return dataclasses.replace(self, axis=dataclasses.replace(self.axis, length=len(merged)), status=merged)

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        return self.axis.chunk, *(-(-size // -(-size // _LONGEST_TILE)) for size in self.height.shape)

    def _chunks(self, steps: slice) -> Iterator[tuple[str, tuple[slice, ...]]]:
        """Each chunk's key, and its place in an array of these steps."""
        shape = self.chunk_shape
        sizes = steps.stop - steps.start, *self.height.shape
        for corner in itertools.product(*(range(0, size, chunk) for size, chunk in zip(sizes, shape))):
            index = (steps.start + corner[0]) // shape[0], corner[1] // shape[1], corner[2] // shape[2]
            yield chunk_key(index), tuple(slice(start, start + chunk) for start, chunk in zip(corner, shape))

    def _chunk(self, name: str, key: str) -> np.ndarray:
        path = self.path / name / key
        if not path.exists():
            return np.broadcast_to(np.float32(np.nan), self.chunk_shape)
        try:
            return zarr_format.decode(path.read_bytes(), np.float32, self.chunk_shape)
        except (ValueError, RuntimeError) as error:
            raise InputError(f"{path}: the chunk is damaged ({error})") from error

    def read(self, name: str, day: np.datetime64) -> np.ndarray:
        """A day's values (step, lat, lon), for the steps of `day_slice`."""
        steps = self.day_slice(day)
        out = np.empty((steps.stop - steps.start, *self.height.shape), np.float32)
        for key, place in self._chunks(steps):
            out[place] = self._chunk(name, key)[tuple(map(slice, out[place].shape))]
        return out

    def read_nodes(self, name: str, day: np.datetime64, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A day's values (step, node). Only the chunks that hold the nodes are read."""
        steps = self.day_slice(day)
        out = np.empty((steps.stop - steps.start, len(rows)), np.float32)
        for key, (span, down, across) in self._chunks(steps):
            inside = (rows >= down.start) & (rows < down.stop) & (columns >= across.start) & (columns < across.stop)
            if inside.any():
                chunk = self._chunk(name, key)[: len(out[span])]
                out[span, inside] = chunk[:, rows[inside] - down.start, columns[inside] - across.start]
        return out

    def chunk_files(self, name: str, day: np.datetime64, values: np.ndarray) -> Iterator[tuple[str, bytes]]:
        """The files for a variable's values in all of a day's slots."""
        for key, place in self._chunks(self.axis.slots(day)):
            yield f"{name}/{key}", zarr_format.encode(values[place], self.chunk_shape)

    def coordinate_files(self) -> dict[str, bytes]:
        """`time` is written once, to its greatest length; the metadata say how much of it counts."""
        minutes = encode_times(self.axis.first + self.axis.step * np.arange(MAX_STEPS))
        arrays = {"time": minutes, "lat": self.lat, "lon": self.lon, "height": self.height, "crs": np.array(0, "i4")}
        return {f"{name}/{chunk_key((0,) * v.ndim)}": zarr_format.encode(v, v.shape) for name, v in arrays.items()}

    def index_files(self) -> dict[str, bytes]:
        """The metadata and `status`: the files that say what the store holds."""
        sizes = {"time": self.axis.length, "lat": len(self.lat), "lon": len(self.lon)}

        def array(name: str, dimensions: tuple[str, ...], dtype: str, chunks: tuple[int, ...] = ()) -> Array:
            shape = tuple(sizes[dimension] for dimension in dimensions)
            return Array(dimensions, shape, chunks or shape, np.dtype(dtype), variable_attrs(name))

        arrays = {
            "time": array("time", ("time",), "i4", (MAX_STEPS,)),
            "status": array("status", ("time",), "i1", (MAX_STEPS,)),
            "lat": array("lat", ("lat",), "f8"),
            "lon": array("lon", ("lon",), "f8"),
            "height": array("height", ("lat", "lon"), "f4"),
            "crs": array("crs", (), "i4"),
        } | {name: array(name, tuple(sizes), "f4", self.chunk_shape) for name in self.variables}
        status = {"status/0": zarr_format.encode(self.status, (MAX_STEPS,))}
        return zarr_format.metadata_files(arrays, self.attrs) | status


def open_dataset(path: Path) -> xr.Dataset:
    """A store, opened lazily."""
    import xarray as xr

    if not path.exists():
        raise InputError(f"{path}: does not exist; build it first")
    check_format(path, read_json(path / ".zattrs"))
    dataset = xr.open_zarr(path, consolidated=True)
    for variable in dataset.variables.values():
        variable.attrs.pop("_CRS", None)  # GDAL's own; `to_netcdf` cannot write it
    return dataset


def write_zarr(dataset: xr.Dataset, path: Path, scratch: Path) -> None:
    """Write or replace a small store as a whole, with a chunk for each step."""
    dataset, arrays, files = with_cf(dataset), {}, {}
    for name, variable in dataset.variables.items():
        values, attrs = variable.values, variable.attrs
        if values.dtype.kind == "M":
            values, attrs = encode_times(values), attrs | TIME_ENCODING
        stepwise = variable.ndim == 3
        chunks = (1, *values.shape[1:]) if stepwise else values.shape
        arrays[str(name)] = Array(tuple(map(str, variable.dims)), values.shape, chunks, values.dtype, attrs)
        for step, part in enumerate(values[:, None] if stepwise else [values]):
            files[f"{name}/{chunk_key((step, 0, 0) if stepwise else (0,) * values.ndim)}"] = zarr_format.encode(
                part, chunks
            )
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        write_files(Path(folder) / path.name, (files | zarr_format.metadata_files(arrays, dataset.attrs)).items())
        replace_folder(Path(folder) / path.name, path)
