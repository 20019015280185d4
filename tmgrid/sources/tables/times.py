"""A table's times in UTC, from whichever of its columns hold them."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tmgrid.core.table_options import TableOptions
from tmgrid.core.zones import Zone, gps_to_utc, parse_zone
from tmgrid.sources.tables import dates
from tmgrid.sources.tables.column import Column, mask
from tmgrid.sources.tables.headers import parse_header
from tmgrid.sources.tables.numbers import MISSING, parse_numbers

# Times that count from an origin, and the seconds in their unit.
_COUNTS = {"mjd": ("1858-11-17", 86400), "excel": ("1899-12-30", 86400), "unix": ("1970-01-01", 1)}
_NOT_A_ZONE = r"(?i)|[ymdhs\W]+|iso.*|mjd|excel|unix|decimal.year|year|days?|doy|hours?|min|sec|seconds|[年月日时分秒]+"
_SECONDS = r"^(0|[1-9]\d*)(\.\d+)?$"  # leading zeros would mean HHMMSS
_UNREADABLE = "is not a date and time, such as 2020-01-31 06:00"
_OWN_ZONES = "the zone that each one names"
_FIRST, _LAST = np.array(["1900", "2200"], "M8[ms]")


@dataclass
class _Times:
    times: np.ndarray
    columns: list[Column]  # those that it came from
    zones: pa.ChunkedArray | None = None  # what each cell says of its zone
    in_utc: bool = False  # as in `Column`


def _checked(column: Column, times: np.ndarray, cause: str) -> np.ndarray:
    wrong = ~((times >= _FIRST) & (times < _LAST))
    if wrong.any():
        wrong &= ~mask(pc.match_substring_regex(column.text, MISSING))
    if wrong.any():
        raise column.error(wrong, cause)
    return times


def _precision(column: Column) -> float:
    """The value of the last decimal place that the column prints."""
    mark = np.maximum(*(pc.find_substring(column.text, mark).to_numpy() for mark in ".,"))
    decimals = pc.binary_length(column.text).to_numpy() - mark - 1
    return 10.0 ** -min(int(decimals.max(initial=0, where=mark >= 0)), 20)


def _counted(column: Column, kind: str) -> np.ndarray:
    values = parse_numbers(column)
    with np.errstate(over="ignore", invalid="ignore"):
        if kind in _COUNTS:
            origin, unit = _COUNTS[kind]
            times = dates.after(np.array(origin, "M8[ms]"), values * unit)
        else:
            times, unit = dates.from_decimal_year(values), 366 * 86400
    return _checked(column, dates.snapped(times, min(_precision(column), 1e-3) * unit), f"is not a time as {kind}")


def is_clock(column: Column) -> bool:
    """Whether a column holds times of day without dates."""
    if column.times is not None:
        return False
    first = next((cell for cell in map(str, column.text[:1000]) if cell), "")
    return bool(re.fullmatch(rf"(?i){dates.CLOCK} ?[A-Z]*([-+][\d:]+)?|\d\d?|\d{{4}}", first))


def _iso_stamps(column: Column) -> _Times | None:
    """A column that is all in ISO 8601, with offsets or without, which Arrow reads unaided."""
    if column.times is not None:
        return _Times(column.times, [column], in_utc=column.in_utc)
    if match := re.fullmatch(rf"{dates.ISO_STAMP}(Z|[-+]\d\d:?\d\d)?", column.text[0].as_py()):
        with suppress(ValueError):
            times = column.text.cast(pa.timestamp("ms", match[1] and "UTC")).to_numpy()
            ends = pc.unique(pc.utf8_slice_codeunits(column.text, -len("+08:00"))).to_pylist() if match[1] else []
            for offset in re.findall(r"[-+][\d:]+", " ".join(ends)):
                parse_zone(offset)  # Arrow takes offsets that no place has, such as +18:00 mistyped for +08:00
            return _Times(times, [column], in_utc=bool(match[1]))
    return None


def _typed_stamps(column: Column, options: TableOptions) -> _Times:
    distinct, index = column.distinct()  # stations share their epochs
    day, seconds, zones = dates.split_stamps(pc.utf8_upper(pc.utf8_normalize(distinct.text, "NFKC")))
    order = options.date_order or _order_in_header(parse_header(column.header).note.lower())
    times = _checked(distinct, dates.after(dates.parse_dates(distinct, day, order), seconds), _UNREADABLE)
    return _Times(times[index], [column], zones.take(index))


def _stamps(column: Column, options: TableOptions) -> _Times:
    note = parse_header(column.header).note.lower()
    if note in _COUNTS:
        return _Times(_counted(column, note), [column])
    if reading := _iso_stamps(column):
        _checked(column, reading.times, _UNREADABLE)
        return reading
    head = column.text[:1000]
    if pc.any(pc.match_substring_regex(head, r"^(19|20)\d\d[.,]\d{4,}$")).as_py():
        return _Times(_counted(column, "a decimal year"), [column])
    if (counts := mask(pc.match_substring_regex(head, r"^(\d{5}|1[0-8]\d{8})([.,]\d+)?$"))).any():
        raise column.error(counts, "counts from an origin; say which in the header: time (excel), (mjd) or (unix)")
    return _typed_stamps(column, options)


def _order_in_header(note: str) -> str | None:
    match = re.match(r"(d)d?\W(m)m?\W(y)|(m)m?\W(d)d?\W(y)", note)
    return "".join(filter(None, match.groups())) if match else None


def _day(parts: dict[str, Column], options: TableOptions) -> _Times | None:
    if "date" in parts:
        return _stamps(parts["date"], options)
    for name, kind in {"mjd": "mjd", "decimal_year": "a decimal year"}.items():
        if name in parts and not {"year", "doy"} <= parts.keys():
            return _Times(_counted(parts[name], kind), [parts[name]])
    if "year" not in parts:
        return None
    year = dates.full_year(parse_numbers(parts["year"]))
    if "doy" in parts and not {"month", "day"} <= parts.keys():
        times = dates.from_day_of_year(year, parse_numbers(parts["doy"]))
        used = [parts["doy"], parts["year"]]
        times = dates.snapped(times, min(_precision(used[0]), 1e-2) * 86400)
    elif {"month", "day"} <= parts.keys():
        times = dates.from_calendar(year, parse_numbers(parts["month"]), parse_numbers(parts["day"]))
        used = [parts["day"], parts["month"], parts["year"]]
    elif np.any(year > np.floor(year)):
        return _Times(_counted(parts["year"], "a decimal year"), [parts["year"]])
    else:
        return None
    return _Times(_checked(used[0], times, "makes no date with the year and month of its row"), used)


def _has_clock(day: _Times) -> bool:
    if day.in_utc:  # midnight is that of each cell's own zone
        return pc.any(pc.match_substring_regex(day.columns[0].text, r"[ T][0:.]*[1-9]")).as_py()
    return bool(np.any(day.times > day.times.astype("M8[D]")))


def _add_clock(day: _Times, parts: dict[str, Column], options: TableOptions) -> _Times:
    if not parts.keys() & {"time", "hour", "second"} or _has_clock(day):
        return day  # if it has a time of day, other columns can only repeat that
    if day.in_utc:
        day = _typed_stamps(day.columns[0], options)
    clock = parts.get("time") or parts.get("hour")
    used = [parts[name] for name in ("hour", "minute", "second") if name in parts]
    zones = day.zones
    if clock and ("time" in parts or pc.any(pc.match_substring(clock.text, ":")).as_py()):
        text = pc.replace_substring_regex(pc.utf8_upper(clock.text), r"^(\d\d)(\d\d)$", r"\1:\2")
        date, seconds, zones = dates.split_stamps(pc.replace_substring_regex(text, r"^(\d\d?)$", r"\1:00"))
        seconds, used = np.where(mask(pc.not_equal(date, "")) | mask(pc.equal(text, "")), np.nan, seconds), [clock]
    elif clock:
        zero = np.zeros(len(day.times))
        hour, minute, second = (parse_numbers(parts[n]) if n in parts else zero for n in ("hour", "minute", "second"))
        seconds = dates.seconds_of_day(hour, minute, second)
    else:
        seconds = parse_numbers(parts["second"])
        grouped = mask(pc.match_substring_regex(parts["second"].text, r"^\d\d?[.,]\d00$")) & (
            seconds != np.floor(seconds)
        )
        if grouped.any() and not np.any(seconds > 86.4):
            raise parts["second"].error(grouped, "could have a thousands mark; save it without")
        seconds = np.where((seconds >= 0) & (seconds <= 86400), seconds, np.nan)
    _checked(used[0], dates.after(np.array(0, "M8[ms]"), seconds), "is not a time of day")
    return _Times(dates.after(day.times, seconds), [*used, *day.columns], zones)


def _to_utc(column: Column, times: np.ndarray, zone: Zone) -> np.ndarray:
    if isinstance(zone, str):
        return gps_to_utc(times)
    if (offset := zone.utcoffset(None)) is not None:
        return times - np.timedelta64(offset, "ms")
    local = pd.DatetimeIndex(times).tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    if (unclear := local.isna() & ~np.isnat(times)).any():
        raise column.error(unclear, f"is skipped or repeated when clocks change in {zone}; write its UTC offset")
    return local.tz_convert(None).to_numpy("M8[ms]")


def _table_zone(reading: _Times, options: TableOptions) -> tuple[Zone, str] | None:
    """The zone that the header or else the options state, and which of them did."""
    for column in reading.columns:
        note = parse_header(column.header).note
        for word in [note, *re.split(r"[,;\s]+", re.sub(r"\s*([-+])\s*", r"\1", note))]:
            try:
                return parse_zone(word), "as the header says"
            except ValueError:
                continue
        if not re.fullmatch(_NOT_A_ZONE, note) and not options.timezone:
            raise column.error(None, f"{note!r} does not name one time zone; give --timezone, such as +08:00")
    return (parse_zone(options.timezone), "as the option says") if options.timezone else None


def _own_zone_first(own: pa.ChunkedArray, listed: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of zones serves the times that name none, or one as unclear as CST."""
    clear = []
    for name in pc.unique(own).to_pylist():
        with suppress(ValueError):
            parse_zone(name)
            clear.append(name)
    return pc.if_else(pc.is_in(own, pa.array(clear, pa.string())), own, listed)


