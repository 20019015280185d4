"""Delay files of any format as one table."""

import logging
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tmgrid.core.errors import InputError
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions
from tmgrid.physics.constants import DELAY_PER_HPA
from tmgrid.physics.heights import standard_pressure
from tmgrid.sources.archives import Member, members
from tmgrid.sources.gnss import bernese, cost, gamit, gipsyx, pride, rtklib, sinex, suominet
from tmgrid.sources.gnss.names import match_names, name_in_file_name
from tmgrid.sources.gnss.rows import Position, Solution
from tmgrid.sources.tables.cells import read_columns
from tmgrid.sources.tables.headers import parse_header
from tmgrid.sources.tables.positions import ELLIPSOIDAL
from tmgrid.sources.tables.reader import TableSource, parse_frame, parse_table, state_assumptions, with_height
from tmgrid.sources.tables.units import add_vapour_pressure, only_possible

log = logging.getLogger(__name__)

FORMATS = {
    "SINEX_TRO": sinex,
    "COST-716": cost,
    "Bernese TRP": bernese,
    "GAMIT met_": gamit,
    "GipsyX tdp": gipsyx,
    "PRIDE ztd_": pride,
    "RTKLIB .stat": rtklib,
    "SuomiNet .plt": suominet,
}
POSITION = ["lat", "lon", "height"]
_NOWHERE = (np.nan, np.nan, np.nan)
_SAME_PLACE = (1e-4, 1e-4, 1.0)  # degrees and metres
_FROM_STANDARD_DELAY = (-0.3, 0.7)  # m: the deepest dry low, and the wettest air


def _settled(position: Position, seen: list[Position]) -> Position:
    """Daily solutions move a station by millimetres. It keeps a position that it had, unless it really moved."""
    for earlier in reversed(seen):
        if all(abs(a - b) <= limit for a, b, limit in zip(earlier, position, _SAME_PLACE)):
            return earlier
    if not np.isnan(position[0]):
        seen.append(position)
    return position


def _joined(solutions: list[Solution], seen: dict[str, list[Position]]) -> pd.DataFrame:
    """Solutions with the same columns as one table. A DataFrame for each daily file would double the time."""
    stations: list[str] = []
    positions, index = [], []
    for solution in solutions:
        station, count = solution.station, len(solution.columns["time"])
        names = (pa.repeat(station, count) if isinstance(station, str) else station).dictionary_encode()
        index.append(names.indices.to_numpy() + len(stations))
        for name in names.dictionary.to_pylist():
            stations.append(name)
            positions.append(_settled(solution.positions.get(name, _NOWHERE), seen.setdefault(name, [])))
    rows = np.concatenate(index)
    table = {"station": pd.array(stations, dtype="str").take(rows)}
    for name in solutions[0].columns:
        table[name] = only_possible(name, np.concatenate([solution.columns[name] for solution in solutions]))
    for name, values in zip(["lat", "lon", "ellipsoidal_height"], np.reshape(positions, (-1, 3)).T):
        if not np.isnan(values).all():
            table[name] = values[rows]
    add_vapour_pressure(table)
    frame = pd.DataFrame(table)
    if "ellipsoidal_height" in table:
        frame.attrs["assumptions"] = [ELLIPSOIDAL.format("as the format defines")]
    return frame


def _has_delay_column(member: Member, options: TableOptions) -> bool:
    try:
        return any(parse_header(column.header).name == "ztd" for column in read_columns(member, options))
    except InputError:
        return False


def _read_table(member: Member, known: list[str], options: TableOptions) -> pd.DataFrame:
    if b"METEOROLOGICAL DATA" in member.head(100):
        raise InputError(f"{member.label}: is a meteorological file, which holds no delays; give it with --met")
    try:
        table = parse_table(member, ["time", "ztd"], options)
    except InputError as error:
        if _has_delay_column(member, options):
            raise
        raise InputError(f"{error}. Besides tables with time and ztd, tmgrid reads {', '.join(FORMATS)}") from error
    return table if "station" in table else table.assign(station=name_in_file_name(member.name, known))


def _parts(sources: list[TableSource], known: list[str], options: TableOptions) -> Iterator[Solution | pd.DataFrame]:
    for source in sources:
        if isinstance(source, pd.DataFrame):
            table = parse_frame(source, ["time", "ztd"], options)
            yield table if "station" in table else table.assign(station="")
            continue
        for member in members(source):
            form = next((form for form in FORMATS.values() if form.recognises(member)), None)
            yield form.read(member) if form else _read_table(member, known, options)


def _tables(parts: Iterable[Any]) -> Iterator[pd.DataFrame]:
    seen: dict[str, list[Position]] = {}
    for (kind, _), alike in groupby(parts, lambda part: (type(part), list(part.columns))):
        files = list(alike)
        yield from [_joined(files, seen)] if kind is Solution else files


def _placed(table: pd.DataFrame, stations: pd.DataFrame | None) -> pd.DataFrame:
    """Fill the positions that the files lack from the station table."""
    leading = ["station", "time", *POSITION, "ztd"]
    table = table.reindex(columns=[*leading, *table.columns.difference(leading, sort=False)])
    if stations is None:
        return with_height(table)
    places = match_names(table["station"], stations["station"])
    listed = stations[POSITION].reset_index(drop=True).reindex(places).set_axis(table.index)
    return with_height(table.fillna(listed[["lat", "lon"]])).fillna(listed[["height"]])


def as_list(sources: TableSource | Iterable[TableSource]) -> list[TableSource]:
    return [sources] if isinstance(sources, TableSource) else list(sources)


def _plausible(table: pd.DataFrame) -> pd.DataFrame:
    excess = table["ztd"] - DELAY_PER_HPA * standard_pressure(table["height"].to_numpy())
    dropped = table["ztd"].isna() | (excess < _FROM_STANDARD_DELAY[0]) | (excess > _FROM_STANDARD_DELAY[1])
    if count := int(dropped.sum()):
        where = ", ".join(table["station"][dropped].unique()[:5])
        log.warning("dropped %d of %d delays as missing or implausible, first at %s", count, len(table), where)
        table = table[~dropped].reset_index(drop=True)
    table.attrs["dropped"] = count
    return table


def read_delays(
    paths: TableSource | Iterable[TableSource],
    *,
    stations: pd.DataFrame | None = None,
    options: TableOptions = DEFAULT_OPTIONS,
    keep_all: bool = False,
) -> pd.DataFrame:
    """Read GNSS zenith delays from files of any known format, or from tables.

    Parameters
    ----------
    paths
        Files, archives or DataFrames.
    stations
        As `read_stations` gives them. They supply the positions that the files lack.
    options
        What a table does not say itself.
    keep_all
        Keep the rows of implausible delays, which are otherwise dropped and counted in `attrs["dropped"]`.

    Returns
    -------
    pandas.DataFrame
        A row per epoch in the files' order: `station`, `time` in UTC, `lat`, `lon`, `height` above the geoid, `ztd`
        in metres, then what else the files hold. An unknown position is NaN.

    Examples
    --------
    >>> read_delays(pd.DataFrame({"epoch (GPST)": ["2020-01-01 00:00:18"], "ztd (mm)": [2400]}))[["time", "ztd"]]
            time  ztd
    0 2020-01-01  2.4
    """
    known = [] if stations is None else stations["station"].tolist()
    tables = list(_tables(_parts(as_list(paths), known, options)))
    if not tables:
        raise InputError("no delay file is given")
    state_assumptions("delays", tables)
    table = _placed(pd.concat(tables, ignore_index=True), stations)
    return table if keep_all else _plausible(table)
