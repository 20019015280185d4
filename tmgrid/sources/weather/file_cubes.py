"""Weather files as cubes. A Dask chunk is made of the files' own, and is filled by their format's reader."""

import itertools
import logging
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import xarray as xr

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.core.time_axis import distinct
from tmgrid.physics.interpolation import bilinear_corners
from tmgrid.sources.weather import cube
from tmgrid.sources.weather.cube import Part, Triple, indices_in, labelled_cube, unique_name, unpack_in_place
from tmgrid.sources.weather.field import ROLES, Field, ReadingOptions, UnusableStepsError
from tmgrid.sources.weather.files import LocalCopy, WeatherFile, damage_reported, open_field
from tmgrid.sources.weather.levels import check_levels
from tmgrid.sources.weather.model_levels import completed
from tmgrid.sources.weather.surface import Supply, SurfaceFields, surface_variables
from tmgrid.sources.weather.triples import find_triples

log = logging.getLogger(__name__)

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

    def _read(self, part: Part, levels: np.ndarray, temperature: Field, lat: slice, lon: slice) -> np.ndarray:
        field = part.field
        indices = indices_in(field, levels, temperature)
        rows, columns = indices["lat"][lat], indices["lon"][lon]
        box = [slice(int(index.min()), int(index.max()) + 1) for index in (rows, columns)]
        with self._lock:
            copy = self._local_copy(field.path, field.member)
            read = self._opened(field, copy)
        with damage_reported(field.name):
            values = read(part.steps, indices["level"], *box)
        for axis, index in (2, rows), (3, columns):
            if (np.diff(index) != 1).any():
                values = values.take(index - index.min(), axis=axis)
        return unpack_in_place(field, values)

    def _read_pieces(self, part: Part, levels: np.ndarray, temperature: Field, lat: slice, lon: slice) -> np.ndarray:
        if np.isin(levels, part.field.levels).all():
            return self._read(part, levels, temperature, lat, lon)
        values = np.empty((len(part.steps), len(levels), lat.stop - lat.start, lon.stop - lon.start), np.float32)
        for piece in reversed(part.pieces):
            if (held := np.isin(levels, piece.field.levels)).any():
                values[:, held] = self._read(piece, levels[held], temperature, lat, lon)
        return values

    def read(self, name: str, number: int, level: slice, lat: slice, lon: slice) -> np.ndarray:
        triple = self._blocks[number]
        try:
            return self._read_pieces(getattr(triple, name), self._levels[level], triple.t.field, lat, lon)
        except InputError as error:
            raise UnusableStepsError(error, triple.name, triple.times) from error

    def read_surface(self, supplies: list[list[Supply]], number: int, lat: slice, lon: slice) -> np.ndarray:
        triple = self._blocks[number]
        values = np.full((len(triple.times), lat.stop - lat.start, lon.stop - lon.start), np.nan, np.float32)
        for slots, part in supplies[number]:
            if (gaps := np.isnan(values[slots])).any():
                steps, copies = np.unique(part.steps, return_inverse=True)
                try:
                    read = self._read(Part(part.field, steps), part.field.levels, triple.t.field, lat, lon)
                except InputError as error:
                    log.warning("%s; its %s is left out", error, part.field.kind)
                else:
                    values[slots] = np.where(gaps, read[copies, 0], values[slots])
        return values

    def array(self, name: str, read: Callable[..., np.ndarray], *edges: Sequence[int]) -> dask.array.Array:
        """What `read` gives for each block of time, cut at these levels, rows and columns."""
        spans = [enumerate(itertools.starmap(slice, itertools.pairwise(axis))) for axis in edges]
        key, graph = unique_name(name), {}
        for (number, _), *box in itertools.product(enumerate(self._blocks), *spans):
            position, slices = zip(*box)
            graph[key, number, *position] = (partial(read, number, *slices),)
        chunks = [[len(block.times) for block in self._blocks], *(np.diff(axis).tolist() for axis in edges)]
        return dask.array.Array(graph, key, tuple(map(tuple, chunks)), meta=np.empty((0,) * len(chunks), np.float32))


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


