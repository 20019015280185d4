"""Scores of estimated against observed monthly RMS. Errors are in mm, and shares between 0 and 1."""

import numpy as np
import pandas as pd

from tmgrid.accuracy.terrain import SCANNED_KM, Surroundings
from tmgrid.train.splits import TEST_STATIONS, TEST_YEARS, TRAIN

SETS = {TRAIN: "fitted", TEST_YEARS: "test years", TEST_STATIONS: "unseen stations"}
NEAR_ENOUGH = 5.0


def correlation(first: pd.Series, second: pd.Series) -> float:
    """NaN if either is constant."""
    return float(first.corr(second)) if first.nunique() > 1 and second.nunique() > 1 else np.nan


def window_scan(samples: pd.DataFrame, surroundings: Surroundings) -> pd.DataFrame:
    """The correlation of each terrain statistic with the stations' yearly RMS, for each window (the rows, in km)."""
    years = samples.groupby(["station", "lat", "lon", samples["time"].dt.year])["ztd_rms"]
    yearly = years.agg(rms).reset_index()
    scan = {}
    for size in SCANNED_KM:
        statistics = pd.DataFrame(surroundings.statistics(yearly["lat"].to_numpy(), yearly["lon"].to_numpy(), size))
        scan[size] = statistics.apply(correlation, second=yearly["ztd_rms"])
    return pd.DataFrame(scan).T


def rms(values: pd.Series) -> float:
    return float((values**2).mean() ** 0.5)


def station_rmse(samples: pd.DataFrame, error: pd.Series) -> pd.Series:
    return (error**2).groupby(samples["station"]).mean() ** 0.5


def _scores(samples: pd.DataFrame, estimates: pd.DataFrame) -> dict[str, float]:
    observed = samples["ztd_rms"]
    error = estimates["ztd_rms"] - observed
    by_station = station_rmse(samples, error)
    return {
        "n": len(error),
        "bias": error.mean(),
        "rmse": rms(error),
        "correlation": correlation(estimates["ztd_rms"], observed),
        "stations": len(by_station),
        "samples_within_5mm": (error.abs() <= NEAR_ENOUGH).mean(),
        "stations_within_5mm": (by_station <= NEAR_ENOUGH).mean(),
        "interval_coverage": observed.between(estimates["ztd_rms_low"], estimates["ztd_rms_high"]).mean(),
        "interval_width": (estimates["ztd_rms_high"] - estimates["ztd_rms_low"]).mean(),
        "ztd_bias_rms": rms(samples["ztd_bias"]),
        "ztd_bias_rmse": rms(samples["ztd_bias"] - estimates["ztd_bias"].fillna(0)),
    }


def sets_of(samples: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {name: rows for name in SETS if len(rows := samples[samples["test_set"] == name])}


def score(samples: pd.DataFrame, estimates: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": model, "test_set": name, **_scores(rows, each.loc[rows.index])}
        for model, each in estimates.items()
        for name, rows in sets_of(samples).items()
    ).round(4)
