"""ERA5 from Google's ARCO-ERA5, which needs no login. Each hour comes as the whole globe, and is cropped."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import xarray as xr

from tmgrid.core import period
from tmgrid.core.errors import InputError
from tmgrid.core.origin import Status
from tmgrid.core.period import DAY, day_of
from tmgrid.sources import cache
from tmgrid.sources.download import Deadline, NotFoundError, service_url
from tmgrid.sources.weather.credits import CREDITS
from tmgrid.sources.weather.providers.arco_store import ArcoStore
from tmgrid.sources.weather.providers.holdings import HOUR, Crop, Holdings, hours_of
from tmgrid.sources.weather.providers.provider import Horizon, Request
from tmgrid.sources.weather.providers.remote import USUAL_DELAY, RemoteProvider
from tmgrid.storage.netcdf import write_netcdf

URL = "https://storage.googleapis.com/gcp-public-data-arco-era5/ar/full_37-1h-0p25deg-chunk-1.zarr-v3"
UNITS = {"temperature": "K", "specific_humidity": "kg kg-1", "geopotential": "m2 s-2"}
SURFACE_UNITS = {
    "2m_temperature": "K",
    "2m_dewpoint_temperature": "K",
    "surface_pressure": "Pa",
    "geopotential_at_surface": "m2 s-2",
}
_SHORT_NAMES = {"2m_temperature": "t2m", "2m_dewpoint_temperature": "d2m"}  # NetCDF tools want a letter first
PACKED_SHARE = 2 / 3  # of a chunk's size; a guess
_HOLE_DAYS = 4  # the search for data past the advertised end stops after so many empty days


class Arco(RemoteProvider):
    attribution = f"{CREDITS['era5']} By way of ARCO-ERA5 (Carver and Merose 2023)."
    _hour_bytes = 3 * 37 * 721 * 1440 * 4

    @cached_property
    def _store(self) -> ArcoStore:
        return ArcoStore(service_url("arco", URL, self.settings.url))

    def _last_hour(self, attribute: str) -> np.datetime64:
        text = str(self._store.entry(".zattrs", attribute))
        try:
            return np.datetime64(text[:10], "m") + DAY - HOUR
        except ValueError:
            raise InputError(f"ARCO-ERA5's {attribute} is not a date: {text!r}") from None

    def horizon(self) -> Horizon:
        """The store's attributes have lagged behind its data, so the days after their end are looked at too."""
        limit = day_of(period.now() - USUAL_DELAY) + DAY - HOUR
        due = latest = min(max(map(self._last_hour, ["valid_time_stop", "valid_time_stop_era5t"])), limit)
        self._hour_bytes = sum(map(self._store.chunk_bytes, UNITS))
        day = latest + HOUR
        while day < min(limit, latest + _HOLE_DAYS * DAY):
            if self._store.has_hour("temperature", day):
                latest = day + DAY - HOUR
            day += DAY
        return Horizon(due=min(due, limit - DAY), latest=latest, overdue=bool(limit - latest > 7 * DAY))

    def now_final(self, times: np.ndarray, *, ask: bool) -> np.ndarray:
        """The data do not say what they are, so while the attribute lags, final data count as preliminary."""
        return times <= self._last_hour("valid_time_stop")

    def bytes_per_hour(self) -> int:
        return int(self._hour_bytes * PACKED_SHARE)

    @cached_property
    def _crop(self) -> Crop:
        _, lat, lon = self._store.axes
        return self.box.crop(lat, lon)

    def _cropped_hour(
        self, names: Iterable[str], time: np.datetime64, deadline: Deadline
    ) -> dict[str, np.ndarray] | None:
        """None if any of the region is unwritten or NaN. What that leaves is not downloaded."""
        rows, columns = self._crop.rows, self._crop.columns
        fields = {}
        for name in names:
            globe = self._store.hour(name, time, deadline)
            if globe is None:
                return None
            fields[name] = globe[..., rows[:, None], columns].astype(np.float32, copy=False)
            if not np.isfinite(fields[name]).all():
                return None
        return fields

    def _save(self, holdings: Holdings, time: np.datetime64, fields: dict[str, np.ndarray], final: bool) -> Path:
        levels, lat, lon = self._store.axes[0], self._crop.lat, self._crop.lon
        units, axes = UNITS | SURFACE_UNITS, ("level", "latitude", "longitude")
        dataset = xr.Dataset(
            {
                name: (("time", *axes[-values.ndim :]), values[None], {"units": units[name]})
                for name, values in fields.items()
            },
            {
                "time": [time.astype("M8[ns]")],
                "level": ("level", levels, {"units": "hPa"}),
                "latitude": ("latitude", lat, {"units": "degrees_north"}),
                "longitude": ("longitude", lon, {"units": "degrees_east"}),
                "expver": ("time", np.array([1 if final else 5], np.int32)),
            },
            {"source": "ERA5, cropped from ARCO-ERA5"},
        )
        for name in fields:
            chunks = (1, 1, len(lat), len(lon))[-dataset[name].ndim :]
            dataset[name].encoding = {"zlib": True, "complevel": 1, "chunksizes": chunks}
        dataset = dataset.rename({name: short for name, short in _SHORT_NAMES.items() if name in fields})
        status = np.zeros(24, int)
        status[hours_of(time)] = Status.FINAL if final else Status.PRELIMINARY
        with cache.staging(".nc") as partial:
            write_netcdf(dataset, partial)
            return holdings.add(time, partial, status, ".nc")

    def download(self, request: Request, deadline: Deadline) -> Iterator[Path]:
        times = self.lacking(request)
        for time, final in zip(times, self.now_final(times, ask=True)):
            worth_it = final or not self.holdings.status(time)[hours_of(time)]
            if worth_it and (fields := self._cropped_hour(UNITS, time, deadline)):
                yield self._save(self.holdings, time, fields, final)

    def download_surface(self, times: np.ndarray, deadline: Deadline) -> Iterator[Path]:
        for time, final in zip(times, self.now_final(times, ask=True)):
            if not (fields := self._cropped_hour(SURFACE_UNITS, time, deadline)):
                raise NotFoundError(f"arco has none for {time}")
            yield self._save(self.surface, time, fields, final)
