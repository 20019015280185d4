"""How far a product's forecasts have been from the ERA5 that replaced them, by lead.

Each day's record holds the sums of its differences, so they are committed with the values that ended its forecasts.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tmgrid.core.origin import Status
from tmgrid.storage.store import Store


class Assumed(NamedTuple):
    at_start: float
    per_hour: float


# RMS errors for a lead that has too few scores. They are meant to be too large, and are not measurements.
ASSUMED = {
    "tm": Assumed(1.5, 0.025),  # K
    "ztd": Assumed(0.016, 0.00025),  # m
    "zwd": Assumed(0.016, 0.00025),  # m
    "pwv": Assumed(2.5, 0.04),  # mm
    "ps": Assumed(1.0, 0.02),  # hPa
}
SCORED = tuple(ASSUMED)
LEAD_CLASSES = np.array([0, 6, 12, 18, 24, 36, 48, 72, 96, 120, 168, 240])  # hours at which each starts
ENOUGH_DAYS = 7  # the steps of one day share their weather
RECENT_DAYS = 60  # errors follow the season

Sums = dict[str, dict[str, float]]  # by "weather model, lead class": the steps, and sums over them


def lead_class(lead: Any) -> np.ndarray:
    return LEAD_CLASSES[np.maximum(LEAD_CLASSES.searchsorted(lead, "right") - 1, 0)]


def with_step(sums: Sums, weather_model: int, lead: float, differences: np.ndarray) -> Sums:
    """A day's sums, with one more step. `differences` (scored quantity, node) are the forecast minus ERA5."""
    step = {"steps": 1.0}
    for name, values in zip(SCORED, differences.astype(float)):
        step |= {f"{name}_sum": values.mean(), f"{name}_squares": np.square(values).mean()}
    key = f"{weather_model} {lead_class(lead)}"
    earlier = sums.get(key, {})
    return sums | {key: {name: float(earlier.get(name, 0) + value) for name, value in step.items()}}


def forecast_scores(store: Store) -> pd.DataFrame:
    """For each class of lead that has scores: its `steps` and `days`, and `<name>_bias` and `<name>_rms`.

    They are those of the last 60 days of ERA5, and of the model that gave the product's newest forecast.
    """
    days = store.analysed_days().astype("M8[D]")[-RECENT_DAYS:]
    rows = []
    for day in days:
        for key, sums in store.records.day(day).get("forecast_errors", {}).items():
            model, lead = map(int, key.split())
            rows.append({"model": model, "lead": lead, "days": 1, **sums})
    if not rows:
        return pd.DataFrame(columns=["steps", "days"])
    table, in_use = pd.DataFrame(rows), store.origin["weather_model"][store.status == Status.FORECAST]
    totals = table[table["model"] == (in_use[-1] if len(in_use) else rows[-1]["model"])].groupby("lead").sum()
    scores = totals[["steps", "days"]].astype(int)
    for name in SCORED:
        scores[f"{name}_bias"] = totals[f"{name}_sum"] / totals["steps"]
        scores[f"{name}_rms"] = np.sqrt(totals[f"{name}_squares"] / totals["steps"])
    return scores


def forecast_error(store: Store | None, name: str, lead: Any) -> np.ndarray:
    """The RMS error that being a forecast adds to a quantity.

    It is the product's own score against ERA5 once that rests on seven days. Until then it is the larger of an
    assumed value and whatever has been measured at this lead or a shorter one.

    Parameters
    ----------
    store
        The product's store, if there is one.
    name
        "tm" (K), "ztd" or "zwd" (m), "pwv" (mm) or "ps" (hPa). The result has the same unit.
    lead
        Hours since the start of the run. NaN, which marks a step that is no forecast, gives 0.

    Examples
    --------
    >>> forecast_error(None, "tm", [0, 20, np.nan])
    array([1.5, 2. , 0. ])
    """
    lead = np.asarray(lead, float)
    error = ASSUMED[name].at_start + ASSUMED[name].per_hour * lead
    if store is not None and not np.isnan(lead).all():
        classes = lead_class(lead)
        for start, score in forecast_scores(store).iterrows():
            error = np.where(classes >= start, np.maximum(error, score[f"{name}_rms"]), error)
            if score["days"] >= ENOUGH_DAYS:
                error = np.where(classes == start, score[f"{name}_rms"], error)
    return np.where(np.isnan(lead), 0.0, error)
