"""Samples from users' tables of pairs."""

import logging
from collections import Counter
from pathlib import Path

import pandas as pd

from tmgrid.accuracy.pairs import SITE, Samples, monthly_samples
from tmgrid.core.accuracy_recipe import PairRules
from tmgrid.core.errors import InputError
from tmgrid.core.table_options import TableOptions
from tmgrid.physics.sphere import middle_longitude, near_longitude
from tmgrid.sources.tables import read_table

log = logging.getLogger(__name__)

REQUIRED = [*SITE, "time", "ztd_model", "ztd_gnss"]
OPTIONAL = ["ts", "es"]
_SAME_SITE = [0.01, 0.01, 10]  # degrees and metres
_MOST_LACKING = 0.1


def _settled(rows: pd.DataFrame, label: str) -> pd.DataFrame:
    """One position for each station, though daily solutions move it a little."""
    rows = rows.assign(lon=near_longitude(rows["lon"].to_numpy(), middle_longitude(rows["lon"].to_numpy())))
    usual = rows.groupby("station", observed=True)[SITE[1:]].transform("median")
    if (moved := ((rows[SITE[1:]] - usual).abs() > _SAME_SITE).any(axis=1)).any():
        raise InputError(f"{label}: station {rows['station'][moved].iloc[0]} has two positions; give each its own name")
    return rows.assign(**usual)


def _with_usable_features(samples: pd.DataFrame, dropped: Counter[str]) -> pd.DataFrame:
    for field in OPTIONAL:
        columns = [f"{field}_mean", f"{field}_std"]
        lacking = samples.reindex(columns=columns).isna().any(axis=1)
        if lacking.mean() > _MOST_LACKING:
            log.warning("%d of %d samples have no %s, so its features are left out", lacking.sum(), len(lacking), field)
            samples = samples.drop(columns=columns, errors="ignore")
        else:
            dropped[f"station-months with no {field}"] += int(lacking.sum())
            samples = samples[~lacking]
    return samples.reset_index(drop=True)


def samples_of_tables(paths: list[Path], options: TableOptions, rules: PairRules) -> Samples:
    label = f"{paths[0]} and {len(paths) - 1} more" if len(paths) > 1 else str(paths[0])
    read = pd.concat([read_table(path, REQUIRED, options).filter(REQUIRED + OPTIONAL) for path in paths])
    codes, names = pd.factorize(read["station"])
    spelt = pd.Categorical(names.to_series().groupby(names.str.casefold()).transform("min"))  # BJFS is also bjfs
    placed = read.assign(station=spelt[codes]).dropna(subset=[*SITE, "time"])
    rows = placed.drop_duplicates(["station", "time"], ignore_index=True)
    if rows.empty:
        raise InputError(f"{label}: no row has a station, a position and a time")
    samples, dropped = monthly_samples(_settled(rows, label), rules)
    dropped["rows with no position or time"] = len(read) - len(placed)
    dropped["rows that repeat a station and time"] = len(placed) - len(rows)
    dropped["rows with a missing or impossible delay"] = int(rows[["ztd_model", "ztd_gnss"]].isna().any(axis=1).sum())
    if samples.empty:
        reasons = "; ".join(f"{count} {reason}" for reason, count in (+dropped).items())
        raise InputError(f"{label}: no station has a month that counts ({reasons})")
    samples = _with_usable_features(samples, dropped)
    return Samples(samples, +dropped, set(names), set(read["time"].dropna().dt.year))
