"""Whatever the order of events, a product ends as one fresh build from the best data seen."""

import json
import os
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tmgrid
from tests.products import assert_like_fresh_build, assert_same_product, build, put, stamps, stored
from tests.synthetic import REGION, hours, weather, write_recipe
from tmgrid.cli import main
from tmgrid.core.recipe import load_build_recipe
from tmgrid.storage.commit import exclusive
from tmgrid.storage.series import read_series

STATIONS = "station,lat,lon,height\nCHDU,30.64,104.06,520\nFARAWAY,10,10,0\n"


def test_with_nothing_new_no_file_is_rewritten(tmp_path):
    (tmp_path / "stations.csv").write_text(STATIONS)
    output = {"directory": "out", "formats": ["netcdf", "geotiff", "png"]}
    recipe = write_recipe(tmp_path, stations="stations.csv", tm_models=["bevis"], output=output)
    path = put(tmp_path, "a.nc", "2020-01-01", 30)
    assert build(recipe) == 0
    before = stamps(tmp_path / "out")
    assert build(recipe) == 0
    assert stamps(tmp_path / "out") == before
    path.touch()
    assert build(recipe) == 0
    assert all(".records" in path.parts for path, _ in stamps(tmp_path / "out").items() - before.items())


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_arrival(tmp_path, seed):
    arrivals = [
        ("2020-01-30T13", 1, "1h", "0001"),
        ("2020-01-31", 4, "6h", "0001"),
        ("2020-01-31", 30, "1h", "0005"),
        ("2020-02-01T03", 9, "1h", "0001"),
        ("2020-02-03T06", 5, "1h", "0005"),
        ("2020-01-28", 24, "1h", "0001"),
    ]
    random.Random(seed).shuffle(arrivals)
    (tmp_path / "stations.csv").write_text(STATIONS)
    recipe = write_recipe(tmp_path, resolutions=[1, 0.5], stations="stations.csv", tm_models=["bevis"])
    for number, (start, count, step, expver) in enumerate(arrivals):
        put(tmp_path, f"{number}.nc", start, count, step, expver=expver)
        assert build(recipe) == 0
    assert_like_fresh_build(recipe)
    product = stored(tmp_path)
    assert (product.time == pd.date_range("2020-01-28", "2020-02-03T10", freq="h")).all()
    assert np.bincount(product.status).tolist() == [89, 28, 38]
    assert (product.tm.isnull().all(["lat", "lon"]) == (product.status == 0)).all()


def test_a_stored_step_is_never_removed_or_downgraded(tmp_path):
    recipe, path = write_recipe(tmp_path), put(tmp_path, "a.nc", "2020-01-01")
    assert build(recipe) == 0
    first = stored(tmp_path)
    put(tmp_path, "a.nc", "2020-01-01", expver="0005")
    assert build(recipe) == 0
    (weather(hours("2020-01-01", 24)) * np.nan).to_netcdf(path)
    assert build(recipe) == 0
    path.unlink()
    assert build(recipe) == 75
    xr.testing.assert_identical(stored(tmp_path), first)


def test_a_replaced_final_file_is_noticed(tmp_path):
    recipe, path = write_recipe(tmp_path), put(tmp_path, "a.nc", "2020-01-01")
    assert build(recipe) == 0
    first, cube = stored(tmp_path), weather(hours("2020-01-01", 24))
    cube.assign(q=cube.q / 2).to_netcdf(path)
    assert build(recipe) == 0
    np.testing.assert_allclose(stored(tmp_path).pwv, first.pwv / 2, rtol=0.01)
    assert_like_fresh_build(recipe)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_only_the_new_and_changed_days_of_a_zarr_store_are_built(tmp_path, capsys, zarr_format):
    recipe, path = write_recipe(tmp_path), tmp_path / "era5/a.zarr"
    cube = weather(hours("2020-01-01", 16, "6h")).drop_vars(["expver", "number"]).drop_encoding().chunk(valid_time=2)
    cube.isel(valid_time=slice(12)).to_zarr(path, zarr_format=zarr_format, consolidated=False)
    assert build(recipe) == 0
    cube.isel(valid_time=slice(12, None)).to_zarr(path, append_dim="valid_time", consolidated=False)
    assert build(recipe) == 0 and ": 4 steps to build (2020-01-04" in capsys.readouterr().err
    warmer = (cube[["t"]].isel(valid_time=slice(4, 6)) + 1).drop_vars(list(cube.coords))
    warmer.to_zarr(path, region={"valid_time": slice(4, 6)}, consolidated=False)
    assert build(recipe) == 0 and ": 4 steps to build (2020-01-02" in capsys.readouterr().err
    assert_like_fresh_build(recipe)


