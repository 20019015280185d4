"""Finding the weather in a dataset, whatever its names, units and axis order."""

import logging
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.core.origin import Status, WeatherModel
from tmgrid.physics.constants import STANDARD_GRAVITY
from tmgrid.sources.weather.field import (
    MOST_NODES,
    SURFACE_KINDS,
    Field,
    NoWeatherError,
    check_size,
    model_levels_error,
    projected_grid_error,
)
from tmgrid.sources.weather.formats.contents import Contents, Entry
from tmgrid.sources.weather.formats.names import level_kind, surface_kind
from tmgrid.sources.weather.formats.steps import steps_of
from tmgrid.sources.weather.formats.units import compact, conversion
from tmgrid.sources.weather.model_levels import COEFFICIENTS, coefficients_of, ifs_half_levels, nominal_pressures

log = logging.getLogger(__name__)

_LEVEL_NAMES = re.compile(
    r"(pressure_?|model_?)?lev(els?|elist|_\d)?|plev\d*|pressure|isobaric.*|lv_isbl\d*|hybrid|lev_\d"
)
_PRESSURE_UNITS = ("hpa", "mb", "mbar", "millibar", "millibars", "hectopascal", "pa", "pascal")
# For each kind, the cube's unit, and the one that a variable without any is taken to have.
_UNITS = {
    **dict.fromkeys(["t", "t2m", "d2m"], ("K", "K")),
    **dict.fromkeys(["q", "q2m", "lnsp"], ("1", "1")),
    **dict.fromkeys(["sp", "e2m"], ("hPa", "Pa")),
    **dict.fromkeys(["z", "zs"], ("m2 s-2", "m2 s-2")),
    "gh": ("m2 s-2", "m"),
    "r": ("1", "%"),
    "tcwv": ("kg m-2", "kg m-2"),
}
_MOST_VALUES = {"time": 3_000_000, "level": 1000, "lat": 50_000, "lon": 50_000}
_MOST_IN_CHUNK = 500_000_000
_TIMELESS = {"time": np.datetime64(0, "s"), "status": Status.MISSING, "lead": np.nan, "weather_model": 0}


class ArrayAddress(NamedTuple):
    """A variable, and for each of its dimensions an axis ("time", "level", "lat", "lon") or a fixed index."""

    variable: str
    axes: tuple[str | int, ...]


def _units(variable: Entry | None) -> str:
    return compact(variable.attrs.get("units", "")) if variable else ""


def _axis_of(contents: Contents, dimension: str) -> str | None:
    name, coordinate = dimension.lower(), contents.variables.get(dimension)
    standard_name = coordinate and coordinate.attrs.get("standard_name")
    if re.fullmatch(r"lat(itude|_\d+)?", name) or standard_name == "latitude" or _units(coordinate) == "degreesnorth":
        return "lat"
    if re.fullmatch(r"lon(gitude|_\d+)?", name) or standard_name == "longitude" or _units(coordinate) == "degreeseast":
        return "lon"
    if _LEVEL_NAMES.fullmatch(name) or _units(coordinate) in _PRESSURE_UNITS:
        return "level"
    return None


def _are_numbers(coordinate: Entry | None) -> bool:
    """Whether levels are numbered, as a model's are."""
    if not coordinate or conversion(str(coordinate.attrs.get("units", "")), "hPa"):
        return False
    return math.prod(coordinate.sizes.values()) <= 200 and bool(np.max(coordinate.read(), initial=0) <= 200)


def _model_levels(name: str, contents: Contents, coordinate: Entry) -> np.ndarray:
    """Their coefficients: from CDO's variables, or else those of the IFS, if the numbers can only be its."""
    numbers = np.ravel(coordinate.read())
    if {"hyai", "hybi"} <= contents.variables.keys() and _units(contents.variables["hyai"]) == "pa":
        return coefficients_of(name, numbers, np.array([contents.variables[key].read() for key in ("hyai", "hybi")]))
    if numbers.max() != 137:
        raise model_levels_error(name)
    return coefficients_of(name, numbers, ifs_half_levels())


