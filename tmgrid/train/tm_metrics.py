"""Scores of Tm models. An error is the model minus the integrated Tm."""

import numpy as np
import pandas as pd

from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.physics.delays import wet_delay_coefficients


def relative_pwv_error(estimate: pd.Series, tm: pd.Series) -> pd.Series:
    """The share by which PWV from a right wet delay is off, when the estimate stands in for Tm."""
    a, b = wet_delay_coefficients(REFRACTIVITY["bevis1994"])
    return (a + b / tm) / (a + b / estimate) - 1


def errors_by(errors: pd.DataFrame, groups: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Bias and RMSE (group, model)."""
    return errors.groupby(groups, observed=True).mean(), (errors**2).groupby(groups, observed=True).mean() ** 0.5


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
    }
    return pd.DataFrame(scores).rename_axis("model").reset_index()
