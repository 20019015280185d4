"""The files inside a path that may be compressed or a ZIP archive, within a limit on their size."""

import bz2
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import ncompress
from isal import igzip, isal_zlib

from tmgrid.core.errors import DamagedFileError, InputError

MAX_BYTES = 2 * 10**9  # of a file, and of all that an archive unpacks to
MAX_RATIO = 200  # tables and GNSS files shrink 4 to 30 times
MAX_MEMBERS = 100_000
_ALWAYS_ALLOWED = 50 * 10**6
_MAX_DEPTH = 3
_STREAMS: dict[bytes, Callable[[IO[bytes]], Any]] = {b"\x1f\x8b": igzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_DAMAGE: tuple[Any, ...] = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
    isal_zlib.error,
)


class Member(NamedTuple):
    label: str  # for messages
    name: str  # the file's own name, without a suffix of compression
    content: bytes


def _allowance(packed: int) -> int:
    return min(MAX_BYTES, max(_ALWAYS_ALLOWED, MAX_RATIO * packed))


class _Budget:
    def __init__(self, path: Path, size: int) -> None:
        self.path, self.left = path, _allowance(size)

    def spend(self, size: int, *, too_dense: bool = False) -> None:
        self.left -= size
        if self.left < 0 or too_dense:
            raise InputError(
                f"{self.path}: unpacks to more than the limit, which is {MAX_BYTES // 10**9} GB "
                f"and {MAX_RATIO} times the file's own size"
            )


class _Sink(io.BytesIO):
    """Takes what `source` unpacks to, and stops as soon as the part read so far has grown too much."""

    def __init__(self, source: io.BytesIO, budget: _Budget) -> None:
        super().__init__()
        self.source, self.budget = source, budget

    def write(self, data: Any) -> int:
        self.budget.spend(len(data), too_dense=self.tell() > _allowance(self.source.tell()))
        return super().write(data)

    def drain(self, stream: IO[bytes]) -> None:
        with stream:
            while block := stream.read(2**18):
                self.write(block)


def _unzip(member: Member, budget: _Budget, depth: int) -> Iterator[Member]:
    with zipfile.ZipFile(io.BytesIO(member.content)) as archive:
        entries = archive.infolist()
        if len(entries) > MAX_MEMBERS:
            raise InputError(f"{member.label}: holds {len(entries):,} files; the limit is {MAX_MEMBERS:,}")
        budget.spend(sum(entry.file_size for entry in entries))
        if "[Content_Types].xml" in archive.namelist():  # a workbook
            yield member
            return
        for entry in sorted(entries, key=lambda entry: entry.filename):
            name = PurePosixPath(entry.filename).name
            if name and not entry.is_dir() and not name.startswith("."):  # macOS adds ._ files
                with archive.open(entry) as stream:
                    content = stream.read(entry.file_size + 1)
                yield from _unpack(Member(f"{member.label}: {entry.filename}", name, content), budget, depth + 1)


def _unpack(member: Member, budget: _Budget, depth: int) -> Iterator[Member]:
    if depth > _MAX_DEPTH:
        raise InputError(f"{member.label}: archives are nested more than {_MAX_DEPTH} deep")
    opener = next((opener for magic, opener in _STREAMS.items() if member.content.startswith(magic)), None)
    sink = _Sink(io.BytesIO(member.content), budget)
    try:
        if member.content.startswith(b"PK\x03\x04"):
            yield from _unzip(member, budget, depth)
            return
        if opener:
            sink.drain(opener(sink.source))
        elif member.content.startswith(b"\x1f\x9d"):
            ncompress.decompress(sink.source, sink)
        else:
            yield member
            return
    except _DAMAGE as error:
        raise DamagedFileError(f"{member.label}: cannot be unpacked; it may be cut short ({error})") from error
    name = re.sub(r"(?i)\.(gz|bz2|xz|z)$", "", member.name)
    yield from _unpack(Member(member.label, name, sink.getvalue()), budget, depth + 1)


def members(path: str | Path) -> Iterator[Member]:
    """The file itself, unpacked, or each file of an archive in order of name."""
    path = Path(path)
    try:
        size = path.stat().st_size
        if size > MAX_BYTES:
            raise InputError(f"{path}: is {size / 10**9:.1f} GB; the limit is {MAX_BYTES // 10**9} GB, so split it")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    empty = True
    for member in _unpack(Member(str(path), path.name, content), _Budget(path, size), 0):
        empty = False
        yield member
    if empty:
        raise InputError(f"{path}: the archive holds no file")
