"""The troposphere estimates (TRP) of the Bernese GNSS Software."""

import re

from tmgrid.core.errors import InputError
from tmgrid.core.zones import gps_to_utc
from tmgrid.sources.archives import Member
from tmgrid.sources.gnss.rows import Rows, Solution, check_last_line, text_of


def recognises(member: Member) -> bool:
    return b"STATION NAME" in member.head(1000) and b"CORR_U" in member.head(1000)


def read(member: Member) -> Solution:
    text = text_of(member)
    check_last_line(member.label, text)
    lines = text.split("\n")
    top = next((n for n, line in enumerate(lines) if "STATION NAME" in line), 0)
    epoch = re.search(r"(YYYY MM DD HH MM SS +){2}", lines[top])
    names = lines[top][epoch.end() :].split() if epoch else []
    if not epoch or "TOTAL_U" not in names or "SIGMA_U" not in names:
        raise InputError(f"{member.label}: has no total delay (TOTAL_U), only corrections to a model")
    numbered = []
    for number, line in enumerate(lines[top + 1 :], top + 2):
        words = line[epoch.start() - 1 :].split()
        if len(words) == 6 + len(names):  # an instant, not an interval
            words = words[:6] + words
        numbered.append((number, line.split()[:1] + words))
    rows = Rows.of_lines(member.label, numbered, 13 + len(names))
    start, end = rows.calendar(1), rows.calendar(7)
    columns = {
        "time": gps_to_utc(start + (end - start) // 2),
        "ztd": rows.numbers(13 + names.index("TOTAL_U")),
        "ztd_sigma": rows.sigmas(13 + names.index("SIGMA_U")),
    }
    return Solution(rows.column(0), columns)
