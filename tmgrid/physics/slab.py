"""Carrying a column's results to another height, when the column itself is gone.

A slab of air is taken off or added below. Its temperature falls by 6.5 K/km, and its vapour density starts from the
surface value, with the scale height H = PWV / density. Heights are in metres, pressures in hPa.
"""

from typing import NamedTuple

import numpy as np

from tmgrid.physics.constants import (
    DRY_GAS_CONSTANT,
    EPSILON,
    GRAVITY_FALL,
    LAPSE_RATE,
    STANDARD_GRAVITY,
    VAPOUR_GAS_CONSTANT,
)

FARTHEST = 2000.0
_SCALE_HEIGHTS = (500.0, 8000.0)
_STEEPENING = 0.2  # real vapour thins out faster aloft than an exponential does
_DOWNWARD_SHARE = 0.2  # below the ground a weather model keeps nearly the same specific humidity
_TM_MEMORY = 2000.0  # Tm leaves the surface at its own slope, and over this height takes on the usual one
_TM_LAPSE_RATE = 0.0055


class Air(NamedTuple):
    tm: np.ndarray
    pwv: np.ndarray
    ts: np.ndarray
    es: np.ndarray
    ps: np.ndarray


class Layers(NamedTuple):
    """A column's rates of change with height, and how far below and above it they were taken."""

    tm_lapse: np.ndarray
    zhd_scale: np.ndarray
    zwd_scale: np.ndarray
    below: np.ndarray
    above: np.ndarray


def carry_pressure(ps: np.ndarray, virtual_temperature: np.ndarray, rise: np.ndarray) -> np.ndarray:
    """The hypsometric equation, p exp(-g rise / (Rd Tv)), where Tv in K is carried to the middle of the slab.

    Examples
    --------
    >>> round(carry_pressure(1000, 290, 100).item(), 1)
    988.3
    """
    return ps * np.exp(-STANDARD_GRAVITY * rise / (DRY_GAS_CONSTANT * (virtual_temperature - LAPSE_RATE * rise / 2)))


def carry(air: Air, rise: np.ndarray) -> Air:
    """The same quantities `rise` higher up, or lower down if it is negative. The method is tmgrid's own.

    Examples
    --------
    >>> round(carry(Air(tm=280, pwv=30, ts=293, es=18, ps=1000), 500).pwv.item(), 1)
    23.8
    """
    up, down = np.maximum(rise, 0), np.maximum(-rise, 0)
    ts = air.ts - LAPSE_RATE * rise
    ps = carry_pressure(air.ps, air.ts / (1 - (1 - EPSILON) * air.es / air.ps), rise)
    density = 100 * air.es / (VAPOUR_GAS_CONSTANT * air.ts)
    scale = np.clip(air.pwv / np.maximum(density, 1e-9), *_SCALE_HEIGHTS)

    remaining = np.exp(-up / scale * (1 + _STEEPENING * up / scale))
    remembered = -_TM_MEMORY * np.expm1(-up / _TM_MEMORY)
    cooling = (air.ts - air.tm) * air.tm / air.ts / scale * remembered + _TM_LAPSE_RATE * (up - remembered)

    air_growth = (STANDARD_GRAVITY / DRY_GAS_CONSTANT - LAPSE_RATE) / air.ts
    growth = _DOWNWARD_SHARE / scale + (1 - _DOWNWARD_SHARE) * air_growth
    added = density * np.expm1(down * growth) / growth
    share = added / np.maximum(air.pwv + added, 1e-9)
    tm = 1 / ((1 - share) / air.tm + share * 2 / (ts + air.ts)) - cooling

    density_ratio = remaining * (1 + 2 * _STEEPENING * up / scale) * np.exp(down * growth)
    return Air(tm, air.pwv * remaining + added, ts, air.es * density_ratio * ts / air.ts, ps)


def carry_by_layers(air: Air, layers: Layers, rise: np.ndarray) -> Air:
    """As `carry`, with the slab bent so that it has the column's own rates. Where they are NaN, it stays as it is.

    The slab starts with the right slopes, which `ts` and `es` give. So its correction grows with the square of the
    rise, until twice as high as the rates were taken. Pressure's is linear, since it comes from the mean temperature.

    Examples
    --------
    >>> air = Air(tm=280, pwv=30, ts=293, es=18, ps=1000)
    >>> layers = Layers(tm_lapse=5, zhd_scale=8600, zwd_scale=1900, below=0, above=500)
    >>> round(carry_by_layers(air, layers, 500).tm.item(), 1)
    277.5
    """
    slab, low, high = (carry(air, offset) for offset in (rise, -layers.below, layers.above))
    span = layers.below + layers.above
    with np.errstate(all="ignore"):  # air without any water has no rates
        tm_miss = low.tm - high.tm - span * layers.tm_lapse / 1000
        water_miss = np.log(low.pwv / low.tm * high.tm / high.pwv) - span / layers.zwd_scale  # ZWD goes as PWV / Tm
        pressure_miss = np.log(low.ps / high.ps) - span / layers.zhd_scale - span * GRAVITY_FALL
    bend = np.clip(rise / layers.above, 0, 2) ** 2
    tm = slab.tm + np.nan_to_num(tm_miss) * bend
    pwv = slab.pwv * np.exp(np.nan_to_num(water_miss).clip(-1, 1) * bend) * tm / slab.tm
    ps = slab.ps * np.exp(np.nan_to_num(pressure_miss) * rise / span)
    return slab._replace(tm=tm, pwv=np.minimum(pwv, np.maximum(air.pwv, slab.pwv)), ps=ps)
