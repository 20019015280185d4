"""The RMS error that carrying a column over a distance in metres adds, from `python -m benchmarks.carrying`."""

import numpy as np

from tmgrid.physics.constants import DELAY_PER_HPA

_DISTANCES = (0, 250, 500, 1000, 1500, 2000, 3000, 5000)
_PRESSURE = (0, 0.09, 0.20, 0.67, 1.29, 1.96, 3.5, 5.7)  # hPa
_USUAL_ZWD, _ZWD_POWER = 0.15, 0.7  # moist air is carried worse, but less than in proportion
# Without the layers, and with them.
_TM = (0, 0.12, 0.29, 0.82, 1.45, 2.1, 3.4, 5.1), (0, 0.04, 0.09, 0.6, 1.25, 2.0, 3.3, 5.1)  # K
_WET = (0, 1.0, 2.7, 6.5, 10, 12, 13, 13), (0, 0.35, 0.7, 4.8, 8, 10.5, 11, 11)  # mm, at the usual ZWD


def pressure_error(distance: np.ndarray) -> np.ndarray:
    """In hPa."""
    return np.interp(distance, _DISTANCES, _PRESSURE)


def _by_method(table: tuple[tuple[float, ...], ...], distance: np.ndarray, by_layers: np.ndarray) -> np.ndarray:
    without_layers, with_layers = (np.interp(distance, _DISTANCES, errors) for errors in table)
    return np.where(by_layers, with_layers, without_layers)


def tm_error(distance: np.ndarray, by_layers: np.ndarray) -> np.ndarray:
    """In K."""
    return _by_method(_TM, distance, by_layers)


def delay_error(distance: np.ndarray, by_layers: np.ndarray, zwd: np.ndarray) -> np.ndarray:
    """In metres: that of the pressure, and a part that grows with the wet delay `zwd` at the lower of the two heights.

    Examples
    --------
    >>> (1000 * delay_error(500, False, np.array([0.03, 0.3]))).round(1)
    array([1. , 4.4])
    """
    wet = _by_method(_WET, distance, by_layers) / 1000 * (zwd / _USUAL_ZWD) ** _ZWD_POWER
    return np.hypot(DELAY_PER_HPA * pressure_error(distance), wet)
