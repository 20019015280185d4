"""What one would write with pandas and xarray in place of the station commands and readers. Nothing is checked.

python -m benchmarks.station_scripts points|pwv OUT ARGUMENT...
"""

import gzip
import io
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

CALENDAR = ["year", "month", "day", "hour", "minute", "second"]


def _nearest_nodes(store: Path, stations: pd.DataFrame, names: list[str], end: str) -> pd.DataFrame:
    import xarray as xr

    at = stations.set_index("station")[["lat", "lon"]].to_xarray()
    grid = xr.open_zarr(store)[names].sel(time=slice(None, end))
    return grid.sel(lat=at.lat, lon=at.lon, method="nearest").to_dataframe()


def points(store: Path, stations: Path, end: str) -> pd.DataFrame:
    """From the nearest node, at the node's height."""
    names = ["tm", "zhd", "zwd", "ztd", "pwv", "ts", "es", "ps"]
    return _nearest_nodes(store, pd.read_csv(stations), names, end).reset_index()


def pwv(delays: Path, store: Path | None = None) -> pd.DataFrame:
    """With the table's own weather and Bevis's line, or with the weather and Tm of the nearest node."""
    table = pd.read_csv(delays, parse_dates=["time"])
    if store:
        weather = _nearest_nodes(store, table.drop_duplicates("station"), ["tm", "ps", "ts", "es"], table["time"].max())
        table = table.join(weather[["tm", "ps", "ts", "es"]], on=weather.index.names)
    else:
        table["tm"] = (70.2 + 0.72 * table["ts"]).round(3)
    zhd = 0.0022768 * table["ps"] / (1 - 0.00266 * np.cos(np.radians(2 * table["lat"])) - 2.8e-7 * table["height"])
    zwd = table["ztd"] - zhd
    water = zwd * 1e8 / (461.5 * (3.739e5 / table["tm"] + 22.1))
    return table.assign(zhd=zhd.round(6), zwd=zwd.round(6), pwv=water.round(3))


def _solutions(texts: Iterable[str], year: str) -> pd.DataFrame:
    blocks = [text.split("+TROP/SOLUTION\n")[1].split("-TROP/SOLUTION")[0] for text in texts]
    table = pd.concat(pd.read_csv(io.StringIO(block), sep=r"\s+") for block in blocks)
    epoch = table.iloc[:, 1].str
    return table.assign(
        time=pd.to_datetime(epoch[:-6], format=f"{year}:%j") + pd.to_timedelta(epoch[-5:].astype(int), "s")
    )


def read_ngl(path: Path) -> pd.DataFrame:
    with zipfile.ZipFile(path) as archive:
        return _solutions((gzip.decompress(archive.read(name)).decode() for name in archive.namelist()), "%y")


def read_sinex(path: Path) -> pd.DataFrame:
    return _solutions([path.read_text()], "%Y")


def read_cmonoc(paths: list[Path]) -> pd.DataFrame:
    names = ["year", "ztd", "ztd_sigma"]
    table = pd.concat(pd.read_csv(path, sep=r"\s+", names=names).assign(station=path.stem) for path in paths)
    share, year = np.modf(table["year"].to_numpy())
    start, end = ((year - 1970 + n).astype(int).astype("M8[Y]").astype("M8[s]") for n in (0, 1))
    time = pd.DatetimeIndex(start + (end - start) * share).round("h")
    return table.assign(time=time, ztd=table["ztd"] / 1000, ztd_sigma=table["ztd_sigma"] / 1000)


def read_met(path: Path) -> pd.DataFrame:
    """Parting at blanks is several times as fast as `read_fwf`, and right while no value is blank."""
    table = pd.read_csv(path, sep=r"\s+", skiprows=7, names=[*CALENDAR, "ps", "ts", "rh"])
    return table.assign(time=pd.to_datetime(table[CALENDAR].assign(year=table["year"] + 2000)))


if __name__ == "__main__":
    name, out, *arguments = sys.argv[1:]
    {"points": points, "pwv": pwv}[name](*arguments).to_csv(out, index=False)
