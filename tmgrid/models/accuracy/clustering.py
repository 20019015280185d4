"""How many Gaussian units a group of features gets, and where."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from tmgrid.models.accuracy.inputs import squared_distances

MAX_POINTS = 6000  # the tree needs every pairwise distance, so larger sets are sampled
FUZZIFIER = 1.5  # with the customary 2, centres run together in this many dimensions


def _centroids(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(labels, column) for column in points.T]) / np.bincount(labels)[:, None]


def xie_beni(points: np.ndarray, labels: np.ndarray) -> float:
    """Compactness over separation (Xie and Beni 1991). Lower is better."""
    centres = _centroids(points, labels)
    return float(((points - centres[labels]) ** 2).sum(axis=1).mean() / pdist(centres, "sqeuclidean").min())


def best_cut(points: np.ndarray, fewest: int, most: int) -> np.ndarray:
    """The centroids of the average-linkage tree, cut where the index is best."""
    distinct = np.unique(points, axis=0)
    if len(distinct) <= fewest:
        return distinct
    tree = linkage(points, "average")
    cuts = [fcluster(tree, count, "maxclust") - 1 for count in range(fewest, min(most, len(distinct)) + 1)]
    return _centroids(points, min(cuts, key=lambda labels: xie_beni(points, labels) if labels.any() else np.inf))


def fuzzy_c_means(points: np.ndarray, centres: np.ndarray, iterations: int = 100) -> np.ndarray:
    """Bezdek's alternation between memberships and centres, from the given ones."""
    for _ in range(iterations):
        closeness = (squared_distances(points, centres) + 1e-12) ** (-1 / (FUZZIFIER - 1))
        weights = (closeness / closeness.sum(axis=1, keepdims=True)) ** FUZZIFIER
        before, centres = centres, weights.T @ points / weights.sum(axis=0)[:, None]
        if np.abs(centres - before).max() < 1e-3:
            break
    return centres


def unit_centres(points: np.ndarray, fewest: int, most: int, rng: np.random.Generator) -> np.ndarray:
    if len(points) > MAX_POINTS:
        points = rng.choice(points, MAX_POINTS, replace=False)
    return fuzzy_c_means(points, best_cut(points, fewest, most))