def _cube(triples: Sequence[Triple], surface: SurfaceFields, near: Places | None, scratch: Path | None) -> xr.Dataset:
    grid, levels = triples[0].t.field, triples[0].shared_levels()
    edges, nodes = [], 1
    for axis, window, tile, chunk in zip((grid.lat, grid.lon), _window(grid, near), _tile_shape(grid), grid.chunks[1:]):
        inner = [edge for edge in range(0, len(axis), tile) if edge in window]
        edges.append(sorted({0, window.start, *inner, window.stop, len(axis)}))
        nodes *= min(tile, max(len(window), chunk))
    blocks = [block for triple in triples for block in _time_blocks(triple, nodes)]
    reader = _BlockReader(blocks, levels, scratch)
    level_edges = dict.fromkeys("tq", [0, len(levels)]) | {"z": _geopotential_edges(triples[0].z.field, levels)}
    arrays = {name: reader.array(name, partial(reader.read, name), cuts, *edges) for name, cuts in level_edges.items()}
    at_surface = {}
    for kind in surface.kinds:
        if any(supplies := [surface.supplies(kind, block) for block in blocks]):
            at_surface[kind] = reader.array(kind, partial(reader.read_surface, supplies), *edges)
    whole, coefficients = labelled_cube(triples, levels, arrays), triples[0].coefficients()
    whole = whole.assign(surface_variables(at_surface))
    return whole if coefficients is None else completed(whole, coefficients)


def _unpaired(fields: list[Field], triples: list[Triple], times: np.ndarray | None) -> list[UnusableStepsError]:
    """The steps that have all three variables, but from different runs."""
    fields = [field for field in fields if not field.is_at_surface]
    left = distinct(*(field.times for field in fields)) if times is None else times
    left = left[~np.isin(left, distinct(*(triple.times for triple in triples)))]
    for kinds in ROLES.values():
        left = left[np.isin(left, distinct(*(field.times for field in fields if field.kind in kinds)))]
    if not len(left):
        return []
    name = " + ".join(dict.fromkeys(field.name for field in fields if left[0] in field.times))
    cause = InputError(f"{name}: temperature, humidity and geopotential for {left[0]} are not from one model run")
    return [UnusableStepsError(cause, name, left)]


def open_cubes(
    files: Iterable[WeatherFile], times: np.ndarray | None = None, near: Places | None = None
) -> tuple[list[xr.Dataset], list[UnusableStepsError]]:
    """The files' steps as lazy cubes, and why any cannot be had.

    Files on one grid that follow each other make one cube. A step that is repeated goes into another, the newest file
    first. With `near`, the chunks are cut so that those places can be read without the rest.
    """
    fields, faults, scratch, options = list[Field](), [], None, ReadingOptions()
    for file in sorted(files, key=lambda file: -file.modified):
        scratch, options = file.scratch, file.options
        try:
            fields += file.fields()
        except DamagedFileError as error:
            faults.append(UnusableStepsError(error, str(file.path), np.empty(0, "M8[m]") if times is None else times))
    alike, triples = defaultdict(list), list(find_triples(fields, times))
    faults += _unpaired(fields, [triple for _, triple in triples], times)
    for turn, triple in triples:
        axes = triple.shared_levels(), triple.t.field.lat, triple.t.field.lon
        try:
            check_levels(triple.name, axes[0], options.max_level_gap)
        except InputError as error:
            faults.append(UnusableStepsError(error, triple.name, triple.times))
            continue
        humidity = triple.q.field.kind, triple.q.field.model
        alike[turn, humidity, *(axis.tobytes() for axis in axes)].append(triple)
    cubes, surface = [], SurfaceFields(fields)
    for group in (alike[key] for key in sorted(alike)):
        try:
            cubes.append(_cube(group, surface, near, scratch))
        except InputError as error:
            faults.append(UnusableStepsError(error, group[0].name, distinct(*(triple.times for triple in group))))
    return cubes, faults
