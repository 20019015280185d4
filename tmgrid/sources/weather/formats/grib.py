"""Weather in GRIB 1 and 2, through ecCodes. No index file is written."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import eccodes
import numpy as np

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.core.origin import Status, WeatherModel
from tmgrid.physics.constants import STANDARD_GRAVITY
from tmgrid.physics.jit import kernel
from tmgrid.sources.eccodes_handles import released
from tmgrid.sources.weather.field import (
    MOST_NODES,
    SURFACE_KINDS,
    Field,
    NoWeatherError,
    ReadBox,
    check_size,
    means_error,
    model_levels_error,
    projected_grid_error,
)
from tmgrid.sources.weather.formats.complex_packing import first_values, has_zeroed_codes
from tmgrid.sources.weather.formats.grib_header import Header, header_of
from tmgrid.sources.weather.model_levels import coefficients_of, nominal_pressures

_ON_LEVELS = {"t": 1.0, "q": 1.0, "r": 0.01, "z": 1.0, "gh": STANDARD_GRAVITY}  # each with its scale
_AT_SURFACE = {
    "2t": ("t2m", 1.0),
    "2d": ("d2m", 1.0),
    "2sh": ("q2m", 1.0),
    "sp": ("sp", 0.01),
    "z": ("zs", 1.0),
    "orog": ("zs", STANDARD_GRAVITY),
    "tcwv": ("tcwv", 1.0),
    "pwat": ("tcwv", 1.0),
}
_HPA_PER_LEVEL = {"isobaricInhPa": 1.0, "isobaricInPa": 0.01}
_MISSING = 1e30
_MOST_PADDING = 119  # bytes after a message; ECMWF pads to multiples of 120
# By edition, the keys that decide what a message holds, and those that decide its header. Each is worked out once.
_PARAMETER_KEYS = {
    1: ("centre", "table2Version", "indicatorOfParameter", "indicatorOfTypeOfLevel", "level"),
    2: (
        "centre",
        "discipline",
        "parameterCategory",
        "parameterNumber",
        "typeOfFirstFixedSurface",
        "scaleFactorOfFirstFixedSurface",
        "scaledValueOfFirstFixedSurface",
        "productDefinitionTemplateNumber",
        "tablesVersion",
    ),
}
_RUN_KEYS = ("dataDate", "dataTime", "generatingProcessIdentifier")
_HEADER_KEYS = {
    1: (*_RUN_KEYS, "P1", "P2", "timeRangeIndicator"),
    2: (*_RUN_KEYS, "validityDate", "validityTime", "productDefinitionTemplateNumber", "typeOfProcessedData"),
}


class _Parameter(NamedTuple):
    kind: str
    scale: float
    level: float  # hPa, or a model level's number
    is_hybrid: bool = False


class _Grid(NamedTuple):
    lat: np.ndarray
    lon: np.ndarray
    columns_first: bool
    half_levels: np.ndarray | None  # of model levels


# Where a message lies or, if it has a `scale`, where its 16-bit integers do. One that a step lacks has length 0.
_PLACE = np.dtype([("start", "i8"), ("length", "i8"), ("reference", "f8"), ("scale", "f8")])
_Place = tuple[int, int, float, float]


class _Address(NamedTuple):
    places: np.ndarray  # (time, level)
    columns_first: bool


def _check_gap(name: str, content: np.ndarray, start: int, stop: int) -> None:
    """ecCodes passes over anything between messages, and so over one whose start is zeroed or that is cut off."""
    gap = content[start : min(stop, start + _MOST_PADDING + 1)].tobytes()
    if len(gap) > _MOST_PADDING or b"7777" in gap or stop == len(content) and gap.startswith(b"G"):
        raise DamagedFileError(f"{name}: the file is truncated or damaged, from byte {start:,}")


def _messages(local: Path, name: str) -> Iterator[Any]:
    end, content = 0, np.memmap(local, np.uint8, "r")
    with local.open("rb") as file:
        while (message := eccodes.codes_grib_new_from_file(file)) is not None:
            with released(message):
                start = eccodes.codes_get_message_offset(message)
                if start != end:
                    _check_gap(name, content, end, start)
                end = start + eccodes.codes_get_message_size(message)
                yield message
    _check_gap(name, content, end, len(content))


def _grid(name: str, message: Any, is_hybrid: bool) -> _Grid:
    get = partial(eccodes.codes_get, message)
    if get("gridType") not in ("regular_ll", "regular_gg") or get("alternativeRowScanning"):
        raise projected_grid_error(name, f"projected or irregular ({get('gridType')})")
    check_size(name, "nodes", max(get("Ni") * get("Nj"), get("numberOfDataPoints")), MOST_NODES)
    columns_first = bool(get("jPointsAreConsecutive"))
    shape, order = (get("Nj"), get("Ni")), "F" if columns_first else "C"
    lat, lon = (
        eccodes.codes_get_array(message, key).reshape(shape, order=order) for key in ("latitudes", "longitudes")
    )
    half_levels = None
    if is_hybrid:
        if not get("NV") or get("NV") % 2 or get("centre") != "ecmf":
            raise model_levels_error(name)
        half_levels = eccodes.codes_get_array(message, "pv").reshape(2, -1)
    return _Grid(lat[:, 0].copy(), lon[0].copy(), columns_first, half_levels)


def _parameter(message: Any, names: Mapping[str, str]) -> _Parameter | None:
    short_name, level_type = (eccodes.codes_get_string(message, key) for key in ("shortName", "typeOfLevel"))
    kind = next((kind for kind, called in names.items() if called == short_name), short_name)
    if level_type in _HPA_PER_LEVEL:
        level = round(eccodes.codes_get_double(message, "level") * _HPA_PER_LEVEL[level_type], 4)
        return _Parameter(kind, _ON_LEVELS[kind], level) if kind in _ON_LEVELS else None
    if level_type == "hybrid":
        number = eccodes.codes_get_long(message, "level")
        if number == 1 and kind in ("lnsp", "z"):  # where ECMWF keeps its surface
            return _Parameter("zs" if kind == "z" else kind, 1, 0)
        return _Parameter(kind, 1, number, is_hybrid=True) if kind in ("t", "q") else None
    is_elsewhere = short_name == "z" and level_type != "surface" or level_type == "pressureFromGroundLayer"
    return _Parameter(*_AT_SURFACE[short_name], 0) if short_name in _AT_SURFACE and not is_elsewhere else None


def _place(message: Any) -> _Place:
    """ERA5's packing is so plain that reading the integers costs a tenth of parsing the message again."""
    number, start = partial(eccodes.codes_get_long, message), eccodes.codes_get_message_offset(message)
    if (
        eccodes.codes_get_string(message, "packingType") == "grid_simple"
        and number("bitsPerValue") == 16
        and not (number("bitmapPresent") or number("decimalScaleFactor") or number("jPointsAreConsecutive"))
    ):
        reference, scale = eccodes.codes_get_double(message, "referenceValue"), 2.0 ** number("binaryScaleFactor")
        return start + number("offsetBeforeData"), 2 * number("numberOfDataPoints"), reference, scale
    return start, eccodes.codes_get_message_size(message), 0, 0


