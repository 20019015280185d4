import re

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from tests.figures import texts_of
from tmgrid.output.pwv_plot import pwv_pages, save_pwv_plot


def table_of(stations):
    times = pd.date_range("2020-01-01", periods=24, freq="h")
    day = pd.DataFrame({"time": times, "pwv": 30.0, "pwv_sigma": 0.5, "pwv_product": 32.0, "reason": ""})
    return pd.concat([day.assign(station=station) for station in stations], ignore_index=True)


def test_a_day_is_labelled_with_its_own_date_and_shows_the_band_and_the_product():
    (figure,) = pwv_pages(table_of(["A"]).drop(range(5, 12)))
    texts = texts_of(figure)
    assert "1 January 2020 (UTC)" in texts
    assert not re.search("2 Jan|Jan-02", texts)
    gnss, product = figure.axes[0].lines
    assert_array_equal(gnss.get_ydata(), [30] * 5 + [np.nan] + [30] * 12)
    assert np.nanmean(product.get_ydata()) == 32
    assert set(figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]) == {29.5, 30.5}


def test_every_station_has_a_panel_even_with_no_value():
    names = [f"S{number}" for number in range(9, 0, -1)]
    table = table_of(names)
    table.loc[table["station"] == "S1", ["pwv", "reason"]] = np.nan, "no pressure"
    pages = list(pwv_pages(table))
    assert [axes.get_title("left") for page in pages for axes in page.axes] == names
    assert "no value: no pressure" in texts_of(pages[-1])


def test_pages_go_in_one_pdf_or_in_numbered_pictures(tmp_path):
    table = table_of("ABCDEFG")
    assert [path.name for path in save_pwv_plot(table, tmp_path / "a.png")] == ["a.png", "a-2.png"]
    save_pwv_plot(table, tmp_path / "a.pdf")
    assert b"/Count 2" in (tmp_path / "a.pdf").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"a.png", "a-2.png", "a.pdf"}
