"""Model files: plain NetCDF, so that opening one runs no code."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tmgrid import __version__
from tmgrid.core.errors import InputError
from tmgrid.storage.files import atomic_path
from tmgrid.storage.metadata import CRS_ATTRS
from tmgrid.storage.netcdf import NETCDF_LOCK, NetcdfVariable, write_by_library

FORMATS = {"tm": 2, "ztd_rms": 1}  # by what a model estimates
MAX_VALUES = 10**8


class ModelArrays(NamedTuple):
    attrs: dict[str, Any]
    dimensions: dict[str, tuple[str, ...]]
    values: dict[str, np.ndarray]


def write_model_file(
    model: ModelArrays,
    path: Path,
    *,
    target: str,
    scratch: Path | None = None,
    described: Mapping[str, dict] | None = None,
) -> None:
    """`target` is what the model estimates: tm or ztd_rms. Arrays of text label the others' axes.

    `described` has further attributes for some arrays. Those on (lat, lon) get a CRS, so that GDAL opens them.
    """
    labels = {name: model.dimensions[name][0] for name, values in model.values.items() if values.dtype.kind == "U"}
    variables = {}
    for name, dimensions in model.dimensions.items():
        attrs = {"long_name": name.replace("_", " ")} | (described or {}).get(name, {})
        if dimensions == ("lat", "lon"):
            attrs["grid_mapping"] = "crs"
            variables["crs"] = NetcdfVariable((), np.array(0, np.int32), CRS_ATTRS)
        if name not in labels and (own := [label for label, axis in labels.items() if axis in dimensions]):
            attrs["coordinates"] = " ".join(own)
        variables[name] = NetcdfVariable(dimensions, model.values[name], attrs)
    stamp = {"Conventions": "CF-1.8", "tmgrid_format": FORMATS[target], "tmgrid_version": __version__, "target": target}
    with atomic_path(path, scratch) as partial:
        write_by_library(variables, model.attrs | stamp, partial)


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
            if found != target:
                raise InputError(f"{path}: a model of {found}, where one of {target} is needed")
            if int(version) > FORMATS[target]:
                raise InputError(f"{path}: model format {version} is newer than this tmgrid reads; upgrade tmgrid")
            if (values := sum(math.prod(variable.shape) for variable in file.variables.values())) > MAX_VALUES:
                raise InputError(f"{path}: holds {values:,} values; the limit for a model is {MAX_VALUES:,}")
            file.set_auto_mask(False)
            dimensions = {name: variable.dimensions for name, variable in file.variables.items()}
            return ModelArrays(file.__dict__, dimensions, {name: np.asarray(file[name][...]) for name in dimensions})
    except (OSError, RuntimeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: not a NetCDF model file, or cut short or damaged") from error
