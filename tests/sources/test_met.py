import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.samples import MET_2, MET_4, saved
from tmgrid.core.errors import InputError
from tmgrid.sources.met import read_met


def test_version_2_with_continued_lines_blanks_and_an_unknown_position(tmp_path):
    table = read_met(saved(tmp_path, MET_2.replace("\n", "\r\n")))
    assert table["time"].tolist() == [pd.Timestamp("2020-01-01 00:59:42"), pd.Timestamp("2020-01-01 01:29:42")]
    np.testing.assert_array_equal(table[["ps", "ts", "rh"]], [[1000, 290.15, 50], [1001, np.nan, np.nan]])
    assert table["es"][0] == pytest.approx(19.38 / 2, abs=0.03)
    assert table["ellipsoidal_height"].isna().all()


def test_version_4_with_the_sensors_height(tmp_path):
    row = read_met(saved(tmp_path, MET_4)).iloc[1]
    assert row[["station", "ps", "ts", "rh", "ellipsoidal_height"]].tolist() == ["AAAA00CHN", 1001, 291.15, 55, 80]


def test_a_row_of_zeros_is_no_reading(tmp_path):
    table = read_met(saved(tmp_path, MET_4.replace("1001.0   18.0   55.0", "   0.0    0.0    0.0")))
    assert table.loc[1, ["ps", "ts", "es"]].isna().all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MET_4[:-4], "cut short"),
        (MET_4[:200], "cut short"),
        (MET_4.replace("18.0", "1x.0"), "line 7: '1x.0' is not a number"),
        (MET_4.replace("18.0", "18.\0"), r"line 7: '18.\\x00' is not a number"),
        (MET_4.replace("01 01 01 30", "13 01 01 30"), "line 7: its date or time is impossible"),
        (MET_4.replace("METEOROLOGICAL", "OBSERVATION"), "not a meteorological file"),
        ("time,wind\n2020-01-01,3\n", "has no column for pressure"),
    ],
    ids=range(7),
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_met(saved(tmp_path, text))


@given(st.integers(3000, 11000), st.integers(-800, 550))
def test_any_printed_reading_comes_back(tmp_path_factory, pressure, temperature):
    text = MET_4.replace(" 1000.0   17.0", f"{pressure / 10:7.1f}{temperature / 10:7.1f}")
    row = read_met(saved(tmp_path_factory.getbasetemp(), text, "property.rnx")).iloc[0]
    assert (row["ps"], row["ts"] - 273.15) == pytest.approx((pressure / 10, temperature / 10), abs=1e-9)


@pytest.mark.parametrize(
    ("name", "station", "order", "height", "leap"),
    [
        ("POTS00DEU_R_20232540000_01D_05M_MM.rnx.gz", "POTS00DEU", [7, 8, 6], 132.8177, 18),
        ("abvi0010.15m", "ABVI", [6, 7, 8], np.nan, 16),
        ("zimm0010.21m", "ZIMM", [6, 7, 8], np.nan, 18),
    ],
)
def test_real_files_read_to_the_values_printed_in_them(real_data, name, station, order, height, leap):
    path = real_data / "gnss/met" / name
    text = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    printed, table = np.loadtxt(text.split(b"END OF HEADER")[1].splitlines()), read_met(path)
    np.testing.assert_allclose(table[["ps", "ts", "rh"]], printed[:, order] + [0, 273.15, 0], atol=1e-9)
    gps = table["time"] + pd.Timedelta(seconds=leap)
    np.testing.assert_array_equal(
        np.c_[gps.dt.month, gps.dt.day, gps.dt.hour, gps.dt.minute, gps.dt.second], printed[:, 1:6]
    )
    np.testing.assert_array_equal(table["ellipsoidal_height"], height)
    assert set(table["station"]) == {station}
