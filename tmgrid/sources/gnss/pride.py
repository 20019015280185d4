"""The ztd_ files of PRIDE PPP-AR."""

import re

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.core.zones import gps_to_utc
from tmgrid.sources.archives import Member
from tmgrid.sources.gnss.names import name_in_file_name
from tmgrid.sources.gnss.rows import Rows, Solution, check_last_line, header_end, text_of

_STATION = rb"(?:\xef\xbb\xbf)?\s{0,60}(\w+) {20,}STATION"
_OLD_TITLE = b"Zenith Tropospheric Delay"  # of version 2.0, whose rows may start with the station


def recognises(member: Member) -> bool:
    top = member.head(200)
    return bool(re.match(_STATION, top)) or (_OLD_TITLE in top[:30] and b"   COMMENT" in top)


def read(member: Member) -> Solution:
    text = text_of(member)
    check_last_line(member.label, text)
    start = header_end(member.label, text)
    old = not re.match(_STATION, member.head(200))
    if not old and "ZWD" not in text[: start + 200]:
        raise InputError(f"{member.label}: is a PRIDE file without zenith delays; use the one named ztd_...")
    year = int(old and bool(re.search(r"(?m)^ *\S+ +(19|20)\d\d ", text[start : start + 500])))
    rows = Rows.of_block(member.label, text, start, None, year + 9)
    dry, wet, correction = (rows.numbers(year + n) for n in (6, 7, 8))
    columns = {"time": gps_to_utc(rows.calendar(year)), "ztd": np.round(dry + wet + correction, 8)}
    if old:
        return Solution(rows.column(0) if year else name_in_file_name(member.name), columns)
    return Solution(text.split(maxsplit=1)[0], columns)
