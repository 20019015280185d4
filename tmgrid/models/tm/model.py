"""A Tm model that is ready for use. Tables and grids pass through the same code and the same guards."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.core.parallel import run_all
from tmgrid.models.tm import ranges
from tmgrid.models.tm.family import Family, Parameters, Readings

log = logging.getLogger(__name__)

POOLED = ""  # the station under which a model for all stations keeps its parameters
_BLOCK = 2**16  # values at a time, so that temporaries stay in the processor's cache
_STEPS = 24  # of a grid at a time


def table_readings(table: pd.DataFrame, columns: tuple[str, ...]) -> dict[str, np.ndarray]:
    """A table's columns as arrays, with times in UTC."""
    if absent := [name for name in columns if name not in table]:
        raise InputError(f"the table has no column {', '.join(absent)}; the model needs {', '.join(columns)}")
    readings = {}
    for name in columns:
        try:
            column = table[name]
            if name != "time":
                readings[name] = np.asarray(column, float)
            elif column.dtype.kind == "M":
                readings[name] = (column.dt.tz_convert(None) if column.dt.tz else column).to_numpy()
            elif column.dtype.kind == "O":
                readings[name] = pd.to_datetime(column, utc=True, format="ISO8601").dt.tz_convert(None).to_numpy()
            else:
                raise ValueError("it holds numbers")
        except (ValueError, TypeError) as error:
            raise InputError(f"the table's column {name} cannot be used: {error}") from error
    return readings


@dataclass(frozen=True)
class TmModel:
    name: str
    family: Family
    stations: dict[str, Parameters]
    rmse: float  # the typical error in K: on test rows if there were any
    attrs: dict[str, Any] = field(default_factory=dict)  # the training period, scores and credit
    _reported: set[tuple[object, ...]] = field(default_factory=set, init=False, repr=False, compare=False)

    @property
    def per_station(self) -> bool:
        return POOLED not in self.stations

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that `predict` needs."""
        return self.family.columns + ("station",) * self.per_station

    def _estimate(self, readings: Readings, parameters: Parameters, refused: Counter[str]) -> np.ndarray:
        with np.errstate(all="ignore"):
            readings = {
                name: values if name == "time" else values.astype(np.float32, copy=False)
                for name, values in readings.items()
            }
            features = self.family.features(readings)
            tm = self.family.estimate(features, parameters)
            masks = ranges.outside({**readings, "tm": tm}, ranges.POSSIBLE)
            if "low" in parameters:
                names = (*self.family.guarded, "tm")
                for name, mask in ranges.untrained({**features, "tm": tm}, names, parameters).items():
                    masks[name] = mask | masks.get(name, False)
        for name in sorted(masks, key=lambda name: (name == "tm", name)):  # a value counts once, under an input
            mask = masks[name] & ~np.isnan(tm)
            refused[name] += int(mask.sum())
            tm[mask] = np.nan
        return tm

    def _report(self, refused: Counter[str], size: int, note: str = "") -> None:
        if total := refused.total():
            causes = ", ".join(f"{name}: {count:,}" for name, count in (+refused).most_common())
            share = f"{total:,} of {size:,} values"
            log.warning(f"{self.name}: {share} are NaN, far outside the model's range ({causes}){note}")

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        """Tm in K for each row of a table that has our names and units.

        It is NaN where an input is, or lies far outside the training range; the log counts those rows.

        Examples
        --------
        >>> import tmgrid
        >>> tmgrid.load_model("bevis").predict(pd.DataFrame({"ts": [280.0, 15.0]})).round(1)
        array([271.8,   nan])
        """
        readings = table_readings(table, self.family.columns)
        tm, refused = np.full(len(table), np.nan), Counter[str]()
        if not self.per_station:
            for first in range(0, len(table), _BLOCK):
                block = {name: values[first : first + _BLOCK] for name, values in readings.items()}
                tm[first : first + _BLOCK] = self._estimate(block, self.stations[POOLED], refused)
        elif "station" not in table:
            raise InputError(f"the table has no column station; {self.name} was fitted station by station")
        else:
            for station, rows in table.groupby(table["station"].astype(str)).indices.items():
                if station in self.stations:
                    block = {name: values[rows] for name, values in readings.items()}
                    tm[rows] = self._estimate(block, self.stations[station], refused)
                else:
                    refused["station"] += len(rows)
        self._report(refused, len(table))
        return tm

    def predict_grid(
        self, times: np.ndarray, lat: np.ndarray, lon: np.ndarray, height: np.ndarray, fields: Readings
    ) -> np.ndarray:
        """Tm as float32 (time, lat, lon), from `height` (lat, lon) and `ts`, `es` and `ps` (time, lat, lon)."""
        if self.per_station:
            raise InputError(f"{self.name} was fitted station by station, so it cannot fill a grid")
        nodes = {"lat": np.repeat(lat, len(lon)), "lon": np.tile(lon, len(lat)), "height": height.ravel()}
        nodes |= {name: values.reshape(len(times), height.size) for name, values in fields.items()}
        tm = np.empty((len(times), height.size), np.float32)

        def fill(steps: slice, places: slice) -> Counter[str]:
            block = {name: nodes[name][..., places] for name in self.inputs if name != "time"}
            block = {name: values[steps] if values.ndim == 2 else values for name, values in block.items()}
            refused = Counter[str]()
            tm[steps, places] = self._estimate(block | {"time": times[steps, None]}, self.stations[POOLED], refused)
            return refused

        width = 2 * _BLOCK // max(min(len(times), _STEPS), 1)
        blocks = product(range(0, len(times), _STEPS), range(0, height.size, width))
        tasks = [partial(fill, slice(step, step + _STEPS), slice(node, node + width)) for step, node in blocks]
        refused = sum(run_all(tasks), Counter[str]())
        # A build comes here for each day, and a grid that reaches past the model's range does so on all of them.
        causes = {(lat.tobytes(), lon.tobytes(), name) for name in +refused}
        if causes - self._reported:
            self._reported.update(causes)
            self._report(refused, tm.size, "; this is not repeated for the grid's other days")
        return tm.reshape(len(times), *height.shape)
