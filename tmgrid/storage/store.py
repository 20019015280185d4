"""The growing Zarr store of one grid."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import dask
import dask.array
import numpy as np
import xarray as xr
import zarr
from isal.isal_zlib import crc32

from tmgrid.core.errors import DamagedProductError
from tmgrid.core.origin import rank
from tmgrid.core.period import MAX_STEPS, day_of
from tmgrid.core.time_axis import TimeAxis, distinct
from tmgrid.core.variables import GRIDDED, ORIGIN, QUANTITIES
from tmgrid.storage.files import read_json
from tmgrid.storage.metadata import check_format, with_cf
from tmgrid.storage.records import Records
from tmgrid.storage.zarr_files import ZarrFiles, grid_chunks

_LONGEST_TILE = 150


class Window(NamedTuple):
    """Some of a store's tiles, side by side."""

    lat: slice
    lon: slice

    def holds(self, rows: Any, columns: Any) -> Any:
        return (
            (rows >= self.lat.start) & (rows < self.lat.stop) & (columns >= self.lon.start) & (columns < self.lon.stop)
        )

    def within(self, outer: "Window") -> tuple[slice, ...]:
        """Where it lies in values (time, lat, lon) of a larger window."""
        return slice(None), *(slice(own.start - other.start, own.stop - other.start) for own, other in zip(self, outer))


def ordered(variables: Iterable[Any]) -> tuple[str, ...]:
    names = set(variables)
    return *(name for name in QUANTITIES if name in names), *sorted(names - set(QUANTITIES))


def checksum(values: np.ndarray, status: np.ndarray) -> int:
    """Of one tile's values on one day. Only steps with data count, so it does not depend on the time axis."""
    return crc32(np.ascontiguousarray(values if status.all() else values[status != 0]))


def _no_origin(length: int) -> dict[str, np.ndarray]:
    return {name: np.full(length, variable.missing) for name, variable in ORIGIN.items()}


