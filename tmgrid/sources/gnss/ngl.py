"""The Nevada Geodetic Laboratory: its stations, and a yearly archive of daily SINEX files for each."""

import logging
import tempfile
import zipfile
import zlib
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.core.grid import Region
from tmgrid.sources.download import NotFoundError, fetch, service_url
from tmgrid.sources.geoid import undulation
from tmgrid.sources.gnss.delays import read_delays

log = logging.getLogger(__name__)
URL = "https://geodesy.unr.edu"
ATTRIBUTION = "GNSS delays from the Nevada Geodetic Laboratory (Blewitt, Hammond and Kreemer 2018)."
REFRESH = timedelta(days=7)  # final solutions come weekly
LAG = np.timedelta64(120, "D")  # after this, a day that has no solution is not expected to get one
SILENCE = np.timedelta64(30, "D")  # a station whose last solution is this far behind the others' has stopped
PAUSE = 0.5  # s between requests
_NAME = r"\w{4}"
_LARGEST_DAY = 10**6  # bytes; a day's file has under 10,000


def _read_positions(path: Path) -> pd.DataFrame:
    """`llh.out`: name, latitude, longitude from -360 to 0, and height above the ellipsoid."""
    kinds = {"station": str, "lat": float, "lon": float, "ellipsoidal_height": float}
    table = pd.read_csv(path, sep=r"\s+", names=list(kinds), usecols=range(4), dtype=kinds, na_filter=False)
    table = table[table["station"].str.fullmatch(_NAME) & (table["lat"].abs() <= 90)]
    if table.empty:
        raise ValueError("it lists no station")
    return table.assign(lon=((table["lon"] + 180) % 360 - 180).round(9)).drop_duplicates("station")


def _read_holdings(path: Path) -> pd.DataFrame:
    """`DataHoldings.txt`: each station's first and last day, and how many daily solutions lie between."""
    names = ["station", "first", "last", "solutions"]
    table = pd.read_csv(path, sep=r"\s+", skiprows=1, names=names, usecols=[0, 7, 8, 10], dtype=str, na_filter=False)
    table = table.astype({"first": "M8[s]", "last": "M8[s]", "solutions": float})
    return table.drop_duplicates("station")


def list_stations(region: Region, url: str | None = None) -> pd.DataFrame:
    """`station`, `lat`, `lon`, `height` above the geoid and, where known, `first`, `last` and `solutions`."""
    root = service_url("ngl", URL, url)
    pages = f"{root}/NGLStationPages"
    try:
        path = fetch(f"{root}/gps_timeseries/IGS20/llh/llh.out", "ngl/llh.out", check=_read_positions, max_age=REFRESH)
    except NotFoundError:  # a mirror may have only the older list
        path = fetch(f"{pages}/llh.out", "ngl/llh.out", check=_read_positions, max_age=REFRESH)
    table = _read_positions(path)
    table = table[region.contains(table["lat"].to_numpy(), table["lon"].to_numpy())]
    geoid = undulation(table["lat"].to_numpy(), table["lon"].to_numpy()) if len(table) else 0
    table = table.assign(height=(table["ellipsoidal_height"] - geoid).round(3)).drop(columns="ellipsoidal_height")
    try:
        path = fetch(f"{pages}/DataHoldings.txt", "ngl/DataHoldings.txt", check=_read_holdings, max_age=REFRESH)
    except NotFoundError:
        return table.assign(first=np.datetime64("NaT", "s"), last=np.datetime64("NaT", "s"), solutions=np.nan)
    return table.merge(_read_holdings(path), how="left")


def rank(stations: pd.DataFrame, start: np.datetime64, end: np.datetime64, in_use: Collection[str]) -> pd.DataFrame:
    """The stations that should have solutions in a period, best first.

    The best has the most days, counted twice if it is in use, since a new station's series starts only from the
    weather still at hand. In a period that reaches the present, one that has fallen silent comes after the others.
    """
    recent = stations["last"].max() - SILENCE
    stopped = stations["last"] < recent
    first = stations["first"].fillna(start).clip(lower=start)
    last = stations["last"].where(stopped, end).clip(upper=end)
    day = pd.Timedelta(days=1)
    regularity = stations["solutions"] / ((stations["last"] - stations["first"]) / day + 1)
    days = ((last - first) / day + 1) * regularity.fillna(0.5)
    ranked = stations.assign(silent=stopped & (end >= recent), merit=days * (1 + stations["station"].isin(in_use)))
    ranked = ranked[ranked["merit"] > 0].sort_values(["silent", "merit", "station"], ascending=[True, False, True])
    return ranked[stations.columns]


def _check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if not archive.namelist():
            raise ValueError("the archive is empty")


def fetch_year(station: str, year: int, url: str | None = None) -> Path:
    """Raises `NotFoundError` for a year in which the station has no solution."""
    name = f"{station}/{station}.{year}.trop.zip"
    address = f"{service_url('ngl', URL, url)}/gps_timeseries/IGS20/trop/{name}"
    return fetch(address, f"ngl/{name}", check=_check_archive, max_age=REFRESH, pause=PAUSE)


def _read_sound_days(path: Path) -> pd.DataFrame:
    tables = []
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        days = [entry for entry in archive.infolist() if entry.file_size <= _LARGEST_DAY]
        for entry in days[:366]:
            with suppress(InputError, zipfile.BadZipFile, zlib.error):
                tables.append(read_delays(archive.extract(entry, folder)))
        if not tables:
            raise InputError(f"{path}: none of its days can be read")
        log.warning("%s: %d of its days cannot be read, and are left out", path, len(archive.infolist()) - len(tables))
    table = pd.concat(tables, ignore_index=True)
    table.attrs["dropped"] = sum(each.attrs["dropped"] for each in tables)
    return table


def read_year(path: Path) -> pd.DataFrame:
    """An archive's delays, as `read_delays` gives them. A day that is empty or damaged costs only itself."""
    try:
        return read_delays(path)
    except InputError:
        return _read_sound_days(path)
