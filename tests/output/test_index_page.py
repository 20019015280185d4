import re

import numpy as np

from tmgrid.output.index_page import Section, render_index


def test_each_day_shows_its_state():
    times = np.arange("2020-02-27", "2020-03-02", 12, dtype="datetime64[h]")
    page = render_index("china", "", [Section("1°", times, np.int8([2, 2, 2, 1, 0, 0, 1, 0]))]).decode()
    assert re.findall(r'<td class="(\w+)" title="([^"]+)"', page) == [
        ("final", "2020-02-27: 2 final"),
        ("preliminary", "2020-02-28: 1 final, 1 preliminary"),
        ("missing", "2020-02-29: 2 missing"),
        ("partial", "2020-03-01: 1 preliminary, 1 missing"),
    ]
    assert "2020 <small>3 final, 2 preliminary, 3 missing" in page


def test_forecasts_rank_between_preliminary_and_missing():
    times = np.arange("2020-03-01", "2020-03-03", 12, dtype="datetime64[h]")
    page = render_index("china", "", [Section("1°", times, np.int8([1, -1, 0, -1]))]).decode()
    assert re.findall(r'<td class="(\w+)" title="([^"]+)"', page) == [
        ("forecast", "2020-03-01: 1 preliminary, 1 forecast"),
        ("partial", "2020-03-02: 1 forecast, 1 missing"),
    ]


def test_text_stays_text_and_an_empty_product_has_a_page():
    section = Section("<i>", np.array([], "datetime64[m]"), np.int8([]), ['maps/中 "#.png'], ["a&b.nc"])
    page = render_index("<b>$name", "<script>", [section]).decode()
    assert not re.search("<b>|<i>|<script>", page)
    assert "&lt;b&gt;$name" in page
    assert 'src="maps/%E4%B8%AD%20%22%23.png"' in page
    assert 'href="a%26b.nc">a&amp;b.nc' in page
    assert "Nothing has been built yet" in page
