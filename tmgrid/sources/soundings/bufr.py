"""Radiosonde reports in WMO's BUFR, through ecCodes.

Templates differ between services, and may put temperatures or pressures before or after the levels. So a report is
walked in order, and each value goes to the level that it stands in.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import eccodes
import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.physics.constants import STANDARD_GRAVITY
from tmgrid.sources.eccodes_handles import released
from tmgrid.sources.soundings.profiles import Profiles, nominal_time

_SOUNDINGS = 2  # WMO's data category
_MOST_SUBSETS = 1000

# For each key, its column and the factor to our unit.
_LEVEL_KEYS = {
    "pressure": ("pressure", 0.01),
    "nonCoordinateGeopotential": ("height", 1 / STANDARD_GRAVITY),
    "nonCoordinateGeopotentialHeight": ("height", 1),
    "airTemperature": ("temperature", 1),
    "dewpointTemperature": ("dew_point", 1),
    "relativeHumidity": ("relative_humidity", 1),
    # Divided by the bit that marks the surface, flags become odd there.
    "verticalSoundingSignificance": ("surface", 2**-6),
    "extendedVerticalSoundingSignificance": ("surface", 2**-17),
}
_BEFORE_PRESSURE = "extendedVerticalSoundingSignificance"


def _values(report: Any, key: str) -> np.ndarray:
    values = eccodes.codes_get_double_array(report, key)
    return np.where(values == eccodes.CODES_MISSING_DOUBLE, np.nan, values)


def _first(report: Any, *keys: str) -> float:
    """The first value of the first key that has one."""
    values = (_values(report, f"#1#{key}")[0] for key in keys if eccodes.codes_is_defined(report, key))
    return next(filter(np.isfinite, values), np.nan)


def _level_numbers(report: Any) -> dict[str, list[int]]:
    """For each key, the level of each of its values. Those before the first level get -1."""
    numbers: dict[str, list[int]] = defaultdict(list)
    keys, level = eccodes.codes_bufr_keys_iterator_new(report), -1
    while eccodes.codes_bufr_keys_iterator_next(keys):
        key = eccodes.codes_bufr_keys_iterator_get_name(keys).rpartition("#")[2]
        level += key == "pressure"
        if key in _LEVEL_KEYS:
            numbers[key].append(level + (key == _BEFORE_PRESSURE))
    eccodes.codes_bufr_keys_iterator_delete(keys)
    return numbers


def _levels(report: Any) -> dict[str, np.ndarray]:
    numbers = _level_numbers(report)
    count = len(numbers.get("pressure", []))
    columns = {name: np.full(count, np.nan) for name, _ in _LEVEL_KEYS.values()}
    for key, found in numbers.items():
        name, factor = _LEVEL_KEYS[key]
        levels, first = np.unique(found, return_index=True)
        inside = (levels >= 0) & (levels < count)
        columns[name][levels[inside]] = factor * _values(report, key)[first[inside]]
    columns["surface"] = np.floor(columns["surface"]) % 2 == 1
    upward = np.argsort(-columns["pressure"], kind="stable")  # a dropsonde reports from the top
    return {name: values[upward] for name, values in columns.items()}


def _station(report: Any) -> str:
    number = 1000 * _first(report, "blockNumber") + _first(report, "stationNumber")
    if np.isfinite(number):
        return f"{number:05.0f}"
    key = "#1#shipOrMobileLandStationIdentifier"
    return eccodes.codes_get_string(report, key).strip() if eccodes.codes_is_defined(report, key) else ""


def _launch(report: Any) -> np.datetime64:
    try:
        year, month, day, hour = (int(_first(report, key)) for key in ("year", "month", "day", "hour"))
        launch = datetime(year, month, day, hour, int(np.nan_to_num(_first(report, "minute"))))
    except (ValueError, OverflowError):
        return np.datetime64("NaT", "m")
    return np.datetime64(launch if 1900 <= year < 2200 else "NaT", "m")


def _sounding(report: Any) -> Profiles:
    eccodes.codes_set(report, "skipExtraKeyAttributes", 1)
    eccodes.codes_set(report, "unpack", 1)
    levels = _levels(report)
    return Profiles(
        station=np.array([_station(report)], object),
        time=nominal_time(np.array([_launch(report)])),
        lat=np.round([_first(report, "latitude")], 5),  # or the pole is a little past 90
        lon=np.round([_first(report, "longitude")], 5),
        elevation=np.array([_first(report, "heightOfStationGroundAboveMeanSeaLevel", "heightOfStation")]),
        count=np.array([len(levels["pressure"])]),
        **levels,
    )


def _soundings(content: bytes) -> Iterator[Profiles]:
    with released(eccodes.codes_new_from_message(content)) as message:
        if eccodes.codes_get(message, "dataCategory") != _SOUNDINGS:
            return
        subsets = eccodes.codes_get(message, "numberOfSubsets")
        if subsets > _MOST_SUBSETS:
            raise InputError(f"a message holds {subsets:,} reports; the limit is {_MOST_SUBSETS:,}")
        if subsets == 1:
            yield _sounding(message)
            return
    for subset in range(1, subsets + 1):
        with released(eccodes.codes_new_from_message(content)) as message:
            eccodes.codes_set(message, "unpack", 1)
            eccodes.codes_set(message, "extractSubset", subset)
            eccodes.codes_set(message, "doExtractSubsets", 1)
            with released(eccodes.codes_clone(message)) as report:
                yield _sounding(report)


def parse(content: bytes) -> Iterator[Profiles]:
    """Anything may stand between the messages, such as the headings of bulletins."""
    start = content.find(b"BUFR")
    while start >= 0:
        stop = start + 4
        if content[start + 7 : start + 8] in (b"\2", b"\3", b"\4"):  # the edition, so this is no word in a heading
            stop = start + max(int.from_bytes(content[start + 4 : start + 7]), 8)
            if content[stop - 4 : stop] != b"7777":
                raise InputError(f"the BUFR message at byte {start:,} is cut short or damaged")
            try:
                yield from _soundings(content[start:stop])
            except (eccodes.CodesInternalError, UnicodeError, IndexError) as error:
                raise InputError(f"ecCodes cannot decode the BUFR message at byte {start:,} ({error})") from error
        start = content.find(b"BUFR", stop)
