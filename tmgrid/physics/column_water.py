"""Tying a column of few levels to the water that the weather model itself has in it. The method is ours."""

import numpy as np

from tmgrid.physics.constants import STANDARD_GRAVITY

_MOST_SCALING = 1.4  # beyond it, the two totals do not describe the same air


def water_scaling(
    *, pressure: np.ndarray, humidity: np.ndarray, surface_pressure: np.ndarray, column_water: np.ndarray
) -> np.ndarray:
    """The model's column water over integral(q dp / g) from its ground up, with q linear between levels.

    Parameters
    ----------
    pressure : (level,) in hPa, from the ground up
    humidity : (step, level, column) in kg/kg
    surface_pressure, column_water : (step, column) in hPa and kg/m2

    Returns
    -------
    The factor (step, column) for the column's water. It is 1 where an input is NaN.

    Examples
    --------
    >>> levels, q = np.array([1000.0, 500]), np.array([[[0.004], [0.0]]])
    >>> water_scaling(pressure=levels, humidity=q, surface_pressure=np.array([[1000]]), column_water=11.2).round(1)
    array([[1.1]], dtype=float32)
    """
    q, levels = np.maximum(humidity, 0), pressure.tolist()
    total = q[:, 0] * np.maximum(surface_pressure - levels[0], 0)
    for k, (bottom, top) in enumerate(zip(levels, levels[1:])):
        in_air = np.clip(surface_pressure - top, 0, bottom - top)
        total += in_air * (q[:, k + 1] + (q[:, k] - q[:, k + 1]) * in_air / (2 * (bottom - top)))
    with np.errstate(all="ignore"):
        ratio = column_water * STANDARD_GRAVITY / (100 * total)
    return np.where((ratio > 1 / _MOST_SCALING) & (ratio < _MOST_SCALING), ratio, 1).astype(np.float32)
