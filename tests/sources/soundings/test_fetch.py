import io
import zipfile
from datetime import date, datetime

import pytest

from tests.soundings import csv, igra, levels, station_list
from tests.standins import Reply, serve_files
from tests.standins.era5 import Clock
from tmgrid import fetch_igra, fetch_wyoming, read_soundings
from tmgrid.core.errors import InputError, RecipeError, TryLaterError
from tmgrid.sources import download

STATIONS = [
    ("CHM00059758", 20, 110.25, 70, 1956, 2024),
    ("CHM00059431", 22.6, 108.2, 126, 1957, 1990),
    ("AUM00011035", 48.2, 16.4, 200, 1910, 2024),
    ("ZZV00000001", -98.8888, -998.8888, -998.8, 1990, 2024),
]
DAYS = {"start": date(2020, 7, 1), "end": date(2020, 7, 2)}


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("data.txt", text)
    return content.getvalue()


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch, "2024-03-20")


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(download.Deadline, "wait", lambda self, seconds: waits.append(seconds))
    return waits


@pytest.fixture
def server(monkeypatch, clock, waits):
    rows = [(1005.0, None, 27.0, 23.0), *levels()[1:]]
    files = {f"access/data-por/{name}-data.txt.zip": zipped(igra(rows, station=name)) for name, *_ in STATIONS}
    files["doc/igra2-station-list.txt"] = station_list(*STATIONS).encode()
    for time in datetime(2020, 7, 1), datetime(2020, 7, 2, 12):
        files[f"sounding?type=TEXT:CSV&datetime={time}&id=06610"] = csv(levels(), time).encode()
    with serve_files(files) as server:
        monkeypatch.setenv("TMGRID_IGRA_URL", server.url)
        monkeypatch.setenv("TMGRID_WYOMING_URL", f"{server.url}/sounding")
        yield server


def test_igra_by_region_and_years(server):
    table = read_soundings(fetch_igra(region={"west": 70, "east": 140, "south": 0, "north": 55}, years=[2020])).table
    assert table[["station", "height"]].values.tolist() == [["CHM00059758", 70]]


def test_igra_by_id_or_wmo_number(server):
    assert [path.name[:11] for path in fetch_igra(stations=[59431, "aum00011035"])] == ["CHM00059431", "AUM00011035"]
    with pytest.raises(RecipeError, match="12345 is not in"):
        fetch_igra(stations=["12345"])


def test_igra_is_renewed_only_for_years_that_were_unfinished(server, clock):
    fetch_igra(stations=[59758])
    clock.advance(400)
    fetch_igra(stations=[59758], years=[2023])
    assert len(server.requests) == 2
    fetch_igra(stations=[59758], years=[2024])
    assert len(server.requests) == 4


def test_a_damaged_igra_archive_is_not_kept(server):
    name = "access/data-por/CHM00059758-data.txt.zip"
    server.files[name] = server.files[name].replace(b"70000B", b"70001B")
    with pytest.raises(TryLaterError, match="CRC"):
        fetch_igra(stations=[59758])


def test_wyoming_is_asked_politely_and_only_once(server, waits):
    server.fail(Reply(body=b"Unable to retrieve the data for 06610 at 2020-07-01 12:00:00."), on="07-01 12")
    paths = fetch_wyoming(stations=[6610], **DAYS)
    assert read_soundings(paths).table.station.tolist() == ["06610"] * 2
    assert fetch_wyoming(stations="06610", **DAYS) == paths
    assert len(server.requests) == 4 and waits == [1.0] * 4


def test_a_wrong_address_is_not_remembered_as_absent_soundings(server):
    with pytest.raises(InputError, match="no sounding"):
        fetch_wyoming(stations=[6610], url=f"{server.url}/wrong", **DAYS)
    assert len(fetch_wyoming(stations=[6610], **DAYS)) == 2


def test_a_station_that_wyoming_lacks_is_named(server, caplog):
    assert len(fetch_wyoming(stations=[6610, 6611], **DAYS)) == 2
    assert "no sounding of 06611" in caplog.text


def test_wyoming_refuses_bulk_requests(server):
    with pytest.raises(RecipeError, match="Use igra"):
        fetch_wyoming(stations=range(50000, 50080), start=date(2015, 1, 1), end=date(2019, 1, 1))
    assert server.requests == []


def test_over_a_tenth_of_the_named_stations_absent_means_try_later(server):
    names = [f"CHM000{number}" for number in range(50000, 50020)]
    server.files["doc/igra2-station-list.txt"] = station_list(*((n, 20, 110, 70, 1956, 2024) for n in names)).encode()
    server.files |= {f"access/data-por/{n}-data.txt.zip": zipped(igra(levels(), station=n)) for n in names[2:]}
    assert len(fetch_igra(stations=names)) == len(fetch_igra(stations=[*names[1:], 12345])) == 18
    with pytest.raises(TryLaterError, match="lacks 2 of the 19 stations"):
        fetch_igra(stations=names[:-1])
