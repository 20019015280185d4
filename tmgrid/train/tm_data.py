"""The rows that a Tm training recipe names: from tables, soundings or a built product."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid.core import training_recipe as section
from tmgrid.core.errors import InputError
from tmgrid.core.origin import Status
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.recipe_file import matching_files
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions
from tmgrid.integration.soundings import accepted_soundings, every_sounding
from tmgrid.models.tm import ranges
from tmgrid.models.tm.harmonic import Harmonic
from tmgrid.sources.soundings.fetch import fetch_igra, fetch_wyoming
from tmgrid.sources.soundings.read import is_sounding_file
from tmgrid.sources.tables import read_table
from tmgrid.storage.store import Store
from tmgrid.train import tm_product
from tmgrid.train.tm_recipe import TmTrainingRecipe

log = logging.getLogger(__name__)

ALWAYS_NEEDED = ("time", "lat", "lon", "height", "ts", "tm")
_MEASURED = ["ts", "es", "ps", "tm", "pwv"]


@dataclass
class TrainingRows:
    table: pd.DataFrame
    attribution: str = ""
    left_out: Counter[str] = field(default_factory=Counter)
    files: Sequence[Path] = ()
    notice: str = ""
    stations: set[str] = field(default_factory=set)  # all that the data name, be it only in rows that were left out
    store_path: Path | None = None  # of the product that the rows are a sample of


def _from_soundings(
    paths: Sequence[Path], attribution: str, station_list: Path | None = None, options: TableOptions = DEFAULT_OPTIONS
) -> TrainingRows:
    every = every_sounding(paths, "bevis1994", station_list, options)
    table, rejected = accepted_soundings(every)
    left_out = Counter({f"rejected: {why}": count for why, count in rejected.items()})
    return TrainingRows(table, attribution, left_out, stations=set(every["station"]))


def _is_forecast(table: pd.DataFrame) -> pd.Series:
    """As the tables of `tmgrid points` mark them."""
    marks = table.reindex(columns=["status", "lead"]).apply(pd.to_numeric, errors="coerce")
    return (marks["status"] == Status.FORECAST) & marks["lead"].notna()


def _from_files(data: section.TrainingFiles, needed: Sequence[str]) -> TrainingRows:
    paths = matching_files(data.paths)
    profiles = [path for path in paths if path.is_dir() or is_sounding_file(path, data.table)]
    rows = _from_soundings(profiles, "", data.station_list, data.table) if profiles else TrainingRows(pd.DataFrame())
    tables = [rows.table] if profiles else []
    for table in (read_table(path, needed, data.table) for path in paths if path not in profiles):
        if "station" not in table:
            places, index = np.unique(table[["lat", "lon"]].to_numpy(), axis=0, return_inverse=True)
            table["station"] = np.array(tm_product.place_names(*places.T), object)[index.ravel()]
        is_forecast = _is_forecast(table)
        rows.left_out["a forecast"] += int(is_forecast.sum())
        tables.append(table[~is_forecast])
    return replace(rows, table=pd.concat(tables, ignore_index=True), attribution=data.attribution, files=paths)


def _from_store(store: Store, step: float, data: section.BuiltProduct, recipe: TmTrainingRecipe) -> TrainingRows:
    # `harmonic` reads the store itself. Rows that only score it are not worth reading every day again.
    only_scored = bool(recipe.fitted) and all(isinstance(family, Harmonic) for family in recipe.fitted)
    table = tm_product.sample(store, step, data, _MEASURED, recipe.seed, tm_product.FEW_DAYS if only_scored else 366)
    notice = "Its ts and es come from pressure levels, and differ from readings at 2 m."
    if "t2m" in store.variables:
        notice = "Its ts and es are the weather's 2 m values wherever it has them."
    notice = f"{store.attrs.get('simulated', '')} The rows are from a built product. {notice}".strip()
    return TrainingRows(table, store.attrs.get("attribution", ""), notice=notice, store_path=store.path)


def _read(recipe: TmTrainingRecipe, needed: Sequence[str], caller: BuildRecipe | None, deadline: float) -> TrainingRows:
    data = recipe.data
    if isinstance(data, section.TrainingFiles):
        return _from_files(data, needed)
    if isinstance(data, section.BuiltProduct):
        path, step = tm_product.find_store(data, caller)
        return tm_product.read_store(path, partial(_from_store, step=step, data=data, recipe=recipe))
    if isinstance(data, section.WyomingSoundings):
        paths = fetch_wyoming(**data.model_dump(exclude={"source"}), deadline=deadline)
        rows = _from_soundings(paths, "Soundings: national weather services, by way of the University of Wyoming.")
    else:
        paths = fetch_igra(**data.model_dump(exclude={"source"}), deadline=deadline)
        rows = _from_soundings(paths, "Soundings: NOAA's Integrated Global Radiosonde Archive, version 2.")
        rows.table = rows.table[rows.table["time"].dt.year.isin(data.years)]
        rows.left_out = Counter({f"{why} (in all years)": count for why, count in rows.left_out.items()})
    return replace(rows, stations=rows.stations | set(data.stations))


def training_rows(recipe: TmTrainingRecipe, caller: BuildRecipe | None, deadline: float) -> TrainingRows:
    """A row for each station and time that has every input, in a fixed order. The others are counted."""
    needed = list(dict.fromkeys([*ALWAYS_NEEDED, *(name for family in recipe.models for name in family.columns)]))
    rows = _read(recipe, needed, caller, deadline)
    rows.stations |= set(rows.table["station"].dropna().unique())
    columns = [name for name in dict.fromkeys(["station", *needed, *_MEASURED]) if name in rows.table]
    table = rows.table[columns].reset_index(drop=True)
    for name in ("station", *needed):
        usable = table[name].between(*ranges.POSSIBLE[name]) if name in ranges.POSSIBLE else table[name].notna()
        rows.left_out[f"no usable {name}"] += int((~usable).sum())
        table = table[usable]
    # A repeated row could otherwise count twice, or be checked against itself in a search.
    distinct = table.drop_duplicates(["station", "time"])
    rows.left_out["a station and time given again"] += len(table) - len(distinct)
    rows.table = distinct.astype({"station": str}).sort_values(["station", "time"], ignore_index=True)
    rows.left_out = +rows.left_out
    causes = ", ".join(f"{why}: {count:,}" for why, count in rows.left_out.most_common())
    if rows.table.empty:
        raise InputError("the data hold no usable row" + (f" ({causes})" if causes else ""))
    log.info(f"{len(rows.table):,} rows" + (f"; left out, {causes}" if causes else ""))
    return rows
