"""A store as a lazy dataset whose values are found by their time, and held against their checksums as they are read."""

import uuid
from functools import partial
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.core.time_axis import by_day
from tmgrid.storage.committed import product_stamp, read_consistently
from tmgrid.storage.metadata import with_cf
from tmgrid.storage.store import Store


class _Follower:
    """Opens the store again whenever a build has changed it, since an earlier start moves every index."""

    def __init__(self, path: Path) -> None:
        self._path, self.directory = path, path.parent.parent
        self._opened: tuple[object, Store | None] = None, None

    def store(self) -> Store:
        stamp, (opened_at, store) = product_stamp(self.directory), self._opened
        if stamp != opened_at:
            store = Store.open(self._path)
            self._opened = stamp, store
        if store is None:
            raise InputError(f"{self._path}: does not exist; build it first")
        return store


class _Grids:
    """One variable, as the array that Dask slices."""

    dtype, ndim = np.dtype(np.float32), 3

    def __init__(self, follower: _Follower, name: str, store: Store) -> None:
        self._follower, self._name = follower, name
        self._times, self._status, self._height = store.times, store.status, store.height
        self.shape = len(store.times), *store.height.shape

    def _read(self, steps: slice, lat: slice, lon: slice) -> np.ndarray:
        store, times = self._follower.store(), self._times[steps]
        is_lost = (self._status[steps] != 0) & (store.status_at(times) == 0)
        if is_lost.any() or not np.array_equal(store.height, self._height):
            raise InputError(f"{store.path}: no longer holds what it did when it was opened; open it again")
        rows, columns = np.arange(self.shape[1])[lat], np.arange(self.shape[2])[lon]
        values = np.full((len(times), len(rows), len(columns)), np.nan, np.float32)
        for day, of_day in by_day(times[self._status[steps] != 0]).items() if values.size else ():
            window = store.window_around(rows, columns)
            stored = store.read(self._name, day, window)
            held = store.axis.index(of_day) - store.day_slice(day).start
            values[np.isin(times, of_day)] = stored[np.ix_(held, rows - window.lat.start, columns - window.lon.start)]
        return values

    def __getitem__(self, key: tuple[Any, ...]) -> np.ndarray:
        spans = [index if isinstance(index, slice) else slice(index, index + 1) for index in key]
        values = read_consistently(self._follower.directory, partial(self._read, *spans))
        return values[tuple(slice(None) if isinstance(index, slice) else 0 for index in key)]


def open_checked(path: Path) -> xr.Dataset:
    """A `tm.zarr`, in Dask chunks of one day and one tile."""
    follower = _Follower(path)
    store = follower.store()
    chunks = tuple(map(len, by_day(store.times).values())), *store.chunk_shape[1:]
    lazy = partial(dask.array.from_array, chunks=chunks, fancy=False, meta=np.empty((0, 0, 0), np.float32))
    grids = {name: lazy(_Grids(follower, name, store), name=f"{name}-{uuid.uuid4().hex}") for name in store.variables}
    dataset = with_cf(store.labelled(store.times, grids)).drop_encoding()
    dataset.attrs, dataset.encoding = dict(store.attrs), {"source": str(path)}
    return dataset
