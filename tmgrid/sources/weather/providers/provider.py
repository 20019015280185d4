"""What a build asks of a service that offers ERA5. Times are UTC, as `datetime64[m]`."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from tmgrid.core.origin import Status
from tmgrid.sources.weather.field import Field


@dataclass(frozen=True)
class Horizon:
    """Steps up to `due` should exist, so one that cannot be had is a hole. Later ones, up to `latest`, may."""

    due: np.datetime64
    latest: np.datetime64
    overdue: bool = False  # whether `latest` is far behind the service's usual delay


@dataclass(frozen=True)
class Request:
    """Some steps of one day. With `at_least` FINAL, cached preliminary data do not satisfy it."""

    times: np.ndarray
    at_least: Status = Status.PRELIMINARY
    with_surface: bool = False  # also the 2 m fields, if they can be had


@dataclass(frozen=True)
class Delivery:
    """Checked files in the cache that hold some or all of a request's steps, and why any others could not be had."""

    request: Request
    paths: list[Path] = field(default_factory=list)
    problem: str = ""
    scanned: dict[Path, list[Field]] = field(default_factory=dict)  # what checking a download has found already
    with_surface: np.ndarray = field(default_factory=lambda: np.empty(0, "M8[m]"))  # the steps that have 2 m fields


class Provider(Protocol):
    """Made as `Provider(settings: RemoteWeather, region: Region, cache: Cache)`, without touching the network."""

    attribution: str

    def obstacle(self) -> str:
        """What the user must put right before anything can be downloaded, as far as is known without the network."""

    def horizon(self) -> Horizon:
        """Asks the service, if at all, for metadata only."""

    def now_final(self, times: np.ndarray, *, ask: bool) -> np.ndarray:
        """Which of these preliminary steps have final data by now. Without `ask`, a guess that submits no job."""

    def download_size(self, request: Request) -> int:
        """The bytes that `fetch` would download, estimated without the network; 0 when the cache has them."""

    def cached(self, day: np.datetime64) -> list[Path]:
        """The files that the cache holds for a day, without the network."""

    def is_cached(self, times: np.ndarray) -> np.ndarray:
        """For which steps of one day the cache holds the pressure levels."""

    def fetch(self, requests: Sequence[Request], deadline: float) -> Generator[Delivery]:
        """One delivery per request, roughly in order, downloading a few ahead in the background.

        Past `deadline` (on `time.monotonic`), the rest are delivered at once with a problem. Delivered files
        are safe from eviction until they are released.
        """

    def cancel(self) -> None:
        """From any thread: end `fetch` as if its deadline had passed."""

    def release(self, delivery: Delivery) -> None:
        """The build has finished with these files."""

    def discard_unusable(self, delivery: Delivery, reached: np.ndarray) -> str:
        """After `release`, forget the files whose steps fell short: `reached` is the status that each was built to.

        Only integration shows that finite values are impossible. Returns the problem, if there is one.
        """
