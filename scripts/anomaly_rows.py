"""The real columns and soundings that `anomaly` is fitted to, from the folder that TMGRID_TEST_DATA names."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import eccodes
import numpy as np
import pandas as pd
import xarray as xr

import tmgrid
from tmgrid import read_soundings
from tmgrid.physics import humidity
from tmgrid.physics.column import integrate_profiles
from tmgrid.physics.constants import REFRACTIVITY, STANDARD_GRAVITY

COLUMNS = ["time", "lat", "lon", "height", "ps", "ts", "es", "tm"]
GFS = {"GFS October": "gfs.grb", "GFS January": "gfs.t12z.pgrbf120.2p5deg.grib2"}
REGIONS = {
    "East Asia": "china-12-levels/*.nc",
    "Japan": "ERA5_N30_N40_E120_E140_20101017_14.grb",
    "Mexico": "ERA-5_2018_03_27_T13_00_00.nc",
    "Arizona": "arizona/walnut_gulch_pl.nc",
    "Hainan": "hainan/hisy.nc",
}
WORLD = ("1989-01", "2005-08", "2006-06", "2020-11")  # each is one or two launch times
STATIONS = {"Haikou": "wyoming/haikou*", "Brisbane": "wyoming/brisbane*", "Vienna": "igra/AUM*"}


def _gfs_from_the_ground(path: Path) -> pd.DataFrame:
    """Columns as a radiosonde would see them: the 2 m values, the lowest model level, and the pressure levels."""
    fields = {}
    with path.open("rb") as file:
        while (message := eccodes.codes_grib_new_from_file(file)) is not None:
            keys = "shortName", "typeOfLevel", "level", "validityDate", "validityTime"
            name, kind, level, day, hour = (eccodes.codes_get(message, key) for key in keys)
            if name in ("t", "r", "2t", "2sh", "sp", "orog", "lsm"):
                fields[name, kind, level] = eccodes.codes_get_values(message)
            if name == "orog":
                lat, lon = (eccodes.codes_get_array(message, axis) for axis in ("latitudes", "longitudes"))
            eccodes.codes_release(message)
    ps, height = fields["sp", "surface", 0] / 100, fields["orog", "surface", 0]
    isobars = sorted((level for name, kind, level in fields if (name, kind) == ("r", "isobaricInhPa")), reverse=True)
    aloft = [("sigma", 1), *(("isobaricInhPa", level) for level in isobars)]
    p = np.array([ps, 0.995 * ps, *(np.full_like(ps, level) for level in isobars)])
    t, r = (np.array([fields[name, *level] for level in aloft]) for name in "tr")
    q = humidity.specific_humidity(r / 100 * humidity.saturation_in_model(t, "gfs"), p[1:])
    t, q = np.vstack([fields["2t", "heightAboveGround", 2], t]), np.vstack([fields["2sh", "heightAboveGround", 2], q])
    in_air = (p <= p[1]).T
    in_air[:, 0] = True
    results = integrate_profiles(
        starts=np.append(0, in_air.sum(axis=1).cumsum()),
        pressure=p.T[in_air],
        temperature=t.T[in_air],
        humidity=q.T[in_air],
        lat=lat,
        height=height,
        constants=REFRACTIVITY["bevis1994"],
    )
    table = pd.DataFrame(results).assign(time=pd.Timestamp(f"{day} {hour:04}"))
    return table.assign(lat=lat, lon=lon, height=height, land=fields["lsm", "surface", 0] > 0.5)


def _from_levels(weather: xr.Dataset, places: pd.DataFrame) -> pd.DataFrame:
    """Columns as a build sees them, with `ts` and `es` from the pressure levels."""
    surface = xr.Dataset({name: ("place", places[name].values) for name in ("lat", "lon", "height", "land")})
    surface = surface.set_coords(["lat", "lon", "land"])
    return tmgrid.integrate(weather, surface["height"]).to_dataframe().reset_index()


def _era5(folder: Path, pattern: str) -> pd.DataFrame:
    weather = tmgrid.open_weather(folder / "era5" / pattern)
    stride = max(len(weather["lat"]) // 64, 1)
    lon, lat = (axis.ravel() for axis in np.meshgrid(weather["lon"][::stride], weather["lat"][::stride]))
    with xr.open_dataset(folder / "terrain" / "era5-orography.nc") as terrain:
        ground = (
            terrain.squeeze()
            .load()
            .sel(latitude=xr.DataArray(lat), longitude=xr.DataArray(lon % 360), method="nearest")
        )
    places = {
        "lat": lat,
        "lon": lon,
        "height": ground["z"].values / STANDARD_GRAVITY,
        "land": ground["lsm"].values > 0.5,
    }
    return _from_levels(weather, pd.DataFrame(places))


def _column_sets(folder: Path) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for name, file in GFS.items():
        path = folder / "other-weather" / file
        yield name, "2 m", (table := _gfs_from_the_ground(path))
        yield name, "levels", _from_levels(tmgrid.open_weather(path), table)
    yield "ERA5 1959", "levels", _era5(folder, "era5_tl31_19590102T00.nc")
    for name, pattern in REGIONS.items():
        yield name, "regional", _era5(folder, pattern)


def _sounding_sets(folder: Path) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for name, pattern in STATIONS.items():
        yield name, "station", read_soundings(sorted((folder / "soundings").glob(pattern))).table
    two = read_soundings(folder / "world-soundings/perth-san-diego.csv.gz").table
    yield "Perth", "station", two[two["station"] == "94610"]
    yield "San Diego", "station", two[two["station"] == "72293"]
    for month in WORLD:
        yield month, "world", read_soundings(folder / f"world-soundings/{month}.csv.gz").table


def _joined(sets: Iterable[tuple[str, str, pd.DataFrame]]) -> pd.DataFrame:
    """`source` names the file, station or date, and `kind` where its surface values come from."""
    tables = [
        table[COLUMNS].assign(source=source, kind=kind, station=table.get("station", ""), land=table.get("land", True))
        for source, kind, table in sets
    ]
    return pd.concat(tables).dropna().query("abs(lat) < 90 or kind == 'world'").reset_index(drop=True)


def real_rows(folder: Path) -> pd.DataFrame:
    """The soundings, and weather models' columns."""
    return _joined([*_column_sets(folder), *_sounding_sets(folder)])


def region_folds(rows: pd.DataFrame) -> np.ndarray:
    """Six folds of 30-degree blocks, none beside another of its fold."""
    return ((rows["lon"] % 360 // 30 + 2 * ((rows["lat"] + 90) // 30)) % 6).to_numpy(int)
