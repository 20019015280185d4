"""The University of Wyoming's CSV replies, singly or joined into one file."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.sources.soundings.profiles import Profiles, nominal_time

HEADER = re.compile(rb"(?i)dew[ _]point[ _]temperature[ _]C")

_COLUMNS = ["time", "latitude", "longitude", "pressure_hPa", "geopotential height_m", "temperature_C"]
_COLUMNS += ["dew point temperature_C"]
_TIME = re.compile(r"((?:19|20|21)\d\d)[-/.](\d\d?)[-/.](\d\d?)[ T](\d\d?):(\d\d)(?::[\d.]+)?(?:Z| ?UTC|\+00:?00)?")


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        if re.fullmatch(r"\([\d.,]+\)|[\d.,]+-", cell.strip()):  # skipping these would drop every level below 0 C
            raise InputError(f"the number {cell[:40]!r} needs its minus sign in front") from None
        return np.nan


def _launch(cell: str) -> np.datetime64:
    if found := _TIME.fullmatch(cell.strip()):
        with suppress(ValueError):
            year, month, day, hour, minute = map(int, found.groups())
            return np.datetime64(datetime(year, month, day, hour, minute), "m")
    return np.datetime64("NaT", "m")


def _numbers(cells: Sequence[str]) -> np.ndarray:
    try:
        values = np.array(cells, float)
    except ValueError:
        values = np.array([_number(cell) for cell in cells])
    return np.where(abs(values) < 1e6, values, np.nan)


def _plain(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


def _columns(text: bytes) -> list[list[str]]:
    lines = text.decode("utf-8", "replace").splitlines()
    first = next((n for n, line in enumerate(lines) if HEADER.search(line.encode())), 0)
    try:
        header, *rows = csv.reader(lines[first:], delimiter=max(",;\t", key=lines[first].count), skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"is not a sound CSV file ({error})") from None
    names = [_plain(name) for name in header]
    if missing := [name for name in _COLUMNS if _plain(name) not in names]:
        raise InputError(f"line {first + 1}: there is no column {missing[0]!r}")
    # A row with more or fewer cells is cut or shifted, so none of its values can be trusted.
    rows = [row for row in rows if len(row) == len(names)]
    return [[row[index] for row in rows] for index in (names.index(_plain(name)) for name in _COLUMNS)]


def _first_known(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.array([part[np.isfinite(part).argmax()] for part in np.split(values, starts[1:])])


def parse(text: bytes) -> list[Profiles]:
    times, *cells = _columns(text)
    values = np.array([_numbers(column) for column in cells])
    index_of = {cell: index for index, cell in enumerate(dict.fromkeys(times))}
    launch = np.array([_launch(cell) for cell in index_of], "M8[m]")[[index_of[cell] for cell in times]]
    is_level = values[2] > 0
    if not is_level.any():
        return []
    if not (dated := is_level & ~np.isnat(launch)).any():
        example = times[is_level.argmax()][:40]
        raise InputError(f"the time {example!r} is not in UTC with the year first, as 2020-01-31 23:15:00")
    launch, (lat, lon, pressure, height, temperature, dew_point) = launch[dated], values[:, dated]
    # In a high-resolution sounding the time and place drift from row to row.
    moved = (np.diff(launch) != np.timedelta64(0, "m")) | (lon[1:] != lon[:-1])
    begins = (abs(np.diff(launch)) >= np.timedelta64(1, "h")) | (moved & (np.diff(pressure) > 300))
    starts = np.flatnonzero(np.append(True, begins))
    profiles = Profiles.from_celsius(
        station=np.full(len(starts), "", object),
        time=nominal_time(launch[starts]),
        lat=_first_known(lat, starts),
        lon=_first_known(lon, starts),
        elevation=np.full(len(starts), np.nan),
        count=np.diff(starts, append=len(launch)),
        pressure=pressure,
        height=height,
        temperature=temperature,
        dew_point=dew_point,
    )
    return [profiles]
