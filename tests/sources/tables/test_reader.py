import datetime as dt
import logging
from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.samples import flat_geoid, saved
from tmgrid.core.errors import InputError
from tmgrid.sources.archives import Member
from tmgrid.sources.tables import TableOptions, read_stations, read_table
from tmgrid.sources.tables.reader import parse_table

CLEAN = """\
station,time,lat,lon,height,ztd,ts
007,2020-01-31 06:00,30.5,110.25,1200.5,2.2001,290.15
NA,2020-02-01 18:30,-30.5,290,12,2.4,280.65
北京,2020-02-02 00:00,40,116,50,2.3,
"""
EXPECTED = {
    "station": ["007", "NA", "北京"],
    "time": np.array(["2020-01-31T06:00", "2020-02-01T18:30", "2020-02-02"], "M8[ms]"),
    "lat": [30.5, -30.5, 40],
    "lon": [110.25, 290, 116],
    "height": [1200.5, 12, 50],
    "ztd": [2.2001, 2.4, 2.3],
    "ts": [290.15, 280.65, np.nan],
}
HEADER, *ROWS = CLEAN.splitlines()
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
WAYS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned by tabs": CLEAN.replace("2.3,", "2.3,-").replace(",", "\t\t"),
    "spaces": "# " + CLEAN.replace("2.3,", "2.3,NaN").replace(",", "   ").replace("ztd", "ztd (m)"),
    "aligned by spaces": CLEAN.replace("2.3,", "2.3,NA").replace(" ", "T").replace(",", " \t ").replace("\n", " \n "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,,,,\n"),
    "title": "sep=,\nStation delays, by time\n# exported: today\n,,,,,,\n" + CLEAN,
    "title that lists the columns": "# columns: station time lat lon height ztd ts\n" + CLEAN,
    "comment": CLEAN + "# the end\n",
    "quoted": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()),
    "padded": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separators in the rows": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "joined files": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "usual names": "\n".join(["Site,EPOCH,Latitude (°N),Long,Height (m a.s.l.),ZTD,Temperature [K]", *ROWS]),
    "chinese names": "\n".join(["站号,世界时,纬度,经度,海拔（米）,天顶总延迟,气温/K", *ROWS]),
    "units row": "\n".join([HEADER, ",UTC,deg,deg,m,[m],(K)", *ROWS]),
    "row of dashes": "\n".join([HEADER, ",,-,-,-,-,-", *ROWS]),
    "celsius": CLEAN.replace(",ts", ",T (℃)").replace("290.15", "17").replace("280.65", "7.5"),
    "millimetres": CLEAN.replace("ztd", "ztd_mm")
    .replace("2.2001", "2200.1")
    .replace("2.4", "2400")
    .replace("2.3", "2300"),
    "evident millimetres": CLEAN.replace("2.2001", "2200.1").replace("2.4", "2400").replace("2.3", "2300"),
    "fill value": CLEAN.replace("2.3,", "2.3,-999.9"),
    "typeset": CLEAN.replace("-30.5", "−３０．５"),
    "hemispheres": CLEAN.replace("-30.5", "30°30′S").replace("110.25", "110.25E"),
}


@pytest.fixture
def read(tmp_path):
    return lambda text, required=(), **options: read_table(saved(tmp_path, text), required, TableOptions(**options))


def assert_expected(table):
    pd.testing.assert_frame_equal(table, pd.DataFrame(EXPECTED), check_dtype=False, atol=1e-9, rtol=0)


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving_gives_the_clean_table(read, way):
    assert_expected(read(WAYS[way]))


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this station file"])
    sheet = book.create_sheet("data")
    for row in [["A title"], [], list(EXPECTED), *pd.DataFrame(EXPECTED).replace({np.nan: None}).values.tolist()]:
        sheet.append(row)
    sheet["A4"], sheet["A4"].number_format = 7, "000"
    book.save(tmp_path / "a.xlsx")
    assert_expected(read_table(tmp_path / "a.xlsx", []))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="the sheets data, data Copy all hold a table"):
        read_table(tmp_path / "a.xlsx", [])
    assert_expected(read_table(tmp_path / "a.xlsx", [], TableOptions(sheet="data")))


