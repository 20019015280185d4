"""A file's columns. Arrow parses regular files; the csv module takes the ragged ones."""

import csv
import io
import re
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tmgrid.core.errors import InputError
from tmgrid.core.table_options import TableOptions
from tmgrid.sources.archives import Member
from tmgrid.sources.tables.column import Column, as_array, mask, raw_bytes
from tmgrid.sources.tables.dates import ISO_STAMP
from tmgrid.sources.tables.headers import is_note, parse_header
from tmgrid.sources.tables.layout import BLANKS, COMMENTS, TextLayout, find_layout, split_line
from tmgrid.sources.tables.units import quantity

_TEXT, _NUMBER, _TIME = pa.string(), pa.float64(), pa.timestamp("ms")
_BLOCK = 2**19  # bytes that one core parses, within its cache


def _split_blanks(lines: pa.Array) -> pa.ListArray:
    return pc.ascii_split_whitespace(pc.utf8_trim_whitespace(lines))


def _blank_separated(body: bytes, width: int) -> pa.ListArray:
    if b'"' in body:
        return pa.array([split_line(line, BLANKS) for line in body.decode().split("\n")], pa.list_(pa.string()))
    lines = pc.utf8_trim_whitespace(pc.split_pattern(pa.array([body], pa.binary()).cast(pa.string()), "\n").flatten())
    lines = pc.if_else(pc.match_substring_regex(lines, COMMENTS), "", lines)
    rows = _split_blanks(lines)
    if pc.max(pc.list_value_length(rows)).as_py() > width:  # a date and its time of day may share a header
        rows = _split_blanks(pc.replace_substring_regex(lines, r"(\d[-/.]\d+[-/.]\d+) (\d\d?:\d\d)", r"\1T\2"))
    return rows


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


def _has_quote(body: np.ndarray) -> bool:
    """Most tables have none, which a search shows several times as fast as a count."""
    blocks = (body[n : n + 8 * _BLOCK] for n in range(0, len(body), 8 * _BLOCK))
    return any(np.strings.find(block.view(f"S{len(block)}"), b'"')[0] >= 0 for block in blocks)


def _count(body: np.ndarray, character: str) -> int:
    """Several times as quick as `bytes.count`."""
    return sum(int(np.count_nonzero(body[n : n + _BLOCK] == ord(character))) for n in range(0, len(body), _BLOCK))


def _quotes_were_plain(body: np.ndarray, table: pa.Table) -> bool:
    """Arrow misreads a space before a quote. A line break within quotes costs a row, or stays in a cell."""
    for text in (cells for cells in table.columns if cells.type == _TEXT):
        doubtful = any(part.min(initial=127) < ord(" ") or ord('"') in part for part in raw_bytes(text))
        if doubtful and pc.any(pc.match_substring_regex(text, r'^ +"|[\r\n]')).as_py():
            return False
    return _count(body[:-1], "\n") + 1 == len(table)


def _single_blanks(text: bytes) -> np.ndarray:
    """With one space between the words of a line, and none around them."""
    characters = np.frombuffer(text.replace(b"\t", b" ") + b"\n" * (not text.endswith(b"\n")), np.uint8)
    needed = characters != ord(" ")
    needed[1:] |= characters[:-1] > ord(" ")
    bits = [None, pa.py_buffer(np.packbits(needed, bitorder="little"))]  # Arrow filters twice as fast as NumPy
    kept = pa.array(characters).filter(pa.Array.from_buffers(pa.bool_(), len(needed), bits)).to_numpy()
    trailing = np.flatnonzero((kept[:-1] == ord(" ")) & (kept[1:] == ord("\n")))
    return np.delete(kept, trailing) if len(trailing) else kept


def _regular_columns(layout: TextLayout, kinds: list[pa.DataType]) -> list[pa.ChunkedArray] | None:
    """None unless each line is a row of the header's width, whose cells are of these kinds."""
    body, types = layout.body, {str(n): kind for n, kind in enumerate(kinds)}
    if layout.separator == BLANKS:
        text = layout.body_text()
        if any(mark in text for mark in b'"#%*'):
            return None
        body = _single_blanks(text)
    if (quoted := _has_quote(body)) and _count(body, '"') % 2:  # Arrow would close the last one
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=list(types), block_size=_BLOCK, use_threads=len(body) > _BLOCK),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=["", "NA"], check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return table.columns if not quoted or _quotes_were_plain(body, table) else None


