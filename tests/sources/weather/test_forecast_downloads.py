"""What the forecast services may send, and tmgrid must never take for data."""

import dataclasses

import eccodes
import numpy as np
import pytest

import tmgrid
from tests.standins import Reply
from tests.standins.era5 import Clock
from tests.standins.forecasts import FEW_LEVELS, HOUR, IfsMirror, encoded, simulated
from tmgrid.core.errors import TryLaterError
from tmgrid.core.grid import Region
from tmgrid.core.source_recipe import Forecast
from tmgrid.sources import cache, download
from tmgrid.sources.download import NEVER, NotFoundError
from tmgrid.sources.weather.providers import messages
from tmgrid.sources.weather.providers.centre import Message, Step
from tmgrid.sources.weather.providers.forecasts import CENTRES, Forecasts
from tmgrid.sources.weather.providers.gfs import GFS
from tmgrid.sources.weather.providers.holdings import Box
from tmgrid.sources.weather.providers.ifs import IFS
from tmgrid.sources.weather.providers.mirrors import Index, on_levels

REGION = Region(west=103, east=104, south=30, north=31)
RUN = np.datetime64("2024-03-20T00:00")
PAGE = b"<html>Over Rate Limit</html>"


@pytest.fixture
def clock(monkeypatch, few_levels):
    return Clock(monkeypatch, RUN + 30 * HOUR)


def source(name="gfs", **keys):
    return Forecasts(Forecast(source=name, ahead="3h", **keys), REGION)


def fetch(hours=(3,), forecasts=None, run=RUN):
    return (forecasts or source()).fetch(run, run + np.array(hours) * HOUR, NEVER)


def assert_right(file):
    cube = tmgrid.open_weather(file.path).sel(lat=[30, 31], lon=[103, 104]).squeeze()
    expected = simulated(*file.step, FEW_LEVELS, np.array([30, 31]), np.array([103, 104]))
    for level in FEW_LEVELS:
        np.testing.assert_allclose(cube.t.sel(level=level), expected["t", level], atol=1e-3)
        np.testing.assert_allclose(cube.z.sel(level=level), expected["z", level], atol=0.1)
    np.testing.assert_allclose(cube.t2m, expected["2t", 0], atol=1e-3)
    np.testing.assert_allclose(cube.zs, 900, atol=0.1)


def misbehave(server, change, times):
    """Change the replies to the next requests for GRIB."""
    answer, left = server.answer, [times]

    def changed(method, path, headers, body):
        reply = answer(method, path, headers, body)
        left[0] -= not path.endswith(".idx")
        return reply if path.endswith(".idx") or left[0] < 0 else change(reply)

    server.answer = changed