def test_a_dataframe_meets_the_same_rules():
    frame = pd.DataFrame(EXPECTED)
    frame["time"] = frame["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Shanghai").dt.as_unit("ns")
    table = read_table(frame.assign(count=[1, 2, 3]).set_index("station"), ["station"])
    assert table.pop("count").tolist() == [1, 2, 3]
    assert_expected(table)
    with pytest.raises(InputError, match="not a possible value in K"):
        read_table(frame.assign(ts=20.0), [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("2.4", "about 2.4"), "row 3, column 'ztd': 'about 2.4' is not a number"),
        ("Title\n\n" + CLEAN.replace("\nNA", "\n\nNA").replace("2.4", "#DIV/0!"), "row 6, column 'ztd'"),
        (CLEAN.replace("2.4", "2,4"), "row 3: has 8 cells, but the header has 7"),
        (CLEAN.replace(",2.4", ""), "row 3: has 6 cells"),
        (CLEAN.replace("NA", '"NA'), "a quote is not closed"),
        (CLEAN.replace("NA", '"NA').replace("北京", '"北京'), "a quote is not closed"),
        (CLEAN.replace("-30.5", "95"), "row 3, column 'lat': '95' is not between -90 and 90"),
        (CLEAN.replace("-30.5", "30.5E"), "row 3, column 'lat'"),
        (CLEAN.replace("height", "Height"), "column 'Height': does not say its datum"),
        (CLEAN.replace("height", "高程"), "column '高程': does not say its datum"),
        (CLEAN.replace(",ts", ",ZTD"), "two columns hold ztd"),
        (CLEAN.replace("ztd", "ztd (mm)"), "'2.2001' is not a possible value in mm"),
        (CLEAN.replace("ztd", "ztd (furlongs)"), "'furlongs' is not a unit"),
        (CLEAN.replace("02-01", "02-30"), "row 3, column 'time': '2020-02-30 18:30' is not a date"),
        (CLEAN.encode("gb18030"), "row 4: is not UTF-8 text. Name its encoding, as in --encoding gb18030"),
        (CLEAN.encode("utf-16"), "utf-16"),
        ("ts\n17.5\n-3\n", "row 2, column 'ts': '17.5' is not a possible value in K; if the unit is C"),
        ("zwd\n175\n", "if the unit is mm"),
        ("rh\n0.5\n", "could be a fraction or a percentage"),
        ("station;height\nA;1,234\n", "row 2, column 'height': '1,234' could have a decimal mark or a thousands"),
        ("lat;height\n30,5;1.234\n", "could have a decimal mark or a thousands mark"),
        ("", "is empty"),
        (HEADER, "has a header but no rows"),
        ("\n".join(ROWS), "no header names a column"),
        (b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
    ],
    ids=lambda text: ascii(text[-25:]),
)
def test_what_is_ambiguous_or_wrong_is_refused(read, text, message):
    with pytest.raises(InputError, match="table.csv") as raised:
        read(text)
    assert message in str(raised.value)


def test_options_settle_what_a_table_does_not_say(read, tmp_path, monkeypatch):
    flat_geoid(tmp_path, monkeypatch)
    assert_expected(read(CLEAN.encode("gb18030"), encoding="gb18030"))
    assert_expected(read(CLEAN.encode("utf-16"), encoding="utf-16"))
    assert_expected(read(CLEAN.replace("height", "Elevation"), height_datum="geoid"))
    assert_expected(read(CLEAN.replace("ztd", "col 6"), rename={"col 6": "ztd"}))
    assert_expected(read("\n".join(row + ",x" for row in ROWS), columns=[*EXPECTED, "-"]))
    assert read("ts\n17\n", units={"ts": "C"})["ts"].tolist() == [290.15]
    for header, datum in [
        ("Height", "ellipsoid"),
        ("height", "ellipsoid"),
        ("大地高", "geoid"),
        ("h (ellipsoidal)", None),
    ]:
        assert read(CLEAN.replace("height", header), height_datum=datum)["height"].tolist() == [1220.5, 32, 70]


def test_unknown_columns_pass_through_as_typed(read):
    table = read('id,name,ts,serial,note\n01,North,290,0012,"a, ""b""\nc"\n')
    assert table.iloc[0].tolist() == ["01", "North", 290, "0012", 'a, "b"\nc']


def test_ids_that_were_formatted_as_numbers(read):
    assert read('station\n59758.0\n"59,758"\n59.758\n59\xa0758\n007\n')["station"].tolist() == [*["59758"] * 4, "007"]


@pytest.mark.filterwarnings("error")
def test_a_number_that_overflows_is_left_out(read):
    assert np.isnan(read("lat;ts\n30,5;1e999\n")["ts"][0])


def test_an_impossible_measurement_is_left_out_and_counted(read, caplog):
    np.testing.assert_array_equal(read("ts\n290\n17\n291\n")["ts"], [290, np.nan, 291])
    assert "row 3, column 'ts': '17' is not between" in caplog.text


def test_a_message_quotes_a_converted_cell_as_it_was_typed(read):
    with pytest.raises(InputError, match="row 3, column 'lat': '95.50' is not between"):
        read("lat,ts\r\n30,NA\r\n95.50,290\r\n\r\n")


