"""From a file's columns to a table with our names and units."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tmgrid.core.errors import InputError
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions
from tmgrid.sources.archives import Member, members
from tmgrid.sources.geoid import undulation
from tmgrid.sources.tables.cells import read_columns
from tmgrid.sources.tables.column import Column, mask
from tmgrid.sources.tables.epochs import check_time_of_day
from tmgrid.sources.tables.headers import HEIGHTS, TIME_PARTS, parse_header
from tmgrid.sources.tables.numbers import decimal_mark, parse_numbers, read_quantity
from tmgrid.sources.tables.positions import ELLIPSOIDAL, datum_of, geocentric_position, in_degrees
from tmgrid.sources.tables.times import counts_seconds, is_clock, read_times
from tmgrid.sources.tables.units import add_vapour_pressure, quantity

log = logging.getLogger(__name__)

TableSource: TypeAlias = str | Path | pd.DataFrame
_GUARD = r"^'([=+\-@])"  # how our own CSV files keep text from running as a formula
_BARE_SIGMA = r"(?i)(sig|sigma|std|stddev|stdev|中误差)[ _]?[(\[]?(mm|m)?[)\]]?"  # that of the column before it
_NUMERIC_ID = r"(\d+|\d{1,3}([,\xa0\u202f]\d{3})+|\d\d\.\d{3})([.,]0)?"  # as a spreadsheet formats it


def _choose(columns: list[Column]) -> dict[str, Column]:
    """The column that each of our names stands for."""
    chosen: dict[str, Column] = {}
    for column in sorted(columns, key=lambda column: parse_header(column.header).rank):
        name, _, rank = parse_header(column.header)
        if name and (rival := chosen.setdefault(name, column)) is not column:
            if name == "time" and is_clock(rival) != is_clock(column):  # one of them holds the date
                chosen["date"], chosen["time"] = sorted([rival, column], key=is_clock)
            same_rank = parse_header(rival.header).rank == rank
            if same_rank and name not in ("time", "date") and not rival.text.equals(column.text):
                raise column.error(None, f"two columns hold {name}, this one and {rival.header!r}; rename one")
    if chosen.keys() & {"height", "ellipsoidal_height"}:
        chosen.pop("any_height", None)
    if "date" in chosen or "year" in chosen:
        for column in filter(counts_seconds, columns):
            chosen = {name: other for name, other in chosen.items() if other is not column} | {"second": column}
    for before, column in pairwise(columns):
        if before is chosen.get("ztd") and re.fullmatch(_BARE_SIGMA, column.header):
            chosen.setdefault("ztd_sigma", column)
    return chosen


def _station_names(column: Column, required: bool) -> pd.api.extensions.ExtensionArray:
    distinct, index = column.distinct()
    names = [unicodedata.normalize("NFC", name) for name in _unguarded(distinct.text).to_pylist()]
    if required and "" in names:
        raise distinct.error(mask(pc.equal(distinct.text, "")), "names no station")
    if all(re.fullmatch(_NUMERIC_ID, name) for name in names):
        names = [re.sub(r"[.,]0$|\D", "", name) for name in names]
    return pa.array(names).take(index).to_pandas().array


def _unguarded(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(text, _GUARD, r"\1")


def _spare_name(header: str, taken: set[str]) -> str:
    name = header or "unnamed"
    while name in taken:
        name += "_"
    return name


def _stated_unit(name: str, chosen: dict[str, Column], options: TableOptions) -> str:
    header = parse_header(chosen[name].header)
    return header.note or next((unit for key, unit in options.units.items() if parse_header(key).name == name), "")


def _unit_of_sigma(chosen: dict[str, Column], ztd: np.ndarray, mark: str) -> str:
    """An error that names no unit is in that of its delay, unless it is too small for that."""
    bare = re.fullmatch(_BARE_SIGMA, chosen["ztd_sigma"].header)
    if bare and bare[2]:
        return bare[2]
    in_mm = np.any(parse_numbers(chosen["ztd"], mark=mark) > 500 * ztd)
    return "mm" if in_mm and np.any(parse_numbers(chosen["ztd_sigma"], mark=mark) > 0.1) else ""


def _measurements(chosen: dict[str, Column], options: TableOptions) -> tuple[dict[str, Any], str]:
    """The numbers in our units, and the table's decimal mark."""
    measured = {name: known for name in sorted(chosen) if (known := quantity(name))}
    mark = decimal_mark([chosen[name] for name in measured])
    values: dict[str, Any] = {}
    for name, known in measured.items():
        unit = _stated_unit(name, chosen, options)
        if name == "ztd_sigma" and "ztd" in values:
            unit = unit or _unit_of_sigma(chosen, values["ztd"], mark)
        values[name] = read_quantity(chosen[name], name, known, unit, mark)
    return values, mark


