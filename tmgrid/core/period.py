"""The `time` section of a recipe. Times are UTC, as `datetime64[m]`."""

import datetime as dt
import re
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, WithJsonSchema, field_validator, model_validator

from tmgrid.core.recipe_file import Section

DAY = np.timedelta64(1440, "m")
MINUTE = np.timedelta64(1, "m")
MAX_STEPS = 2**20  # 119 years of hours
_MINUTES = {"min": 1, "m": 1, "h": 60, "d": 1440, "w": 10080, "y": 525600}


def _duration(text: Any) -> dt.timedelta:
    if isinstance(text, dt.timedelta):
        return text
    match = re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?(min|m|h|d|w|y)", str(text).strip().lower())
    if not match or float(match[1]) == 0:
        raise ValueError(f"{text!r} is not a duration above zero, such as 30min, 1h or 45d")
    return dt.timedelta(minutes=float(match[1]) * _MINUTES[match[2]])


def _moment(value: Any) -> dt.datetime | dt.date | dt.timedelta | str:
    if not isinstance(value, dt.date | dt.timedelta):
        text = str(value).strip()
        if text.lower() == "latest":
            return "latest"
        if text.startswith("-"):
            return -_duration(text[1:])
        try:
            value = dt.date.fromisoformat(text) if len(text) <= 10 else dt.datetime.fromisoformat(text)
        except ValueError:
            raise ValueError(f"{text!r} is not a time such as 2020-01-31, 2020-01-31T06:00, -45d or latest") from None
    if isinstance(value, dt.date) and not 1900 <= value.year < 2200:
        raise ValueError(f"{value} is not between the years 1900 and 2199")
    if isinstance(value, dt.datetime) and value.tzinfo:
        return value.astimezone(dt.UTC).replace(tzinfo=None)
    return value


Duration = Annotated[dt.timedelta, BeforeValidator(_duration), WithJsonSchema({"type": "string"})]
Moment = Annotated[
    dt.datetime | dt.date | dt.timedelta | Literal["latest"],
    BeforeValidator(_moment),
    WithJsonSchema({"type": "string"}),
]


def day_of(time: Any) -> Any:
    """Midnight before a time, or before each of an array of them."""
    return time.astype("M8[D]").astype("M8[m]")


def now() -> np.datetime64:
    return np.datetime64(dt.datetime.now(dt.UTC).replace(tzinfo=None), "m")


class Period(Section):
    """An end without a time of day includes that day. A start such as -45d counts whole days back from the end."""

    start: Moment | None = None
    end: Moment = "latest"
    step: Duration | None = None

    @field_validator("step")
    @classmethod
    def _divides_day(cls, step: dt.timedelta | None) -> dt.timedelta | None:
        if step and (dt.timedelta(days=1) % step or step % dt.timedelta(minutes=1)):
            raise ValueError("the step must be whole minutes and divide a day, such as 1h, 6h or 1d")
        return step

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if isinstance(self.start, dt.date) and isinstance(self.end, dt.date):
            first, last = self.bounds(now())
            if first is not None and last < first:
                raise ValueError(f"the end ({self.end}) is before the start ({self.start})")
        return self

    @property
    def rolling(self) -> bool:
        return isinstance(self.start, dt.timedelta)

    @property
    def nightly(self) -> bool:
        """Whether the window moves with the source's latest step."""
        return self.rolling and not isinstance(self.end, dt.date)

    def bounds(self, latest: np.datetime64) -> tuple[np.datetime64 | None, np.datetime64]:
        """The first and last moment, inclusive, given the source's latest step."""
        last = latest
        if isinstance(self.end, dt.timedelta):
            last = latest + np.timedelta64(self.end, "m")
        elif isinstance(self.end, dt.datetime):
            last = np.datetime64(self.end, "m")
        elif isinstance(self.end, dt.date):
            last = np.datetime64(self.end, "m") + DAY - MINUTE
        if isinstance(self.start, dt.timedelta):
            return min(day_of(last + DAY + np.timedelta64(self.start, "m")), day_of(last)), last
        if isinstance(self.start, dt.date):
            return np.datetime64(self.start, "m"), last
        return (latest if self.start else None), last
