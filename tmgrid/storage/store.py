"""The growing Zarr store of one grid."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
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

from tmgrid.core import period as clock
from tmgrid.core.errors import DamagedProductError
from tmgrid.core.origin import rank
from tmgrid.core.parallel import run_all
from tmgrid.core.period import MAX_STEPS, day_of
from tmgrid.core.time_axis import TimeAxis, distinct
from tmgrid.core.variables import COLUMN, GRIDDED, ORIGIN, QUANTITIES
from tmgrid.storage.committed import CommittedStore, committed_bytes, committed_path, damage_named, read_consistently
from tmgrid.storage.files import parse_json, sealed_json
from tmgrid.storage.metadata import check_format, with_cf
from tmgrid.storage.records import MANIFESTS, DayRecord, Records, digest
from tmgrid.storage.zarr_files import ZarrFiles, grid_chunks, plain_attrs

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


def array_checksum(values: np.ndarray) -> int:
    return crc32(np.ascontiguousarray(np.nan_to_num(values, nan=-1)))


def has_gaps(name: str, values: np.ndarray, status: np.ndarray) -> bool:
    """How a lost chunk shows, where there is no checksum."""
    return name in COLUMN and bool(np.isnan(values[status != 0]).any())


def read_whole_array(path: Path, name: str) -> np.ndarray | None:
    """An array of a store that may not open as a whole."""
    with suppress(DamagedProductError), damage_named(name):
        return np.asarray(zarr.open_array(CommittedStore(path, read_only=True), path=name, mode="r", zarr_format=2)[:])
    return None


def _open_group(path: Path) -> zarr.Group:
    return zarr.open_consolidated(CommittedStore(path, read_only=True), mode="r", zarr_format=2)


def no_origin(length: int) -> dict[str, np.ndarray]:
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
    origin: Mapping[str, np.ndarray] = dataclasses.field(default_factory=partial(no_origin, 0))
    variables: tuple[str, ...] = ()
    attrs: dict[str, Any] = dataclasses.field(default_factory=dict)
    lost: np.ndarray = dataclasses.field(default_factory=distinct)  # steps that damage has made missing

    @classmethod
    def _read_frame(cls, path: Path) -> Self:
        metadata = parse_json(committed_bytes(path.parent, f"{path.name}/.zmetadata")).get("metadata", {})
        records = Records(path.parent)
        if "tmgrid_format" in metadata.get(".zattrs", {}) or not records.folder.exists():
            check_format(path, metadata.get(".zattrs", {}))
        group = _open_group(path)
        arrays = dict(group.arrays())
        whole = {name: array for name, array in arrays.items() if array.ndim < 3}
        for name, array in whole.items():
            if not committed_path(path.parent, f"{path.name}/{name}/{'.'.join('0' * max(array.ndim, 1))}").exists():
                raise ValueError(f"{name} has lost its values")
        values: dict[str, Any] = {name: array[...] for name, array in whole.items()}
        # The chunk of `time` runs on past the axis, so even a store of one step knows its spacing.
        time = zarr.Array.from_dict(arrays["time"].store_path, arrays["time"].metadata.to_dict() | {"shape": (2,)})
        first, second = np.asarray(time[:]).astype("M8[m]")
        axis = TimeAxis(first, second - first, len(values["time"]))
        if second <= first or not np.array_equal(axis.times, values["time"].astype("M8[m]")):
            raise ValueError("its times are not regular")
        origin = {name: values.get(name, none) for name, none in no_origin(axis.length).items()}
        variables = ordered(name for name, array in arrays.items() if array.ndim == 3)
        grid, manifest = (values["lat"], values["lon"], values["height"]), records.manifest()
        lost = np.array(manifest.get("lost", []), "M8[m]")
        store = cls(path, axis, *grid, records, origin, variables, dict(group.attrs), lost)
        found = store.frame_checksums()
        for name, expected in manifest.get("checksums", {}).items():
            if found.get(name) != expected:
                raise ValueError(f"{name} fails its checksum")
        return store

    @classmethod
    def _open_once(cls, path: Path) -> Self | None:
        with damage_named(f"{path}: the store"):
            return cls._read_frame(path) if any(path.glob("*")) else None

    @classmethod
    def open(cls, path: Path) -> Self | None:
        """The store as last committed, with its frame held against the manifest. None if there is no store."""
        return read_consistently(path.parent.parent, partial(cls._open_once, path))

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

    def analysed_days(self) -> np.ndarray:
        """The midnights of the days that hold more than forecasts."""
        return distinct(day_of(self.times[self.status > 0]))

    def latest(self) -> np.datetime64:
        """The newest step with data that is not in the future, or else the first that is."""
        times = self.times[self.status != 0] if self.status.any() else self.times
        return times[max(times.searchsorted(clock.now(), "right") - 1, 0)]

    def lost_steps(self) -> np.ndarray:
        return self.lost[self.status_at(self.lost) == 0]

    def day_slice(self, day: np.datetime64) -> slice:
        return self.axis.day_slice(day)

    def origin_at(self, times: np.ndarray) -> dict[str, np.ndarray]:
        index, origin = self.axis.index(times), no_origin(len(times))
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
        """The store once these steps have this origin. The axis grows as far as the last of them with data."""
        index = self.axis.index(times)
        merged = no_origin(max(self.axis.length, index.max(initial=-1) + 1))
        for name, values in merged.items():
            values[: self.axis.length], values[index] = self.origin[name], origin[name]
        axis = dataclasses.replace(self.axis, length=max(self.axis.length, len(np.trim_zeros(merged["status"], "b"))))
        return dataclasses.replace(self, axis=axis, origin={name: each[: axis.length] for name, each in merged.items()})

    def reaching(self, time: np.datetime64) -> Self:
        """The store with an axis that goes at least this far."""
        axis = dataclasses.replace(self.axis, length=max(self.axis.length, int(self.axis.index(time)) + 1))
        return dataclasses.replace(self, axis=axis, origin=self.origin_at(axis.times))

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

    def window_around(self, rows: np.ndarray, columns: np.ndarray) -> Window:
        spans = []
        for index, tile, size in zip((rows, columns), self.chunk_shape[1:], self.height.shape):
            spans.append(slice(index.min() // tile * tile, min((index.max() // tile + 1) * tile, size)))
        return Window(*spans)

    def tiles(self, window: Window) -> dict[int, Window]:
        """Those in a window, by the number that their checksums go by."""
        return {n: tile for n, tile in enumerate(self.windows(0)) if window.holds(tile.lat.start, tile.lon.start)}

    @cached_property
    def _arrays(self) -> dict[str, zarr.Array]:
        return dict(_open_group(self.path).arrays())

    def _read_tile(self, name: str, day: np.datetime64, number: int, tile: Window) -> np.ndarray:
        steps = self.day_slice(day)
        checksums = self.records.day(day).get("checksums")
        if name not in self.variables or (checksums and name not in checksums) or not self.status[steps].any():
            return np.full((steps.stop - steps.start, *self.height[tile].shape), np.nan, np.float32)
        with damage_named(f"{self.path}: the stored {name} of {day.astype('M8[D]')}"):
            values, status = np.asarray(self._arrays[name][steps, *tile]), self.status[steps]
            if checksums and checksum(values, status) != checksums[name][number]:
                raise ValueError("it fails its checksum")
            if (not checksums and has_gaps(name, values, status)) or not np.isnan(values[status == 0]).all():
                raise ValueError("it does not match its status")
        return values

    def read(self, name: str, day: np.datetime64, window: Window | None = None) -> np.ndarray:
        """A day's values (step, lat, lon), for the steps of `day_slice`."""
        window, steps = window or self.whole, self.day_slice(day)
        out = np.empty((steps.stop - steps.start, *self.height[window].shape), np.float32)

        def fill(number: int, tile: Window) -> None:
            out[tile.within(window)] = self._read_tile(name, day, number, tile)

        run_all([partial(fill, number, tile) for number, tile in self.tiles(window).items()])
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

    def day_record(self, day: np.datetime64, checksums: dict[str, list[int]]) -> DayRecord:
        """All that it takes to check the day, and to put it back into a store that has lost its frame."""
        steps = self.day_slice(day)
        has_data = self.status[steps] != 0
        origin = {name: values[steps][has_data].tolist() for name, values in self.origin.items()}
        origin["time"] = self.axis.slot_times(day)[: len(has_data)][has_data].astype(int).tolist()
        return {"checksums": checksums, "origin": origin, "revision": digest(sorted(checksums.items()), origin)}

    def frame_checksums(self) -> dict[str, int]:
        """Only steps with data count, so they do not depend on the time axis."""
        steps = {"time": self.times.view(np.int64), **self.origin}
        arrays = {"lat": self.lat, "lon": self.lon, "height": self.height}
        arrays |= {name: values[self.status != 0] for name, values in steps.items()}
        return {name: array_checksum(values) for name, values in arrays.items()}

    def manifest_files(self) -> list[tuple[str, bytes]]:
        """The names, in the grid's folder, and the content of the files that vouch for the frame."""
        manifest = {
            "first": str(self.axis.first),
            "step": int(self.axis.step.astype(int)),
            "length": self.axis.length,
            "box": [self.lat[[0, -1]].tolist(), self.lon[[0, -1]].tolist()],
            "variables": self.variables,
            "attrs": plain_attrs(self.attrs),
            "checksums": self.frame_checksums(),
            "lost": self.lost_steps().astype(int).tolist(),
        }
        return [(name, sealed_json(manifest)) for name in MANIFESTS]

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
