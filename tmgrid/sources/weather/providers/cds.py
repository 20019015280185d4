"""ERA5 from the Copernicus Climate Data Store: a job for each day, in GRIB, as ECMWF advises for operations."""

from __future__ import annotations

import dataclasses
import logging
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tmgrid.core import period
from tmgrid.core.errors import InputError, TryLaterError
from tmgrid.core.origin import Status
from tmgrid.core.period import DAY, day_of
from tmgrid.physics.interpolation import bilinear_corners
from tmgrid.sources import cache
from tmgrid.sources.download import NEVER, Deadline, NotFoundError
from tmgrid.sources.weather.credits import CREDITS
from tmgrid.sources.weather.field import Field
from tmgrid.sources.weather.files import LocalCopy, damage_reported, open_field, scan_file
from tmgrid.sources.weather.levels import ERA5_LEVELS
from tmgrid.sources.weather.providers.cds_account import AccountError, find_account
from tmgrid.sources.weather.providers.holdings import HOUR, STEP, Box, Holdings, hours_of
from tmgrid.sources.weather.providers.provider import Horizon, Request
from tmgrid.sources.weather.providers.remote import USUAL_DELAY, RemoteProvider

if TYPE_CHECKING:
    from tmgrid.sources.weather.providers.cds_jobs import Jobs

log = logging.getLogger(__name__)

VARIABLES = {"t": "temperature", "q": "specific_humidity", "z": "geopotential"}
SURFACE_VARIABLES = {
    "t2m": "2m_temperature",
    "d2m": "2m_dewpoint_temperature",
    "sp": "surface_pressure",
    "zs": "geopotential",
}
LEVELS = sorted(map(int, ERA5_LEVELS))
GRACE = 2 * DAY  # past the usual delay, before an absent day is a hole
FINAL_SOONEST, FINAL_USUALLY = 45 * DAY, 65 * DAY  # after a month's end
PROBE_PATIENCE = 600.0  # seconds, since new days wait meanwhile
SURFACE_PATIENCE = 1800.0
_making_jobs = threading.Lock()


def _request(times: np.ndarray, box: Box, variables: list[str], levels: list[int]) -> dict[str, Any]:
    """For times within one month. The CDS multiplies the days by the hours."""
    texts = np.datetime_as_string(times, "m").tolist()
    parts = {"year": slice(0, 4), "month": slice(5, 7), "day": slice(8, 10), "time": slice(11, 16)}
    return {
        "product_type": ["reanalysis"],
        "variable": variables,
        **{key: sorted({text[part] for text in texts}) for key, part in parts.items()},
        **({"pressure_level": [str(level) for level in levels]} if levels else {}),
        "area": list(box),
        "data_format": "grib",
        "download_format": "unarchived",
    }


def _sound_steps(field: Field, scratch: Path) -> np.ndarray:
    """Which steps have a value at every level and node."""
    box = np.arange(len(field.levels)), slice(0, len(field.lat)), slice(0, len(field.lon))
    copy = LocalCopy(field.path, field.member, scratch)
    with damage_reported(field.name):
        read = open_field(copy.path, field)
        steps = (read(np.array([step]), *box) for step in range(len(field.times)))
        return np.array([(abs(values) < 1e20).all() and not np.isin(values, field.fills).any() for values in steps])


def _checked_status(fields: list[Field], day: np.datetime64, box: Box, variables: dict[str, str]) -> np.ndarray:
    """The status of each hour for which a download has all the variables, whole."""
    status = np.zeros((len(variables), 24), int)
    corners = np.array([box.south, box.north]), np.array([box.west, box.east])
    for row, (kind, name) in zip(status, variables.items()):
        if not any(field.kind == kind for field in fields):
            raise InputError(f"it has no {name}")
        for field in (field for field in fields if field.kind == kind):
            if not (field.is_at_surface or set(LEVELS) <= set(field.levels)):
                raise InputError(f"{name} lacks some of the {len(LEVELS)} levels")
            if np.isnan(bilinear_corners(field.lat, field.lon, *corners).weights).any():
                raise InputError("it does not cover the area")
            good = _sound_steps(field, field.path.parent) & (day_of(field.times) == day)
            np.maximum.at(row, hours_of(field.times[good]), field.status[good])
    if not status.min(axis=0).any():
        raise InputError("it has no whole step of that day")
    return status.min(axis=0)


