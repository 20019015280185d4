"""Model files: plain NetCDF, so that opening one runs no code."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from tmgrid import __version__
from tmgrid.core.errors import InputError
from tmgrid.storage.netcdf import read_netcdf, write_netcdf

if TYPE_CHECKING:
    import xarray as xr

MODEL_FORMAT = 1
MAX_BYTES = 2**30


def write_model_file(dataset: xr.Dataset, path: Path, *, target: str, scratch: Path | None = None) -> None:
    """`target` is what the model estimates: tm or ztd_rms."""
    stamped = dataset.assign_attrs(
        Conventions="CF-1.8", tmgrid_format=MODEL_FORMAT, tmgrid_version=__version__, target=target
    )
    write_netcdf(stamped, path, scratch)


def read_model_file(path: Path, *, target: str) -> xr.Dataset:
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES >> 20} MB, the limit for a model file")
    try:
        dataset = read_netcdf(path)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: not a NetCDF model file, or cut short ({error})") from error
    version = str(dataset.attrs.get("tmgrid_format", ""))
    if not version.isdecimal() or "target" not in dataset.attrs:
        raise InputError(f"{path}: not a model file; tmgrid train writes those")
    if int(version) > MODEL_FORMAT:
        raise InputError(f"{path}: model format {version} is newer than this tmgrid reads; upgrade tmgrid")
    if dataset.attrs["target"] != target:
        raise InputError(f"{path}: a model of {dataset.attrs['target']}, where one of {target} is needed")
    return dataset
