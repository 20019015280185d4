"""Bringing a store of format 1 up to format 2, which adds each step's origin and each day's checksums.

No chunk of values changes. The checksums go into the records month by month, which is harmless to repeat, and one
commit then gives the store its new arrays and its number.
"""

import dataclasses
from functools import partial

import numpy as np

from tmgrid.core.errors import DamagedProductError
from tmgrid.core.layout import Layout
from tmgrid.core.parallel import run_all
from tmgrid.core.variables import COLUMN
from tmgrid.storage.commit import commit, new_stage
from tmgrid.storage.files import write_files
from tmgrid.storage.metadata import FORMAT_VERSION
from tmgrid.storage.store import Store, checksum

_NEVER_MATCHES = -1


def _checksums(store: Store, day: np.datetime64) -> dict[str, list[int]]:
    """A tile that cannot be read, or has gaps at a step with data, is marked as damaged rather than vouched for."""
    status, checksums = store.status[store.day_slice(day)], {name: list[int]() for name in store.variables}
    for name in store.variables:
        for tile in store.tiles(store.whole).values():
            try:
                values = store.read(name, day, tile)
                is_sound = name not in COLUMN or not np.isnan(values[status != 0]).any()
            except DamagedProductError:
                is_sound = False
            checksums[name].append(checksum(values, status) if is_sound else _NEVER_MATCHES)
    return checksums


def migrate(store: Store, layout: Layout) -> Store:
    """The store in the current format. The caller holds the product's lock."""
    if store.attrs["tmgrid_format"] == FORMAT_VERSION:
        return store
    records = store.records
    days = np.array([day for day in store.days() if "checksums" not in records.day(day)], "M8[m]")
    for month in np.unique(days.astype("M8[M]")):
        within = days[days.astype("M8[M]") == month]
        for day, checksums in zip(within, run_all([partial(_checksums, store, day) for day in within])):
            records.set_day(day, records.day(day) | {"checksums": checksums})
        records.save(month, layout.work)
    store = dataclasses.replace(store, attrs=store.attrs | {"tmgrid_format": FORMAT_VERSION})
    stage = new_stage(layout)
    write_files(stage / store.path.relative_to(layout.directory), (store.frame_files() | store.origin_files()).items())
    commit(layout, stage)
    return store
