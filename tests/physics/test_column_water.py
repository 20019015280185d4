"""What tying a column's water to the model's own total gains, on real weather thinned to ECMWF's open levels."""

import numpy as np
import pytest
import xarray as xr

import tmgrid

OPEN_LEVELS = [1000, 925, 850, 700, 600, 500, 400, 300, 250, 200, 150, 100, 50]


def hainan(real_data):
    """Its single-level file has no surface pressure, so that is taken from all 37 levels at ERA5's own ground."""
    cube = tmgrid.open_weather(real_data / "era5/hainan").load()
    orography = xr.open_dataset(real_data / "terrain/era5-orography.nc")["z"].squeeze(drop=True) / 9.80665
    ground = orography.rename(latitude="lat", longitude="lon").sel(lat=cube.lat, lon=cube.lon, method="nearest")
    ground = ground.reset_coords(drop=True).assign_coords(lat=cube.lat, lon=cube.lon)
    return cube.assign(sp=tmgrid.integrate(cube, ground).ps), ground


def gfs(path):
    cube = tmgrid.open_weather(path).load()
    return cube, cube.zs.isel(time=0, drop=True) / 9.80665


@pytest.mark.parametrize("source", ["hainan", "gfs.grb", "*.grib2"])
def test_the_tie_brings_thinned_weather_closer(real_data, source):
    """`pytest -s` prints the manual's figures: RMS in mm of ZTD against all the levels, without and with the tie."""
    cube, ground = hainan(real_data) if source == "hainan" else gfs(real_data / "other-weather" / source)
    full = tmgrid.integrate(cube.drop_vars("tcwv"), ground).ztd
    thinned = cube.sel(level=OPEN_LEVELS[: None if 50 in cube.level else -1])
    plain, tied = (
        1000 * float(np.sqrt(((tmgrid.integrate(each, ground).ztd - full) ** 2).mean()))
        for each in (thinned.drop_vars("tcwv"), thinned)
    )
    print(source, f"{plain:.1f} {tied:.1f}")
    assert tied < plain
