"""A file's columns. Arrow parses regular files; the csv module takes the ragged ones."""

import csv
import io
import re
from functools import cache
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tmgrid.core.errors import InputError
from tmgrid.core.table_options import TableOptions
from tmgrid.sources.archives import Member
from tmgrid.sources.tables import bernese_coordinates
from tmgrid.sources.tables.column import Column, mask
from tmgrid.sources.tables.dates import ISO_STAMP
from tmgrid.sources.tables.headers import is_note, parse_header
from tmgrid.sources.tables.layout import BLANKS, COMMENTS, TextLayout, find_layout, split_line
from tmgrid.sources.tables.units import quantity

_TEXT, _NUMBER, _TIME = pa.string(), pa.float64(), pa.timestamp("ms")
_ROW = pa.list_(_TEXT)
_BLOCK = 2**19  # bytes that one core parses


def _is_number(word: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", word))


def _with_free_last_cell(rows: list[list[str]], names: list[str]) -> list[list[str]]:
    """A last column of remarks may be absent or hold spaces, if text among the last columns shows no cell shifted."""
    width = len(names)
    unread = list(takewhile(lambda n: not names[n] or (n == width - 1 and names[n] == "station"), range(width)[::-1]))
    kinds = [{_is_number(row[n]) for row in rows if len(row) > n} for n in unread]
    if {False} not in kinds or any(len(kind) > 1 for kind in kinds[1:]):
        return rows
    return [[*row[: width - 1], " ".join(row[width - 1 :])] if len(row) >= width - 1 else row for row in rows]


def _blank_separated(body: bytes, header: list[str], options: TableOptions) -> pa.ListArray:
    if b'"' in body:
        return pa.array([split_line(line, BLANKS) for line in body.decode().split("\n")], _ROW)
    lines = pc.utf8_trim_whitespace(pc.split_pattern(pa.array([body], pa.binary()).cast(pa.string()), "\n").flatten())
    lines = pc.if_else(pc.match_substring_regex(lines, COMMENTS), "", lines)
    rows = pc.ascii_split_whitespace(lines)
    if pc.max(rows.value_lengths()).as_py() > len(header):  # a date and its time of day may share a header
        lines = pc.replace_substring_regex(lines, r"(\d[-/.]\d+[-/.]\d+) (\d\d?:\d\d)", r"\1T\2")
        rows = pc.ascii_split_whitespace(lines)
    if np.isin(rows.value_lengths(), [1, len(header)]).all():  # a blank line is one empty word
        return rows
    names = [parse_header(options.rename.get(cell, cell)).name for cell in header]
    return pa.array(_with_free_last_cell(rows.to_pylist(), names), _ROW)


def _columns_of_rows(label: str, rows: pa.ListArray, width: int, skipped: int) -> list[pa.ChunkedArray]:
    """Rows of any length as columns. Only blank rows and comments may be short, and only empty cells spare."""
    cells, offsets = pc.utf8_trim_whitespace(rows.flatten()), rows.offsets.to_numpy()
    starts, lengths = offsets[:-1], np.diff(offsets)
    filled = np.concatenate([[0], np.cumsum(mask(pc.not_equal(cells, "")))])
    cells = pa.concat_arrays([cells, pa.array([""])])
    comment = mask(pc.starts_with(cells.take(starts), "#")) & (lengths != width)
    used = (filled[offsets[1:]] > filled[starts]) & ~comment
    ragged = used & ((lengths < width) | (filled[offsets[1:]] > filled[starts + np.minimum(lengths, width)]))
    if ragged.any():
        row = int(np.argmax(ragged))
        raise InputError(f"{label}, row {skipped + row + 1}: has {lengths[row]} cells, but the header has {width}")
    return [pa.chunked_array([cells.take(np.where(used, starts + n, len(cells) - 1))]) for n in range(width)]


def _regular_columns(layout: TextLayout, kinds: list[pa.DataType]) -> list[pa.ChunkedArray] | None:
    """None unless each line is a row of the header's width, whose cells are of these kinds."""
    body, types = layout.body, {str(n): kind for n, kind in enumerate(kinds)}
    quoted = b'"' in body
    if quoted and body.count(b'"') % 2:  # Arrow would close the last one
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=list(types), block_size=_BLOCK),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=["", "NA"], check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    # Arrow misreads a space before a quote, and may lose a row to a line break within quotes.
    if quoted and (b' "' in body or body.count(b"\n", 0, -1) + 1 != len(table)):
        return None
    return [pc.utf8_trim_whitespace(cells) if cells.type == _TEXT else cells for cells in table.columns]