def counts_seconds(column: Column) -> bool:
    """Whether a column beside a date holds the second of the day: by its unit, or as numbers too large for HHMM."""
    name, note, _ = parse_header(column.header)
    if name == "time":
        return note.lower() in ("s", "sec", "seconds", "秒")
    if column.header.lower() != "times" or not pc.all(pc.match_substring_regex(column.text, _SECONDS)).as_py():
        return False
    return 2400 < parse_numbers(column).max() <= 86400


def read_times(parts: dict[str, Column], options: TableOptions) -> tuple[np.ndarray, str] | None:
    """The times, and words that say which zone they were read in. None if no columns make up a time."""
    if "time" in parts and not is_clock(parts["time"]):
        reading = _add_clock(_stamps(parts["time"], options), {n: parts[n] for n in parts if n != "time"}, options)
    elif day := _day(parts, options):
        reading = _add_clock(day, parts, options)
    elif "time" in parts:
        raise parts["time"].error(mask(pc.not_equal(parts["time"].text, "")), "has no date, and no column gives one")
    else:
        return None
    column, times = reading.columns[0], reading.times
    if reading.in_utc:
        return times, _OWN_ZONES
    if "zone" in parts:
        column = parts["zone"]
        reading.zones = column.text if reading.zones is None else _own_zone_first(reading.zones, column.text)
    utc, own = times, np.zeros(len(times), bool)
    for name in filter(None, pc.unique(reading.zones).to_pylist()) if reading.zones is not None else []:
        rows = mask(pc.equal(reading.zones, name))
        own |= rows
        try:
            utc = np.where(rows, _to_utc(column, np.where(rows, times, dates.NOT_A_TIME), parse_zone(name)), utc)
        except ValueError as error:
            raise column.error(rows, f"has an unclear zone: {error}") from None
    bare = ~own & ~np.isnat(times)
    if own.any() and not bare.any():
        return utc, _OWN_ZONES
    stated = _table_zone(reading, options)
    if stated is None:
        if own.any() and np.any(utc[own] != times[own]):
            raise column.error(bare, "names no zone, while other rows do; give --timezone")
        return utc, "UTC, since no zone is given"
    zone, source = stated
    return np.where(own, utc, _to_utc(column, np.where(own, dates.NOT_A_TIME, times), zone)), f"{zone}, {source}"
