import gzip
import re
import zipfile

import pandas as pd
import pytest

from tmgrid import read_soundings


@pytest.fixture
def folder(real_data):
    return real_data / "soundings"


def test_brisbane_agrees_with_wyomings_own_water_vapour(folder):
    paths = sorted(folder.glob("wyoming/brisbane*"))
    text = "".join(gzip.decompress(path.read_bytes()).decode() for path in paths)
    footers = re.findall(r"Observation time: (\S+)[^<]*entire sounding: (\S+)", text)
    theirs = pd.Series({pd.to_datetime(time, format="%y%m%d/%H%M"): float(value) for time, value in footers})
    ours = read_soundings(paths).table.set_index("time").pwv
    # The footers integrate the mixing ratio, which reads about 1 % higher than specific humidity.
    difference = 1.01 * ours / theirs[ours.index] - 1
    assert len(ours) > 0.99 * len(theirs) and difference.abs().max() < 0.02


@pytest.mark.parametrize("name", ["wyoming_sounding", "wyoming_missing_station_info"])
def test_csv_and_html_agree(folder, name):
    one, other = (read_soundings(folder / f"wyoming/{name}.{suffix}").table.iloc[0] for suffix in ("csv", "html"))
    assert one[["time", "height", "ps", "ts", "es"]].equals(other[["time", "height", "ps", "ts", "es"]])
    assert (one.tm, one.pwv) == pytest.approx((other.tm, other.pwv), abs=0.05)


def test_haikou_is_filed_under_the_hours_it_was_asked_for(folder):
    path = folder / "wyoming/haikou-2020-2021.zip"
    with zipfile.ZipFile(path) as archive:
        asked = pd.to_datetime(re.findall(r"_([-\d]+_\d\d)UTC", " ".join(archive.namelist())), format="%Y-%m-%d_%H")
    table, rejected = read_soundings(path)
    assert (len(table), rejected.total()) == (709, 5) and table.time.isin(asked).all()


def test_viennas_height_is_the_station_lists_and_the_levels_aloft_agree(folder, tmp_path):
    path = folder / "igra/AUM00011035-data.txt.gz"
    table, rejected = read_soundings(path)
    assert len(table) + rejected.total() == 321 and (table.height == 200).all()
    (tmp_path / path.name).write_bytes(path.read_bytes())
    assert read_soundings(tmp_path).table.height.median() == pytest.approx(200, abs=3)


def test_every_file_is_read_or_reported(folder, caplog):
    for path in sorted(folder.glob("*/*")):
        table, rejected = read_soundings(path)
        is_empty = "no_data" in path.name or "station-list" in path.name
        assert (f"{path} holds no sounding" in caplog.text) == is_empty == (len(table) + rejected.total() == 0)