def _settle_position(
    chosen: dict[str, Column], values: dict[str, Any], geocentric: dict[str, np.ndarray], options: TableOptions
) -> list[str]:
    """Put angles in degrees and heights under the name of their datum. Returns sentences that state the datum."""
    if "lat" in values and "lon" in values:
        unit_stated = bool(_stated_unit("lat", chosen, options))
        values["lat"], values["lon"] = in_degrees(chosen["lat"], values["lat"], values["lon"], geocentric, unit_stated)
    heights = [name for name in HEIGHTS if name in values]
    if len(heights) > 1:
        return ["heights are read as above the geoid, and ellipsoidal ones only fill their gaps"]
    if not heights:
        return [ELLIPSOIDAL.format("from X, Y and Z")] if geocentric else []
    name, sentence = datum_of(chosen[heights[0]], values[heights[0]], geocentric, options)
    chosen[name], values[name] = chosen.pop(heights[0]), values.pop(heights[0])
    return [sentence]


def _interpret(columns: list[Column], required: Sequence[str], options: TableOptions) -> pd.DataFrame:
    chosen = _choose(columns)
    values, mark = _measurements(chosen, options)
    geocentric = geocentric_position(columns, mark, needed="lat" in required and "lat" not in values)
    assumptions = _settle_position(chosen, values, geocentric, options)
    if "station" in chosen:
        values["station"] = _station_names(chosen["station"], "station" in required)
    parts = {name: chosen[name] for name in (*TIME_PARTS, "zone") if name in chosen}
    times, zone = read_times(parts, options) or (None, "")
    if times is not None:
        values["time"] = times
        assumptions.append(f"times are read in {zone}")
        home = parts.get("time") or next(column for column in columns if column in parts.values())
        if "time" in required and np.isnat(times).any():
            raise home.error(np.isnat(times), "leaves its row without a time")
    names = {chosen[name]: name for name in values if name in chosen}
    table: dict[str, Any] = {}
    for column in columns:
        if times is not None and column is home:
            table["time"] = times
        if column in names:
            table[names[column]] = values[names[column]]
        elif column is not parts.get("zone") or times is None:
            text = _unguarded(column.text).to_pandas().array if column.original is None else column.original
            table[_spare_name(re.sub(_GUARD, r"\1", column.header), {*table, *values, "height"})] = text
    if "height" in table:
        geocentric.pop("ellipsoidal_height", None)
    table |= {name: place for name, place in geocentric.items() if name not in table}
    add_vapour_pressure(table)
    present = {*table, *(["height"] if "ellipsoidal_height" in table else [])}
    if missing := [name for name in required if name not in present]:
        headers = ", ".join(column.header for column in columns[:20])
        raise InputError(f"{columns[0].label}: has no column for {', '.join(missing)}; its columns are {headers}")
    frame = pd.DataFrame(table, columns[0].rows)
    if "time" in frame and {"time", "station"} & set(required):
        unread = [
            column for column in columns if not parse_header(column.header).name and column not in chosen.values()
        ]
        check_time_of_day(frame, unread)
    frame.attrs["assumptions"] = assumptions
    return frame


def parse_table(member: Member, required: Sequence[str], options: TableOptions) -> pd.DataFrame:
    """Indexed by the rows of the file, with heights as given, and what was assumed of it in `attrs`."""
    return _interpret(read_columns(member, options), required, options)


