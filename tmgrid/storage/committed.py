"""Reading a product without its lock, while a build may be committing or may have been killed doing so.

A commit counts from the moment that it is decided, so a file that still waits in its folder stands for the one that
it will replace. A read that straddles that moment fails its checksums, and is repeated.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from zarr.storage import LocalStore

from tmgrid.core.errors import DamagedProductError, TmgridError, TryLaterError

Result = TypeVar("Result")

DECIDED = ".work/commit"
_ATTEMPTS = 20
_BLOSC_LENGTH = slice(12, 16)  # where a chunk's header says how long it is


def committed_path(folder: Path, name: str) -> Path:
    """Where a file of a grid's folder, or of the stations', lies just now."""
    waiting = folder.parent / DECIDED / folder.name / name
    return waiting if waiting.exists() else folder / name


def committed_bytes(folder: Path, name: str) -> bytes | None:
    for path in (committed_path(folder, name), folder / name):  # it may move at any moment
        with suppress(FileNotFoundError):
            return path.read_bytes()
    return None


class CommittedStore(LocalStore):
    """The files of a `tm.zarr`, for zarr to read."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:  # type: ignore[override]
        content = committed_bytes(self.root.parent, f"{self.root.name}/{key}")
        if content is None:
            return None
        is_chunk = key.rpartition("/")[2][:1].isdigit()
        if is_chunk and int.from_bytes(content[_BLOSC_LENGTH], "little") != len(content):
            raise ValueError(f"{key} is cut short or overwritten")  # Blosc would read on past its end
        return prototype.buffer.from_bytes(content)


@contextmanager
def damage_named(what: str) -> Iterator[None]:
    """Libraries raise almost anything on corrupt bytes. A fault of the system, such as a permission, is no damage."""
    try:
        yield
    except (TmgridError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno and not isinstance(error, FileNotFoundError):
            raise
        raise DamagedProductError(f"{what} is damaged ({error})") from error


def product_stamp(directory: Path) -> list[tuple[int, int]]:
    """Changes with every commit, and whenever a store is laid out anew."""
    stamps = []
    for path in (directory / DECIDED, *directory.glob("*/.records"), *directory.glob("*/*.zarr")):
        with suppress(FileNotFoundError):
            stat = path.stat()
            stamps.append((stat.st_ino, stat.st_mtime_ns))
    return stamps


def read_consistently(directory: Path, read: Callable[[], Result]) -> Result:
    """The result of a function that opens and reads a product. Only a product at rest is called damaged."""
    for _ in range(_ATTEMPTS):
        before = product_stamp(directory)
        try:
            return read()
        except DamagedProductError:
            if product_stamp(directory) == before:
                raise
        time.sleep(0.05)
    raise TryLaterError(f"{directory}: a build keeps changing the days that are being read")
