import math

import numpy as np
import pytest
import xarray as xr

from tests.standins import Reply
from tests.standins.arco import ArcoServer
from tests.standins.era5 import NAMES, Clock
from tmgrid.core.errors import InputError, TryLaterError
from tmgrid.core.grid import Region
from tmgrid.core.origin import Status
from tmgrid.core.source_recipe import Cache, RemoteWeather
from tmgrid.sources.weather.files import scan_file
from tmgrid.sources.weather.providers import arco_store
from tmgrid.sources.weather.providers.arco import Arco
from tmgrid.sources.weather.providers.provider import Request

REGION = Region(west=101, east=110, south=25, north=35)
NOON = np.datetime64("2024-03-10T12:00")
TIMES = NOON + np.array([0, 1], "m8[h]")


@pytest.fixture
def server(monkeypatch):
    Clock(monkeypatch, "2024-03-20T07:00")
    with ArcoServer(final_stop="2023-12-31", stop="2024-03-13") as server:
        server.era5.delay = np.timedelta64(6 * 24 + 8, "h")
        monkeypatch.setenv("TMGRID_WAIT_SCALE", "0")
        monkeypatch.setenv("TMGRID_ARCO_URL", server.url)
        yield server


def provider(region=REGION):
    return Arco(RemoteWeather(source="arco"), region, Cache())


def fetch(times=TIMES, at_least=Status.PRELIMINARY, region=REGION):
    arco = provider(region)
    (delivery,) = arco.fetch([Request(times, at_least)], math.inf)
    arco.release(delivery)
    return delivery


def statuses(delivery):
    return {field.times[0]: field.status[0] for path in delivery.paths for field in scan_file(path)}


@pytest.mark.parametrize(
    ("west", "east", "lon"),
    [
        (101, 110, [100, 110]),
        (-12, 5, [-20, -10, 0, 10]),
        (175, -175, [170, 180, 190]),
        (-180, 180, range(-180, 180, 10)),
        (0, 360, range(-180, 180, 10)),
    ],
)
def test_an_hour_is_cropped_to_the_nodes_around_the_region(server, west, east, lon):
    (path,) = fetch(TIMES[:1], region=Region(west=west, east=east, south=25, north=35)).paths
    cropped, expected = xr.load_dataset(path), server.era5.dataset([NOON], [20, 30, 40], list(lon))
    np.testing.assert_array_equal(cropped.longitude, list(lon))
    for name, short in NAMES.items():
        np.testing.assert_allclose(cropped[name].values, expected[short].values, rtol=1e-6)


def test_the_cache_spares_the_next_run(server):
    arco = provider()
    arco.horizon()
    assert arco.download_size(Request(TIMES)) == pytest.approx(2 * 3 * 37 * 19 * 36 * 4, rel=0.5)
    first = fetch()
    server.requests.clear()
    assert fetch().paths == first.paths and server.requests == []


@pytest.mark.parametrize("name", NAMES)
def test_a_nan_hour_stays_missing_and_is_tried_again(server, name):
    server.nan_hours[NOON] = name
    delivery = fetch()
    assert list(statuses(delivery)) == [TIMES[1]] and str(NOON) in delivery.problem
    server.nan_hours.clear()
    server.requests.clear()
    assert set(statuses(fetch())) == set(TIMES) and len(server.chunks_served) == 3


def test_a_download_that_could_not_be_built_is_fetched_again(server):
    first = fetch()
    assert provider().discard_unusable(first, np.array([1, 1])) == ""
    assert str(NOON) in provider().discard_unusable(first, np.array([0, 1]))
    server.requests.clear()
    assert fetch().paths == first.paths and len(server.chunks_served) == 3


def test_an_unwritten_hour_costs_one_request(server):
    server.era5.holes = set(TIMES)
    assert not fetch().paths and len(server.chunks_served) == 2


@pytest.mark.parametrize("largest_blank", [2000, arco_store._LARGEST_BLANK])  # told by size, and by decoding
def test_data_past_a_stale_end_are_found_even_beyond_a_hole(server, monkeypatch, largest_blank):
    monkeypatch.setattr(arco_store, "_LARGEST_BLANK", largest_blank)
    server.stop = "2024-03-05"
    server.era5.holes = {np.datetime64("2024-03-06T00:00")}
    server.nan_hours = {np.datetime64("2024-03-13T00:00"): "temperature"}
    horizon = provider().horizon()
    assert (str(horizon.due), str(horizon.latest)) == ("2024-03-05T23:00", "2024-03-12T23:00")


def test_an_end_ahead_of_the_data_makes_holes_but_none_within_the_usual_delay(server):
    server.stop, server.era5.delay = "2024-03-31", np.timedelta64(12, "D")
    assert str(provider().horizon().due) == "2024-03-14T23:00"
    assert "no data" in fetch().problem


def test_steps_are_final_only_up_to_the_advertised_day(server):
    assert set(statuses(fetch()).values()) == {Status.PRELIMINARY}
    server.requests.clear()
    fetch(at_least=Status.FINAL)
    assert server.chunks_served == []
    server.final_stop = "2024-03-10"
    edge = np.array(["2024-03-10T23:00", "2024-03-11T00:00"], "M8[m]")
    assert provider().now_final(edge, ask=False).tolist() == [True, False]
    delivery = fetch(at_least=Status.FINAL)
    assert set(statuses(delivery).values()) == {Status.FINAL}
    assert set(delivery.paths[0].parent.iterdir()) == set(delivery.paths)


@pytest.mark.parametrize("fault", [429, 503, "cut", Reply(body=b"<html>log in</html>")])
def test_passing_faults_are_retried(server, fault):
    for on in (".zmetadata", "level/", "geopotential/"):
        server.fail(fault, on=on)
    assert len(fetch().paths) == 2


def test_an_outage_keeps_the_hours_that_came(server):
    server.fail(503, times=4, on=f"temperature/{(TIMES[1] - np.datetime64('1900')).astype('m8[h]').astype(int)}")
    delivery = fetch()
    assert list(statuses(delivery)) == [NOON] and "503" in delivery.problem
    server.down = True
    with pytest.raises(TryLaterError, match="503"):
        provider().horizon()


def test_another_kind_of_store_is_refused(server):
    server.fail(Reply.json({"metadata": {".zattrs": {}}}), on=".zmetadata")
    with pytest.raises(InputError, match="not laid out as ARCO-ERA5"):
        provider().horizon()
