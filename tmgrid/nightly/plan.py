"""A plan is what the recipe wants, less what the stores and their records hold."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tmgrid.core.origin import rank
from tmgrid.core.period import DAY, Period, day_of
from tmgrid.core.time_axis import distinct
from tmgrid.core.variables import QUANTITIES
from tmgrid.sources.weather.catalogue import FileDay
from tmgrid.sources.weather.providers.holdings import HOUR
from tmgrid.sources.weather.providers.provider import Request
from tmgrid.storage.records import DayRecord, Records
from tmgrid.storage.store import Store

MOST_DAYS_IN_JOB = 31
_BEFORE_ALL = np.datetime64("1800-01-01T00:00")


def no_times() -> np.ndarray:
    return np.empty(0, "M8[m]")


@dataclass
class DayPlan:
    """The steps of a day to integrate, from files at hand or from a request. With none, models are filled in."""

    day: np.datetime64
    times: np.ndarray = field(default_factory=no_times)
    files: list[FileDay] = field(default_factory=list)
    request: Request | None = None
    with_surface: np.ndarray = field(default_factory=no_times)  # the steps whose 2 m fields a provider delivered
    only_for_surface: bool = False  # without those, there is nothing to do
    is_forecast: bool = False  # its files are of a downloaded run


@dataclass
class Plan:
    step: np.timedelta64 = DAY
    first: np.datetime64 | None = None  # the first step that the source offers in the period
    days: list[DayPlan] = field(default_factory=list)  # newest first
    expected: np.ndarray = field(default_factory=no_times)  # steps that are holes unless they get data
    download: int = 0  # bytes
    credit: str = ""
    problems: list[str] = field(default_factory=list)  # that a later run may not have
    errors: list[str] = field(default_factory=list)
    refusal: str = ""  # why the plan may not be carried out
    notes: dict[str, Any] = field(default_factory=dict)  # for the next plan
    weather_end: np.datetime64 = _BEFORE_ALL  # later steps cannot have weather yet
    forecast_times: np.ndarray = field(default_factory=no_times)  # those of the later steps that are to be built
    forecast_download: int = 0  # bytes

    def limited_to(self, days: np.ndarray) -> "Plan":
        """Only these days, which the stores have room for already."""
        return Plan(
            self.step, days=[day for day in self.days if day.day in days], credit=self.credit, refusal=self.refusal
        )


@dataclass(frozen=True)
class Built:
    """What the output holds already. A grid that has no store yet has None."""

    stores: Sequence[Store | None]
    station_records: Records
    stations: str  # a digest of the stations' places; empty when the recipe has none
    notes: dict[str, Any]

    @property
    def any_store(self) -> Store | None:
        return min(filter(None, self.stores), key=lambda store: store.axis.first, default=None)

    def status_at(self, times: np.ndarray) -> np.ndarray:
        """The worst over the grids."""
        status = np.array([store.status_at(times) if store else np.zeros(len(times), int) for store in self.stores])
        return status[rank(status).argmin(axis=0), np.arange(len(times))]

    def lost_steps(self) -> np.ndarray:
        """Those that damage has made missing. They are wanted again, whatever the recipe's period."""
        return distinct(*(store.lost_steps() for store in self.stores if store))

    def records(self, day: np.datetime64) -> list[DayRecord]:
        """A day's, for each grid and for the stations."""
        of_grids: list[DayRecord] = [store.records.day(day) if store else {} for store in self.stores]
        return [*of_grids, self.station_records.day(day)] if self.stations else of_grids

    def is_incomplete(self, day: np.datetime64) -> bool:
        """Whether a grid, station or quantity has been added since the day was integrated."""
        lacks_quantities = any(QUANTITIES.keys() - record.get("quantities", []) for record in self.records(day))
        return lacks_quantities or self.lacks_stations(day)

    def lacks_stations(self, day: np.datetime64) -> bool:
        return bool(self.stations) and self.station_records.day(day).get("stations") != self.stations


def made_good_since(period: Period, start: np.datetime64, built: Built, plan: Plan) -> np.datetime64:
    """In a window that moves, holes and outages are made good back to the first night's start."""
    if not period.nightly:
        return start
    if built.any_store and built.notes.get("window") == str(period.start):
        start = min(start, np.datetime64(built.notes["rolling_since"]))
    plan.notes |= {"window": str(period.start), "rolling_since": str(start)}
    return start


def hourly_phase(period: Period, start: np.datetime64) -> np.datetime64:
    """Steps count from midnight, or from the first whole hour of a start that has a time of day."""
    return start + (day_of(start) - start) % HOUR if isinstance(period.start, dt.datetime) else day_of(start)


@dataclass
class Outcome:
    """What came of a plan."""

    changed: set[np.datetime64] = field(default_factory=set)  # days
    fetch_problems: dict[np.datetime64, str] = field(default_factory=dict)  # by day
    problems: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
