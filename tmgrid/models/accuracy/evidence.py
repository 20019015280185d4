"""Linear regression whose penalties maximise the marginal likelihood (MacKay 1992), with an offset for each site."""

from typing import NamedTuple

import numpy as np
import pandas as pd

STEPS = 25
_TINY = 1e-12


class Fit(NamedTuple):
    intercept: float
    coefficients: np.ndarray
    offsets: np.ndarray
    offset_variance: float
    fitted: np.ndarray  # without the offsets


def fit_by_evidence(groups: list[np.ndarray], site: np.ndarray, target: np.ndarray, steps: int = STEPS) -> Fit:
    """Fit target = intercept + columns @ coefficients + offsets[site] + noise.

    Each group of columns, the offsets and the noise have a variance, found by fixed-point steps. The offsets are
    integrated out and the samples summed up, so that the cost of a step hardly grows with the number of either.
    """
    columns = np.hstack([np.ones((len(target), 1)), *groups])
    group = np.repeat(np.arange(len(groups) + 1), [1, *(block.shape[1] for block in groups)])
    centred = target - target.mean()
    counts, site_target = np.bincount(site), np.bincount(site, centred)
    site_columns = pd.DataFrame(columns).groupby(site).sum().to_numpy()
    gram, moments, squares = columns.T @ columns, columns.T @ centred, centred @ centred
    noise = offset_variance = max(centred.var() / 2, _TINY)
    variances = np.full(len(groups) + 1, noise / len(groups))
    used = np.arange(len(group))
    for _ in range(steps):
        variances[0] = 1  # the intercept is as good as free
        kept = variances[group[used]] > 1e-7 * noise  # a group that has shrunk away never returns
        used, moments, gram, site_columns = used[kept], moments[kept], gram[kept][:, kept], site_columns[:, kept]
        ridge = noise / variances[group[used]]
        share = offset_variance / (noise + counts * offset_variance)  # of a site's summed residuals, its offset
        weighted = np.sqrt(share)[:, None] * site_columns
        precision = gram - weighted.T @ weighted + np.diag(ridge)  # times the noise
        covariance = np.linalg.inv(precision)
        found = covariance @ (moments - site_columns.T @ (share * site_target))
        site_residuals = site_target - site_columns @ found
        offsets = share * site_residuals

        freedom = np.bincount(group[used], 1 - covariance.diagonal() * ridge, len(variances))
        leverage = noise * (site_columns @ covariance * site_columns).sum(axis=1)
        offset_freedom = (share * counts - share**2 * leverage / offset_variance).sum()
        misfit = squares + found @ (gram @ found - 2 * moments) + offsets @ (counts * offsets - 2 * site_residuals)
        variances = np.bincount(group[used], found**2, len(variances)) / np.maximum(freedom, _TINY)
        offset_variance = max(offsets @ offsets / max(offset_freedom, _TINY), _TINY)
        noise = max(misfit / max(len(target) - freedom.sum() - offset_freedom, 1), 1e-6)
    coefficients = np.bincount(used, found, len(group))
    intercept = target.mean() + coefficients[0]
    return Fit(intercept, coefficients[1:], offsets, offset_variance, target.mean() + columns @ coefficients)
