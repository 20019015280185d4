"""A file's cells as text, under its header. Arrow parses regular files; the csv module takes the ragged ones."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tmgrid.core.errors import InputError
from tmgrid.core.table_options import TableOptions
from tmgrid.sources.archives import Member
from tmgrid.sources.tables.headers import is_note, parse_header

HEADER_ROWS = 100  # the header lies within this many rows
MAX_COLUMNS = 1000
_BLANKS = " "
_COMMENTS = r"^[#%*]"


@dataclass
class Column:
    label: str  # the file
    header: str
    text: pa.ChunkedArray
    rows: np.ndarray  # each cell's row in the file, counted from 1

    def error(self, where: np.ndarray | None, cause: str) -> InputError:
        """An error at the first cell of a mask, or about the whole column."""
        if where is None:
            return InputError(f"{self.label}, column {self.header!r}: {cause}")
        first = int(np.argmax(where))
        cell = self.text[first].as_py()
        shown = repr(cell[:60]) if cell else "an empty cell"
        return InputError(f"{self.label}, row {self.rows[first]}, column {self.header!r}: {shown} {cause}")

    def distinct(self) -> tuple["Column", np.ndarray]:
        """Each spelling once, at its first row, and every cell's index among them."""
        coded = self.text.combine_chunks().dictionary_encode()
        index = coded.indices.to_numpy()
        first = np.flatnonzero(np.diff(np.maximum.accumulate(index), prepend=-1))
        return Column(self.label, self.header, pa.chunked_array([coded.dictionary]), self.rows[first]), index


