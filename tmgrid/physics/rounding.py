"""Rounding away digits that mean nothing, so that the values compress."""

import numpy as np

from tmgrid.physics.jit import kernel


@kernel
def _to_multiples(values: np.ndarray, quantum: np.float32) -> None:
    inverse = np.float32(1) / quantum
    for i in range(len(values)):
        values[i] = np.rint(values[i] * inverse) * quantum


@kernel
def _to_eleven_bits(values: np.ndarray) -> None:
    for i in range(len(values)):  # Veltkamp's splitting
        scaled = values[i] * np.float32(2**13 + 1)
        values[i] = scaled - (scaled - values[i])


def round_in_place(values: np.ndarray, quantum: float) -> None:
    """Round contiguous float32 values to multiples of `quantum`, or to 11 significant bits if that is 0."""
    if quantum:
        _to_multiples(values.reshape(-1, copy=False), np.float32(quantum))
    else:
        _to_eleven_bits(values.reshape(-1, copy=False))
