"""Tables whose columns are easy to read, but also to misread."""

import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import samples
from tests.samples import flat_geoid, saved
from tmgrid.core.errors import InputError
from tmgrid.sources.archives import Member
from tmgrid.sources.geocentric import to_geocentric
from tmgrid.sources.gnss import read_delays
from tmgrid.sources.tables import TableOptions, read_stations, read_table
from tmgrid.sources.tables.reader import parse_table

X, Y, Z = 0, 4517661.589, 4487419.120  # 45 N, 90 E, 100 m above the ellipsoid
RADIANS = f"{np.pi / 4:.9f},{np.pi / 2:.9f}"


@pytest.fixture
def read(tmp_path, monkeypatch):
    flat_geoid(tmp_path, monkeypatch)
    return lambda text, required=(), **options: read_table(saved(tmp_path, text), required, TableOptions(**options))


@pytest.mark.parametrize(
    "text",
    [
        f"Lat,Lon,H_ellips,X_ECEF,Y_ECEF,Z_ECEF\n{RADIANS},100,{X},{Y},{Z}",
        f"lat (rad),lon (rad),height\n{RADIANS},120",
        f"Lat(deg) Long(deg) Hgt(m) X(m) Y(m) Z(m)\n45 90 100 {X} {Y} {Z}",
        f"lat,lon,height,x,y,z\n45,90,100,{X},{Y},{Z}",
        f"lat,lon,height,x,y,z\n45,90,120,{X},{Y},{Z}",
        f"id;X;Y;Z\nA;{X};{Y};{Z}".replace(".", ","),
        "lat,lon,height,x,y,z\n45,90,120,500000,4982950,120",
        "Latitude (y),Longitude (x),height (z)\n45,90,120",
        '"Latitude (WGS 84, degrees)",Longitude (λ),height\n45,90,120',
    ],
)
def test_spellings_of_one_position(read, text):
    assert read(text)[["lat", "lon", "height"]].iloc[0].tolist() == pytest.approx([45, 90, 120], abs=1e-3)


def test_a_frame_is_placed_by_its_axes_too(read):
    table = read_stations(pd.DataFrame({"station": ["A"], "X": [X], "Y": [Y], "Z": [Z]}))
    assert table.iloc[0].tolist()[1:6] == pytest.approx([45, 90, 120, X, Y], abs=1e-3)


def test_a_doubtful_position_is_refused(read):
    with pytest.raises(InputError, match="looks like radians"):
        read(f"lat,lon\n{RADIANS}")
    with pytest.raises(InputError, match="row 2, column 'lat'.*not where the row's X, Y and Z lie"):
        read(f"lat,lon,X,Y,Z\n90,45,{X},{Y},{Z}")
    assert read("lat (deg),lon (deg)\n-1.4312,5.6321")["lat"][0] == -1.4312


@pytest.mark.parametrize(
    ("header", "datum", "sentence"),
    [
        ("height", None, "above the geoid, since the column is named height"),
        ("海拔", None, "above the geoid, as the header says"),
        ("Height", "geoid", "above the geoid, as the option says"),
        ("height", "ellipsoid", "ellipsoidal, as the option says, and converted through EGM96"),
    ],
)
def test_the_datum_is_always_stated(read, caplog, header, datum, sentence):
    caplog.set_level(logging.INFO)
    read(f"lat,lon,{header}\n45,90,100", height_datum=datum)
    assert f"table.csv: heights are read as {sentence}" in caplog.text


