import bz2
import gzip
import io
import lzma
import re
import zipfile
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.soundings import FORMATS, TIME, csv, igra, levels, new_page, old_page, station_list
from tmgrid import read_soundings
from tmgrid.core.errors import InputError
from tmgrid.sources import archives
from tmgrid.sources.soundings.profiles import nominal_time
from tmgrid.sources.soundings.read import is_sounding_file

GOOD = levels()
VALUES = ["lat", "lon", "height", "ps", "ts", "es", "tm", "pwv", "zhd", "zwd", "ztd"]
every_format = pytest.mark.parametrize("write", FORMATS)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("soundings")

    def read(text, name="59758.txt", **options):
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_soundings(folder / name, **options)

    return read


def same(one, other):
    assert len(one.table) and not one.rejected
    assert one.table.time.tolist() == other.table.time.tolist()
    np.testing.assert_allclose(*([each.table[name] for name in VALUES] for each in (one, other)), rtol=1e-9)


def changed(index, **values):
    rows = list(GOOD)
    rows[index] = tuple((dict(zip(["p", "z", "t", "dew"], rows[index])) | values).values())
    return rows


def test_values_meet_the_definitions_integrated_in_height(read):
    rows = levels(pressures=np.arange(1005, 95, -5))
    p, _, t, dew = np.array(rows).T
    t, e = t + 273.15, 6.112 * np.exp(17.62 * dew / (243.12 + dew))
    virtual = t / (1 - 0.378 * e / p)
    z = np.append(0, np.cumsum(287.058 / 9.78 * (virtual[1:] + virtual[:-1]) / 2 * np.log(p[:-1] / p[1:])))
    (row,) = read(igra(rows)).table.itertuples()
    assert (row.station, row.time, row.lat, row.lon, row.height) == ("CHM00059758", TIME, 20, 110.25, 65)
    assert (row.ps, row.ts, row.es) == pytest.approx((1005, 300.15, e[0]), rel=2e-3)
    assert row.tm == pytest.approx(np.trapezoid(e / t, z) / np.trapezoid(e / t**2, z), abs=0.05)
    assert row.pwv == pytest.approx(np.trapezoid(100 * e / 461.52 / t, z), rel=3e-3)
    assert row.ztd == pytest.approx(0.0022768 * 1005 / (1 - 0.00266 * np.cos(np.radians(40))) + row.zwd, abs=6e-4)


@given(st.floats(-30, 38), st.floats(3, 25), st.datetimes(datetime(1950, 1, 1), datetime(2049, 1, 1)))
def test_every_format_gives_the_same_row(read, surface, depression, time):
    rows, time = levels(surface, depression), time.replace(hour=time.hour // 6 * 6, minute=0, second=0, microsecond=0)
    first, *others = (read(write(rows, time)) for write in FORMATS)
    assert first.table.time[0] == time
    for other in others:
        same(other, first)
        assert other.table.station[0] == "59758"


@every_format
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text.replace("\n", "\n\n"),
        lambda text: "Haikou, 海口\n" + re.sub(r" +\n", "\n", text).rstrip(),
        lambda text: re.sub("<.*?>", "", text.replace("</PRE><H3>", "\n")),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_ordinary_ways_of_saving_change_nothing(read, write, save):
    text = write(GOOD) + write(levels(20), TIME + timedelta(hours=12))
    same(read(save(text)), clean := read(text))
    assert len(clean.table) == 2


def test_a_csv_saved_by_a_spreadsheet_is_read_unless_its_dates_are_ambiguous(read):
    text = csv(GOOD)
    same(read(text.replace(",", ";").replace(".", ",").replace("2020-06-30 23:15:00", "2020/6/30 23:15")), read(text))
    same(read("".join(",".join(line.split(",")[::-1]) + "\n" for line in text.upper().splitlines())), read(text))
    same(read(text.replace("110.2500", "#N/A", 1)), read(text))
    with pytest.raises(InputError, match="59758.txt: the time '6/7/2020 23:15'"):
        read(text.replace("2020-06-30 23:15:00", "6/7/2020 23:15"))
    with pytest.raises(InputError, match="minus sign"):
        read(re.sub(r", ?-([\d.]+)", r",(\1)", text))
    with pytest.raises(InputError, match="UTF-16"):
        read(text.encode("utf-16"))


@every_format
@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (GOOD[:10], "humidity stops below the 300 hPa level"),
        ([GOOD[0], *(row[:3] + (None,) for row in GOOD[1:])], "humidity stops below the 300 hPa level"),
        (changed(0, dew=None), "no temperature or humidity at the surface"),
        (changed(0, t=None, dew=None), "no temperature or humidity at the surface"),
        (GOOD[:4] + GOOD[7:], "a gap of over 200 hPa"),
        (changed(0, t=47.0), "surface temperature does not fit the next level"),
        (changed(0, z=3000), "surface pressure does not fit the height"),
        (GOOD[::-1], "no surface level"),
    ],
)
def test_a_bad_sounding_is_rejected_with_its_reason(read, write, rows, reason):
    table, rejected = read(write(rows) + write(GOOD, TIME + timedelta(days=1)))
    assert rejected == {reason: 1} and table.time.tolist() == [TIME + timedelta(days=1)]


