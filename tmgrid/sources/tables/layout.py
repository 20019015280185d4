"""Where a table starts, what its columns are called, and what parts its cells."""

import csv
import io
import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from tmgrid.core.errors import InputError
from tmgrid.core.table_options import TableOptions
from tmgrid.sources.archives import Member
from tmgrid.sources.tables.headers import parse_header

HEADER_ROWS = 100  # the header lies within this many rows
MAX_COLUMNS = 1000
BLANKS = " "
COMMENTS = r"^[#%*]"
_LONGEST_LINE = 20_000  # characters that are searched for a header


class TextLayout(NamedTuple):
    label: str
    header: list[str]
    separator: str
    skipped: int  # lines before the data
    body: bytes  # the data in UTF-8, with plain line ends
    first_row: list[str]


def header_score(cells: Iterable[str], options: TableOptions) -> int:
    return len({parse_header(options.rename.get(cell.strip(), cell)).name for cell in cells} - {""})


def split_line(line: str, separator: str) -> list[str]:
    if separator == BLANKS:  # a unit in brackets belongs to the word before it
        words = re.findall(r'"[^"]*"|[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?|\S+', line.lstrip("#%* \t"))
        return [word.strip('"') for word in words]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _separators(line: str) -> list[str]:
    """Those that may part a line's cells. Runs of tabs only align columns."""
    bare = re.sub(r'"[^"]*"|\([^)]*\)', "x", line)
    found = [separator for separator in "\t;,|" if separator in bare]
    if found == ["\t"] and "\t\t" in bare.strip():
        return [BLANKS]
    return found or ["\t", BLANKS]  # the whole line may be one header


def no_header(label: str) -> InputError:
    return InputError(
        f"{label}: no header names a column that tmgrid knows, such as station, time, lat or ztd. "
        "Name the columns of a table without a header with the option `columns`, or map yours with `rename`"
    )


def _find_start(label: str, lines: Iterable[str], options: TableOptions) -> tuple[list[str], int, str]:
    """The header, the number of lines before the data, and the separator."""
    if options.columns:
        for number, line in enumerate(lines):
            for separator in [*_separators(line), BLANKS]:
                cells = split_line(line, separator)
                if len(cells) >= len(options.columns) and starts_data(line, cells):
                    return options.columns, number, separator
        raise InputError(f"{label}: no row has the {len(options.columns)} values that the option `columns` names")
    best, most, data_began = None, 0, False
    for number, line in enumerate(lines, 1):
        for separator in _separators(line):
            score = header_score(cells := split_line(line, separator), options)
            if score > most:
                best, most, data_began = (cells, number, separator), score, False
            elif best and number > best[1] and not data_began:
                data_began = starts_data(line, cells)
                if score == most and not data_began:  # a title may list the columns too, but the header comes later
                    best = cells, number, separator
    if not best:
        raise no_header(label)
    return best


def starts_data(line: str, cells: list[str]) -> bool:
    return not re.match(COMMENTS, line.strip()) and any(re.fullmatch(r"[-+]?\d[-\d.,/: T]*", c.strip()) for c in cells)


def _plain_text(member: Member, options: TableOptions) -> bytes:
    content = member.content
    try:
        if options.encoding != "utf-8" or not content.isascii():
            content = content.decode(options.encoding).lstrip("\ufeff").encode()
    except UnicodeError as error:
        row = member.head(getattr(error, "start", 0)).count(b"\n") + 1
        raise InputError(
            f"{member.label}, row {row}: is not {options.encoding.upper()} text. Name its encoding, as in "
            "--encoding gb18030 for Chinese Windows, utf-16 for 'Unicode text', or cp1252"
        ) from error
    if b"\0" in content:
        raise InputError(f"{member.label}: holds zero bytes, so it is damaged, not text, or needs --encoding utf-16")
    if not re.search(rb"\S", content):
        raise InputError(f"{member.label}: is empty")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def find_layout(member: Member, options: TableOptions) -> TextLayout:
    content = _plain_text(member, options)
    top = list(islice(io.BytesIO(content), HEADER_ROWS))
    lines = [line.decode()[:_LONGEST_LINE].rstrip("\n") for line in top]
    header, skipped, separator = _find_start(member.label, lines, options)
    data = list(filter(bytes.strip, top[skipped:]))
    while not header[-1].strip() and any(line.count(separator.encode()) + 1 < len(header) for line in data):
        header = header[:-1]
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{member.label}: has {len(header):,} columns; the limit is {MAX_COLUMNS:,}")
    body = content[sum(map(len, top[:skipped])) :]
    first_row = split_line(lines[skipped], separator) if data else []
    return TextLayout(member.label, header, separator, skipped, body, first_row)
