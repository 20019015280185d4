"""What the headers of SINEX and RINEX files share: stations' ellipsoidal positions, and where the values come from."""

import textwrap
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.core.origin import Status
from tmgrid.sources.geocentric import to_geocentric
from tmgrid.sources.geoid import undulation

_FARTHEST_RISE = 10  # m, which is over 1 hPa


def sites_of(table: pd.DataFrame, output: str | Path) -> pd.DataFrame:
    """Each station's first `lat`, `lon`, `height`, `ellipsoidal_height`, `x`, `y` and `z`, indexed by its name."""
    if table.empty:
        raise InputError(f"{output}: no row has a value to write")
    heights = table.groupby("station", observed=True)["height"]
    rise = heights.max() - heights.min()
    if rise.max() > _FARTHEST_RISE:
        raise InputError(
            f"{output}: the format gives a station one position, but the heights of {rise.idxmax()} differ by "
            f"{rise.max():.0f} m; give each position its own name, or write a table"
        )
    sites = table.drop_duplicates("station").set_index("station")[["lat", "lon", "height"]]
    lat, lon, height = sites.to_numpy(float).T
    ellipsoidal = height + undulation(lat, lon)
    x, y, z = to_geocentric(lat, lon, ellipsoidal)
    return sites.assign(ellipsoidal_height=ellipsoidal, x=x, y=y, z=z)


def comments(table: pd.DataFrame, origin: str, width: int) -> list[str]:
    """Lines of ASCII: the origin of the values, whatever limits their use, and the weather's credit."""
    sentences = [origin]
    if "simulated" in table:
        sentences.append("SIMULATED weather: no value here is real.")
    status = table["status"].to_numpy() if "status" in table else np.zeros(len(table))
    for code, kind in {Status.FORECAST: "a FORECAST", Status.PRELIMINARY: "preliminary weather"}.items():
        times = table["time"][status == code]
        if len(times):
            sentences.append(f"Values of {times.min():%Y-%m-%d %H:%M} to {times.max():%Y-%m-%d %H:%M} UTC hold {kind}.")
    sentences.append(table.attrs.get("attribution", ""))
    plain = (unicodedata.normalize("NFKD", sentence).encode("ascii", "ignore").decode() for sentence in sentences)
    return [line for sentence in plain for line in textwrap.wrap(sentence, width)]
