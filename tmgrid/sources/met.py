"""Surface pressure, temperature and humidity, from RINEX meteorological files (versions 2 to 4) or tables."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions
from tmgrid.core.zones import gps_to_utc
from tmgrid.physics.constants import ZERO_CELSIUS
from tmgrid.sources.archives import Member, members
from tmgrid.sources.gnss.delays import as_list
from tmgrid.sources.gnss.names import name_in_file_name
from tmgrid.sources.gnss.rows import Rows, geodetic, header_end, text_of
from tmgrid.sources.tables.positions import ELLIPSOIDAL
from tmgrid.sources.tables.reader import TableSource, parse_frame, parse_table, state_assumptions
from tmgrid.sources.tables.units import add_vapour_pressure, only_possible

READINGS = ("ps", "ts", "es")
_EPOCH = re.compile(r" *\d{1,4}(?: {1,3}\d\d?){5}(?![\d.])")
_FIELD = 7  # characters a value
_FIRST_LINE, _LATER_LINES = 8, 10  # values a line


def _labelled(header: list[str], label: str) -> list[str]:
    return [line[: line.rindex(label)] for line in header if line.rstrip().endswith(label)]


def _station(member: Member, header: list[str]) -> str:
    """The marker's id. Where the marker has a long name, such as ZIMMERWALD, the file's name has the id."""
    marker = "".join(_labelled(header, "MARKER NAME")[:1]).strip()
    named = re.match(r"(?i)(\w{4})\d{3}\w(\d\d)?\.\d\dm$|(\w{4}\d\d[a-z]{3})_", member.name)
    if named and not re.fullmatch(r"\w{4}(\d\d[A-Za-z]{3})?", marker):
        return (named[1] or named[3]).upper()
    return marker


def _sensor_position(header: list[str]) -> dict[str, float]:
    """Where the barometer is. Zeros mean that it is unknown."""
    for line in _labelled(header, "PR SENSOR POS XYZ/H"):
        with suppress(ValueError):
            x, y, z, height = (float(line[n : n + 14].strip() or 0) for n in range(0, 56, 14))
            lat, lon, computed = geodetic(x, y, z) or (np.nan, np.nan, np.nan)
            height = height if height and -600 < height < 9000 else computed
            return {"lat": lat, "lon": lon, "ellipsoidal_height": height}
    return {"ellipsoidal_height": np.nan}


def _values(text: str, count: int) -> list[str]:
    """Values are parted by spaces, unless one is blank or fills its field."""
    words, text = text.split(), text.rstrip()
    if len(words) == count:
        return words
    if len(text) % _FIELD or len(text) > count * _FIELD:
        return []
    return [text[n * _FIELD : (n + 1) * _FIELD] for n in range(count)]


def _records(label: str, text: str, start: int, count: int) -> Iterator[tuple[int, list[str]]]:
    lines = enumerate(text[start:].split("\n"), text.count("\n", 0, start) + 1)
    for number, line in lines:
        if not line.strip():
            continue
        if not (epoch := _EPOCH.match(line)):
            raise InputError(f"{label}, line {number}: does not start with a date and time")
        values = _values(line[epoch.end() :], min(count, _FIRST_LINE))
        for done in range(_FIRST_LINE, count, _LATER_LINES):
            values += _values(next(lines, (0, ""))[1][4:], min(count - done, _LATER_LINES))
        if len(values) != count:
            raise InputError(f"{label}, line {number}: does not hold the {count} values that the header lists")
        yield number, epoch[0].split() + values


def _rows(label: str, text: str, start: int, count: int) -> Rows:
    """In most files each record is one line of words, which Arrow splits a second sooner for a year of minutes."""
    rows = Rows.of_block(label, text, start, None, 0)
    if count <= _FIRST_LINE and (rows.counts == 6 + count).all() and _EPOCH.match(text, start):
        return rows
    return Rows.of_lines(label, _records(label, text, start, count), 6 + count)


def _read_rinex(member: Member) -> pd.DataFrame:
    text = text_of(member)
    start = header_end(member.label, text)
    header = text[:start].split("\n")
    types = [kind for line in _labelled(header, "# / TYPES OF OBSERV") for kind in re.findall(r"\b[A-Z]{2}\b", line)]
    if not {"PR", "TD"} & set(types):
        raise InputError(f"{member.label}: its TYPES OF OBSERV hold neither pressure (PR) nor temperature (TD)")
    if len(text) > start and not re.search(r"(\.\d+|\n) *$", text[-100:]):
        raise DamagedFileError(f"{member.label}: its last line is cut short")
    rows = _rows(member.label, text, start, len(types))
    absent = np.full(len(rows.lines), np.nan)
    ps, celsius, rh = (rows.numbers(6 + types.index(kind)) if kind in types else absent for kind in ("PR", "TD", "HR"))
    silent = (celsius == 0) & ~(ps > 0) & ~(rh > 0)  # a logger writes zeros when its sensors are off
    table: dict[str, Any] = {
        "station": _station(member, header),
        "time": gps_to_utc(rows.calendar(0)),
        "ps": only_possible("ps", ps),
        "ts": only_possible("ts", np.where(silent, np.nan, np.round(celsius + ZERO_CELSIUS, 8))),
        "rh": only_possible("rh", np.where(rh == 0, np.nan, rh)),
        **_sensor_position(header),
    }
    add_vapour_pressure(table)
    frame = pd.DataFrame(table)
    if not np.isnan(table["ellipsoidal_height"]):
        frame.attrs["assumptions"] = [ELLIPSOIDAL.format("as the format defines")]
    return frame


def _tables(source: TableSource, known: list[str], options: TableOptions) -> Iterator[tuple[str, pd.DataFrame]]:
    if isinstance(source, pd.DataFrame):
        yield "the table", parse_frame(source, ["time"], options)
        return
    for member in members(source):
        if b"RINEX VERSION" in member.head(200):
            if b"METEO" not in member.head(200).upper():
                raise InputError(f"{member.label}: is RINEX, but not a meteorological file")
            yield member.label, _read_rinex(member)
        else:
            table = parse_table(member, ["time"], options)
            if "station" not in table and (name := name_in_file_name(member.name, known)) in known:
                table["station"] = name
            yield member.label, table


def read_met(
    paths: TableSource | Iterable[TableSource], *, known: Iterable[str] = (), options: TableOptions = DEFAULT_OPTIONS
) -> pd.DataFrame:
    """Read surface weather from RINEX meteorological files or from tables.

    Parameters
    ----------
    paths, options
        As for `read_delays`.
    known
        Stations' names. A table with no station column belongs to the one in its file's name, or else to none.

    Returns
    -------
    pandas.DataFrame
        `station`, `time` in UTC, `ps` and `es` in hPa, `ts` in K, `rh` in %, and the barometer's `height` or
        `ellipsoidal_height` in metres, `lat` and `lon`. What a file does not give is NaN.

    Examples
    --------
    >>> read_met(pd.DataFrame({"time": ["2020-01-01"], "pressure (kPa)": [100.2]}))["ps"].tolist()
    [1002.0]
    """
    tables, known = [], list(known)
    for source in as_list(paths):
        for label, table in _tables(source, known, options):
            if not table.columns.isin([*READINGS, "rh"]).any():
                raise InputError(f"{label}: has no column for pressure (ps), temperature (ts) or humidity (es, rh)")
            tables.append(table if "station" in table else table.assign(station=""))
    if not tables:
        raise InputError("no file of weather readings is given")
    state_assumptions("weather readings", tables)
    columns = ["station", "time", *READINGS, "rh", "height", "ellipsoidal_height", "lat", "lon"]
    return pd.concat(tables, ignore_index=True).reindex(columns=columns)
