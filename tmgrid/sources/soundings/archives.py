"""The texts inside plain, gzipped and zipped files, in blocks, so that memory stays small whatever their size."""

import codecs
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from isal import igzip, isal_zlib

from tmgrid.core.errors import DamagedFileError, InputError

BLOCK = 2**22
MAX_UNPACKED = 4 * 10**9  # bytes from one file
MAX_MEMBERS = 200_000
MAX_RATIO = 200  # sounding text packs about 4 to 10 times

_GZIP, _ZIP = b"\x1f\x8b", b"PK"
_UNPACKING_ERRORS = (EOFError, gzip.BadGzipFile, isal_zlib.error, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except (*_UNPACKING_ERRORS, OSError, ValueError, RuntimeError) as error:  # the last: encrypted, or unsupported
        raise DamagedFileError(f"cannot be unpacked ({error})") from None


def _streams(file: IO[bytes], name: str) -> Iterator[tuple[str, Any]]:
    is_zip = file.read(2) == _ZIP
    file.seek(0)
    if not is_zip:
        yield name, file
        return
    with _unpacking(), zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_UNPACKED:
            raise InputError(f"is over the limit of {MAX_MEMBERS:,} files and {MAX_UNPACKED // 10**9} GB unpacked")
        for member in members:
            if not member.filename.endswith("/") and not Path(member.filename).name.startswith("."):
                with archive.open(member) as stream:
                    yield member.filename, stream


def texts(path: Path) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Each text's name and blocks. Errors do not name the file."""
    allowance = min(MAX_UNPACKED, BLOCK + MAX_RATIO * path.stat().st_size)

    def blocks(stream: Any) -> Iterator[bytes]:
        nonlocal allowance
        with _unpacking():
            if stream.peek(2)[:2] == _GZIP:
                stream = igzip.open(stream)
            block = stream.read(BLOCK).removeprefix(codecs.BOM_UTF8)
            while block:
                allowance -= len(block)
                if allowance < 0:
                    raise InputError(
                        f"unpacks past the limit: {MAX_RATIO} times its size, or {MAX_UNPACKED // 10**9} GB"
                    )
                yield block
                block = stream.read(BLOCK)

    if path.stat().st_size > MAX_UNPACKED:
        raise InputError(f"is over the limit of {MAX_UNPACKED // 10**9} GB")
    with path.open("rb") as file:
        for name, stream in _streams(file, f"{path.parent.name}/{path.name}"):
            yield name, blocks(stream)
