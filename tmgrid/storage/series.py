"""Fully integrated series at stations: a NetCDF file a day, so that stations can come and go."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tmgrid.core.layout import stamp
from tmgrid.core.variables import QUANTITIES
from tmgrid.storage.metadata import check_format, encode_times, variable_attrs
from tmgrid.storage.netcdf import NETCDF_LOCK, NetcdfVariable, write_variables

if TYPE_CHECKING:
    import pandas as pd


class Series(NamedTuple):
    times: np.ndarray
    names: np.ndarray
    places: np.ndarray  # (station, 3): lat, lon, height
    values: np.ndarray  # (quantity, time, station)
    status: np.ndarray  # (time, station)


class StationValues(NamedTuple):
    """Series for the stations of a table, in its order."""

    times: np.ndarray
    values: np.ndarray  # (quantity, time, station)
    status: np.ndarray  # (time, station)

    def of(self, name: str) -> np.ndarray:
        return self.values[list(QUANTITIES).index(name)]


def places_of(stations: pd.DataFrame) -> np.ndarray:
    return stations[["lat", "lon", "height"]].to_numpy(float)


def place_keys(places: np.ndarray) -> list[tuple[int, ...]]:
    """A station is its place, to about a metre across and a decimetre up. Its name is only a label."""
    scaled = np.nan_to_num(np.round(places * [1e5, 1e5, 10]), nan=-1e9).astype(np.int64)
    scaled[:, 1] %= 360 * 10**5
    return list(map(tuple, scaled.tolist()))


def series_name(day: np.datetime64) -> str:
    return f"{str(day)[:4]}/stations_{stamp(day.astype('M8[D]'))}.nc"


def series_days(folder: Path) -> np.ndarray:
    dates = sorted(path.stem[-8:] for path in folder.glob("*/stations_" + "[0-9]" * 8 + ".nc"))
    return np.array([f"{date[:4]}-{date[4:6]}-{date[6:]}" for date in dates], "M8[m]")


def read_day(path: Path) -> Series:
    import netCDF4

    with NETCDF_LOCK, netCDF4.Dataset(path) as file:
        check_format(path, file.__dict__)
        file.set_auto_maskandscale(False)
        places = np.stack([file[name][:] for name in ("lat", "lon", "height")], axis=1)
        values = np.stack([file[name][:] for name in QUANTITIES])
        return Series(file["time"][:].astype("M8[m]"), file["station_name"][:], places, values, file["status"][:])


def write_day(series: Series, attrs: dict[str, Any], path: Path) -> None:
    def described(name: str, dimensions: tuple[str, ...], values: np.ndarray) -> NetcdfVariable:
        extra = {"coordinates": "lat lon height station_name"} if len(dimensions) > 1 else {}
        own = {key: value for key, value in variable_attrs(name).items() if key not in ("grid_mapping", "axis")}
        return NetcdfVariable(dimensions, values, own | extra)

    both = ("time", "station")
    variables = {
        "time": described("time", ("time",), encode_times(series.times)),
        "station_name": NetcdfVariable(
            ("station",), series.names, {"long_name": "station", "cf_role": "timeseries_id"}
        ),
        "lat": described("lat", ("station",), series.places[:, 0]),
        "lon": described("lon", ("station",), series.places[:, 1]),
        "height": NetcdfVariable(
            ("station",), series.places[:, 2], {"long_name": "height above the geoid", "units": "m"}
        ),
        "status": described("status", both, series.status),
    } | {name: described(name, both, values) for name, values in zip(QUANTITIES, series.values)}
    write_variables(variables, attrs | {"featureType": "timeSeries"}, path)


def merge(parts: list[Series]) -> Series:
    """Every station and step with data. A later part wins, unless its status is lower."""
    known = {
        key: (name, place)
        for part in parts
        for key, name, place in zip(place_keys(part.places), part.names, part.places)
    }
    column = {key: number for number, key in enumerate(sorted(known))}
    times = np.unique(np.concatenate([part.times[part.status.any(axis=1)] for part in parts]))
    values = np.full((len(QUANTITIES), len(times), len(column)), np.nan, np.float32)
    status = np.zeros(values.shape[1:], np.int8)
    for part in parts:
        steps, stations = np.nonzero(part.status)
        rows, columns = (
            np.searchsorted(times, part.times[steps]),
            np.array([column[key] for key in place_keys(part.places)])[stations],
        )
        wins = part.status[steps, stations] >= status[rows, columns]
        steps, stations, rows, columns = steps[wins], stations[wins], rows[wins], columns[wins]
        values[:, rows, columns], status[rows, columns] = part.values[:, steps, stations], part.status[steps, stations]
    names, places = zip(*(known[key] for key in column))
    return Series(times, np.array(names, object), np.array(places), values, status)


def same(one: Series, other: Series) -> bool:
    return all(np.array_equal(a, b, equal_nan=a.dtype.kind == "f") for a, b in zip(one, other))


def joined(parts: Iterable[StationValues], stations: int) -> StationValues:
    values = np.empty((len(QUANTITIES), 0, stations), np.float32)
    none = np.empty(0, "M8[m]"), values, np.empty((0, stations), np.int8)
    return StationValues(*(np.concatenate(each, axis=axis) for each, axis in zip(zip(none, *parts), (0, 1, 0))))


def read_series(folder: Path, stations: pd.DataFrame, days: Iterable[np.datetime64] | None = None) -> StationValues:
    """The kept series (time, station), with status 0 and NaN wherever a station has none."""
    wanted, held, parts = place_keys(places_of(stations)), series_days(folder), []
    for day in held if days is None else np.intersect1d(held, np.array(list(days), "M8[m]")):
        series = read_day(folder / series_name(day))
        column = {key: number for number, key in enumerate(place_keys(series.places))}
        columns = np.array([column.get(key, -1) for key in wanted], int)
        values, status = series.values[:, :, columns], series.status[:, columns]
        values[:, :, columns < 0], status[:, columns < 0] = np.nan, 0
        parts.append(StationValues(series.times, values, status))
    return joined(parts, len(stations))