def test_the_newer_of_two_preliminary_files_wins_on_its_own_day(tmp_path):
    recipe = write_recipe(tmp_path)
    os.utime(put(tmp_path, "long.nc", "2020-01-01", 72, expver="0005"), (0, 10**9))
    warmer = weather(hours("2020-01-01", 24), expver="0005")
    warmer.assign(t=warmer.t + 3).to_netcdf(tmp_path / "era5/short.nc")
    assert build(recipe) == 0
    product = stored(tmp_path)
    plain = tmgrid.integrate(tmgrid.open_weather(tmp_path / "era5/long.nc"), product.height)
    np.testing.assert_allclose((product.ts - plain.ts).mean(["lat", "lon"]), [3] * 24 + [0] * 48, atol=0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="counts descriptors in /proc")
def test_a_file_for_each_hour_keeps_few_open(tmp_path):
    import resource

    recipe, cube = write_recipe(tmp_path), weather(hours("2020-01-01", 48)).drop_vars(["expver", "number"])
    for hour in range(48):
        cube.drop_encoding().isel(valid_time=[hour]).to_netcdf(tmp_path / f"era5/{hour}.nc")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(list(Path("/proc/self/fd").iterdir())) + 70, limits[1]))
    try:
        assert build(recipe) == 0
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_checked_month_follows_the_recipe_and_the_disk(tmp_path):
    def days_exported(**output):
        assert build(write_recipe(tmp_path, output={"directory": "out"} | output)) == 0
        return sorted(path.name[-6:] for path in (tmp_path / "out/1p00").glob("[tg]*/2020/*_tm_1p00*"))

    put(tmp_path, "a.nc", "2020-01-30", 12, "6h")
    assert days_exported(formats=["netcdf"]) == ["130.nc", "131.nc", "201.nc"]
    next((tmp_path / "out/1p00/tm/2020").glob("*0130.nc")).unlink()
    assert days_exported(formats=["netcdf"]) == ["130.nc", "131.nc", "201.nc"]
    assert days_exported(formats=["netcdf"], keep="2d") == ["131.nc", "201.nc"]
    assert days_exported(formats=["netcdf", "geotiff"], keep="2d") == ["01.tif", "131.nc", "201.nc", "31.tif"]


def test_a_partly_nan_step_is_a_hole_until_it_heals(tmp_path, caplog):
    recipe, cube = write_recipe(tmp_path), weather(hours("2020-01-01", 5))
    cube.t[2, 6, 2, 2] = cube.t[4] = np.nan
    cube.to_netcdf(tmp_path / "era5/a.nc")
    assert build(recipe) == build(recipe) == 75
    assert "a.nc" in caplog.text and "2020-01-01T02:00" in caplog.text
    assert stored(tmp_path).status.values.tolist() == [2, 2, 0, 2] and stored(tmp_path).ps[2].isnull().all()
    put(tmp_path, "b.nc", "2020-01-01T02", 3, expver="0005")
    assert build(recipe) == 0
    assert stored(tmp_path).status.values.tolist() == [2, 2, 1, 2, 1]
    assert_like_fresh_build(recipe)


