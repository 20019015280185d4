"""Files that appear whole or not at all."""

import ctypes
import errno
import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from isal.isal_zlib import crc32

_SEAL = b'{"seal": "%08x", "content": '
_SEAL_LENGTH = len(_SEAL % 0)


def flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV or source.is_dir():
            raise
        with atomic_path(target) as partial:  # a link has led to another file system
            shutil.copyfile(source, partial)
        source.unlink()


@contextmanager
def atomic_path(target: Path, scratch: Path | None = None) -> Iterator[Path]:
    """A path to write, which then replaces `target`. A program that has the old file open keeps reading it.

    It lies beside the target or, so that a killed build leaves no litter, in `scratch` on the same file system.
    """
    folder = scratch or target.parent
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".{uuid.uuid4().hex}{target.suffix}"
    try:
        yield partial
        flush_to_disk(partial)
        move(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def write_files(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Write into a folder that nobody reads yet. Whatever publishes it calls `flush_folder` first."""
    made = set()
    for name, content in files:
        if (parent := (path := folder / name).parent) not in made:
            parent.mkdir(parents=True, exist_ok=True)
            made.add(parent)
        path.write_bytes(content)


def files_under(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


def flush_folder(folder: Path) -> None:
    """Many files at a time, which lets the file system join their waits for the disk."""
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(flush_to_disk, files_under(folder)))


def _exchange(one: Path, other: Path) -> bool:
    """Swap two paths in one step, where the system can."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    at_working_directory, exchange = -100, 2
    return swap is not None and not swap(at_working_directory, bytes(one), at_working_directory, bytes(other), exchange)


def _set_aside(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.old")


def replace_folder(source: Path, target: Path) -> None:
    """Put a folder in another's place. The old one, if any, ends at `source`."""
    flush_folder(source)
    if not target.exists():
        move(source, target)
    elif not _exchange(source, target):
        target.rename(_set_aside(target))
        source.rename(target)
        _set_aside(target).rename(source)


def undo_replacements(parent: Path) -> None:
    """Mend any `replace_folder` in a folder that was killed halfway, also where its links lead."""
    linked = [_set_aside(link.resolve()) for link in parent.glob("*") if link.is_symlink()]
    for old in (*parent.glob(".*.zarr.old"), *filter(Path.exists, linked)):
        target = old.with_name(old.name[1:].removesuffix(".old"))
        if target.exists():
            shutil.rmtree(old)
        else:
            old.rename(target)


def holds(path: Path, content: bytes) -> bool:
    return path.exists() and path.read_bytes() == content


def write_if_changed(target: Path, content: bytes, scratch: Path | None = None) -> None:
    if not holds(target, content):
        with atomic_path(target, scratch) as partial:
            partial.write_bytes(content)


def sealed_json(content: Any) -> bytes:
    """JSON that starts with its own checksum, since a changed digit would otherwise still parse."""
    body = json.dumps(content, sort_keys=True).encode() + b"}"
    return _SEAL % crc32(body) + body


def parse_json(text: bytes | None) -> dict[str, Any]:
    """The content of JSON, sealed or not. Nothing if it is absent or damaged."""
    try:
        parsed = json.loads(text or b"{}")
    except ValueError:
        return {}
    if not (text and isinstance(parsed, dict)):
        return {}
    if "seal" in parsed or "content" in parsed:
        return parsed["content"] if text[:_SEAL_LENGTH] == _SEAL % crc32(text[_SEAL_LENGTH:]) else {}
    return parsed


def write_json(target: Path, content: Any, scratch: Path | None = None) -> None:
    write_if_changed(target, sealed_json(content), scratch)


def read_json(path: Path) -> dict[str, Any]:
    """A file that tmgrid wrote. One that is damaged counts as not yet written, and so is made again."""
    return parse_json(path.read_bytes()) if path.exists() else {}


def file_checksum(path: Path) -> str:
    """Its size and its CRC."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            checksum = crc32(block, checksum)
        return f"{file.tell()}:{checksum:08x}"


def is_intact(path: Path, checksum: str, *, read: bool = True) -> bool:
    """Without `read`, only its size is compared."""
    try:
        return file_checksum(path) == checksum if read else checksum.startswith(f"{path.stat().st_size}:")
    except FileNotFoundError:
        return False


def file_stamp(path: Path) -> str:
    """Changes whenever the file, or anything in the folder, does."""
    stats = [entry.stat() for entry in (path.rglob("*") if path.is_dir() else [path])]
    size = sum(stat.st_size for stat in stats)
    return f"{size} {max((s.st_mtime_ns for s in stats), default=0)} {max((s.st_ctime_ns for s in stats), default=0)}"
