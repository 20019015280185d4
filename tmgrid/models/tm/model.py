"""A Tm model that is ready for use. Tables and grids pass through the same code and the same guards."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.core.parallel import run_all
from tmgrid.models.tm import places, ranges
from tmgrid.models.tm.family import WORLDWIDE_RMSE, Family, Parameters, Readings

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
        return (*self.family.columns, "station") if self.per_station else self.family.columns

    @property
    def optional_inputs(self) -> tuple[str, ...]:
        """The other columns that `predict` uses where it finds them, as inputs or to check the place."""
        guards = places.COLUMNS if self.checks_place else ()
        return tuple(name for name in dict.fromkeys(self.family.optional_inputs + guards) if name not in self.inputs)

    @property
    def checks_place(self) -> bool:
        return "reach" in next(iter(self.stations.values()))

    @property
    def is_unplaced(self) -> bool:
        """Whether it is a local fit that cannot tell where it is used. Only a file of format 1 can be."""
        placed = self.checks_place or self.per_station or {"lat", "height"} <= set(self.family.guarded)
        return "tmgrid_format" in self.attrs and not placed

    def _refusals(self, readings: Readings, features: Readings, parameters: Parameters) -> Iterator[Readings]:
        """Masks by cause. `features` include Tm."""
        yield ranges.outside({**readings, "tm": features["tm"]}, ranges.POSSIBLE)
        if "reach" in parameters:
            yield places.elsewhere(readings, parameters)
        if "low" in parameters:
            yield ranges.untrained(features, (*self.family.guarded, "tm"), parameters)

    def _estimate(
        self, readings: Readings, parameters: Parameters, refused: Counter[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        # A fit whose place is unknown cannot claim more than the worldwide models do.
        rmse = max(self.rmse, WORLDWIDE_RMSE) if self.is_unplaced else self.rmse
        with np.errstate(all="ignore"):
            readings = {
                name: values if name == "time" else values.astype(np.float32, copy=False)
                for name, values in readings.items()
            }
            features = self.family.features(readings)
            tm, sigma, own_masks = self.family.evaluate(features, parameters, rmse)
            guards = [own_masks, *self._refusals(readings, {**features, "tm": tm}, parameters)]
        masks = [(name, mask) for guard in guards for name, mask in guard.items() if mask.any()]
        dropped = np.zeros(tm.shape, bool)
        for name, mask in sorted(masks, key=lambda pair: (pair[0] == "tm", pair[0])):  # once, and under an input
            refused[name] += int((mask & ~dropped).sum())
            dropped |= mask
        tm[dropped] = np.nan
        return tm, sigma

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
        return self.predict_with_sigma(table)[0]

    def predict_with_sigma(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Tm as from `predict`, and its standard error, both in K.

        The error is the model's `rmse`, except that `anomaly`'s follows the climate and the weather, and `harmonic`'s
        the place. About 90 % of true values lie within 1.645 times it.

        Examples
        --------
        >>> import tmgrid
        >>> tmgrid.load_model("bevis").predict_with_sigma(pd.DataFrame({"ts": [280.0, 15.0]}))[1]
        array([ 4., nan])
        """
        present = tuple(name for name in self.optional_inputs if name in table)
        readings = table_readings(table, self.family.columns + present)
        tm, sigma, refused = np.full(len(table), np.nan), np.full(len(table), np.nan), Counter[str]()
        for station, rows in self._blocks(table):
            if station in self.stations:
                block = {name: values[rows] for name, values in readings.items()}
                tm[rows], sigma[rows] = self._estimate(block, self.stations[station], refused)
            else:
                refused["station"] += len(tm[rows])
        self._report(refused, len(table))
        return tm, np.where(np.isnan(tm), np.nan, sigma)

    def _blocks(self, table: pd.DataFrame) -> Iterable[tuple[Any, Any]]:
        """Rows that share their parameters, with the station that those are kept under."""
        if not self.per_station:
            return [(POOLED, slice(first, first + _BLOCK)) for first in range(0, len(table), _BLOCK)]
        if "station" not in table:
            raise InputError(f"the table has no column station; {self.name} was fitted station by station")
        return table.groupby(table["station"].astype(str)).indices.items()

    def predict_grid(
        self, times: np.ndarray, lat: np.ndarray, lon: np.ndarray, height: np.ndarray, fields: Readings
    ) -> np.ndarray:
        """Tm as float32 (time, lat, lon), from `height` (lat, lon) and `ts`, `es` and `ps` (time, lat, lon)."""
        if self.per_station:
            raise InputError(f"{self.name} was fitted station by station, so it cannot fill a grid")
        nodes = {"lat": np.repeat(lat, len(lon)), "lon": np.tile(lon, len(lat)), "height": height.ravel()}
        nodes |= {name: values.reshape(len(times), height.size) for name, values in fields.items()}
        tm = np.empty((len(times), height.size), np.float32)

        def fill(steps: slice, some: slice) -> Counter[str]:
            block = {name: nodes[name][..., some] for name in self.inputs + self.optional_inputs if name in nodes}
            block = {name: values[steps] if values.ndim == 2 else values for name, values in block.items()}
            refused = Counter[str]()
            tm[steps, some], _ = self._estimate(block | {"time": times[steps, None]}, self.stations[POOLED], refused)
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
