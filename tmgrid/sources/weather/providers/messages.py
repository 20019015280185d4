"""Holding a forecast's GRIB messages against what was asked for, and cropping them to a box."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import eccodes
import numpy as np

from tmgrid.sources.download import UnsoundReplyError
from tmgrid.sources.eccodes_handles import released
from tmgrid.sources.weather.formats.grib import decode
from tmgrid.sources.weather.providers.centre import Message, Step
from tmgrid.sources.weather.providers.holdings import Box, Crop

_LENGTH = slice(8, 16)  # where a GRIB 2 message says how long it is


def split(content: bytes) -> list[bytes]:
    """The messages of a reply that holds whole ones and nothing else."""
    messages, start = list[bytes](), 0
    while start < len(content) or not messages:
        length = int.from_bytes(content[start : start + _LENGTH.stop][_LENGTH])
        message = content[start : start + length]
        if not (len(message) == length and message.startswith(b"GRIB") and message.endswith(b"7777")):
            raise UnsoundReplyError("the reply is not whole GRIB messages")
        messages.append(message)
        start += length
    return messages


@contextmanager
def _opened(content: bytes) -> Iterator[Any]:
    try:
        with released(eccodes.codes_new_from_message(content)) as handle:
            yield handle
    except eccodes.CodesInternalError as error:
        raise UnsoundReplyError(f"a GRIB message is damaged ({error})") from None


def _identify(handle: Any, step: Step) -> Message:
    number = partial(eccodes.codes_get_long, handle)
    for prefix, time in ("data", step.run), ("validity", step.time):
        if f"{number(prefix + 'Date')}{number(prefix + 'Time'):04}" != f"{time.item():%Y%m%d%H%M}":
            raise UnsoundReplyError("the reply holds another run or step")
    is_on_level = eccodes.codes_get_string(handle, "typeOfLevel") == "isobaricInhPa"
    return Message(eccodes.codes_get_string(handle, "shortName"), number("level") if is_on_level else 0)


def _crop_of(handle: Any, box: Box) -> Crop:
    get = partial(eccodes.codes_get, handle)
    if get("gridType") != "regular_ll" or get("iScansNegatively") or get("jPointsAreConsecutive"):
        raise UnsoundReplyError("the reply is on an unexpected grid")
    lat = np.linspace(get("latitudeOfFirstGridPointInDegrees"), get("latitudeOfLastGridPointInDegrees"), get("Nj"))
    lon = get("longitudeOfFirstGridPointInDegrees") + get("iDirectionIncrementInDegrees") * np.arange(get("Ni"))
    crop = box.crop(lat, lon)
    if not crop.covers(box):
        raise UnsoundReplyError("the reply does not cover the region")
    return crop


def cropped(content: bytes, wanted: Message, step: Step, box: Box) -> bytes:
    """One message, cut to the box and packed in 16 bits, as ERA5 is. So the globe is unpacked only once."""
    if len(split(content)) > 1:
        raise UnsoundReplyError("the index does not describe the file")
    with _opened(content) as handle:
        if _identify(handle, step) != wanted:
            raise UnsoundReplyError("the index does not describe the file")
        crop = _crop_of(handle, box)
        width, points = (eccodes.codes_get_long(handle, key) for key in ("Ni", "numberOfDataPoints"))
        rows = decode(content, points, width * (int(crop.rows.max()) + 1)).reshape(-1, width)
        values = rows[np.ix_(crop.rows, crop.columns)]
        if not np.isfinite(values).all():
            raise UnsoundReplyError(f"{wanted} has gaps in the region")
        return _repacked(handle, crop, values)


def _repacked(source: Any, crop: Crop, values: np.ndarray) -> bytes:
    keys: dict[str, Any] = {"packingType": "grid_simple", "bitsPerValue": 16, "decimalScaleFactor": 0}
    keys |= {"bitmapPresent": 0, "Ni": len(crop.lon), "Nj": len(crop.lat), "numberOfDataPoints": values.size}
    keys["jScansPositively"] = 1
    for end, index in ("First", 0), ("Last", -1):
        keys[f"latitudeOf{end}GridPointInDegrees"] = float(crop.lat[index])
        keys[f"longitudeOf{end}GridPointInDegrees"] = float(crop.lon[index] % 360)
    with released(eccodes.codes_clone(source, headers_only=True)) as handle:
        for key, value in keys.items():
            eccodes.codes_set(handle, key, value)
        eccodes.codes_set_values(handle, values.ravel())
        return eccodes.codes_get_message(handle)


def relabelled(content: bytes, lead: int) -> bytes:
    """A message of a field that never changes, for another step of its run."""
    with _opened(content) as handle:
        eccodes.codes_set_long(handle, "step", lead)
        return eccodes.codes_get_message(handle)
