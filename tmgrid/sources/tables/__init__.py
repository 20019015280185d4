"""The one reader of tables that people type or save: stations, delays, pairs and training rows."""

from tmgrid.core.table_options import TableOptions
from tmgrid.sources.tables.reader import TableSource, read_table, with_height
from tmgrid.sources.tables.stations import read_stations

__all__ = ["TableOptions", "TableSource", "read_stations", "read_table", "with_height"]
