"""Whole builds with forecasts, against the stand-ins and under a simulated clock."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from rasterio import Affine

import tmgrid
from tests.products import build, put, stamps, stored
from tests.rasters.test_raster import save
from tests.standins import Reply
from tests.standins.cds import KEY, CdsServer, as_netcdf
from tests.standins.era5 import Clock
from tests.standins.forecasts import HOUR, LAT, LON, WARMING, GfsMirror, IfsMirror
from tests.synthetic import weather, write_recipe
from tmgrid.nightly import publisher
from tmgrid.sources import cache
from tmgrid.sources.weather.providers.forecasts import CENTRES
from tmgrid.storage.records import Records

RECIPES = Path(__file__).parents[2] / "recipes"
REGION = {"west": 103, "east": 104, "south": 30, "north": 31}
RUN = np.datetime64("2024-03-20T00:00")  # the newest that is out
DAYS = int(os.environ.get("TMGRID_TEST_DAYS", 3))  # read here, since tests run without such variables


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch, RUN + 5 * HOUR)


@pytest.fixture
def cds(monkeypatch, clock):
    with CdsServer() as server:
        server.encode = as_netcdf
        monkeypatch.setenv("TMGRID_CDS_URL", server.api)
        monkeypatch.setenv("CDSAPI_KEY", KEY)
        yield server


def recipe(folder, source="gfs", weather=None, start="-1d", step="3h", end="latest", forecast=None, **keys):
    forecast = {"source": source, "ahead": "4h"} | (forecast or {})
    time = {"start": start, "step": step, "end": end}
    keys = {"region": REGION, "output": {"directory": "out", "formats": ["zarr"]}} | keys
    return write_recipe(folder, weather=weather, forecast=forecast, time=time, **keys)


def leads(folder):
    return stored(folder).lead.values.tolist()


def warming(product):
    """Of the simulated forecast over the truth, in hours of lead, from the temperature at the ground."""
    truth = weather(product.time.values, [30], [104], levels=np.array([1000.0])).squeeze()
    height = product.height.sel(lat=30, lon=104).item()
    ground = truth.t.values - 0.16 / 287.058 * (9.80665 * height - truth.z.values)
    return (product.ts.sel(lat=30, lon=104).values - ground) / WARMING


@pytest.mark.parametrize(("source", "mirror", "messages"), [("gfs", GfsMirror, 103), ("ifs", IfsMirror, 44)])
def test_a_step_takes_only_the_messages_that_it_needs(tmp_path, clock, source, mirror, messages):
    clock.advance(1)
    with mirror() as server:
        six = "2024-03-20T06:00"
        assert build(recipe(tmp_path, source, start=six, end=six, forecast={"url": server.url})) == 0
    product = stored(tmp_path)
    assert len(server.served) == len(set(server.served)) == messages
    assert (product.status.item(), product.lead.item()) == (-1, 0)
    assert product.levels.item() == len(CENTRES[source].levels) and abs(warming(product)) < 2
    assert {"gfs": "NOAA", "ifs": "CC BY 4.0"}[source] in product.attribution and "ERA5" not in product.attribution
    (path,) = (cache.cache_dir() / "forecasts").rglob("*.grib2")
    assert {"t2m", "e2m", "sp", "zs"} | ({"tcwv"} if source == "ifs" else set()) <= set(tmgrid.open_weather(path))


def test_coarse_steps_are_interpolated_within_one_run(tmp_path, gfs, clock):
    clock.advance(0.25)
    assert build(recipe(tmp_path, step="1h")) == 0
    product = stored(tmp_path)
    assert leads(tmp_path) == [*range(6), *range(10)] and (product.status == -1).all()
    assert not any(lead % 3 for _, lead, _ in gfs.served)
    tm = product.tm.values
    np.testing.assert_allclose(tm[1], (2 * tm[0] + tm[3]) / 3, atol=0.04)
    # Hour 5 leans on hour 6 of its own run, which is 6 hours of lead warmer than the stored hour 6.
    np.testing.assert_allclose(tm[5], (tm[3] + 2 * (tm[6] + 6 * WARMING)) / 3, atol=0.05)


def test_hourly_builds_download_only_a_new_run(tmp_path, gfs, nomads, clock):
    path = recipe(tmp_path, step="1h")
    assert build(path) == 0 and not gfs.served
    np.testing.assert_allclose(warming(stored(tmp_path)), range(10), atol=2)
    for _ in range(4):
        clock.advance(1 / 24)
        gfs.requests.clear()
        nomads.requests.clear()
        assert build(path) == 0 and len(gfs.requests) <= 2 and not nomads.requests
    assert leads(tmp_path) == list(range(14))
    before = stamps(tmp_path / "out")
    assert build(path) == 0 and stamps(tmp_path / "out") == before
    clock.advance(1 / 24)
    nomads.served.clear()
    assert build(path) == 0 and leads(tmp_path) == [*range(6), *range(9)]
    assert {run for run, _, _ in nomads.served} == {RUN + 6 * HOUR}
    assert len(list(cache.cache_dir().rglob("*.grib2"))) == 7 + 16  # the old run's later steps have gone


def test_an_hourly_build_with_nothing_new_makes_at_most_five_requests(tmp_path, gfs, nomads, cds, clock):
    cds.era5.delay = 123 * HOUR  # so that it is asked for a step that it does not have yet
    path = recipe(tmp_path, weather={"source": "cds"}, start="2024-03-15", step="6h")
    assert build(path) == 0
    clock.advance(2 / 24)
    for server in gfs, nomads, cds:
        server.requests.clear()
    assert build(path) == 0 and gfs.requests and cds.requests
    assert len(gfs.requests + nomads.requests + cds.requests) <= 5


def test_final_data_are_asked_about_once_a_day(tmp_path, gfs, cds, clock):
    path = recipe(tmp_path, weather={"source": "cds"}, start="2024-01-31", end="2024-01-31", step="1d")
    for days, jobs in (0, 1), (0, 2), (0.1, 2), (1, 3):
        clock.advance(days)
        assert build(path) == 0 and len(cds.submitted) == jobs
    assert not gfs.requests and "NOAA" not in stored(tmp_path).attribution


def test_a_mirrors_password_reaches_no_output(tmp_path, gfs, capsys):
    gfs.fail(503, times=4)
    path = recipe(tmp_path, step="1d", forecast={"url": gfs.url.replace("//", "//me:secret@")})
    assert build(path) == 75 and leads(tmp_path) == [6] and "secret" not in capsys.readouterr().err
    assert not any(b"secret" in file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file())


@pytest.mark.parametrize("lead", [3, 15])
def test_a_half_published_run_waits(tmp_path, gfs, lead):
    gfs.runs.absent = {(RUN, lead)}
    assert build(path := recipe(tmp_path)) == 0 and leads(tmp_path) == [6, 9, 12, 15]
    gfs.runs.absent = set()
    assert build(path) == 0 and leads(tmp_path) == [0, 3, 6, 9]


def test_a_run_that_keeps_failing_gives_way_to_the_one_before(tmp_path, gfs, capsys):
    gfs.fail(503, times=100, on="00/atmos/gfs.t00z.pgrb2.0p25.f003")
    assert build(recipe(tmp_path)) == 75 and "503" in capsys.readouterr().err
    assert leads(tmp_path) == [6, 9, 12, 15]


def test_impossible_values_are_downloaded_again(tmp_path, gfs, capsys):
    gfs.edit = lambda fields, run, lead: fields | ({("t", 500): 0 * fields["t", 500]} if lead == 6 else {})
    assert build(path := recipe(tmp_path)) == 75 and "unusable" in capsys.readouterr().err
    assert stored(tmp_path).status.values.tolist() == [-1, -1, 0, -1]
    gfs.edit = lambda fields, run, lead: fields
    gfs.file.cache_clear()
    assert build(path) == 0 and leads(tmp_path) == [0, 3, 6, 9]


def test_version_17_is_found_and_an_unknown_layout_is_named(tmp_path, gfs, nomads, capsys):
    gfs.runs.version = 17
    assert build(recipe(tmp_path)) == 0 and nomads.served and not gfs.served
    gfs.runs.delay = 10**5 * HOUR
    shutil.rmtree(cache.cache_dir())
    assert build(recipe(tmp_path / "other")) == 75
    message = capsys.readouterr().err
    assert "no whole run" in message and "pgrb2" in message and "pres_a" in message


def test_one_product_has_one_forecast_model(tmp_path, gfs, capsys):
    assert build(recipe(tmp_path)) == 0
    assert build(recipe(tmp_path, "ifs", forecast={"url": gfs.url})) == 2
    assert "one forecast model" in capsys.readouterr().err


def test_the_limits_on_downloads_and_the_cache_hold(tmp_path, gfs, clock, capsys):
    assert build(recipe(tmp_path, start="-60d")) == 1 and "max_download" in capsys.readouterr().err
    assert not gfs.served
    assert build(recipe(tmp_path, cache={"max_size": 1})) == 0 and not list(cache.cache_dir().rglob("*.grib2"))
    clock.advance(1)
    gfs.bytes_served = 0
    assert build(recipe(tmp_path, forecast={"max_download": "45kB"})) == 75 and "within 45" in capsys.readouterr().err
    assert 35_000 < gfs.bytes_served <= 45_000
    assert build(recipe(tmp_path)) == 0 and max(leads(tmp_path)) == 9


def test_forecasts_fill_what_files_lack_and_give_way_to_them(tmp_path, gfs):
    put(tmp_path, "a.nc", "2024-03-19T00", 1, lat=LAT, lon=LON)
    put(tmp_path, "b.nc", "2024-03-19T12", 1, lat=LAT, lon=LON)
    path = recipe(tmp_path, weather={"source": "files", "paths": ["era5/*"]}, start="2024-03-19", step="6h")
    assert build(path) == 0 and stored(tmp_path).status.values.tolist() == [2, -1, 2, -1, -1, -1]
    put(tmp_path, "c.nc", "2024-03-19T06", 3, "6h", lat=LAT, lon=LON)
    assert build(path) == 0 and stored(tmp_path).status.values.tolist() == [2, 2, 2, 2, -1, -1]


def test_with_no_key_the_forecasts_are_published_and_era5_joins_later(tmp_path, nomads, cds, monkeypatch, capsys):
    monkeypatch.delenv("CDSAPI_KEY")
    path = recipe(tmp_path, weather={"source": "cds"}, step="1d")
    assert build(path, "--dry-run") == 0 and "No key" in capsys.readouterr().err
    assert build(path) == 1 and "CDSAPI_KEY" in capsys.readouterr().err
    assert stored(tmp_path).status.values.tolist() == [0] * 3 + [-1] * 5 and (tmp_path / "out/index.html").exists()
    monkeypatch.setenv("CDSAPI_KEY", KEY)
    cds.era5.holes = {np.datetime64("2024-03-14T00:00")}
    assert build(path) == 0 and stored(tmp_path).status.values.tolist() == [1, -1, 1] + [-1] * 5


def test_adding_weather_upgrades_steps_that_have_left_the_window(tmp_path, nomads, cds, clock):
    assert build(recipe(tmp_path, step="1d")) == 0
    clock.advance(10)
    assert build(recipe(tmp_path, weather={"source": "cds"}, step="1d", start="-2d")) == 0
    assert stored(tmp_path).status.values.tolist() == [1] * 6 + [-1] * 5


def test_forecasts_go_on_while_arco_is_down(tmp_path, nomads):
    assert build(recipe(tmp_path, weather={"source": "arco", "url": "http://127.0.0.1:9"}, step="1d")) == 75
    assert stored(tmp_path).status.values.tolist()[-6:] == [-1] * 6


def test_points_integrates_the_cached_forecast(tmp_path, gfs):
    assert build(path := recipe(tmp_path, step="1h")) == 0
    product = stored(tmp_path).sel(lat=30, lon=104)
    station = pd.DataFrame({"station": ["NODE"], "lat": [30], "lon": [104], "height": [product.height.item()]})
    table = tmgrid.points(path, station)
    assert set(table["method"]) == {"integrated"} and set(table["status"]) == {-1}
    np.testing.assert_allclose(table["tm"], product.tm, atol=0.03)


def test_raster_integrates_the_cached_forecast(tmp_path, gfs, cds, monkeypatch):
    monkeypatch.delenv("CDSAPI_KEY")
    assert build(path := recipe(tmp_path, weather={"source": "cds"}, start="2024-03-20")) == 0
    dem = save(tmp_path / "dem.tif", np.full((2, 2), 500.0), transform=Affine(0.1, 0, 103.35, 0, -0.1, 30.55))
    scene = tmgrid.raster(path, dem, "2024-03-20T03:00")
    station = pd.DataFrame({"station": ["PEAK"], "lat": [30.5], "lon": [103.4], "height": [500]})
    assert scene.ztd.values.flat[0] == pytest.approx(tmgrid.points(path, station)["ztd"][1], abs=1e-4)
    assert "NOAA" in scene.attribution and "ERA5" not in scene.attribution


def test_2_m_fields_that_fail_do_not_hold_tm_back_and_come_later(tmp_path, gfs, cds, caplog):
    path = recipe(tmp_path, weather={"source": "cds"}, start="2024-03-15", step="1d")
    gfs.broken = {("2t", 0)}
    cds.fail(404, times=3, on="single-levels")
    assert build(path) == 0 and "2 m fields" in caplog.text and "t2m" not in stored(tmp_path)
    before, gfs.broken, gfs.served = stored(tmp_path), set(), []
    cds.recover()
    assert build(path) == 0 and stored(tmp_path)[["t2m", "e2m"]].to_array().notnull().all()
    assert {level for _, _, (_, level) in gfs.served} == {0} and len(cds.submitted) == 1
    xr.testing.assert_allclose(stored(tmp_path).tm, before.tm, atol=0.3)
    gfs.requests.clear()
    cds.requests.clear()
    assert build(path) == 0 and not gfs.requests + cds.requests


def test_the_bundled_recipes_keep_to_their_download_sizes(tmp_path, clock, monkeypatch):
    def planned(name, **changes):
        keys = yaml.safe_load((RECIPES / name).read_text()) | {"weather": None, "accuracy": None, "tm_models": None}
        keys |= {"output": {"directory": "out"}} | changes
        return tmgrid.build_products(write_recipe(tmp_path, **keys), dry_run=True).download_bytes

    with GfsMirror() as server:
        monkeypatch.setenv("TMGRID_GFS_URL", server.url)
        night = {"start": "2024-03-19", "step": "1h"}  # from the run that last night's build had
        assert 2e9 < planned("china.yaml", time=night) < 4e9
        monkeypatch.setenv("TMGRID_NOMADS_URL", server.url)
        assert 0.7e9 < planned("china.yaml", time=night) < 1.2e9
        assert planned("china-now.yaml") < 300e6


class Killed(BaseException):
    pass


def test_days_of_runs_end_equal_to_one_fresh_build(tmp_path, gfs, nomads, cds, clock, monkeypatch):
    """`TMGRID_TEST_DAYS=30` makes it a month. The troubles repeat every three days."""
    builds = 4 * DAYS + 1
    path, commit = recipe(tmp_path, weather={"source": "cds"}, step="6h", forecast={"ahead": "8h"}), publisher.commit

    def commit_and_die(*arguments):
        commit(*arguments)
        raise Killed

    for number in range(builds):
        turn, newest = number % 12, RUN + 6 * number * HOUR
        gfs.down = nomads.down = turn in (2, 3, 4)  # for longer than the forecast reaches
        cds.down = turn in (4, 5, 6)
        if turn == 6:
            gfs.runs.late[newest] = 10
        if turn == 9:
            gfs.runs.absent.add(newest)
        if turn == 10:
            nomads.fail(Reply(302, b"<html>slow down</html>"))
            gfs.fail("cut", times=2)
        if turn in (5, 8):
            with monkeypatch.context() as patch, pytest.raises(Killed):
                patch.setattr(publisher, "commit", commit_and_die)
                build(path)
        status, product = build(path), stored(tmp_path)
        assert status == 75 if gfs.down else status == 0 or cds.down
        assert (product.status != 0).all()
        assert gfs.down or product.time[-1] > clock.time + 2 * HOUR
        clock.advance(0.25)
    clock.advance(-0.25)
    assert set(product.status.values) == {1, -1} and 6 in product.lead[:-2]
    monkeypatch.setenv("TMGRID_CACHE_DIR", str(tmp_path / "other-cache"))
    start = str(product.time.values[0].astype("M8[m]"))
    assert build(recipe(tmp_path / "fresh", "gfs", {"source": "cds"}, start, "6h", forecast={"ahead": "8h"})) == 0
    xr.testing.assert_equal(product, stored(tmp_path / "fresh"))


def test_a_forecast_does_not_vouch_for_the_weather_of_its_day(tmp_path, gfs, clock):
    path = recipe(tmp_path, weather={"source": "files", "paths": ["era5/*"]})
    source = put(tmp_path, "a.nc", str(RUN), 1)
    assert build(path) in (0, 75)
    clock.time += 6 * HOUR
    assert build(path) in (0, 75)
    assert stored(tmp_path).status.sel(time=[RUN, RUN + 12 * HOUR]).values.tolist() == [2, -1]
    assert list(Records(tmp_path / "out/1p00").day(RUN)["inputs"]) == [str(source)]
