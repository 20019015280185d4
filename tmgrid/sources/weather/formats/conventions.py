"""Finding the weather in a dataset, whatever its names, units and axis order."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.core.origin import Status, WeatherModel
from tmgrid.physics.constants import STANDARD_GRAVITY, ZERO_CELSIUS
from tmgrid.sources.weather.field import Field, NoWeatherError, model_levels_error, projected_grid_error
from tmgrid.sources.weather.formats.contents import Contents, Entry, dates_of

# Short, long, CMIP, NCEP and standard names, in lower case.
_NAMES = {
    "t": "t ta temp temperature air air_temperature tmp tmpprs tmp_prs temperature_isobaric var130",
    "q": "q hus shum spfh spfhprs specific_humidity specific_humidity_isobaric var133",
    "r": "r rh hur rhum rhprs relative_humidity relative_humidity_isobaric var157",
    "z": "z geopotential var129",
    "gh": "gh zg hgt hgtprs geopotential_height geopotential_height_isobaric",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_LEVEL_NAMES = re.compile(r"(pressure_?|model_?)?lev(el|els|elist)?|plev\d*|pressure|isobaric.*|hybrid")
_HPA_PER_UNIT = {"hpa": 1, "mb": 1, "mbar": 1, "millibar": 1, "millibars": 1, "hectopascal": 1, "pa": 0.01}
_HEIGHT_UNITS = dict.fromkeys(["m", "gpm", "meter", "meters", "metre", "metres"], STANDARD_GRAVITY)
_HEIGHT_UNITS |= dict.fromkeys(["m2s-2", "m2/s2", "jkg-1", "j/kg"], 1.0)
_CELSIUS = ["c", "degc", "°c", "celsius", "degreec", "degreesc", "degreecelsius", "degreescelsius"]
_SCALES: dict[str, dict[str, float]] = {
    "t": dict.fromkeys(["", "k", "kelvin", "degk", "degreesk", *_CELSIUS], 1.0),
    "q": dict.fromkeys(["", "1", "1.0", "kgkg-1", "kg/kg", "g/g"], 1.0) | {"gkg-1": 1e-3, "g/kg": 1e-3},
    "r": {"": 0.01, "%": 0.01, "percent": 0.01, "1": 1.0, "1.0": 1.0, "fraction": 1.0},
    "z": _HEIGHT_UNITS | {"": 1.0},
    "gh": _HEIGHT_UNITS | {"": STANDARD_GRAVITY},
}


class ArrayAddress(NamedTuple):
    """A variable, and for each of its dimensions an axis ("time", "level", "lat", "lon") or a fixed index."""

    variable: str
    axes: tuple[str | int, ...]


def _units(variable: Entry | None) -> str:
    return re.sub(r"[\s*^_]", "", str(variable.attrs.get("units", "")).lower()) if variable else ""


def _axis_of(contents: Contents, dimension: str) -> str | None:
    name, coordinate = dimension.lower(), contents.variables.get(dimension)
    standard_name = coordinate and coordinate.attrs.get("standard_name")
    if name in ("lat", "latitude") or standard_name == "latitude" or _units(coordinate) == "degreesnorth":
        return "lat"
    if name in ("lon", "longitude") or standard_name == "longitude" or _units(coordinate) == "degreeseast":
        return "lon"
    if _LEVEL_NAMES.fullmatch(name) or _units(coordinate) in _HPA_PER_UNIT:
        return "level"
    return None


def _pressures(name: str, coordinate: Entry | None) -> np.ndarray:
    if not coordinate:
        raise model_levels_error(name)
    levels = coordinate.read().astype(float)
    if _units(coordinate) in _HPA_PER_UNIT:
        levels = levels * _HPA_PER_UNIT[_units(coordinate)]
    elif levels.max() <= 200 or _units(coordinate):  # ERA5 has 137 model levels
        raise model_levels_error(name)
    elif levels.max() > 1100:
        levels = levels / 100
    if not ((levels > 0) & (levels <= 1100)).all():
        raise InputError(f"{name}: levels from {levels.min():g} to {levels.max():g} hPa are not air pressures")
    return np.round(levels, 4)


def _times(name: str, contents: Contents, variable: Entry) -> tuple[list[str], np.ndarray]:
    """The steps' dimension, if they have one, and their times. A forecast's `time` is only its start."""
    keys = [key for key in contents.variables if key in contents.coordinates]
    for key in sorted(keys, key=lambda key: (key != "valid_time", key not in variable.sizes, key != "time")):
        time = contents.variables[key]
        if time.sizes.keys() <= variable.sizes.keys() and (dates := dates_of(time)) is not None:
            dimensions = [dimension for dimension, size in time.sizes.items() if size > 1 or len(time.sizes) == 1]
            grain = np.timedelta64(600 if time.dtype == np.float32 else 60, "s")  # float32 days are minutes out
            times = dates.ravel().astype("M8[s]") + grain // 2
            times -= (times - np.datetime64(0, "s")) % grain
            return dimensions if len(dimensions) == 1 else [], times.astype("M8[m]")
    raise InputError(f"{name}: {variable.name} has no time coordinate on the ordinary (Gregorian) calendar")


def _status(expver: object) -> Status:
    text = expver.decode() if isinstance(expver, bytes) else str(expver)
    return Status.PRELIMINARY if text.strip().lstrip("0") in ("5", "5.0") else Status.FINAL


def _statuses(contents: Contents, variable: Entry, steps: int) -> list[np.ndarray]:
    """Each step's status, for each index along an `expver` axis, or once if there is none."""
    stated = contents.variables.get("expver")
    expver = np.ravel(stated.read() if stated else variable.attrs.get("GRIB_experimentVersionNumber", ""))
    versions = expver[:, None] if "expver" in variable.sizes else expver[None]
    return [np.broadcast_to([_status(value) for value in version], steps).astype(np.int8) for version in versions]


