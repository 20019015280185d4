"""Fully integrated series at stations: a NetCDF file a day, so that stations can come and go.

A series is a dataset (time, station) of the quantities and their origin, with the coordinates `lat`, `lon`, `height`
and `station_name`. A past month's days are also joined in one file, since opening a file costs more than reading it.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tmgrid.core.errors import DamagedProductError
from tmgrid.core.layout import stamp
from tmgrid.core.origin import rank
from tmgrid.core.period import day_of
from tmgrid.core.variables import ORIGIN, QUANTITIES, SCREEN_LEVEL, describe, missing_values
from tmgrid.storage.committed import committed_path
from tmgrid.storage.files import is_intact
from tmgrid.storage.quick_netcdf import read_quickly, write_quickly
from tmgrid.storage.records import Records, digest

SERIES = ("time", "station")
_PLACE = ("lat", "lon", "height")
_STATION = [*_PLACE, "station_name"]
_VALUES = (*QUANTITIES, *ORIGIN)
_DIMENSIONS = {"time": ("time",)} | dict.fromkeys(_STATION, ("station",)) | dict.fromkeys(_VALUES, SERIES)


def place_keys(places: pd.DataFrame | xr.Dataset | xr.DataArray) -> list[str]:
    """A station is its place, to about a metre across and a decimetre up. Its name is only a label."""
    lat, lon, height = (np.asarray(places[name], float) for name in _PLACE)
    scaled = np.nan_to_num(np.round([lat * 1e5, lon * 1e5, height * 10]), nan=-1e9).astype(np.int64)
    return [f"{y} {x % (360 * 10**5)} {up}" for y, x, up in scaled.T.tolist()]


def station_heights(stations: pd.DataFrame) -> xr.DataArray:
    """A table of stations as targets for the integration."""
    lat, lon, height = (("station", stations[name].to_numpy(float)) for name in _PLACE)
    names = xr.Variable("station", stations["station"].to_numpy(object), fastpath=True)
    return xr.DataArray(height[1], {"lat": lat, "lon": lon, "height": height, "station_name": names}, "station")


def empty_series(times: np.ndarray, stations: int) -> xr.Dataset:
    values = {name: (SERIES, np.full((len(times), stations), describe(name).missing)) for name in _VALUES}
    return xr.Dataset(values, {"time": times.astype("M8[ns]")})


def on_steps(series: xr.Dataset, times: np.ndarray) -> xr.Dataset:
    """The series at these steps, missing where it has none."""
    return series.reindex(time=times.astype("M8[ns]"), fill_value=missing_values(_VALUES), copy=False)


def as_series(values: xr.DataArray, times: np.ndarray | None = None) -> xr.Dataset:
    """From values (quantity, time, station) and their origin. A station without values has no origin either."""
    values = values.reindex(quantity=list(QUANTITIES), copy=False)
    series = values.to_dataset("quantity").reset_coords(list(ORIGIN)).drop_vars(["input", "cube"], errors="ignore")
    has_data = series["tm"].notnull().variable
    series = series.assign({name: series[name].variable.where(has_data, each.missing) for name, each in ORIGIN.items()})
    return series if times is None else on_steps(series, times)


def series_name(day: np.datetime64) -> str:
    return f"{str(day)[:4]}/stations_{stamp(day.astype('M8[D]'))}.nc"


def month_name(month: np.datetime64) -> str:
    return f".months/{stamp(month)}.nc"


def month_signature(records: Records, month: np.datetime64, days: np.ndarray) -> str:
    return digest(records.revisions(month), days.tolist(), _VALUES)


def series_days(folder: Path) -> np.ndarray:
    dates = sorted(path.stem[-8:] for path in folder.glob("*/stations_" + "[0-9]" * 8 + ".nc"))
    return np.array([f"{date[:4]}-{date[4:6]}-{date[6:]}" for date in dates], "M8[m]")


def read_file(path: Path) -> xr.Dataset:
    """A variable that is younger than the file is missing throughout."""
    series = read_quickly(path, _DIMENSIONS).set_coords(_STATION)
    if absent := [name for name in _VALUES if name not in series]:
        return series.assign(empty_series(series["time"].values, series.sizes["station"])[absent])
    return series


def write_file(series: xr.Dataset, path: Path, attrs: dict[str, Any]) -> None:
    series = series[list(_VALUES)].assign_attrs(attrs, featureType="timeSeries").copy()
    for name in _VALUES:
        series[name].attrs = {"coordinates": "lat lon height station_name"}
    series["station_name"].attrs = {"long_name": "station", "cf_role": "timeseries_id"}
    series["height"].attrs = {"long_name": "height above the geoid", "standard_name": "altitude"}
    write_quickly(series, path)


def _at_stations(series: Mapping[Any, xr.Variable], columns: np.ndarray) -> dict[str, np.ndarray]:
    """Some stations' values; -1 stands for one that the series lacks. On years of files, `reindex` is too slow."""
    values = {name: np.where(columns < 0, describe(name).missing, series[name].values[:, columns]) for name in _VALUES}
    return values | {"time": series["time"].values}