def test_the_table_is_the_callers_to_change(read):
    given = pd.DataFrame(EXPECTED)
    for table in read(CLEAN), read(GERMAN), read_table(given, []):
        table.loc[0, ["lat", "time"]] = 1.0, pd.Timestamp("2021")
    assert_expected(given)


def test_vapour_pressure_comes_from_humidity(read):
    assert read("t (C),RH\n20,50%\n")["es"][0] == pytest.approx(23.39 / 2, abs=0.03)
    assert read("dew point (C)\n10\n")["es"][0] == pytest.approx(12.28, abs=0.03)


def test_stations_need_one_whole_position(tmp_path):
    assert read_stations(saved(tmp_path, CLEAN + ROWS[0]))["station"].tolist() == EXPECTED["station"]
    for text, message in {
        CLEAN.replace("NA", "007"): "row 3: station 007 has a second position",
        CLEAN.replace(",12,", ",,"): "row 3: station NA has no height",
        CLEAN.replace("NA", ""): "row 3, column 'station': an empty cell names no station",
        "station,lat,lon\nA,1,2": "has no column for height; its columns are station, lat, lon",
    }.items():
        with pytest.raises(InputError, match=message):
            read_stations(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        *(
            ("time", cell)
            for cell in [
                "2020-01-31T18:00:00.000Z",
                "2020/1/31 18:00",
                "31.01.2020 18:00:00",
                "1/31/2020 6:00 PM",
                "31-Jan-20 18:00",
                '"Friday, January 31st, 2020, 6:00 pm"',
                "2020年1月31日18时",
                "2020/1/31 下午6:00:00",
                "2020013118",
                "20200131T180000Z",
                "2020 01 31 18 00 00",
                "2020:031:64800",
                "2020-031 18:00",
                "2020.08402",
                "2020-02-01T02:00+08:00",
                "2020-01-31 13:00 -0500",
                "2020-01-31 18:00 UTC",
            ]
        ),
        ("time (BJT)", "2020-02-01 02:00"),
        ("北京时", "2020-02-01 02:00"),
        ("北京时间", "2020-02-01 02:00"),
        ('"Time (local, UTC + 8)"', "2020-02-01 02:00"),
        ("time,second", "2020-01-31 18:00,place"),
        ("time_utc+8", "2020-02-01 02:00"),
        ("Time (America/New_York)", "2020-01-31 13:00"),
        ("time (UTC+6)", "2020-01-31 24:00"),
        ("epoch (GPST)", "2020-01-31 18:00:18"),
        ("time,timezone", "2020-02-01 03:00,Asia/Tokyo"),
        ("time,timezone", "2020-01-31T18:00Z,Asia/Tokyo"),
        ("time,timezone", "2020-02-01 02:00 CST,Asia/Shanghai"),
        ("epoch,time", "2020-01-31,18:00"),
        ("time,datetime", "18:00,2020-01-31 18:00"),
        ("date,time", "2020-01-31,18:00"),
        ("Date,Time (BJT)", "2020-02-01,0200"),
        ("date (BJT),hour", "20200201,2"),
        ("year,doy,hour", "2020,31,18"),
        ("year,doy", "2020,31.75"),
        ("year,doy,sod", "20,031,64800"),
        ("年,月,日,时", "2020,1,31,18"),
        ("Year,Month,Day,Hour,Min,Sec", "2020,1,31,18,0,0"),
        ("mjd", "58879.75"),
        ("time (excel)", "43861.75"),
        ("time (unix)", "1580493600"),
    ],
)
def test_spellings_of_one_moment(read, header, cells):
    assert read(f"{header},ztd\n{cells},2.5\n")["time"].tolist() == [dt.datetime(2020, 1, 31, 18)]


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("time\n01/02/2020", "row 2.*day and month swapped", {"date_order": "dmy"}, "2020-02-01"),
        ("time\n13/02/20", "--date-order dmy or ymd", {"date_order": "dmy"}, "2020-02-13"),
        ("time (CST)\n2020-01-01 08:00", "'CST' does not name one time zone", {"timezone": "+8"}, "2020-01-01"),
        ("local time\n2020-01-01 08:00", "give --timezone", {"timezone": "BJT"}, "2020-01-01"),
        ("time\n2020-01-01 08:00\n2020-01-01 09:00+08", "row 2.*names no zone", {"timezone": "BJT"}, "2020-01-01"),
        ("time\n43831", "counts from an origin", {"rename": {"time": "time (excel)"}}, "2020-01-01"),
        ("time (Europe/Berlin)\n2020-10-25 02:30", "clocks change", None, None),
        ("time\n13/02/2020\n02/13/2020", "row 3", None, None),
        ("time,tz\n2020-01-01," + "Asia/" * 500 + "x", "unclear zone", None, None),
        ("time\n06:00", "has no date", None, None),
        ("year,doy\n2021,366", "row 2, column 'doy'", None, None),
        ("date,hour\n2020-01-01,25", "row 2, column 'hour': '25' is not a time of day", None, None),
        ("time,ztd\n,2.5\n2020-01-01,2.5", "row 2.*without a time", None, None),
    ],
)
def test_unclear_times_are_refused_until_an_option_settles_them(read, text, message, options, expected):
    with pytest.raises(InputError, match=message):
        read(text, ["time"])
    if options:
        assert read(text, **options)["time"][0] == pd.Timestamp(expected)


