"""Each step has its valid time, and says whether it is a reanalysis, an operational analysis or a forecast."""

import base64
import json

import numpy as np
import pytest
import xarray as xr

import tmgrid
from tests.gribs import FNL, GFS, IFS, write_grib
from tests.products import build, stored
from tests.synthetic import hours, weather, write_recipe
from tmgrid.core.origin import Status, WeatherModel

START = np.datetime64("2020-01-01T00", "ns")
TIMES = hours("2020-01-01T06", 2, "6h")
HOUR = np.timedelta64(1, "h")


def bare(times=TIMES, warmer=0):
    cube = weather(times).drop_vars(["expver", "number"]).drop_encoding()
    return cube.assign(t=(cube.t + warmer).assign_attrs(units="K"))


def origin(cube):
    return cube.status.values.tolist(), np.nan_to_num(cube.lead, nan=-1).tolist(), WeatherModel(cube.weather_model[0])


@pytest.mark.parametrize(
    ("keys", "start", "expected", "credit"),
    [
        (GFS, START, ([-1, -1], [6, 12], WeatherModel.GFS), "NOAA"),
        (GFS | {"generatingProcessIdentifier": 81}, None, ([-1, -1], [0, 0], WeatherModel.GFS), "NOAA"),
        (FNL, None, ([1, 1], [-1, -1], WeatherModel.GFS), "NOAA"),
        (GFS | {"generatingProcessIdentifier": 197}, None, ([2, 2], [-1, -1], WeatherModel.GFS), "NOAA"),
        (IFS, TIMES[0], ([-1, -1], [0, 6], WeatherModel.IFS), "CC BY 4.0"),
        (IFS | {"marsType": "an"}, None, ([1, 1], [-1, -1], WeatherModel.IFS), "IFS"),
        (IFS | {"marsClass": "ai"}, START, ([-1, -1], [6, 12], WeatherModel.AIFS), "AIFS"),
        ({"centre": "edzw"}, START, ([-1, -1], [6, 12], WeatherModel.DWD), "Wetterdienst"),
        (None, None, ([2, 2], [-1, -1], WeatherModel.ERA5), "ERA5"),
    ],
)
def test_grib_says_what_it_is(tmp_path, keys, start, expected, credit):
    recipe = write_recipe(tmp_path)
    write_grib(bare(), tmp_path / "era5/a", 2, keys=keys, start=start)
    assert build(recipe) == 0
    product = stored(tmp_path)
    assert (product.time == TIMES).all() and origin(product) == expected
    assert credit in str(product.attrs) and (credit == "ERA5" or "Hersbach" not in str(product.attrs))


def along_leads(name):
    return bare().assign_coords(valid_time=TIMES - START).rename(valid_time=name)


def cfgrib_without_valid_time():
    return along_leads("step").assign_coords(time=((), START, {"standard_name": "forecast_reference_time"}))


def thredds():
    return bare().rename(valid_time="time1").assign_coords(reftime=START)


def cdo():
    cube = bare().rename(valid_time="time").assign_attrs(institution="National Centers for Environmental Prediction")
    cube.time.encoding["units"] = "hours since 2020-01-01 00:00:00"
    return cube


def iris():
    lead = "time", [6.0, 12.0], {"standard_name": "forecast_period", "units": "hours"}
    cube = bare().rename(valid_time="time").assign_coords(forecast_period=lead)
    cube.time.attrs["standard_name"] = "time"
    return cube


FORECASTS = {
    "cfgrib": lambda: cfgrib_without_valid_time().assign_coords(valid_time=("step", TIMES)),
    "cfgrib without valid_time": cfgrib_without_valid_time,
    "weatherbench": lambda: along_leads("prediction_timedelta").expand_dims(time=[START]),
    "earthkit": lambda: along_leads("step").expand_dims(forecast_reference_time=[START]),
    "thredds": thredds,
    "cdo": cdo,
    "iris": iris,
}


@pytest.mark.parametrize("writer", FORECASTS)
def test_a_forecast_is_at_its_valid_time(tmp_path, writer):
    FORECASTS[writer]().to_netcdf(tmp_path / "a.nc")
    cube, expected = tmgrid.open_weather(tmp_path / "a.nc"), tmgrid.integrate(bare(), 500)
    assert origin(cube)[:2] == ([-1, -1], [6, 12])
    for source in cube, xr.load_dataset(tmp_path / "a.nc"):
        xr.testing.assert_allclose(tmgrid.integrate(source, 500).tm.sortby("lat"), expected.tm.sortby("lat"))


def test_runs_by_steps_give_each_time_its_shortest_lead(tmp_path):
    steps = np.array([0, 6, 12]) * HOUR
    runs = [bare(start + steps, warmer).assign_coords(valid_time=steps) for start, warmer in zip(TIMES, (0, 1))]
    cube = xr.concat(runs, xr.DataArray(TIMES, dims="time")).rename(valid_time="step")
    cube.assign_coords(valid_time=cube.time + cube.step).to_netcdf(tmp_path / "a.nc")
    read = tmgrid.open_weather(tmp_path / "a.nc")
    assert origin(read)[1] == [0, 0, 6, 12]
    warmer = read.t.values - bare(read.time.values).t.values[:, :, ::-1]
    np.testing.assert_allclose(warmer.mean(axis=(1, 2, 3)), [0, 1, 1, 1], atol=1e-3)


