"""Dates and times of day, from their spellings or their parts. Results are `datetime64[ms]`, NaT where impossible."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tmgrid.sources.tables.column import Column, mask

NOT_A_TIME = np.datetime64("NaT", "ms")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
ISO_STAMP = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,3})?)?)?"  # which Arrow reads unaided
CLOCK = (
    r"(?P<half>上午|下午)? ?(?P<hour>\d\d?)(?:[:时](?P<minute>\d\d?)(?:[:分](?P<second>\d\d?(?:[.,]\d+)?)秒?|分)?|时)"
    r" ?(?P<noon>[AP]M)?"
)
_STAMP = rf"^(?:(?P<date>.*?[\d日]),?[ T_]+|(?P<tight>.*日))?{CLOCK} ?(?P<zone>[A-Z]*(?:[-+][\d:]+)?)$"
_COMPACT = r"^(\d{8})[T_ ]?(\d\d)(\d\d)?(\d\d)?(Z?)$"
_SPACED = r"^(\d{4}[-/ ]\d\d?[-/ ]\d\d?)[ T]+(\d\d?)(?: +(\d\d?))?(?: +(\d\d?(?:\.\d*)?))?(Z?)$"


def after(start: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    sane = np.abs(seconds) < 1e11
    return np.where(sane, start + np.rint(np.where(sane, seconds, 0) * 1000).astype("m8[ms]"), NOT_A_TIME)


def _whole(values: np.ndarray, low: int, high: int) -> np.ndarray:
    return (values >= low) & (values <= high) & (values == np.floor(values))


def full_year(year: np.ndarray) -> np.ndarray:
    """Two digits mean 1980 to 2079, as in RINEX."""
    return np.where((year >= 0) & (year < 100), year + np.where(year < 80, 2000, 1900), year)


def _month_start(year: np.ndarray, month: np.ndarray | int) -> np.ndarray:
    return ((year - 1970) * 12 + month - 1).astype(int).astype("M8[M]").astype("M8[ms]")


def _within(year: np.ndarray, month: np.ndarray | int, months: int, day: np.ndarray) -> np.ndarray:
    """The `day`th day of some months."""
    valid = _whole(year, 1900, 2199) & (day >= 1) & (day < 367)
    year = np.where(valid, year, 1900)
    times = after(_month_start(year, month), (np.where(valid, day, np.nan) - 1) * 86400)
    return np.where(times < _month_start(year, month + months), times, NOT_A_TIME)


def from_calendar(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    valid = _whole(month, 1, 12)
    return _within(year, np.where(valid, month, 1).astype(int), 1, np.where(valid, day, np.nan))


def from_day_of_year(year: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Day 1.5 is noon on 1 January."""
    return _within(year, 1, 12, day)


def from_decimal_year(values: np.ndarray) -> np.ndarray:
    valid = (values >= 1900) & (values < 2200)
    share, year = np.modf(np.where(valid, values, 1900))
    start = _month_start(year, 1)
    return np.where(valid, start + share * (_month_start(year + 1, 1) - start), NOT_A_TIME)


