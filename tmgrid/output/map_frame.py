"""Axes of latitude and longitude with a coastline."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from contourpy import LineType, contour_generator
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, MultipleLocator

from tmgrid.sources.terrain import bundled

HATCH = "xxxx"


class Bounds(NamedTuple):
    """In degrees. Longitudes ascend without a jump, so `east` may exceed 180."""

    west: float
    east: float
    south: float
    north: float

    def __str__(self) -> str:
        return f"longitude {self.west:g} to {self.east:g}, latitude {self.south:g} to {self.north:g}"


class Overlay(NamedTuple):
    """A user's shapes, in longitude and latitude. The last three are for a map that is clipped to them."""

    lines: Path
    points: np.ndarray
    area: Path | None = None
    zoom: Bounds | None = None
    shows: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None  # which cells, from their edges


@lru_cache(maxsize=8)
def coastline(west: float, east: float, south: float, north: float) -> Path | None:
    """From the land mask, at about the size of a map's pixels."""
    step = bundled.PIXEL * max(1, round(max(east - west, north - south) / bundled.PIXEL / 1200))
    lat, lon = (
        (np.arange(math.floor(low / step) - 3, math.ceil(high / step) + 3) + 0.5) * step
        for low, high in ((south, north), (west, east))
    )
    lat = lat[np.abs(lat) < 90]
    land = np.pad(bundled.land_fraction(lat, lon, step), 1, "edge")
    land = (land[:-2] + 5 * land[1:-1] + land[2:]) / 7  # rounds off the pixels' corners
    land = (land[:, :-2] + 5 * land[:, 1:-1] + land[:, 2:]) / 7
    lines: Any = contour_generator(lon, lat, land, line_type=LineType.ChunkCombinedCode).lines(0.5)
    (points,), (codes,) = lines
    return None if points is None else Path(points, codes)


def _degrees(value: float, letters: str) -> str:
    value = round((value + 180) % 360 - 180, 6)
    number = np.format_float_positional(abs(value), trim="-")
    return f"{number}°{'' if abs(value) in (0, 180) else letters[int(value > 0)]}"


def _ticks(span: float, most: int) -> Locator:
    if span / most > 10:
        return MultipleLocator(next((step for step in (15, 20, 30, 60) if span / step <= most), 90))
    return MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=1)


def map_shape(west: float, east: float, south: float, north: float) -> float:
    """Height over width: true at the middle latitude, but never so thin that a strip of nodes cannot be read."""
    stretch = 1 / max(math.cos(math.radians((south + north) / 2)), 0.3)
    return min(max(stretch * (north - south) / (east - west), 0.12), 6)


def draw_line(axes: Axes, path: Path, width: float) -> None:
    """The pale line under the dark one shows on dark colours."""
    for colour, points in (("#ffffff70", width + 0.65), ("#111111", width)):
        axes.add_artist(PathPatch(path, fill=False, color=colour, linewidth=points, joinstyle="round", zorder=2))


def hatch_cells(axes: Axes, flagged: np.ndarray, edges: tuple[np.ndarray, ...]) -> Artist | None:
    """Along the cells' own edges, so that a lone cell shows too."""
    if not flagged.any():
        return None
    lat, lon = (np.repeat(edge, 2)[1:-1] for edge in edges)
    cells = flagged.repeat(2, axis=0).repeat(2, axis=1).astype(float)
    area = axes.contourf(lon, lat, cells, [0.5, 2], colors=["#ffffff80"], hatches=[HATCH])
    area.set(edgecolor="0.35", linewidth=0, hatch_linewidth=0.35)
    return area


def frame_map(axes: Axes, west: float, east: float, south: float, north: float, coast: bool = True) -> None:
    """Makes any axes a map. Longitudes ascend without a jump, so `east` may exceed 180."""
    shape = map_shape(west, east, south, north)
    axes.set(xlim=(west, east), ylim=(south, north), box_aspect=shape)
    axes.xaxis.set_major_locator(_ticks(east - west, max(1, round(7.5 / max(shape, 1) + 0.3))))
    axes.yaxis.set_major_locator(_ticks(north - south, min(7, max(2, round(14 * shape)))))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _degrees(value, "WE")))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _degrees(value, "SN")))
    axes.tick_params(labelsize=8, length=3, width=0.6)
    line = coastline(west, east, south, north) if coast else None
    if line is not None:
        draw_line(axes, line, 0.45)
