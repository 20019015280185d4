"""Simulated weather and small recipes."""

import numpy as np
import pandas as pd
import xarray as xr
import yaml

LEVELS = np.array([1000, 925, 850, 700, 600, 500, 400, 300, 200, 100, 50.0])
LAT, LON = np.arange(32, 28.9, -0.5), np.arange(103, 107.1, 0.5)
REGION = {"west": 103, "east": 107, "south": 29, "north": 32}  # the Sichuan basin and its western rim


def hours(start, count, step="1h"):
    return pd.date_range(start, periods=count, freq=step).values


def weather(times, lat=LAT, lon=LON, expver="0001", levels=LEVELS):
    """Today's CDS layout. Values depend only on time and place; preliminary ones (0005) are 0.5 K warmer."""
    times, lat, lon = np.array(times, "M8[ns]"), np.asarray(lat, float), np.asarray(lon, float)
    expver = np.broadcast_to(expver, times.shape)
    hour = (times - np.datetime64("2020-01-01")) / np.timedelta64(1, "h")
    y, x, p = np.radians(lat)[:, None], np.radians(lon), levels[:, None, None]
    wave = (2 * np.sin(hour * 0.26) + 3 * np.sin(hour * 0.013))[:, None, None, None]
    surface = 262 + 38 * np.cos(y) + 4 * np.sin(3 * x) + wave + 0.5 * (expver == "0005")[:, None, None, None]
    t = surface * (p / 1000) ** 0.16
    z = 287.058 * (surface - t) / 0.16 + 900 + 30 * wave
    q = 0.008 * (1 + 0.3 * np.cos(5 * x + 7 * y) + 0.04 * wave) * (p / 1000) ** 3.5
    q = np.minimum(q, 1.4 * 3.8 / p * np.exp(17.502 * (t - 273.16) / (t - 32.19)) + 4e-4)  # near the poles
    dims = ("valid_time", "pressure_level", "latitude", "longitude")
    fields = {"t": (t, "K"), "q": (q, "kg kg**-1"), "z": (z, "m**2 s**-2")}
    dataset = xr.Dataset(
        {name: (dims, values.astype("f4"), {"units": units}) for name, (values, units) in fields.items()},
        {
            "valid_time": times,
            "pressure_level": ("pressure_level", levels, {"units": "hPa"}),
            "latitude": lat,
            "longitude": lon,
            "number": 0,
            "expver": ("valid_time", expver.astype(object)),
        },
    )
    for name in fields:
        dataset[name].encoding = {"zlib": True, "shuffle": True, "complevel": 1}
    return dataset


def write_recipe(folder, **keys):
    """A recipe that reads `folder/era5/*` and writes `folder/out`. A key set to None is left out."""
    recipe = {
        "name": "test",
        "region": REGION,
        "resolutions": [1.0],
        "weather": {"source": "files", "paths": ["era5/*"]},
        "terrain": {"source": "bundled"},
        "output": {"directory": "out", "formats": ["zarr", "netcdf"]},
    } | keys
    (folder / "era5").mkdir(parents=True, exist_ok=True)
    path = folder / "recipe.yaml"
    path.write_text(yaml.safe_dump({key: value for key, value in recipe.items() if value is not None}))
    return path
