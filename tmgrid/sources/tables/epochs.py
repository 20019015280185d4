"""A guard against a time of day in a column whose header we do not know. Each row would fall at midnight."""

import re

import pandas as pd
import pyarrow.compute as pc

from tmgrid.sources.tables.column import Column

_TIME_WORDS = r"(?i)(?<![a-z])(times?|tod|secs?|seconds?|hours?|hhmm(ss)?|utc?)(?![a-z])"
_CLOCK = r"^(\d{1,6}([.,]0+|[.,][27]?50*)?|\d\d?[:h]\d\d(:\d\d(\.\d+)?)?)$"
_FIGURES = r"^[\d.,:h \x{a0}]*$"  # enough for a column that has a clock's name
_PLACE_AND_TIME = ("station", "lat", "lon", "height", "ellipsoidal_height", "time")
_ROWS = 5000  # that are looked at


def _may_be_clock(column: Column) -> bool:
    cells = column.text[:_ROWS]
    pattern = _FIGURES if re.search(_TIME_WORDS, column.header) else _CLOCK
    fits = pc.all(pc.match_substring_regex(cells, pattern)).as_py()
    return fits and pc.any(pc.match_substring_regex(cells, "[1-9]")).as_py()


def check_time_of_day(table: pd.DataFrame, unread: list[Column]) -> None:
    """Refuse an unread column that has a clock's name beside bare dates, or that tells repeated epochs apart."""
    if not unread:
        return
    epochs = table.head(_ROWS).filter(_PLACE_AND_TIME)
    repeats = epochs.duplicated(keep=False).sum()
    named = [column for column in unread if re.search(_TIME_WORDS, column.header)]
    if repeats > len(epochs) / 2:
        suspects = [
            column
            for column in filter(_may_be_clock, named + unread)
            if epochs.assign(other=column.text[:_ROWS].to_pylist()).duplicated(keep=False).sum() < repeats
        ]
    else:
        only_dates = (epochs["time"] == epochs["time"].dt.normalize()).all()
        suspects = list(filter(_may_be_clock, named)) if only_dates else []
    if suspects:
        raise suspects[0].error(
            None,
            "may hold the time of day, which the rows lack or repeat. Name it hour, minute or second, as with "
            f"--rename '{suspects[0].header}=second', or leave it out with --rename '{suspects[0].header}=-'",
        )