class Cds(RemoteProvider):
    attribution = CREDITS["era5"]
    _made_jobs: Jobs | None = None

    @property
    def _jobs(self) -> Jobs:
        """Made on first use, so that a run with nothing to download needs no account and no client."""
        from tmgrid.sources.weather.providers.cds_jobs import Jobs

        with _making_jobs:
            self._made_jobs = self._made_jobs or Jobs(find_account(self.settings.url))
        return self._made_jobs

    def obstacle(self) -> str:
        try:
            find_account(self.settings.url)
        except AccountError as error:
            return str(error)
        return ""

    def horizon(self) -> Horizon:
        latest = (period.now() - USUAL_DELAY).astype("M8[h]").astype("M8[m]")
        return Horizon(due=day_of(latest - GRACE) + DAY - HOUR, latest=latest)

    def bytes_per_hour(self) -> int:
        return len(VARIABLES) * len(LEVELS) * (2 * self.box.nodes + 120)  # a GRIB message of 16-bit values

    def _final_days(self, times: np.ndarray) -> np.ndarray:
        """Which days of one month have turned final, from a job for one level at four nodes, one hour a day."""
        last_of_day = times[np.append(np.diff(day_of(times)) > np.timedelta64(0, "m"), True)]
        north, west = self.box.north, self.box.west
        request = _request(last_of_day, Box(north, west, north - STEP, west + STEP), [VARIABLES["t"]], [500])
        with cache.staging() as partial:
            self._jobs.run(f"probe {request}", request, partial, NEVER, PROBE_PATIENCE)
            fields = scan_file(partial, partial.parent)
        final = np.concatenate([field.times[field.status == Status.FINAL] for field in fields])
        return day_of(np.intersect1d(last_of_day, final))

    def now_final(self, times: np.ndarray, *, ask: bool) -> np.ndarray:
        months = times.astype("M8[M]")
        age = period.now() - (months + 1).astype("M8[m]")
        final = np.zeros(len(times), bool)
        for day in np.unique(day_of(times[age >= FINAL_SOONEST])):
            within = day_of(times) == day
            final[within] = self.holdings.status(day)[hours_of(times[within])] == Status.FINAL
        if not ask:
            return final | (age >= FINAL_USUALLY)
        for month in np.unique(months[~final & (age >= FINAL_SOONEST)]):
            try:
                final |= np.isin(day_of(times), self._final_days(np.sort(times[~final & (months == month)])))
            except (TryLaterError, InputError) as error:
                log.warning("Could not learn whether %s is final, so it stays preliminary for now: %s", month, error)
                if not isinstance(error, NotFoundError):
                    break
        return final

    def _keep(self, day: np.datetime64, partial: Path, variables: dict[str, str], holdings: Holdings) -> Path:
        try:
            fields = scan_file(partial, partial.parent)
            status = _checked_status(fields, day, self.box, variables)
        except InputError as error:
            cause = str(error).replace(f"{partial}: ", "")
            raise NotFoundError(f"the CDS sent an unusable file for {day.astype('M8[D]')}: {cause}") from None
        with partial.open("rb") as file:
            suffix = ".grib" if file.read(4) == b"GRIB" else ".nc"
        path = holdings.add(day, partial, status, suffix)
        if not partial.exists():  # or else another run's copy has stayed
            self.scanned[path] = [dataclasses.replace(field, path=path) for field in fields]
        return path

    def _run_job(self, day: np.datetime64, request: dict[str, Any] | None, deadline: Deadline) -> Path:
        with cache.staging() as partial:
            self._jobs.run(f"{day} {self.box}", request, partial, deadline)
            return self._keep(day, partial, VARIABLES, self.holdings)

    def download(self, request: Request, deadline: Deadline) -> Iterator[Path]:
        day = day_of(request.times[0])
        if self._jobs.is_pending(f"{day} {self.box}"):
            with suppress(NotFoundError):  # it failed or expired, so ask afresh
                yield self._run_job(day, None, deadline)
        if len(times := self.lacking(request)):
            yield self._run_job(day, _request(times, self.box, list(VARIABLES.values()), LEVELS), deadline)

    def download_surface(self, times: np.ndarray, deadline: Deadline) -> Iterator[Path]:
        request = _request(times, self.box, list(SURFACE_VARIABLES.values()), [])
        with cache.staging() as partial:
            self._jobs.run(f"surface {request}", request, partial, deadline, SURFACE_PATIENCE)
            yield self._keep(day_of(times[0]), partial, SURFACE_VARIABLES, self.surface)
