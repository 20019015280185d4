"""Series at the stations for a sample of the last year that NGL has, so that a new product knows every season.

The sample's weather passes through the cache, and is integrated at the stations only. It enters no store or export.
"""

import logging
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tmgrid.accuracy.pairs import days_of
from tmgrid.accuracy.workspace import Workspace
from tmgrid.core.errors import DamagedProductError
from tmgrid.core.sizes import counted, size_text
from tmgrid.integration.overlap import integrate_best
from tmgrid.integration.targets import Targets
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.sources.weather.file_cubes import open_cubes
from tmgrid.sources.weather.files import WeatherFile
from tmgrid.sources.weather.providers.provider import Delivery, Provider, Request
from tmgrid.storage import series
from tmgrid.storage.files import atomic_path
from tmgrid.storage.metadata import product_attrs
from tmgrid.storage.records import digest

log = logging.getLogger(__name__)
_HOURS = np.array([0, 6, 12, 18], "m8[h]")
_MONTH_ORDER = np.array([0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11])  # so that the first four have every season
_LONGEST_TURN = 2 * 3600  # s in one run, for which it holds the product's lock


class Downloads(NamedTuple):
    """A run's source of ERA5, and the bytes that it may still download."""

    provider: Provider
    allowance: int


def sample_hours(month: np.datetime64) -> np.ndarray:
    """(day, step): four hours of every second day, an hour later each time, so that a month has all 24."""
    days = days_of(month)[::2]
    shifts = (np.arange(len(days)) % 6).astype("m8[h]")
    return (days + shifts)[:, None] + _HOURS


class EarlierYear:
    def __init__(self, workspace: Workspace) -> None:
        name = f"earlier-year-{digest(workspace.recipe.constants, str(workspace.recipe.region))}"
        self._workspace, self._state_name, self.folder = workspace, f"{name}/months", workspace.folder / name
        self._state = workspace.read(self._state_name) if workspace.needs_earlier_year else {"months": []}

    @property
    def is_chosen(self) -> bool:
        return "months" in self._state

    @property
    def months(self) -> np.ndarray:
        """In the order in which they are fetched."""
        return np.array(self._state.get("months", []), "M8[M]")

    def _is_in_product(self, month: np.datetime64, stations: pd.DataFrame) -> bool:
        days = days_of(month)
        status = series.read_series(self._workspace.recipe.layout.stations, stations, days)["status"]
        held = status["time"].values[(status > 0).mean("station") > 0.5]
        return len(np.unique(held.astype("M8[D]"))) == len(days)

    def choose(self, year: int, stations: pd.DataFrame) -> None:
        """Once and for all. The months that the product has whole need no sample."""
        months = np.datetime64(f"{year}-01") + _MONTH_ORDER
        self._state = {"months": [str(month) for month in months if not self._is_in_product(month, stations)]}
        self._workspace.write(self._state_name, self._state)

    def _path(self, request: Request) -> Path:
        return self.folder / series.series_name(request.times[0])

    def lacking(self) -> list[Request]:
        requests = [Request(hours) for month in self.months for hours in sample_hours(month)]
        return [request for request in requests if not self._path(request).exists()]

    def discard_damaged(self) -> None:
        """Those days are then lacking, and fetched again."""
        for path in self.folder.glob("*/*.nc"):
            try:
                series.read_file(path)
            except DamagedProductError:
                path.unlink()

    def _keep(self, delivery: Delivery, provider: Provider, targets: Targets) -> str:
        """Integrate a day and write it if it is whole. Returns the problem, if there is one."""
        workspace, times = self._workspace, delivery.request.times
        try:
            files = [WeatherFile(path, workspace.scratch, delivery.scanned.get(path)) for path in delivery.paths]
            cubes, _ = open_cubes(files, times, near=targets.axes)
            day = series.as_series(targets.select(integrate_best(cubes, targets).values, "stations"), times)
        finally:
            provider.release(delivery)
        reached = day["status"].max("station").values
        if not reached.all():
            unusable = provider.discard_unusable(delivery, reached)
            return delivery.problem or unusable or f"the weather of {times[0]} gives no values at the stations"
        with atomic_path(self._path(delivery.request), workspace.scratch) as partial:
            title = "A sample of ERA5 at GNSS stations"
            series.write_file(day, partial, product_attrs(workspace.recipe, title, [provider.attribution]))
        return ""

    def fetch(self, stations: pd.DataFrame, downloads: Downloads, deadline: float) -> list[str]:
        """Add the days that the allowance and half of the time that is left permit. Returns what went wrong."""
        provider, lacking = downloads.provider, self.lacking()
        totals = np.cumsum([provider.download_size(request) for request in lacking])
        requests = [request for request, total in zip(lacking, totals) if total <= downloads.allowance]
        if not requests or stations.empty:
            return []
        size = size_text(totals[len(requests) - 1])
        log.info("accuracy: sampling %s of %s; about %s", counted(len(requests), "day"), str(self.months[0])[:4], size)
        now, problems = time.monotonic(), []
        end_of_turn = now + min((deadline - now) / 2, _LONGEST_TURN)
        targets = Targets(
            {"stations": series.station_heights(stations)}, REFRACTIVITY[self._workspace.recipe.constants]
        )
        with closing(provider.fetch(requests, end_of_turn)) as deliveries:
            for delivery in deliveries:
                problem = self._keep(delivery, provider, targets) if delivery.paths else delivery.problem
                if problem and time.monotonic() < end_of_turn:
                    problems.append(f"accuracy: {problem}")
        return list(dict.fromkeys(problems))
