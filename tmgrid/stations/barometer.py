"""Checks of measured pressure against the station's height, its own series, and the delay."""

from enum import IntEnum

import numpy as np
import pandas as pd

from tmgrid.physics.constants import DELAY_PER_HPA, DRY_GAS_CONSTANT, LAPSE_RATE, STANDARD_GRAVITY
from tmgrid.stations.interpolate import HOUR, interpolate, numbered, spans, station_clock

# Round figures for the sea level, by latitude: mean pressure and temperature, and how far weather moves them.
_LATITUDES = (-90, -65, -50, -40, -32, -20, 0, 20, 32, 40, 50, 60, 90)
_PRESSURE = (995, 987, 1006, 1015, 1017, 1015, 1010, 1013, 1016, 1016, 1014, 1012, 1014)
_BELOW = (70, 70, 70, 45, 28, 22, 18, 22, 28, 45, 70, 80, 80)
_ABOVE = (50, 50, 42, 32, 26, 20, 15, 24, 32, 40, 50, 58, 55)
_TEMPERATURE = (255, 268, 279, 288, 294, 299, 300, 300, 295, 289, 281, 274, 260)
_SWING = (25, 22, 18, 16, 14, 10, 8, 10, 15, 22, 27, 28, 28)

_JUMP, _JUMP_AN_HOUR = 2.0, 4.0  # hPa
_CONNECTED = 3 * HOUR
_STEADY_READINGS, _STEADY_SPAN = 4, 2 * HOUR
_OFF_COURSE = {12: 3.0, 96: 8.0}  # hPa, by the most hours between steady readings
_ORDINARY_SHARE = 0.2
_DEEPEST = 0.85  # of the usual pressure, in the eye of a typhoon
_SEASON, _SEASON_SHARE = 10 * 24 * HOUR, 0.6  # over this long, weather averages out to less than its extremes
_SHARED, _SHARED_IN_A_LOW = 0.5, 0.2  # of a dip; in a cyclone, water that the product lacks hides part of it
_STEP = 0.7  # of a dip, which a barometer that slips makes at once
_LOW = 15.0  # hPa below the mean
_CLEARLY_SHARED, _SHARED_BEYOND_DOUBT = 0.01, 0.03  # m of delay


class Fault(IntEnum):
    NONE = 0
    SEA_LEVEL = 1
    HEIGHT = 2
    ERRATIC = 3


