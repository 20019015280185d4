"""Model files: plain NetCDF, so that opening one runs no code."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tmgrid import __version__
from tmgrid.core.errors import InputError
from tmgrid.storage.netcdf import NETCDF_LOCK, write_netcdf

if TYPE_CHECKING:
    import xarray as xr

MODEL_FORMAT = 1
MAX_VALUES = 10**8


class ModelArrays(NamedTuple):
    attrs: dict[str, Any]
    dimensions: dict[str, tuple[str, ...]]
    values: dict[str, np.ndarray]


def write_model_file(dataset: xr.Dataset, path: Path, *, target: str, scratch: Path | None = None) -> None:
    """`target` is what the model estimates: tm or ztd_rms."""
    stamped = dataset.assign_attrs(
        Conventions="CF-1.8", tmgrid_format=MODEL_FORMAT, tmgrid_version=__version__, target=target
    )
    # CF-1.8 has no 64-bit integers.
    stamped.attrs |= {name: np.int32(value) for name, value in stamped.attrs.items() if isinstance(value, int)}
    write_netcdf(stamped, path, scratch)


def read_model_arrays(path: Path, *, target: str) -> ModelArrays:
    """Checked, and without xarray, whose start takes longer than most predictions."""
    import netCDF4

    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    try:
        with NETCDF_LOCK, netCDF4.Dataset(path) as file:
            version, found = (str(file.__dict__.get(name, "")) for name in ("tmgrid_format", "target"))
            if not (version.isdecimal() and found):
                raise InputError(f"{path}: not a model file; tmgrid train writes those")
            if int(version) > MODEL_FORMAT:
                raise InputError(f"{path}: model format {version} is newer than this tmgrid reads; upgrade tmgrid")
            if found != target:
                raise InputError(f"{path}: a model of {found}, where one of {target} is needed")
            if (values := sum(math.prod(variable.shape) for variable in file.variables.values())) > MAX_VALUES:
                raise InputError(f"{path}: holds {values:,} values; the limit for a model is {MAX_VALUES:,}")
            file.set_auto_mask(False)
            dimensions = {name: variable.dimensions for name, variable in file.variables.items()}
            return ModelArrays(file.__dict__, dimensions, {name: np.asarray(file[name][...]) for name in dimensions})
    except (OSError, RuntimeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: not a NetCDF model file, or cut short or damaged") from error
