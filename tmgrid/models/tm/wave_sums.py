"""Least squares of waves at many places at once, gathered from one stretch of time after another."""

from typing import Self

import numpy as np

from tmgrid.models.tm import waves
from tmgrid.physics.jit import reordering_kernel

_STRIP = 512  # places whose running sums stay in the processor's cache


@reordering_kernel
def _add(terms: np.ndarray, values: np.ndarray, offset: float, products: np.ndarray, squares: np.ndarray) -> None:
    """Compiled, since NumPy's passes over a day's grid take as long as reading it."""
    for first in range(0, len(squares), _STRIP):
        last = min(first + _STRIP, len(squares))
        sums, centred = np.zeros((len(products) + 1, last - first), values.dtype), np.empty(last - first, values.dtype)
        for step in range(len(values)):
            row, squared = values[step, first:last], sums[-1]
            for i in range(len(row)):
                centred[i] = row[i] - offset
                squared[i] += centred[i] * centred[i]
            for k in range(len(products)):
                term, total = terms[step, k], sums[k]
                for i in range(len(row)):
                    total[i] += term * centred[i]
        for k in range(len(sums)):
            source, target = sums[k], products[k, first:last] if k < len(products) else squares[first:last]
            for i in range(len(source)):
                target[i] += source[i]


class WaveSums:
    """`typical` is a value that is taken off, so that sums of squares keep their digits."""

    def __init__(self, shape: tuple[int, ...], typical: float) -> None:
        self._shape, self._typical, self._times = shape, typical, list[np.ndarray]()
        self._squares = np.zeros(shape).ravel()
        self._products = np.zeros((len(waves.TERMS), len(self._squares)))

    @property
    def time(self) -> np.ndarray:
        return np.concatenate(self._times)

    @property
    def has_values(self) -> bool:
        """Whether any place had a value at every time."""
        return bool(self._times and np.isfinite(self._squares).any())

    def add(self, time: np.ndarray, values: np.ndarray) -> Self:
        """`values` are (time, ...)."""
        self._times.append(time)
        terms, rows = waves.design(time).astype(values.dtype), np.ascontiguousarray(values).reshape(len(time), -1)
        _add(terms, rows, values.dtype.type(self._typical), self._products, self._squares)
        return self

    def absorb(self, other: Self) -> Self:
        self._times += other._times
        self._products += other._products
        self._squares += other._squares
        return self

    def solve(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients (term, ...), which are 0 unless `chosen`, and the RMS residual."""
        x = waves.design(self.time)[:, chosen]
        coefficients = np.zeros_like(self._products)
        coefficients[chosen] = np.linalg.inv(x.T @ x) @ self._products[chosen]
        left = self._squares - (coefficients * self._products).sum(axis=0)
        coefficients[0] += self._typical
        return coefficients.reshape(-1, *self._shape), np.sqrt(np.maximum(left, 0) / len(x)).reshape(self._shape)
