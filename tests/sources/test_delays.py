import gzip
import re
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import samples
from tests.samples import flat_geoid, saved
from tmgrid.core.errors import InputError
from tmgrid.core.zones import gps_to_utc
from tmgrid.sources.archives import Member
from tmgrid.sources.gnss import bernese, cost, gamit, gipsyx, pride, read_delays, rtklib, sinex, suominet
from tmgrid.sources.gnss.names import match_names
from tmgrid.sources.tables import TableOptions

FILES = {
    "a.zpd": (samples.SINEX_1, ["AAAA", "BBBB"], ["2020-01-01 00:59:42", "1999-12-31 23:59:47"], [2.5001, 2.4002]),
    "a.tro": (samples.SINEX_2, ["AAAA00CHN"] * 2, ["2020-01-01 01:00:00", "2020-01-01 02:00:00"], [2.5001, 2.5102]),
    "a.trp": (samples.BERNESE, ["AAAA", "BBBB"], ["2020-01-01 00:59:42", "2020-01-01 02:59:42"], [2.5001, 2.4002]),
    "met_a": (samples.GAMIT, ["AAAA"] * 2, ["2020-01-01 00:59:42", "2020-01-01 01:59:42"], [2.5001, 2.5102]),
    "ztd_a": (samples.PRIDE, ["aaaa"] * 2, ["2020-01-01 00:59:42", "2020-01-01 01:00:12"], [2.5001, 2.4002]),
    "ztd_b": (samples.PRIDE_2_0, ["AAAA"] * 2, ["2020-01-01 00:59:42", "2020-01-01 01:00:12"], [2.5001, 2.4002]),
    "a.dat": (samples.COST, ["AAAA", "BBBB"], ["2019-12-31 23:45:00", "2020-01-01 00:15:00"], [2.5001, 2.4002]),
    "a.tdp": (samples.GIPSYX, ["AAAA"] * 2, ["2020-01-01 00:59:42", "2020-01-01 01:04:42"], [2.5001, 2.5102]),
    "AAAA0010.pos.stat": (
        samples.RTKLIB,
        ["AAAA"] * 2,
        ["2020-01-01 00:59:42", "2020-01-01 01:00:12"],
        [2.5001, 2.5102],
    ),
    "AAAAhr_2020.plt": (
        samples.SUOMINET,
        ["AAAA"] * 2,
        ["2020-01-01 00:15:00", "2020-12-31 23:45:00"],
        [2.5001, 2.5102],
    ),
}
STATIONS = pd.DataFrame({"station": ["AAAA"], "lat": [1.0], "lon": [2.0], "height": [3.0]})