FAULTS = {
    "redirect": lambda reply: Reply(302, PAGE, {"Location": "/elsewhere"}),
    "busy": lambda reply: Reply(503, PAGE),
    "page": lambda reply: Reply(200, PAGE),
    "short": lambda reply: Reply(reply.status, reply.body[:-9]),
    "cut": lambda reply: dataclasses.replace(reply, cut=True),
    "empty": lambda reply: Reply(reply.status),
    "zeros": lambda reply: Reply(reply.status, bytes(len(reply.body))),
    "other run": lambda reply: Reply(reply.status, reply.body.replace(b"\x07\xe8\x03\x14", b"\x07\xe8\x03\x13")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_mirrors_fault_is_tried_again_and_never_kept(gfs, fault):
    misbehave(gfs, FAULTS[fault], 2)
    assert_right(*fetch())
    misbehave(gfs, FAULTS[fault], 10**6)
    with pytest.raises(TryLaterError):
        fetch([6])
    assert len(list(cache.cache_dir().rglob("*.grib2"))) == 1 and "/elsewhere" not in gfs.requests


@pytest.mark.parametrize("fault", ["redirect", "page", "short", "other run"])
def test_a_fault_of_nomads_turns_to_the_mirror(gfs, nomads, fault):
    misbehave(nomads, FAULTS[fault], 10**6)
    forecasts = source()
    files = fetch([1, 2], forecasts)
    assert [file.step.lead for file in files] == [0, 3] and len(nomads.requests) == (1 if fault == "redirect" else 4)
    assert_right(files[1])
    nomads.requests.clear()
    assert fetch([6], forecasts) and not nomads.requests


def test_an_index_that_has_changed_is_read_again(gfs):
    """The stale one has two messages of one length the other way round, so only their headers tell."""
    edits = [lambda text: text.replace(":TMP:500", ":X:").replace(":TMP:700", ":TMP:500").replace(":X:", ":TMP:700")]
    forecasts = source()
    forecasts.check_published(RUN, NEVER)
    gfs.edit_index = lambda text: edits.pop()(text) if edits else text
    assert_right(*fetch(forecasts=forecasts))
    assert sum(path.endswith("f003.idx") for path in gfs.requests) == 2


def test_an_index_that_lacks_a_level_is_a_run_that_is_not_whole(gfs):
    gfs.edit_index = lambda text: text.replace(":SPFH:850 mb", ":RH:850 mb")
    with pytest.raises(NotFoundError, match="lacks q at 850 hPa"):
        fetch()


def test_nomads_is_asked_politely_and_only_for_recent_runs(gfs, nomads, monkeypatch):
    waits = []
    monkeypatch.setattr(download.Deadline, "wait", lambda self, seconds: waits.append(seconds))
    files = fetch([0, 1, 2])
    assert waits == [0, 10, 10] and not gfs.served
    assert_right(files[1])
    assert fetch(run=RUN - 240 * HOUR) and fetch([6], source(url=gfs.url)) and len(nomads.requests) == 3


def test_nomads_serves_alone_where_the_mirrors_cannot_be_reached(gfs, nomads):
    gfs.down = True
    assert_right(*fetch())


def test_the_next_mirror_takes_over(clock, monkeypatch):
    with IfsMirror() as first, IfsMirror() as second:
        monkeypatch.setitem(CENTRES, "ifs", dataclasses.replace(CENTRES["ifs"], mirrors=(first.url, second.url)))
        first.down = True
        assert_right(*fetch(forecasts=source("ifs"), run=RUN + 6 * HOUR))
        assert len(first.requests) == 4


def test_ecmwfs_highest_level_is_taken_from_the_runs_that_have_it():
    older = {Message(name, level) for name in ("t", "q", "gh", "z") for level in IFS.levels}
    newer = older | {Message(name, 10) for name in ("t", "q", "gh")}
    assert [len(on_levels(IFS, held)) for held in (older, older | {Message("t", 10)}, newer)] == [39, 39, 42]


def test_a_run_that_never_came_is_looked_for_once_a_day(gfs, clock):
    gfs.runs.absent = {RUN}
    for days, requests in (2, 2), (0.1, 2), (1, 4):
        clock.advance(days)
        with pytest.raises(NotFoundError):
            fetch()
        assert len(gfs.requests) == requests


def test_the_addresses_are_those_of_the_centres_clients():
    step = Step(np.datetime64("2025-08-01T06:00"), 9)
    assert GFS.addresses(step)[0].idx == "gfs.20250801/06/atmos/gfs.t06z.pgrb2.0p25.f009.idx"
    assert IFS.addresses(step)[0].grib == "20250801/06z/ifs/0p25/scda/20250801060000-9h-scda-fc.grib2"
    later = Step(np.datetime64("2026-05-12T06:00"), 0)
    assert IFS.addresses(later)[0].idx == "20260512/06z/ifs/0p25/oper/20260512060000-0h-oper-fc.index"


@pytest.mark.parametrize(("west", "east"), [(-5, 5), (175, -175), (-180, 180)])
@pytest.mark.parametrize("first", [0, -180])
def test_a_box_across_either_meridian_is_cropped(west, east, first):
    lat, lon = np.arange(90, -91, -5.0), np.arange(first, first + 360, 5.0)
    globe = encoded("gfs", RUN, 0, ("t", 500), 200 + lat[:, None] + np.sin(np.radians(lon)), lat, lon)
    box = Box.around(Region(west=west, east=east, south=10, north=20))
    handle = eccodes.codes_new_from_message(messages.cropped(globe, Message("t", 500), Step(RUN, 0), box))
    y, x, values = (eccodes.codes_get_array(handle, key) for key in ("latitudes", "longitudes", "values"))
    np.testing.assert_allclose(values, 200 + y + np.sin(np.radians(x)), atol=0.01)
    assert {west % 360, east % 360} <= set(x % 360)


def test_real_indexes_give_the_sizes_that_plans_assume(real_data):
    for centre, name in (GFS, "gfs.t00z.pgrb2.0p25.f007.idx"), (IFS, "aifs_single_20250301_00z_6h.index"):
        index = Index("", 0, centre.parse_index((real_data / "forecast-indexes" / name).read_text()))
        wanted = on_levels(centre, set(index.spans)) + [each for each in centre.at_surface if each in index.spans]
        assert index.size(wanted) == pytest.approx(centre.step_bytes, rel=0.02 if centre is GFS else 0.25)


def test_a_real_message_of_ecmwf_is_cropped(real_data):
    content = (real_data / "forecast-indexes/aifs-single-t500.grib2").read_bytes()
    globe = eccodes.codes_new_from_message(content)
    date, time, lead = (eccodes.codes_get(globe, key) for key in ("dataDate", "dataTime", "step"))
    step = Step(np.datetime64(f"{date // 10000}-{date // 100 % 100:02}-{date % 100:02}T{time // 100:02}:00"), lead)
    part = eccodes.codes_new_from_message(messages.cropped(content, Message("t", 500), step, Box.around(REGION)))
    for lat, lon in (30, 103), (30.75, 104):
        ours, theirs = (eccodes.codes_grib_find_nearest(each, lat, lon)[0].value for each in (part, globe))
        assert ours == pytest.approx(theirs, abs=1e-3)
