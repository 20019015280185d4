"""The weather at each GNSS epoch, from separate readings."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.physics.carrying_error import pressure_error
from tmgrid.physics.constants import LAPSE_RATE
from tmgrid.physics.humidity import at_same_humidity
from tmgrid.physics.slab import carry_pressure
from tmgrid.sources.met import READINGS
from tmgrid.stations.interpolate import interpolate, station_clock
from tmgrid.stations.weather_stations import FARTHEST_HEIGHT, readings_for

_ORDINARY_TEMPERATURE = 288.0
_PRESSURE_GRADIENT = 0.02  # hPa/km, assumed: that of a geostrophic wind of about 15 m/s in middle latitudes


class Epochs(NamedTuple):
    sites: pd.DataFrame  # station, lat, lon, height
    site: np.ndarray  # each epoch's row in `sites`
    times: np.ndarray

    @classmethod
    def of(cls, delays: pd.DataFrame) -> "Epochs":
        keys = ["station", "lat", "lon", "height"]
        groups = delays.groupby(keys, sort=False, dropna=False)
        sites = groups.head(1)[keys].reset_index(drop=True)
        return cls(sites, groups.ngroup().to_numpy(), delays["time"].to_numpy("M8[ms]"))


def _antennas(epochs: Epochs, max_gap: np.timedelta64) -> pd.DataFrame:
    times = pd.Series(epochs.times).groupby(epochs.site)
    sites = epochs.sites.assign(first=times.min() - max_gap, last=times.max() + max_gap)
    how = {"lat": "first", "lon": "first", "height": "first", "first": "min", "last": "max"}
    return sites.groupby("station", sort=False).agg(how)


def _carried(at: dict[str, np.ndarray], rise: np.ndarray) -> dict[str, np.ndarray]:
    """The readings `rise` metres higher, at the standard lapse rate and the same relative humidity."""
    ts = np.nan_to_num(at["ts"], nan=_ORDINARY_TEMPERATURE)
    es = at_same_humidity(at["es"], ts, ts - LAPSE_RATE * rise)
    return {"ps": carry_pressure(at["ps"], ts, rise), "ts": at["ts"] - LAPSE_RATE * rise, "es": es, "rh": at["rh"]}


def from_readings(
    epochs: Epochs, met: pd.DataFrame, listed: pd.DataFrame | None, max_gap: np.timedelta64, max_distance: float
) -> dict[str, np.ndarray]:
    """`ps`, `ts`, `es` and `rh` at each epoch, carried from the sensors' height to the antenna's if that is known.

    `distance` is the sensors' in km, and `ps_error` what their distance and height add to the error in hPa.
    """
    antennas = _antennas(epochs, max_gap)
    met = readings_for(antennas, met, listed, max_distance)
    samples = station_clock(met["antenna"].to_numpy(), met["time"].to_numpy())
    wanted = station_clock(antennas.index.get_indexer(epochs.sites["station"])[epochs.site], epochs.times)
    names = (*READINGS, "rh", "height", "distance")
    at = {name: interpolate(samples, met[name].to_numpy(float), wanted, max_gap) for name in names}
    rise = np.nan_to_num(epochs.sites["height"].to_numpy()[epochs.site] - at["height"])
    if (far := np.abs(rise) > FARTHEST_HEIGHT).any():
        raise InputError(
            f"{epochs.sites['station'][epochs.site[far][0]]}: its barometer is said to be {abs(rise[far][0]):,.0f} m "
            f"from the antenna's height; the limit is {FARTHEST_HEIGHT:.0f} m"
        )
    error = np.hypot(_PRESSURE_GRADIENT * at["distance"], pressure_error(np.abs(rise)))
    return _carried(at, rise) | {"distance": at["distance"], "ps_error": error}
