"""The one rule for exports: a file is made again when it is absent, or its signature is not the recorded one.

One that fails its checksum is removed, and so is absent.
"""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tmgrid.core.period import DAY, day_of
from tmgrid.core.recipe import Output
from tmgrid.storage.files import atomic_path, file_checksum, is_intact

CHECKED = "checked"  # among a month's exports: its signature when all of them were last found right


class Export(NamedTuple):
    name: str  # within the folder
    write: Callable[[Any, Path], None]  # from the values of its batch
    wanted: bool = True  # whether the recipe has its format


class Batch(NamedTuple):
    """Exports that are made from the same values."""

    exports: Iterable[Export]
    signature: str  # changes whenever the values do
    read: Callable[[], Any]
    expired: bool = False


def is_expired(output: Output, end: np.datetime64, newest: np.datetime64) -> bool:
    """Whether the exports of a period that ends then are past the recipe's `keep`."""
    return output.keep is not None and bool(end <= day_of(newest) + DAY - np.timedelta64(output.keep, "m"))


def entry(signature: str, path: Path) -> str:
    """What is recorded of an export that has just been written."""
    return f"{signature} {file_checksum(path)}"


def exports_of(made: Iterable[str], periods: Collection[str]) -> list[str]:
    """Those whose names end in one of these stamps."""
    return [name for name in made if name.rpartition(".")[0].rpartition("_")[2] in periods]


class ExportFolder:
    """`made` is always the `entry` of each export by name, and is brought up to date for the caller to save."""

    def __init__(self, path: Path, scratch: Path) -> None:
        self.path, self._scratch = path, scratch
        self._listing = cache(self._list)

    def _list(self, folder: str) -> set[str]:
        return set(os.listdir(self.path / folder)) if (self.path / folder).is_dir() else set()  # noqa: PTH208

    def has(self, name: str) -> bool:
        folder, _, file = name.rpartition("/")
        return file in self._listing(folder) or (self.path / name).exists()

    def is_current(self, name: str, signature: str, made: Mapping[str, str]) -> bool:
        return made.get(name, "").partition(" ")[0] == signature and self.has(name)

    def is_damaged(self, name: str, made: Mapping[str, str], *, read: bool = True) -> bool:
        """Whether a file is there, but is not the one that was written. Without `read`, only its size is compared."""
        path, checksum = self.path / name, made.get(name, "").partition(" ")[2]
        return bool(checksum) and not is_intact(path, checksum, read=read) and path.exists()

    def discard_damaged(self, made: Mapping[str, str], *, read: Collection[str]) -> list[str]:
        """Remove the damaged files, and return their names. Only some are read, and the others measured."""
        damaged = [name for name in made if self.is_damaged(name, made, read=name in read)]
        for name in damaged:
            (self.path / name).unlink()
        self._listing.cache_clear()
        return damaged

    def remove(self, names: Iterable[str], made: dict[str, str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)
            made.pop(name, None)
            made.pop(CHECKED, None)

    def refresh(self, batch: Batch, made: dict[str, str]) -> None:
        """Write what is absent or stale. Remove what has expired, or is stale in a format that is no longer wanted."""
        values = None
        for export in batch.exports:
            if export.wanted and not batch.expired:
                if not self.is_current(export.name, batch.signature, made):
                    values = batch.read() if values is None else values
                    with atomic_path(self.path / export.name, self._scratch) as partial:
                        export.write(values, partial)
                    made[export.name] = entry(batch.signature, self.path / export.name)
            elif batch.expired or not self.is_current(export.name, batch.signature, made):
                self.remove([export.name], made)
