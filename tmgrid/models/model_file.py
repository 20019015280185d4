"""Model files: plain NetCDF, so that opening one runs no code."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tmgrid import __version__
from tmgrid.core.errors import InputError
from tmgrid.storage.netcdf import NETCDF_LOCK, read_netcdf, write_netcdf

if TYPE_CHECKING:
    import xarray as xr

MODEL_FORMAT = 1
MAX_VALUES = 10**8


def write_model_file(dataset: xr.Dataset, path: Path, *, target: str, scratch: Path | None = None) -> None:
    """`target` is what the model estimates: tm or ztd_rms."""
    stamped = dataset.assign_attrs(
        Conventions="CF-1.8", tmgrid_format=MODEL_FORMAT, tmgrid_version=__version__, target=target
    )
    write_netcdf(stamped, path, scratch)


def read_model_attrs(path: Path, *, target: str) -> dict[str, Any]:
    """The header of a model file, checked before any values are read."""
    import netCDF4

    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    try:
        with NETCDF_LOCK, netCDF4.Dataset(path) as file:
            attrs = {name: file.getncattr(name) for name in file.ncattrs()}
            values = sum(math.prod(variable.shape) for variable in file.variables.values())
    except (OSError, RuntimeError) as error:
        raise InputError(f"{path}: not a NetCDF model file, or cut short") from error
    version = str(attrs.get("tmgrid_format", ""))
    if not version.isdecimal() or "target" not in attrs:
        raise InputError(f"{path}: not a model file; tmgrid train writes those")
    if int(version) > MODEL_FORMAT:
        raise InputError(f"{path}: model format {version} is newer than this tmgrid reads; upgrade tmgrid")
    if str(attrs["target"]) != target:
        raise InputError(f"{path}: a model of {attrs['target']}, where one of {target} is needed")
    if values > MAX_VALUES:
        raise InputError(f"{path}: holds {values:,} values; the limit for a model is {MAX_VALUES:,}")
    return attrs


def read_model_file(path: Path, *, target: str) -> xr.Dataset:
    read_model_attrs(path, target=target)
    try:
        return read_netcdf(path)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: the model file is damaged ({error})") from error
