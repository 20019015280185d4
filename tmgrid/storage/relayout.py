"""Moving a store onto an earlier or finer time axis. Zarr has no index origin, so it takes a sibling and a swap."""

import dataclasses
import os
import shutil
from pathlib import Path

import numpy as np

from tmgrid.core.time_axis import TimeAxis
from tmgrid.storage.files import replace_folder, write_files
from tmgrid.storage.store import Store


def on_axis(store: Store, first: np.datetime64, step: np.timedelta64) -> Store:
    axis = TimeAxis(first, step)
    index = axis.index(store.times)
    status = np.zeros(index[-1] + 1 if len(index) else 0, np.int8)
    status[index] = store.status
    return dataclasses.replace(store, axis=dataclasses.replace(axis, length=len(status)), status=status)


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # a file system without hard links
        shutil.copyfile(source, target)


def relayout(old: Store, new: Store, sibling: Path) -> None:
    """Replace `old` with `new`, which is `on_axis(old, ...)`."""
    write_files(sibling, (new.coordinate_files() | new.index_files()).items())
    if (old.axis.step, old.axis.chunk) == (new.axis.step, new.axis.chunk):
        shift = int(new.axis.index(old.axis.first)) // new.axis.chunk
        for name in old.variables:
            for chunk in (old.path / name).glob("[0-9]*"):
                number, tile = chunk.name.split(".", 1)
                _link_or_copy(chunk, sibling / name / f"{int(number) + shift}.{tile}")
    else:
        for day in old.days():
            slots = new.axis.slots(day)
            values = np.full((slots.stop - slots.start, *old.height.shape), np.nan, np.float32)
            for name in old.variables:
                values[new.axis.index(old.times[old.day_slice(day)]) - slots.start] = old.read(name, day)
                write_files(sibling, new.chunk_files(name, day, values))
    replace_folder(sibling, old.path)
    shutil.rmtree(sibling)
