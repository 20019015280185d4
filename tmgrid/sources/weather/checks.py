"""Refusing weather that would give plausible but wrong numbers."""

import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.physics.constants import DRY_GAS_CONSTANT
from tmgrid.sources.weather.field import UnusableStepsError

_SAMPLE = 100  # columns


def check_columns(labels: xr.Dataset, steps: slice, *, t: np.ndarray, q: np.ndarray, z: np.ndarray) -> None:
    """Check one chunk (step, level, column), which holds these of the steps that a cube's `labels` describe."""
    pressure, top = labels.variables["level"].values, z.shape[1] - 1
    expected = DRY_GAS_CONSTANT * t[0, top, :_SAMPLE] * np.log(pressure[top - 1] / pressure[top])
    with np.errstate(all="ignore"):
        ratio = (z[0, top, :_SAMPLE] - z[0, top - 1, :_SAMPLE]) / expected
    if ((ratio > 0.08) & (ratio < 0.125) | (ratio > 8) & (ratio < 12.5)).all():  # out by a factor of gravity
        name = labels["input"].values[steps.start]
        advice = "check that the units say m for geopotential height, or m2 s-2 for geopotential"
        cause = InputError(f"{name}: the heights do not fit the pressures; {advice}")
        raise UnusableStepsError(cause, name, labels["time"].values[steps])