@dataclass(frozen=True, eq=False)
class Store:
    """A store as it stood when opened, or as it is about to be. Its methods read files, but never write any."""

    path: Path
    axis: TimeAxis
    lat: np.ndarray
    lon: np.ndarray
    height: np.ndarray
    records: Records
    origin: Mapping[str, np.ndarray] = dataclasses.field(default_factory=partial(_no_origin, 0))
    variables: tuple[str, ...] = ()
    attrs: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def open(cls, path: Path) -> Self | None:
        if not path.exists():
            return None
        try:
            check_format(path, read_json(path / ".zmetadata").get("metadata", {}).get(".zattrs", {}))
            group = zarr.open_consolidated(path, mode="r", zarr_format=2)
            arrays = dict(group.arrays())
            whole = {name: array for name, array in arrays.items() if array.ndim in (1, 2)}
            if absent := [
                name for name, array in whole.items() if not (path / name / ".".join("0" * array.ndim)).exists()
            ]:
                raise ValueError(f"{absent[0]} has lost its values")
            values: dict[str, Any] = {name: array[:] for name, array in whole.items()}
            # The chunk of `time` runs on past the axis, so even a store of one step knows its spacing.
            time = zarr.Array.from_dict(arrays["time"].store_path, arrays["time"].metadata.to_dict() | {"shape": (2,)})
            first, second = np.asarray(time[:]).astype("M8[m]")
            axis = TimeAxis(first, second - first, len(values["time"]))
            origin = {name: values.get(name, none) for name, none in _no_origin(axis.length).items()}
            variables = ordered(name for name, array in arrays.items() if array.ndim == 3)
            grid = values["lat"], values["lon"], values["height"]
        except (KeyError, ValueError, RuntimeError, SystemError) as error:
            raise DamagedProductError(f"{path}: the store is damaged ({error})") from error
        return cls(path, axis, *grid, Records(path.parent), origin, variables, dict(group.attrs))

    @cached_property
    def times(self) -> np.ndarray:
        return self.axis.times

    @property
    def status(self) -> np.ndarray:
        return self.origin["status"]

    def node_heights(self) -> xr.DataArray:
        return xr.DataArray(self.height, [("lat", self.lat), ("lon", self.lon)])

    def days(self) -> np.ndarray:
        """The midnights of the days that hold data."""
        return distinct(day_of(self.times[self.status != 0]))

    def day_slice(self, day: np.datetime64) -> slice:
        return self.axis.day_slice(day)

    def origin_at(self, times: np.ndarray) -> dict[str, np.ndarray]:
        index, origin = self.axis.index(times), _no_origin(len(times))
        held = (index >= 0) & (index < self.axis.length) & (self.axis.first + index * self.axis.step == times)
        for name, values in origin.items():
            values[held] = self.origin[name][index[held]]
        return origin

    def status_at(self, times: np.ndarray) -> np.ndarray:
        return self.origin_at(times)["status"]

    def rank_at(self, times: np.ndarray) -> np.ndarray:
        origin = self.origin_at(times)
        return rank(origin["status"], origin["lead"], origin["weather_model"])

    def with_steps(self, times: np.ndarray, origin: Mapping[str, np.ndarray]) -> Self:
        """The store once these steps have this origin. The axis ends at the last step with data."""
        index = self.axis.index(times)
        merged = _no_origin(max(self.axis.length, index.max(initial=-1) + 1))
        for name, values in merged.items():
            values[: self.axis.length], values[index] = self.origin[name], origin[name]
        axis = dataclasses.replace(self.axis, length=len(np.trim_zeros(merged["status"], "b")))
        return dataclasses.replace(self, axis=axis, origin={name: each[: axis.length] for name, each in merged.items()})

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        return self.axis.chunk, *(math.ceil(size / math.ceil(size / _LONGEST_TILE)) for size in self.height.shape)

    def windows(self, nodes: float) -> list[Window]:
        """The grid in windows of whole tiles, row by row. Each has at most so many nodes, or a single tile."""
        (_, down, across), (height, width) = self.chunk_shape, self.height.shape
        columns = width if down * width <= nodes else across * max(1, int(nodes // (down * across)))
        rows = height if height * width <= nodes else down * max(1, int(nodes // (down * width)))
        corners = itertools.product(range(0, height, rows), range(0, width, columns))
        return [Window(slice(y, min(y + rows, height)), slice(x, min(x + columns, width))) for y, x in corners]

    @property
    def whole(self) -> Window:
        return Window(slice(0, len(self.lat)), slice(0, len(self.lon)))

    def tiles(self, window: Window) -> dict[int, Window]:
        """Those in a window, by the number that their checksums go by."""
        return {n: tile for n, tile in enumerate(self.windows(0)) if window.holds(tile.lat.start, tile.lon.start)}

    @cached_property
    def _arrays(self) -> dict[str, zarr.Array]:
        return dict(zarr.open_consolidated(self.path, mode="r", zarr_format=2).arrays())

    def _read_tile(self, name: str, day: np.datetime64, number: int, tile: Window) -> np.ndarray:
        steps = self.day_slice(day)
        checksums = self.records.day(day).get("checksums")
        if name not in self.variables or (checksums and name not in checksums) or not self.status[steps].any():
            return np.full((steps.stop - steps.start, *self.height[tile].shape), np.nan, np.float32)
        fault = f"{self.path}: the stored {name} of {day.astype('M8[D]')} is damaged"
        try:
            values = np.asarray(self._arrays[name][steps, *tile])
        except (KeyError, ValueError, RuntimeError, SystemError) as error:
            raise DamagedProductError(f"{fault} ({error})") from error
        if checksums and checksum(values, self.status[steps]) != checksums[name][number]:
            raise DamagedProductError(f"{fault}: it fails its checksum")
        return values

    def read(self, name: str, day: np.datetime64, window: Window | None = None) -> np.ndarray:
        """A day's values (step, lat, lon), for the steps of `day_slice`."""
        window, steps = window or self.whole, self.day_slice(day)
        out = np.empty((steps.stop - steps.start, *self.height[window].shape), np.float32)
        for number, tile in self.tiles(window).items():
            out[tile.within(window)] = self._read_tile(name, day, number, tile)
        return out

    def read_nodes(self, name: str, day: np.datetime64, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A day's values (step, node). Only the chunks that hold the nodes are read."""
        steps = self.day_slice(day)
        out = np.empty((steps.stop - steps.start, len(rows)), np.float32)
        for number, tile in self.tiles(self.whole).items():
            if (inside := tile.holds(rows, columns)).any():
                values = self._read_tile(name, day, number, tile)
                out[:, inside] = values[:, rows[inside] - tile.lat.start, columns[inside] - tile.lon.start]
        return out

    def labelled(self, times: np.ndarray, grids: Mapping[str, Any], window: Window | None = None) -> xr.Dataset:
        """Values (time, lat, lon) with the store's heights and attributes, and these steps' origin."""
        window = window or self.whole
        variables: dict[str, Any] = {name: (GRIDDED, values) for name, values in grids.items()}
        variables["height"] = ("lat", "lon"), self.height[window]
        origin = {name: ("time", values) for name, values in self.origin_at(times).items()}
        axes = {"time": times.astype("M8[ns]"), "lat": self.lat[window.lat], "lon": self.lon[window.lon]}
        return xr.Dataset(variables | origin, axes, self.attrs)

    def day(self, day: np.datetime64, window: Window | None = None) -> xr.Dataset:
        """A stored day. Each variable is read, and held against its checksums, when it is needed."""
        times = self.times[self.day_slice(day)]
        shape = len(times), *self.height[window or self.whole].shape
        reads = {name: dask.delayed(partial(self.read, name, day, window))() for name in self.variables}
        grids = {name: dask.array.from_delayed(read, shape, np.float32) for name, read in reads.items()}
        return self.labelled(times, grids, window)

    def chunk_files(self, name: str, day: np.datetime64, window: Window, values: np.ndarray) -> dict[str, bytes]:
        """The files for a variable's values in all of a day's slots."""
        return grid_chunks(name, self.chunk_shape, (self.axis.slots(day), *window), values)

    def origin_files(self) -> dict[str, bytes]:
        files = ZarrFiles()
        for name, values in self.origin.items():
            files.add_values(name, xr.Variable("time", values), (MAX_STEPS,))
        return files.chunk_files()

    def frame_files(self) -> dict[str, bytes]:
        """The metadata and the coordinates. `time` is written to its greatest length; the metadata say what counts."""
        blank = np.broadcast_to(np.float32(np.nan), (self.axis.length, *self.height.shape))
        dataset, files = with_cf(self.labelled(self.times, dict.fromkeys(self.variables, blank))), ZarrFiles()
        for name, variable in dataset.variables.items():
            if "time" in variable.dims:
                files.add_array(str(name), variable, self.chunk_shape if variable.ndim == 3 else (MAX_STEPS,))
            else:
                files.add_values(str(name), variable)
        files.consolidate(dataset.attrs)
        longest = ZarrFiles()
        minutes = self.axis.first.astype(np.int32) + self.axis.step.astype(np.int32) * np.arange(MAX_STEPS, dtype="i4")
        longest.add_values("time", xr.Variable("time", minutes))
        return files.files() | longest.chunk_files()
