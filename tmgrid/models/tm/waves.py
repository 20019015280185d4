"""The waves of a climatology, and which of them a record can settle."""

import numpy as np

from tmgrid.models.tm.family import day_of_year

WAVES = ("yearly", "half_yearly", "daily")
TERMS = ("mean", *(f"{wave}_{part}" for wave in WAVES for part in ("cos", "sin")))
SEASONAL = 5  # so many of the terms do not depend on the hour

LONGEST_GAP = 20  # days from the nearest day of the year in the record
_SPELL = "M8[3D]"  # weather lasts so long, and its readings count as one
_MOST_LEVERAGE = 0.5  # the variance that weather leaves in the fitted curve, over its own variance


def terms(day: np.ndarray) -> list[np.ndarray]:
    """What the coefficients multiply, in the order of `TERMS`, on a fractional day of the year in UTC."""
    year, clock = (2 * np.pi / 365.25 * day).astype(np.float32), (2 * np.pi * (day % 1)).astype(np.float32)
    return [np.ones_like(year), *(wave(angle) for angle in (year, 2 * year, clock) for wave in (np.cos, np.sin))]


def design(time: np.ndarray) -> np.ndarray:
    """The terms as a matrix (time, term)."""
    return np.column_stack(terms(day_of_year(time))).astype(float)


def spells(time: np.ndarray) -> int:
    """How many independent spells of weather a record holds."""
    return len(np.unique(time.astype(_SPELL)))


def known_days(time: np.ndarray) -> np.ndarray:
    """For each whole day of the year, from 0, whether the record has a day near it."""
    apart = np.abs(np.arange(367)[:, None] - np.unique(day_of_year(time).astype(int)))
    return np.minimum(apart, 365 - apart).min(axis=1) <= LONGEST_GAP


def settled(time: np.ndarray, waves: tuple[str, ...] = WAVES) -> np.ndarray:
    """A mask of the terms that readings at these times settle. The mean is always one.

    A wave is taken if, with it, the least-squares curve is surer than a reading at every hour of every day that the
    model will answer for. So soundings at 00 and 12 UTC give no daily wave, and one month gives no yearly one.
    """
    x = design(time)
    moments = x.T @ x * spells(time) / len(time)
    asked = np.column_stack(terms((np.flatnonzero(known_days(time))[:, None] + np.arange(8) / 8).ravel()))
    chosen = np.array([term == "mean" for term in TERMS])
    for wave in waves:
        trial = chosen | [term.startswith(wave) for term in TERMS]
        covariance = np.linalg.inv(moments[np.ix_(trial, trial)] + 1e-9 * np.eye(trial.sum()))
        leverage = (asked[:, trial] @ covariance * asked[:, trial]).sum(axis=1)
        if leverage.max() <= _MOST_LEVERAGE:
            chosen = trial
    return chosen
