"""Between which two heights a place's rates of change are taken, so that they suit the heights that occur there."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_REACH = 500.0  # m
_CELL_SHARE = 0.25


def secant_offsets(height: np.ndarray, relief: Sequence[np.ndarray] = ()) -> dict[str, np.ndarray]:
    """How far `below` and `above` a height its rates are taken, in metres. The method is ours.

    For any profile up to a cubic, the slope of a secant between the offsets u and v is the least-squares slope through
    the place itself when u + v = m3 / m2 and u^2 + uv + v^2 = m4 / m2. The m are the moments of the offsets that are
    to be served: those within 500 m that are not under the sea.

    Parameters
    ----------
    height : metres above the geoid
    relief : optional
        The second, third and fourth central moments of the ground in each cell, which then count for a quarter.

    Examples
    --------
    >>> {side: each.round() for side, each in secant_offsets(np.array([0.0, 2000])).items()}
    {'below': array([ 24., 387.]), 'above': array([399., 387.])}
    """
    lowest = -np.clip(height.astype(float), 0, _REACH)
    moments: list[Any] = [(_REACH**n - lowest**n) / (n * (_REACH - lowest)) for n in (3, 4, 5)]
    for order, of_cell in enumerate(relief):
        moments[order] += _CELL_SHARE * (of_cell - moments[order])
    m2, m3, m4 = moments
    middle = m3 / m2 / 2
    half = np.sqrt(np.maximum(m4 / m2 - 3 * middle**2, middle**2))
    return {"below": half - middle, "above": half + middle}
