"""What a user would write with cfgrib and xarray for a GFS run: three variables, one grid, and a file a step.

Usage: python -m benchmarks.forecast_script OUT_FOLDER STEP.grib...
"""

import sys
from pathlib import Path

import xarray as xr


def publish(source: Path, folder: Path) -> None:
    options = {"indexpath": "", "filter_by_keys": {"typeOfLevel": "isobaricInhPa"}}
    cube = xr.load_dataset(source, engine="cfgrib", backend_kwargs=options)
    p = cube["isobaricInhPa"].astype("f4")
    e = cube["q"] * p / (0.622 + 0.378 * cube["q"])
    thickness = cube["gh"].diff("isobaricInhPa").where(cube["gh"] > 500)

    def upward(f: xr.DataArray) -> xr.DataArray:
        return ((f + f.shift(isobaricInhPa=1)) / 2 * thickness).sum("isobaricInhPa")

    a, b = upward(e / cube["t"]), upward(e / cube["t"] ** 2)
    grids = xr.Dataset({"tm": a / b, "zwd": 1e-6 * (22.1 * a + 373900 * b), "zhd": 77.6e-6 * upward(p / cube["t"])})
    grids.to_netcdf(folder / f"{source.stem}.nc", encoding={name: {"zlib": True, "complevel": 1} for name in grids})


if __name__ == "__main__":
    folder, *sources = map(Path, sys.argv[1:])
    folder.mkdir(exist_ok=True)
    for source in sources:
        publish(source, folder)
