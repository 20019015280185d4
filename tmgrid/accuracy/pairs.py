"""From delays to samples: the RMS of weather-model minus GNSS delay at a station in a month."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from tmgrid.core.accuracy_recipe import PairRules
from tmgrid.models.accuracy.inputs import WEATHER_FIELDS
from tmgrid.stations.interpolate import Neighbours

SAME_EPOCH = np.timedelta64(300, "s")  # GPS time and rounded decimal years put epochs a little off
LONGEST_INTERVAL = 86400.0  # s
LEAST_SPREAD = 1.0  # mm, so that delays rounded to millimetres are not all outliers
LEAST_RMS = 0.1  # mm, since models take its logarithm
SITE = ["station", "lat", "lon", "height"]


class Samples(NamedTuple):
    table: pd.DataFrame  # a row for each station and month that counts
    dropped: Counter[str]  # by reason
    stations: set[str]  # these and the years are those of the input, before anything was dropped
    years: set[int]


def days_of(month: np.datetime64) -> np.ndarray:
    """As midnights."""
    return np.arange(month.astype("M8[D]"), (month + 1).astype("M8[D]")).astype("M8[m]")


def at_steps(epochs: np.ndarray, delays: np.ndarray, steps: np.ndarray, max_gap: np.timedelta64) -> np.ndarray:
    """Delays at ascending epochs, interpolated across at most `max_gap`, or else from an epoch at the step."""
    if not len(epochs):
        return np.full(len(steps), np.nan)
    samples, wanted = (times.astype("M8[s]", copy=False).view(np.int64) for times in (epochs, steps))
    near = Neighbours.find(samples, wanted, max_gap + SAME_EPOCH, slack=SAME_EPOCH, tick=np.timedelta64(1, "s"))
    return near.blend(delays)


def _completeness(pairs: pd.DataFrame, sample: np.ndarray, kept: pd.Series) -> pd.Series:
    """In a month over 60 % complete, a third or more of the spacings are the interval: so is the lower quartile."""
    spacing = pairs["time"].groupby(sample).diff().dt.total_seconds()
    interval = spacing.groupby(sample).quantile(0.25, interpolation="lower").clip(upper=LONGEST_INTERVAL)
    month_length = pairs["time"].groupby(sample).first().dt.days_in_month * 86400
    return kept.groupby(sample).sum() * interval / month_length


def monthly_samples(rows: pd.DataFrame, rules: PairRules, steps: int = 0) -> tuple[pd.DataFrame, Counter[str]]:
    """A row for each station and month that counts, with `ztd_rms` (mm) and weather features, and what was dropped.

    `rows` has `SITE`, `time`, `ztd_model` and `ztd_gnss` (m), and `ts` and `es` where known. A row without a GNSS
    delay still counts towards the weather features, as every step does at a grid node. `steps` is how many a whole
    month has, where they are not evenly spaced.
    """
    rows = rows.sort_values("time", kind="stable", ignore_index=True).rename(columns={"ztd_model": "ztd"})
    months = pd.Series(rows["time"].to_numpy().astype("M8[M]").astype("M8[s]"), name="time")
    grouped = rows.groupby([rows["station"], months], observed=True)
    samples = grouped[SITE[1:]].first()
    for field in WEATHER_FIELDS:
        if field in rows:
            samples[f"{field}_mean"], samples[f"{field}_std"] = grouped[field].mean(), grouped[field].std(ddof=0)
    samples = samples.reset_index()
    samples["month"] = samples["time"].dt.month

    paired = (rows["ztd"] - rows["ztd_gnss"]).notna()
    pairs, sample = rows[paired], grouped.ngroup().to_numpy()[paired]
    error = 1000 * (pairs["ztd"].astype(float) - pairs["ztd_gnss"])
    deviation = (error - error.groupby(sample).transform("median")).abs()
    # Of a normal distribution, 80 % lies within 1.28 sigma. The median would cut off half of a two-humped one.
    spread = (deviation.groupby(sample).transform("quantile", 0.8) / 1.2816).clip(lower=LEAST_SPREAD)
    kept = deviation <= rules.outlier_sigmas * spread
    samples["pairs"] = kept.groupby(sample).sum()
    samples["completeness"] = samples["pairs"] / steps if steps else _completeness(pairs, sample, kept)
    samples["ztd_bias"] = error.where(kept).groupby(sample).mean()
    samples["ztd_rms"] = ((error.where(kept) ** 2).groupby(sample).mean() ** 0.5).clip(lower=LEAST_RMS)

    samples = samples[samples["pairs"].notna()]
    complete, plausible = samples["completeness"] > rules.completeness, samples["ztd_rms"] <= rules.max_rms
    dropped = {
        f"pairs over {rules.outlier_sigmas:g} robust standard deviations from their month's median": (~kept).sum(),
        f"station-months at most {rules.completeness:.0%} complete": (~complete).sum(),
        f"station-months with an RMS over {rules.max_rms:g} mm": (complete & ~plausible).sum(),
    }
    samples = samples[complete & plausible].astype({"station": str, "pairs": "int32"}).reset_index(drop=True)
    return samples, Counter({reason: int(count) for reason, count in dropped.items() if count})
