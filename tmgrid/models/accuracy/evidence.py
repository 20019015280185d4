"""Linear regression whose penalties maximise the marginal likelihood (MacKay 1992), with an offset for each site."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

STEPS = 25
_TINY = 1e-12


class Fit(NamedTuple):
    intercept: float
    coefficients: np.ndarray
    offsets: np.ndarray
    offset_variance: float
    fitted: np.ndarray  # without the offsets


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """A triangular R with R'R the inverse, at half the inverse's cost."""
    return lapack.dtrtri(np.linalg.cholesky(matrix).T, overwrite_c=True)[0].T


def fit_by_evidence(groups: list[np.ndarray], site: np.ndarray, target: np.ndarray, steps: int = STEPS) -> Fit:
    """Fit target = intercept + columns @ coefficients + offsets[site] + noise.

    Each group of columns, the offsets and the noise have a variance, found by fixed-point steps. The offsets are
    integrated out and the samples summed up, so that the cost of a step hardly grows with the number of either.
    """
    columns = np.hstack([np.ones((len(target), 1)), *groups])
    group = np.repeat(np.arange(len(groups) + 1), [1, *(block.shape[1] for block in groups)])
    centred = target - target.mean()
    membership = csr_array((np.ones(len(site)), (site, np.arange(len(site)))))
    counts, site_columns, site_target = np.bincount(site), membership @ columns, membership @ centred
    gram, moments, squares = columns.T @ columns, columns.T @ centred, centred @ centred
    noise = offset_variance = max(centred.var() / 2, _TINY)
    variances = np.full(len(groups) + 1, noise / len(groups))
    used = np.arange(len(group))
    for _ in range(steps):
        variances[0] = 1  # the intercept is as good as free
        kept = variances[group[used]] > 1e-7 * noise  # a group that has shrunk away never returns
        if not kept.all():
            used, moments = used[kept], moments[kept]
            gram, site_columns = gram[kept].compress(kept, 1), site_columns.compress(kept, 1)
        ridge = noise / variances[group[used]]
        share = offset_variance / (noise + counts * offset_variance)  # of a site's summed residuals, its offset
        weighted = np.sqrt(share)[:, None] * site_columns
        precision = gram - weighted.T @ weighted  # times the noise
        precision.flat[:: len(used) + 1] += ridge
        root = _inverse_root(precision)
        found = root.T @ (root @ (moments - site_columns.T @ (share * site_target)))
        site_residuals = site_target - site_columns @ found
        offsets = share * site_residuals

        freedom = np.bincount(group[used], 1 - np.einsum("ij,ij->j", root, root) * ridge, len(variances))
        leverage = noise * np.square(site_columns @ root.T).sum(axis=1)
        offset_freedom = (share * counts - share**2 * leverage / offset_variance).sum()
        misfit = squares + found @ (gram @ found - 2 * moments) + offsets @ (counts * offsets - 2 * site_residuals)
        variances = np.bincount(group[used], found**2, len(variances)) / np.maximum(freedom, _TINY)
        offset_variance = max(offsets @ offsets / max(offset_freedom, _TINY), _TINY)
        noise = max(misfit / max(len(target) - freedom.sum() - offset_freedom, 1), 1e-6)
    coefficients = np.bincount(used, found, len(group))
    intercept = target.mean() + coefficients[0]
    return Fit(intercept, coefficients[1:], offsets, offset_variance, target.mean() + columns @ coefficients)
