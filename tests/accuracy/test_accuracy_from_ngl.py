import math

import numpy as np
import pandas as pd
import pytest

from tests.standins import serve_files
from tests.standins.ngl import GEOID, archive, archive_path, station_pages
from tests.synthetic import write_recipe
from tmgrid.accuracy import gnss_stations
from tmgrid.accuracy.delays import read_parts
from tmgrid.accuracy.network import Network
from tmgrid.accuracy.workspace import Workspace
from tmgrid.core import period
from tmgrid.core.recipe import load_build_recipe
from tmgrid.sources.gnss import ngl

STATIONS = pd.DataFrame(
    [
        ("DEAD", 30.2, 104.2, 500, "2005-01-01", "2012-01-01", 2500),
        ("CAMP", 30.3, 104.3, 500, "2010-01-01", "2020-05-20", 40),
        ("GOOD", 30.4, 104.4, 510, "2010-01-01", "2020-05-20", 3700),
        ("0123", 31.5, 105.5, 400, "2019-01-01", "2020-05-20", 500),
        ("NULL", 29.5, 106.5, 300, "2019-01-01", "2020-05-20", 500),
        ("GONE", 29.5, 103.5, 300, "2001-01-01", "2003-01-01", 700),
        ("AWAY", 35.0, 139.0, 100, "2010-01-01", "2020-05-20", 3700),
    ],
    columns=["station", "lat", "lon", "height", "first", "last", "solutions"],
)
DELAYS = pd.Series(2.3 + np.arange(576) / 10_000, pd.date_range("2020-05-01", periods=576, freq="5min"))
CHOSEN = ["0123", "GOOD", "NULL"]


@pytest.fixture
def clock(monkeypatch):
    clock = {"now": np.datetime64("2020-06-10T02:00")}
    monkeypatch.setattr(period, "now", lambda: clock["now"])
    return clock


@pytest.fixture
def server(monkeypatch, clock):
    monkeypatch.setenv("TMGRID_WAIT_SCALE", "0")
    monkeypatch.setattr(ngl, "undulation", lambda lat, lon: GEOID)
    archives = {archive_path(name, 2020): archive(name, DELAYS) for name in CHOSEN}
    with serve_files(station_pages(STATIONS) | archives) as server:
        yield server


@pytest.fixture
def recipe(server, tmp_path):
    accuracy = {"gnss": {"source": "ngl", "url": server.url}}
    return load_build_recipe(write_recipe(tmp_path, time={"start": "-45d"}, accuracy=accuracy))


def night(recipe, deadline=math.inf):
    problems = gnss_stations(recipe)[1]
    network = Network(Workspace(recipe))
    problems += network.fetch([2020], deadline)
    return {site.station: delays for site, delays in read_parts(network.parts()[0])[0].items()}, problems


def test_one_working_station_in_each_degree_of_the_region(recipe):
    stations, problems = gnss_stations(recipe)
    assert stations.values.tolist() == [
        ["0123", 31.5, 105.5, 400],
        ["GOOD", 30.4, 104.4, 510],
        ["NULL", 29.5, 106.5, 300],
    ]
    assert not problems


def test_delays_are_in_metres_and_utc_around_each_hour(recipe):
    epochs, ztd = night(recipe)[0]["GOOD"]
    assert list(epochs[:3].astype(str)) == ["2020-04-30T23:59:42", "2020-05-01T00:04:42", "2020-05-01T00:59:42"]
    np.testing.assert_allclose(ztd[:3], [2.3, 2.3001, 2.3012], atol=1e-6)


def test_a_year_is_asked_for_weekly_until_it_has_settled(recipe, server, clock):
    def requests_on(date):
        clock["now"], before = np.datetime64(date, "m"), len(server.requests)
        delays, problems = night(recipe)
        assert not problems
        return sum("trop" in str(request) for request in server.requests[before:]), len(delays["GOOD"][0])

    assert requests_on("2020-06-10") == (3, 97)
    server.files[archive_path("GOOD", 2020)] = archive("GOOD", pd.concat([DELAYS, DELAYS.shift(2, "D")]))
    assert requests_on("2020-06-16") == (0, 97)
    assert requests_on("2020-06-18") == (3, 193)
    assert requests_on("2021-06-01") == (3, 193)
    assert requests_on("2021-07-01") == (0, 193)


def test_without_holdings_a_station_with_no_archive_gives_way(recipe, server):
    del server.files["NGLStationPages/DataHoldings.txt"]
    assert "GOOD" not in night(recipe)[0]
    night(recipe)
    delays, problems = night(recipe)
    assert (sorted(delays), problems) == (CHOSEN, [])


@pytest.mark.parametrize("fault", [429, 503, "cut"])
def test_a_passing_fault_is_retried(recipe, server, fault):
    gnss_stations(recipe)
    server.fail(fault, times=2)
    delays, problems = night(recipe)
    assert (sorted(delays), problems) == (CHOSEN, [])


def test_a_page_in_place_of_an_archive_is_reported_and_the_rest_are_workspace(recipe, server):
    good, server.files[archive_path("GOOD", 2020)] = server.files[archive_path("GOOD", 2020)], b"<html>Sorry</html>"
    delays, [problem] = night(recipe)
    assert sorted(delays) == ["0123", "NULL"] and "GOOD.2020.trop.zip" in problem
    server.files[archive_path("GOOD", 2020)] = good
    assert sorted(night(recipe)[0]) == CHOSEN


def test_an_outage_loses_no_station_and_no_delay(recipe, server, clock):
    night(recipe)
    server.down, clock["now"] = True, np.datetime64("2020-07-01T02:00")
    delays, problems = night(recipe)
    assert sorted(delays) == CHOSEN == list(gnss_stations(recipe)[0]["station"])
    assert "llh.out" in problems[0]


def test_nothing_is_asked_for_after_the_deadline(recipe):
    assert night(recipe, deadline=0) == ({}, ["accuracy: 3 of NGL's archives are left for the next run"])
