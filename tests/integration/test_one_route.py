"""Builds, the API and `points` take one route, and know the variables only from their table."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tmgrid
from tests.products import assert_same_product, build, put, stored
from tests.synthetic import hours, weather, write_recipe
from tmgrid.storage.records import Records

ROOT = Path(__file__).parents[2]
STATIONS = "station,lat,lon,height\nNORTH,31.9,104.06,520\nNODE,30,105,400\nSOUTH,29.2,106.3,900\n"


@pytest.mark.parametrize(("level", "agree"), [(200, True), (1000, False)])
def test_the_build_and_the_api_judge_two_final_files_alike(tmp_path, level, agree):
    recipe, cube = write_recipe(tmp_path), weather(hours("2020-01-01", 2))
    cube.to_netcdf(tmp_path / "era5/a.nc")
    cube.assign(t=cube.t.where(cube.pressure_level != level, cube.t + 0.2)).to_netcdf(tmp_path / "era5/b.nc")
    (tmp_path / "stations.csv").write_text("station,lat,lon,height\nLOW,30,106,200\n")
    calls = (
        lambda: tmgrid.build_products(recipe),
        lambda: tmgrid.open_weather(tmp_path / "era5").load(),
        lambda: tmgrid.points(recipe, tmp_path / "stations.csv"),
    )
    for call in calls:
        if agree:
            call()
            continue
        with pytest.raises(tmgrid.TmgridError, match="disagree: ts"):
            call()


def test_a_grid_built_in_bands_and_windows_equals_one_built_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("tmgrid.storage.store._LONGEST_TILE", 6)
    (tmp_path / "stations.csv").write_text(STATIONS)
    recipe = write_recipe(tmp_path, resolutions=[1, 0.25], stations="stations.csv", tm_models=["bevis"])
    cube = weather(hours("2020-01-01T12", 6, "6h"))
    cube.t[1, 3, 0, 0] = np.nan  # in the last band alone
    cube.to_netcdf(tmp_path / "era5/final.nc")
    put(tmp_path, "early.nc", "2020-01-01T12", 3, "6h", expver="0005")
    assert build(recipe, "--output", tmp_path / "whole") == 0
    monkeypatch.setattr("tmgrid.integration.integrate.TILE_BYTES", 8000)
    monkeypatch.setattr("tmgrid.output.exports._LOADED_AT_ONCE", 0)
    assert build(recipe) == 0
    assert stored(tmp_path).status.values.tolist() == [2, 1, 2, 2, 2, 2]
    assert_same_product(tmp_path / "out", tmp_path / "whole")


def test_each_step_records_its_origin(tmp_path):
    put(tmp_path, "a.nc", "2020-01-01", 2)
    put(tmp_path, "b.nc", "2020-01-01T03", 1, levels=np.array([1000, 850, 700, 550, 400, 300, 200.0]), expver="0005")
    assert build(write_recipe(tmp_path)) == 0
    product = stored(tmp_path)
    assert product.levels.values.tolist() == [11, 11, 0, 7] and product.weather_model.values.tolist() == [1, 1, 0, 1]
    assert product.lead.isnull().all()
    record = Records(tmp_path / "out/1p00").day(np.datetime64("2020-01-01"))
    assert {Path(name).name: len(steps) for name, steps in record["sources"].items()} == {"a.nc": 2, "b.nc": 1}


def test_a_past_month_of_kept_series_follows_its_days(tmp_path):
    (tmp_path / "stations.csv").write_text(STATIONS)
    recipe = write_recipe(tmp_path, stations="stations.csv")
    for name, expver, status in ("a.nc", "0005", 1), ("b.nc", "0001", 2):
        path = put(tmp_path, name, "2020-01-27", 12, "12h", expver=expver)
        expected = tmgrid.integrate(tmgrid.open_weather(path), xr.DataArray(400, {"lat": 30, "lon": 105}))
        assert build(recipe) == 0 and (tmp_path / "out/stations/.months/202001.nc").exists()
        table = tmgrid.points(recipe, tmp_path / "stations.csv").query("station == 'NODE'")
        assert set(table["method"]) == {"kept"} and set(table["status"]) == {status}
        np.testing.assert_allclose(table["tm"], expected.tm, atol=1e-3)


def test_the_contributors_trial_variable_reaches_every_output(tmp_path):
    """Applies the two lines that the contributor's page shows to a copy of the package."""
    page = (ROOT / "docs/contributing.md").read_text().split("## Adding a variable")[1]
    declaration, formula = re.findall(r"```text\n(.*?)```", page, re.S)[:2]
    package = shutil.copytree(ROOT / "tmgrid", tmp_path / "tmgrid", ignore=shutil.ignore_patterns("column.*.nb*"))
    for name, after, line in (
        ("core/variables.py", "COLUMN = {\n", declaration),
        ("physics/column.py", "    result.ps = ps\n", formula),
    ):
        (package / name).write_text((package / name).read_text().replace(after, after + line))
    (tmp_path / "stations.csv").write_text(STATIONS)
    recipe = write_recipe(tmp_path, stations="stations.csv")
    put(tmp_path, "a.nc", "2020-01-01", 4, "6h")
    assert build(recipe) == 0  # without the variable, which the day then gains
    for arguments in "build recipe.yaml", "points recipe.yaml stations.csv -o p.csv":
        subprocess.run([sys.executable, "-m", "tmgrid", *arguments.split()], cwd=tmp_path, check=True)
    folder = tmp_path / "out/1p00"
    exports = [xr.load_dataset(path) for path in folder.rglob("*.nc")]
    assert len(exports) == 4
    for values in stored(tmp_path), *exports, pd.read_csv(tmp_path / "p.csv"):
        np.testing.assert_allclose(values["conversion"], values["pwv"] / values["zwd"], rtol=2e-3)


def test_one_step_of_a_grid_that_is_wider_than_a_window(tmp_path, monkeypatch):
    monkeypatch.setattr("tmgrid.storage.store._LONGEST_TILE", 6)
    recipe = write_recipe(tmp_path, resolutions=[0.5], time={"step": "1h"})
    put(tmp_path, "a.nc", "2020-01-01", 1)
    assert build(recipe, "--output", tmp_path / "whole") == 0
    monkeypatch.setattr("tmgrid.integration.integrate.TILE_BYTES", 20_000)  # holds the step, but no row of the day
    assert build(recipe) == 0
    assert_same_product(tmp_path / "out", tmp_path / "whole")
