"""Whole builds against the stand-ins for the providers, under a simulated clock."""

import numpy as np
import pytest
import xarray as xr

from tests.products import stamps
from tests.standins.arco import ArcoServer
from tests.standins.cds import KEY, CdsServer, as_netcdf
from tests.standins.era5 import Clock
from tests.synthetic import write_recipe
from tmgrid.cli import main
from tmgrid.sources import cache
from tmgrid.storage.zarr_files import open_dataset

REGION = {"west": 103, "east": 104, "south": 30, "north": 31}
HOLE = np.datetime64("2024-02-03T12:00")


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setenv("TMGRID_WAIT_SCALE", "0")
    return Clock(monkeypatch, "2024-01-31T03:00")


@pytest.fixture
def cds(monkeypatch, clock):
    with CdsServer() as server:
        monkeypatch.setenv("TMGRID_CDS_URL", server.api)
        monkeypatch.setenv("CDSAPI_KEY", KEY)
        yield server


def recipe(folder, source="cds", region=REGION, **time):
    time = {"start": "-3d", "end": "latest", "step": "12h"} | time
    return write_recipe(folder, region=region, weather={"source": source}, time=time)


def build(path, *options):
    return main(["build", str(path), *options])


def product(path):
    return open_dataset(path.parent / "out/1p00/tm.zarr").load()


def assert_equals_a_fresh_build(path, source, monkeypatch):
    nightly = product(path)
    fresh = recipe(path.parent / "fresh", source, start=str(nightly.time.values[0].astype("M8[m]")))
    monkeypatch.setenv("TMGRID_CACHE_DIR", str(fresh.parent / "cache"))
    assert build(fresh) == 0
    xr.testing.assert_equal(nightly, product(fresh))
    ours, theirs = (sorted(each.parent.glob("out/1p00/tm/*/*.nc")) for each in (path, fresh))
    assert [file.name for file in ours] == [file.name for file in theirs] != []
    for one, other in zip(ours, theirs):
        xr.testing.assert_equal(xr.load_dataset(one), xr.load_dataset(other))


def test_seventy_nights_end_equal_to_one_fresh_build(tmp_path, cds, clock, monkeypatch):
    cds.encode = as_netcdf  # GRIB's tens of thousands of tiny messages would take minutes
    path, statuses = recipe(tmp_path), []
    for night in range(70):
        cds.down = night in (3, 20, 21, 22, 23, 24, 61)  # the long one outlasts the window
        cds.era5.holes = {HOLE} if night < 15 else set()
        cds.queue_polls = 10**6 if night == 40 else 1
        for job in cds.jobs.values():
            job.polls_left = 0
        if night in (6, 17, 33, 50):
            cds.fail("cut", times=4, on="/results/")
        statuses.append(build(path))
        clock.advance(1)
    # Steps are due two days after they appear, so one bad night alone is no failure.
    assert set(statuses) == {0, 75}
    assert np.flatnonzero(statuses).tolist() == [10, 11, 12, 13, 14, 21, 22, 23, 24]
    clock.advance(-1)
    status = product(path).status
    assert (status.sel(time="2024-01") == 2).all() and (status.sel(time=slice("2024-02", None)) == 1).all()

    # Each step was fetched once, and January's once more. The hole was asked for until it came.
    days = [request for request in cds.submitted if len(request["variable"]) == 3]
    asked = [f"2024-{each['month'][0]}-{each['day'][0]}T{hour}" for each in days for hour in each["time"]]
    assert len([time for time in asked if time != str(HOLE)]) == len(status) - 1 + len(status.sel(time="2024-01"))

    before, jobs = stamps(path.parent / "out"), len(cds.submitted)
    assert build(path) == 0 and stamps(path.parent / "out") == before and len(cds.submitted) == jobs
    assert not list(cache.cache_dir().rglob("partial-*")) + list(cache.records_dir().glob("cds-jobs/*"))
    assert_equals_a_fresh_build(path, "cds", monkeypatch)