def test_a_gap_is_a_hole_only_when_the_recipe_asks_for_it(tmp_path):
    put(tmp_path, "a.nc", "2020-01-01")
    put(tmp_path, "b.nc", "2020-01-03")
    assert build(write_recipe(tmp_path)) == 0
    assert build(write_recipe(tmp_path, time={"start": "2020-01-01", "end": "2020-01-03"})) == 75
    assert build(write_recipe(tmp_path), "--start", "2020-01-03") == 0
    assert not list(tmp_path.glob("out/1p00/tm/2020/*20200102.nc"))


def test_time_selects_steps(tmp_path):
    put(tmp_path, "a.nc", "2020-01-01T01", 100)
    assert build(write_recipe(tmp_path, time={"start": "2020-01-02", "end": "2020-01-03", "step": "6h"})) == 0
    assert (stored(tmp_path).time == hours("2020-01-02", 8, "6h")).all()
    assert build(tmp_path / "recipe.yaml", "--start", "2020-01-01T05:00") == 0
    assert (stored(tmp_path).time == hours("2020-01-01T06", 11, "6h")).all()


def test_final_data_reach_steps_that_left_the_window(tmp_path):
    recipe = write_recipe(tmp_path, time={"start": "-1d"})
    put(tmp_path, "before.nc", "2019-12-31")
    for day in 1, 2, 3:
        put(tmp_path, f"{day}.nc", f"2020-01-0{day}", expver="0005")
        assert build(recipe) == 0
    put(tmp_path, "final.nc", "2020-01-01")
    assert build(recipe) == 0
    assert stored(tmp_path).status.values.tolist() == [2] * 24 + [1] * 48


def test_final_files_that_disagree_are_named(tmp_path, caplog):
    recipe, cube = write_recipe(tmp_path), weather(hours("2020-01-01", 3))
    cube.to_netcdf(tmp_path / "era5/one.nc")
    assert build(recipe) == 0
    first = stored(tmp_path)
    cube.assign(t=cube.t + 0.3).to_netcdf(tmp_path / "era5/other.nc")
    assert build(recipe) == build(recipe) == 1
    assert "one.nc" in caplog.text and "other.nc" in caplog.text and "disagree" in caplog.text
    xr.testing.assert_identical(stored(tmp_path), first)


def test_a_half_copied_file_does_not_hold_back_the_others(tmp_path, caplog):
    recipe = write_recipe(tmp_path)
    for day in 1, 2, 3:
        put(tmp_path, f"{day}.nc", f"2020-01-0{day}")
    whole = (path := tmp_path / "era5/2.nc").read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert build(recipe) == 75
    assert "2.nc" in caplog.text and stored(tmp_path).status.values.tolist() == [2] * 24 + [0] * 24 + [2] * 24
    path.write_bytes(whole)
    assert build(recipe) == 0
    assert_like_fresh_build(recipe)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"region": REGION | {"east": 106}}, "region"),
        ({"constants": "rueger2002"}, "constants"),
        ({"constants": "zhang", "resolutions": [0.5]}, "constants"),
        ({"terrain": {"source": "files", "paths": ["flat.nc"]}}, "terrain"),
        ({"time": {"step": "6h"}}, "time step"),
        ({"terrain": {"source": "files", "paths": ["flat.nc"]}, "resolutions": [0.5]}, "terrain"),
        ({"name": "other"}, "name"),
        ({"weather": {"source": "demo"}}, "weather is demo but was real"),
        ({"weather": {"source": "simulated"}}, "weather is simulated but was real"),
    ],
)
def test_a_recipe_that_changes_the_values_is_refused(tmp_path, caplog, change, named):
    axes = [("lat", np.arange(25, 35, 0.1)), ("lon", np.arange(100, 110, 0.1))]
    xr.DataArray(np.full((100, 100), 300.0), axes, name="z").to_netcdf(tmp_path / "flat.nc")
    put(tmp_path, "a.nc", "2020-01-01")
    assert build(write_recipe(tmp_path)) == 0
    before = stamps(tmp_path / "out/1p00")
    put(tmp_path, "b.nc", "2019-12-31")
    assert build(write_recipe(tmp_path, **change)) == 2
    assert named in caplog.text and "--output" in caplog.text
    assert stamps(tmp_path / "out/1p00") == before


