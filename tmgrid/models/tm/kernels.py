"""Inference for networks and support-vector machines.

Inputs are (input, row). Rows go through in strips that stay in the processor's cache. Numba's own tanh and exp are
scalar calls, so these use polynomials, which vectorise.
"""

from math import factorial

import numpy as np

from tmgrid.physics.jit import inline, reordering_kernel

_STRIP = 256

# Lambert's continued fraction for tanh, cut at 13 terms, is the odd over the even part of this polynomial.
_LAMBERT = [
    2**k * factorial(26 - k) * factorial(13) / (factorial(26) * factorial(k) * factorial(13 - k)) for k in range(14)
]
_ODD, _EVEN = (tuple(map(np.float32, _LAMBERT[last::-2])) for last in (13, 12))
_TAYLOR = tuple(1 / factorial(k) for k in range(8, -1, -1))


@inline
def tanh(x: np.float32) -> np.float32:
    """In float32, to 4e-7. NaN passes through."""
    x = np.float32(8) if x > np.float32(8) else x
    x = np.float32(-8) if x < np.float32(-8) else x
    square, odd, even = x * x, _ODD[0], _EVEN[0]
    for k in range(1, 7):
        odd, even = odd * square + _ODD[k], even * square + _EVEN[k]
    return x * odd / even


@inline
def _decay(x: float) -> float:
    """exp(-x) for x >= 0, to 1e-13: a short series for a 256th of x, squared eight times."""
    small, value = (40.0 if x > 40.0 else x) * (-1 / 256), _TAYLOR[0]
    for k in range(1, 9):
        value = value * small + _TAYLOR[k]
    for _ in range(8):
        value *= value
    return value


@inline
def _load_strip(inputs: np.ndarray, first: int, strip: np.ndarray) -> int:
    count = min(_STRIP, inputs.shape[1] - first)
    for k in range(len(inputs)):
        source, target = inputs[k, first : first + count], strip[k]
        for i in range(count):
            target[i] = source[i]
    return count


@reordering_kernel
def network(inputs: np.ndarray, hidden: np.ndarray, output: np.ndarray) -> np.ndarray:
    """One tanh layer and a linear output, all float32. Each row of `hidden`, and `output`, ends in its bias."""
    result = np.empty(inputs.shape[1], np.float32)
    strip = np.zeros((len(inputs), _STRIP), np.float32)
    signal, total = np.empty(_STRIP, np.float32), np.empty(_STRIP, np.float32)
    for first in range(0, len(result), _STRIP):
        count = _load_strip(inputs, first, strip)
        total[:] = output[-1]
        for unit in range(len(hidden)):
            signal[:] = hidden[unit, -1]
            for k in range(len(inputs)):
                weight, values = hidden[unit, k], strip[k]
                for i in range(_STRIP):
                    signal[i] += weight * values[i]
            weight = output[unit]
            for i in range(_STRIP):
                total[i] += weight * tanh(signal[i])
        for i in range(count):
            result[first + i] = total[i]
    return result


@reordering_kernel
def gaussian_sum(inputs: np.ndarray, centres: np.ndarray, weights: np.ndarray, gamma: float) -> np.ndarray:
    """The sum of weight * exp(-gamma |x - centre|^2). In float64, since large weights of both signs cancel."""
    result = np.empty(inputs.shape[1])
    strip, distance, total = np.zeros((len(inputs), _STRIP)), np.empty(_STRIP), np.empty(_STRIP)
    for first in range(0, len(result), _STRIP):
        count = _load_strip(inputs, first, strip)
        total[:] = 0
        for vector in range(len(centres)):
            distance[:] = 0
            for k in range(len(inputs)):
                centre, values = centres[vector, k], strip[k]
                for i in range(_STRIP):
                    distance[i] += (values[i] - centre) * (values[i] - centre)
            weight = weights[vector]
            for i in range(_STRIP):
                total[i] += weight * _decay(gamma * distance[i])
        for i in range(count):
            result[first + i] = total[i]
    return result
