"""Scores of Tm models. An error is the model minus the integrated Tm."""

from itertools import combinations

import numpy as np
import pandas as pd

from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.physics.delays import wet_delay_coefficients

_FEWEST_UNITS = 10
_DRAWS = 1000


def relative_pwv_error(estimate: pd.Series, tm: pd.Series) -> pd.Series:
    """The share by which PWV from a right wet delay is off, when the estimate stands in for Tm."""
    a, b = wet_delay_coefficients(REFRACTIVITY["bevis1994"])
    return (a + b / tm) / (a + b / estimate) - 1


def errors_by(errors: pd.DataFrame, groups: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Bias and RMSE (group, model)."""
    return errors.groupby(groups, observed=True).mean(), (errors**2).groupby(groups, observed=True).mean() ** 0.5


def correlations_by(values: pd.DataFrame, tm: pd.Series, groups: pd.Series) -> pd.DataFrame:
    """Pearson's r (group, column) with Tm, over the rows that have a value. NaN for a constant, or under three rows."""
    paired = (0 * values).add(tm, axis=0)
    x, y = (table - table.groupby(groups).transform("mean") for table in (values, paired))
    xy, xx, yy = (product.groupby(groups).sum(min_count=3) for product in (x * y, x * x, y * y))
    return xy / np.sqrt(xx * yy).where((xx > 1e-6) & (yy > 1e-6))


def differences(rows: pd.DataFrame, estimates: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, str]:
    """Each model's RMSE less each earlier one's, on the rows that both answer for, with a 95 % bootstrap interval.

    Errors are alike within a spell of weather, so whole weeks are drawn; with too few of those, whole stations.
    Also returns which. With too few of either, there is no interval.
    """
    units = {"weeks": rows["time"].dt.to_period("W"), "stations": rows["station"]}
    unit = next((name for name, keys in units.items() if keys.nunique() >= _FEWEST_UNITS), "")
    group, distinct = pd.factorize(units.get(unit, rows["station"]))
    draws = np.random.default_rng(seed).multinomial(len(distinct), np.full(len(distinct), 1 / len(distinct)), _DRAWS)
    times_drawn = np.vstack([np.ones(len(distinct)), draws])  # the first is the sample itself
    squares, found = estimates.sub(rows["tm"], axis=0) ** 2, []
    for other, model in combinations(estimates, 2):
        both = squares[[model, other]].notna().all(axis=1).to_numpy()
        if both.any():
            parts = both, np.where(both, squares[model], 0), np.where(both, squares[other], 0)
            count, ours, theirs = (times_drawn @ np.bincount(group, part) for part in parts)
            gap = (np.sqrt(ours) - np.sqrt(theirs))[count > 0] / np.sqrt(count[count > 0])
            enough = len(np.unique(group[both])) >= _FEWEST_UNITS
            low, high = np.percentile(gap[1:], [2.5, 97.5]) if enough else (np.nan, np.nan)
            found.append({"model": model, "other": other, "difference": gap[0], "low": low, "high": high})
    return pd.DataFrame(found), unit


def score(rows: pd.DataFrame, estimates: pd.DataFrame, test_set: str) -> pd.DataFrame:
    """A row for each column of `estimates`, pooled and as a mean over stations. NaN estimates count as `no_value`."""
    errors = estimates.sub(rows["tm"], axis=0)
    station_bias, station_rmse = errors_by(errors, rows["station"])
    shares = estimates.apply(relative_pwv_error, tm=rows["tm"])
    variance = estimates.apply(lambda estimate: rows["tm"][estimate.notna()].var(ddof=0))
    scores = {
        "test_set": test_set,
        "n": errors.count(),
        "bias": errors.mean(),
        "rmse": (errors**2).mean() ** 0.5,
        "mae": errors.abs().mean(),
        "r2": 1 - (errors**2).mean() / variance.where(variance > 0),
        "stations": station_rmse.count(),
        "station_bias": station_bias.mean(),
        "station_rmse": station_rmse.mean(),
        "pwv_rmse": (shares.mul(rows.get("pwv", np.nan), axis=0) ** 2).mean() ** 0.5,
        "pwv_rmse_percent": 100 * (shares**2).mean() ** 0.5,
        "no_value": errors.isna().sum(),
        "r_squared": correlations_by(estimates, rows["tm"], pd.Series(0, rows.index)).iloc[0] ** 2,
        "station_bias_min": station_bias.min(),
        "station_bias_max": station_bias.max(),
    }
    return pd.DataFrame(scores).rename_axis("model").reset_index()
