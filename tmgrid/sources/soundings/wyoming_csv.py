"""The University of Wyoming's CSV replies, singly or joined into one file."""

import csv
import re
from contextlib import suppress
from datetime import datetime

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.physics.constants import ZERO_CELSIUS
from tmgrid.sources.soundings.profiles import Profiles, nominal_time
from tmgrid.sources.soundings.wyoming_pages import surface_flags

HEADER = re.compile(rb"(?i)pressure_hPa[^\r\n]{0,200}dew point temperature_C")

_NUMBERS = [
    "latitude",
    "longitude",
    "pressure_hpa",
    "geopotential height_m",
    "temperature_c",
    "dew point temperature_c",
]
_TIME = re.compile(r"((?:19|20|21)\d\d)[-/.](\d\d?)[-/.](\d\d?)[ T](\d\d?):(\d\d)(?::[\d.]+)?(?:Z| ?UTC|\+00:?00)?")


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def _launch(cell: str) -> np.datetime64:
    if found := _TIME.fullmatch(cell.strip()):
        with suppress(ValueError):
            year, month, day, hour, minute = map(int, found.groups())
            return np.datetime64(datetime(year, month, day, hour, minute), "m")
    return np.datetime64("NaT", "m")


def _rows(text: bytes) -> list[dict[str, str]]:
    lines = text.decode("utf-8", "replace").splitlines()
    first = next((n for n, line in enumerate(lines) if "pressure_hpa" in line.lower()), 0)
    try:
        header, *rows = csv.reader(lines[first:], delimiter=max(",;\t", key=lines[first].count), skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"is not a sound CSV file ({error})") from None
    names = [name.strip().lower() for name in header]
    if missing := [name for name in ["time", *_NUMBERS] if name not in names]:
        raise InputError(f"line {first + 1}: there is no column {missing[0]!r}")
    # A row with more or fewer cells is cut or shifted, so none of its values can be trusted.
    return [dict(zip(names, row)) for row in rows if len(row) == len(names)]


def parse(text: bytes) -> list[Profiles]:
    rows = [row for row in _rows(text) if 0 < _number(row["pressure_hpa"]) < 2000]
    launches = {cell: _launch(cell) for cell in {row["time"] for row in rows}}
    if not rows:
        return []
    if all(map(np.isnat, launches.values())):
        raise InputError(f"the time {rows[0]['time'][:40]!r} is not in UTC with the year first, as 2020-01-31 23:15:00")
    rows = [row for row in rows if not np.isnat(launches[row["time"]])]
    launch = np.array([launches[row["time"]] for row in rows])
    lat, lon, pressure, height, temperature, dew_point = np.array([[_number(r[n]) for r in rows] for n in _NUMBERS])
    # In a high-resolution sounding the time and place drift from row to row.
    moved = (np.diff(launch) != np.timedelta64(0, "m")) | (lon[1:] != lon[:-1])
    begins = (abs(np.diff(launch)) >= np.timedelta64(1, "h")) | (moved & (np.diff(pressure) > 300))
    starts = np.flatnonzero([True, *begins])
    each = zip(np.split(pressure, starts[1:]), np.split(temperature, starts[1:]))
    profiles = Profiles(
        station=np.full(len(starts), "", object),
        time=nominal_time(launch[starts]),
        lat=lat[starts],
        lon=lon[starts],
        elevation=np.full(len(starts), np.nan),
        count=np.diff(starts, append=len(rows)),
        surface=np.concatenate([surface_flags(*levels) for levels in each]),
        pressure=pressure,
        height=height,
        temperature=temperature + ZERO_CELSIUS,
        dew_point=dew_point + ZERO_CELSIUS,
        relative_humidity=np.full(len(rows), np.nan),
    )
    return [profiles]
