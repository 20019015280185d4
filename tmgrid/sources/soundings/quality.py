"""Quality control of soundings. Bad levels are skipped; a bad sounding gets a reason."""

from typing import NamedTuple

import numpy as np

from tmgrid.physics.constants import DRY_GAS_CONSTANT, EPSILON, STANDARD_GRAVITY
from tmgrid.physics.humidity import saturation_over_water, specific_humidity
from tmgrid.physics.jit import inline, kernel
from tmgrid.sources.soundings.profiles import Profiles

TOP_NEEDED = 300.0  # hPa
TOP_USED = 100.0  # above it lies 0.003 mm of water, and many sensors report hundreds of times that
WIDEST_GAP = 200.0  # hPa, as between the standard levels 700 and 500
SPIKE = 20.0  # K warmer, or colder, than both neighbours

REASONS = (
    "",
    "no readable level",
    "no surface level",
    "no temperature or humidity at the surface",
    f"humidity stops below the {TOP_NEEDED:g} hPa level",
    f"a gap of over {WIDEST_GAP:g} hPa",
    "surface temperature does not fit the next level",
)
_GOOD, _EMPTY, _NO_SURFACE, _BLANK_SURFACE, _TOO_LOW, _GAP, _BAD_SURFACE = range(len(REASONS))


def _humidity(profiles: Profiles) -> np.ndarray:
    """Specific humidity, or NaN at a level whose readings are absent or impossible."""
    p, t, relative = profiles.pressure, profiles.temperature, profiles.relative_humidity
    has_dew_point = (profiles.dew_point > 130) & (profiles.dew_point < t + 1)
    sound = (p >= TOP_USED) & (p <= 1100) & (t > 170) & (t < 335)
    sound &= has_dew_point | ((relative >= 0) & (relative <= 105))
    levels = np.flatnonzero(sound)
    p, t, has_dew_point = p[levels], t[levels], has_dew_point[levels]
    saturated = saturation_over_water(np.where(has_dew_point, np.minimum(profiles.dew_point[levels], t), t))
    vapour = saturated * np.where(has_dew_point, 1, np.minimum(relative[levels] / 100, 1))
    humidity = np.full(len(sound), np.nan)
    humidity[levels] = np.where(vapour < 0.065 * p, specific_humidity(vapour, p), np.nan)  # past the record dew point
    return humidity


@inline
def _is_outlier(p: np.ndarray, t: np.ndarray, below: int, level: int, above: int) -> bool:
    misplaced = p[level] < p[above] <= p[below]
    from_below, from_above = t[level] - t[below], t[level] - t[above]
    return misplaced or min(from_below, from_above) > SPIKE or max(from_below, from_above) < -SPIKE


@inline
def _choose_levels(p: np.ndarray, t: np.ndarray, q: np.ndarray, ground: int, stop: int, used: np.ndarray) -> int:
    """Fill `used` with the levels to integrate, and count them."""
    used[0], count = ground, 1
    for level in range(ground + 1, stop):
        if np.isnan(q[level]) or p[level] > p[used[count - 1]]:
            continue
        above = level + 1
        while above < stop and np.isnan(q[above]):
            above += 1
        if above == stop or not _is_outlier(p, t, used[count - 1], level, above):
            used[count], count = level, count + 1
    return count


@inline
def _judge(p: np.ndarray, t: np.ndarray, used: np.ndarray) -> int:
    if p[used[-1]] > TOP_NEEDED:
        return _TOO_LOW
    for k in range(len(used) - 1):
        if p[used[k]] - p[used[k + 1]] > WIDEST_GAP:
            return _GAP
    cooling = t[used[0]] - t[used[1]]
    dry_adiabatic = t[used[0]] * 2 / 7 * np.log(p[used[0]] / p[used[1]])
    return _GOOD if -35 < cooling < dry_adiabatic + 15 else _BAD_SURFACE


@inline
def _height_from_aloft(p: np.ndarray, z: np.ndarray, t: np.ndarray, q: np.ndarray, used: np.ndarray) -> float:
    """Undo the station's own hypsometric sum, from the first level with a height."""
    thickness = 0.0
    for k in range(1, len(used)):
        low, high = used[k - 1], used[k]
        virtual = (t[low] + t[high]) / 2 * (1 + (1 / EPSILON - 1) * (q[low] + q[high]) / 2)
        thickness += DRY_GAS_CONSTANT / STANDARD_GRAVITY * virtual * np.log(p[low] / p[high])
        if np.isfinite(z[high]):
            return np.rint(z[high] - thickness)
    return np.nan


@kernel
def _screen(
    counts: np.ndarray, surface: np.ndarray, p: np.ndarray, z: np.ndarray, t: np.ndarray, q: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each sounding's verdict, its reported and derived height, and where its levels start among those used."""
    verdicts, heights = np.zeros(len(counts), np.int8), np.full((2, len(counts)), np.nan)
    starts, used = np.zeros(len(counts) + 1, np.int64), np.empty(len(p), np.int64)
    stop = 0
    for n in range(len(counts)):
        first, stop = stop, stop + counts[n]
        starts[n + 1] = starts[n]
        ground = first
        while ground < stop and not surface[ground]:
            ground += 1
        if ground == stop or p[ground] < 450:
            verdicts[n] = _NO_SURFACE if np.isfinite(p[first:stop]).any() else _EMPTY
        elif np.isnan(q[ground]):
            verdicts[n] = _BLANK_SURFACE
        else:
            levels = used[starts[n] :]
            levels = levels[: _choose_levels(p, t, q, ground, stop, levels)]
            verdicts[n] = _judge(p, t, levels)
            heights[0, n], heights[1, n] = z[ground], _height_from_aloft(p, z, t, q, levels)
            starts[n + 1] += len(levels)
    return verdicts, heights, starts, used[: starts[-1]]


class Screened(NamedTuple):
    """The levels that passed lie end to end, and those of sounding n are `starts[n]:starts[n + 1]`."""

    reason: np.ndarray  # for each sounding; empty unless it is rejected
    height: np.ndarray  # of each sounding's surface
    starts: np.ndarray
    pressure: np.ndarray
    temperature: np.ndarray
    humidity: np.ndarray


def screen(profiles: Profiles) -> Screened:
    p, t, q = profiles.pressure, profiles.temperature, _humidity(profiles)
    verdicts, (reported, derived), starts, used = _screen(profiles.count, profiles.surface, p, profiles.height, t, q)
    heights = [reported, profiles.elevation, derived]
    height = np.select([(each > -450) & (each < 6500) for each in heights], heights, np.nan)
    reason = np.where(np.isnat(profiles.time), "no valid time", np.array(REASONS, object)[verdicts])
    return Screened(reason, height, starts, p[used], t[used], q[used])