def test_the_datum_of_a_gnss_format_is_stated(read, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    read_delays(saved(tmp_path, samples.SINEX_2))
    assert "heights are read as ellipsoidal, as the format defines" in caplog.text


def test_remarks_in_brackets_are_no_units(read):
    header = 'Pressure (sea level),"Stn Press (kPa, station level)",Temp (max),Temp (2 m; °C),Rel Hum (%)'
    assert read(f"{header}\n1020,101.52,-30,-35.1,68")[["ps", "ts", "rh"]].values.tolist() == [[1015.2, 238.05, 68]]


def test_a_last_column_may_be_absent_or_hold_spaces(read):
    table = read("id lat since count remark\nA 10 2020-01-01 5\nB 20 2020-01-01 6 7\nC 30 2020-01-01 7 old name\n")
    assert table[["lat", "remark"]].values.tolist() == [[10, ""], [20, "7"], [30, "old name"]]
    assert read("lat lon name\n10 20 Mount Tai\n30 40 Wuhan\n")["station"].tolist() == ["Mount Tai", "Wuhan"]


@pytest.mark.parametrize(
    "text",
    ["id lat lon count\nA 10 20 5\nB 20 6\n", "id lat lon n remark\nA 10 20 5 x\nB 20 6 y\n", "id no lat lon\nA 10 20"],
)
def test_a_cell_that_may_have_shifted_is_refused(read, text):
    with pytest.raises(InputError, match="cells, but the header has"):
        read(text)


@pytest.mark.parametrize("header", ["times", "time (s)", "sec_of_day"])
def test_the_second_of_the_day_beside_a_date(read, header):
    table = read(f"ID,Date,ZTD,{header}\nA,2020-01-03,2.1,1800\nA,2020-01-03,2.1,50400\n", ["time"])
    assert table["time"].dt.strftime("%d %H:%M").tolist() == ["03 00:30", "03 14:00"]


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("date,ztd,Stunde\n2020-01-03,2.1,0\n2020-01-03,2.1,14", "Stunde=hour", "14:00"),
        ("date,ztd,GPS secs\n2020-01-03,2.1,50400", "GPS secs=second", "14:00"),
        ("date,hour,ztd,mn\n2020-01-03,14,2.1,0\n2020-01-03,14,2.1,30", "mn=minute", "14:30"),
        ("date,ztd,solution\n2020-01-03,2.1,1\n2020-01-03,2.2,2", "solution=-", "00:00"),
    ],
)
def test_an_unknown_column_that_may_be_the_time_of_day_is_refused(read, text, name, expected):
    header, meaning = name.split("=")
    with pytest.raises(InputError, match=f"column '{header}': may hold the time of day"):
        read(text, ["time"])
    assert f"{read(text, ['time'], rename={header: meaning})['time'].iloc[-1]:%H:%M}" == expected


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("ztd,ztd_sigma", "2.4,0.3 2.4,0.0004 2.4,1.5"),
        ("ztd,sigZTD (mm)", "2.4,300 2.4,0.4 2.4,1500"),
        ("ztd (mm),ztd_std", "2400,300 2400,0.4 2400,1500"),
        ("TROTOT,STDDEV", "2400,300 2400,0.4 2400,1500"),
    ],
)
def test_an_error_of_any_size_is_kept_in_the_unit_of_its_delay(read, header, rows):
    assert read("\n".join([header, *rows.split()]))["ztd_sigma"].tolist() == [0.3, 0.0004, 1.5]


def test_an_error_that_cannot_be_in_metres_is_refused(read):
    with pytest.raises(InputError, match="if the unit is mm"):
        read("ztd,ztd_sigma\n2.4,1.5\n2.4,2.5")


@pytest.mark.parametrize(("header", "message"), [("times", "may hold the time of day"), ("sod", "thousands mark")])
@pytest.mark.parametrize("mark", ".,")
def test_seconds_with_a_thousands_mark_are_refused(read, header, message, mark):
    with pytest.raises(InputError, match=message):
        read(f"date;{header}\n2020-01-03;0\n2020-01-04;50{mark}400", ["time"])


def test_bernese_coordinates(read, tmp_path):
    table = read_stations(saved(tmp_path, samples.BERNESE_COORDINATES.replace("\n", "\r\n")))
    assert table.iloc[:, :4].values.tolist() == [["AAAA", 0, 90, 120], ["0012", 0, 180, 40]]
    with pytest.raises(InputError, match="line 8: is not a number, a name, and X, Y and Z"):
        read_stations(saved(tmp_path, samples.BERNESE_COORDINATES[:-7]))


@given(st.floats(-89, 89), st.floats(-179, 179), st.floats(-400, 8000))
def test_any_bernese_position_comes_back(lat, lon, height):
    axes = "".join(f"{axis:15.5f}" for axis in to_geocentric(lat, lon, height))
    text = f"{samples.BERNESE_COORDINATES}  3  CCCC            {axes}    W\n"
    row = parse_table(Member("a", "a", text.encode()), [], TableOptions()).iloc[-1]
    assert (row["lat"], row["lon"]) == pytest.approx((lat, lon), abs=1e-6)
    assert row["ellipsoidal_height"] == pytest.approx(height, abs=1e-3)
