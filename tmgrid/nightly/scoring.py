"""Scoring a day's forecasts when ERA5 replaces them.

By then a step holds only its shortest lead. So a forecast that a newer run replaces waits in a small file, at the
nodes where forecasts are scored, and every lead gets its score.
"""

import io
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from tmgrid.core.errors import DamagedProductError
from tmgrid.core.origin import Status, rank, rank_of
from tmgrid.core.period import DAY
from tmgrid.storage.committed import damage_named
from tmgrid.storage.forecast_errors import SCORED, Sums, with_step
from tmgrid.storage.records import RECORDS
from tmgrid.storage.store import Store, Window

_WAITING = f"{RECORDS}/forecasts"
_MOST_NODES = 500
_LONGEST_WAIT = 15 * DAY  # ERA5 is five days behind


class _Forecast(NamedTuple):
    time: np.datetime64
    lead: float
    weather_model: int
    values: np.ndarray  # (scored quantity, node)


@lru_cache
def _nodes(shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    count = shape[0] * shape[1]
    return np.unravel_index(np.random.default_rng(0).choice(count, min(count, _MOST_NODES), replace=False), shape)


def _read(path: Path) -> list[_Forecast]:
    """A file that is absent or damaged only costs some scores."""
    try:
        with damage_named(str(path)), np.load(path) as file:
            forecasts = [_Forecast(*row) for row in zip(*(file[field] for field in _Forecast._fields))]
    except DamagedProductError:
        return []
    return forecasts


class DayScorer:
    """For the new steps of a day, all of which are to replace what the store holds."""

    def __init__(self, store: Store, day: np.datetime64, new: xr.DataArray) -> None:
        self._store, self._day, self._name = store, day, f"{_WAITING}/{day.astype('M8[D]')}.npz"
        times = new["time"].values.astype("M8[m]")
        ends_forecast = (store.status_at(times) == Status.FORECAST) & (rank_of(new) > store.rank_at(times))
        self._replaced = times[ends_forecast]
        self._settled = times[ends_forecast & (rank_of(new) >= rank(Status.PRELIMINARY))]  # by no operational analysis
        self._slots = store.axis.slot_times(day)
        self._truth = np.empty((len(self._slots), len(SCORED), len(_nodes(store.height.shape)[0])), np.float32)

    def see(self, window: Window, values: dict[str, np.ndarray]) -> None:
        """Take note of the day's new values in one window."""
        rows, columns = _nodes(self._store.height.shape)
        inside = window.holds(rows, columns)
        rows, columns = rows[inside] - window.lat.start, columns[inside] - window.lon.start
        for number, name in enumerate(SCORED if len(self._settled) else ()):
            self._truth[:, number, inside] = values[name][:, rows, columns]

    def _outgoing(self) -> list[_Forecast]:
        store, origin = self._store, self._store.origin_at(self._replaced)
        stored = np.stack([store.read_nodes(name, self._day, *_nodes(store.height.shape)) for name in SCORED], axis=1)
        values = stored[self._slots.searchsorted(self._replaced)]
        return [_Forecast(*row) for row in zip(self._replaced, origin["lead"], origin["weather_model"], values)]

    def finish(self, sums: Sums) -> tuple[Sums, list[tuple[str, bytes]]]:
        """The day's sums as they will be, and the files to commit in the grid's folder."""
        if not len(self._replaced):
            return sums, []
        waiting = []
        for forecast in _read(self._store.path.parent / self._name) + self._outgoing():
            if forecast.time in self._settled:
                differences = forecast.values - self._truth[self._slots.searchsorted(forecast.time)]
                sums = with_step(sums, forecast.weather_model, forecast.lead, differences)
            else:
                waiting.append(forecast)
        content = io.BytesIO()
        np.savez(content, **{field: [getattr(each, field) for each in waiting] for field in _Forecast._fields})  # type: ignore[arg-type]
        return sums, [(self._name, content.getvalue())]


def remove_spent_forecasts(store: Store) -> None:
    """Those of days that hold no forecast any more, or that ERA5 has not come for."""
    for path in (store.path.parent / _WAITING).glob("*.npz"):
        day = np.datetime64(path.stem, "m")
        if Status.FORECAST not in store.status[store.day_slice(day)] or day < store.latest() - _LONGEST_WAIT:
            path.unlink()
