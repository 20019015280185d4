"""The download cache, shared by every run on a machine.

Its folder may also hold users' files, so each download has a receipt, and only files with one are ever removed.
A process keeps its unfinished downloads, and marks for the files it is using, in a folder that it holds a lock on.
The lock dies with the process, which lets any other clear that folder away.
"""

import atexit
import hashlib
import math
import os
import shutil
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from tmgrid.core import period
from tmgrid.core.cache_folder import cache_dir
from tmgrid.core.errors import TmgridError
from tmgrid.storage.files import flush_to_disk, move, read_json, write_json

_own_folders: dict[tuple[int, Path], tuple[Path, BaseFileLock]] = {}
_threads = threading.RLock()


def cache_path(name: str) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise TmgridError(f"{name!r} is not a name inside the cache")
    return cache_dir() / name


def records_dir() -> Path:
    """Where the cache and the providers keep their small records."""
    return cache_dir() / ".tmgrid"


def _key(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.relative_to(cache_dir()).as_posix())).hexdigest()[:32]


def _receipt(path: Path) -> Path:
    """Its own modification time is when the file was last used."""
    return records_dir() / "receipts" / _key(path)


@contextmanager
def locked() -> Iterator[Path]:
    """Exclude other threads and processes, briefly. Gives this process's own folder, and may not be nested."""
    runs = records_dir() / "runs"
    runs.mkdir(parents=True, exist_ok=True)
    with _threads, FileLock(records_dir() / "lock"):
        owner = os.getpid(), runs
        if owner not in _own_folders or not _own_folders[owner][0].exists():
            _clear_dead_runs()
            folder = runs / uuid.uuid4().hex
            folder.mkdir()
            alive = FileLock(folder / "lock", thread_local=False)
            alive.acquire()
            _own_folders[owner] = folder, alive
        yield _own_folders[owner][0]


def _clear_dead_runs() -> None:
    own = [folder for folder, _ in _own_folders.values()]
    for folder in (records_dir() / "runs").iterdir():
        if folder not in own:
            with suppress(Timeout, OSError):
                with FileLock(folder / "lock", timeout=0):
                    pass
                shutil.rmtree(folder)


@atexit.register
def _leave() -> None:
    for (pid, _), (folder, alive) in _own_folders.items():
        if pid == os.getpid():
            alive.release()
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def staging(suffix: str = "") -> Iterator[Path]:
    """A path to download to, which is gone afterwards unless it was admitted."""
    with locked() as own:
        partial = own / f"partial-{uuid.uuid4().hex}{suffix}"
    try:
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def admit(partial: Path, path: Path, *, renew: bool = False) -> None:
    """Put a checked download in its place, and hold it.

    Unless it is to `renew` an old copy, one that another run has put there meanwhile stays: that run may be reading it.
    """
    fetched = int(period.now().astype("M8[s]").astype(int))
    os.utime(partial, (fetched, fetched))
    flush_to_disk(partial)
    with locked() as own:
        if is_download(path) and not renew:
            _mark(path, own)
            return
        # The receipt comes first and covers the old file too, so that a kill leaves no download without one.
        sizes = [partial.stat().st_size, *([path.stat().st_size] if is_download(path) else [])]
        (records_dir() / "total").unlink(missing_ok=True)
        write_json(_receipt(path), {"name": path.relative_to(cache_dir()).as_posix(), "sizes": sizes}, own)
        _mark(path, own)
        move(partial, path)


def is_download(path: Path) -> bool:
    """Whether tmgrid put this file there."""
    return path.is_file() and path.stat().st_size in read_json(_receipt(path)).get("sizes", [])


def fetched_at(path: Path) -> np.datetime64:
    return np.datetime64(int(path.stat().st_mtime), "s")


def _mark(path: Path, own: Path) -> None:
    (own / f"using-{_key(path)}").touch()
    with suppress(FileNotFoundError):
        os.utime(_receipt(path))


def hold(path: Path) -> bool:
    """Whether the file is there. If so, it is safe from eviction until it is released or this process ends."""
    if path.is_file():
        with suppress(OSError), locked() as own:  # a read-only cache serves what it has
            _mark(path, own)
    return path.is_file()


def release(path: Path) -> None:
    with suppress(OSError), locked() as own:
        (own / f"using-{_key(path)}").unlink(missing_ok=True)


def _keys_in_use() -> set[str]:
    _clear_dead_runs()
    return {mark.name.removeprefix("using-") for mark in records_dir().glob("runs/*/using-*")}


def _remove(path: Path) -> None:
    if is_download(path):
        path.unlink()
    _receipt(path).unlink(missing_ok=True)


def discard(paths: list[Path]) -> None:
    """Remove downloads that better ones have replaced, unless a run is using them."""
    with locked():
        in_use = _keys_in_use()
        for path in paths:
            if _key(path) not in in_use:
                _remove(path)


def trim(max_size: int) -> None:
    """Remove the downloads that have gone unused longest, until the rest fit or are all in use."""
    if not os.access(records_dir() / "runs", os.W_OK):  # never used, or read-only
        return
    with locked() as own:
        in_use, known_total = _keys_in_use(), records_dir() / "total"  # kept until the next download
        if read_json(known_total).get("bytes", math.inf) <= max_size:
            return
        receipts = sorted(records_dir().glob("receipts/*"), key=lambda receipt: receipt.stat().st_mtime_ns)
        contents = [read_json(receipt) for receipt in receipts]
        total = sum(content["sizes"][0] for content in contents)
        for receipt, content in zip(receipts, contents):
            if total > max_size and receipt.name not in in_use:
                _remove(cache_path(content["name"]))
                total -= content["sizes"][0]
        write_json(known_total, {"bytes": total}, own)
