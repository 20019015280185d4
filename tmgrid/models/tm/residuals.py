"""Gaussian units that learn what a model's terms left over, and fade to nothing away from the training rows."""

import numpy as np

from tmgrid.models.tm.family import Parameters
from tmgrid.models.tm.gaussians import gaussian_sum

DIMENSIONS = {"centres": ("unit", "coordinate"), "weights": ("unit",)}
MOST_ROWS = 50_000
_RIDGES = (1, 10, 100, 1000)


def fit(points: np.ndarray, residuals: np.ndarray, folds: np.ndarray, units: int) -> Parameters:
    """`points` are (coordinate, row) in widths of a unit, and in random order.

    Cross-validation chooses the ridge, and keeps the units only if they lower the squared error by 2 %.
    """
    centres = points.T[: max(units, 1)].astype(float)
    squares = np.square(points).sum(axis=0)[:, None] + np.square(centres).sum(axis=1) - 2 * points.T @ centres.T
    activity, identity = np.exp(-0.5 * squares), np.eye(len(centres))
    moments, products, errors = activity.T @ activity, activity.T @ residuals, np.zeros(len(_RIDGES))
    for held in (folds == fold for fold in np.unique(folds)):
        x, y = activity[held], residuals[held]
        others = moments - x.T @ x, products - x.T @ y
        errors += [
            np.square(x @ np.linalg.solve(others[0] + ridge * identity, others[1]) - y).sum() for ridge in _RIDGES
        ]
    if not units or errors.min() >= 0.98 * residuals @ residuals:
        return {"centres": centres[:1], "weights": np.zeros(1)}
    return {"centres": centres, "weights": np.linalg.solve(moments + _RIDGES[errors.argmin()] * identity, products)}


def estimate(points: np.ndarray, parameters: Parameters) -> np.ndarray:
    """`points` are (coordinate, ...)."""
    centres, weights = np.ascontiguousarray(parameters["centres"], float), parameters["weights"].astype(float)
    return gaussian_sum(points.reshape(len(points), -1), centres, weights, 0.5).reshape(points.shape[1:])
