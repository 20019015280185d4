"""What a step's weather is, and which of two steps is the better."""

from enum import IntEnum
from typing import Any

import numpy as np


class Status(IntEnum):
    """The stored codes. They are not an order of merit; see `rank`."""

    FORECAST = -1
    MISSING = 0
    PRELIMINARY = 1
    FINAL = 2


class WeatherModel(IntEnum):
    """The stored codes, which may be added to but never changed."""

    UNKNOWN = 0
    ERA5 = 1
    GFS = 2
    IFS = 3
    AIFS = 4
    DWD = 5
    ECCC = 6
    UKMO = 7
    METEO_FRANCE = 8
    JMA = 9
    CMA = 10
    NASA = 11
    OTHER = 12  # operational, from a centre that is not listed


WORST_FIRST = (Status.MISSING, Status.FORECAST, Status.PRELIMINARY, Status.FINAL)
_RANKS = np.array([WORST_FIRST.index(status) for status in sorted(Status)], np.float32)


def rank(status: Any, lead: Any = np.nan, weather_model: Any = WeatherModel.UNKNOWN) -> np.ndarray:
    """A number for each step that is higher for better weather, and 0 for none.

    Final data beat preliminary, those beat any forecast, and a shorter lead (in hours) beats a longer one. Among
    preliminary data, ERA5T beats an operational analysis, such as FNL.

    Examples
    --------
    >>> rank([Status.MISSING, Status.FORECAST, Status.FORECAST, Status.FINAL], [np.nan, 8, 0, np.nan]).round(1)
    array([0. , 1.1, 1.5, 3. ], dtype=float32)
    """
    nearness = np.nan_to_num(1 / (2 + np.asarray(lead, np.float32)))
    is_analysis = (np.asarray(status) == Status.PRELIMINARY) & (np.asarray(weather_model) > WeatherModel.ERA5)
    return _RANKS[np.asarray(status) - min(Status)] + nearness - np.float32(0.25) * is_analysis


def rank_of(steps: Any) -> np.ndarray:
    """The rank of each step of a labelled array or dataset that carries its origin."""
    return rank(steps["status"].values, steps["lead"].values, steps["weather_model"].values)


def worst(status: np.ndarray) -> Status:
    return Status(status[rank(status).argmin()])
