"""A user's boundaries, placed on a grid's longitudes and turned into paths that Matplotlib draws."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import matplotlib.path
import numpy as np
import shapely

from tmgrid.core.errors import InputError
from tmgrid.output.map_frame import Bounds, Overlay
from tmgrid.sources.boundaries import read_boundaries
from tmgrid.sources.terrain.cells import centres

_MARGIN = 0.04  # of the longer side, around a clipped area


def _within(file: str | Path, bounds: Bounds) -> np.ndarray:
    """The shapes that reach a map, whose longitudes may run past 180."""
    shapes, frame = read_boundaries(file), shapely.box(bounds.west, bounds.south, bounds.east, bounds.north)
    turned = np.concatenate([shapely.transform(shapes, partial(np.add, [turn, 0])) for turn in (-360, 0, 360)])
    near = turned[shapely.intersects(shapely.envelope(turned), frame)]
    if not len(near):
        raise InputError(f"{file}: none of its shapes lies on the map, which covers {bounds}")
    return near


def _path(shapes: np.ndarray) -> matplotlib.path.Path:
    """Holes wind against their polygons, which keeps them open when the path clips."""
    is_polygon = shapely.get_dimensions(shapes) == 2
    lines = [*shapely.get_rings(shapely.normalize(shapes[is_polygon])), *shapes[shapely.get_dimensions(shapes) == 1]]
    paths = [matplotlib.path.Path(shapely.get_coordinates(line), closed=line.is_closed) for line in lines]
    return matplotlib.path.Path.make_compound_path(*paths)


def _around(area: shapely.Geometry) -> Bounds:
    west, south, east, north = area.bounds
    margin = _MARGIN * max(east - west, north - south)
    return Bounds(west - margin, east + margin, max(south - margin, -90), min(north + margin, 90))


def _touched(area: shapely.Geometry, lat_edges: np.ndarray, lon_edges: np.ndarray) -> np.ndarray:
    """The cells (lat, lon) whose centre lies in an area, or that its outline runs through."""
    shapely.prepare(area)
    touched = shapely.contains_xy(area, centres(lon_edges), centres(lat_edges)[:, None])
    lon, lat = shapely.get_coordinates(shapely.segmentize(area, np.diff(lon_edges).min() / 4)).T
    touched[np.searchsorted(lat_edges[1:-1], lat), np.searchsorted(lon_edges[1:-1], lon)] = True
    return touched


def read_overlay(files: Sequence[str | Path], bounds: Bounds, clip: bool) -> Overlay:
    """With `clip`, the map is to show only what lies inside the files' polygons."""
    shapes = np.concatenate([_within(file, bounds) for file in files])
    points = shapely.get_coordinates(shapes[shapely.get_dimensions(shapes) == 0])
    if not clip:
        return Overlay(_path(shapes), points)
    polygons = shapely.make_valid(shapes[shapely.get_dimensions(shapes) == 2], method="structure", keep_collapsed=False)
    area = shapely.union_all(polygons)
    shown = area.intersection(shapely.box(bounds.west, bounds.south, bounds.east, bounds.north))
    if not shown.area:
        raise InputError(f"{', '.join(map(str, files))}: no polygon lies on the map, so there is nothing to clip to")
    return Overlay(_path(shapes), points, _path(shapely.get_parts(area)), _around(shown), partial(_touched, shown))
