"""The texts inside plain, gzipped and zipped files, in blocks: a station's record can unpack to a gigabyte."""

import codecs
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from isal import igzip, isal_zlib

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.sources.archives import MAX_BYTES, MAX_MEMBERS, MAX_RATIO

BLOCK = 2**22
_DAMAGE: tuple[Any, ...] = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile)
_DAMAGE += (lzma.LZMAError, zlib.error, isal_zlib.error)
_LIMIT = f"the limit, which is {MAX_BYTES // 10**9} GB unpacked, {MAX_RATIO} times its size and {MAX_MEMBERS:,} files"


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise DamagedFileError(f"cannot be unpacked; it may be cut short ({error})") from None


def _streams(file: IO[bytes], name: str) -> Iterator[tuple[str, Any]]:
    is_zip = file.read(4) in (b"PK\3\4", b"PK\5\6")
    file.seek(0)
    if not is_zip:
        yield name, file
        return
    with _unpacking(), zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_BYTES:
            raise InputError(f"is past {_LIMIT}")
        for member in members:
            if not member.filename.endswith("/") and not Path(member.filename).name.startswith("."):
                with archive.open(member) as stream:
                    yield member.filename, stream


def read_ahead(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Unpacks each block while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, b"")
        while block := coming.result():
            coming = pool.submit(next, blocks, b"")
            yield block


def texts(path: Path) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Each text's name and blocks. Errors do not name the file."""
    size = path.stat().st_size
    allowance = min(MAX_BYTES, BLOCK + MAX_RATIO * size)
    if size > MAX_BYTES:
        raise InputError(f"is past {_LIMIT}")

    def blocks(stream: Any) -> Iterator[bytes]:
        nonlocal allowance
        with _unpacking():
            if stream.peek(2)[:2] == b"\x1f\x8b":
                stream = igzip.open(stream)
            block = stream.read(BLOCK).removeprefix(codecs.BOM_UTF8)
            while block:
                allowance -= len(block)
                if allowance < 0:
                    raise InputError(f"is past {_LIMIT}")
                yield block
                block = stream.read(BLOCK)

    with path.open("rb") as file:
        for name, stream in _streams(file, f"{path.parent.name}/{path.name}"):
            yield name, blocks(stream)