def test_nights_from_arco_with_a_nan_hour_and_stale_attributes(tmp_path, clock, monkeypatch):
    with ArcoServer(final_stop="2023-10-31", stop="2024-01-24") as arco:
        monkeypatch.setenv("TMGRID_ARCO_URL", arco.url)
        path, nan_hour = recipe(tmp_path, "arco"), np.datetime64("2024-01-23T12:00")
        arco.nan_hours[nan_hour] = "specific_humidity"
        assert build(path) == 75
        assert product(path).status.sel(time=nan_hour) == 0 and product(path).time[-1] == np.datetime64("2024-01-26")
        arco.down = True
        assert build(path) == 75
        arco.down, arco.nan_hours = False, {}
        clock.advance(2)
        assert build(path) == 0 and (product(path).status == 1).all() and product(path).t2m.notnull().all()
        arco.era5.final_delay = np.timedelta64(0, "D")
        arco.final_stop = arco.stop = "2024-01-27"
        arco.era5.holes = {np.datetime64("2024-01-28T00:00")}
        assert build(path) == 0 and (product(path).status.sel(time=slice("2024-01-27")) == 2).all()
        arco.era5.holes, arco.final_stop = set(), "2024-01-28"
        assert build(path) == 0
        assert_equals_a_fresh_build(path, "arco", monkeypatch)


@pytest.mark.parametrize("name", ["t", "z"])
def test_an_impossible_download_is_asked_for_again(tmp_path, cds, capsys, name):
    path = recipe(tmp_path, start="2020-01-01", end="2020-01-01", step="1d")
    cds.encode = lambda data: as_netcdf(data.assign({name: data[name].copy(data=0 * data[name].values)}))
    assert build(path) == 75 and "from cds is unusable" in capsys.readouterr().err
    cds.encode = as_netcdf
    assert build(path) == 0 and (product(path).status == 2).all()


def test_a_source_that_has_stalled_is_a_problem_for_those_who_await_more(tmp_path, clock, monkeypatch, capsys):
    with ArcoServer(final_stop="2023-10-31", stop="2024-01-05") as arco:
        monkeypatch.setenv("TMGRID_ARCO_URL", arco.url)
        arco.era5.delay = clock.time - np.datetime64("2024-01-05T23:00")
        path = recipe(tmp_path, "arco", start="-1d", step="1d")
        assert build(path, "--end", "2024-01-05") == 0 and "nothing after" not in capsys.readouterr().err
        assert build(path, "--start", "2024-01-05", "--end", "2024-01-06") == 75
        assert "arco has nothing after 2024-01-05" in capsys.readouterr().err
        clock.advance(1)  # late, but it has moved on
        assert build(path) == 0 and build(path) == 0
        clock.advance(1)
        arco.era5.delay += np.timedelta64(1, "D")
        assert build(path) == 75 and product(path).time[-1] == np.datetime64("2024-01-06")


@pytest.mark.parametrize(("west", "east", "lon"), [(179, -179, [179, 180, 181]), (359, 1, [359, 360, 361])])
def test_a_box_across_either_meridian(tmp_path, cds, west, east, lon):
    region = {"west": west, "east": east, "south": -1, "north": 0}
    path = recipe(tmp_path, region=region, start="2020-01-01", end="2020-01-01", step="1d")
    assert build(path) == 0
    expected = cds.era5.dataset([np.datetime64("2020-01-01T00:00")], [-1, 0], lon).t.sel(pressure_level=1000)
    np.testing.assert_allclose(product(path).ts, expected + 0.57, atol=0.03)  # 1000 hPa is 88 m above the sea


def test_a_dry_run_needs_no_account_and_a_real_one_says_how_to_get_it(tmp_path, cds, monkeypatch, capsys):
    monkeypatch.delenv("CDSAPI_KEY")
    path = recipe(tmp_path)
    assert build(path, "--dry-run") == 0 and "to download" in capsys.readouterr().err
    assert build(path) == 1 and "CDSAPI_KEY" in capsys.readouterr().err
    assert cds.requests == []


def test_the_key_reaches_no_output(tmp_path, cds, capsys):
    path = recipe(tmp_path, start="2020-01-01", end="2020-01-01", step="1d")
    assert build(path) == 0
    assert KEY not in capsys.readouterr().err
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_a_shortened_window_is_not_made_good_back_to_the_longer_one(tmp_path, cds):
    cds.licence_accepted = False
    assert build(recipe(tmp_path, start="-20d")) == 1
    cds.licence_accepted = True
    assert build(path := recipe(tmp_path, start="-1d")) == 0
    assert len(np.unique(product(path).time.dt.day)) <= 3
