"""One grid's product, and values on their way from its store to an export."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tmgrid.core.grid import Grid
from tmgrid.core.layout import Layout
from tmgrid.core.parallel import run_all
from tmgrid.core.variables import describe
from tmgrid.storage.store import Store

if TYPE_CHECKING:
    import xarray as xr


class Steps(NamedTuple):
    """Values (time, lat, lon). A mean has one time, the `end` of its period, and the number of steps `averaged`."""

    times: np.ndarray
    status: np.ndarray
    values: Mapping[str, np.ndarray]
    end: np.datetime64 | None = None
    averaged: int = 0


@dataclass(frozen=True)
class Product:
    layout: Layout
    grid: Grid
    store: Store
    formats: frozenset[str]
    keep: np.timedelta64 | None

    def marked(self, title: str) -> str:
        """A title that says so when the weather is simulated."""
        return f"{title} (simulated)" if "simulated" in self.store.attrs else title

    def read_day(self, day: np.datetime64) -> Steps:
        steps = self.store.day_slice(day)
        names = self.store.variables
        values = dict(zip(names, run_all([partial(self.store.read, name, day) for name in names])))
        return Steps(self.store.times[steps], self.store.status[steps], values)

    def field(self, steps: Steps, name: str) -> xr.DataArray:
        """A variable of the steps, or `height`."""
        import xarray as xr

        attrs: dict[str, Any] = describe(name).attrs | {"step": self.grid.step}
        axes = [("lat", self.store.lat), ("lon", self.store.lon)]
        if name == "height":
            return xr.DataArray(self.store.height, axes, name=name, attrs=attrs)
        return xr.DataArray(steps.values[name], [("time", steps.times.astype("M8[ns]")), *axes], name=name, attrs=attrs)