@cache
def _known_parameters(names: frozenset[tuple[str, str]]) -> dict[tuple[int, ...], _Parameter | None]:
    """Kept from file to file, since a forecast has a file for each step, in which no parameter comes twice."""
    return {}


def _described(local: Path, name: str, names: Mapping[str, str]) -> Iterator[tuple[Any, _Parameter, Header]]:
    """The messages that are of use."""
    parameters = _known_parameters(frozenset(names.items()))
    headers: dict[tuple[object, ...], Header] = {}
    for message in _messages(local, name):
        number = partial(eccodes.codes_get_long, message)
        edition = number("edition")
        what = tuple(map(number, _PARAMETER_KEYS[edition]))
        if what not in parameters:
            parameters[what] = _parameter(message, names)
        if parameter := parameters[what]:
            expver = eccodes.codes_is_defined(message, "expver") and eccodes.codes_get_string(message, "expver")
            when = what[0], expver, *map(number, _HEADER_KEYS[edition])
            if when not in headers:
                headers[when] = header_of(message)
            yield message, parameter, headers[when]


def _field(path: Path, kind: str, scale: float, grid: _Grid, steps: dict[Header, dict[float, _Place]]) -> Field:
    levels = sorted({level for places in steps.values() for level in places})
    places = np.array([[held.get(level, (0, 0, 0, 0)) for level in levels] for held in steps.values()], _PLACE)
    pressures, coefficients = np.array(levels, float), None
    if grid.half_levels is not None:
        coefficients = coefficients_of(str(path), pressures, grid.half_levels)
        pressures = nominal_pressures(coefficients)
    return Field(
        path=path,
        kind=kind,
        times=np.array([step.time for step in steps]),
        status=np.array([step.status for step in steps], np.int8),
        lead=np.array([step.lead if step.status == Status.FORECAST else np.nan for step in steps], np.float32),
        levels=pressures,
        lat=grid.lat,
        lon=grid.lon,
        model=next(iter(steps)).model,
        chunks=(1, 1 if (places["scale"] > 0).mean() > 0.5 else len(grid.lat), len(grid.lon)),
        address=_Address(places, grid.columns_first),
        scale=scale,
        coefficients=coefficients,
    )


