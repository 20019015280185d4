"""The Nevada Geodetic Laboratory: its stations, and a yearly archive of daily SINEX files for each."""

import zipfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid.core.grid import Region
from tmgrid.sources.download import NotFoundError, fetch, service_url
from tmgrid.sources.geoid import undulation

URL = "https://geodesy.unr.edu"
ATTRIBUTION = "GNSS delays from the Nevada Geodetic Laboratory (Blewitt, Hammond and Kreemer 2018)."
REFRESH = timedelta(days=7)  # final solutions come weekly
LAG = np.timedelta64(120, "D")  # after this, a day that has no solution is not expected to get one
PAUSE = 0.5  # s between requests
_NAME = r"\w{4}"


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
    pages = f"{service_url('ngl', URL, url)}/NGLStationPages"
    table = _read_positions(fetch(f"{pages}/llh.out", "ngl/llh.out", check=_read_positions, max_age=REFRESH))
    table = table[region.contains(table["lat"].to_numpy(), table["lon"].to_numpy())]
    geoid = undulation(table["lat"].to_numpy(), table["lon"].to_numpy()) if len(table) else 0
    table = table.assign(height=(table["ellipsoidal_height"] - geoid).round(3)).drop(columns="ellipsoidal_height")
    try:
        path = fetch(f"{pages}/DataHoldings.txt", "ngl/DataHoldings.txt", check=_read_holdings, max_age=REFRESH)
    except NotFoundError:
        return table.assign(first=np.datetime64("NaT", "s"), last=np.datetime64("NaT", "s"), solutions=np.nan)
    return table.merge(_read_holdings(path), how="left")


def thin(
    stations: pd.DataFrame, spacing: float, start: np.datetime64, end: np.datetime64, preferred: list[str]
) -> pd.DataFrame:
    """In each cell, the station that should have the most days in the period. One in use keeps its place unless
    another has twice as many, since a new station's series starts only from the weather still at hand.
    """
    day = pd.Timedelta(days=1)
    first, last = stations["first"].fillna(start), (stations["last"] + LAG).fillna(end)
    regularity = (stations["solutions"] / ((stations["last"] - stations["first"]) / day + 1)).fillna(0.5)
    days = ((last.clip(upper=end) - first.clip(lower=start)) / day + 1) * regularity
    ranked = stations.assign(
        merit=days * (1 + stations["station"].isin(preferred)),
        row=stations["lat"] // spacing,
        column=stations["lon"] // spacing,
    ).sort_values(["merit", "station"], ascending=[False, True])
    return stations.loc[ranked[ranked["merit"] > 0].drop_duplicates(["row", "column"]).index.sort_values()]


def _check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if not archive.namelist() or archive.testzip():
            raise ValueError("the archive is empty or damaged")


def fetch_year(station: str, year: int, url: str | None = None) -> Path:
    """Raises `NotFoundError` for a year in which the station has no solution."""
    name = f"{station}/{station}.{year}.trop.zip"
    address = f"{service_url('ngl', URL, url)}/gps_timeseries/IGS20/trop/{name}"
    return fetch(address, f"ngl/{name}", check=_check_archive, max_age=REFRESH, pause=PAUSE)
