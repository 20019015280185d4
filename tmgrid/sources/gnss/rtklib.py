"""RTKLIB's solution status (.stat) of precise point positioning. Only the file's name gives the station."""

import re

import numpy as np
import pandas as pd

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.core.zones import gps_to_utc
from tmgrid.sources.archives import Member
from tmgrid.sources.gnss.names import name_in_file_name
from tmgrid.sources.gnss.rows import Rows, Solution, geodetic, text_of
from tmgrid.sources.tables import dates

_GPS_EPOCH = np.array("1980-01-06", "M8[ms]")
_WEEK = 604_800  # s
_ROVER = 1


def recognises(member: Member) -> bool:
    return bool(re.search(rb"\$(POS|TROP),\d+,", member.head(1000)))


def _records(label: str, lines: list[str], kind: str) -> Rows:
    """Each has its kind, GPS week, second of the week and status, and three or more values."""
    numbered = ((number, line.split(",")) for number, line in enumerate(lines, 1) if line.startswith(kind))
    return Rows.of_lines(label, numbered, 7)


def read(member: Member) -> Solution:
    lines = text_of(member).split("\n")
    if lines[-1].startswith("$TROP") and not re.search(r",\d+\.\d{4},\d+\.\d{4}$", lines[-1].strip()):
        raise DamagedFileError(f"{member.label}: its last line is cut short")
    rows = _records(member.label, lines, "$TROP,")
    if not len(rows.lines):
        raise InputError(f"{member.label}: has no $TROP line; have RTKLIB estimate ZTD")
    if (rows.numbers(4) != _ROVER).any():
        raise InputError(f"{member.label}: is of relative positioning, whose $TROP is no total delay; use PPP")
    times = rows.checked(dates.after(_GPS_EPOCH, rows.numbers(1) * _WEEK + rows.numbers(2)))
    columns = {"time": gps_to_utc(times), "ztd": rows.numbers(5), "ztd_sigma": rows.sigmas(6)}
    fixes = _records(member.label, lines, "$POS,")
    position = geodetic(*(pd.Series(fixes.numbers(axis)).median() for axis in (4, 5, 6)))  # the first ones are rough
    station = name_in_file_name(re.sub(r"(?i)(\.pos)?\.stat$", ".stat", member.name))
    return Solution(station, columns, {station: position} if position else {})
