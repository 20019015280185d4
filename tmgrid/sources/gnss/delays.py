"""Delay files of any format as one table."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.core.parallel import results_in_order
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions
from tmgrid.physics.heights import standard_pressure
from tmgrid.sources.archives import Member, members
from tmgrid.sources.gnss import bernese, gamit, pride, sinex, suominet
from tmgrid.sources.gnss.names import match_names, name_in_file_name
from tmgrid.sources.gnss.rows import Position, Solution
from tmgrid.sources.tables.column import is_text, repeated, runs
from tmgrid.sources.tables.reader import Table, TableSource, parse_frame, parse_table, state_zones, with_height
from tmgrid.sources.tables.units import add_vapour_pressure, only_possible

log = logging.getLogger(__name__)

FORMATS = (sinex, bernese, gamit, pride, suominet)
POSITION = ["lat", "lon", "height"]
_THREADED_SIZES = range(10**5, 10**8)  # bytes: Python itself binds smaller tables, and Arrow shares out larger ones
_NOWHERE = (np.nan, np.nan, np.nan)
_SAME_PLACE = (1e-4, 1e-4, 1.0)  # degrees and metres
DELAY_PER_HPA = 0.00228  # m, anywhere: enough for checks
_FROM_STANDARD_DELAY = (-0.3, 0.7)  # m: the deepest dry low, and the wettest air


class _Places:
    """Daily solutions move a station by millimetres. It keeps the first position, unless it really moved."""

    def __init__(self) -> None:
        self._seen: dict[str, list[Position]] = {}

    def settle(self, station: str, position: Position) -> Position:
        if np.isnan(position[0]):
            return position
        seen = self._seen.setdefault(station, [])
        for earlier in reversed(seen):
            if all(abs(a - b) <= limit for a, b, limit in zip(earlier, position, _SAME_PLACE)):
                return earlier
        seen.append(position)
        return position


def _joined(solutions: list[Solution], places: _Places) -> pd.DataFrame:
    """Solutions that have the same columns, as one table."""
    stations: list[str] = []
    positions, index = [], []
    for solution in solutions:
        if isinstance(solution.station, str):
            codes, names = np.zeros(len(solution.columns["time"]), int), [solution.station]
        else:
            codes, names = solution.station.rows, solution.station.distinct
        index.append(codes + len(stations))
        stations.extend(names)
        positions += [places.settle(name, solution.positions.get(name, _NOWHERE)) for name in names]
    rows = np.concatenate(index)
    table: dict[str, Any] = {"station": pd.array(stations, dtype="str").take(rows)}
    for name in solutions[0].columns:
        table[name] = only_possible(name, np.concatenate([solution.columns[name] for solution in solutions]))
    for name, values in zip(["lat", "lon", "ellipsoidal_height"], np.reshape(positions, (-1, 3)).T):
        if not np.isnan(values).all():
            table[name] = values[rows]
    add_vapour_pressure(table)
    return pd.DataFrame(table, copy=False)


def _read_table(member: Member, known: list[str], options: TableOptions) -> Table:
    if b"METEOROLOGICAL DATA" in member.head(100):
        raise InputError(f"{member.label}: is a meteorological file, which holds no delays; give it with --met")
    table = parse_table(member, ["time", "ztd"], options)
    if "station" not in table.columns:
        table.columns["station"] = repeated(name_in_file_name(member.name, known), len(table.rows))
    return table


def _read_frame(frame: pd.DataFrame, options: TableOptions) -> pd.DataFrame:
    table = parse_frame(frame, ["time", "ztd"], options)
    return table if "station" in table else table.assign(station="")


def _readers(sources: list[TableSource], known: list[str], options: TableOptions) -> Iterator[tuple[Callable, bool]]:
    """A task for each file, and whether it gains from a thread."""
    for source in sources:
        if isinstance(source, pd.DataFrame):
            yield partial(_read_frame, source, options), False
            continue
        for member in members(source):
            if form := next((form for form in FORMATS if form.recognises(member)), None):
                yield partial(form.read, member), False
            else:
                threaded = len(member.content) in _THREADED_SIZES and not member.is_workbook  # which mutes warnings
                yield partial(_read_table, member, known, options), threaded


def _form(part: Solution | Table | pd.DataFrame) -> tuple[Any, ...]:
    """What parts must share to be joined as arrays."""
    if isinstance(part, Table):
        return Table, part.zone, [(name, is_text(cells)) for name, cells in part.columns.items()]
    return type(part), list(part.columns)


def _tables(parts: Iterable[Any]) -> Iterator[pd.DataFrame]:
    places = _Places()
    for (kind, *_), alike in groupby(parts, _form):
        if kind is Solution:
            yield _joined(list(alike), places)
        elif kind is Table:
            yield Table.join(list(alike)).frame()
        else:
            yield from alike


def _placed(table: pd.DataFrame, stations: pd.DataFrame | None) -> pd.DataFrame:
    """Fill the positions that the files lack from the station table."""
    listed: dict[str, Any] = dict.fromkeys(POSITION, np.nan)
    if stations is not None:
        places = match_names(table["station"], stations["station"])
        listed = {name: np.append(stations[name].to_numpy(float), np.nan)[places] for name in POSITION}

    def fill(name: str) -> None:
        if name not in table:
            table[name] = listed[name]
        elif table[name].hasnans:
            table[name] = np.where(table[name].isna(), listed[name], table[name])

    fill("lat")
    fill("lon")
    table = with_height(table)
    fill("height")
    columns = dict(table.items())
    return pd.DataFrame({name: columns[name] for name in ("station", "time", *POSITION, "ztd")} | columns, copy=False)


def as_list(sources: TableSource | Iterable[TableSource]) -> list[TableSource]:
    return [sources] if isinstance(sources, TableSource) else list(sources)


def _plausible(table: pd.DataFrame) -> pd.DataFrame:
    ztd, height = (table[name].to_numpy(float) for name in ("ztd", "height"))
    starts, lengths = runs(height.view(np.int64))  # as bits, so that NaN runs too
    excess = ztd - (DELAY_PER_HPA * standard_pressure(height[starts])).repeat(lengths)
    dropped = np.isnan(ztd) | (excess < _FROM_STANDARD_DELAY[0]) | (excess > _FROM_STANDARD_DELAY[1])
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
    """A row per epoch in the files' order: `station`, `time` in UTC, `lat`, `lon`, `height`, `ztd` in metres, and more.

    A position that neither the file nor `stations` gives is NaN. Implausible delays are dropped, and counted in
    `attrs["dropped"]`, unless `keep_all` keeps their rows.
    """
    known = [] if stations is None else stations["station"].tolist()
    tables = list(_tables(results_in_order(_readers(as_list(paths), known, options))))
    if not tables:
        raise InputError("no delay file is given")
    state_zones("delays", tables)
    table = _placed(pd.concat(tables, ignore_index=True), stations)
    return table if keep_all else _plausible(table)
