"""The files inside a path that may be compressed or a ZIP archive, within a limit on their size."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import ncompress

from tmgrid.core.errors import DamagedFileError, InputError

MAX_BYTES = 2 * 10**9  # of a file, and of all that an archive unpacks to
MAX_RATIO = 200  # tables and GNSS files shrink 4 to 30 times
MAX_MEMBERS = 100_000
BLOCK = 2**22
_ALWAYS_ALLOWED = 50 * 10**6
_MAX_DEPTH = 3
_ZIP, _COMPRESS = b"PK\x03\x04", b"\x1f\x9d"
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_PACKED = (_ZIP, _COMPRESS, *_OPENERS)
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, lzma.LZMAError, zlib.error)


class Stream(NamedTuple):
    """A file that is unpacked as it is read. Its blocks last until the next stream is asked for."""

    label: str  # for messages
    name: str  # with its folders, on disk or in the archive, and without a suffix of compression
    blocks: Iterator[bytes]


class Member(NamedTuple):
    label: str  # for messages
    name: str  # the file's own name, without a suffix of compression
    content: bytes

    def head(self, size: int) -> bytes:
        return self.content[:size]

    @property
    def is_workbook(self) -> bool:
        """The only kind of ZIP that stays whole."""
        return self.head(len(_ZIP)) == _ZIP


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


class _Meter:
    """Passes on what `source` unpacks to, and stops as soon as the part read so far has grown too much."""

    def __init__(self, source: IO[bytes], budget: _Budget) -> None:
        self._source, self._budget, self._size = source, budget, 0

    def __call__(self, block: bytes) -> bytes:
        self._budget.spend(len(block), too_dense=self._size > _allowance(self._source.tell()))
        self._size += len(block)
        return block


class _Sink(io.BytesIO):
    """For ncompress, which cannot be read from, but only writes."""

    def __init__(self, meter: _Meter) -> None:
        super().__init__()
        self._meter = meter

    def write(self, block: Any) -> int:
        return super().write(self._meter(block))


@contextmanager
def _damage_reported(label: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise DamagedFileError(f"{label}: cannot be unpacked; it may be cut short ({error})") from error


def _blocks(label: str, file: IO[bytes]) -> Iterator[bytes]:
    with _damage_reported(label):
        yield from iter(partial(file.read, BLOCK), b"")


def _joined(blocks: Iterable[bytes]) -> io.BytesIO:
    """Unlike `bytes.join`, this never holds the content twice."""
    file = io.BytesIO()
    file.writelines(blocks)
    file.seek(0)
    return file


def _inside(stream: Stream, budget: _Budget, depth: int) -> Iterator[Stream]:
    """What came out of an archive, which may be packed in its turn."""
    if depth > _MAX_DEPTH:
        raise InputError(f"{stream.label}: archives are nested more than {_MAX_DEPTH} deep")
    first = next(stream.blocks, b"")
    blocks = chain([first], stream.blocks)
    if first.startswith(_PACKED):
        yield from _unpack(stream.label, stream.name, _joined(blocks), budget, depth)
    else:
        yield stream._replace(blocks=blocks)


def _unzip(label: str, archive: zipfile.ZipFile, budget: _Budget, depth: int) -> Iterator[Stream]:
    for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
        name = PurePosixPath(entry.filename).name
        if name and not entry.is_dir() and not name.startswith("."):  # macOS adds ._ files
            with archive.open(entry) as file:
                inner = f"{label}: {entry.filename}"
                yield from _inside(Stream(inner, entry.filename, _blocks(inner, file)), budget, depth + 1)


def _unpack(label: str, name: str, file: IO[bytes], budget: _Budget, depth: int) -> Iterator[Stream]:
    start, meter = file.read(8), _Meter(file, budget)
    file.seek(0)
    if start.startswith(_ZIP):
        with _damage_reported(label), zipfile.ZipFile(file) as archive:
            if (count := len(archive.infolist())) > MAX_MEMBERS:
                raise InputError(f"{label}: holds {count:,} files; the limit is {MAX_MEMBERS:,}")
            budget.spend(sum(entry.file_size for entry in archive.infolist()))
            if "[Content_Types].xml" not in archive.namelist():  # a workbook stays whole
                yield from _unzip(label, archive, budget, depth)
                return
        file.seek(0)
    if opener := next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None):
        blocks: Iterator[bytes] = map(meter, _blocks(label, opener(file)))
    elif start.startswith(_COMPRESS):
        sink = _Sink(meter)
        with _damage_reported(label):
            ncompress.decompress(file, sink)
        sink.seek(0)
        blocks = _blocks(label, sink)
    else:
        yield Stream(label, name, _blocks(label, file))
        return
    yield from _inside(Stream(label, re.sub(r"(?i)\.(gz|bz2|xz|z)$", "", name), blocks), budget, depth + 1)


def streams(path: str | Path) -> Iterator[Stream]:
    """The file itself, or each file of an archive in order of name, for those too large to hold unpacked."""
    path = Path(path)
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InputError(f"{path}: is {size / 10**9:.1f} GB; the limit is {MAX_BYTES // 10**9} GB, so split it")
        with path.open("rb") as file:
            source = file if file.seekable() else _joined(_blocks(str(path), file))  # a pipe
            yield from _unpack(str(path), path.as_posix(), source, _Budget(path, size), 0)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def members(path: str | Path) -> Iterator[Member]:
    """The file itself, unpacked, or each file of an archive in order of name."""
    empty = True
    for label, name, blocks in streams(path):
        empty = False
        yield Member(label, PurePosixPath(name).name, _joined(blocks).getvalue())
    if empty:
        raise InputError(f"{path}: the archive holds no file")
