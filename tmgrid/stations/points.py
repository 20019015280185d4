"""The table that `tmgrid points` writes: a row per station and step."""

import numpy as np
import pandas as pd
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.core.period import DAY, Period, day_of, now
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.variables import COLUMN
from tmgrid.physics.slab import FARTHEST, carrying_error
from tmgrid.stations.series import METHOD_NAMES, station_series
from tmgrid.stations.stored import monthly_accuracy
from tmgrid.stations.tables import log_reasons, rounded, with_inputs, words
from tmgrid.storage.store import Store

_EARLIEST, _LATEST = np.datetime64("1900", "m"), np.datetime64("2200", "m")
_REASONS = [
    "",
    "no weather at this step",
    "outside the region and the weather files",
    f"over {FARTHEST:,.0f} m from the height of the stored nodes",
]


def _bounds(recipe: BuildRecipe, period: Period) -> tuple[np.datetime64, np.datetime64]:
    """The first and last moment asked for. Days such as -7d count back from the product's end."""
    stores = [store for grid in recipe.grids if (store := Store.open(recipe.layout.store(grid)))]
    first, last = period.bounds(max((store.times[-1] for store in stores if len(store.times)), default=now()))
    return _EARLIEST if first is None else max(first, _EARLIEST), _LATEST if period.end == "latest" else last


def _reasons(series: xr.Dataset) -> np.ndarray:
    missing = series["status"].values == 0
    too_far = np.isfinite(series["carried"].values)
    outside = (missing & ~too_far).all(axis=0)
    return missing * np.select([too_far, np.broadcast_to(outside, missing.shape)], [3, 2], 1)


def points_table(recipe: BuildRecipe, stations: pd.DataFrame, period: Period) -> pd.DataFrame:
    first, last = _bounds(recipe, period)
    series = station_series(recipe, stations, np.arange(day_of(first), last + 1, DAY))
    series = series.sel(time=slice(first, last))
    times = series["time"].values
    if not len(times):
        period_words = f" from {first}" * (period.start is not None) + f" to {last}" * (period.end != "latest")
        raise InputError(f"{recipe.path}: has no built step and no weather file{period_words}; run tmgrid build")

    def column(values: np.ndarray | xr.DataArray) -> np.ndarray:
        return np.asarray(values).T.ravel()

    rows = stations.take(np.arange(len(stations)).repeat(len(times))).reset_index(drop=True)
    carried = column(series["carried"])
    usable = np.where(column(series["status"]) != 0, carried, np.nan)
    results = {name: column(series[name]) for name in COLUMN} | {
        "status": column(series["status"]),
        "method": words(column(series["method"]), METHOD_NAMES),
        "height_carried": carried,
        "tm_carry_error": carrying_error("tm", usable),
        "ztd_carry_error": carrying_error("ztd", usable),
    }
    if accuracy := monthly_accuracy(recipe, stations, times):
        results["ztd_rms"], simulated = column(accuracy[0]), accuracy[1]
        if simulated:
            results["ztd_rms_basis"] = words(np.zeros(len(rows), int), ["simulated"])
    reasons = column(_reasons(series))
    results["reason"] = words(reasons, _REASONS)
    rows.insert(1, "time", np.tile(times.astype("M8[ms]"), len(stations)), allow_duplicates=True)
    table = with_inputs(rows.items(), 5, rounded(results))
    log_reasons(table, reasons, f"{recipe.path}: gives no value at any station")
    return table