def _column_of(header: str, series: pd.Series, rows: np.ndarray) -> Column:
    zoned = isinstance(series.dtype, pd.DatetimeTZDtype)

    def spell() -> pa.ChunkedArray:
        cells = pa.array(series.astype("string") if series.dtype == object or zoned else series, from_pandas=True)
        return pc.utf8_trim_whitespace(
            pa.chunked_array(getattr(cells, "chunks", [cells])).cast(pa.string()).fill_null("")
        )

    column = Column("the table", header, rows, spell)
    if not parse_header(header).name:
        column.original = series.array
    if series.dtype in (np.float64, np.int64):  # float32 goes by its spelling, so that 2.4 stays 2.4
        column.numbers = series.to_numpy(float)
    elif zoned or pd.api.types.is_datetime64_dtype(series):
        naive = series.dt.tz_convert(None) if zoned else series
        column.times, column.in_utc = naive.dt.round("ms").to_numpy("M8[ms]"), zoned
    return column


def parse_frame(frame: pd.DataFrame, required: Sequence[str], options: TableOptions) -> pd.DataFrame:
    """A caller's own table under the same rules as a file. Columns that pass through keep their types."""
    if any(frame.index.names):
        frame = frame.reset_index()
    if frame.empty:
        raise InputError("the table has no rows")
    rows = np.arange(1, len(frame) + 1)
    headers = [options.rename.get(str(header), str(header)) for header in frame.columns]
    columns = []
    for n, header in enumerate(headers):
        series = frame.iloc[:, n]
        if header != "-":
            columns.append(_column_of(header, series, rows))
    if not any(parse_header(header).name for header in headers):
        raise InputError(f"the table has no column that tmgrid knows; its columns are {', '.join(headers[:20])}")
    return _interpret(columns, required, options)


def state_assumptions(label: object, tables: Sequence[pd.DataFrame]) -> None:
    """Log the time zones and the datums that the tables were read in."""
    for sentence in dict.fromkeys(sentence for table in tables for sentence in table.attrs.pop("assumptions", [])):
        log.info("%s: %s", label, sentence)


def with_height(table: pd.DataFrame) -> pd.DataFrame:
    """Fill `height` from `ellipsoidal_height` through EGM96, where the position is known."""
    if not {"ellipsoidal_height", "lat", "lon"} <= set(table):
        return table
    height = table["height"].to_numpy(float, copy=True) if "height" in table else np.full(len(table), np.nan)
    lat, lon, ellipsoidal = (table[name].to_numpy(float) for name in ("lat", "lon", "ellipsoidal_height"))
    rows = np.isnan(height) & np.isfinite(lat + lon + ellipsoidal)
    if rows.any():
        height[rows] = np.round(ellipsoidal[rows] - undulation(lat[rows], lon[rows]), 4)
    return table.assign(height=height)


def read_numbered(source: TableSource, required: Sequence[str], options: TableOptions) -> tuple[str, pd.DataFrame]:
    """The source's name, and its table indexed by the rows of the file, both for messages."""
    if isinstance(source, pd.DataFrame):
        label, tables = "the table", [parse_frame(source, required, options)]
    else:
        label, tables = str(source), [parse_table(member, required, options) for member in members(source)]
    state_assumptions(label, tables)
    table = with_height(pd.concat(tables) if len(tables) > 1 else tables[0])
    if "height" in required and "height" not in table:
        raise InputError(f"{label}: an ellipsoidal height needs lat and lon beside it")
    return label, table


def read_table(source: TableSource, required: Sequence[str], options: TableOptions = DEFAULT_OPTIONS) -> pd.DataFrame:
    """Read a table as people save it.

    Parameters
    ----------
    source
        A text file, a workbook, an archive of them, or a DataFrame.
    required
        Our names of the columns that it must have.
    options
        What the table does not say itself, such as its time zone.

    Returns
    -------
    pandas.DataFrame
        Our names and units, with `time` in UTC and NaN for missing numbers. `height` is added from
        `ellipsoidal_height`, and `es` from `rh` or `dew_point`. Other columns pass through as text.

    Examples
    --------
    >>> read_table(pd.DataFrame({"T (°C)": ["17,5"]}), required=["ts"])["ts"].tolist()
    [290.65]
    """
    return read_numbered(source, required, options)[1].reset_index(drop=True)
