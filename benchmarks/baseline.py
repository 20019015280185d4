"""The plain xarray + Dask script that a user would write: trapezoids, three variables, one grid, one file.

Usage: python -m benchmarks.baseline WEATHER OUT.nc. It prints the seconds taken, leaving out its imports.
"""

import sys
import time

import xarray as xr

GROUND = 500  # m, everywhere


def open_cube(source: str) -> xr.Dataset:
    options = {"engine": "cfgrib", "indexpath": ""} if source.endswith(".grib") else {}
    cube = xr.open_dataset(source, chunks={}, **options)
    level = next(name for name in ("pressure_level", "isobaricInhPa", "level") if name in cube.dims)
    return cube.rename({level: "p"}).chunk(p=-1)


def integrate(cube: xr.Dataset) -> xr.Dataset:
    pressure, height = cube["p"].astype("float32"), cube["z"] / 9.80665
    vapour = cube["q"] * pressure / (0.622 + 0.378 * cube["q"])
    thickness = height.diff("p").where(height > GROUND)
    integrands = {"first": vapour / cube["t"], "second": vapour / cube["t"] ** 2, "dry": pressure / cube["t"]}
    sums = {name: ((each + each.shift(p=1)) / 2 * thickness).sum("p") for name, each in integrands.items()}
    wet = 1e-6 * (22.1 * sums["first"] + 373900 * sums["second"])
    return xr.Dataset({"tm": sums["first"] / sums["second"], "zwd": wet, "zhd": 77.6e-6 * sums["dry"]})


def run(source: str, target: str) -> None:
    grids = integrate(open_cube(source)).compute()
    grids.to_netcdf(target, encoding={name: {"zlib": True, "complevel": 1} for name in grids})


if __name__ == "__main__":
    start = time.perf_counter()
    run(*sys.argv[1:])
    print(time.perf_counter() - start)
