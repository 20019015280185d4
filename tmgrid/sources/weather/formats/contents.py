"""What a NetCDF file or an xarray dataset holds, in one plain form.

A NetCDF file is listed without xarray, whose import takes longer than building an hour of China.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import netCDF4
    import xarray as xr

_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400}
_PLAIN_TIME_UNITS = re.compile(
    rf"({'|'.join(_SECONDS)}) since ((?:1[7-9]|2\d)\d\d-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d)?)(?:\.0)?"
)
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
    import netCDF4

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
            each.attrs,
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
    if plain := _PLAIN_TIME_UNITS.fullmatch(units):
        return np.datetime64(plain[2], "s") + np.round(variable.read() * np.float64(_SECONDS[plain[1]])).astype("m8[s]")
    import xarray as xr  # which, unlike cftime, reads the hour in "since 2020-01-01 06"

    encoded = xr.Variable(tuple(variable.sizes), variable.read(), {"units": units, "calendar": calendar})
    dates = xr.coders.CFDatetimeCoder().decode(encoded).values
    return dates if dates.dtype.kind == "M" else None
