"""Weather in GRIB 1 and 2, through ecCodes. No index file is written."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import eccodes
import numpy as np

from tmgrid.core.errors import DamagedFileError
from tmgrid.core.origin import Status, WeatherModel
from tmgrid.physics.constants import STANDARD_GRAVITY
from tmgrid.physics.jit import kernel
from tmgrid.sources.weather.field import Field, NoWeatherError, ReadBox, model_levels_error, projected_grid_error

_SCALES = {"t": 1.0, "q": 1.0, "r": 0.01, "z": 1.0, "gh": STANDARD_GRAVITY}
_MODELS = {"ecmf": WeatherModel.ERA5, "kwbc": WeatherModel.GFS}
_MISSING = 1e30
_PARAMETER_KEYS = {  # what decides a message's short name, by edition
    1: ("centre", "table2Version", "indicatorOfParameter", "indicatorOfTypeOfLevel", "level"),
    2: (
        "centre",
        "discipline",
        "parameterCategory",
        "parameterNumber",
        "typeOfFirstFixedSurface",
        "level",
        "productDefinitionTemplateNumber",
    ),
}


class _Grid(NamedTuple):
    lat: np.ndarray
    lon: np.ndarray
    model: WeatherModel
    columns_first: bool


# Where a message lies or, if it has a `scale`, where its 16-bit integers do. One that a step lacks has length 0.
_PLACE = np.dtype([("start", "i8"), ("length", "i8"), ("reference", "f8"), ("scale", "f8")])
_Place = tuple[int, int, float, float]


class _Address(NamedTuple):
    places: np.ndarray  # (time, level)
    columns_first: bool


def _messages(local: Path, name: str) -> Iterator[Any]:
    end = 0
    with local.open("rb") as file:
        while (message := eccodes.codes_grib_new_from_file(file)) is not None:
            end = eccodes.codes_get_message_offset(message) + eccodes.codes_get_message_size(message)
            try:
                yield message
            finally:
                eccodes.codes_release(message)
        file.seek(end)
        if file.read(4).strip(b"\0\r\n "):  # ecCodes passes over the first bytes of a message that was cut off
            raise DamagedFileError(f"{name}: the file is truncated")


def _grid(name: str, message: Any) -> _Grid:
    get = partial(eccodes.codes_get, message)
    if get("gridType") not in ("regular_ll", "regular_gg") or get("alternativeRowScanning"):
        raise projected_grid_error(name, f"projected or irregular ({get('gridType')})")
    columns_first = bool(get("jPointsAreConsecutive"))
    shape, order = (get("Nj"), get("Ni")), "F" if columns_first else "C"
    lat, lon = (
        eccodes.codes_get_array(message, key).reshape(shape, order=order) for key in ("latitudes", "longitudes")
    )
    return _Grid(lat[:, 0].copy(), lon[0].copy(), _MODELS.get(get("centre"), WeatherModel.UNKNOWN), columns_first)


def _valid_time(date: int, time: int) -> np.datetime64:
    return np.datetime64(f"{date // 10000}-{date // 100 % 100:02}-{date % 100:02}T{time // 100:02}:{time % 100:02}")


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


def scan(path: Path, local: Path, name: str) -> list[Field]:
    grids: dict[str, _Grid] = {}
    found: dict[tuple[str, str, int], dict[tuple[int, int, Status], dict[int, _Place]]] = defaultdict(dict)
    short_names: dict[tuple[int, ...], str] = {}
    level_types, repeats = set(), Counter[tuple[object, ...]]()
    for message in _messages(local, name):
        text, number = partial(eccodes.codes_get_string, message), partial(eccodes.codes_get_long, message)
        parameter = tuple(map(number, _PARAMETER_KEYS[number("edition")]))
        if parameter not in short_names:  # the look-up costs half as much as parsing the message
            short_names[parameter] = text("shortName")
        if (kind := short_names[parameter]) not in _SCALES:
            continue
        level_types.add(level_type := text("typeOfLevel"))
        if level_type != "isobaricInhPa":
            continue
        if (grid := text("md5GridSection")) not in grids:
            grids[grid] = _grid(name, message)
        preliminary = eccodes.codes_is_defined(message, "expver") and text("expver") == "0005"
        step = number("validityDate"), number("validityTime"), Status.PRELIMINARY if preliminary else Status.FINAL
        # A repeated message, from joined files or an ensemble, makes a field of its own, to be compared with the first.
        level = number("level")
        repeats[kind, grid, step, level] += 1
        found[kind, grid, repeats[kind, grid, step, level]].setdefault(step, {})[level] = _place(message)
    if not found and "hybrid" in level_types:
        raise model_levels_error(name)
    if not found:
        raise NoWeatherError(f"{name}: holds no temperature, humidity or geopotential on pressure levels")
    fields = []
    for (kind, grid, _), steps in found.items():
        levels = sorted({level for places in steps.values() for level in places})
        places = np.array([[held.get(level, (0, 0, 0, 0)) for level in levels] for held in steps.values()], _PLACE)
        lat, lon, model, columns_first = grids[grid]
        fields.append(
            Field(
                path=path,
                kind=kind,
                times=np.array([_valid_time(date, time) for date, time, _ in steps]),
                status=np.array([status for *_, status in steps], np.int8),
                lead=np.full(len(steps), np.nan, np.float32),
                levels=np.array(levels, float),
                lat=lat,
                lon=lon,
                model=model,
                chunks=(1, 1 if (places["scale"] > 0).mean() > 0.5 else len(lat), len(lon)),
                address=_Address(places, columns_first),
                scale=_SCALES[kind],
            )
        )
    return fields


def _decode(content: bytes) -> np.ndarray:
    message = eccodes.codes_new_from_message(content)
    try:
        eccodes.codes_set_double(message, "missingValue", _MISSING)
        values = eccodes.codes_get_values(message)
        return np.where(values == _MISSING, np.nan, values)
    finally:
        eccodes.codes_release(message)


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
    shape = len(field.lat), len(field.lon)
    for number in np.flatnonzero(places["scale"] == 0):
        start, length, *_ = places[number]
        values = _decode(content[start : start + length].tobytes()) if length else np.full(shape, np.inf)
        out[number] = values.reshape(shape, order="F" if field.address.columns_first else "C")[rows, columns]
    return out.reshape(len(times), len(levels), *out.shape[1:])


def open_field(local: Path, field: Field) -> ReadBox:
    return partial(_read, local, field)
