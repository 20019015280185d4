"""Weather files as cubes. A Dask chunk is made of the files' own, and is filled by their format's reader."""

import itertools
import math
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import xarray as xr

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.physics.interpolation import bilinear_corners
from tmgrid.sources.weather import cube
from tmgrid.sources.weather.cube import Triple, indices_in, labelled_cube, unique_name, unpack_in_place
from tmgrid.sources.weather.field import Field, UnusableStepsError
from tmgrid.sources.weather.files import LocalCopy, WeatherFile, damage_reported, open_field
from tmgrid.sources.weather.triples import find_triples

Places = tuple[np.ndarray, np.ndarray]  # latitudes and longitudes, which need not pair up
_LOWER_LEVELS = 350.0  # hPa
_OPEN_FILES = 8


class _BlockReader:
    """Fills a cube's chunks. It keeps the last few files' chunk indexes and unpacked ZIP members at hand."""

    def __init__(self, blocks: Sequence[Triple], levels: np.ndarray, scratch: Path | None) -> None:
        self._arguments = self._blocks, self._levels, _ = blocks, levels, scratch
        self._lock = threading.Lock()
        self._local_copy = lru_cache(_OPEN_FILES)(partial(LocalCopy, scratch=scratch))
        self._opened = lru_cache(_OPEN_FILES * len(Triple._fields))(lambda field, copy: open_field(copy.path, field))

    def __reduce__(self) -> tuple[Any, ...]:
        return _BlockReader, self._arguments

    def _read(self, triple: Triple, name: str, spans: dict[str, slice]) -> np.ndarray:
        field, steps = getattr(triple, name)
        indices = indices_in(field, self._levels, triple.t.field)
        levels, rows, columns = (indices[axis][span] for axis, span in spans.items())
        box = [slice(int(index.min()), int(index.max()) + 1) for index in (rows, columns)]
        with self._lock:
            copy = self._local_copy(field.path, field.member)
            read = self._opened(field, copy)
        with damage_reported(field.name):
            values = read(steps, levels, *box)
        for axis, index in (2, rows), (3, columns):
            if (np.diff(index) != 1).any():
                values = values.take(index - index.min(), axis=axis)
        return unpack_in_place(field, values)

    def read(self, name: str, number: int, level: slice, lat: slice, lon: slice) -> np.ndarray:
        triple = self._blocks[number]
        try:
            return self._read(triple, name, {"level": level, "lat": lat, "lon": lon})
        except InputError as error:
            raise UnusableStepsError(error, triple.name, triple.times) from error

    def array(self, name: str, *edges: Sequence[int]) -> dask.array.Array:
        """One of the three variables, cut at these levels, rows and columns."""
        spans = [enumerate(itertools.starmap(slice, itertools.pairwise(axis))) for axis in edges]
        key, graph = unique_name(name), {}
        for (number, _), *box in itertools.product(enumerate(self._blocks), *spans):
            position, slices = zip(*box)
            graph[key, number, *position] = (partial(self.read, name, number, *slices),)
        chunks = [[len(block.times) for block in self._blocks], *(np.diff(axis).tolist() for axis in edges)]
        return dask.array.Array(graph, key, tuple(map(tuple, chunks)), meta=np.empty((0,) * 4, np.float32))


def _tile_shape(field: Field) -> tuple[int, int]:
    """The rows and columns of the smallest block of whole chunks that is worth a task."""
    steps, rows, columns = field.chunks
    nodes = cube.BLOCK_VALUES // (min(steps, len(field.times)) * len(field.levels))
    columns *= max(1, min(nodes // (rows * columns), math.ceil(len(field.lon) / columns)))
    return rows * max(1, nodes // (rows * columns)), columns


def _window(field: Field, near: Places | None) -> list[range]:
    """The rows and columns around some places."""
    if near is None:
        return [range(len(field.lat)), range(len(field.lon))]
    length = max(map(len, near))
    corners = bilinear_corners(field.lat, field.lon, *(np.resize(axis, length) for axis in near))
    return [range(index.min(), index.max() + 1) for index in (corners.rows, corners.columns)]


def _time_blocks(triple: Triple, nodes: int) -> list[Triple]:
    """The triple in runs of whole time chunks, each worth a task."""
    field = triple.t.field
    chunk = field.chunks[0]
    steps = chunk * max(1, cube.BLOCK_VALUES // (chunk * len(field.levels) * nodes))
    edges = np.flatnonzero(np.diff(triple.t.steps // steps)) + 1
    return [triple.take(run) for run in np.split(np.arange(len(triple.times)), edges)]


def _geopotential_edges(field: Field, levels: np.ndarray) -> list[int]:
    """Its upper levels get chunks of their own, since only the highest ground needs them."""
    in_chunk = (levels[:, None] == field.levels).argmax(axis=1) // field.level_chunk
    lower = np.flatnonzero(np.isin(in_chunk, in_chunk[levels >= _LOWER_LEVELS]))
    return sorted({0, int(lower.max(initial=-1)) + 1, len(levels)})


def _cube(triples: Sequence[Triple], near: Places | None, scratch: Path | None) -> xr.Dataset:
    grid, levels = triples[0].t.field, triples[0].shared_levels()
    edges, nodes = [], 1
    for axis, window, tile, chunk in zip((grid.lat, grid.lon), _window(grid, near), _tile_shape(grid), grid.chunks[1:]):
        inner = [edge for edge in range(0, len(axis), tile) if edge in window]
        edges.append(sorted({0, window.start, *inner, window.stop, len(axis)}))
        nodes *= min(tile, max(len(window), chunk))
    blocks = [block for triple in triples for block in _time_blocks(triple, nodes)]
    reader = _BlockReader(blocks, levels, scratch)
    arrays = {name: reader.array(name, [0, len(levels)], *edges) for name in ("t", "q")}
    arrays["z"] = reader.array("z", _geopotential_edges(triples[0].z.field, levels), *edges)
    return labelled_cube(triples, levels, arrays)


def open_cubes(
    files: Iterable[WeatherFile], times: np.ndarray | None = None, near: Places | None = None
) -> tuple[list[xr.Dataset], list[UnusableStepsError]]:
    """The files' steps as lazy cubes, and why any cannot be had.

    Files on one grid that follow each other make one cube. A step that is repeated goes into another, the newest file
    first. With `near`, the chunks are cut so that those places can be read without the rest.
    """
    fields, faults, scratch = list[Field](), [], None
    for file in sorted(files, key=lambda file: -file.modified):
        scratch = file.scratch
        try:
            fields += file.fields()
        except DamagedFileError as error:
            faults.append(UnusableStepsError(error, str(file.path), np.empty(0, "M8[m]") if times is None else times))
    alike = defaultdict(list)
    for turn, triple in find_triples(fields, times):
        try:
            axes = triple.shared_levels(), triple.t.field.lat, triple.t.field.lon
        except InputError as error:
            faults.append(UnusableStepsError(error, triple.name, triple.times))
            continue
        humidity = triple.q.field.kind, triple.q.field.model
        alike[turn, humidity, *(axis.tobytes() for axis in axes)].append(triple)
    return [_cube(alike[key], near, scratch) for key in sorted(alike)], faults