@every_format
@pytest.mark.parametrize(
    "fault", [{"dew": None}, {"dew": 35.0}, {"t": 55.0}, {"t": -150.0}, {"p": 78.0}, {"p": 178.0}, {"p": 980.0}]
)
def test_a_bad_level_is_skipped(read, write, fault):
    same(read(write(changed(5, **fault))), read(write(GOOD[:5] + GOOD[6:])))


@every_format
def test_repeated_pressures_descent_and_stratospheric_humidity_add_nothing(read, write):
    same(read(write([*GOOD[:5], *GOOD[4:], (10.0, 31000, -40.0, -41.0), *GOOD[:8:-1]])), read(write(GOOD)))


@every_format
def test_levels_under_the_ground_are_left_out(read, write):
    high = [(p, z + 900, t, dew) for p, z, t, dew in [(900.0, 65, 22.0, 17.0), *GOOD[4:]]]
    options = {"surface": 2} if write is igra else {}
    same(read(write([(1000.0, 90, None, None), (925.0, 770, None, None), *high], **options)), read(write(high)))


@pytest.mark.parametrize("flag", ["-9999", "-8888"])
@pytest.mark.parametrize("start", [22, 34])
def test_igra_flags_are_masked_before_arithmetic(read, flag, start):
    lines = igra(GOOD).splitlines()
    lines[6] = lines[6][:start] + flag + lines[6][start + 5 :]
    same(read("\n".join(lines)), read(igra(GOOD[:5] + GOOD[6:])))


def test_igra_relative_humidity_stands_in_for_the_dew_point(read):
    text = re.sub(r"B-9999 .{5}", "B  500 -9999", igra(GOOD))
    assert read(text).table.es[0] == pytest.approx(35.66 / 2, abs=0.03)


def test_igra_needs_a_surface_level_and_a_time(read):
    assert read(igra(GOOD, surface=None)).rejected == {"no surface level": 1}
    assert read(igra(GOOD, hour="99", launch="9999")).rejected == {"no valid time": 1}
    assert read(igra(GOOD).replace("07 01", "06 31")).rejected == {"no valid time": 1}
    assert read(igra(GOOD, hour="99", launch="1199")).table.time[0] == TIME + timedelta(hours=12)


@pytest.mark.parametrize(
    ("launch", "nominal"), [("01T22:10", "02T00"), ("02T01:20", "02T00"), ("02T02:30", "02T03"), ("02T11:06", "02T12")]
)
def test_a_launch_is_filed_under_its_nominal_hour(launch, nominal):
    assert nominal_time(np.array([f"1965-01-{launch}"], "M8[m]")) == np.datetime64(f"1965-01-{nominal}")


