"""The fields at the weather model's surface join the cube, and never hold a step back."""

import numpy as np
import pytest
import xarray as xr

import tmgrid
from tests.gribs import GFS, IFS, write_grib
from tests.products import build, stored
from tests.synthetic import LAT, LON, hours, weather, write_recipe
from tmgrid.sources.weather.catalogue import Catalogue
from tmgrid.sources.weather.dataset_cubes import dataset_cubes

TIMES = hours("2020-01-01", 3, "12h")
EXPECTED = {"t2m": 295, "e2m": 23.36, "sp": 950, "zs": 5000, "tcwv": 30}  # the dew point is 20 C


def single_levels(times=TIMES, lat=LAT, lon=LON):
    """The 2 m temperature rises by 1 K for each degree east of 103E."""
    like = weather(times, lat, lon).t.isel(pressure_level=0, drop=True).drop_encoding()
    values = {"t2m": (295, "K"), "d2m": (293.15, "K"), "sp": (95000, "Pa"), "z": (5000, "m**2 s**-2")}
    values["tcwv"] = 30, "kg m**-2"
    ripple = 1 + 1e-6 * np.arange(like.size).reshape(like.shape) % 7e-5
    fields = {name: like.copy(data=x * ripple).assign_attrs(units=units) for name, (x, units) in values.items()}
    fields["t2m"] = (fields["t2m"] + (like.longitude - 103) % 360).assign_attrs(units="K")
    return xr.Dataset(fields)


def assert_expected(cube, names=EXPECTED):
    for name in names:
        assert cube[name].dtype == np.float32 and cube[name].dims == ("time", "lat", "lon")
        assert all(cube[name].chunksizes[axis] == cube.t.chunksizes[axis] for axis in cube[name].dims)
        values = cube[name] - (cube.lon - 103 if name == "t2m" else 0)
        np.testing.assert_allclose(values, EXPECTED[name], rtol=2e-3, err_msg=name)


def test_a_sibling_file_on_a_larger_grid_in_the_other_convention(tmp_path):
    weather(TIMES).to_netcdf(tmp_path / "levels.nc")
    single_levels(TIMES[:2], LAT[::-1], np.arange(103, 110, 0.5) - 360).to_netcdf(tmp_path / "single.nc")
    cube = tmgrid.open_weather(tmp_path)
    assert_expected(cube.isel(time=[0, 1]))
    assert_expected(cube, ["zs"])
    assert cube.t2m[2].isnull().all()
    assert_expected(dataset_cubes(cube)[0].isel(time=[0, 1]))


@pytest.mark.parametrize("lazy", [False, True])
def test_a_users_dataset(lazy):
    surface = single_levels().rename(z="orog")
    surface["orog"] = (surface.orog.isel(valid_time=0, drop=True) / 9.80665).assign_attrs(units="m")
    dataset = weather(TIMES).merge(surface, compat="override")
    assert_expected(dataset_cubes(dataset.chunk(valid_time=2, latitude=4) if lazy else dataset)[0])


def test_specific_humidity_at_2_m_in_grib_and_only_from_the_same_run(tmp_path):
    surface = single_levels().rename(z="orog", tcwv="pwat", d2m="sh2")
    surface["orog"], surface["sh2"] = surface.orog / 9.80665, xr.full_like(surface.sh2, 0.015438)
    write_grib(weather(TIMES), tmp_path / "levels", 2, keys=GFS, start=TIMES[0])
    write_grib(surface, tmp_path / "other", 2, keys=GFS, start=TIMES[0] - np.timedelta64(6, "h"))
    assert "t2m" not in tmgrid.open_weather(tmp_path)
    write_grib(surface, tmp_path / "same", 2, keys=GFS, start=TIMES[0])
    assert_expected(tmgrid.open_weather(tmp_path))


def test_the_ground_of_step_0_serves_later_days(tmp_path):
    write_grib(single_levels(TIMES[:1])[["z"]].rename(z="zs"), tmp_path / "0", 2, keys=IFS)
    write_grib(weather(TIMES[2:]), tmp_path / "24", 2, keys=IFS, start=TIMES[0])
    assert_expected(tmgrid.open_weather(tmp_path), ["zs"])
    (files,) = Catalogue.of(sorted(tmp_path.iterdir()), {}, None).file_days(TIMES[2:].astype("M8[m]")).values()
    assert {each.file.path.name for each in files} == {"0", "24"}


def test_a_2_m_file_that_arrives_later_makes_its_steps_due(tmp_path):
    recipe = write_recipe(tmp_path)
    weather(TIMES).to_netcdf(tmp_path / "era5/levels.nc")
    assert build(recipe) == 0
    single_levels(hours(TIMES[2], 5)).to_netcdf(tmp_path / "era5/single.nc")
    assert build(recipe) == 0
    product = stored(tmp_path)
    assert (product.time == TIMES).all()
    assert product.t2m.notnull().any(["lat", "lon"]).values.tolist() == [False, False, True]


@pytest.mark.parametrize("fault", ["cut", "corrupt", "units", "elsewhere", "zeros"])
def test_a_bad_2_m_file_never_holds_tm_back(tmp_path, fault):
    recipe, path = write_recipe(tmp_path), tmp_path / "era5/single.nc"
    weather(TIMES).to_netcdf(tmp_path / "era5/levels.nc")
    surface = single_levels(lat=LAT + 10 * (fault == "elsewhere"))[["t2m"]]
    surface.t2m.attrs["units"] = "m" if fault == "units" else "K"
    surface.t2m.values[:, :2] *= fault != "zeros"
    surface.to_netcdf(path, encoding={"t2m": {"zlib": True}})
    content = path.read_bytes()
    if fault == "corrupt":
        start = content.rindex(b"\x78\x5e")
        path.write_bytes(content[: start + 10] + bytes(20) + content[start + 30 :])
    if fault == "cut":
        path.write_bytes(content[:-500])
    assert build(recipe) == (75 if fault == "cut" else 0)
    assert (stored(tmp_path).status == 2).all()
    if fault != "cut":
        assert np.isnan(tmgrid.open_weather(tmp_path / "era5").get("t2m", np.nan)).all()
