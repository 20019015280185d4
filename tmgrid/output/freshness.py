"""The one rule for exports: a file is made again when it is absent, or its signature is not the recorded one."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tmgrid.core.period import DAY, day_of
from tmgrid.core.recipe import Output
from tmgrid.storage.files import atomic_path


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


class ExportFolder:
    """`made` is always the signature of each export by name, and is brought up to date for the caller to save."""

    def __init__(self, path: Path, scratch: Path) -> None:
        self.path, self._scratch = path, scratch
        self._listing = cache(self._list)

    def _list(self, folder: str) -> set[str]:
        return set(os.listdir(self.path / folder)) if (self.path / folder).is_dir() else set()  # noqa: PTH208

    def has(self, name: str) -> bool:
        folder, _, file = name.rpartition("/")
        return file in self._listing(folder) or (self.path / name).exists()

    def is_current(self, name: str, signature: str, made: Mapping[str, str]) -> bool:
        return made.get(name) == signature and self.has(name)

    def refresh(self, batch: Batch, made: dict[str, str]) -> None:
        """Write what is absent or stale. Remove what has expired, or is stale in a format that is no longer wanted."""
        values = None
        for export in batch.exports:
            if export.wanted and not batch.expired:
                if not self.is_current(export.name, batch.signature, made):
                    values = batch.read() if values is None else values
                    with atomic_path(self.path / export.name, self._scratch) as partial:
                        export.write(values, partial)
                    made[export.name] = batch.signature
            elif batch.expired or not self.is_current(export.name, batch.signature, made):
                (self.path / export.name).unlink(missing_ok=True)
                made.pop(export.name, None)
