import gzip
import io
import math
import zipfile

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
from tmgrid.core.grid import Region
from tmgrid.core.recipe import load_build_recipe
from tmgrid.sources.gnss import ngl

STATIONS = pd.DataFrame(
    [
        ("DEAD", 30.2, 104.2, 500, "2005-01-01", "2012-01-01", 2500),
        ("CAMP", 30.3, 104.3, 500, "2010-01-01", "2020-05-20", 40),
        ("GOOD", 30.4, 104.4, 510, "2010-01-01", "2020-05-20", 3700),
        ("MUTE", 30.5, 104.5, 500, "2005-01-01", "2020-02-20", 5529),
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
    assert list(gnss_stations(recipe)[0]["station"]) == ["0123", "GONE", "GOOD", "NULL"]


def test_a_year_that_is_not_published_changes_no_station_and_is_asked_for_until_it_is(recipe, server, clock):
    archives = {archive_path(name, 2020): server.files.pop(archive_path(name, 2020)) for name in CHOSEN}
    for date in ("2020-06-10", "2020-06-11", "2020-06-12", "2021-06-01"):
        clock["now"] = np.datetime64(date, "m")
        assert night(recipe) == ({}, [])
        assert list(gnss_stations(recipe)[0]["station"]) == CHOSEN
    assert sum("trop" in request for request in server.requests) == 6
    server.files |= archives
    clock["now"] = np.datetime64("2021-06-08", "m")
    assert sorted(night(recipe)[0]) == CHOSEN


def test_a_silent_station_wins_only_a_period_that_is_past(server):
    def best(start, end):
        listed = ngl.list_stations(Region(west=104, east=105, south=30, north=31), server.url)
        return ngl.rank(listed, np.datetime64(start), np.datetime64(end), in_use=["MUTE"])["station"].iloc[0]

    assert best("2019-01-01", "2020-06-10") == "GOOD"
    assert best("2017-01-01", "2020-03-31") == "MUTE"


def test_the_older_list_serves_where_the_newer_is_absent(recipe, server):
    server.files["NGLStationPages/llh.out"] = server.files.pop("gps_timeseries/IGS20/llh/llh.out")
    assert list(gnss_stations(recipe)[0]["station"]) == CHOSEN


@pytest.mark.parametrize(
    "spoil",
    [
        lambda day: b"",
        lambda day: gzip.compress(b""),
        lambda day: day[: len(day) // 2],
        lambda day: gzip.compress(gzip.decompress(day)[:3000]),
        lambda day: gzip.compress(gzip.decompress(day).replace(b":00300", b":0*3**")),
        None,  # a wrong checksum in the archive itself
    ],
)
def test_a_bad_day_costs_only_itself(recipe, server, spoil):
    whole, spoilt = server.files[archive_path("GOOD", 2020)], io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(whole)) as source, zipfile.ZipFile(spoilt, "w") as target:
        first, second = source.namelist()
        target.writestr(first, spoil(source.read(first)) if spoil else b"")
        target.writestr(second, source.read(second))
    server.files[archive_path("GOOD", 2020)] = spoilt.getvalue() if spoil else whole[:200] + bytes(9) + whole[209:]
    delays, problems = night(recipe)
    epochs, ztd = delays["GOOD"]
    assert (str(epochs[0]), ztd[0], len(ztd), problems) == ("2020-05-01T23:59:42", pytest.approx(2.3288), 49, [])


@pytest.mark.parametrize("fault", [429, 503, "cut"])
def test_a_passing_fault_is_retried(recipe, server, fault):
    gnss_stations(recipe)
    server.fail(fault, times=2)
    delays, problems = night(recipe)
    assert (sorted(delays), problems) == (CHOSEN, [])


def test_a_page_in_place_of_an_archive_is_reported_and_the_rest_are_kept(recipe, server):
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