def mask(condition: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return condition.fill_null(False).to_numpy(zero_copy_only=False)


def _header_score(cells: Iterable[str], options: TableOptions) -> int:
    return len({parse_header(options.rename.get(cell.strip(), cell)).name for cell in cells} - {""})


def _split_line(line: str, separator: str) -> list[str]:
    if separator == _BLANKS:  # a unit in brackets belongs to the word before it
        words = re.findall(r'"[^"]*"|[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?|\S+', line.lstrip("#%* \t"))
        return [word.strip('"') for word in words]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _separators(line: str) -> list[str]:
    """Those that may part a line's cells. Runs of tabs only align columns."""
    bare = re.sub(r'"[^"]*"|\([^)]*\)', "x", line)
    found = [separator for separator in "\t;,|" if separator in bare]
    if found == ["\t"] and "\t\t" in bare.strip():
        return [_BLANKS]
    return found or ["\t", _BLANKS]  # the whole line may be one header


def _no_header(label: str) -> InputError:
    return InputError(
        f"{label}: no header names a column that tmgrid knows, such as station, time, lat or ztd. "
        "Name the columns of a table without a header with the option `columns`, or map yours with `rename`"
    )


def _find_start(label: str, lines: list[str], options: TableOptions) -> tuple[list[str], int, str]:
    """The header, the number of lines before the data, and the separator."""
    if options.columns:
        for number, line in enumerate(lines):
            for separator in [*_separators(line), _BLANKS]:
                cells = _split_line(line, separator)
                if len(cells) >= len(options.columns) and _starts_data(line, cells):
                    return options.columns, number, separator
        raise InputError(f"{label}: no row has the {len(options.columns)} values that the option `columns` names")
    splits = [(_split_line(line, s), n + 1, s) for n, line in enumerate(lines) for s in _separators(line)]
    scores = [_header_score(cells, options) for cells, _, _ in splits]
    if not max(scores):
        raise _no_header(label)
    best = splits[scores.index(max(scores))]
    for split, score in zip(splits, scores):  # a title may list the columns too; the header is nearer to the data
        if split[1] > best[1] and _starts_data(lines[split[1] - 1], split[0]):
            break
        if split[1] > best[1] and score == max(scores):
            best = split
    return best


def _starts_data(line: str, cells: list[str]) -> bool:
    return not re.match(_COMMENTS, line.strip()) and any(re.fullmatch(r"[-+]?\d[-\d.,/: T]*", c.strip()) for c in cells)


def split_blanks(lines: pa.Array) -> pa.ListArray:
    return pc.ascii_split_whitespace(pc.utf8_trim_whitespace(lines))


def _blank_separated(body: bytes, width: int) -> pa.ListArray:
    if b'"' in body:
        return pa.array([_split_line(line, _BLANKS) for line in body.decode().split("\n")], pa.list_(pa.string()))
    lines = pc.utf8_trim_whitespace(pc.split_pattern(pa.array([body], pa.binary()).cast(pa.string()), "\n").flatten())
    lines = pc.if_else(pc.match_substring_regex(lines, _COMMENTS), "", lines)
    rows = split_blanks(lines)
    if pc.max(pc.list_value_length(rows)).as_py() > width:  # a date and its time of day may share a header
        rows = split_blanks(pc.replace_substring_regex(lines, r"(\d[-/.]\d+[-/.]\d+) (\d\d?:\d\d)", r"\1T\2"))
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


def _regular_columns(body: bytes, separator: str, width: int) -> list[pa.ChunkedArray] | None:
    """None for what Arrow refuses or would misread: ragged rows, a space before a quote, an unclosed quote."""
    names, quoted = [str(n) for n in range(width)], b'"' in body
    if quoted and (f'{separator} "'.encode() in body or body.count(b'"') % 2):
        return None
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return None
    lines = body.count(b"\n") + (not body.endswith(b"\n")) if quoted else len(columns[0])
    return columns if len(columns[0]) == lines else None


def _delimited(label: str, body: bytes, separator: str, width: int, skipped: int) -> list[pa.ChunkedArray]:
    if columns := _regular_columns(body, separator, width):
        return columns
    reader = csv.reader(io.StringIO(body.decode()), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = pa.array(reader, pa.list_(pa.string()))
    except csv.Error as error:
        raise InputError(
            f"{label}, row {skipped + reader.line_num}: a quote is not closed, or a cell is too long"
        ) from error
    return _columns_of_rows(label, rows, width, skipped)


def _text_cells(member: Member, options: TableOptions) -> tuple[list[str], list[pa.ChunkedArray], int]:
    try:
        content = member.content
        if options.encoding != "utf-8" or not content.isascii():
            content = content.decode(options.encoding).lstrip("\ufeff").encode()
    except UnicodeError as error:
        row = member.content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{member.label}, row {row}: is not {options.encoding.upper()} text. Name its encoding, as in "
            "--encoding gb18030 for Chinese Windows, utf-16 for 'Unicode text', or cp1252"
        ) from error
    if b"\0" in content:
        raise InputError(f"{member.label}: holds zero bytes, so it is damaged, not text, or needs --encoding utf-16")
    if not content or content.isspace():
        raise InputError(f"{member.label}: is empty")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    top = list(islice(io.BytesIO(content), HEADER_ROWS))
    header, skipped, separator = _find_start(
        member.label, [line.decode()[:20_000].rstrip("\n") for line in top], options
    )
    body = content[sum(map(len, top[:skipped])) :]
    while not header[-1].strip() and not _all_as_wide(top[skipped:], separator, len(header)):
        header = header[:-1]
    _check_width(member.label, len(header))
    if separator == _BLANKS:
        return (
            header,
            _columns_of_rows(member.label, _blank_separated(body, len(header)), len(header), skipped),
            skipped,
        )
    return header, _delimited(member.label, body, separator, len(header), skipped), skipped


def _all_as_wide(lines: list[bytes], separator: str, width: int) -> bool:
    return all(line.count(separator.encode()) + 1 >= width for line in lines if line.strip())


def _check_width(label: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{label}: has {width:,} columns; the limit is {MAX_COLUMNS:,}")


def _workbook_cells(member: Member, options: TableOptions) -> tuple[list[str], list[pa.ChunkedArray], int]:
    from tmgrid.sources.tables.workbook import read_sheets

    tables = {}
    for name, rows in read_sheets(member, options.sheet, MAX_COLUMNS).items():
        top = rows[:HEADER_ROWS]
        if options.columns:
            starts = [n for n, row in enumerate(top) if _starts_data("", row)]
            if starts:
                tables[name] = 1, options.columns, rows, starts[0]
        elif scores := [_header_score(row, options) for row in top]:
            best = int(np.argmax(scores))
            tables[name] = scores[best], top[best], rows, best + 1
    most = max((table[0] for table in tables.values()), default=0)
    if not most:
        raise _no_header(member.label)
    names = [name for name, table in tables.items() if table[0] == most]
    if len(names) > 1:
        raise InputError(f"{member.label}: the sheets {', '.join(names)} all hold a table; choose one with `sheet`")
    _, header, rows, skipped = tables[names[0]]
    width = max(len(header), *map(len, rows))
    body = pa.array([row + [""] * (width - len(row)) for row in rows[skipped:]], pa.list_(pa.string()))
    return header + [""] * (width - len(header)), _columns_of_rows(member.label, body, width, skipped), skipped


def _take_units_row(columns: list[Column]) -> None:
    """Move a first row that holds units or dashes, and no value, into the headers."""
    known = [(column, parse_header(column.header).name, column.text[0].as_py()) for column in columns]
    notes = [
        (column, cell.strip("()[] ")) for column, name, cell in known if name and is_note(name, cell.strip("()[] "))
    ]
    has_value = any(re.match(r"[-+]?\.?\d", cell) for _, name, cell in known if name)
    if (notes and not has_value) or all(not cell.strip("-") for _, _, cell in known):
        for column, note in notes:
            column.header += f" ({note})"
        for column in columns:
            column.text, column.rows = column.text[1:], column.rows[1:]


def _trimmed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Most columns hold no blank at all, which their raw bytes show far sooner."""
    raw = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in text.chunks)
    return pc.utf8_trim_whitespace(text) if any(part.min(initial=127) <= ord(" ") for part in raw) else text


def read_columns(member: Member, options: TableOptions) -> list[Column]:
    """Trimmed text under each header, without blank rows and repeats of the header."""
    if member.content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{member.label}: is an old or password-protected workbook; save it as .xlsx or CSV")
    reader = _workbook_cells if member.content.startswith(b"PK\x03\x04") else _text_cells
    headers, texts, skipped = reader(member, options)
    headers, texts = [header.strip() for header in headers], list(map(_trimmed, texts))
    blank = pc.equal(texts[0], "")
    repeat, comment = pc.equal(texts[0], headers[0]), pc.starts_with(texts[0], "#")
    if len(texts) > 1:
        blank = pc.or_(blank, comment)
    for header, text in zip(headers[1:], texts[1:]):
        if pc.any(pc.or_(blank, repeat)).as_py():
            blank, repeat = pc.and_(blank, pc.equal(text, "")), pc.and_(repeat, pc.equal(text, header))
    keep = ~mask(pc.or_(blank, repeat))
    rows = np.flatnonzero(keep) + skipped + 1
    columns = [
        Column(member.label, options.rename.get(header, header), text if keep.all() else text.filter(keep), rows)
        for header, text in zip(headers, texts)
        if header != "-"
    ]
    if len(rows):
        _take_units_row(columns)
    if not columns or not len(columns[0].rows):
        raise InputError(f"{member.label}: has a header but no rows")
    return [column for column in columns if column.header or pc.any(pc.not_equal(column.text, "")).as_py()]
