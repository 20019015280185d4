"""Moving a store onto an earlier or finer time axis. Zarr has no index origin, so it takes a sibling and a swap."""

import dataclasses
import os
import shutil
from pathlib import Path

import numpy as np

from tmgrid.core.layout import Layout
from tmgrid.core.time_axis import TimeAxis
from tmgrid.storage.commit import new_stage
from tmgrid.storage.files import replace_folder, write_files, write_if_changed
from tmgrid.storage.store import Store


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # a file system without hard links
        shutil.copyfile(source, target)


def relayout(old: Store, axis: TimeAxis, layout: Layout) -> Store:
    """Replace a store with one that holds the same steps on another, still empty, axis."""
    place = old.path.resolve()  # a link stays, and the store where it leads is replaced
    sibling = new_stage(layout) if place == old.path else place.with_name(f".{place.name}.new")
    shutil.rmtree(sibling, ignore_errors=True)
    empty = dataclasses.replace(old, axis=axis, origin={name: values[:0] for name, values in old.origin.items()})
    new = empty.with_steps(old.times, old.origin).reaching(old.times[-1])
    write_files(sibling, (new.frame_files() | new.origin_files()).items())
    if (old.axis.step, old.axis.chunk) == (axis.step, axis.chunk):
        shift = int(axis.index(old.axis.first)) // axis.chunk
        for name in old.variables:
            for chunk in (old.path / name).glob("[0-9]*"):
                number, tile = chunk.name.split(".", 1)
                _link_or_copy(chunk, sibling / name / f"{int(number) + shift}.{tile}")
    else:
        for day in old.days():
            slots = axis.slot_times(day)
            values = np.full((len(slots), *old.height.shape), np.nan, np.float32)
            for name in old.variables:
                values[np.isin(slots, old.times[old.day_slice(day)])] = old.read(name, day)
                write_files(sibling, new.chunk_files(name, day, new.whole, values).items())
    replace_folder(sibling, place)
    for name, content in new.manifest_files():
        write_if_changed(old.path.parent / name, content, layout.work)
    shutil.rmtree(sibling)
    return new
