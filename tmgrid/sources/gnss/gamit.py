"""The met_ files that GAMIT's metutil writes."""

import re

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.core.zones import gps_to_utc
from tmgrid.sources.archives import Member
from tmgrid.sources.gnss.rows import Rows, Solution, check_last_line, metres, text_of
from tmgrid.sources.tables import dates

_LEAST_DAILY_RANGE = 0.15  # hPa; the atmospheric tide alone moves a barometer more


def recognises(member: Member) -> bool:
    return b"Estimated atmospheric values for" in member.head(200)


def _is_climatology(times: np.ndarray, pressure: np.ndarray) -> bool:
    """Without a barometer GAMIT prints its a priori model, which stands still all day."""
    _, first, day = np.unique(times.astype("M8[D]"), return_index=True, return_inverse=True)
    return not np.any(np.abs(pressure - pressure[first][day]) > _LEAST_DAILY_RANGE)


def read(member: Member) -> Solution:
    text = text_of(member)
    check_last_line(member.label, text)
    if not (title := re.search(r"values for (\w+)(?:\. Height estimate: *(-?\d{1,4}\.\d+))?", text[:300])):
        raise InputError(f"{member.label}, line 1: names no station")
    rows = Rows.of_block(member.label, text, 0, None, 12)
    day = dates.from_day_of_year(dates.full_year(rows.numbers(0)), rows.numbers(1))
    times = rows.checked(dates.after(day, rows.clock(2)))
    suffix = "_gamit" if _is_climatology(times, rows.numbers(10)) else ""
    columns = {
        "time": gps_to_utc(times),
        "ztd": metres(rows.numbers(5)),
        "ztd_sigma": metres(rows.sigmas(7)),
        f"ps{suffix}": rows.numbers(10),
        f"ts{suffix}": rows.numbers(11),
        "pwv_gamit": rows.numbers(8),
    }
    return Solution(title[1], columns, {title[1]: (np.nan, np.nan, float(title[2] or "nan"))})
