"""How a forecasting centre publishes its runs: a GRIB file for each step, with an index of its messages."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tmgrid.core.origin import WeatherModel

BETWEEN_RUNS = np.timedelta64(360, "m")
LONGEST_LEAD = 144  # hours
THREE_HOURS = 3  # every run has these steps


class Step(NamedTuple):
    run: np.datetime64  # when it starts
    lead: int  # hours

    @property
    def time(self) -> np.datetime64:
        return self.run + np.timedelta64(60 * self.lead, "m")

    def __str__(self) -> str:
        return f"hour {self.lead} of the run of {self.run}"


class Message(NamedTuple):
    name: str  # ecCodes' short name
    level: int = 0  # hPa; 0 for any that is not on a pressure level

    def __str__(self) -> str:
        return f"{self.name} at {self.level} hPa" if self.level else self.name


class Span(NamedTuple):
    start: int  # bytes
    stop: int | None  # None at the end of the file


class Address(NamedTuple):
    """Below a mirror's root."""

    grib: str
    idx: str


@dataclass(frozen=True)
class Centre:
    model: WeatherModel
    mirrors: tuple[str, ...]
    delay: int  # hours from a run's start until it is usually whole
    step_bytes: int  # of the messages that we take, roughly
    levels: tuple[int, ...]  # hPa; a step must have them all
    at_surface: tuple[Message, ...]  # taken if they are there
    addresses: Callable[[Step], list[Address]]  # where a step may be
    parse_index: Callable[[str], dict[Message, Span]]  # raises ValueError
    later_levels: tuple[int, ...] = ()  # hPa; taken from the runs that have them


def latest_start(time: Any) -> Any:
    """The start of the last run that can cover a time, or each of an array of them."""
    return time - (time - np.datetime64(0, "m")) % BETWEEN_RUNS


def leads_around(hour: float, spacing: int) -> set[int]:
    """The multiple of `spacing` that an hour of a run is on, or the two that it lies between."""
    return {spacing * math.floor(hour / spacing), spacing * math.ceil(hour / spacing)}