def _levels(name: str, contents: Contents, coordinate: Entry | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The pressures in hPa, and the coefficients if they are model levels."""
    if set(COEFFICIENTS) <= contents.variables.keys():  # a cube from `open_weather`
        coefficients = np.stack([np.ravel(contents.variables[key].read()) for key in COEFFICIENTS], axis=1)
        return nominal_pressures(coefficients), coefficients
    if not coordinate:
        raise model_levels_error(name)
    if _are_numbers(coordinate):
        coefficients = _model_levels(name, contents, coordinate)
        return nominal_pressures(coefficients), coefficients
    levels = np.ravel(coordinate.read()).astype(float)
    if to_hpa := conversion(str(coordinate.attrs.get("units", "")), "hPa"):
        levels = levels * to_hpa[0]
    elif _units(coordinate):
        raise model_levels_error(name)
    elif levels.max() > 1100:
        levels = levels / 100
    if not ((levels > 0) & (levels <= 1100)).all():
        raise InputError(f"{name}: levels from {levels.min():g} to {levels.max():g} hPa are not air pressures")
    return np.round(levels, 4), None


def _level_label(contents: Contents, variable: Entry) -> str:
    """The variable's dimension of levels, or else the scalar that names its one level, if it has either."""
    listed = str(variable.attrs.get("coordinates", " ".join(sorted(contents.coordinates)))).split()
    scalars = [key for key in listed if key in contents.variables and not contents.variables[key].sizes]
    return next((key for key in (*variable.sizes, *scalars) if _axis_of(contents, key) == "level"), "")


def _unpacking(name: str, variable: Entry, kind: str) -> dict[str, Any]:
    """How a `Field` turns the stored values into the cube's units."""
    attrs, (target, assumed) = variable.attrs, _UNITS[kind]
    units = assumed if kind == "lnsp" else str(attrs.get("units", "")).strip() or assumed
    if target == "m2 s-2" and (to_metres := conversion(units, "m")):
        scale, offset = to_metres[0] * STANDARD_GRAVITY, 0.0
    elif to_target := conversion(units, target):
        scale, offset = to_target
    else:
        raise InputError(f"{name}: the unit {units!r} of {variable.name} cannot be turned into {target}")
    fills = [fill for key in ("_FillValue", "missing_value") for fill in np.ravel(attrs.get(key, []))]
    return {
        "scale": scale * float(attrs.get("scale_factor", 1)),
        "offset": scale * float(attrs.get("add_offset", 0)) + offset,
        "wrap": 256.0**variable.dtype.itemsize if str(attrs.get("_Unsigned")).lower() == "true" else 0.0,
        "fills": tuple(float(fill) for fill in fills if not np.isnan(fill)),
    }


def _nodes(name: str, contents: Contents, axes: dict[str, str | None]) -> tuple[np.ndarray, np.ndarray]:
    coordinates = {axis: contents.variables.get(dimension) for dimension, axis in axes.items()}
    if not ((rows := coordinates.get("lat")) and (columns := coordinates.get("lon"))):
        raise projected_grid_error(name, "projected, or lacks a latitude or longitude axis")
    lat, lon = rows.read().astype(float), columns.read().astype(float)
    if not ((np.abs(lat) <= 90.001).all() and (np.abs(lon) <= 720).all()):
        raise InputError(f"{name}: some latitudes or longitudes are missing or out of range")
    return lat, lon


def _series(steps: dict[str, xr.Variable]) -> Iterator[tuple[dict[str, str | int], dict[str, np.ndarray]]]:
    """The steps along their longest dimension, for each index of any others, such as runs or `expver`."""
    sizes = {str(dimension): size for dimension, size in steps["time"].sizes.items()}
    along = max(sizes.keys() - {"expver"}, key=lambda dimension: (sizes[dimension], dimension), default=None)
    others = [dimension for dimension in sizes if dimension != along]
    for index in np.ndindex(*(sizes[dimension] for dimension in others)):
        fixed = dict(zip(others, index))
        values = {key: np.ravel(each.isel(fixed).values if fixed else each.values) for key, each in steps.items()}
        yield {**fixed, **({along: "time"} if along else {})}, values


def _check_sizes(name: str, variable: Entry, axes: dict[str, str | None]) -> None:
    sizes = dict.fromkeys(_MOST_VALUES, 1)
    for dimension, axis in axes.items():
        sizes[axis or "time"] *= variable.sizes[dimension]
    for axis, size in sizes.items():
        check_size(name, f"values along the {axis} axis of {variable.name}", size, _MOST_VALUES[axis])
    check_size(name, "nodes", sizes["lat"] * sizes["lon"], MOST_NODES)
    check_size(name, "values in one chunk", math.prod(variable.chunks), _MOST_IN_CHUNK)


def _fields_of(path: Path, name: str, contents: Contents, variable: Entry, kind: str) -> Iterator[Field]:
    axes = {dimension: _axis_of(contents, dimension) for dimension in variable.sizes}
    if empty := [dimension for dimension, size in variable.sizes.items() if not size]:
        raise InputError(f"{name}: the {empty[0]} axis is empty; was it cut with a slice that runs the wrong way?")
    _check_sizes(name, variable, axes)
    label, first_level = _level_label(contents, variable), {}
    if kind not in SURFACE_KINDS:
        levels, coefficients = _levels(name, contents, contents.variables.get(label))
    else:
        levels, coefficients = np.zeros(1), None
        if label in axes and label in contents.variables:  # ECMWF keeps its surface in model level 1
            first_level[label] = int(contents.variables[label].read().argmin())
    lat, lon = _nodes(name, contents, axes)
    if kind == "zs" and all(axes.values()):
        steps = {key: xr.Variable((), value) for key, value in _TIMELESS.items()}
    else:
        steps = steps_of(name, path, contents, variable)
    for dimension, axis in axes.items():
        if axis is None and dimension not in steps["time"].dims and variable.sizes[dimension] > 1:
            raise InputError(f"{name}: {variable.name} has a dimension {dimension!r}; select one of its values")
    times = steps["time"].values.astype("M8[m]")
    if not ((times >= np.datetime64("1700")) & (times < np.datetime64("2262"))).all():  # xarray's range
        raise InputError(f"{name}: some times are missing or out of range")
    for places, series in _series(steps):
        address = tuple((places | first_level).get(dimension, axis or 0) for dimension, axis in axes.items())
        chunks = dict(zip(address, variable.chunks))
        yield Field(
            path=path,
            kind=kind,
            times=series["time"].astype("M8[m]"),
            status=series["status"].astype(np.int8),
            lead=series["lead"].astype(np.float32),
            levels=levels,
            lat=lat,
            lon=lon,
            model=WeatherModel(series["weather_model"].max()),
            chunks=(chunks.get("time", 1), chunks.get("lat", 1), chunks.get("lon", len(lon))),
            level_chunk=chunks.get("level", 1),
            address=ArrayAddress(variable.name, address),
            coefficients=coefficients,
            **_unpacking(name, variable, kind),
        )


def _kind(contents: Contents, variable: Entry, called: object) -> str | None:
    label = _level_label(contents, variable)
    on_levels, at_surface = level_kind(called) if label else None, surface_kind(called)
    if _are_numbers(contents.variables.get(label)):
        return on_levels if on_levels in ("t", "q") else at_surface
    if label and COEFFICIENTS[0] in contents.variables:
        return on_levels if on_levels in ("t", "q") else None
    return on_levels or (None if label in variable.sizes else at_surface)


def _variables(contents: Contents, names: Mapping[str, str]) -> dict[str, Entry]:
    """By kind. A name from the recipe beats a known one, and that beats a standard name."""
    named, by_standard_name = dict[str | None, Entry](), dict[str | None, Entry]()
    for key, variable in contents.variables.items():
        if key in contents.coordinates or len(variable.sizes) < 2:
            continue
        named[_kind(contents, variable, key)] = variable
        by_standard_name[_kind(contents, variable, variable.attrs.get("standard_name"))] = variable
    stated = {kind: contents.variables[key] for kind, key in names.items() if key in contents.variables}
    known = {
        kind: variable
        for kind, variable in (by_standard_name | named).items()
        if kind and variable.name not in names.values()
    }
    return known | stated


def find_fields(contents: Contents, path: Path, name: str, names: Mapping[str, str]) -> list[Field]:
    """`name` is how errors refer to the dataset, and `names` are the variables that a recipe names, by kind."""
    fields: list[Field] = []
    for kind, variable in _variables(contents, names).items():
        try:
            fields += _fields_of(path, name, contents, variable, kind)
        except InputError as error:
            if kind not in SURFACE_KINDS:
                raise
            log.warning("%s; its %s is passed over", error, variable.name)
    if not fields:
        held = [key for key, each in contents.variables.items() if len(each.sizes) > 2][:12]
        advice = f". If some of {', '.join(held)} are, name them in weather.variables, as in {{t: ..., q: ..., z: ...}}"
        raise NoWeatherError(
            f"{name}: has no variable that tmgrid knows as temperature, humidity or geopotential on levels"
            + (advice if held else "")
        )
    return fields