def test_things_added_to_a_recipe_later(tmp_path):
    put(tmp_path, "a.nc", "2020-01-01", 30)
    assert build(write_recipe(tmp_path, output={"directory": "out", "formats": ["zarr"]})) == 0
    (tmp_path / "stations.csv").write_text(STATIONS)
    assert build(recipe := write_recipe(tmp_path, resolutions=[1, 0.5], stations="stations.csv")) == 0
    assert_like_fresh_build(recipe)
    recipe = write_recipe(tmp_path, resolutions=[1, 0.5], stations="stations.csv", tm_models=["bevis"])
    assert build(recipe, "--output", tmp_path / "whole") == 0
    (tmp_path / "era5/a.nc").unlink()
    assert build(recipe) == 75
    assert_same_product(tmp_path / "out", tmp_path / "whole")
    np.testing.assert_allclose(stored(tmp_path).tm_bevis, 70.2 + 0.72 * stored(tmp_path).ts, atol=0.02)


def test_a_dropped_model_leaves_no_stale_values(tmp_path):
    put(tmp_path, "a.nc", "2020-01-01", 48, expver="0005")
    assert build(write_recipe(tmp_path, tm_models=["bevis"])) == 0
    put(tmp_path, "b.nc", "2020-01-01")
    assert build(write_recipe(tmp_path)) == 0
    assert stored(tmp_path).tm_bevis.isnull().all(["lat", "lon"]).values.tolist() == [True] * 24 + [False] * 24


def test_a_station_added_later_starts_from_the_weather_at_hand(tmp_path):
    recipe, table = write_recipe(tmp_path, stations="stations.csv"), tmp_path / "stations.csv"
    table.write_text(STATIONS)
    first = put(tmp_path, "a.nc", "2020-01-01")
    put(tmp_path, "b.nc", "2020-01-02")
    assert build(recipe) == 0
    first.unlink()
    table.write_text(STATIONS + "LATE,30,105,400\n")
    assert build(recipe) == 0
    series = read_series(tmp_path / "out/stations", pd.read_csv(table))
    assert np.isfinite(series.tm).sum("time").values.tolist() == [48, 0, 24]


def test_deleted_files_come_back(tmp_path):
    recipe = write_recipe(tmp_path, resolutions=[1, 0.5])
    put(tmp_path, "a.nc", "2020-01-01", 30)
    assert build(recipe) == 0
    shutil.rmtree(tmp_path / "out/0p50/tm.zarr")
    shutil.rmtree(tmp_path / "out/1p00/means")
    assert build(recipe) == 0
    assert_like_fresh_build(recipe)


def test_keep_removes_old_exports_and_nothing_else(tmp_path):
    recipe = write_recipe(tmp_path, output={"directory": "out", "formats": ["netcdf"], "keep": "2d"})
    put(tmp_path, "a.nc", "2020-01-01", 48)
    assert build(recipe) == 0
    (mine := tmp_path / "out/1p00/tm/2020/mine.txt").write_text("a user's own file")
    put(tmp_path, "b.nc", "2020-01-03", 48)
    assert build(recipe) == build(recipe) == 0
    assert sorted(path.stem[-4:] for path in mine.parent.iterdir()) == ["0103", "0104", "mine"]
    assert (stored(tmp_path).status == 2).sum() == 96


def test_a_second_run_exits_at_once(tmp_path, caplog):
    put(tmp_path, "a.nc", "2020-01-01")
    with exclusive(load_build_recipe(recipe := write_recipe(tmp_path)).layout):
        assert build(recipe) == 75
    assert "another run" in caplog.text
    assert build(recipe) == 0


def test_a_run_stops_at_its_deadline(tmp_path, caplog):
    put(tmp_path, "a.nc", "2020-01-01")
    assert build(write_recipe(tmp_path, deadline="0.000001min")) == 75
    assert "deadline" in caplog.text
    assert build(write_recipe(tmp_path)) == 0


