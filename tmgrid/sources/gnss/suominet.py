"""UCAR SuomiNet's yearly station files, such as KITThr_2018.plt."""

import re

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.physics.constants import ZERO_CELSIUS
from tmgrid.sources.archives import Member
from tmgrid.sources.gnss.rows import Rows, Solution, check_last_line, metres, text_of
from tmgrid.sources.tables import dates

_NO_PWV = -9.9
_PRECISION = 0.864  # seconds in the day's fifth decimal


def recognises(member: Member) -> bool:
    return member.name.lower().endswith(".plt")


def read(member: Member) -> Solution:
    if not (name := re.match(r"([A-Za-z0-9]{4}).*?((?:19|20)\d\d)(?!\d)", member.name)):
        raise InputError(f"{member.label}: only its name gives the station and year, so name it like KITThr_2018.plt")
    text = text_of(member)
    check_last_line(member.label, text)
    rows = Rows.of_block(member.label, text, 0, None, 7)
    if not len(rows.lines):
        raise InputError(f"{member.label}: is empty")
    day, pwv = rows.numbers(0), rows.numbers(1)
    columns = {
        "time": dates.snapped(rows.checked(dates.from_day_of_year(np.full_like(day, int(name[2])), day)), _PRECISION),
        "ztd": metres(rows.numbers(3)),
        "ps": rows.numbers(4),
        "ts": np.round(rows.numbers(5) + ZERO_CELSIUS, 8),
        "rh": rows.numbers(6),
        "pwv_suominet": np.where(pwv <= _NO_PWV, np.nan, pwv),
    }
    return Solution(name[1], columns)
