"""Sums of Gaussian units, as a support-vector machine is. On a day's grid this saves seconds over NumPy."""

from math import factorial

import numpy as np

from tmgrid.physics.jit import inline, reordering_kernel

_STRIP = 256  # rows that stay in the processor's cache
_TAYLOR = tuple(1 / factorial(k) for k in range(8, -1, -1))


@inline
def _decay(x: float) -> float:
    """exp(-x) for x >= 0, to 1e-13, in a form that vectorises: a series for a 256th of x, squared eight times."""
    small, value = (40.0 if x > 40.0 else x) * (-1 / 256), _TAYLOR[0]
    for k in range(1, 9):
        value = value * small + _TAYLOR[k]
    for _ in range(8):
        value *= value
    return value


@reordering_kernel
def gaussian_sum(inputs: np.ndarray, centres: np.ndarray, weights: np.ndarray, gamma: float) -> np.ndarray:
    """The sum of weight * exp(-gamma |x - centre|^2) for inputs (input, row). In float64, as large weights cancel."""
    result = np.zeros(inputs.shape[1])
    for first in range(0, len(result), _STRIP):
        strip, total = inputs[:, first : first + _STRIP].astype(np.float64), result[first : first + _STRIP]
        distance = np.empty(len(total))
        for unit in range(len(centres)):
            distance[:] = 0
            for k in range(len(strip)):
                centre, values = centres[unit, k], strip[k]
                for i in range(len(total)):
                    distance[i] += (values[i] - centre) * (values[i] - centre)
            weight = weights[unit]
            for i in range(len(total)):
                total[i] += weight * _decay(gamma * distance[i])
    return result
