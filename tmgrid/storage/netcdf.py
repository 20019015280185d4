"""NetCDF access. The library is not thread-safe, so every call into it holds `NETCDF_LOCK`."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from tmgrid.storage.files import atomic_path

if TYPE_CHECKING:
    import xarray as xr

NETCDF_LOCK = threading.RLock()


def read_netcdf(path: Path) -> xr.Dataset:
    import xarray as xr

    with NETCDF_LOCK:
        return xr.load_dataset(path, engine="netcdf4")


def write_netcdf(dataset: xr.Dataset, path: Path, scratch: Path | None = None) -> None:
    with atomic_path(path, scratch) as partial, NETCDF_LOCK:
        try:
            dataset.to_netcdf(partial, engine="netcdf4")
        except RuntimeError as error:  # how the library reports a full disk
            raise OSError(f"{path}: could not be written; is the disk full? ({error})") from error
