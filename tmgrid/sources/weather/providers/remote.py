"""What the ERA5 providers share: asking only for what the cache lacks, and downloading ahead of the build."""

import logging
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np

from tmgrid.core.errors import TmgridError, TryLaterError
from tmgrid.core.grid import Region
from tmgrid.core.origin import Status
from tmgrid.core.period import day_of
from tmgrid.core.source_recipe import Cache, RemoteWeather
from tmgrid.sources import cache
from tmgrid.sources.download import Deadline, NotFoundError
from tmgrid.sources.weather.field import Field
from tmgrid.sources.weather.providers.holdings import HOUR, Box, Holdings, hours_of
from tmgrid.sources.weather.providers.provider import Delivery, Request

log = logging.getLogger(__name__)

AHEAD = 2  # days being fetched while the build works on another
PATIENCE = 3  # days in a row on which the service itself fails, before the rest are left to the next run
USUAL_DELAY = np.timedelta64(5, "D")


class RemoteProvider(ABC):
    """A subclass adds `attribution`, `horizon`, `now_final` and the abstract methods."""

    def __init__(self, settings: RemoteWeather, region: Region, cache: Cache) -> None:
        self.settings, self.box = settings, Box.around(region)
        self.holdings = Holdings(settings.source, self.box)
        self.surface = Holdings(f"{settings.source}-2m", self.box, shared_with=self.holdings)
        self._surface_failures = 0
        self._max_size, self._untrimmed = cache.max_size, 0
        self.scanned: dict[Path, list[Field]] = {}  # of new downloads, until they are delivered
        self._failures: list[str] = []
        self._stop = Deadline(0)

    @abstractmethod
    def bytes_per_hour(self) -> int:
        """Downloaded, roughly."""

    @abstractmethod
    def download(self, request: Request, deadline: Deadline) -> Iterator[Path]:
        """Add what the service has of `self.lacking(request)` to the holdings, giving each file as it arrives.

        Raises `NotFoundError` to say why data are absent, and `TryLaterError` when the service fails.
        """

    @abstractmethod
    def download_surface(self, times: np.ndarray, deadline: Deadline) -> Iterator[Path]:
        """Likewise, add the 2 m fields of some steps of one day to `self.surface`."""

    def obstacle(self) -> str:
        return ""

    def lacking(self, request: Request) -> np.ndarray:
        """The request's whole hours that the cache cannot satisfy."""
        times = request.times[request.times == request.times.astype("M8[h]")]
        return times[self.holdings.status(times[0])[hours_of(times)] < request.at_least] if len(times) else times

    def download_size(self, request: Request) -> int:
        return len(self.lacking(request)) * self.bytes_per_hour()

    def cached(self, day: np.datetime64) -> list[Path]:
        levels = self.holdings.best(day, np.arange(24))
        return levels + self.surface.best(day, np.arange(24)) if levels else []

    def is_cached(self, times: np.ndarray) -> np.ndarray:
        return self.holdings.status(times[0])[hours_of(times)] > 0

    def _try_download(self, request: Request, deadline: Deadline, held: list[Path]) -> str:
        if deadline.passed:
            return "the run reached its deadline"
        if len(self._failures) >= PATIENCE:
            return self._failures[-1]
        try:
            for path in self.download(request, deadline):
                held.append(path)
        except NotFoundError as error:
            self._failures = []
            return str(error)
        except TryLaterError as error:
            self._failures.append(str(error))
            return str(error)
        self._failures = []
        return ""

    def _has_surface(self, times: np.ndarray) -> np.ndarray:
        """For which steps the cache has 2 m fields that are as good as its pressure levels."""
        levels, surface = (each.status(times[0])[hours_of(times)] for each in (self.holdings, self.surface))
        return surface >= np.maximum(levels, Status.PRELIMINARY)

    def _surface_files(self, times: np.ndarray, deadline: Deadline) -> list[Path]:
        """Their absence never holds Tm back, and a later run asks for them again."""
        lacking, added = times[self.is_cached(times) & ~self._has_surface(times)], []
        try:
            if len(lacking) and self._surface_failures < PATIENCE and not deadline.passed:
                for path in self.download_surface(lacking, deadline):
                    added.append(path)
                self._surface_failures = 0
        except TmgridError as error:
            log.warning("The 2 m fields of %s are left for a later run: %s", times[0].astype("M8[D]"), error)
            self._surface_failures += 1 if isinstance(error, NotFoundError) else PATIENCE
        paths = self.holdings.use(self.surface.best(times[0], hours_of(times)))
        self.holdings.release(added)
        return paths

    def _deliver(self, request: Request, deadline: Deadline) -> Delivery:
        if not len(request.times):
            return Delivery(request)
        day, hours = day_of(request.times[0]), hours_of(request.times)
        held = self.holdings.use(self.holdings.best(day, hours))
        try:
            problem = self._try_download(request, deadline, held) if len(self.lacking(request)) else ""
            paths = self.holdings.use(self.holdings.best(day, hours))
        finally:
            self.holdings.release(held)
        absent = request.times[
            (self.holdings.status(day)[hours] == Status.MISSING) | (day + hours * HOUR != request.times)
        ]
        if len(absent) and not problem:
            more = f" and {len(absent) - 1} more steps" if len(absent) > 1 else ""
            problem = f"{self.settings.source} has no data for {absent[0]}{more}"
        with_surface = request.times[:0]
        if paths and request.with_surface:
            paths += self._surface_files(request.times, deadline)
            with_surface = request.times[self._has_surface(request.times)]
        scanned = {path: self.scanned.pop(path) for path in paths if path in self.scanned}
        return Delivery(request, paths, problem, scanned, with_surface)

    def fetch(self, requests: Sequence[Request], deadline: float) -> Generator[Delivery]:
        stop = self._stop = Deadline(deadline)
        waiting, self._failures, self._surface_failures = iter(requests), [], 0
        with ThreadPoolExecutor(AHEAD, "tmgrid-download") as pool:
            started = (pool.submit(self._deliver, request, stop) for request in waiting)
            running = deque(islice(started, AHEAD))
            try:
                while running:
                    delivery = running[0].result()
                    running.popleft()
                    running.extend(islice(started, 1))
                    yield delivery
            finally:
                stop.cancel()
                for unwanted in running:
                    if not unwanted.exception():
                        self.holdings.release(unwanted.result().paths)

    def cancel(self) -> None:
        self._stop.cancel()

    def release(self, delivery: Delivery) -> None:
        self._untrimmed += sum(path.stat().st_size for path in delivery.paths if path.exists())
        self.holdings.release(delivery.paths)
        if delivery.paths:
            for holdings in self.holdings, self.surface:
                holdings.drop_superseded(delivery.request.times[0])
        if self._untrimmed > self._max_size / 100:  # trimming looks at every file, so not for each small day
            self._untrimmed = 0
            cache.trim(self._max_size)

    def discard_unusable(self, delivery: Delivery, reached: np.ndarray) -> str:
        times = delivery.request.times
        files = self.holdings.files(times[0])
        short = {path: files[path][hours_of(times)] > reached for path in delivery.paths if path in files}
        if not (unusable := [path for path, steps in short.items() if steps.any()]):
            return ""
        cache.discard(unusable)
        first = times[short[unusable[0]]][0]
        return f"the download of {first} from {self.settings.source} is unusable; the next run will ask for it again"
