"""Gaussian-weighted means over the few points that are near enough to count.

Points lie in leaves of a k-d tree. A leaf is skipped when even its box is so much further than the nearest point
that its weights are below exp(-REACH) of that point's.
"""

from functools import partial

import numpy as np

from tmgrid.core.parallel import run_all
from tmgrid.physics.jit import inline, reordering_kernel

LEAF = 128
REACH = 18.0  # 10,000 points at the edge, all 50 K off, would move the mean by under 0.01 K
_FAR = np.float32(1e6)


def leaf_order(points: np.ndarray) -> np.ndarray:
    """An order of points (input, row) in which each run of `LEAF` is compact."""
    order, pending = np.arange(points.shape[1]), [(0, points.shape[1])]
    while pending:
        first, last = pending.pop()
        if last - first > LEAF:
            part = points[:, order[first:last]]
            half = -(-(last - first) // (2 * LEAF)) * LEAF
            order[first:last] = order[first:last][part[part.var(axis=1).argmax()].argpartition(half)]
            pending += [(first, first + half), (first + half, last)]
    return order


@inline
def _decay(x: np.float32) -> np.float32:
    """exp(-x) in float32, to 3e-6 of itself: a short series for a 32nd of x, squared five times."""
    small, value = np.minimum(x, np.float32(32)) * np.float32(-1 / 32), np.float32(1)
    for k in range(7, 0, -1):
        value = np.float32(1) + value * small * np.float32(1 / k)
    for _ in range(5):
        value *= value
    return value


@inline
def _box_distances(query: np.ndarray, low: np.ndarray, high: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0
    for k in range(len(query)):
        x, lows, highs = query[k], low[k], high[k]
        for leaf in range(len(out)):
            gap = max(lows[leaf] - x, x - highs[leaf], np.float32(0))
            out[leaf] += gap * gap


@inline
def _point_distances(query: np.ndarray, leaf: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0
    for k in range(len(query)):
        x, values = query[k], leaf[k]
        for i in range(LEAF):
            out[i] += (values[i] - x) * (values[i] - x)


@inline
def _least(distances: np.ndarray) -> np.float32:
    """Positive floats sort as their bits do, and a minimum of integers vectorises."""
    bits = distances.view(np.int32)
    least = bits[0]
    for i in range(len(bits)):
        least = min(least, bits[i])
    return np.int32(least).view(np.float32)


@reordering_kernel
def _means(
    queries: np.ndarray, leaves: np.ndarray, targets: np.ndarray, low: np.ndarray, high: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    result = np.full((len(queries), len(rates)), np.nan, np.float32)
    boxes, distances = np.empty(len(leaves), np.float32), np.empty((len(leaves) + 1, LEAF), np.float32)
    near, nearest_in = np.empty(len(leaves), np.int64), np.empty(len(leaves), np.float32)
    reach = np.float32(REACH) / rates.min()
    for n in range(len(queries)):
        query = queries[n]
        if not np.abs(query).sum() < 1000:
            continue
        _box_distances(query, low, high, boxes)
        closest, start = _least(boxes), 0
        while boxes[start] != closest:
            start += 1
        _point_distances(query, leaves[start], distances[0])
        nearest, count = _least(distances[0]), 0
        for leaf in range(len(leaves)):
            if leaf == start or boxes[leaf] <= nearest + reach:
                _point_distances(query, leaves[leaf], distances[count])
                near[count], nearest_in[count] = leaf, _least(distances[count])
                nearest = min(nearest, nearest_in[count])
                count += 1
        for spread in range(len(rates)):
            rate, weighted, total = rates[spread], 0.0, 0.0
            for at in range(count):
                if (nearest_in[at] - nearest) * rate < REACH:
                    squares, values = distances[at], targets[near[at]]
                    leaf_weighted, leaf_total = np.float32(0), np.float32(0)
                    for i in range(LEAF):
                        weight = _decay((squares[i] - nearest) * rate)  # without `nearest`, every weight underflows
                        leaf_weighted += weight * values[i]
                        leaf_total += weight
                    weighted, total = weighted + np.float64(leaf_weighted), total + np.float64(leaf_total)
            result[n, spread] = weighted / total
    return result


def gaussian_means(queries: np.ndarray, points: np.ndarray, targets: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Means (query, spread) of `targets`, weighted by exp(-distance^2 / (2 spread^2)).

    `queries` and `points` are (input, row). Any order of points is right, and `leaf_order` is fast.
    """
    spare = -len(targets) % LEAF
    padded = np.pad(points.astype(np.float32), [(0, 0), (0, spare)], mode="edge").reshape(len(points), -1, LEAF)
    low, high = padded.min(axis=2), padded.max(axis=2)
    padded[:, -1, LEAF - spare :] = _FAR
    leaves, values = padded.transpose(1, 0, 2).copy(), np.pad(targets, (0, spare)).astype(np.float32).reshape(-1, LEAF)
    rates = (0.5 / np.square(spreads)).astype(np.float32)
    parts = np.array_split(np.ascontiguousarray(queries.T, np.float32), queries.shape[1] // 1024 + 1)
    return np.concatenate(run_all([partial(_means, part, leaves, values, low, high, rates) for part in parts]))
