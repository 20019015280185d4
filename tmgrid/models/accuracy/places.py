"""Grouping stations in space, so that a model is judged away from the stations that it was fitted to."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.models.accuracy.inputs import distinct_sites, positions, squared_distances

PLACE_KM = 25.0
BLOCK_KM = 300.0


def spread_out(points: np.ndarray, spacing: float, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Some of the points, more than `spacing` apart and taken farthest first, and each point's nearest among them."""
    chosen = [0]
    nearest = np.zeros(len(points), int)
    squares = squared_distances(points[:1], points)[0]
    while squares.max() > spacing**2 and len(chosen) != most:
        chosen.append(int(squares.argmax()))
        to_newest = squared_distances(points[chosen[-1:]], points)[0]
        nearest[to_newest < squares] = len(chosen) - 1
        np.minimum(squares, to_newest, out=squares)
    return points[chosen], nearest


def places(samples: pd.DataFrame, spacing: float = PLACE_KM) -> np.ndarray:
    """A number for each sample. Stations in one town share theirs."""
    sites, site = distinct_sites(samples)
    return spread_out(positions(sites), spacing)[1][site]


def count_places(samples: pd.DataFrame) -> int:
    return int(places(samples).max()) + 1 if len(samples) else 0


def require_places(samples: pd.DataFrame, needed: int, notes: Iterable[str] = ()) -> None:
    count = count_places(samples)
    if count < needed:
        raise InputError(
            f"an accuracy model needs {needed} distinct places to train on, and there are {count} "
            f"(stations with a month that counts, over {PLACE_KM:g} km apart)" + "".join(f"; {n}" for n in notes)
        )


def deal(groups: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each sample, with every group whole in one fold."""
    return rng.permutation(groups.max() + 1)[groups] % folds


def blocks(samples: pd.DataFrame, spacing: float, fewest: int) -> np.ndarray:
    """A number for each sample. Blocks are `spacing` apart, or closer in a network too small for `fewest` of them."""
    while places(samples, spacing).max() + 1 < fewest and spacing > PLACE_KM:
        spacing = max(spacing / 2, PLACE_KM)
    return places(samples, spacing)
