"""The cells of an .xlsx workbook as text."""

import datetime as dt
import io
import re
import warnings
from typing import Any

import openpyxl

from tmgrid.core.errors import InputError
from tmgrid.core.table_options import TableOptions
from tmgrid.sources.archives import Member
from tmgrid.sources.tables.layout import HEADER_ROWS, MAX_COLUMNS, header_score, no_header, starts_data

MAX_ROWS = 2**20  # Excel's own limit
MAX_CELLS = 20_000_000


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, dt.datetime):  # stored as a fraction of a day, so a millisecond or two off
        return (value + dt.timedelta(milliseconds=500)).isoformat(" ", "seconds")
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format or ""):  # an id shown with leading zeros
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)


def _rows(label: str, sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # the stated size is often wrong
    rows: list[list[str]] = []
    cells = 0
    for row in sheet.iter_rows():
        texts = [_text(cell) for cell in row[: MAX_COLUMNS + 1]]
        cells += len(texts)
        while texts and not texts[-1]:
            texts.pop()
        if len(texts) > MAX_COLUMNS or len(rows) >= MAX_ROWS or cells > MAX_CELLS:
            raise InputError(
                f"{label}: is past the limits of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
            )
        rows.append(texts)
    while rows and not rows[-1]:
        rows.pop()
    return rows


def _sheets(member: Member, wanted: str | None) -> dict[str, list[list[str]]]:
    """The rows of the sheet that is wanted, or else of each visible sheet. Formulas give their saved results."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = openpyxl.load_workbook(io.BytesIO(member.content), read_only=True, data_only=True)
            if wanted is not None and wanted not in book.sheetnames:
                raise InputError(f"{member.label}: has no sheet {wanted!r}, only {', '.join(book.sheetnames)}")
            sheets = [book[wanted]] if wanted else [s for s in book.worksheets if s.sheet_state == "visible"]
            return {sheet.title: _rows(member.label, sheet) for sheet in sheets}
    except InputError:
        raise
    except Exception as error:  # openpyxl lets the errors of every layer through
        raise InputError(f"{member.label}: is not a workbook that can be read ({error})") from error


def read_workbook(member: Member, options: TableOptions) -> tuple[list[str], list[list[str]], int]:
    """The table's header, its rows, all as wide, and the number of rows before them."""
    tables = {}
    for name, rows in _sheets(member, options.sheet).items():
        top = rows[:HEADER_ROWS]
        if options.columns:
            starts = [n for n, row in enumerate(top) if starts_data("", row)]
            if starts:
                tables[name] = 1, options.columns, rows, starts[0]
        elif scores := [header_score(row, options) for row in top]:
            best = scores.index(max(scores))
            tables[name] = scores[best], top[best], rows, best + 1
    most = max((table[0] for table in tables.values()), default=0)
    if not most:
        raise no_header(member.label)
    names = [name for name, table in tables.items() if table[0] == most]
    if len(names) > 1:
        raise InputError(f"{member.label}: the sheets {', '.join(names)} all hold a table; choose one with `sheet`")
    _, header, rows, skipped = tables[names[0]]
    width = max(len(header), *map(len, rows))
    header, *body = (row + [""] * (width - len(row)) for row in [header, *rows[skipped:]])
    return header, body, skipped
