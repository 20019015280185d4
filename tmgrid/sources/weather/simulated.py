"""Simulated weather for demonstrations: one real ERA5 step, with made-up seasons and passing anomalies."""

import hashlib
from pathlib import Path

import numpy as np
import scipy
import xarray as xr

from tmgrid.core.errors import RecipeError
from tmgrid.core.period import now
from tmgrid.core.recipe import BuildRecipe
from tmgrid.physics.constants import DRY_GAS_CONSTANT, EPSILON
from tmgrid.physics.humidity import saturation_over_water
from tmgrid.sources import cache
from tmgrid.storage.netcdf import read_netcdf, write_netcdf

DEMO_FILE = Path(__file__).parents[2] / "data" / "demo-era5.nc"
ATTRIBUTION = "Simulated weather, made from one step of modified Copernicus Climate Change Service information (ERA5)."
USUAL_STEP = np.timedelta64(720, "m")
_MARGIN = 12.0  # degrees: two of the coarse cells
_MOST_HUMIDITY = 1.2  # of saturation
_VERSION = 2  # of the simulation, so that the cache never mixes two


def _real_step(recipe: BuildRecipe) -> xr.Dataset:
    real, region = read_netcdf(DEMO_FILE).isel(time=0, drop=True), recipe.region
    rows = (real.latitude > region.south - _MARGIN) & (real.latitude < region.north + _MARGIN)
    columns = (real.longitude - region.west + _MARGIN) % 360 < region.unwrapped_east - region.west + 2 * _MARGIN
    return real.isel(latitude=rows, longitude=columns).drop_encoding()


def _simulate(real: xr.Dataset, times: np.ndarray) -> xr.Dataset:
    """Warmer air holds more vapour and lifts the levels above it, so that the columns stay hydrostatic."""
    rng = np.random.default_rng(times[0].astype(int) % 2**32)
    axes = {"time": times.astype("M8[ns]"), "latitude": real.latitude.data, "longitude": real.longitude.data}

    def anomaly() -> xr.DataArray:
        noise = scipy.ndimage.gaussian_filter(rng.normal(size=[len(axis) for axis in axes.values()]), 1, mode="wrap")
        return xr.DataArray(noise / noise.std(), list(axes.items()))

    day = xr.DataArray((times - times.astype("M8[Y]")) / np.timedelta64(1, "D"), [("time", axes["time"])])
    summer = (1 - np.cos(2 * np.pi * day / 365.25)) / 2  # 0 on the real step's date
    storminess = 0.8 + abs(real.latitude) / 20
    warming = 28 * summer * np.sign(real.latitude) * np.sin(np.radians(real.latitude)) ** 2 + storminess * anomaly()
    weight = ((real.level - 200) / 800).clip(0, 1)
    log_pressure = np.log(real.level.clip(200, 1000) / 1000)
    weight_below = (1000 - real.level.clip(200, 1000) + 200 * log_pressure) / 800  # the weight's integral in ln p
    t = real.t + weight * warming
    saturated = EPSILON * xr.apply_ufunc(saturation_over_water, t) / real.level
    simulated = {
        "t": t,
        "q": (real.q * np.exp(weight * (0.06 * warming + 0.15 * anomaly()))).clip(max=_MOST_HUMIDITY * saturated),
        "z": real.z + DRY_GAS_CONSTANT * weight_below * warming + 120 * storminess * anomaly(),
    }
    return xr.Dataset(
        {
            name: field.transpose("time", ...).astype(np.float32).assign_attrs(real[name].attrs)
            for name, field in simulated.items()
        },
        attrs={"title": "Simulated weather", "attribution": ATTRIBUTION},
    )


def simulated_files(recipe: BuildRecipe) -> list[Path]:
    """A weather file for each month of the recipe's time, made in the cache unless it is there."""
    first, last = recipe.time.bounds(now()) if recipe.time else (None, now())
    if not recipe.time or first is None:
        raise RecipeError(f"{recipe.path}: simulated weather needs a start, such as time: {{start: 2020-01-01}}")
    step = np.timedelta64(recipe.time.step, "m") if recipe.time.step else USUAL_STEP
    folder = hashlib.sha256(f"{_VERSION} {recipe.region} {step}".encode()).hexdigest()[:12]
    months = np.arange(first.astype("M8[M]"), last.astype("M8[M]") + 1)
    paths = [cache.cache_path(f"simulated/{folder}/simulated_{month}.nc") for month in months]
    for month, path in zip(months, paths):
        if not cache.hold(path):
            times = np.arange(month.astype("M8[m]"), (month + 1).astype("M8[m]"), step)
            with cache.staging(".nc") as partial:
                write_netcdf(_simulate(_real_step(recipe), times), partial)
                cache.admit(partial, path)
    return paths
