"""Linear regression whose penalties maximise the marginal likelihood (MacKay 1992), with an offset for each site."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

ITERATIONS = 25
_TINY = 1e-12


class Fit(NamedTuple):
    intercept: float
    coefficients: np.ndarray
    offsets: np.ndarray
    offset_variance: float


def fit_by_evidence(groups: list[np.ndarray], site: np.ndarray, target: np.ndarray) -> Fit:
    """Fit target = intercept + columns @ coefficients + offsets[site] + noise.

    Each group of columns, the offsets and the noise have a variance, found by fixed-point steps. The offsets are
    integrated out, so that the cost of a step hardly grows with the number of sites.
    """
    columns = np.hstack([np.ones((len(target), 1)), *groups])
    group = np.repeat(np.arange(len(groups) + 1), [1, *(block.shape[1] for block in groups)])
    centred = target - target.mean()
    membership = csr_array((np.ones(len(site)), (site, np.arange(len(site)))))
    counts, site_columns, site_target = np.bincount(site), membership @ columns, membership @ centred
    gram, moments = columns.T @ columns, columns.T @ centred
    noise = offset_variance = max(centred.var() / 2, _TINY)
    variances = np.full(len(groups) + 1, noise / len(groups))
    for _ in range(ITERATIONS):
        variances[0] = 1  # the intercept is as good as free
        used = np.flatnonzero(variances[group] > 1e-7 * noise)
        prior, sums = variances[group[used]], site_columns[:, used]
        share = offset_variance / (noise + counts * offset_variance)  # of a site's summed residuals, its offset
        precision = (gram[np.ix_(used, used)] - sums.T * share @ sums) / noise + np.diag(1 / prior)
        covariance = np.linalg.inv(precision)
        coefficients = np.zeros(len(group))
        coefficients[used] = covariance @ (moments[used] - sums.T @ (share * site_target)) / noise
        offsets = share * (site_target - site_columns @ coefficients)

        freedom = np.bincount(group[used], 1 - covariance.diagonal() / prior, len(variances))
        leverage = np.einsum("sk,sk->s", sums @ covariance, sums)
        offset_freedom = (share * counts - share**2 * leverage / offset_variance).sum()
        residuals = centred - columns @ coefficients - offsets[site]
        variances = np.bincount(group, coefficients**2) / np.maximum(freedom, _TINY)
        offset_variance = max(offsets @ offsets / max(offset_freedom, _TINY), _TINY)
        noise = max(residuals @ residuals / max(len(target) - freedom.sum() - offset_freedom, 1), 1e-6)
    return Fit(target.mean() + coefficients[0], coefficients[1:], offsets, offset_variance)
