"""Plain tables with a row for each level of each sounding, under the rules of every other table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.core.table_options import TableOptions
from tmgrid.physics.sphere import near_longitude
from tmgrid.sources.archives import Member
from tmgrid.sources.soundings.profiles import Profiles, surface_flags
from tmgrid.sources.tables.cells import read_columns
from tmgrid.sources.tables.column import Column
from tmgrid.sources.tables.headers import TIME_PARTS, parse_header
from tmgrid.sources.tables.layout import find_layout
from tmgrid.sources.tables.numbers import decimal_mark, read_quantity
from tmgrid.sources.tables.times import read_times
from tmgrid.sources.tables.units import Quantity, quantity

# The table reader knows these by their names at the surface. Aloft they reach further.
_LIMITS = {"ps": (0, 1150), "ts": (150, 340), "dew_point": (100, 320), "height": (-900, 60_000)}


def holds_levels(start: Member, options: TableOptions) -> bool:
    """Whether the header in a file's first bytes names pressure, temperature and humidity, and nothing integrated."""
    try:
        if start.is_workbook:
            headers = [column.header for column in read_columns(start, options)]
        else:  # with any byte that does not decode left for the reader to name
            text = start.head(2**16).decode(options.encoding, "replace").encode()
            top = find_layout(start._replace(content=text), options.model_copy(update={"encoding": "utf-8"}))
            headers = [options.rename.get(header.strip(), header) for header in top.header]
    except InputError:
        return False
    names = {parse_header(header).name for header in headers}
    return names >= {"ps", "ts"} and bool(names & {"dew_point", "rh"}) and not names & {"tm", "ztd"}


def _chosen(columns: list[Column]) -> dict[str, Column]:
    """The surest column for each of our names. A level's height is above the geoid, whatever it is called."""
    chosen: dict[str, Column] = {}
    for column in sorted(columns, key=lambda column: parse_header(column.header).rank):
        header = parse_header(column.header)
        rival = chosen.setdefault("height" if header.name == "any_height" else header.name, column)
        if header.name and parse_header(rival.header)[::2] == header[::2] and not rival.text.equals(column.text):
            raise column.error(None, f"holds the same quantity as the column {rival.header!r}; rename one")
    return chosen


def _aloft(name: str) -> Quantity:
    known = quantity(name)
    assert known
    low, high = _LIMITS.get(name, (known.low, known.high))
    return replace(known, low=low, high=high)


def _read(member: Member, options: TableOptions) -> pd.DataFrame:
    chosen = _chosen(read_columns(member, options))
    parts = {name: chosen[name] for name in (*TIME_PARTS, "zone") if name in chosen}
    times, _ = read_times(parts, options) or (None, "")
    if times is None:
        raise InputError(f"{member.label}: has no column for time, which tells one sounding from another")
    names = ["lat", "lon", "rh", *_LIMITS]
    mark = decimal_mark([chosen[name] for name in names if name in chosen])
    units = {parse_header(header).name: unit for header, unit in options.units.items()}
    table = pd.DataFrame({"station": "", "time": times, **dict.fromkeys(names, np.nan)})
    for name in chosen.keys() & names:
        unit = parse_header(chosen[name].header).note or units.get(name, "")
        table[name] = read_quantity(chosen[name], name, _aloft(name), unit, mark)
    if "station" in chosen:
        stations = chosen["station"].text.to_pandas().str.replace(r"^(\d+),?(\d{3})(?:[.,]0)?$", r"\1\2", regex=True)
        table["station"] = stations.mask(stations.str.fullmatch(r"\d{4}"), "0" + stations)  # a spreadsheet drops it
    return table[table["ps"] > 0]


def parse(member: Member, options: TableOptions) -> Profiles:
    """Rows may come in any order. A sounding is a station and a time, or a position and a time."""
    table = _read(member, options)
    # A named station's balloon may drift, but ships far apart may share a name.
    first = table.groupby(["station", "time"], dropna=False)[["lat", "lon"]].transform("first")
    distance = np.hypot(table["lat"] - first["lat"], near_longitude(table["lon"] - first["lon"], 0))
    apart = table[["lat", "lon"]].where((table["station"] == "") | (distance > 10))
    table["sounding"] = table.groupby(["station", "time", apart["lat"], apart["lon"]], dropna=False).ngroup()
    table = table.sort_values(["sounding", "ps"], ascending=[True, False])
    soundings = table.groupby("sounding")
    heads = soundings[["station", "time", "lat", "lon"]].first()
    counts = soundings.size().to_numpy()
    return Profiles(
        station=heads["station"].to_numpy(object),
        time=heads["time"].to_numpy("M8[m]"),
        lat=heads["lat"].to_numpy(),
        lon=heads["lon"].to_numpy(),
        elevation=np.full(len(heads), np.nan),
        count=counts,
        surface=surface_flags(table["ps"].to_numpy(), table["ts"].to_numpy()),
        pressure=table["ps"].to_numpy(),
        height=table["height"].to_numpy(),
        temperature=table["ts"].to_numpy(),
        dew_point=table["dew_point"].to_numpy(),
        relative_humidity=table["rh"].to_numpy(),
    )
