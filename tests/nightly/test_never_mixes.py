"""A product never mixes values that do not belong together, and destroys nothing."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tmgrid
from tests.products import assert_like_fresh_build, build, put, stamps, stored
from tests.standins.cds import KEY, CdsServer, as_netcdf
from tests.standins.era5 import Clock
from tests.standins.forecasts import GfsMirror
from tests.synthetic import REGION, hours, weather, write_recipe
from tmgrid.cli import main

STATIONS = "station,lat,lon,height\nCHDU,30.64,104.06,520\n"


@pytest.mark.parametrize("name", ["index.html", ".work/thesis.tex", ".lock", "calibration/models/mine.nc"])
def test_a_first_build_leaves_a_users_files_alone(tmp_path, caplog, name):
    put(tmp_path, "a.nc", "2020-01-01", 1)
    (mine := tmp_path / "out" / name).parent.mkdir(parents=True, exist_ok=True)
    mine.write_text("mine")
    (tmp_path / "out/notes.txt").write_text("in nobody's way")
    (tmp_path / "out/another-product/.records").mkdir(parents=True)
    assert build(recipe := write_recipe(tmp_path)) == 2
    assert mine.read_text() == "mine" and name.split("/")[0] in caplog.text
    shutil.move(tmp_path / "out" / name.split("/")[0], tmp_path / "elsewhere")
    assert build(recipe) == 0 and (tmp_path / "out/notes.txt").exists()


def test_other_final_weather_and_back(tmp_path):
    (tmp_path / "stations.csv").write_text(STATIONS)
    put(tmp_path, "a.nc", "2020-01-01", 4, "6h")
    other = weather(hours("2020-01-01", 2, "6h"))
    other.assign(t=other.t + 1).to_netcdf(tmp_path / "other.nc")
    means = []
    for paths in "era5/*", "other.nc", "era5/*":
        recipe = write_recipe(tmp_path, weather={"source": "files", "paths": [paths]}, stations="stations.csv")
        assert build(recipe) == 0
        means.append(stored(tmp_path).ts.mean().item())
    assert means[0] == means[2] == pytest.approx(means[1] - 0.5, abs=0.05)
    assert_like_fresh_build(recipe)


@pytest.mark.parametrize(
    ("deleted", "change"),
    [
        (["1p00/tm.zarr"], {"region": REGION | {"east": 106}}),
        (["1p00/tm.zarr"], {"constants": "zhang"}),
        (["1p00/tm.zarr", "1p00/.records"], {"region": REGION | {"east": 106}}),
        (["1p00"], {"constants": "zhang"}),
    ],
)
def test_what_outlives_a_store_still_holds_the_recipe_to_it(tmp_path, caplog, deleted, change):
    (tmp_path / "stations.csv").write_text(STATIONS)
    put(tmp_path, "a.nc", "2020-01-01", 2)
    assert build(write_recipe(tmp_path, stations="stations.csv")) == 0
    for name in deleted:
        shutil.rmtree(tmp_path / "out" / name)
    before = stamps(tmp_path / "out/1p00") | stamps(tmp_path / "out/stations")
    assert build(recipe := write_recipe(tmp_path, stations="stations.csv", **change)) == 2
    assert f"{next(iter(change))} is " in caplog.text and "To start afresh" in caplog.text
    assert stamps(tmp_path / "out/1p00") | stamps(tmp_path / "out/stations") == before
    if "constants" in change:
        assert main(["points", str(recipe), str(tmp_path / "stations.csv"), "-o", str(tmp_path / "p.csv")]) == 2


def test_a_mean_rests_on_the_steps_that_have_its_variable(tmp_path):
    put(tmp_path, "a.nc", "2020-01-01", 6, "6h")
    assert build(write_recipe(tmp_path, tm_models=["bevis"])) == 0
    put(tmp_path, "b.nc", "2020-01-02T12", 6, "6h")
    assert build(write_recipe(tmp_path)) == 0
    mean = xr.load_dataset(tmp_path / "out/1p00/means/2020/test_mean_1p00_202001.nc")
    np.testing.assert_allclose(mean.tm_bevis[0], stored(tmp_path).tm_bevis[:6].mean("time"), rtol=1e-6)
    assert mean[mean.tm_bevis.ancillary_variables] == 6 and mean[mean.tm.ancillary_variables] == 12


def test_only_a_whole_period_has_a_final_mean(tmp_path):
    def month():
        assert (
            build(write_recipe(tmp_path, time={"step": "1d"}, output={"directory": "out", "formats": ["netcdf"]})) == 0
        )
        mean = xr.load_dataset(tmp_path / "out/1p00/means/2021/test_mean_1p00_202102.nc")
        return mean.status.item(), *np.datetime_as_string(mean.time_bounds[0], "D")

    put(tmp_path, "a.nc", "2021-02-10", 1)
    assert month() == (1, "2021-02-10", "2021-02-11")
    put(tmp_path, "a.nc", "2021-02-01", 28, "1D")
    assert month() == (2, "2021-02-01", "2021-03-01")


def test_weather_that_has_vanished_is_a_reason_to_try_later(tmp_path, caplog):
    path = put(tmp_path, "a.nc", "2020-01-01", 1)
    assert build(recipe := write_recipe(tmp_path)) == 0
    path.unlink()
    assert build(recipe) == build(recipe) == 75 and "no file matches" in caplog.text
    (tmp_path / "era5/README.txt").write_text("The disk is not mounted.")
    assert build(recipe) == 75 and "none of its files holds weather" in caplog.text


def test_a_clock_that_was_reset_changes_nothing(tmp_path, monkeypatch, caplog):
    region, time = {"west": 103, "east": 104, "south": 30, "north": 31}, {"start": "-1d", "step": "1d"}
    recipe = write_recipe(tmp_path, region=region, weather={"source": "cds"}, time=time)
    with CdsServer() as cds:
        cds.encode = as_netcdf
        monkeypatch.setenv("TMGRID_CDS_URL", cds.api)
        monkeypatch.setenv("CDSAPI_KEY", KEY)
        for now, status in (
            ("1970-01-01", 75),
            ("2024-01-31", 0),
            ("1970-01-01", 75),
            ("2023-01-31", 75),
            ("2024-02-01", 0),
        ):
            Clock(monkeypatch, f"{now}T03:00")
            assert build(recipe) == status
    assert "clock says 2023" in caplog.text and stored(tmp_path).time[0] > np.datetime64("2024-01-20")


def test_a_forecast_needs_a_right_clock_too(tmp_path, monkeypatch, caplog):
    Clock(monkeypatch, "1970-01-01T03:00")
    with GfsMirror() as gfs:
        recipe = write_recipe(tmp_path, weather=None, forecast={"source": "gfs", "ahead": "4h", "url": gfs.url})
        assert build(recipe) == 75 and "clock says 1970" in caplog.text and not gfs.requests


def test_a_backfill_keeps_a_link_and_an_open_dataset_right(tmp_path):
    put(tmp_path, "b.nc", "2020-01-02", 8, "6h")
    assert build(recipe := write_recipe(tmp_path)) == 0
    link = tmp_path / "out/1p00/tm.zarr"
    (tmp_path / "disk").mkdir()
    link.symlink_to(link.rename(tmp_path / "disk/china.zarr"))
    opened, before = tmgrid.open_product(recipe), stored(tmp_path)
    put(tmp_path, "a.nc", "2020-01-01", 2, "3h")
    assert build(recipe) == 0
    assert link.is_symlink() and [path.name for path in (tmp_path / "disk").iterdir()] == ["china.zarr"]
    assert xr.open_zarr(tmp_path / "disk/china.zarr").sizes["time"] == 23
    xr.testing.assert_equal(opened.tm[1::2, 2, ::-2], before.tm[1::2, 2, ::-2])
    xr.testing.assert_identical(opened.tm.drop_attrs().load(), before.tm.drop_attrs())
    (tmp_path / "disk").rename(tmp_path / "unmounted")
    assert build(recipe) == 1 and link.is_symlink()


def test_a_folder_serves_in_place_of_its_recipe(tmp_path):
    (stations := tmp_path / "stations.csv").write_text(STATIONS)
    put(tmp_path, "a.nc", "2020-01-01", 2)
    assert (
        build(recipe := write_recipe(tmp_path, resolutions=[1, 0.5], stations="stations.csv", constants="zhang")) == 0
    )
    table, product = tmgrid.points(recipe, stations), tmgrid.open_product(recipe).load()
    folder = (tmp_path / "out").rename(tmp_path / "copied")
    pd.testing.assert_frame_equal(tmgrid.points(folder, stations), table)
    xr.testing.assert_identical(tmgrid.open_product(folder).load(), product)
    assert tmgrid.open_product(folder / "1p00").sizes["lat"] == 4
    assert tmgrid.status(folder)["grids"]["1p00"]["final"] == 2
    assert main(["status", str(tmp_path / "era5")]) == 1
