"""Soundings as every parser gives them, before quality control. What a file does not say is NaN or NaT."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from tmgrid.physics.constants import ZERO_CELSIUS

_STANDARD_LEVELS = (1000, 925, 850, 700)


@dataclass(frozen=True)
class Profiles:
    """The levels of all soundings lie end to end, in the file's order."""

    # A value for each sounding
    station: np.ndarray
    time: np.ndarray  # nominal, datetime64[m]
    lat: np.ndarray
    lon: np.ndarray
    elevation: np.ndarray  # the station's
    count: np.ndarray  # of levels
    # A value for each level
    surface: np.ndarray  # bool; the first such level of a sounding counts
    pressure: np.ndarray  # hPa
    height: np.ndarray  # geopotential metres
    temperature: np.ndarray  # K
    dew_point: np.ndarray  # K
    relative_humidity: np.ndarray  # %

    @classmethod
    def from_celsius(
        cls, *, pressure: np.ndarray, temperature: np.ndarray, dew_point: np.ndarray, **others: np.ndarray
    ) -> Self:
        """For the formats that give both temperatures in Celsius, no relative humidity and no mark of the surface."""
        return cls(
            surface=surface_flags(pressure, temperature),
            pressure=pressure,
            temperature=temperature + ZERO_CELSIUS,
            dew_point=dew_point + ZERO_CELSIUS,
            relative_humidity=np.full(len(pressure), np.nan),
            **others,
        )

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def surface_flags(pressure: np.ndarray, temperature: np.ndarray) -> np.ndarray:
    """For formats that mark no surface. They list standard levels that lie under the ground, with a height alone."""
    return np.isfinite(pressure) & (np.isfinite(temperature) | ~np.isin(pressure, _STANDARD_LEVELS))


def nominal_time(launch: np.ndarray) -> np.ndarray:
    """The hour that a sounding is filed under. Balloons for 00, 06, 12 and 18 UTC leave up to two hours early."""
    main = (launch + np.timedelta64(120, "m")).astype("M8[6h]")
    nearest = (launch + np.timedelta64(90, "m")).astype("M8[3h]")
    return np.maximum(main.astype("M8[m]"), nearest.astype("M8[m]"))
