"""Tables of stations, in which every row must have a whole position."""

import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions
from tmgrid.sources.tables.reader import TableSource, read_numbered


def read_stations(source: TableSource, options: TableOptions = DEFAULT_OPTIONS) -> pd.DataFrame:
    """Read a table of stations, each of which must have one whole position.

    Parameters
    ----------
    source, options
        As for `read_table`.

    Returns
    -------
    pandas.DataFrame
        `station`, `lat` and `lon` in degrees, `height` in metres above the geoid, then the table's other columns.

    Examples
    --------
    >>> read_stations(pd.DataFrame({"站名": ["Wuhan"], "纬度": ["30°30′N"], "经度": [114.4], "海拔": [40]}))
      station   lat    lon  height
    0   Wuhan  30.5  114.4    40.0
    """
    position = ["station", "lat", "lon", "height"]
    label, table = read_numbered(source, position, options)
    return _one_row_each(label, _whole_rows(label, table, position), position)


def _whole_rows(label: str, table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The table with these columns first, none of which may have a gap."""
    for name in names:
        if (absent := table[table[name].isna()]).size:
            raise InputError(f"{label}, row {absent.index[0]}: station {absent['station'].iloc[0]} has no {name}")
    return table[names + [name for name in table if name not in names]]


def _one_row_each(label: str, table: pd.DataFrame, position: list[str]) -> pd.DataFrame:
    table = table.drop_duplicates(position)
    if (again := table[table["station"].duplicated()]).size:
        raise InputError(f"{label}, row {again.index[0]}: station {again['station'].iloc[0]} has a second position")
    return table.reset_index(drop=True)


def read_places(source: TableSource, options: TableOptions) -> pd.DataFrame:
    """As `read_stations`, but a table may have no heights at all, and one with `time` keeps every row."""
    position = ["station", "lat", "lon"]
    label, table = read_numbered(source, position, options)
    if "height" in table and table["height"].notna().any():
        position.append("height")
    else:
        table = table.drop(columns=["height", "ellipsoidal_height"], errors="ignore")
    if "time" in table:
        return _whole_rows(label, table, [*position, "time"]).reset_index(drop=True)
    return _one_row_each(label, _whole_rows(label, table, position), position)
