"""The ztd_ files of PRIDE PPP-AR."""

import re

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.core.zones import gps_to_utc
from tmgrid.sources.archives import Member
from tmgrid.sources.gnss.rows import Rows, Solution, check_last_line, header_end, text_of

_STATION = rb"(?:\xef\xbb\xbf)?\s{0,60}(\w+) {20,}STATION"


def recognises(member: Member) -> bool:
    return bool(re.match(_STATION, member.head(200)))


def read(member: Member) -> Solution:
    text = text_of(member)
    check_last_line(member.label, text)
    start = header_end(member.label, text)
    if "ZWD" not in text[: start + 200]:
        raise InputError(f"{member.label}: is a PRIDE file without zenith delays; use the one named ztd_...")
    rows = Rows.of_block(member.label, text, start, None, 9)
    dry, wet, correction = (rows.numbers(n) for n in (6, 7, 8))
    columns = {"time": gps_to_utc(rows.calendar(0)), "ztd": np.round(dry + wet + correction, 8)}
    return Solution(text.split(maxsplit=1)[0], columns)
