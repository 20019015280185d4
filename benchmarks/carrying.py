"""Print the error of carrying real columns to another height: python -m benchmarks.carrying"""

import os
from pathlib import Path

import numpy as np
import xarray as xr

import tmgrid
from tmgrid.physics import slab
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.physics.delays import hydrostatic_delay_per_hpa, wet_delay_coefficients

FILES = (
    "ERA-5_2018_03_27_T13_00_00.nc",
    "ERA5_N30_N40_E120_E140_20101017_14.grb",
    "arizona/walnut_gulch_pl.nc",
    "era5_tl31_19590102T00.nc",
    "hainan/hisy.nc",
)
DISTANCES = (250, 500, 1000, 1500, 2000)
LOWEST = -500


def squared_errors(weather: xr.Dataset, ground: xr.DataArray, distance: float) -> list[float]:
    """Mean squares of Tm (K), ZTD (mm) and pressure (hPa), up and down from the ground of each node."""
    constants = REFRACTIVITY["bevis1994"]
    rise = xr.DataArray([distance, -distance], dims="way")
    start, truth = (
        tmgrid.integrate(weather, (ground + rise * share).where(ground + rise >= LOWEST)) for share in (0, 1)
    )
    air = slab.carry(slab.Air(*(start[name].values for name in slab.Air._fields)), rise.values)
    a, b = wet_delay_coefficients(constants)
    per_hpa = hydrostatic_delay_per_hpa(ground["lat"].values[:, None, None], truth["height"].values, constants)
    ztd = per_hpa * air.ps + air.pwv * (a + b / air.tm)
    errors = air.tm - truth["tm"].values, 1000 * (ztd - truth["ztd"].values), air.ps - truth["ps"].values
    return [float(np.nanmean(error**2)) for error in errors]


def main() -> None:
    terrain = tmgrid.terrain_height(west=0, east=360, south=-90, north=90, resolution=0.25)
    squares = []
    for name in FILES:
        weather = tmgrid.open_weather(Path(os.environ["TMGRID_TEST_DATA"], "era5", name)).load()
        nodes = {axis: weather[axis].values for axis in ("lat", "lon")}
        ground = terrain.sel(lat=nodes["lat"], lon=nodes["lon"] % 360, method="nearest").assign_coords(nodes)
        squares.append([squared_errors(weather, ground, distance) for distance in DISTANCES])
    print("| Distance, m | Tm, K | ZTD, mm | Pressure, hPa |\n|---|---|---|---|")
    for distance, row in zip(DISTANCES, np.sqrt(np.mean(squares, axis=0))):
        print(f"| {distance} | " + " | ".join(f"{value:.2f}" for value in row) + " |")


if __name__ == "__main__":
    main()
