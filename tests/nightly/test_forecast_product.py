"""The product's side of forecasts, from simulated forecast files among a user's weather."""

import json
import random
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tmgrid
from tests.gribs import GFS, write_grib
from tests.products import assert_like_fresh_build, build, put, stamps, stored
from tests.standins.era5 import Clock
from tests.synthetic import LAT, LEVELS, LON, hours, weather, write_recipe
from tmgrid.cli import main
from tmgrid.storage import commit
from tmgrid.storage.forecast_errors import forecast_error, forecast_scores
from tmgrid.storage.store import Store


def put_run(folder, start, count, step="6h", *, warming=0.02, **grid):
    """A run of GFS that is too warm by 0.2 K, and by `warming` more for each hour of lead."""
    cube = weather(hours(start, count, step), **grid)
    lead = (cube.valid_time - cube.valid_time[0]) / np.timedelta64(1, "h")
    (folder / "era5").mkdir(exist_ok=True)
    write_grib(
        cube.assign(t=cube.t + 0.2 + warming * lead), folder / f"era5/gfs{start}.grib2", 2, keys=GFS, start=start
    )


def store_of(folder):
    return Store.open(folder / "out/1p00/tm.zarr")


@pytest.mark.parametrize("seed", range(2))
def test_nothing_is_replaced_by_worse_in_any_order(tmp_path, seed):
    wider = {"lat": np.arange(33, 28.4, -0.5), "lon": np.arange(102, 108.1, 0.5), "levels": np.insert(LEVELS, 1, 975)}
    arrivals = [
        lambda folder: put_run(folder, "2020-01-01T00", 8, **wider),
        lambda folder: put_run(folder, "2020-01-02T00", 2),
        lambda folder: put(folder, "era5t.nc", "2020-01-01", 3, "6h", expver="0005", lat=LAT[::2], lon=LON[::2]),
        lambda folder: put(folder, "era5.nc", "2020-01-01", 2, "6h"),
    ]
    (tmp_path / "stations.csv").write_text("station,lat,lon,height\nCHDU,30.64,104.06,520\n")
    recipe, seen = write_recipe(tmp_path, stations="stations.csv", tm_models=["bevis"]), tmp_path / "seen"
    order = random.Random(0).sample(arrivals, 4)
    for arrive in order[:: 1 if seed else -1]:  # each file is gone when the next comes
        arrive(tmp_path)
        assert build(recipe) == 0
        shutil.copytree(tmp_path / "era5", seen, dirs_exist_ok=True)
        shutil.rmtree(tmp_path / "era5")
    product = stored(tmp_path)
    assert product.status.values.tolist() == [2, 2, 1, -1, -1, -1, -1, -1]
    np.testing.assert_array_equal(product.lead, [np.nan] * 3 + [18, 0, 6, 36, 42])
    assert product.levels.values.tolist() == [11, 11, 11, 12, 11, 11, 12, 12]
    seen.rename(tmp_path / "era5")
    assert_like_fresh_build(recipe)