def scan(path: Path, local: Path, name: str, names: Mapping[str, str]) -> list[Field]:
    grids: dict[str, _Grid] = {}
    found: dict[tuple[str, float, str, WeatherModel, int], dict[Header, dict[float, _Place]]] = defaultdict(dict)
    repeats, refusal = Counter[tuple[object, ...]](), None
    for message, (kind, scale, level, is_hybrid), header in _described(local, name, names):
        grid = eccodes.codes_get_string(message, "md5GridSection") + "hybrid" * is_hybrid
        try:
            if header.averaging:
                raise means_error(name, kind, header.averaging)
            if grid not in grids:
                grids[grid] = _grid(name, message, is_hybrid)
        except InputError as error:
            refusal = refusal if kind in SURFACE_KINDS else error
            continue
        # A repeated message, from joined files or an ensemble, makes a field of its own, to be compared with the first.
        repeats[kind, grid, header, level] += 1
        steps = found[kind, scale, grid, header.model, repeats[kind, grid, header, level]]
        steps.setdefault(header, {})[level] = _place(message)
    if refusal and all(kind in SURFACE_KINDS for kind, *_ in found):
        raise refusal
    if not found:
        raise NoWeatherError(f"{name}: holds no temperature, humidity or geopotential on pressure levels")
    return [_field(path, kind, scale, grids[grid], steps) for (kind, scale, grid, *_), steps in found.items()]


def decode(content: bytes, points: int, count: int) -> np.ndarray:
    """At least the first `count` of a message's values, with NaN for gaps."""
    if (values := first_values(content, points, count)) is not None:
        return values
    with released(eccodes.codes_new_from_message(content)) as message:
        eccodes.codes_set_double(message, "missingValue", _MISSING)
        values = eccodes.codes_get_values(message)
        return np.where(values == _MISSING, np.nan, values)


@kernel
def _unpack_plain(content: np.ndarray, places: np.ndarray, width: int, top: int, left: int, out: np.ndarray) -> None:
    """Fill `out` (message, row, column) from those messages that are big-endian 16-bit integers, row by row."""
    for number in range(len(places)):
        place = places[number]
        for row in range(out.shape[1] if place.scale else 0):
            start = place.start + 2 * ((top + row) * width + left)
            source, target = content[start : start + 2 * out.shape[2]], out[number, row]
            for i in range(len(target)):
                target[i] = (np.int32(source[2 * i]) << 8 | source[2 * i + 1]) * place.scale + place.reference


def _read(local: Path, field: Field, times: np.ndarray, levels: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
    places, content = field.address.places[np.ix_(times, levels)].ravel(), np.memmap(local, np.uint8, "r")
    if (places["start"] + places["length"]).max() > len(content):
        raise DamagedFileError(f"{field.name}: the file is truncated")
    out = np.empty((len(places), rows.stop - rows.start, columns.stop - columns.start), np.float32)
    _unpack_plain(np.asarray(content), places, len(field.lon), rows.start, columns.start, out)
    width, points = len(field.lon), len(field.lat) * len(field.lon)
    count = points if field.address.columns_first else rows.stop * width
    for number in np.flatnonzero(places["scale"] == 0):
        start, length, *_ = places[number]
        message = content[start : start + length].tobytes()
        # Dry air and flat ground can pack to zeros.
        varies_everywhere = field.kind in ("t", "z", "gh") or field.levels[levels[number % len(levels)]] >= 400
        if varies_everywhere and has_zeroed_codes(message):
            raise DamagedFileError(f"{field.name}: a message has a block of zeros, as where a download is unfinished")
        values = decode(message, points, count) if length else np.full(points, np.inf)
        grid = values.reshape(width, -1).T if field.address.columns_first else values.reshape(-1, width)
        out[number] = grid[rows, columns]
    out = out.reshape(len(times), len(levels), *out.shape[1:])
    out[(places["length"] == 0).reshape(out.shape[:2]).any(axis=1)] = np.nan  # or it might pass for masked ground
    return out


def open_field(local: Path, field: Field) -> ReadBox:
    return partial(_read, local, field)