def _model(contents: Contents) -> WeatherModel:
    text = " ".join(str(value) for value in contents.attrs.values()).lower()
    if re.search(r"kwbc|ncep|\bgfs", text):
        return WeatherModel.GFS
    if re.search(r"era-?5|ecmf|ecmwf|grib_to_netcdf", text) or "expver" in contents.variables:
        return WeatherModel.ERA5
    return WeatherModel.UNKNOWN


def _unpacking(name: str, variable: Entry, kind: str) -> dict[str, Any]:
    """How a `Field` turns the stored values into SI units."""
    units, attrs = _units(variable), variable.attrs
    if (scale := _SCALES[kind].get(units)) is None:
        raise InputError(f"{name}: the unit {attrs['units']!r} of {variable.name} is not one that tmgrid knows")
    fills = [fill for key in ("_FillValue", "missing_value") for fill in np.ravel(attrs.get(key, []))]
    return {
        "scale": scale * float(attrs.get("scale_factor", 1)),
        "offset": scale * float(attrs.get("add_offset", 0)) + (ZERO_CELSIUS if units in _CELSIUS else 0),
        "wrap": 256.0**variable.dtype.itemsize if str(attrs.get("_Unsigned")).lower() == "true" else 0.0,
        "fills": tuple(float(fill) for fill in fills if not np.isnan(fill)),
    }


def _fields_of(path: Path, name: str, contents: Contents, variable: Entry, kind: str) -> list[Field]:
    axes = {dimension: _axis_of(contents, dimension) for dimension in variable.sizes}
    coordinates = {axis: contents.variables.get(dimension) for dimension, axis in axes.items()}
    if empty := [dimension for dimension, size in variable.sizes.items() if not size]:
        raise InputError(f"{name}: the {empty[0]} axis is empty; was it cut with a slice that runs the wrong way?")
    levels = _pressures(name, coordinates["level"])
    if not ((rows := coordinates.get("lat")) and (columns := coordinates.get("lon"))):
        raise projected_grid_error(name, "projected, or lacks a latitude or longitude axis")
    along, times = _times(name, contents, variable)
    axes |= dict.fromkeys(along, "time")
    for dimension, axis in axes.items():
        if axis is None and dimension != "expver" and variable.sizes[dimension] > 1:
            raise InputError(f"{name}: {variable.name} has a dimension {dimension!r}; select one of its values")
    lat, lon = rows.read().astype(float), columns.read().astype(float)
    dated = (times >= np.datetime64("1700")) & (times < np.datetime64("2262"))  # xarray's range
    if not (dated.all() and (np.abs(lat) <= 90.001).all() and (np.abs(lon) <= 720).all()):
        raise InputError(f"{name}: some times, latitudes or longitudes are missing or out of range")
    chunks = dict(zip(axes.values(), variable.chunks))
    return [
        Field(
            path=path,
            kind=kind,
            times=times,
            status=status,
            lead=np.full(len(times), np.nan, np.float32),
            levels=levels,
            lat=lat,
            lon=lon,
            model=_model(contents),
            chunks=(chunks.get("time", 1), chunks.get("lat", 1), chunks.get("lon", len(lon))),
            level_chunk=chunks.get("level", 1),
            address=ArrayAddress(
                variable.name,
                tuple(axis or (number if dimension == "expver" else 0) for dimension, axis in axes.items()),
            ),
            **_unpacking(name, variable, kind),
        )
        for number, status in enumerate(_statuses(contents, variable, len(times)))
    ]


def find_fields(contents: Contents, path: Path, name: str) -> list[Field]:
    """The temperature, humidity and geopotential on levels. `name` is how errors refer to the dataset."""
    named, by_standard_name = {}, {}
    for key, variable in contents.variables.items():
        if key not in contents.coordinates and any(_axis_of(contents, each) == "level" for each in variable.sizes):
            named[_KINDS.get(key.lower())] = variable
            by_standard_name[_KINDS.get(str(variable.attrs.get("standard_name")))] = variable
    variables = {kind: variable for kind, variable in (by_standard_name | named).items() if kind}
    if not variables:
        raise NoWeatherError(f"{name}: holds no temperature, humidity or geopotential on pressure levels")
    return [field for kind, variable in variables.items() for field in _fields_of(path, name, contents, variable, kind)]
