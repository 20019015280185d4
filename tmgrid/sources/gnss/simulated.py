"""A simulated GNSS network for demonstrations, whose errors grow with humidity, summer and relief."""

import numpy as np
import pandas as pd

from tmgrid.core.grid import Region
from tmgrid.sources.terrain import bundled

ATTRIBUTION = "Simulated GNSS stations and errors."
_RELIEF_PIXELS = 10  # to each side


def simulated_stations(region: Region, count: int) -> pd.DataFrame:
    """On land, and far denser in the east, so that the map shows what a lopsided network means."""
    rng = np.random.default_rng(0)
    lat = rng.uniform(region.south, region.north, 100 * count).round(3)
    lon = (region.west + (region.unwrapped_east - region.west) * rng.power(3, 100 * count)).round(3)
    chosen = np.flatnonzero(bundled.is_land(lat, lon))[:count]
    lat, lon = lat[chosen], lon[chosen]
    names = [f"SIM{number:03}" for number in range(len(chosen))]
    height = bundled.heights()[bundled.pixel_of(lat, lon)].astype(float)
    return pd.DataFrame({"station": names, "lat": lat, "lon": lon, "height": height})


def simulated_errors(stations: pd.DataFrame, times: np.ndarray, es: np.ndarray) -> np.ndarray:
    """In metres, as (time, station), given the vapour pressure there. A month always gets the same ones."""
    lat, lon = stations["lat"].to_numpy(), stations["lon"].to_numpy()
    relief = np.array(
        [
            np.ptp(bundled.heights()[tuple(slice(max(i - _RELIEF_PIXELS, 0), i + _RELIEF_PIXELS + 1) for i in pixel)])
            for pixel in zip(*bundled.pixel_of(lat, lon))
        ]
    )
    day = (times - times.astype("M8[Y]")) / np.timedelta64(1, "D")
    summer = -np.cos(2 * np.pi * (day[:, None] - 18) / 365.25) * np.sign(lat)
    own = np.random.default_rng(1).lognormal(0, 0.07, len(stations))
    spread = own * (6 + 1.5 * summer + 0.3 * es + relief / 400) / 1000
    return spread * np.random.default_rng(times[0].astype("M8[M]").astype(int) % 2**32).normal(size=es.shape)