def _text_cells(layout: TextLayout, options: TableOptions) -> list[pa.ChunkedArray]:
    label, width, separator = layout.label, len(layout.header), layout.separator
    if separator == BLANKS:
        return _columns_of_rows(label, _blank_separated(layout.body, layout.header, options), width, layout.skipped)
    if columns := _regular_columns(layout, [_TEXT] * width):
        return columns
    reader = csv.reader(io.StringIO(layout.body.decode()), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = pa.array(reader, _ROW)
    except csv.Error as error:
        raise InputError(
            f"{label}, row {layout.skipped + reader.line_num}: a quote is not closed, or a cell is too long"
        ) from error
    return _columns_of_rows(label, rows, width, layout.skipped)


def _likely_kind(header: str, first_cell: str) -> pa.DataType:
    name = parse_header(header).name
    if name in ("time", "date") and re.fullmatch(ISO_STAMP, first_cell):
        return _TIME
    return _NUMBER if quantity(name) and re.fullmatch(r"[-+\d.eE]*|NA|NaN|nan", first_cell.strip()) else _TEXT


def _clean_columns(layout: TextLayout, options: TableOptions) -> list[Column] | None:
    """Most tables need no tidying. Arrow converts their cells as it parses them, which saves a sixth of `pwv`."""
    headers = [options.rename.get(header.strip(), header.strip()) for header in layout.header]
    kinds = list(map(_likely_kind, headers, layout.first_row))
    if layout.separator == BLANKS or len(kinds) < len(headers) or set(kinds) == {_TEXT}:
        return None
    parsed = _regular_columns(layout, kinds) or []
    if all(cells.type == _TEXT or cells.null_count for cells in parsed):  # or a full column rules out blank rows
        return None
    rows, texts = np.arange(len(parsed[0])) + layout.skipped + 1, cache(lambda: _text_cells(layout, options))

    def column(n: int) -> Column:
        if kinds[n] == _TEXT:
            return Column.of_text(layout.label, headers[n], rows, parsed[n])
        values = {"numbers" if kinds[n] == _NUMBER else "times": parsed[n].to_numpy()}
        return Column(layout.label, headers[n], rows, lambda: texts()[n], **values)

    return [column(n) for n, header in enumerate(headers) if header != "-"]


def _without_units_row(columns: list[Column]) -> list[Column]:
    """Move a first row that holds units or dashes, and no value, into the headers."""
    known = {column: name for column in columns if (name := parse_header(column.header).name)}
    cells = {column: column.text[0].as_py() for column in columns}
    bare = {column: cells[column].strip("()[] ") for column in known}
    notes = {column: f" ({note})" for column, note in bare.items() if is_note(known[column], note)}
    has_value = any(re.match(r"[-+]?\.?\d", cells[column]) for column in known)
    if (has_value or not notes) and any(cell.strip("-") for cell in cells.values()):
        return columns
    return [Column.of_text(c.label, c.header + notes.get(c, ""), c.rows[1:], c.text[1:]) for c in columns]


def _tidied(
    label: str, headers: list[str], texts: list[pa.ChunkedArray], skipped: int, options: TableOptions
) -> list[Column]:
    """The text under each header, without blank rows, repeats of the header and a row of units."""
    headers = [header.strip() for header in headers]
    blank, repeat = pc.equal(texts[0], ""), pc.equal(texts[0], headers[0])
    if len(texts) > 1:
        blank = pc.or_(blank, pc.starts_with(texts[0], "#"))
    for header, text in zip(headers[1:], texts[1:]):
        if pc.any(pc.or_(blank, repeat)).as_py():
            blank, repeat = pc.and_(blank, pc.equal(text, "")), pc.and_(repeat, pc.equal(text, header))
    keep = ~mask(pc.or_(blank, repeat))
    rows = np.flatnonzero(keep) + skipped + 1
    columns = [
        Column.of_text(label, options.rename.get(header, header), rows, text if keep.all() else text.filter(keep))
        for header, text in zip(headers, texts)
        if options.rename.get(header, header) != "-"
    ]
    return _without_units_row(columns) if len(rows) else []


def _listed(label: str, header: list[str], rows: list[list[str]], skipped: int, options: TableOptions) -> list[Column]:
    return _tidied(label, header, _columns_of_rows(label, pa.array(rows, _ROW), len(header), skipped), skipped, options)


def read_columns(member: Member, options: TableOptions) -> list[Column]:
    if member.head(4) == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{member.label}: is an old or password-protected workbook; save it as .xlsx or CSV")
    if member.is_workbook:
        from tmgrid.sources.tables.workbook import read_workbook  # openpyxl would add a tenth to every command

        columns = _listed(member.label, *read_workbook(member, options), options)
    elif bernese_coordinates.recognises(member):
        columns = _listed(member.label, *bernese_coordinates.read_coordinates(member), options)
    else:
        layout = find_layout(member, options)
        clean = _clean_columns(layout, options)
        columns = clean or _tidied(member.label, layout.header, _text_cells(layout, options), layout.skipped, options)
    if not columns or not len(columns[0].rows):
        raise InputError(f"{member.label}: has a header but no rows")
    return [column for column in columns if column.header or pc.any(pc.not_equal(column.text, "")).as_py()]
