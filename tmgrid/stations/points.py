"""The table that `tmgrid points` writes: a row per station and step, or one for each row of a table with times."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tmgrid.core import period as clock
from tmgrid.core.errors import InputError
from tmgrid.core.period import DAY, Period, day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.variables import COLUMN, SCREEN_LEVEL
from tmgrid.integration.at_hand import finest_first
from tmgrid.integration.carrying import CARRY_ERRORS
from tmgrid.stations.accuracy import accuracy_columns
from tmgrid.stations.product_readings import LONGEST_STEP, from_product
from tmgrid.stations.readings import Epochs
from tmgrid.stations.series import METHOD_NAMES, REASONS, station_series
from tmgrid.stations.tables import log_reasons, rounded, with_inputs, words

_EARLIEST, _LATEST = np.datetime64("1900", "m"), np.datetime64("2200", "m")
_LEADING = ["station", "time", "lat", "lon", "height"]


def _bounds(recipe: BuildRecipe, period: Period) -> tuple[np.datetime64, np.datetime64]:
    """The first and last moment asked for. Days such as -7d count back from the product's end, or from now."""
    end = max((store.times[-1] for store in finest_first(recipe).values() if len(store.times)), default=clock.now())
    first, last = period.bounds(min(end, clock.now()))
    return _EARLIEST if first is None else max(first, _EARLIEST), _LATEST if period.end == "latest" else last


def _table(recipe: BuildRecipe, rows: pd.DataFrame, epochs: Epochs, values: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Columns that were added in later releases come last, for programs that read by position."""
    accuracy = accuracy_columns(recipe, epochs, values["status"])
    results = {name: values[name] for name in COLUMN} | {
        "status": values["status"],
        "method": words(values["method"], METHOD_NAMES),
        "height_carried": values["carried"],
        **{name: values[name] for name in CARRY_ERRORS},
    }
    results |= {name: accuracy[name] for name in ("ztd_rms", "ztd_rms_basis") if name in accuracy}
    results |= {"reason": words(values["reason"], REASONS), "lead": values["lead"]} | accuracy
    results |= {name: values[name] for name in SCREEN_LEVEL if not np.isnan(values[name]).all()}
    table = with_inputs(rows.items(), len(_LEADING), rounded(results))
    log_reasons(table, values["reason"], f"{recipe.path}: gives no value at any station")
    return table


def _at_steps(recipe: BuildRecipe, stations: pd.DataFrame, period: Period) -> pd.DataFrame:
    first, last = _bounds(recipe, period)
    series = station_series(recipe, stations, np.arange(day_of(first), last + 1, DAY))
    series = series.sel(time=slice(first, last))
    times = series["time"].values.astype("M8[ms]")
    if not len(times):
        period_words = f" from {first}" * (period.start is not None) + f" to {last}" * (period.end != "latest")
        raise InputError(f"{recipe.path}: has no built step and no weather file{period_words}; run tmgrid build")
    epochs = Epochs(stations, np.arange(len(stations)).repeat(len(times)), np.tile(times, len(stations)))
    rows = stations.take(epochs.site).reset_index(drop=True)
    rows.insert(1, "time", epochs.times)
    values = {str(name): each.transpose("station", "time").values.ravel() for name, each in series.data_vars.items()}
    return _table(recipe, rows, epochs, values)


def _at_given_times(recipe: BuildRecipe, rows: pd.DataFrame, period: Period) -> pd.DataFrame:
    first, last = _bounds(recipe, period)
    rows = rows[rows["time"].between(first, last)].reset_index(drop=True)
    if rows.empty:
        raise InputError(f"the table of stations has no time from {first} to {last}")
    epochs = Epochs.of(rows)
    rows = rows[_LEADING + [name for name in rows if name not in _LEADING]]
    return _table(
        recipe, rows, epochs, from_product(recipe, epochs, LONGEST_STEP, [*COLUMN, *SCREEN_LEVEL, *CARRY_ERRORS])
    )


def points_table(recipe: BuildRecipe, stations: pd.DataFrame, period: Period) -> pd.DataFrame:
    return (_at_given_times if "time" in stations else _at_steps)(recipe, stations, period)