def test_a_dry_run_writes_nothing(tmp_path, caplog):
    put(tmp_path, "a.nc", "2020-01-01")
    assert build(write_recipe(tmp_path), "--dry-run") == 0
    assert "24 steps" in caplog.text and not (tmp_path / "out").exists()


def test_status(tmp_path, capsys):
    recipe = write_recipe(tmp_path)
    assert main(["status", str(recipe)]) == 0
    assert "nothing built" in capsys.readouterr().out
    put(tmp_path, "a.nc", "2020-01-01", 3)
    put(tmp_path, "b.nc", "2020-01-01T05", 4, expver="0005")
    assert build(recipe) == main(["status", str(recipe), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [report["grids"]["1p00"][name] for name in ("final", "preliminary", "missing")] == [3, 4, 2]
    assert report["grids"]["1p00"]["spans"]["missing"] == [["2020-01-01T03:00", "2020-01-01T04:00"]]
    assert report["disk"]["used_bytes"] == sum(
        path.stat().st_size for path in (tmp_path / "out").rglob("*") if path.is_file()
    )
    assert main(["status", str(recipe)]) == 0
    assert "2020-01-01T03:00 to 2020-01-01T04:00" in capsys.readouterr().out


def test_a_stray_file_neither_moves_the_axis_nor_blocks_its_day(tmp_path):
    recipe = write_recipe(tmp_path)
    put(tmp_path, "elsewhere.nc", "2019-12-30", 60, lat=np.arange(10, 5, -1.0))
    put(tmp_path, "a.nc", "2020-01-01", 4, "6h")
    assert build(recipe) == 1
    assert (stored(tmp_path).time == hours("2020-01-01", 4, "6h")).all()


def test_a_disagreement_costs_only_its_own_step(tmp_path):
    recipe, cube = write_recipe(tmp_path), weather(hours("2020-01-01T01", 1))
    put(tmp_path, "a.nc", "2020-01-01", 3)
    cube.assign(t=cube.t + 1).to_netcdf(odd := tmp_path / "era5/odd.nc")
    assert build(recipe) == 1
    assert stored(tmp_path).status.values.tolist() == [2, 0, 2]
    odd.unlink()
    assert build(recipe) == 0
    assert_like_fresh_build(recipe)


def test_steps_count_from_midnight_unless_the_files_cannot(tmp_path):
    put(tmp_path, "evening.nc", "2020-01-01T20", 4)
    assert build(recipe := write_recipe(tmp_path, time={"step": "6h"})) == 1
    put(tmp_path, "day.nc", "2020-01-02")
    assert build(recipe) == 0
    assert (stored(tmp_path).time == hours("2020-01-02", 4, "6h")).all()
    put(other := tmp_path / "other", "a.nc", "2020-01-01T03", 4, "6h")
    assert build(write_recipe(other, time={"step": "6h"})) == 0
    assert (stored(other).time == hours("2020-01-01T03", 4, "6h")).all()


def test_a_stray_time_does_not_set_the_step(tmp_path, caplog):
    put(tmp_path, "a.nc", "2020-01-01")
    put(tmp_path, "b.nc", "2020-01-02T05:01", 1)
    assert build(write_recipe(tmp_path)) == 1
    assert "2020-01-02T05:01" in caplog.text and "time.step" in caplog.text


def test_a_renamed_station_is_renamed_in_its_series(tmp_path):
    recipe = write_recipe(tmp_path, stations="stations.csv")
    put(tmp_path, "a.nc", "2020-01-01")
    for name in "CHDU", "Chengdu":
        (tmp_path / "stations.csv").write_text(STATIONS.replace("CHDU", name))
        assert build(recipe) == 0
    assert_like_fresh_build(recipe)


def test_a_recipe_error_shows_no_password(tmp_path, caplog):
    assert build(write_recipe(tmp_path, weather="http://bob:hunter2@127.0.0.1/api?key=sesame")) == 2
    assert "hunter2" not in caplog.text and "sesame" not in caplog.text
