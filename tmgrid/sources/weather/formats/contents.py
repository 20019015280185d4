"""What a NetCDF file or an xarray dataset holds, in one plain form.

Listing a NetCDF file with xarray takes several times as long, which tells over years of daily files.
"""

import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import netCDF4
import numpy as np
import xarray as xr

from tmgrid.sources.weather.field import check_size

_MOST_LABELS = 20_000_000
_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")


class Entry(NamedTuple):
    name: str
    sizes: Mapping[str, int]  # by dimension, in order
    dtype: np.dtype  # as stored
    attrs: Mapping[str, Any]
    chunks: tuple[int, ...]  # empty if it has none
    read: Callable[[], np.ndarray]


class Contents(NamedTuple):
    variables: Mapping[str, Entry]
    coordinates: frozenset[str]
    attrs: Mapping[str, Any]


def _values(variable: netCDF4.Variable) -> np.ndarray:
    check_size(variable.group().filepath(), f"values of {variable.name}", math.prod(variable.shape), _MOST_LABELS)
    values = np.asarray(variable[...])
    return netCDF4.chartostring(values) if values.dtype == "S1" and values.ndim else values


def netcdf_contents(file: netCDF4.Dataset) -> Contents:
    """Its variables can be read while the file is open."""
    file.set_auto_maskandscale(False)
    variables = {}
    for name, each in file.variables.items():
        chunks, sizes = each.chunking(), dict(zip(each.dimensions, each.shape))
        chunk_shape = tuple(chunks) if isinstance(chunks, list) else ()
        read = cache(partial(_values, each))
        variables[name] = Entry(name, sizes, np.dtype(each.dtype), each.__dict__, chunk_shape, read)
    listed = (str(attrs.get("coordinates", "")) for attrs in (file.__dict__, *(v.attrs for v in variables.values())))
    coordinates = variables.keys() & {*file.dimensions, *" ".join(listed).split()}
    return Contents(variables, frozenset(coordinates), file.__dict__)


def dataset_contents(dataset: xr.Dataset) -> Contents:
    variables = {
        str(name): Entry(
            str(name),
            {str(dimension): size for dimension, size in each.sizes.items()},
            np.dtype(each.encoding.get("dtype", each.dtype) if each.dtype.kind == "M" else each.dtype),
            each.attrs | ({"encoded_units": each.encoding["units"]} if "units" in each.encoding else {}),
            tuple(each.encoding.get("chunksizes") or each.encoding.get("chunks") or ()),
            each.to_numpy,
        )
        for name, each in dataset.variables.items()
    }
    return Contents(variables, frozenset(map(str, dataset.coords)), dataset.attrs)


def dates_of(variable: Entry) -> np.ndarray | None:
    """A coordinate as dates, or None if it holds none on the ordinary calendar."""
    units, calendar = str(variable.attrs.get("units", "")), str(variable.attrs.get("calendar", "standard"))
    if "since" not in units:
        return variable.read() if variable.read().dtype.kind == "M" else None
    if calendar.lower() not in _CALENDARS:
        return None
    encoded = xr.Variable(tuple(variable.sizes), variable.read(), {"units": units, "calendar": calendar})
    try:
        dates = xr.coders.CFDatetimeCoder().decode(encoded).values
    except (ValueError, OverflowError):
        dates = np.empty(0, object)
    return dates if dates.dtype.kind == "M" else np.full(encoded.shape, np.datetime64("NaT", "s"))  # out of range
