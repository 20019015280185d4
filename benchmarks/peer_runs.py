"""Run in the peers' own environment: python peer_runs.py pyaps|raider WEATHER OUT.npz HEIGHT...

It saves the zenith delays (height, lat, lon) with latitude ascending, and the seconds that they took.
"""

import datetime
import os
import sys
import time

import numpy as np


def pyaps(path: str, heights: list[float]) -> tuple[float, np.ndarray, np.ndarray]:
    import pyaps3
    import pygrib

    lat, lon = pygrib.open(path)[1].latlons()

    def delays(height: float, part: str) -> np.ndarray:
        return pyaps3.PyAPS(path, np.full(lat.shape, height), lat, lon, Del=part).getdelay()[::-1]

    start = time.perf_counter()
    total = [delays(heights[0], "comb")]
    took = time.perf_counter() - start
    total += [delays(height, "comb") for height in heights[1:]]
    wet = [delays(height, "wet") for height in heights] if len(heights) > 1 else total
    return took, np.array(total), np.array(wet)


def raider(path: str, heights: list[float]) -> tuple[float, np.ndarray, np.ndarray]:
    """The steps of `WeatherModel.load`, without its file naming and cropping."""
    from RAiDER.models.era5 import ERA5
    from scipy.interpolate import interp1d

    model = ERA5()
    model.setLevelType("pl")
    model.setTime(datetime.datetime(2020, 1, 1))
    start = time.perf_counter()
    model.load_weather(path)
    model._find_e()
    model._uniform_in_z()
    model._checkForNans()
    model._get_wet_refractivity()
    model._get_hydro_refractivity()
    model._getZTD()
    took = time.perf_counter() - start
    parts = model._hydrostatic_ztd + model._wet_ztd, model._wet_ztd
    total, wet = (np.moveaxis(interp1d(model._zs, part)(heights), 2, 0) for part in parts)
    return took, total, wet


if __name__ == "__main__":
    peer, source, target, *levels = sys.argv[1:]
    os.chdir(os.path.dirname(target))  # noqa: PTH120  RAiDER writes logs into the working directory
    took, ztd, zwd = {"pyaps": pyaps, "raider": raider}[peer](source, list(map(float, levels)))
    np.savez(target, seconds=took, ztd=ztd, zwd=zwd)