def test_forecasts_show_as_forecasts_and_latest_follows_the_clock(tmp_path, monkeypatch, capsys):
    clock, out = Clock(monkeypatch, "2020-01-31T13:00"), tmp_path / "out"
    put(tmp_path, "a.nc", "2020-01-29", 8, "6h")
    put_run(tmp_path, "2020-01-31T00", 12)
    output = {"directory": "out", "formats": ["netcdf"], "keep": "2d"}
    assert build(recipe := write_recipe(tmp_path, tm_models=["bevis"], output=output)) == 0
    product = stored(tmp_path)
    latest, ahead = (out / f"1p00/latest/test_tm_1p00_{name}.nc" for name in ("latest", "ahead"))
    xr.testing.assert_equal(xr.load_dataset(latest), product.sel(time=["2020-01-31T12"]))
    xr.testing.assert_equal(xr.load_dataset(ahead), product.sel(time=slice("2020-01-31T18", None)))
    assert sorted(path.stem[-4:] for path in out.glob("1p00/tm/*/*")) == ["0130", "0131", "0201", "0202"]
    mean = xr.load_dataset(out / "1p00/means/2020/test_mean_1p00_202001.nc")
    assert (mean.status, mean.lead) == (-1, 18)

    assert [path.name for path in out.glob("1p00/reports/*.csv")] == ["test_models_1p00_202001.csv"]
    assert pd.read_csv(out / "1p00/reports/test_models_1p00_202001.csv").query("by == 'all'").n.item() == 8 * 20

    assert main(["status", str(out), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    keys = "forecast", "latest", "latest_age_hours", "last_analysed_age_hours", "last_forecast"
    assert [report["grids"]["1p00"][key] for key in keys] == [12, "2020-01-31T12:00", 1, 19, "2020-02-02T18:00"]
    page = (out / "index.html").read_text("utf-8")
    assert "<strong>2020-01-31 12:00 UTC</strong>, 1 h old, a forecast" in page and "2020-02-01: 4 forecast" in page

    clock.advance(3)
    assert build(recipe) == 0
    assert xr.load_dataset(latest).time == product.time[-1] and not ahead.exists()


def test_every_lead_is_scored_once_whatever_interrupts(tmp_path, monkeypatch):
    recipe = write_recipe(tmp_path)
    for day in 1, 2:  # the second run replaces the leads of 24 and 36 hours
        put_run(tmp_path, f"2020-01-0{day}T00", 4, "12h")
        assert build(recipe) == 0
    assert forecast_scores(store_of(tmp_path)).empty
    forecast = stored(tmp_path)
    put(tmp_path, "era5t.nc", "2020-01-01", 4, "12h", expver="0005")
    with monkeypatch.context() as patch:
        patch.setattr(commit, "move", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            build(recipe)
    assert build(recipe) == 0
    scores, difference = forecast_scores(store_of(tmp_path)), forecast - stored(tmp_path)
    assert scores["steps"].to_dict() == {0: 2, 12: 2, 24: 1, 36: 1}
    for name in "tm", "ztd", "ps":
        at_start = difference[name][[0, 2]].astype(float)
        expected = [at_start.mean(), np.sqrt((at_start**2).mean())]
        np.testing.assert_allclose(scores.loc[0, [f"{name}_bias", f"{name}_rms"]].to_numpy(float), expected, rtol=1e-6)
    np.testing.assert_allclose(np.diff(scores["tm_bias"]), 12 * 0.02, atol=0.02)
    assert f"<td>36 to 47</td><td>1</td><td>1</td><td>{scores.tm_rms[36]:.2f}" in (
        tmp_path / "out/index.html"
    ).read_text("utf-8")

    put(tmp_path, "era5.nc", "2020-01-01", 4, "12h")
    assert build(recipe) == 0
    pd.testing.assert_frame_equal(forecast_scores(store_of(tmp_path)), scores)
    assert not list(tmp_path.glob("out/1p00/.records/forecasts/*"))
    assert json.dumps(tmgrid.status(recipe)["grids"]["1p00"]["forecast_scores"][1]).startswith(
        '{"lead": 12, "steps": 2'
    )
    np.testing.assert_allclose(forecast_error(store_of(tmp_path), "tm", [0, 40, np.nan]), [1.5, 2.5, 0])


def test_a_score_replaces_the_assumed_error_after_a_week(tmp_path):
    for day in range(1, 8):
        put_run(tmp_path, f"2020-01-0{day}T00", 2, "12h", warming=0.2 * (day == 1))
    assert build(recipe := write_recipe(tmp_path)) == 0
    put(tmp_path, "a.nc", "2020-01-01", 2, "12h")
    assert build(recipe) == 0
    # One bad day already raises the error, at its own lead and beyond.
    np.testing.assert_allclose(
        forecast_error(store_of(tmp_path), "tm", [0, 12, 24, 96]), [1.5, 2.6, 2.6, 3.9], atol=0.1
    )
    put(tmp_path, "b.nc", "2020-01-02", 12, "12h")
    assert build(recipe) == 0
    week = np.sqrt((2.6**2 + 6 * 0.2**2) / 7)
    np.testing.assert_allclose(forecast_error(store_of(tmp_path), "tm", [3, 6, 12]), [0.2, 1.65, week], atol=0.05)


def test_the_operator_sees_how_the_last_run_ended(tmp_path, monkeypatch, capsys):
    def last_run(status):
        assert build(recipe) == status
        run = tmgrid.status(recipe)["last_run"]
        assert run["exit_status"] == status and run["outcome"] in (tmp_path / "out/index.html").read_text("utf-8")
        return run

    clock, recipe, path = (
        Clock(monkeypatch, "2020-01-06T03:00"),
        write_recipe(tmp_path),
        put(tmp_path, "a.nc", "2020-01-01", 1),
    )
    assert last_run(0)["outcome"] == "done"
    before = stamps(tmp_path / "out")
    clock.advance(1)
    assert last_run(0)["started"] == "2020-01-07T03:00" and stamps(tmp_path / "out") == before
    assert "6 days old" in (tmp_path / "out/index.html").read_text("utf-8")
    put(tmp_path, "elsewhere.nc", "2020-01-02", 1, lat=LAT - 20).rename(path)
    assert last_run(1)["outcome"] == "failed"
    path.unlink()
    assert last_run(75)["outcome"] == "incomplete"
    assert main(["status", str(recipe)]) == 0
    assert "incomplete (exit status 75)\n  no file matches" in capsys.readouterr().out