def usual_pressure(lat: np.ndarray, height: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean pressure at a place, and how far below and above it weather can take it."""
    sea, below, above, temperature, swing = (
        np.interp(lat, _LATITUDES, values) for values in (_PRESSURE, _BELOW, _ABOVE, _TEMPERATURE, _SWING)
    )
    ratio = (1 - LAPSE_RATE * height / temperature) ** (STANDARD_GRAVITY / (DRY_GAS_CONSTANT * LAPSE_RATE))
    thermal = sea * ratio * np.log(ratio) * swing / temperature
    return sea * ratio, np.hypot(below * ratio, thermal), np.hypot(above * ratio, thermal)


def _jumps(clock: np.ndarray, ps: np.ndarray, ztd: np.ndarray) -> np.ndarray:
    """Between each reading and the next. A real change of pressure shows in the delay too."""
    lapse, change = np.diff(clock), np.diff(ps)
    shared = np.abs(change - np.diff(ztd) / DELAY_PER_HPA) < np.abs(change) / 2
    return (np.abs(change) > _JUMP + _JUMP_AN_HOUR * lapse / HOUR) & (lapse <= _CONNECTED) & ~shared


def _erratic(clock: np.ndarray, ps: np.ndarray, run: np.ndarray, jumps: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """Short runs beside a jump that lie off the course of the steady runs around them."""
    steady = (np.bincount(run)[run] >= _STEADY_READINGS) & (spans(clock, run) >= _STEADY_SPAN)
    beside_jump = np.isin(run, [run[:-1][jumps], run[1:][jumps]])
    doubtful, trusted = beside_jump & ~steady, steady & possible
    erratic = np.zeros(len(ps), bool)
    for hours, limit in _OFF_COURSE.items() if doubtful.any() else ():
        course = interpolate(clock[trusted], ps[trusted], clock[doubtful], np.timedelta64(hours, "h"))
        erratic[doubtful] |= np.abs(ps[doubtful] - course) > limit
    return erratic


def _reduced(site: np.ndarray, clock: np.ndarray, ps: np.ndarray, mean: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Stations well above the sea whose median pressure is that of the sea level."""
    limit = mean[site] + above[site] * np.where(spans(clock, site) >= _SEASON, _SEASON_SHARE, 1)
    median = pd.Series(ps).groupby(site).transform("median").to_numpy()
    return (mean[site] < 1000) & (median > limit) & (median >= 970) & (median <= 1055)


def _faults(site: np.ndarray, clock: np.ndarray, ps: np.ndarray, ztd: np.ndarray, usual: np.ndarray) -> np.ndarray:
    mean, below, above = usual
    offset, jumps = ps - mean[site], _jumps(clock, ps, ztd)
    run = numbered(jumps | (np.diff(clock) > _CONNECTED))
    # A storm may take pressure past the usual limit, but it gets there smoothly, and it passes.
    if (low := offset < -below[site]).any():
        ordinary = np.bincount(run, offset > -below[site] / 2) / np.bincount(run)
        low &= (ordinary[run] < _ORDINARY_SHARE) | (ps < _DEEPEST * mean[site])
    impossible = low | (offset > above[site])
    faults = [_reduced(site, clock, ps, mean, above), impossible, _erratic(clock, ps, run, jumps, ~impossible)]
    return np.select(faults, [Fault.SEA_LEVEL, Fault.HEIGHT, Fault.ERRATIC], Fault.NONE)


def check_pressure(
    *, site: np.ndarray, times: np.ndarray, ps: np.ndarray, ztd: np.ndarray, lat: np.ndarray, height: np.ndarray
) -> np.ndarray:
    """Each reading's `Fault`. `lat` and `height` are the sites'; readings come in any order, and may be NaN."""
    fault, clock = np.zeros(len(ps), np.int8), station_clock(site, times)
    usual = np.array(usual_pressure(lat, height))
    rows = np.flatnonzero(~np.isnan(ps) & ~np.isnan(lat + height)[site])
    rows = rows[np.argsort(clock[rows], kind="stable")]
    if len(rows):
        fault[rows] = _faults(site[rows], clock[rows], ps[rows], ztd[rows], usual)
    return fault


def shared_dips(
    clock: np.ndarray, ps_excess: np.ndarray, ztd_excess: np.ndarray, differs: np.ndarray, depth: np.ndarray
) -> np.ndarray:
    """Readings too far below the product's pressure whose delay dips with them, as in the core of a typhoon.

    Rows ascend on the clock. An excess is the measured value less the product's, in hPa or m. `depth` is how far the
    product's own pressure lies below the mean. A dip is judged whole, against the readings that agree around it.
    """
    dips = differs & (ps_excess < 0)
    apart = np.diff(clock) > _CONNECTED
    agreeing = pd.Series(np.where(differs, np.nan, ztd_excess - DELAY_PER_HPA * ps_excess))
    baseline = agreeing.groupby(numbered(apart)).transform("median")
    jumps = np.pad(_jumps(clock, ps_excess, ztd_excess) * np.abs(np.diff(ps_excess)), 1)
    rows = {
        "due": -DELAY_PER_HPA * ps_excess,
        "fall": baseline.fillna(0) - ztd_excess,
        "depth": depth,
        "jump": DELAY_PER_HPA * np.maximum(jumps[:-1], jumps[1:]),
    }
    by_dip = pd.DataFrame(rows).groupby(numbered(apart | (dips[1:] != dips[:-1])))
    dip = by_dip.transform("mean")
    stepped = by_dip["jump"].transform("max") > _STEP * dip["due"]
    in_a_low = dip["depth"] > _LOW
    doubtful = baseline.isna() | (stepped & ~in_a_low)
    share = np.where(in_a_low, _SHARED_IN_A_LOW, _SHARED)
    least = np.where(doubtful, _SHARED_BEYOND_DOUBT, _CLEARLY_SHARED)
    return dips & (dip["fall"] >= np.maximum(share * dip["due"], least)).to_numpy()