def test_a_step_that_only_earthkits_attribute_holds(tmp_path):
    write_grib(bare()[["t"]].isel(valid_time=[1], pressure_level=[0]), tmp_path / "one", 2, keys=IFS, start=START)
    kept = json.dumps({"message": {"__bytes_b64__": base64.b64encode((tmp_path / "one").read_bytes()).decode()}})
    cube = bare().assign_coords(valid_time=TIMES - 12 * HOUR).rename(valid_time="forecast_reference_time")
    cube.assign({name: cube[name].assign_attrs(_earthkit=kept) for name in cube}).to_netcdf(tmp_path / "a.nc")
    read = tmgrid.open_weather(tmp_path / "a.nc")
    assert (read.time == TIMES).all() and origin(read) == ([-1, -1], [12, 12], WeatherModel.IFS)


def test_a_forecast_with_only_its_start_is_refused():
    cube = cfgrib_without_valid_time().isel(step=1, drop=True)
    cube.z.attrs["GRIB_dataType"] = cube.t.attrs["GRIB_dataType"] = "fc"
    with pytest.raises(tmgrid.TmgridError, match="only its start"):
        tmgrid.integrate(cube, 0)


def test_ncl_names_with_the_time_in_attributes(tmp_path):
    names = {"t": "TMP_P0_L100_GLL0", "q": "SPFH_P0_L100_GLL0", "z": "HGT_P0_L100_GLL0"}
    cube = bare().isel(valid_time=0, drop=True).rename(pressure_level="lv_ISBL0", latitude="lat_0", longitude="lon_0")
    for name in names:
        cube[name].attrs |= {"initial_time": "01/01/2020 (00:00)", "forecast_time": 6, "forecast_time_units": "hours"}
    cube.rename(names).to_netcdf(tmp_path / "a.nc")
    read = tmgrid.open_weather(tmp_path / "a.nc")
    assert read.time == TIMES[0] and read.lead == 6


@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4), (4, 3, 2, 1, 0), (1, 0, 3, 2, 4)])
def test_nothing_is_replaced_by_worse(tmp_path, order):
    worst_first = [{"keys": GFS, "start": START}, {"keys": GFS}, {"keys": FNL}, {"expver": "0005"}, {}]
    recipe, best = write_recipe(tmp_path), 0
    for number in order:
        for old in (tmp_path / "era5").iterdir():
            old.unlink()
        write_grib(bare(TIMES[:1], number / 4), tmp_path / f"era5/{number}", 2, **worst_first[number])
        assert build(recipe) == 0
        best, product = max(best, number), stored(tmp_path)
        warmer = product.ts - tmgrid.integrate(bare(TIMES[:1]), product.height).ts
        assert abs(warmer.mean() - best / 4) < 0.05
    assert product.status == Status.FINAL


def test_variables_of_different_runs_are_never_paired(tmp_path, caplog):
    recipe = write_recipe(tmp_path)
    write_grib(bare()[["t", "z"]], tmp_path / "era5/a", 2, keys=GFS, start=START)
    write_grib(bare()[["q"]], tmp_path / "era5/b", 2, keys=GFS, start=TIMES[0])
    assert build(recipe) == 1 and "not from one model run" in caplog.text
    write_grib(bare()[["q"]], tmp_path / "era5/c", 2, keys=GFS, start=START)
    assert build(recipe) == 0
    assert origin(stored(tmp_path))[1] == [6, 12]


def test_levels_in_pascals_and_in_several_files(tmp_path):
    levels = np.array([1000, 925, 850, 700, 600, 500, 400, 300, 200, 100, 40, 10, 1, 0.4])
    cube = weather(TIMES, levels=levels)
    for number, chosen in enumerate([slice(0, None, 2), slice(1, None, 2)]):
        write_grib(cube.isel(pressure_level=chosen), tmp_path / str(number), 2, keys=GFS, start=START)
    read = tmgrid.open_weather(tmp_path)
    assert read.level.values.tolist() == levels.tolist()
    np.testing.assert_allclose(read.t[:, :, ::-1], cube.t, atol=0.01)


@pytest.mark.parametrize("parts", [[slice(6), slice(4, None)], range(11), [slice(None), 5, slice(2, 4)]])
def test_netcdf_files_that_split_the_levels(tmp_path, parts):
    recipe = write_recipe(tmp_path)
    for number, chosen in enumerate(parts):
        bare().isel(pressure_level=chosen).to_netcdf(tmp_path / f"era5/{number}.nc")
    assert build(recipe) == 0
    product = stored(tmp_path)
    assert (product.levels == 11).all()
    np.testing.assert_allclose(product.ztd, tmgrid.integrate(bare(), product.height).ztd, atol=5e-5)
