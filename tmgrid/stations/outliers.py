"""Checks of the wet delay, against its own series and against the product's. A storm's rise passes both.

Rows are in order of `station_clock`, and delays and their errors are in metres.
"""

import numpy as np
import pandas as pd

from tmgrid.stations.interpolate import HOUR, Neighbours, numbered, spans

_JUMP, _JUMP_IN_AN_HOUR = 0.02, 0.05  # it grows with the root of time, as a random walk does
_ABRUPT = 0.15  # between any two epochs
_CONNECTED = 6 * HOUR
_BRIEF, _AROUND = 2 * HOUR, np.timedelta64(9, "h")
_AGREES, _FAR, _TOO_FAR = 0.075, 0.15, 0.35  # from the product


def _limits(clock: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """The most that weather and noise ordinarily change between each epoch and the next."""
    hours = np.diff(clock) / HOUR
    hours[hours == 0] = 1  # two solutions of one epoch may differ as much
    return _JUMP + _JUMP_IN_AN_HOUR * np.sqrt(hours) + 3 * np.hypot(sigma[:-1], sigma[1:])


def spikes(clock: np.ndarray, zwd: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Brief runs of epochs beside a jump that lie as far from the median of the hours around them."""
    limits, connected = _limits(clock, sigma), np.diff(clock) <= _CONNECTED
    jumps = connected & (np.abs(np.diff(zwd)) > limits)
    run = numbered(jumps | ~connected)
    run_limit = np.full(run[-1] + 1, np.inf)  # that of the jumps at its ends
    for side in (run[:-1], run[1:]):
        np.minimum.at(run_limit, side[jumps], limits[jumps])
    limit = np.where(spans(clock, run) <= _BRIEF, run_limit[run], np.inf)
    found, doubtful = np.zeros(len(zwd), bool), np.isfinite(limit)
    if doubtful.any():
        near = ~np.isnan(Neighbours.find(clock[doubtful], clock, _AROUND, slack=_AROUND).weight)
        series = pd.Series(zwd[near], clock[near].astype("M8[ms]"))
        course = series.rolling(pd.Timedelta(2 * _AROUND), center=True, closed="both").median()
        offset = (series - course.to_numpy()).groupby(run[near]).transform("median")
        found[near] = offset.abs().to_numpy() > limit[near]
    return found


def far_from_product(clock: np.ndarray, excess: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Epochs far from the product, unless the series gets there smoothly from epochs that agree with it.

    `excess` is the wet delay less the product's, or NaN. A weather model can miss or misplace a storm.
    """
    distance = np.abs(excess) - 3 * sigma
    smooth = np.abs(np.diff(excess)) <= np.minimum(2 * _limits(clock, sigma), _ABRUPT)
    run = numbered(~smooth | (np.diff(clock) > _CONNECTED))
    anchored = np.bincount(run, np.abs(excess) <= _AGREES)[run] > 0
    return distance > np.where(anchored, _TOO_FAR, _FAR)
