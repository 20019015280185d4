"""The sounding files and the station list of the Integrated Global Radiosonde Archive, version 2."""

import re

import numpy as np
import pandas as pd

from tmgrid.physics.constants import ZERO_CELSIUS
from tmgrid.sources.soundings.fixed_width import find_lines, read_numbers
from tmgrid.sources.soundings.profiles import Profiles, nominal_time

# Columns 37 to 71 tell these headers from those of IGRA's derived-parameter files.
HEADER = re.compile(rb"#\w{11} \d{4} [ \d]\d [ \d]\d [ \d]\d [ \d]{4} [ \d]{4} .{8} .{8} [ \d-]{7} [ \d-]{8}")
STATION_ROW = re.compile(rb"[A-Z]{2}\w{9} [ \d-]{3}\.\d{4} [ \d-]{4}\.\d{4} [ \d-]{4}\.\d ")

# Year, month, day, nominal hour, launch hour, launch minute, latitude, longitude
_HEADER_COLUMNS = [(14, 17), (19, 20), (22, 23), (25, 26), (28, 29), (30, 31), (56, 62), (64, 71)]
# Subtype, pressure, height, temperature, relative humidity, dew-point depression
_LEVEL_COLUMNS = [(2, 2), (10, 15), (17, 21), (23, 27), (29, 33), (35, 39)]
_LIST_COLUMNS = {"lat": (13, 20), "lon": (22, 30), "height": (32, 37), "first_year": (73, 76), "last_year": (78, 81)}


def _minutes(count: np.ndarray) -> np.ndarray:
    return count.astype("m8[m]")  # NaN becomes NaT


def _times(
    year: np.ndarray, month: np.ndarray, day: np.ndarray, hour: np.ndarray, launch_hour: np.ndarray, minute: np.ndarray
) -> np.ndarray:
    months = np.datetime64("1970-01") + ((year - 1970) * 12 + month - 1).astype("m8[M]")
    midnight = months.astype("M8[m]") + _minutes((day - 1) * 1440)
    launch = midnight + _minutes(launch_hour * 60 + np.where(minute < 60, minute, 0))
    has_hour, has_launch = (hour >= 0) & (hour < 24), (launch_hour >= 0) & (launch_hour < 24)
    real = (year >= 1900) & (year < 2200) & (month >= 1) & (month <= 12) & (midnight.astype("M8[M]") == months)
    times = np.where(has_hour, midnight + _minutes(hour * 60), nominal_time(launch))
    return np.where(real & (has_hour | has_launch), times, np.datetime64("NaT", "m"))


def _identifiers(text: bytes, starts: np.ndarray) -> np.ndarray:
    return np.array([text[start : start + 11].decode("ascii", "replace") for start in starts.tolist()], object)


def parse(text: bytes) -> Profiles:
    """Whole soundings. Lines before the first header are ignored."""
    lines = find_lines(text)
    headers = np.flatnonzero(np.frombuffer(text, np.uint8)[lines[:, 0]] == ord("#"))
    headers = headers[lines[headers, 1] - lines[headers, 0] >= 26]
    *when, lat, lon = read_numbers(text, lines[headers], _HEADER_COLUMNS)
    levels = lines.take(np.delete(np.arange(len(lines)), headers)[headers[0] if len(headers) else len(lines) :], axis=0)
    values = read_numbers(text, levels, _LEVEL_COLUMNS)
    values[values <= -8888] = np.nan  # -9999 is missing, -8888 removed
    subtype, pascals, height, tenths, humidity, depression = values
    temperature = tenths / 10 + ZERO_CELSIUS
    return Profiles(
        station=_identifiers(text, lines[headers, 0] + 1),
        time=_times(*when),
        lat=lat / 1e4,
        lon=lon / 1e4,
        elevation=np.full(len(headers), np.nan),
        count=np.diff(headers, append=len(lines)) - 1,
        surface=subtype == 1,
        pressure=pascals / 100,
        height=height,
        temperature=temperature,
        dew_point=temperature - depression / 10,
        relative_humidity=humidity / 10,
    )


def parse_station_list(text: bytes) -> pd.DataFrame:
    """Indexed by station. Ships have no position or height."""
    lines = find_lines(text)
    values = read_numbers(text, lines, list(_LIST_COLUMNS.values()))
    table = pd.DataFrame(dict(zip(_LIST_COLUMNS, values)), index=_identifiers(text, lines[:, 0]))
    table.loc[table.lat.abs() > 90, ["lat", "lon"]] = np.nan
    table.loc[table.height < -900, "height"] = np.nan
    return table[~table.index.duplicated()]