def test_height_comes_from_the_file_then_the_station_list_then_the_levels_aloft(tmp_path):
    (tmp_path / "a.txt").write_text(igra(GOOD) + igra(changed(0, z=None), TIME + timedelta(days=1)))
    assert read_soundings(tmp_path).table.height.tolist() == pytest.approx([65, 65], abs=1)
    (tmp_path / "igra2-station-list.txt").write_text(station_list(("CHM00059758", 20, 110.25, 70, 1956, 2024)))
    assert read_soundings(tmp_path / "a.txt").table.height.tolist() == [65, 70]
    with pytest.raises(InputError, match="a.txt: is not IGRA's station list"):
        read_soundings(tmp_path, station_list=tmp_path / "a.txt")


def test_an_unknown_position_leaves_out_only_what_needs_it(read):
    (row,) = read(csv(GOOD).replace("110.2500,20.0000", "-99.9900,-99.9900"), "somewhere.csv").table.itertuples()
    assert row.station == "somewhere" and np.isnan([row.lat, row.lon, row.zhd, row.ztd]).all()
    assert row.pwv == pytest.approx(read(csv(GOOD)).table.pwv[0], rel=0.0027)


def test_a_page_that_lost_its_alignment_is_not_misread(read):
    assert read(re.sub(" +", " ", old_page(GOOD))).rejected == {"no readable level": 1}


def test_archives_folders_and_repeats(tmp_path, caplog):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("x/later.html.gz", gzip.compress(new_page(GOOD, TIME + timedelta(days=1)).encode()))
        archive.writestr("x/59758_first.csv", csv(GOOD))
        archive.writestr("__MACOSX/x/._later", "")
    (tmp_path / "again.html").write_text(old_page(GOOD))
    (tmp_path / "table.csv").write_text("station,time,ts,tm\n")
    table, rejected = read_soundings(tmp_path)
    assert table.time.tolist() == [TIME, TIME + timedelta(days=1)] and rejected == {"repeats another": 1}
    assert "table.csv holds no sounding" in caplog.text
    assert is_sounding_file(tmp_path / "a.zip") and not is_sounding_file(tmp_path / "table.csv")


def test_soundings_that_straddle_blocks_are_whole(read, monkeypatch):
    text = "".join(igra(levels(10 + day), TIME + timedelta(days=day)) for day in range(20))
    whole = read(text)
    monkeypatch.setattr(archives, "BLOCK", 777)
    same(read(text), whole)


def test_soundings_come_packed_as_tables_do(read):
    text = igra(GOOD).encode()
    with zipfile.ZipFile(nested := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt.xz", lzma.compress(text))
    for packed in bz2.compress(text), gzip.compress(nested.getvalue()):
        same(read(packed), read(text))


def test_damaged_and_oversized_archives_are_refused(read, monkeypatch):
    monkeypatch.setattr(archives, "_ALWAYS_ALLOWED", 10**6)
    with pytest.raises(InputError, match="59758.txt: cannot be unpacked"):
        read(gzip.compress(igra(GOOD).encode())[:-30])
    with pytest.raises(InputError, match="59758.txt: unpacks to more than the limit"):
        read(gzip.compress(old_page(GOOD).encode() + b" " * 30 * 10**6))
    with pytest.raises(InputError, match="59758.txt: a sounding is over the limit"):
        read(igra(GOOD) + " " * 5 * 10**6)


@every_format
@given(
    edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 60), st.text('0159 -.,#\n"e<\0', max_size=9)), max_size=5)
)
def test_any_damage_gives_a_plausible_row_or_a_clear_error(read, write, edits):
    text = write(GOOD)
    for place, length, new in edits:
        start = int(place * len(text))
        text = text[:start] + new + text[start + length :]
    with suppress(InputError):
        table = read(text).table
        assert table.tm.between(170, 335).all() and table.pwv.between(0, 110).all() and table.time.notna().all()
