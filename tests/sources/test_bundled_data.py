from importlib.resources import files

import xarray as xr

DATA = files("tmgrid") / "data"


def test_the_data_stay_under_three_megabytes():
    assert sum(path.stat().st_size for path in DATA.iterdir()) < 3e6


def test_the_demo_weather_is_its_source_unchanged(real_data):
    demo = xr.load_dataset(DATA / "demo-era5.nc").isel(time=0)
    source = xr.load_dataset(real_data / "era5/era5_tl31_19590102T00.nc")
    for short, name in {"t": "temperature", "q": "specific_humidity", "z": "geopotential"}.items():
        xr.testing.assert_equal(demo[short], source[name].transpose(*demo[short].dims))
    assert "Copernicus" in demo.attrs["attribution"]
