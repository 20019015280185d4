"""Humidity conversions. Temperatures are in K, pressures in hPa, specific humidity in kg/kg."""

import numpy as np

from tmgrid.physics.constants import EPSILON

_TRIPLE_POINT = 273.16


def saturation_over_water(temperature: np.ndarray) -> np.ndarray:
    """The vapour pressure a exp(b (T - T0) / (T - c)) in hPa, with Buck's (1981) coefficients as in ECMWF's model.

    Examples
    --------
    >>> round(saturation_over_water(293.15).item(), 2)
    23.36
    """
    return 6.1121 * np.exp(17.502 * (temperature - _TRIPLE_POINT) / (temperature - 32.19))


def saturation_over_ice(temperature: np.ndarray) -> np.ndarray:
    """As `saturation_over_water`, with the coefficients that ECMWF's model has for ice."""
    return 6.1121 * np.exp(22.587 * (temperature - _TRIPLE_POINT) / (temperature + 0.7))


def saturation_in_model(temperature: np.ndarray, model: str) -> np.ndarray:
    """What a weather model's relative humidity refers to, in hPa: water when warm, ice when cold, and a blend between.

    The share of water falls to zero over 20 K linearly in `gfs`, and over 23 K quadratically in ECMWF's model.

    Examples
    --------
    >>> round(saturation_in_model(263.15, "gfs").item(), 2)
    2.73
    """
    if model == "gfs":
        liquid = np.clip((temperature - (_TRIPLE_POINT - 20)) / 20, 0, 1)
    else:
        liquid = np.clip((temperature - (_TRIPLE_POINT - 23)) / 23, 0, 1) ** 2
    return liquid * saturation_over_water(temperature) + (1 - liquid) * saturation_over_ice(temperature)


def at_same_humidity(vapour_pressure: np.ndarray, temperature: np.ndarray, new_temperature: np.ndarray) -> np.ndarray:
    """The vapour pressure that has the same relative humidity at another temperature.

    Examples
    --------
    >>> round(at_same_humidity(20, 293.15, 283.15).item(), 1)
    10.5
    """
    return vapour_pressure * saturation_over_water(new_temperature) / saturation_over_water(temperature)


def specific_humidity(vapour_pressure: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """q = eps e / (p - (1 - eps) e) in kg/kg, where eps = Rd / Rv.

    Examples
    --------
    >>> round(specific_humidity(20, 1000), 5)
    0.01253
    """
    return EPSILON * vapour_pressure / (pressure - (1 - EPSILON) * vapour_pressure)
