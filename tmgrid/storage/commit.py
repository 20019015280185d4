"""Changing a product so that a kill at any moment does no harm.

A change is first written whole, to a folder that mirrors the product. Renaming that folder to `commit` decides it.
Its files then move into place, in an order that is safe for readers, and a later run can finish the moves.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tmgrid.core.errors import RecipeError, TryLaterError
from tmgrid.core.layout import Layout
from tmgrid.storage.committed import DECIDED
from tmgrid.storage.files import files_under, flush_folder, move, undo_replacements
from tmgrid.storage.records import RECORDS

_OUR_NAMES = ("index.html", ".work", ".accuracy", "calibration/models", "calibration/report.html")
_OUR_TRACES = (
    *(f"{RECORDS}/{name}.json" for name in ("last-run", "catalogue", "notes")),
    *(f"[0-9]*p[0-9]*/{name}" for name in (RECORDS, "tm.zarr/status", "tm/*/*_tm_*.nc")),
)


def new_stage(layout: Layout) -> Path:
    stage = layout.work / uuid.uuid4().hex
    stage.mkdir()
    return stage


def _turn(name: Path) -> int:
    """Values come before the metadata that reveal them, and those before any claim that a step is done."""
    if RECORDS in name.parts:
        return 6
    if not any(part.endswith(".zarr") for part in name.parts):
        return 5
    if name.parts[-2:] == ("status", "0"):
        return 4
    return {".zattrs": 1, ".zarray": 2, ".zmetadata": 3}.get(name.name, 0)


def _finish(layout: Layout) -> None:
    decided = layout.directory / DECIDED
    for store in decided.glob("*/*.zarr"):
        if not (target := layout.directory / store.relative_to(decided)).exists():
            move(store, target)
    for name in sorted((path.relative_to(decided) for path in files_under(decided)), key=_turn):
        move(decided / name, layout.directory / name)
    shutil.rmtree(decided)


def commit(layout: Layout, stage: Path) -> None:
    flush_folder(stage)
    stage.rename(layout.directory / DECIDED)
    _finish(layout)


def _claim(layout: Layout) -> None:
    """A first build takes over nothing that it would overwrite or clear away."""
    directory = layout.directory
    taken = [name for name in _OUR_NAMES if (directory / name).exists() or (directory / name).is_symlink()]
    if (directory / ".lock").exists() and (directory / ".lock").stat().st_size:
        taken.append(".lock")
    if any(any(directory.glob(trace)) for trace in _OUR_TRACES):
        return
    if taken:
        raise RecipeError(
            f"{directory}: is not yet a product's folder, and a build would replace its {', '.join(taken)}. Nothing "
            "was changed. Move that away, or build into another folder with output.directory or --output."
        )
    layout.last_run.parent.mkdir(parents=True, exist_ok=True)
    layout.last_run.touch()


@contextmanager
def exclusive(layout: Layout) -> Iterator[None]:
    """Hold the product's lock, having first mended whatever a killed run left."""
    _claim(layout)
    lock = FileLock(layout.directory / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise TryLaterError(f"{layout.directory}: another run is building this output") from None
    try:
        for folder in layout.directory.glob("*p*/"):
            undo_replacements(folder)
        if (layout.directory / DECIDED).exists():
            _finish(layout)
        shutil.rmtree(layout.work, ignore_errors=True)
        layout.work.mkdir(exist_ok=True)
        yield
    finally:
        if not (layout.directory / DECIDED).exists():
            shutil.rmtree(layout.work, ignore_errors=True)
        lock.release()