def seconds_of_day(hour: np.ndarray, minute: np.ndarray, second: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        seconds = hour * 3600 + minute * 60 + second
    in_hour = (minute < 60) | ((minute == 60) & (second == 0))  # some programs round up without carrying
    valid = (np.minimum(np.minimum(hour, minute), second) >= 0) & in_hour & (second < 61) & (seconds <= 86400)
    return np.where(valid, seconds, np.nan)


def snapped(times: np.ndarray, precision: float) -> np.ndarray:
    """Times printed as a fraction, to `precision` seconds, on the round step that they were all rounded from."""
    known = times[~np.isnat(times)].view(np.int64) / 1000
    steps = (86400, 43200, 21600, 10800, 3600, 1800, 900, 300, 60, 30)
    step = next((step for step in steps if np.all(abs(known - np.rint(known / step) * step) <= 0.51 * precision)), 1)
    return (times + np.timedelta64(500 * step, "ms")).astype(f"M8[{step}s]").astype("M8[ms]")


def _month_number(word: str) -> int:
    return next((n + 1 for n, month in enumerate(_MONTHS) if len(word) > 2 and month.startswith(word.lower())), 0)


def _date_fields(text: str) -> tuple[str, tuple[int, ...]]:
    """Year, month and day ("ymd"), year and day ("yd"), or three numbers whose order is open ("open", "short")."""
    text = re.sub(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? |(?<=\d)(ST|ND|RD|TH)\b", "", text)
    if match := re.fullmatch(r"(\d{4})(\d\d)(\d\d)|(\d{4})[-/. 年] ?(\d\d?)[-/. 月] ?(\d\d?)[日.]?", text):
        return "ymd", tuple(int(part) for part in match.groups() if part)
    if match := re.fullmatch(r"(\d{4})[-/: ]?(\d{3})", text):
        return "yd", (int(match[1]), int(match[2]), 0)
    if match := re.fullmatch(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)", text):
        return "open" if len(match[3]) == 4 else "short", tuple(map(int, match.groups()))
    words, numbers = re.findall(r"[A-Z]+", text), re.findall(r"\d{1,4}", text)
    if len(words) == 1 and len(numbers) == 2 and re.fullmatch(r"[-/., A-Z\d]+", text):
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return "ymd", (int(full_year(np.array(int(year)))), _month_number(words[0]), int(day))
    return "", (0, 0, 0)


def parse_dates(column: Column, text: pa.ChunkedArray, order: str | None) -> np.ndarray:
    """Midnight of each date. The order of day and month is the column's, and must be beyond doubt."""
    coded = text.fill_null("").combine_chunks().dictionary_encode()
    index = coded.indices.to_numpy()
    fields = [_date_fields(date) if len(date) < 40 else ("", (0, 0, 0)) for date in coded.dictionary.to_pylist()]
    kind = np.array([field[0] for field in fields])
    a, b, c = np.array([field[1] for field in fields], float).T
    dates = np.where(kind == "ymd", from_calendar(a, b, c), np.where(kind == "yd", from_day_of_year(a, b), NOT_A_TIME))
    doubtful = np.isin(kind, ["open", "short"])
    if doubtful.any():
        readings = {
            "dmy": from_calendar(full_year(c), b, a),
            "mdy": from_calendar(full_year(c), a, b),
            "ymd": from_calendar(full_year(a), b, c),
        }
        failures = {name: np.isnat(reading[doubtful]).sum() for name, reading in readings.items()}
        orders = [order] if order else [name for name in readings if failures[name] == min(failures.values())]
        differ = doubtful & np.any([readings[name] != readings[orders[0]] for name in orders], axis=0)
        if len(orders) > 1 and not failures[orders[0]] and differ.any():
            raise column.error(
                differ[index], f"could have its day and month swapped; give --date-order {' or '.join(orders)}"
            )
        dates = np.where(doubtful, readings[orders[0]], dates)
    return dates[index]


def split_stamps(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray, pa.ChunkedArray]:
    """Each cell's date as text, its seconds since midnight, and its zone as text. A date alone is midnight."""
    for pattern in (_COMPACT, _SPACED):
        fits = pc.match_substring_regex(text, pattern)
        if pc.any(fits).as_py():
            spelled = pc.replace_substring_regex(text, pattern, r"\1 \2:\3:\4\5")
            spelled = pc.replace_substring_regex(pc.replace_substring(spelled, "::", ":00:"), r"[:.](Z?)$", r"\1")
            text = pc.if_else(fits, spelled, text)
    parts = pc.extract_regex(text, _STAMP)

    def number(key: str, parts: pa.ChunkedArray = parts) -> np.ndarray:
        digits = pc.utf8_lpad(pc.struct_field(parts, key).fill_null(""), 1, "0")
        return pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()

    def joined(*keys: str) -> pa.ChunkedArray:
        return pc.binary_join_element_wise(*(pc.struct_field(parts, key) for key in keys), "")

    hour, half = number("hour"), joined("half", "noon")
    afternoon = mask(pc.is_in(half, pa.array(["PM", "下午"])))
    hour = np.where(mask(pc.not_equal(half, "")), np.where(hour <= 12, hour % 12 + 12 * afternoon, np.nan), hour)
    seconds = seconds_of_day(hour, number("minute"), number("second"))
    dates = pc.coalesce(joined("date", "tight"), text)
    sinex = pc.extract_regex(text, r"^(?P<date>\d{4}:\d{3}):(?P<second>\d{5})$")
    if pc.any(pc.is_valid(sinex)).as_py():
        dates, second = pc.coalesce(pc.struct_field(sinex, "date"), dates), number("second", sinex)
        seconds = seconds + np.where(second <= 86400, second, np.nan)
    return dates, seconds, joined("zone").fill_null("")