def test_one_row_settles_the_order_of_day_and_month(read):
    assert read("time\n01/02/2020\n13/02/2020")["time"][0] == pd.Timestamp("2020-02-01")


def test_the_zone_is_always_stated(read, caplog):
    caplog.set_level(logging.INFO)
    read(CLEAN)
    read(CLEAN, timezone="BJT")
    assert "read in UTC, since no zone is given" in caplog.text and "read in UTC+08:00, as the option" in caplog.text


@given(
    st.lists(
        st.tuples(
            st.text("AZ019北京é_", min_size=1, max_size=6),
            st.datetimes(dt.datetime(1950, 1, 1), dt.datetime(2100, 1, 1)).map(lambda t: t.replace(microsecond=0)),
            st.floats(-89, 89).map(lambda value: round(value, 5)),
        ),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", ".")]),
    st.sampled_from(
        ["%Y-%m-%d %H:%M:%S", "%Y/%m/%d %I:%M:%S %p", "%d %b %Y %H:%M:%S", "%Y%m%d%H%M%S", "%Y-%jT%H:%M:%S"]
    ),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_any_rows_come_back_as_written(rows, marks, spelling, line_end):
    lines = [(name, time.strftime(spelling), str(lat).replace(".", marks[1])) for name, time, lat in rows]
    text = line_end.join(map(marks[0].join, [("station", "time", "lat"), *lines]))
    table = parse_table(Member("a", "a", text.encode()), [], TableOptions())
    assert list(table.itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("time\n2020-01-01 08:00+08:00\n2020-07-01T02:30:00-0330\n", ["2020-01-01T00:00", "2020-07-01T06:00"]),
        ("time,hour\n2020-01-01T00:00+08:00,9\n2020-01-02T00:00Z,3\n", ["2020-01-01T01:00", "2020-01-02T03:00"]),
        ("time,hour\n2020-01-01T08:00+08:00,8\n2020-01-02T08:00+08:00,8\n", ["2020-01-01T00:00", "2020-01-02T00:00"]),
    ],
    ids=["offsets differ", "midnight and an hour", "an hour that repeats the time"],
)
def test_times_with_offsets_come_in_utc(read, text, times):
    expected = np.array(times, "M8[ms]")
    for spelling in (text, text + "\n\n" + text):  # clean, and in need of tidying
        assert (read(spelling, timezone="+05:00")["time"].to_numpy()[:2] == expected).all()


def test_a_frame_in_a_named_zone_comes_in_utc():
    local = pd.to_datetime(["2020-01-01 12:00", "2020-07-01 12:00"]).tz_localize("Europe/Vienna")
    table = read_table(pd.DataFrame({"time": local}), ["time"], TableOptions(timezone="+08:00"))
    assert (table["time"].to_numpy() == np.array(["2020-01-01T11:00", "2020-07-01T10:00"], "M8[ms]")).all()


@pytest.mark.parametrize("form", ['2.4,"{}"', '"{}",2.4'], ids=["last", "first"])
@pytest.mark.parametrize("more", ["\n2.1,more", "\nmore,2.1", ",2.1\nmore", "\n\n2.1,more\n2.2,more"])
def test_a_quoted_line_break_loses_no_row_at_the_edge_of_a_block(read, monkeypatch, form, more):
    header = form.replace("2.4", "ztd").format("remark")
    for block, row in product(range(48, 66), (2, 3, 6)):
        monkeypatch.setattr("tmgrid.sources.tables.cells._BLOCK", block)
        notes = [f"line {n}" + more * (n == row) for n in range(12)]
        table = read("\n".join([header, *map(form.format, notes)]))
        assert table["remark"].tolist() == notes and (table["ztd"] == 2.4).all()


@pytest.mark.parametrize("offsets", [("+18:00", "+18:00"), ("+08:00", "+18:00"), ("Z", "-2300")])
def test_an_offset_that_no_place_has_is_refused(read, offsets):
    with pytest.raises(InputError, match="has an unclear zone"):
        read("time\n" + "".join(f"2020-01-01 06:00{offset}\n" for offset in offsets))