def _text_cells(layout: TextLayout) -> list[pa.ChunkedArray]:
    label, width, separator = layout.label, len(layout.header), layout.separator
    if columns := _regular_columns(layout, [_TEXT] * width):
        return columns
    if separator == BLANKS:
        return _columns_of_rows(label, _blank_separated(layout.body_text(), width), width, layout.skipped)
    lines = io.StringIO(layout.body_text().decode())
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = pa.array(reader, pa.list_(_TEXT))
    except csv.Error as error:
        raise InputError(
            f"{label}, row {layout.skipped + reader.line_num}: a quote is not closed, or a cell is too long"
        ) from error
    return _columns_of_rows(label, rows, width, layout.skipped)


def _may_be_padded(cells: pa.Array, characters: np.ndarray) -> bool:
    """The bytes on both sides of each boundary between cells show it far sooner than trimming does."""
    if characters.min(initial=127) > ord(" "):
        return False
    bounds = np.frombuffer(cells.buffers()[1], np.int32)[cells.offset : cells.offset + len(cells) + 1]
    return any(characters.take(bounds - before, mode="clip").min() <= ord(" ") for before in (0, 1))


def _trimmed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(text) if any(map(_may_be_padded, text.chunks, raw_bytes(text))) else text


def _likely_kind(header: str, first_cell: str) -> pa.DataType:
    name = parse_header(header).name
    if name in ("time", "date") and re.fullmatch(ISO_STAMP, first_cell):
        return _TIME
    return _NUMBER if quantity(name) and re.fullmatch(r"[-+\d.eE]*|NA|NaN|nan", first_cell.strip()) else _TEXT


def _clean_columns(layout: TextLayout, options: TableOptions) -> list[Column] | None:
    """Most tables need no tidying, and Arrow converts their cells as it parses them. None for the others."""
    headers = [options.rename.get(header.strip(), header.strip()) for header in layout.header]
    kinds = list(map(_likely_kind, headers, layout.first_row))
    if len(kinds) < len(headers) or set(kinds) == {_TEXT}:
        return None
    parsed = _regular_columns(layout, kinds) or []
    if all(cells.type == _TEXT or cells.null_count for cells in parsed):  # or a full column rules out blank rows
        return None
    rows, texts = range(layout.skipped + 1, layout.skipped + 1 + len(parsed[0])), cache(partial(_text_cells, layout))

    def column(n: int) -> Column:
        if kinds[n] == _TEXT:
            return Column(layout.label, headers[n], rows, partial(_trimmed, parsed[n]))
        values: dict[str, Any] = {"numbers" if kinds[n] == _NUMBER else "times": as_array(parsed[n])}
        return Column(layout.label, headers[n], rows, lambda: _trimmed(texts()[n]), **values)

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
    """Trimmed text under each header, without blank rows, repeats of the header and a row of units."""
    headers, texts = [header.strip() for header in headers], list(map(_trimmed, texts))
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
        if header != "-"
    ]
    return _without_units_row(columns) if len(rows) else []


def read_columns(member: Member, options: TableOptions) -> list[Column]:
    if member.head(4) == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{member.label}: is an old or password-protected workbook; save it as .xlsx or CSV")
    if member.is_workbook:
        from tmgrid.sources.tables.workbook import read_workbook

        header, rows, skipped = read_workbook(member, options)
        texts = _columns_of_rows(member.label, pa.array(rows, pa.list_(_TEXT)), len(header), skipped)
        columns = _tidied(member.label, header, texts, skipped, options)
    else:
        layout = find_layout(member, options)
        clean = _clean_columns(layout, options)
        columns = clean or _tidied(member.label, layout.header, _text_cells(layout), layout.skipped, options)
    if not columns or not len(columns[0].rows):
        raise InputError(f"{member.label}: has a header but no rows")
    return [column for column in columns if column.header or pc.any(pc.not_equal(column.text, "")).as_py()]
