"""The coordinate files (CRD) of the Bernese GNSS Software, as a table of stations."""

import re

from tmgrid.core.errors import InputError
from tmgrid.sources.archives import Member

_HEADER = r"NUM +STATION NAME +X \(M\) +Y \(M\) +Z \(M\)"
# A name may be followed by a DOMES number, and the coordinates by a flag.
_ROW = r" *\d+ +(\S+)(?: \S+)?" + r" +(-?\d+\.\d{3,})" * 3 + r"(?: +[A-Za-z].*)? *"


def recognises(member: Member) -> bool:
    return bool(re.search(_HEADER.encode(), member.head(1000)))


def read_coordinates(member: Member) -> tuple[list[str], list[list[str]], int]:
    """The table's header, its rows, and the number of lines before them."""
    lines = [line.decode(errors="replace") for line in member.content.splitlines()]
    skipped = next(number for number, line in enumerate(lines, 1) if re.search(_HEADER, line))
    rows = []
    for number, line in enumerate(lines[skipped:], skipped + 1):
        match = re.fullmatch(_ROW, line[:200])
        if line.strip() and not match:
            raise InputError(f"{member.label}, line {number}: is not a number, a name, and X, Y and Z in metres")
        rows.append(list(match.groups()) if match else [])
    return ["station", "X", "Y", "Z"], rows, skipped
