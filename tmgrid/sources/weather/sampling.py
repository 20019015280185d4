"""Where the column kernel runs, and how its results become values at targets.

A probe is one weather column evaluated at one target's height; a target is the weighted sum of up to four.
Probes are grouped by the file's own chunks, so that no chunk is read twice and tiles need no overlap.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.physics.column import describe_sites, integrate_levels
from tmgrid.physics.constants import Refractivity
from tmgrid.physics.heights import standard_pressure
from tmgrid.physics.jit import kernel
from tmgrid.sources.weather.cube import Cube
from tmgrid.sources.weather.field import Field, covering_corners

_EXTRAPOLATION = 400.0  # m: how far above the ground the levels may start, unless they start at 1000 hPa


@dataclass(frozen=True, eq=False)
class Targets:
    """Places to integrate from. The first `required` must lie within the weather; the others get NaN outside it."""

    lat: np.ndarray
    lon: np.ndarray
    height: np.ndarray
    required: int
    constants: Refractivity

    @cached_property
    def digest(self) -> str:
        content = np.concatenate([self.lat, self.lon, self.height, [self.required, *self.constants]])
        return hashlib.sha256(content.tobytes()).hexdigest()


class Tile(NamedTuple):
    rows: slice
    columns: slice
    probes: slice
    probe_columns: np.ndarray  # counted within the tile
    sites: np.ndarray
    highest: float

    @property
    def size(self) -> int:
        return (self.rows.stop - self.rows.start) * (self.columns.stop - self.columns.start)

    def integrate(self, cube: Cube, step: int, constants: Refractivity, out: np.ndarray) -> None:
        """Fill `out` (probe, 8) with one step of this tile's probes."""
        t, q, z = (values[step].reshape(-1, self.size) for values in cube[1:])
        integrate_levels(
            pressure=cube.pressure,
            temperature=t,
            humidity=q,
            geopotential=z,
            columns=self.probe_columns,
            sites=self.sites,
            constants=constants,
            out=out,
        )


@kernel
def _combine(
    results: np.ndarray, starts: np.ndarray, probes: np.ndarray, weights: np.ndarray, out: np.ndarray, step: int
) -> None:
    for target in range(out.shape[2]):
        first, last = starts[target], starts[target + 1]
        if last - first == 1:
            for quantity in range(8):
                out[quantity, step, target] = results[probes[first], quantity]
            continue
        for quantity in range(8):
            total = 0.0 if last > first else np.nan
            for term in range(first, last):
                total += weights[term] * results[probes[term], quantity]
            out[quantity, step, target] = total


class Sampling:
    """The probes of some targets on one weather grid, whose tiles begin at the given rows and columns."""

    def __init__(self, targets: Targets, field: Field, pressure: np.ndarray, *tile_starts: np.ndarray) -> None:
        required = slice(targets.required)
        corners = covering_corners(field, targets.lat, targets.lon, required)
        too_low = np.minimum(standard_pressure(targets.height + _EXTRAPOLATION), 1000) > pressure[0]
        if too_low[required].any():
            raise InputError(
                f"{field.name}: the lowest level, {pressure[0]:g} hPa, is far above the ground at "
                f"{np.nanmin(targets.height):.0f} m; the levels must reach down to it"
            )
        used = (corners.weights > 0) & ~too_low[:, None] & np.isfinite(targets.height)[:, None]
        rows, columns, self._weights = corners.rows[used], corners.columns[used], corners.weights[used]
        self._starts = np.concatenate([[0], used.sum(axis=1).cumsum()])
        down, across = (starts.searchsorted(index, "right") for starts, index in zip(tile_starts, (rows, columns)))
        tiles = down * (len(field.lon) + 1) + across
        order = np.argsort((tiles * len(field.lat) + rows) * len(field.lon) + columns, kind="stable")
        self._probes = np.empty_like(order)
        self._probes[order] = np.arange(len(order))
        owners, rows, columns = np.nonzero(used)[0][order], rows[order], columns[order]
        sites = describe_sites(targets.lat, targets.height, targets.constants)[owners]
        edges = [*np.unique(tiles[order], return_index=True)[1], len(order)]
        self.probe_count, self.target_count = len(order), len(targets.lat)
        self.tiles = [_tile(slice(*span), rows, columns, sites) for span in zip(edges, edges[1:])]

    def combine(self, results: np.ndarray, out: np.ndarray, step: int) -> None:
        """Turn one step's probe `results` into `out[:, step]`, where `out` is (8, step, target)."""
        _combine(results, self._starts, self._probes, self._weights, out, step)


def _tile(probes: slice, rows: np.ndarray, columns: np.ndarray, sites: np.ndarray) -> Tile:
    rows, columns, sites = rows[probes], columns[probes], sites[probes]
    down, across = (slice(int(index.min()), int(index.max()) + 1) for index in (rows, columns))
    within = (rows - down.start) * (across.stop - across.start) + columns - across.start
    return Tile(down, across, probes, within, sites, float(sites[:, 0].max()))
