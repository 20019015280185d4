import math
import threading
import time
import traceback

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.standins import Reply
from tests.standins.cds import KEY, CdsServer, as_grib, as_netcdf
from tests.standins.era5 import Clock
from tmgrid.core.errors import TmgridError
from tmgrid.core.grid import Region
from tmgrid.core.origin import Status
from tmgrid.core.source_recipe import Cache, RemoteWeather
from tmgrid.physics.interpolation import bilinear_corners
from tmgrid.sources import cache, download
from tmgrid.sources.weather.files import scan_file
from tmgrid.sources.weather.providers.cds import VARIABLES, Cds, _checked_status
from tmgrid.sources.weather.providers.cds_account import find_account
from tmgrid.sources.weather.providers.holdings import Box
from tmgrid.sources.weather.providers.provider import Request

REGION = Region(west=104.1, east=104.9, south=30, north=31)


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch, "2024-03-20T07:00")


@pytest.fixture
def server(monkeypatch, clock):
    with CdsServer() as server:
        monkeypatch.setenv("TMGRID_WAIT_SCALE", "0")
        monkeypatch.setenv("TMGRID_CDS_URL", server.api)
        monkeypatch.setenv("CDSAPI_KEY", KEY)
        yield server


def provider(region=REGION, max_size="1GB"):
    return Cds(RemoteWeather(source="cds"), region, Cache(max_size=max_size))


def steps(day, hours=(0,)):
    return np.datetime64(day, "m") + np.array(hours, "m8[h]")


def fetch(day="2024-03-10", hours=(0,), at_least=Status.PRELIMINARY, deadline=math.inf, region=REGION):
    """As a new run would."""
    cds = provider(region)
    (delivery,) = cds.fetch([Request(steps(day, hours), at_least)], deadline)
    cds.release(delivery)
    return delivery


def held(delivery):
    fields = [field for path in delivery.paths for field in scan_file(path) if field.kind == "t"]
    return {time.item().hour: status for field in fields for time, status in zip(field.times, field.status)}


def test_a_day_waits_in_the_queue_and_is_then_cached(server):
    server.queue_polls = 5
    request = Request(steps("2024-03-10", [0, 12]))
    estimate = provider().download_size(request)
    delivery = fetch(hours=[0, 12])
    assert held(delivery) == {0: Status.PRELIMINARY, 12: Status.PRELIMINARY} and not delivery.problem
    assert estimate == pytest.approx(delivery.paths[0].stat().st_size, rel=0.1)
    assert server.submitted[0]["area"] == [31, 104, 30, 105]
    server.requests.clear()
    assert fetch(hours=[12]).paths == delivery.paths == provider().cached(np.datetime64("2024-03-10T00:00"))
    assert provider().download_size(request) == 0 and server.requests == []


def test_days_go_through_the_queue_one_at_a_time(server):
    server.queue_polls = 3
    requests = [Request(steps(f"2024-03-0{day}")) for day in (5, 4, 3, 2)]
    deliveries = list(provider().fetch(requests, math.inf))
    assert [delivery.request for delivery in deliveries] == requests
    assert all(delivery.paths for delivery in deliveries) and len(server.submitted) == 4


def test_a_job_that_outlasts_the_run_is_picked_up(server):
    server.queue_polls = 10**6
    assert "next run will pick it up" in fetch().problem
    (job,) = server.jobs.values()
    job.polls_left = server.queue_polls = 1
    assert set(held(fetch(hours=[0, 6]))) == {0, 6}
    assert [request["time"] for request in server.submitted] == [["00:00"], ["06:00"]]


def test_a_job_that_the_service_has_lost_is_asked_for_again(server):
    server.queue_polls = 10**6
    fetch()
    server.jobs.clear()
    server.queue_polls = 1
    assert fetch().paths


def test_the_deadline_ends_the_wait(server, monkeypatch):
    monkeypatch.setenv("TMGRID_WAIT_SCALE", "1000")
    server.queue_polls = 10**6
    requests = [Request(steps(f"2024-03-0{day}")) for day in (5, 4, 3, 2)]
    deliveries = list(provider().fetch(requests, time.monotonic() + 0.5))
    assert len(deliveries) == 4 and all(delivery.problem and not delivery.paths for delivery in deliveries)
    assert len(server.submitted) <= 1


def test_a_failing_build_can_cancel_the_wait(server, monkeypatch):
    monkeypatch.setenv("TMGRID_WAIT_SCALE", "1000")
    server.queue_polls, cds = 10**6, provider()
    threading.Timer(0.5, cds.cancel).start()
    (delivery,) = cds.fetch([Request(steps("2024-03-05"))], time.monotonic() + 10**6)
    assert delivery.problem and not delivery.paths


