"""Values at stations from the stored grids: carry the four nodes to the station's height, then interpolate."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from tmgrid.core.parallel import run_all
from tmgrid.core.period import day_of
from tmgrid.core.variables import QUANTITIES
from tmgrid.physics import slab
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.physics.delays import hydrostatic_delay_per_hpa, wet_delay_coefficients
from tmgrid.physics.interpolation import bilinear_corners
from tmgrid.storage.series import as_series
from tmgrid.storage.store import Store

_LEAST_WEIGHT = 0.5  # of the nodes within reach; those beyond it are left out


class Carrier:
    """Some stations' places in a store. `distance` is how far their nodes are carried, NaN outside the grid."""

    def __init__(self, store: Store, stations: pd.DataFrame) -> None:
        lat, lon, height = stations[["lat", "lon", "height"]].to_numpy(float).T
        rows, columns, weights = bilinear_corners(store.lat, store.lon, lat, lon)
        rise = height[:, None] - store.height[rows, columns]
        near = np.where(np.abs(rise) <= slab.FARTHEST, weights, 0)
        self.reached = near.sum(axis=1) >= _LEAST_WEIGHT
        weights[self.reached] = near[self.reached] / near[self.reached].sum(axis=1, keepdims=True)
        self.distance = (weights * np.abs(rise)).sum(axis=1)
        constants = REFRACTIVITY[store.attrs["refractivity_constants"]]
        self._store, self._wet = store, wet_delay_coefficients(constants)
        self._dry = hydrostatic_delay_per_hpa(lat, height, constants)[self.reached]
        self._nodes = rows[self.reached].ravel(), columns[self.reached].ravel()
        self._weights = weights[self.reached]
        self._rise = rise[self.reached].clip(-slab.FARTHEST, slab.FARTHEST).ravel()

    def _day(self, day: np.datetime64) -> np.ndarray:
        stored = (self._store.read_nodes(name, day, *self._nodes).astype(float) for name in slab.Air._fields)
        air = slab.carry(slab.Air(*stored), self._rise)
        nodes = air._asdict() | {"zwd": air.pwv * (self._wet[0] + self._wet[1] / air.tm)}
        at = {
            name: np.einsum("tsn,sn->ts", values.reshape(len(values), *self._weights.shape), self._weights)
            for name, values in nodes.items()
        }
        at["zhd"] = self._dry * at["ps"]
        at["ztd"] = at["zhd"] + at["zwd"]
        values = np.full((len(QUANTITIES), len(air.tm), len(self.reached)), np.nan, np.float32)
        values[:, :, self.reached] = [at.get(name, np.nan * at["tm"]) for name in QUANTITIES]  # NaN without a rule
        return values

    def read(self, times: np.ndarray) -> xr.Dataset:
        """Series at some of the store's steps."""
        days = np.unique(day_of(times))
        values = np.concatenate(run_all([partial(self._day, day) for day in days]), axis=1)
        of_days = np.concatenate([self._store.times[self._store.day_slice(day)] for day in days])
        origin = {name: ("time", each) for name, each in self._store.origin_at(times).items()}
        labels = {"quantity": list(QUANTITIES), "time": times.astype("M8[ns]")} | origin
        return as_series(xr.DataArray(values[:, np.isin(of_days, times)], labels, ("quantity", "time", "station")))
