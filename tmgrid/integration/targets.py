"""The places to integrate from."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from tmgrid.physics.column import describe_sites
from tmgrid.physics.constants import Refractivity
from tmgrid.physics.secant import secant_offsets

_SIDES = ("below", "above")


def level_surface(cube: xr.Dataset, height: float) -> xr.DataArray:
    """One height at all of a cube's own nodes."""
    axes = {axis: np.sort(cube[axis].values) for axis in ("lat", "lon")}
    return xr.DataArray(np.full([len(axis) for axis in axes.values()], float(height)), axes)


def _between(height: xr.DataArray, south: float, north: float) -> xr.DataArray:
    return height[slice(*height["lat"].values.searchsorted([south, north]))]


class Targets:
    """Named sets of places, such as grids and stations, laid end to end so that the weather is read once for all.

    Parameters
    ----------
    heights : mapping of name to DataArray
        Metres above the geoid, with the coordinates `lat` and `lon`. The coordinates `below` and `above` may say
        between which offsets the rates of change with height are taken.
    constants : Refractivity
    required : names
        The sets that the weather must cover. Other places outside it get NaN.
    """

    def __init__(
        self, heights: Mapping[str, xr.DataArray], constants: Refractivity, required: Collection[str] = ()
    ) -> None:
        self.heights, self.constants, self._required = heights, constants, required
        ends = np.cumsum([height.size for height in heights.values()]).tolist()
        self.spans = {name: slice(end - height.size, end) for (name, height), end in zip(heights.items(), ends)}
        self.size = ends[-1]
        self.probes: dict[object, Any] = {}  # by weather grid, since day after day has the same

    def _flat(self, coordinate: str) -> np.ndarray:
        parts = []
        for height in self.heights.values():
            values = height.coords.variables.get(coordinate, xr.Variable((), np.nan))
            parts.append(values.set_dims(height.sizes).values.ravel())
        return np.concatenate(parts, dtype=float)

    def sites(self) -> np.ndarray:
        """What the column kernel needs to know of each place."""
        offsets = secant_offsets(self.height)
        for side, usual in offsets.items():
            stated = self._flat(side)
            offsets[side] = np.where(np.isnan(stated), usual, stated)
        return describe_sites(self.lat, self.height, self.constants, **offsets)

    @cached_property
    def lat(self) -> np.ndarray:
        return self._flat("lat")

    @cached_property
    def lon(self) -> np.ndarray:
        return self._flat("lon")

    @cached_property
    def height(self) -> np.ndarray:
        return np.concatenate([each.values.ravel() for each in self.heights.values()], dtype=float)

    @cached_property
    def required(self) -> np.ndarray:
        """Whether the weather must cover each place."""
        return np.concatenate([np.full(each.size, name in self._required) for name, each in self.heights.items()])

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct latitudes and longitudes."""
        lat, lon = ([each[axis].values.ravel() for each in self.heights.values()] for axis in ("lat", "lon"))
        return np.unique(np.concatenate(lat)), np.unique(np.concatenate(lon))

    def bands(self, count: int) -> Iterator["Targets"]:
        """The same places in bands of latitude. Each set's latitude must ascend along its first dimension."""
        largest = max(self.heights.values(), key=lambda height: height.size)
        inner = np.quantile(largest["lat"].values, np.linspace(0, 1, count + 1)[1:-1], method="nearest")
        edges = [-np.inf, *np.unique(inner), np.inf]
        for south, north in zip(edges, edges[1:]):
            heights = {name: _between(height, south, north) for name, height in self.heights.items()}
            band = Targets(heights, self.constants, self._required)
            if band.size:
                yield band

    def select(self, values: xr.DataArray, name: str) -> xr.DataArray:
        """One set's share of values whose last dimension is `target`, on that set's own dimensions."""
        height = self.heights[name]
        data = values.data[..., self.spans[name]].reshape(*values.shape[:-1], *height.shape)
        variable = xr.Variable((*values.dims[:-1], *height.dims), data)
        own = {name: each for name, each in height.coords.variables.items() if name not in _SIDES}
        coordinates = xr.Coordinates({**values.coords.variables, **own}, {**values.xindexes, **height.xindexes})
        return xr.DataArray(variable, coordinates)