def merge(parts: Sequence[xr.Dataset]) -> xr.Dataset:
    """Every station and step with data. A later part wins, unless it ranks lower or only lacks the 2 m values."""
    keys = [place_keys(part) for part in parts]
    places = pd.DataFrame({name: np.concatenate([part[name].values for part in parts]) for name in _STATION})
    places = places.set_axis(np.concatenate(keys)).groupby(level=0).last()
    times = np.unique(np.concatenate([part["time"].values[part["status"].values.any(axis=1)] for part in parts]))
    merged = empty_series(times, len(places))
    for part, own_keys in zip(parts, keys):
        part = part.isel(time=np.isin(part["time"].values, times))
        column_of = {key: column for column, key in enumerate(own_keys)}
        aligned = _at_stations(part.variables, np.array([column_of.get(key, -1) for key in places.index]))
        steps = times.searchsorted(aligned["time"])
        before = rank(*(merged.variables[name].values[steps] for name in ("status", "lead", "weather_model")))
        after = rank(aligned["status"], aligned["lead"], aligned["weather_model"])
        wins = after >= np.maximum(before, 1)
        is_same_air = np.abs(aligned["ts"] - merged.variables["ts"].values[steps]) <= describe("ts").tolerance
        for name in _VALUES:
            values = merged.variables[name].values
            stays = is_same_air & (after == before) & np.isnan(aligned[name]) if name in SCREEN_LEVEL else np.False_
            values[steps] = np.where(wins & ~stays, aligned[name], values[steps])
    return merged.assign_coords(station_heights(places.rename(columns={"station_name": "station"})).coords)


def read_day(records: Records, day: np.datetime64) -> xr.Dataset:
    """A day's file, held against the checksum in its record."""
    path, checksum = committed_path(records.folder.parent, series_name(day)), records.day(day).get("file")
    if checksum and not is_intact(path, checksum):
        raise DamagedProductError(f"{path}: the file is damaged (it fails its checksum)")
    return read_file(path)


def join_days(records: Records, days: np.ndarray) -> xr.Dataset:
    return merge([read_day(records, day) for day in days])


def has_current_join(records: Records, month: np.datetime64, days: np.ndarray) -> bool:
    """Whether the month's file is intact, and holds these days as they now are."""
    signature, _, checksum = records.exports(month).get(month_name(month), "").partition(" ")
    path = records.folder.parent / month_name(month)
    return signature == month_signature(records, month, days) and is_intact(path, checksum)


def _files(folder: Path, days: np.ndarray) -> Iterable[xr.Dataset]:
    records, held = Records(folder), series_days(folder)
    months, wanted = held.astype("M8[M]"), np.isin(held, days)
    for month in np.unique(months[wanted]):
        within = months == month
        if (wanted & within).sum() > 3 and has_current_join(records, month, held[within]):
            yield read_file(folder / month_name(month))
        else:
            yield from (read_day(records, day) for day in held[wanted & within])


def read_series(folder: Path, stations: pd.DataFrame, days: Iterable[np.datetime64] | None = None) -> xr.Dataset:
    """The kept series for a table's stations, in its order. Where a station has none, it is missing."""
    days = series_days(folder) if days is None else np.array(list(days), "M8[m]")
    wanted = place_keys(stations)
    parts = [_at_stations(empty_series(days[:0], len(wanted)).variables, np.arange(len(wanted)))]
    for series in _files(folder, days):
        parts.append(_at_stations(series.variables, pd.Index(place_keys(series)).get_indexer(wanted)))
    joined = xr.Dataset(
        {name: (_DIMENSIONS[name], np.concatenate([part[name] for part in parts])) for name in parts[0]}
    )
    return joined.isel(time=np.isin(day_of(joined["time"].values), days))
