"""`points` and `pwv` between steps, on forecasts, and without heights."""

import shutil

import numpy as np
import pandas as pd
import pytest

import tmgrid
from tests.products import put
from tests.synthetic import LEVELS, hours, weather, write_recipe
from tmgrid.cli import main
from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.period import now
from tmgrid.core.recipe import load_build_recipe
from tmgrid.core.variables import describe
from tmgrid.sources.weather.levels import level_error
from tmgrid.storage.forecast_errors import forecast_error

PLACE = {"station": "A", "lat": 30.2, "lon": 105.3, "height": 400.0}
ZARR = {"directory": "out", "formats": ["zarr"]}


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weather")
    put(folder, "a.nc", "2020-01-01T18", 3, "3h")
    return write_recipe(folder)


def test_each_row_gets_one_interpolated_row_in_its_order(recipe, tmp_path):
    steps = tmgrid.points(recipe, pd.DataFrame([PLACE]))
    times = ["2020-01-01 23:00", "2020-01-01 18:00", "2020-01-01 23:00", "2020-01-02 01:00", "2020-01-01 19:00"]
    rows = pd.DataFrame(PLACE | {"time": times, "note": list("abcde"), "lat": [30.2] * 4 + [10]})
    rows.to_csv(tmp_path / "s.csv", index=False)
    assert main(["points", str(recipe), str(tmp_path / "s.csv"), "-o", str(tmp_path / "o.csv")]) == 0
    table = pd.read_csv(tmp_path / "o.csv", keep_default_na=False, na_values={"ztd": ""})
    late = steps["ztd"][1] / 3 + 2 * steps["ztd"][2] / 3
    np.testing.assert_allclose(table["ztd"], [late, steps["ztd"][0], late, np.nan, np.nan], atol=2e-6)
    assert table["note"].tolist() == list("abcde") and table["status"].tolist() == [2, 2, 2, 0, 0]
    assert table["reason"][3] == "no weather at this step" and "outside" in table["reason"][4]
    assert list(table)[: len(steps.columns)] == list(steps)


def test_a_row_without_a_time_is_refused(recipe):
    with pytest.raises(InputError, match="row 2: station A has no time"):
        tmgrid.points(recipe, pd.DataFrame(PLACE | {"time": ["2020-01-01 19:00", None]}))


def test_stations_without_heights_stand_on_the_terrain(tmp_path, caplog):
    posts = np.add.outer(np.arange(1201), 2 * np.arange(1201)) + 100
    posts.astype(">i2").tofile(tmp_path / "N30E105.hgt")
    put(tmp_path, "a.nc", "2020-01-01", 1)
    region = {"west": 105, "east": 105.01, "south": 30.99, "north": 31}
    terrain = {"source": "files", "paths": ["*.hgt"]}
    recipe = write_recipe(tmp_path, terrain=terrain, region=region, resolutions=["3s"], output=ZARR)
    stations = pd.DataFrame({"station": ["A", "B"], "lat": [30.995, 30.25], "lon": [105.005, 105.75]})
    table = tmgrid.points(recipe, stations)
    assert table["height"].tolist() == [118, 2800] and set(table["height_source"]) == {"terrain"}
    assert "no heights" in caplog.text
    assert table["ztd"].equals(tmgrid.points(recipe, stations.assign(height=[118, 2800]))["ztd"])
    tmgrid.build_products(recipe)
    np.testing.assert_allclose(tmgrid.open_product(recipe)["height"][::-1], posts[:13, :13], atol=0.01)


def test_resolutions_as_fractions_and_arc_seconds(tmp_path):
    region = {"west": 105, "east": 105.1, "south": 30, "north": 30.1}
    recipe = write_recipe(tmp_path, region=region, resolutions=["1/1200", "30s", 0.05])
    assert load_build_recipe(recipe).resolutions == [1 / 1200, 1 / 120, 0.05]
    for wrong in "1/0", "3 km", "0s", True:
        with pytest.raises(RecipeError, match="resolutions"):
            load_build_recipe(write_recipe(tmp_path, resolutions=[wrong]))


@pytest.fixture(scope="module")
def forecast(tmp_path_factory):
    """A store of three hourly steps: one of ERA5T, then two forecasts."""
    folder = tmp_path_factory.mktemp("forecast")
    start, recipe = now().astype("M8[h]") - 1, write_recipe(folder, output=ZARR)
    put(folder, "a.nc", start, 1, expver="0005")
    origin = {"status": [-1, -1], "lead": [7.0, 8], "weather_model": [2, 2]}
    ahead = weather(hours(start + 1, 2)).drop_vars("expver")
    ahead = ahead.assign_coords({name: ("valid_time", each, describe(name).attrs) for name, each in origin.items()})
    ahead.to_netcdf(folder / "era5/b.nc")
    tmgrid.build_products(recipe)
    shutil.rmtree(folder / "era5")
    return recipe, start.astype("M8[m]")


def test_forecasts_show_as_such_and_give_water_vapour_without_a_barometer(forecast):
    recipe, start = forecast
    steps = tmgrid.points(recipe, pd.DataFrame([PLACE]))
    assert steps["status"].tolist() == [1, -1, -1] and steps["lead"].fillna(-9).tolist() == [-9, 7, 8]
    epochs = pd.DataFrame(PLACE | {"time": start + np.array([0, 1, 93])})
    model = tmgrid.points(recipe, epochs)
    water = tmgrid.pwv(epochs.assign(ztd=model["ztd"]), recipe=recipe)
    for table in model, water:
        assert table["status"].tolist() == [1, -1, -1] and table["lead"].fillna(-9).tolist() == [-9, 7, 8]
    assert set(water["ps_source"]) == {"product"}
    np.testing.assert_allclose(water["pwv"], model["pwv"], atol=0.03)
    of_pressure = 0.36 * forecast_error(None, "ps", 7)  # mm of water for each hPa
    of_tm = water["pwv"][1] / water["tm"][1] * forecast_error(None, "tm", 7)
    expected = np.linalg.norm([water["pwv_sigma"][0], of_pressure, of_tm])
    assert water["pwv_sigma"][1] == pytest.approx(expected, abs=0.01)


def test_the_commands_take_a_products_folder(forecast, tmp_path):
    folder, table, output = (str(each) for each in (forecast[0].parent / "out", tmp_path / "s.csv", tmp_path / "o.csv"))
    pd.DataFrame([PLACE | {"time": forecast[1] + 70, "ztd": 2.35}]).to_csv(table, index=False)
    for arguments in ["points", folder, table], ["pwv", table, "--recipe", folder]:
        assert main([*arguments, "-o", output]) == 0
        assert pd.read_csv(output).loc[0, ["status", "method"]].tolist() == [-1, "carried"]


def test_few_levels_add_to_the_error_of_water_vapour(recipe):
    row = pd.DataFrame([PLACE | {"time": "2020-01-01 19:00", "ztd": 2.35}])
    row["ps"] = tmgrid.points(recipe, row)["ps"]
    water = tmgrid.pwv(row, recipe=recipe, ztd_sigma=0, ps_sigma=0).iloc[0]
    tm_sigma = np.hypot(1.6, 60 * level_error(LEVELS))
    assert tm_sigma > 1.63 and water["pwv_sigma"] == pytest.approx(
        0.984 * water["pwv"] * tm_sigma / water["tm"], abs=0.001
    )
