"""Fitting a family to training rows, pooled or station by station."""

import logging
import zlib

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from tmgrid.core.errors import InputError
from tmgrid.models.tm import places, ranges
from tmgrid.models.tm.family import Family, Parameters
from tmgrid.models.tm.model import POOLED, TmModel, table_readings

log = logging.getLogger(__name__)

FEWEST_ROWS = 10
FEWEST_IN_MONTH = 10  # days with a row, for a month's mean to stand for it


def monthly_means(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each station and month that has enough days. Rows that are monthly already stay as they are."""
    months = rows.groupby([rows["station"], rows["time"].dt.to_period("M").rename("month")])
    means = months.mean(numeric_only=True).assign(time=months["time"].mean())
    days = rows["time"].dt.day.groupby(months.ngroup()).nunique().to_numpy()
    if days.max(initial=0) > 1:
        means = means[days >= FEWEST_IN_MONTH]
    return means.reset_index().drop(columns="month")


def _fit_part(family: Family, rows: pd.DataFrame, rng: np.random.Generator) -> Parameters:
    present = tuple(name for name in family.optional_inputs if name in rows)
    features = family.features(table_readings(rows, family.columns + present))
    extent = ranges.training_range({**features, "tm": rows["tm"].to_numpy()}, (*family.guarded, "tm"))
    return extent | places.training_places(rows, one_station=family.is_per_station) | family.fit(features, rows, rng)


def fitted_model(family: Family, parts: dict[str, Parameters], times: pd.Series, seed: int, **counts: int) -> TmModel:
    """With what its file says of its training. Its `rmse` is unknown until it is scored."""
    attrs = {
        "title": f"The Tm model {family.title}",
        "training_start": f"{times.min():%Y-%m-%dT%H:%MZ}",
        "training_end": f"{times.max():%Y-%m-%dT%H:%MZ}",
        **{f"training_{name}": count for name, count in counts.items()},
        "seed": seed,
    }
    return TmModel(family.title, family, parts, np.nan, attrs)


def fit_model(family: Family, rows: pd.DataFrame, seed: int) -> TmModel:
    """`rows` have `station`, `time`, `lat`, `lon`, `height`, `tm` and the family's inputs, with no NaN."""
    rng = np.random.default_rng([seed, zlib.crc32(family.name.encode())])  # whatever else the recipe lists
    fitted_to = monthly_means(rows) if family.is_monthly else rows
    parts = dict(list(fitted_to.groupby("station"))) if family.is_per_station else {POOLED: fitted_to}
    enough = {str(station): part for station, part in parts.items() if len(part) >= FEWEST_ROWS}
    needs = f"{FEWEST_ROWS} training {'months' if family.is_monthly else 'rows'}"
    if not enough:
        where = " at a station" if family.is_per_station else ""
        raise InputError(f"{family.title} needs at least {needs}{where}")
    if left_out := len(parts) - len(enough):
        log.warning("%s: %d stations have fewer than %s, and get no model", family.title, left_out, needs)
    with threadpool_limits(1):  # the families share out their own work, in pieces too small for BLAS to split
        stations = {station: _fit_part(family, part, rng) for station, part in enough.items()}
    return fitted_model(family, stations, rows["time"], seed, rows=len(fitted_to), stations=rows["station"].nunique())
