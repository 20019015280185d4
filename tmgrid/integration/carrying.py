"""Values from a store, when the weather is gone: carry the four nodes to a place's height, then interpolate."""

from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np
import xarray as xr

from tmgrid.core.parallel import run_all
from tmgrid.core.time_axis import by_day
from tmgrid.core.variables import COLUMN, LAYERS, SCREEN_LEVEL
from tmgrid.physics import slab
from tmgrid.physics.carrying_error import delay_error, tm_error
from tmgrid.physics.constants import LAPSE_RATE, REFRACTIVITY, Refractivity
from tmgrid.physics.delays import hydrostatic_delay_per_hpa, wet_delay_coefficients
from tmgrid.physics.humidity import at_same_humidity
from tmgrid.physics.interpolation import bilinear_corners
from tmgrid.physics.secant import secant_offsets
from tmgrid.sources.terrain.relief import relief_moments
from tmgrid.storage.store import Store

CARRY_ERRORS = ("tm_carry_error", "ztd_carry_error")
_CARRIED = [*COLUMN, *SCREEN_LEVEL, *CARRY_ERRORS]
_LEAST_WEIGHT = 0.5  # of the nodes within reach; those beyond it are left out


def carry_nodes(
    nodes: Mapping[str, np.ndarray], lat: np.ndarray, rise: np.ndarray, constants: Refractivity
) -> dict[str, np.ndarray]:
    """Stored quantities `rise` metres above their `height`, with the errors that this adds."""
    stored = slab.Air(*(nodes[name] for name in slab.Air._fields))
    air = slab.carry_by_layers(stored, slab.Layers(*(nodes[name] for name in slab.Layers._fields)), rise)
    wet_a, wet_b = wet_delay_coefficients(constants)
    zhd = hydrostatic_delay_per_hpa(lat, nodes["height"] + rise, constants) * air.ps
    zwd = air.pwv * (wet_a + wet_b / air.tm)
    values = air._asdict() | {"zhd": zhd, "zwd": zwd, "ztd": zhd + zwd}
    if "t2m" in nodes:
        values["t2m"] = nodes["t2m"] - LAPSE_RATE * rise
        values["e2m"] = at_same_humidity(nodes["e2m"], nodes["t2m"], values["t2m"])
    by_layers = np.isfinite(nodes["zwd_scale"]) & (rise > 0)  # they say nothing of the air under the ground
    lower_zwd = np.maximum(zwd, stored.pwv * (wet_a + wet_b / stored.tm))
    values["tm_carry_error"] = tm_error(np.abs(rise), by_layers)
    values["ztd_carry_error"] = delay_error(np.abs(rise), by_layers, lower_zwd)
    return values


class Carrier:
    """Some places in a store whose nodes are `step` degrees apart.

    `places` are heights with `lat` and `lon`, along one dimension. `distance` is how far each one's nodes are carried,
    and NaN outside the grid.
    """

    def __init__(self, store: Store, step: float, places: xr.DataArray, farthest: float = slab.FARTHEST) -> None:
        lat, height = places["lat"].values, places.values
        rows, columns, weights = bilinear_corners(store.lat, store.lon, lat, places["lon"].values)
        rise = height[:, None] - store.height[rows, columns]
        near = np.where(np.abs(rise) <= farthest, weights, 0)
        reached = near.sum(axis=1) >= _LEAST_WEIGHT
        weights[reached] = near[reached] / near[reached].sum(axis=1, keepdims=True)
        self.distance = (weights * np.abs(rise)).sum(axis=1)

        used = reached[:, None] & (weights > 0)
        owners = np.nonzero(used)[0]
        self._store, self._step, self._reached = store, step, reached
        self._rows, self._columns, self._weights, self._rise = rows[used], columns[used], weights[used], rise[used]
        self._lat, self._firsts = lat[owners], owners.searchsorted(np.flatnonzero(reached))

    @cached_property
    def _heights(self) -> dict[str, np.ndarray]:
        """The nodes' own, and the offsets between which the build took their rates."""
        store, rows, columns = self._store, self._rows, self._columns
        box = slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)
        offsets = secant_offsets(store.height[box], relief_moments(store.lat[box[0]], store.lon[box[1]], self._step))
        at_nodes = {side: each[rows - rows.min(), columns - columns.min()] for side, each in offsets.items()}
        return at_nodes | {"height": store.height[rows, columns]}

    def _day(self, day: np.datetime64, times: np.ndarray) -> np.ndarray:
        store, values = self._store, np.full((len(_CARRIED), len(times), len(self._reached)), np.nan, np.float32)
        if not self._reached.any():
            return values
        steps = store.times[store.day_slice(day)].searchsorted(times)
        names = [*slab.Air._fields, *LAYERS, *(SCREEN_LEVEL if "t2m" in store.variables else ())]
        nodes = {name: store.read_nodes(name, day, self._rows, self._columns)[steps].astype(float) for name in names}
        constants = REFRACTIVITY[store.attrs["refractivity_constants"]]
        for name, carried in carry_nodes(nodes | self._heights, self._lat, self._rise, constants).items():
            values[_CARRIED.index(name)][:, self._reached] = np.add.reduceat(carried * self._weights, self._firsts, 1)
        return values

    def read(self, times: np.ndarray) -> xr.DataArray:
        """Values (quantity, time, target) at some of the store's steps. A quantity without a rule here is NaN."""
        values = np.concatenate(run_all([partial(self._day, *each) for each in by_day(times).items()]), axis=1)
        origin = {name: ("time", each) for name, each in self._store.origin_at(times).items()}
        labels = {"quantity": _CARRIED, "time": times.astype("M8[ns]")} | origin
        return xr.DataArray(values, labels, ("quantity", "time", "target"))
