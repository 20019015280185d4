"""Where the column kernel runs.

A probe is one weather column, evaluated at one target's height. A target is the bilinear blend of up to four.
Probes are grouped by the cube's own chunks, so that no chunk is read twice and tiles need no overlap.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.integration.targets import Targets
from tmgrid.physics.constants import STANDARD_GRAVITY
from tmgrid.physics.heights import standard_pressure
from tmgrid.sources.weather.field import covering_corners

_EXTRAPOLATION = 400.0  # m: how far above the ground the levels may start, unless they start at 1000 hPa


class Tile(NamedTuple):
    """The probes in one of the cube's chunks of latitude and longitude."""

    position: tuple[int, int]  # among the chunks
    columns: np.ndarray  # counted row by row within the chunk
    sites: np.ndarray
    highest: float  # m
    lat: np.ndarray  # of each probe's column
    lon: np.ndarray


class Probes(NamedTuple):
    tiles: list[Tile]
    numbers: np.ndarray  # (target, 4): each corner's probe, counted through all the tiles
    weights: np.ndarray  # (target, 4): those above 0 come first; a target beyond the weather has none


def _place_probes(cube: xr.Dataset, targets: Targets) -> Probes:
    name, lowest = cube["input"].values[0], float(cube["level"][0])
    lat, lon = cube["lat"].values, cube["lon"].values
    corners = covering_corners(name, lat, lon, targets.lat, targets.lon, targets.required)
    too_low = np.minimum(standard_pressure(targets.height + _EXTRAPOLATION), 1000) > lowest
    if too_low[targets.required].any():
        raise InputError(
            f"{name}: the lowest level, {lowest:g} hPa, is far above the ground at "
            f"{np.nanmin(targets.height):.0f} m; the levels must reach down to it"
        )
    reached = np.isfinite(targets.height) & ~too_low
    used = (corners.weights > 0) & reached[:, None]
    owners, rows, columns = np.nonzero(used)[0], corners.rows[used], corners.columns[used]

    row_edges, column_edges = (np.cumsum([0, *cube["t"].chunksizes[axis]]) for axis in ("lat", "lon"))
    down, across = row_edges.searchsorted(rows, "right") - 1, column_edges.searchsorted(columns, "right") - 1
    within = (rows - row_edges[down]) * np.diff(column_edges)[across] + columns - column_edges[across]
    chunk = down * len(column_edges) + across
    order = np.lexsort((within, chunk))

    sites = targets.sites()
    tiles = []
    for members in np.split(order, np.flatnonzero(np.diff(chunk[order])) + 1) if len(order) else []:
        position = int(down[members[0]]), int(across[members[0]])
        own_sites = sites[owners[members]]
        highest = own_sites["high"].max() / STANDARD_GRAVITY
        tiles.append(Tile(position, within[members], own_sites, highest, lat[rows[members]], lon[columns[members]]))
    numbers = np.zeros(used.shape, np.int32)
    numbers[used] = np.argsort(order)
    weights = np.where(used, corners.weights, 0)
    used_first = np.argsort(~used, axis=1, kind="stable")
    return Probes(tiles, np.take_along_axis(numbers, used_first, 1), np.take_along_axis(weights, used_first, 1))


def probes_for(cube: xr.Dataset, targets: Targets) -> Probes:
    axes = (cube[axis].values.tobytes() for axis in ("level", "lat", "lon"))
    grid = *axes, cube["t"].chunksizes["lat"], cube["t"].chunksizes["lon"]
    if grid not in targets.probes:
        targets.probes[grid] = _place_probes(cube, targets)
    return targets.probes[grid]