def test_a_partial_newest_day_is_completed_later(server, clock):
    delivery = fetch("2024-03-15", [0, 6, 12, 18])
    assert set(held(delivery)) == {0, 6} and "2024-03-15T12:00" in delivery.problem
    clock.advance(1)
    assert set(held(fetch("2024-03-15", [0, 6, 12, 18]))) == {0, 6, 12, 18}
    assert server.submitted[-1]["time"] == ["12:00", "18:00"]


def test_the_usual_delay_is_not_a_hole(clock):
    horizon = provider().horizon()
    assert (str(horizon.due), str(horizon.latest)) == ("2024-03-13T23:00", "2024-03-15T07:00")


def test_a_day_that_is_not_there_yet_is_asked_for_once(server):
    assert "is available yet" in fetch("2024-03-16").problem
    assert sum("execution" in path for path in server.requests) == 1


@pytest.mark.parametrize(
    ("fault", "on"),
    [(429, "/jobs/"), (500, "execution"), (502, "/results"), (503, "/processes/"), ("cut", "/results/")],
)
def test_passing_faults_are_retried_without_a_second_job(server, fault, on):
    server.fail(fault, times=2, on=on)
    assert fetch().paths and len(server.submitted) == 1


def test_polling_too_fast_waits_as_long_as_the_service_asks(server, monkeypatch):
    waits = []
    monkeypatch.setattr(download.Deadline, "wait", lambda self, seconds: waits.append(seconds))
    server.fail(Reply(429, headers={"Retry-After": "17"}), on="/jobs/")
    assert fetch().paths and 17 in waits


def test_a_download_that_keeps_breaking_is_resumed_from_the_same_job(server):
    server.fail("cut", times=4, on="/results/")
    delivery = fetch()
    assert "cut short" in delivery.problem and not delivery.paths
    assert fetch().paths and len(server.submitted) == 1


def test_a_cut_result_is_resumed_where_it_stopped(server):
    server.fail("cut", times=4, on="/results/")  # more cuts than there are tries from the start
    assert fetch(region=Region(west=90, east=120, south=20, north=40)).paths and len(server.submitted) == 1


def test_an_outage_is_not_tried_for_every_day(server):
    server.down = True
    deliveries = list(provider().fetch([Request(steps(f"2024-02-{day}")) for day in range(10, 29)], math.inf))
    assert len(deliveries) == 19 and all("503" in delivery.problem for delivery in deliveries)
    assert len(server.requests) < 20


def test_holes_do_not_hold_back_older_days(server):
    days = [steps(f"2024-03-0{day}") for day in range(9, 2, -1)]
    server.era5.holes = {day[0] for day in days[:-1]}
    *holes, last = provider().fetch([Request(day) for day in days], math.inf)
    assert all("no data" in delivery.problem for delivery in holes) and last.paths


@pytest.mark.parametrize("status", ["failed", "rejected", "dismissed", "deleted"])
def test_a_job_that_ends_badly_is_asked_for_again_by_the_next_run(server, status):
    server.outcomes = [(status, "the tape broke")]
    assert status in fetch().problem
    assert fetch().paths


def test_a_full_queue_is_waited_out(server):
    server.outcomes = [("rejected", "Number queued requests for this dataset is temporarily limited")] * 2
    assert fetch().paths


@pytest.mark.parametrize(
    ("encode", "cause"),
    [
        (lambda data: as_grib(data.drop_vars("q")), "no specific_humidity"),
        (lambda data: as_grib(data.isel(pressure_level=slice(20))), "levels"),
        (lambda data: as_grib(data.isel(latitude=slice(2))), "area"),
        (lambda data: as_grib(data.assign_coords(valid_time=data.valid_time + np.timedelta64(1, "D"))), "that day"),
        (lambda data: as_netcdf(data.where(data.pressure_level != 500)), "no whole step"),
        (lambda data: as_grib(data)[:-20], "truncated"),
        (lambda data: b"<html>maintenance</html>", "not NetCDF"),
    ],
)
def test_an_unsound_result_does_not_enter_the_cache(server, encode, cause):
    server.encode = encode
    delivery = fetch()
    assert cause in delivery.problem and not delivery.paths
    assert not (cache.cache_dir() / "era5").exists()


def test_a_real_file_from_the_cds_passes_the_checks(real_data):
    for path in real_data.glob("era5/*.grb"):
        field = scan_file(path)[0]
        box = Box(field.lat.max(), field.lon.min(), field.lat.min(), field.lon.max())
        status = _checked_status(scan_file(path), field.times[0].astype("M8[D]"), box, VARIABLES)
        assert status.sum() == status[field.times[0].item().hour] == Status.FINAL