@pytest.fixture(autouse=True)
def geoid(tmp_path, monkeypatch):
    flat_geoid(tmp_path, monkeypatch)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("resave", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n", str.rstrip])
def test_each_format(tmp_path, name, resave):
    text, stations, times, delays = FILES[name]
    table = read_delays(saved(tmp_path, resave(text), name))
    assert table["station"].tolist() == stations
    assert table["time"].tolist() == list(map(pd.Timestamp, times))
    assert table["ztd"].tolist() == delays


@pytest.mark.parametrize("name", FILES)
def test_a_file_cut_inside_its_last_row_is_refused(tmp_path, name):
    text = FILES[name][0].split("\n-TROP/SOLUTION")[0].split("   55.0")[0].rstrip()
    with pytest.raises(InputError, match="cut short"):
        read_delays(saved(tmp_path, text[:-4], name))


def test_positions_are_the_files_own_and_else_the_station_tables(tmp_path):
    paths = [saved(tmp_path, FILES[name][0], name) for name in ("a.zpd", "a.tro", "a.trp", "met_a", "ztd_a")]
    expected = [
        ["AAAA", -0.5, -59.5, 140],
        ["BBBB", 0, 90, 120],
        ["AAAA00CHN", 30.5, 110.25, 120],
        ["AAAA", 1, 2, 3],
        ["BBBB", -1, -1, -1],
        ["AAAA", 1, 2, 120],
        ["aaaa", 1, 2, 3],
    ]
    table = read_delays(paths, stations=STATIONS)[["station", "lat", "lon", "height"]].drop_duplicates()
    assert table.fillna(-1).values.tolist() == expected


def test_a_zip_of_daily_files_gives_one_position_unless_the_station_moves(tmp_path):
    with zipfile.ZipFile(tmp_path / "AAAA.2020.trop.zip", "w") as archive:
        for day, height in enumerate(["100.000", "100.020", "150.000"], 1):
            text = samples.SINEX_2.replace("2020:001", f"2020:00{day}").replace("100.000", height)
            archive.writestr(f"AAAA.2020.00{day}.trop.gz", gzip.compress(text.encode()))
    table = read_delays(tmp_path / "AAAA.2020.trop.zip")
    assert table["time"].dt.day.tolist() == [1, 1, 2, 2, 3, 3]
    assert table["height"].tolist() == [120] * 4 + [170] * 2


def test_a_headerless_table_with_the_station_in_its_name(tmp_path):
    path = saved(tmp_path, "2020.000114 2500.1 1.5\n2020.000228 2510.2 1.6\n", "ztd_aaaa2020.dat")
    table = read_delays(path, stations=STATIONS, options=TableOptions(columns=["decimal_year", "ztd (mm)", "-"]))
    assert table[["station", "lat", "ztd"]].values.tolist() == [["AAAA", 1, 2.5001], ["AAAA", 1, 2.5102]]
    assert table["time"].tolist() == [pd.Timestamp("2020-01-01 01:00"), pd.Timestamp("2020-01-01 02:00")]


def test_implausible_delays_are_dropped_and_counted(tmp_path):
    path = saved(tmp_path, "station,time,ztd\n" + "".join(f"AAAA,2020-01-01,{ztd}\n" for ztd in (2.5, 0, 1.2, 2.4, 9)))
    table = read_delays(path, stations=STATIONS)
    assert table["ztd"].tolist() == [2.5, 2.4] and table.attrs["dropped"] == 3
    assert len(read_delays(path, keep_all=True)) == 5


def test_gamits_constant_pressure_is_not_taken_as_measured(tmp_path):
    assert read_delays(saved(tmp_path, samples.GAMIT))["ps"].tolist() == [1000, 1001]
    assert "ps" not in read_delays(saved(tmp_path, samples.GAMIT.replace("1001.00", "1000.00")))


def test_names_match_across_case_and_length_but_not_across_monuments():
    known = ["POTS", "WTZR00DEU", "ZIMM00CHE", "ZIMM01CHE"]
    assert match_names(["pots00deu", "wtzr", "WTZR01DEU", "ZIMM", "zimm01che"], known).tolist() == [0, 1, -1, -1, 3]


def test_leap_seconds():
    gps = np.array(["1980-06-01", "2008-09-02", "2016-12-31T12", "2017-01-01T00:00:18"], "M8[ms]")
    assert ((gps - gps_to_utc(gps)) / np.timedelta64(1, "s")).tolist() == [0, 14, 17, 18]


@pytest.mark.parametrize(
    ("form", "name"),
    [
        *[(sinex, "a.zpd"), (bernese, "a.trp"), (gamit, "met_a"), (pride, "ztd_a"), (suominet, "AAAAhr_2020.plt")],
        *[(pride, "ztd_b"), (cost, "a.dat"), (gipsyx, "a.tdp"), (rtklib, "AAAA0010.pos.stat")],
    ],
)
@given(tenths=st.integers(10_000, 29_999))
def test_any_printed_delay_comes_back(form, name, tenths):
    metres = tenths / 10_000
    old, new = {
        bernese: ("2.50010", f"{metres:.5f}"),
        pride: ("2.300000", f"{metres - 0.2001:.6f}"),
        gipsyx: ("2.001000000000000e-01", f"{metres - 2.3:.15e}"),
        rtklib: ("2.5001", f"{metres:.4f}"),
    }.get(form, ("2500.1", f"{tenths / 10:.1f}"))
    assert form.read(Member(name, name, FILES[name][0].replace(old, new).encode())).columns["ztd"][0] == metres


@pytest.mark.parametrize(
    ("name", "row", "unit", "first"),
    [
        ("formats/ABMF.2008.246.trop", r"^ (\w+) \d+:\d+:\d+ +(\d+\.\d)", 1000, "2008-09-01 23:59:46"),
        ("formats/cod0epnfin_2024014_tro_slice.tro", r"^ (\w+) \d+:\d+:\d+ +(\d+\.\d)", 1000, "2024-01-14 00:29:42"),
        (
            "formats/eur0opsfin_2024014_07d_tro_slice.tro",
            r"^ (\w+) \d+:\d+:\d+ +(\d+\.\d)",
            1000,
            "2024-01-14 00:29:42",
        ),
        ("formats/bernese_trp", r"^ (\w{4}) +A +(?:\S+ +){9}(\S+)", 1, "2021-01-29 23:59:42"),
        ("formats/pwv_tjjd.txt", r"^ 2017() .*?\. +(\d+\.\d+)", 1000, "2017-06-04 23:59:42"),
        ("formats/ztd_2023002_wuh2", r"^  2023().* (\S+) +(\S+) +(\S+)$", 1, "2023-01-01 23:59:42"),
        ("KITThr_2018.plt", r"^() *\S+ +\S+ +\S+ +(\S+)", 1000, "2018-01-01 03:15:00"),
    ],
)
def test_real_files_read_to_the_values_printed_in_them(real_data, name, row, unit, first):
    printed = re.findall(row, (real_data / "gnss" / name).read_text(), re.MULTILINE)
    table = read_delays(real_data / "gnss" / name)
    np.testing.assert_allclose(table["ztd"], [sum(map(float, found[1:])) / unit for found in printed], atol=1e-9)
    assert all(found[0] in ("", station) for found, station in zip(printed, table["station"]))
    assert table["time"][0] == pd.Timestamp(first)


def test_real_positions_and_errors(real_data, monkeypatch):
    monkeypatch.setenv("TMGRID_GEOID_GRID", str(real_data / "terrain/egm96_15.gtx"))
    row = read_delays(real_data / "gnss/formats/eur0opsfin_2024014_07d_tro_slice.tro").iloc[0]
    assert (row["lat"], row["lon"]) == pytest.approx((57.395302, 11.925521), abs=1e-5)
    assert row["height"] == pytest.approx(9.068, abs=0.2)  # the file's own height above EGM96
    assert row["ztd_sigma"] == 0.0055


def test_many_files_keep_their_order_and_their_own_units(tmp_path):
    forms = ["time,ztd\n2020-01-01 08:00,2.{n}\n", "time,ztd (mm)\n2020-01-01 08:00,2{n}00\n"]
    forms += ["time (UTC+8),ztd,remark\n2020-01-01 16:00,2.{n},x\n"]
    paths = [saved(tmp_path, forms[n // 2 % 3].format(n=n), f"STA{n}.csv") for n in range(9)]
    table = read_delays([*paths[:5], saved(tmp_path, samples.GAMIT, "met_a"), *paths[5:]]).drop([5, 6])
    assert table["station"].tolist() == [f"STA{n}" for n in range(9)] and (table["time"] == "2020-01-01 08:00").all()
    assert table["ztd"].tolist() == pytest.approx([2 + n / 10 for n in range(9)])
    paths[3].write_text("time,ztd\n2020-01-01 08:00,2.4\n2020-01-01 09:00,wet\n")
    with pytest.raises(InputError, match=r"STA3\.csv, row 3"):
        read_delays(paths)


def test_reading_workbooks_leaves_the_callers_warnings_on(tmp_path):
    paths, filters = [tmp_path / "AAAA.xlsx", tmp_path / "BBBB.xlsx"], list(warnings.filters)
    for path, rows in zip(paths, (500, 2000)):
        pd.DataFrame({"time": pd.date_range("2020", periods=rows, freq="h"), "ztd": 2.4}).to_excel(path, index=False)
    assert len(read_delays(paths)) == 2500 and warnings.filters == filters


@pytest.mark.parametrize(
    ("name", "position"),
    [("a.dat", [30.5, -109.75, 120]), ("a.tdp", [0, 90, 120]), ("AAAA0010.pos.stat", [0, 90, 120])],
)
def test_positions_and_errors_of_the_formats_that_hold_them(tmp_path, name, position):
    row = read_delays(saved(tmp_path, FILES[name][0], name)).iloc[0]
    assert row[["lat", "lon", "height", "ztd_sigma"]].tolist() == [*position, 0.0015]


def test_only_measured_weather_is_taken_from_cost(tmp_path):
    table = read_delays(saved(tmp_path, samples.COST))
    np.testing.assert_array_equal(table[["ps", "ts", "rh"]], [[1000, 290, 50], [np.nan] * 3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (samples.RTKLIB + "$TROP,2086,262830.000,2,2,0.1500,0.0000\n", "relative positioning"),
        (samples.GIPSYX.replace("DryZ", "GradEast"), "needs both Trop.WetZ and Trop.DryZ"),
        (samples.COST.replace("00000075\n   1", "00000075\n   2"), "line 9: counts other than the 1 samples"),
        (samples.RECIPE, "Besides tables with time and ztd, tmgrid reads SINEX_TRO, COST-716, "),
        (b"\x89PNG\0\xff", "tmgrid reads SINEX_TRO"),
        ("1 2 3\n4 5 6\n", "tmgrid reads SINEX_TRO"),
    ],
    ids=range(6),
)
def test_a_file_without_total_delays_says_why(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_delays(saved(tmp_path, text))
