"""The weather at each GNSS epoch, from separate readings."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.physics.constants import LAPSE_RATE
from tmgrid.physics.slab import carry_pressure
from tmgrid.sources.gnss.names import matching_pairs
from tmgrid.sources.met import READINGS
from tmgrid.sources.tables import with_height
from tmgrid.stations.interpolate import interpolate, station_clock

_FARTHEST_BAROMETER = 500.0  # m above or below the antenna
_ORDINARY_TEMPERATURE = 288.0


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


def _own_readings(met: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The readings of these stations under any spelling, with `group` for the station's place in `names`."""
    if (met["station"] == "").any():
        if len(names) > 1:
            raise InputError(
                f"the weather readings name no station, but the delays are of {len(names)}; add the column"
            )
        met = met.assign(station=met["station"].replace("", names[0]))
    known = met["station"].unique().tolist()
    if not (pairs := [(group, known[n]) for group, n in matching_pairs(names, known)]):
        raise InputError(
            f"the weather readings are of {', '.join(known[:5])}, but the delays of {', '.join(names[:5])}; "
            "the names must agree"
        )
    return met.merge(pd.DataFrame(pairs, columns=["group", "station"]), on="station")


def from_readings(epochs: Epochs, met: pd.DataFrame, max_gap: np.timedelta64) -> dict[str, np.ndarray]:
    """`ps`, `ts`, `es` and `rh` at each epoch, carried from the sensors' height to the antenna's if that is known."""
    of_site, names = pd.factorize(epochs.sites["station"])
    met = _own_readings(met, list(names))
    group = met["group"].to_numpy()
    place = epochs.sites[["lat", "lon"]].groupby(of_site).first().reindex(group).reset_index(drop=True)
    sensor = with_height(met.assign(**place))["height"].to_numpy(float)
    samples = station_clock(group, met["time"].to_numpy())
    wanted = station_clock(of_site[epochs.site], epochs.times)
    at = {name: interpolate(samples, met[name].to_numpy(float), wanted, max_gap) for name in (*READINGS, "rh")}
    rise = np.nan_to_num(epochs.sites["height"].to_numpy()[epochs.site] - interpolate(samples, sensor, wanted, max_gap))
    if (far := np.abs(rise) > _FARTHEST_BAROMETER).any():
        raise InputError(
            f"{epochs.sites['station'][epochs.site[far][0]]}: its barometer is said to be {abs(rise[far][0]):,.0f} m "
            f"from the antenna's height; the limit is {_FARTHEST_BAROMETER:.0f} m"
        )
    ps = carry_pressure(at["ps"], np.nan_to_num(at["ts"], nan=_ORDINARY_TEMPERATURE), rise)
    return at | {"ps": ps, "ts": at["ts"] - LAPSE_RATE * rise}
