"""A new nightly product, against the stand-ins for the CDS and for NGL, which has no archive of the current year."""

import numpy as np
import pandas as pd
import pytest

import tmgrid
from tests.standins import serve_files
from tests.standins.cds import KEY, CdsServer, as_netcdf
from tests.standins.era5 import Clock, Era5
from tests.standins.ngl import GEOID, archive, archive_path, station_pages
from tests.synthetic import write_recipe
from tmgrid.accuracy import earlier_year
from tmgrid.accuracy.earlier_year import EarlierYear, sample_hours
from tmgrid.accuracy.network import Network
from tmgrid.accuracy.pairs import days_of
from tmgrid.accuracy.workspace import Workspace
from tmgrid.cli import main
from tmgrid.core.recipe import load_build_recipe
from tmgrid.models.accuracy.model import AccuracyModel
from tmgrid.sources import cache
from tmgrid.sources.gnss import ngl
from tmgrid.storage.series import series_days, station_heights
from tmgrid.storage.zarr_files import open_dataset

REGION = {"west": 115, "east": 116, "south": 30, "north": 31}
STATIONS = pd.DataFrame(
    [(f"ST{n:02}", 30.1 + n // 3 * 0.6, 115.1 + n % 3 * 0.4, 50.0 + 20 * n) for n in range(6)],
    columns=["station", "lat", "lon", "height"],
).assign(first="2010-01-01", last="2024-05-25", solutions=5000)
SPREAD = 4 + np.arange(6)  # mm
HOUR_BYTES = 3 * 37 * (2 * 25 + 120)
SEASONS = np.array(["2023-01", "2023-07", "2023-04", "2023-10"], "M8[M]")


def archives(months):
    """The stand-in's own delays, less an error of `SPREAD` that alternates in sign."""
    times = np.sort(np.concatenate([sample_hours(month).ravel() for month in months]))
    weather = Era5().dataset(times, np.arange(31, 29.9, -0.25), np.arange(115, 116.1, 0.25))
    ztd = tmgrid.integrate(weather, station_heights(STATIONS))["ztd"].transpose("time", ...).values
    delays = pd.DataFrame(ztd - (-1) ** np.arange(len(times))[:, None] * SPREAD / 1000, times, STATIONS["station"])
    return {archive_path(name, times[0].item().year): archive(name, delays[name]) for name in delays}


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(ngl, "undulation", lambda lat, lon: GEOID)
    return Clock(monkeypatch, "2024-06-10T03:00")


@pytest.fixture
def cds(monkeypatch, clock):
    with CdsServer() as server:
        server.encode, server.queue_polls = as_netcdf, 0
        monkeypatch.setenv("TMGRID_CDS_URL", server.api)
        monkeypatch.setenv("CDSAPI_KEY", KEY)
        yield server


@pytest.fixture
def gnss(clock):
    with serve_files(station_pages(STATIONS)) as server:
        yield server


def recipe(folder, gnss, hours=40, time=None, **keys):
    source = {"source": "ngl", "url": gnss.url, "spacing": 0.25} | keys
    return write_recipe(
        folder,
        region=REGION,
        weather={"source": "cds", "max_download": hours * HOUR_BYTES},
        time=time or {"start": "-2d", "step": "12h"},
        accuracy={"gnss": source, "models": ["mean"], "min_places": 5, "windows": [230, 600]},
    )


def test_each_month_of_the_sample_has_every_hour_of_the_day():
    for month in np.arange("2023-01", "2025-01", dtype="M8[M]"):
        times = pd.DatetimeIndex(sample_hours(month).ravel())
        assert set(times.hour) == set(range(24)) and set(times.month) == {month.item().month}
        assert 56 <= len(times) <= 64


def test_a_model_for_all_seasons_comes_within_nights_and_within_the_limit(
    tmp_path, cds, gnss, clock, monkeypatch, no_report
):
    monkeypatch.setattr(earlier_year, "_MONTH_ORDER", earlier_year._MONTH_ORDER[:4])  # these two for speed
    monkeypatch.setattr(earlier_year, "days_of", lambda month: days_of(month)[:12])
    gnss.files |= archives(SEASONS)
    path, out = recipe(tmp_path, gnss), tmp_path / "out"

    def night():
        cds.submitted.clear()
        status = main(["build", str(path)])
        clock.advance(1)
        assert sum(len(request["day"]) * len(request["time"]) for request in cds.submitted) <= 40
        return status, sum(request["year"] == ["2023"] for request in cds.submitted)

    assert night() == (0, 8)  # the product's own 7 hours come first
    assert not AccuracyModel.load(out / "calibration/mean.nc").seen_every_season
    cds.era5.holes = {sample_hours(SEASONS[1])[-1, 0]}
    assert night() == (75, 9)
    cds.era5.holes = set()
    assert night() == (0, 8)
    next(out.glob(".accuracy/earlier-year-*/2023/*.nc")).write_bytes(b"")
    cache.trim(0)
    assert [night() for _ in range(3)] == [(75, 0), (0, 1), (0, 0)]

    assert AccuracyModel.load(out / "calibration/mean.nc").seen_every_season
    samples = pd.read_csv(out / "calibration/samples.csv")
    assert sorted(set(samples["month"])) == [1, 4, 7, 10] and (samples["completeness"] == 1).all()
    np.testing.assert_allclose(samples["ztd_rms"], np.tile(SPREAD, 4), atol=0.05)
    assert open_dataset(out / "1p00/tm.zarr")["time"].min() > np.datetime64("2024-06")
    assert series_days(out / "stations").min() > np.datetime64("2024-06")
    assert not list(out.glob("[!.]*/**/*_2023*"))


def test_the_year_is_the_last_that_ngl_has_and_is_not_chosen_in_an_outage(tmp_path, gnss, clock):
    delays = pd.Series(2.4, pd.date_range("2021-03-01", periods=2, freq="h"))
    gnss.files |= {
        archive_path(name, year): archive(name, delays) for name in STATIONS.station for year in (2020, 2021)
    }
    gnss.files[archive_path("ST00", 2023)] = archive("ST00", delays)  # one station makes no year
    network = Network(Workspace(load_build_recipe(recipe(tmp_path, gnss))))
    network.find_stations()
    gnss.down = True
    year, problems = network.latest_year(np.inf)
    assert year is None and "2023" in problems[0]
    gnss.down = False
    assert network.latest_year(np.inf) == (2021, [])


@pytest.mark.parametrize("keys", [{"earlier_year": False}, {"time": {"start": "2020-01-01", "end": "2020-01-31"}}])
def test_a_fixed_period_or_a_refusal_gets_no_sample(tmp_path, gnss, keys):
    earlier = EarlierYear(Workspace(load_build_recipe(recipe(tmp_path, gnss, **keys))))
    assert earlier.is_chosen and not earlier.lacking()