def test_final_data_are_probed_for_cheaply_and_replace_the_preliminary(server, clock):
    times = np.concatenate([steps(f"2024-03-{day}", [0, 12]) for day in (10, 11)])
    (preliminary,) = fetch().paths
    clock.advance(40)
    assert not provider().now_final(times, ask=True).any() and len(server.submitted) == 1
    clock.advance(25)
    assert not provider().now_final(times, ask=True).any()
    probe = server.submitted[-1]
    assert (probe["variable"], probe["pressure_level"], probe["time"]) == (["temperature"], ["500"], ["12:00"])
    clock.advance(15)
    assert provider().now_final(times, ask=False).all() and len(server.submitted) == 2
    assert provider().now_final(times, ask=True).all()
    assert held(fetch(at_least=Status.FINAL)) == {0: Status.FINAL}
    assert not preliminary.exists()


def test_an_outage_leaves_steps_preliminary(server, caplog):
    server.down = True
    assert not provider().now_final(steps("2023-10-01"), ask=True).any()
    assert "stays preliminary" in caplog.text


def test_delivered_files_outlive_the_size_limit_until_released(server):
    cds = provider(max_size=1)
    first, second = cds.fetch([Request(steps("2024-03-02")), Request(steps("2024-03-01"))], math.inf)
    cds.release(first)
    assert not first.paths[0].exists() and second.paths[0].exists()


def test_a_box_across_the_date_line_is_one_request(server):
    delivery = fetch(region=Region(west=179.6, east=-179.6, south=-1, north=0))
    assert server.submitted[0]["area"] == [0, 179.5, -1, 180.5] and delivery.paths


@given(st.floats(-180, 360), st.floats(0, 360), st.floats(-90, 90), st.floats(-90, 90), st.floats(0, 1))
def test_the_box_surrounds_every_point_of_the_region(west, width, one, other, share):
    east = west + width if west + width <= 360 else west + width - 360
    region = Region(west=west, east=east, south=min(one, other), north=max(one, other))
    box = Box.around(region)
    assert -360 <= box.west < box.east <= 360 and -90 <= box.south < box.north <= 90
    lat, lon = np.arange(box.south, box.north + 0.1, 0.25), np.arange(box.west, box.east + 0.1, 0.25)
    along = west + np.array([0, share, 1]) * (region.unwrapped_east - west)
    assert np.isfinite(bilinear_corners(lat, lon, np.array([one, one, other]), along).weights).all()


@pytest.mark.parametrize(
    ("key", "accepted", "advice"),
    [
        ("", True, "No key"),
        ("wrong-secret", True, "does not accept the key in CDSAPI_KEY"),
        ("12345:old-secret", True, "old CDS"),
        ("two secret words", True, "stray characters"),
        (KEY, False, "licence"),
    ],
)
def test_account_faults_say_what_to_do_and_keep_the_key_secret(server, monkeypatch, caplog, key, accepted, advice):
    caplog.set_level("DEBUG", "tmgrid")
    caplog.set_level("DEBUG", "ecmwf")
    monkeypatch.setenv("CDSAPI_KEY", key)
    server.licence_accepted = accepted
    with pytest.raises(TmgridError, match=advice) as caught:
        fetch()
    assert caught.value.exit_status == 1
    assert all(way in str(caught.value) for way in ("demo", "files", "arco", "GB"))
    assert "secret" not in "".join(traceback.format_exception(caught.value.with_traceback(None))) + caplog.text


def test_a_data_set_that_is_switched_off_is_tried_later(server):
    server.disabled_reason = "Closed for maintenance while its licence is updated"
    assert server.disabled_reason in fetch().problem
    server.disabled_reason = ""
    assert fetch().paths


def test_the_cost_limit_is_a_failure(server):
    server.fail(Reply.json({"title": "cost limits exceeded"}, 403), on="execution")
    with pytest.raises(TmgridError, match="cost limits") as caught:
        fetch()
    assert caught.value.exit_status == 1


def test_no_record_in_the_cache_holds_the_key(server):
    server.queue_polls = 10**6
    fetch()
    assert not any(KEY.encode() in path.read_bytes() for path in cache.cache_dir().rglob("*") if path.is_file())


@pytest.mark.parametrize("variable", ["CDSAPI_RC", "ECMWF_DATASTORES_RC_FILE"])
@pytest.mark.parametrize("text", ["url: {}\nkey: {}\n", '\ufeff# mine\r\nURL:{}/ \r\n  key: "{}"  # new\r\n'])
def test_either_clients_file_is_read(monkeypatch, tmp_path, variable, text):
    (tmp_path / "rc").write_bytes(text.format("http://localhost/api", KEY).encode())
    monkeypatch.setenv(variable, str(tmp_path / "rc"))
    account = find_account(None)
    assert (account.url, account.key) == ("http://localhost/api", KEY)
    monkeypatch.setenv("ECMWF_DATASTORES_KEY", "other")
    assert find_account("http://localhost/mirror").key == "other"
