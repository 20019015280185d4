"""What is particular to BUFR, MICAPS and tables of levels. test_read.py has what all formats share."""

import io
import random
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import fuzzing
from tests.fuzzing_soundings import PARSERS
from tests.soundings import TIME, bufr, igra, level_table, levels, micaps
from tmgrid import TableOptions, read_soundings
from tmgrid.core.errors import InputError
from tmgrid.sources.soundings.read import is_sounding_file

GOOD = levels()
VALUES = ["lat", "lon", "height", "ps", "ts", "es", "tm", "pwv", "ztd"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("soundings") / "file"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_soundings(path, options=TableOptions(**options)).table

    return read


def same(one, other):
    assert len(one) and one.time.tolist() == other.time.tolist()
    np.testing.assert_allclose(one[VALUES], other[VALUES], rtol=1e-9)


@settings(max_examples=12)
@given(st.floats(-30, 38), st.floats(3, 25), st.datetimes(datetime(1950, 1, 2), datetime(2049, 1, 1)))
def test_each_gives_the_row_that_igra_does(read, surface, depression, time):
    rows, time = levels(surface, depression), time.replace(hour=time.hour // 6 * 6, minute=0, second=0, microsecond=0)
    expected = read(igra(rows, time))
    for write in bufr, micaps, level_table:
        same(table := read(write(rows, time)), expected)
        assert table.station.tolist() == ["59758"]


def test_bufr_in_bulletins_from_the_top_and_after_other_readings(read):
    later = TIME + timedelta(hours=12)
    heading = b"\x01\r\r\nIUSC01 BUFR BABJ\r\r\n"
    content = heading + bufr(GOOD, reverse=True) + heading + bufr(levels(5), later, before=[12101, 12103])
    same(read(content), read(igra(GOOD) + igra(levels(5), later)))
    with pytest.raises(InputError, match="file: the BUFR message at byte .* is cut short"):
        read(content[:-9])


def test_bufr_with_several_reports_in_a_message(read):
    table = read(bufr(GOOD, stations=3))
    assert table.station.tolist() == ["59758", "59759", "59760"]
    same(table[2:], read(igra(GOOD)))


def test_micaps_as_it_is_saved(read):
    text, expected = micaps(GOOD), read(igra(GOOD))
    head, body = text.split("\n", 1)
    for content in text.encode("gb18030"), text.replace("\n", "\r\n"), f"{head} {' '.join(body.split())}":
        same(read(content), expected)
    same(read(text.replace("20 07 01 08", "2020 07 01 00")), expected)
    assert read(text.replace("59758", "1152") + micaps(GOOD)).station.tolist() == ["01152", "59758"]
    with pytest.raises(InputError, match="file: station 59758 lacks values"):
        read(text[:-30])


def test_a_table_in_any_order_unit_zone_and_program(read):
    text = level_table(GOOD) + level_table(levels(5), TIME + timedelta(hours=12))
    table, expected = pd.read_csv(io.StringIO(text)).query("station != 'station'"), read(text)
    assert len(expected) == 2
    same(read(table.sample(frac=1, random_state=0).to_csv(index=False, sep=";").replace(".", ",")), expected)
    table.to_excel(workbook := io.BytesIO(), index=False)
    same(read(workbook.getvalue()), expected)
    table.columns = ["站号", "时间", "纬度", "经度", "气压", "高度", "温度", "露点"]
    table["时间"] = pd.to_datetime(table["时间"]) + timedelta(hours=8)
    content = table.to_csv(index=False).encode("gb18030")
    same(read(content, encoding="gb18030", timezone="BJT", units={"temperature": "C", "dew_point": "C"}), expected)
    with pytest.raises(InputError, match="not a possible value in K"):
        read(content, encoding="gb18030")


def test_soundings_of_one_time_are_told_apart_by_place(read):
    near, far = (level_table(levels(5)).replace("110.25", lon) for lon in ("110.75", "150.25"))
    assert read((level_table(GOOD) + near).replace("59758", "")).ts.tolist() == pytest.approx([300.15, 278.15])
    assert read((level_table(GOOD) + far).replace("59758", "SHIP")).sort_values("lon").ts.tolist() == pytest.approx(
        [300.15, 278.15]
    )


def test_a_training_table_is_not_taken_for_levels(tmp_path):
    (path := tmp_path / "a.csv").write_text("time,pressure,temperature,rh,Tm_rs\n2020-01-01,1000,290,50,280\n")
    assert not is_sounding_file(path, TableOptions(rename={"Tm_rs": "tm"}))
    path.write_text(level_table(GOOD))
    assert is_sounding_file(path)


@pytest.mark.parametrize("parser", ["bufr", "micaps", "levels"])
def test_damage_gives_a_plausible_row_or_an_error_that_names_the_file(parser, tmp_path, monkeypatch):
    monkeypatch.setitem(fuzzing.PARSERS, parser, PARSERS[parser])
    generator = random.Random(0)
    for _ in range(40):
        fuzzing.try_one(parser, tmp_path, generator)


def test_real_micaps_gives_the_rows_of_its_converted_table(real_data):
    ours, converted = (
        read_soundings(real_data / "world-soundings" / name).table for name in ("micaps-06062808.000", "2006-06.csv.gz")
    )
    assert len(converted) == 293
    same(ours[ours.station.isin(converted.station)], converted)


def test_real_bufr(real_data):
    table = read_soundings(real_data / "world-soundings/temp_small.bufr").table.set_index("station")
    assert len(table) == 7 and table.notna().all(axis=None)
    assert table.loc["71907", ["lat", "ps", "ts"]].tolist() == pytest.approx([58.47, 1003, 258.3])
