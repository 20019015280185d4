"""Bringing a store of format 1 up to format 2, which adds each step's origin and each day's checksums.

No chunk of values changes. The checksums go into the records month by month, which is harmless to repeat, and one
commit then gives the store its new arrays and its number. A store of format 2 gets lost records back in the same way.
"""

import dataclasses
from itertools import chain

import numpy as np

from tmgrid.core.grid import Grid
from tmgrid.core.layout import Layout
from tmgrid.storage.metadata import FORMAT_VERSION
from tmgrid.storage.records import UNKNOWN
from tmgrid.storage.repair import Repair, record_anew
from tmgrid.storage.store import Store


def complete_records(store: Store, layout: Layout, grid: Grid) -> np.ndarray:
    """Give every day its checksums. Returns the days that have tiles which nothing vouches for."""
    records, days = store.records, store.days()
    unrecorded = days[["checksums" not in record for record in records.of_days(days)]]
    months = unrecorded.astype("M8[M]")
    for month in np.unique(months):
        for day in unrecorded[months == month]:
            has_lost_record = "revision" not in records.day(day)
            record_anew(store, day, layout.folder(grid) / layout.daily_file(grid, day) if has_lost_record else None)
        records.save(month, layout.work)
    return days[[UNKNOWN in chain(*record["checksums"].values()) for record in records.of_days(days)]]


def migrate(store: Store, layout: Layout) -> Store:
    """The store in the current format, once its records are complete. The caller holds the product's lock."""
    if store.attrs["tmgrid_format"] == FORMAT_VERSION:
        return store
    return Repair(dataclasses.replace(store, attrs=store.attrs | {"tmgrid_format": FORMAT_VERSION}), layout).commit()
