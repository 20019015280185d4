"""The rows that a Tm training recipe names: from tables, soundings or a built product."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tmgrid.core import training_recipe as section
from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.recipe_file import load_recipe, matching_files
from tmgrid.integration.soundings import read_soundings
from tmgrid.models.tm import ranges
from tmgrid.sources.soundings.fetch import fetch_igra, fetch_wyoming
from tmgrid.sources.soundings.read import is_sounding_file
from tmgrid.sources.tables import read_table
from tmgrid.sources.terrain.bundled import land_fraction
from tmgrid.storage.store import Store

log = logging.getLogger(__name__)

ALWAYS_NEEDED = ("time", "lat", "lon", "height", "ts", "tm")
_MEASURED = ("ts", "es", "ps", "tm", "pwv")


@dataclass
class TrainingRows:
    table: pd.DataFrame
    attribution: str = ""
    left_out: Counter[str] = field(default_factory=Counter)
    files: Sequence[Path] = ()
    notice: str = ""


def _place_names(lat: np.ndarray, lon: np.ndarray) -> list[str]:
    return [f"{abs(y):g}{'NS'[y < 0]}_{abs(x):g}{'EW'[x < 0]}" for y, x in zip(lat.tolist(), lon.tolist())]


def _from_soundings(paths: Sequence[Path], attribution: str, **how: Any) -> TrainingRows:
    table, rejected = read_soundings(paths, **how)
    return TrainingRows(table, attribution, Counter({f"rejected: {why}": count for why, count in rejected.items()}))


def _from_files(data: section.TrainingFiles, needed: Sequence[str]) -> TrainingRows:
    paths = matching_files(data.paths)
    profiles = [path for path in paths if path.is_dir() or is_sounding_file(path, data.table)]
    rows = TrainingRows(pd.DataFrame())
    if profiles:
        rows = _from_soundings(profiles, "", station_list=data.station_list, options=data.table)
    tables = [rows.table] if profiles else []
    for table in (read_table(path, needed, data.table) for path in paths if path not in profiles):
        if "station" not in table:
            places, index = np.unique(table[["lat", "lon"]].to_numpy(), axis=0, return_inverse=True)
            table["station"] = np.array(_place_names(*places.T), object)[index.ravel()]
        tables.append(table)
    return TrainingRows(pd.concat(tables, ignore_index=True), data.attribution, rows.left_out, paths)


def _sample(store: Store, step: float, data: section.BuiltProduct, rng: np.random.Generator) -> pd.DataFrame:
    """The same land nodes throughout, at steps drawn evenly from the whole record."""
    rows, columns = np.nonzero(land_fraction(store.lat, store.lon, step) >= 0.5)
    if not len(rows):
        raise InputError(f"{store.path}: has no node on land")
    chosen = np.sort(rng.permutation(len(rows))[: min(data.places, data.max_rows)])
    rows, columns = rows[chosen], columns[chosen]
    nodes = {"lat": store.lat[rows], "lon": store.lon[columns], "height": store.height[rows, columns]}
    places = pd.DataFrame(nodes).assign(station=_place_names(nodes["lat"], nodes["lon"]))
    wanted = np.zeros(len(store.status), bool)
    wanted[rng.permutation(np.flatnonzero(store.status > 0))[: data.max_rows // len(places)]] = True
    days = [day for day in store.days() if wanted[store.day_slice(day)].any()]
    table = places.iloc[np.tile(places.index, wanted.sum())].assign(time=np.repeat(store.times[wanted], len(places)))
    for name in _MEASURED:
        parts = [store.read_nodes(name, day, rows, columns)[wanted[store.day_slice(day)]] for day in days]
        table[name] = np.concatenate(parts).ravel()
    return table


def _from_product(data: section.BuiltProduct, seed: int, caller: BuildRecipe | None) -> TrainingRows:
    # A build that trains on its own product may have been sent to another directory.
    recipe = (
        caller if caller and caller.path.resolve() == data.recipe.resolve() else load_recipe(data.recipe, BuildRecipe)
    )
    grids = {grid.step: grid for grid in recipe.grids}
    if (step := data.resolution or max(grids)) not in grids:
        raise RecipeError(f"{data.recipe}: has no resolution {step:g}")
    store = Store.open(recipe.layout.store(grids[step]))
    if store is None or not (store.status > 0).any():
        raise InputError(f"{data.recipe}: nothing is built yet; run tmgrid build on it first")
    notice = "Its ts and es come from pressure levels, and differ from readings at 2 m."
    notice = f"{store.attrs.get('simulated', '')} The rows are from a built product. {notice}".strip()
    table = _sample(store, step, data, np.random.default_rng(seed))
    return TrainingRows(table, store.attrs.get("attribution", ""), notice=notice)


def _read(
    data: section.TrainingData, needed: Sequence[str], seed: int, caller: BuildRecipe | None, deadline: float
) -> TrainingRows:
    if isinstance(data, section.TrainingFiles):
        return _from_files(data, needed)
    if isinstance(data, section.BuiltProduct):
        return _from_product(data, seed, caller)
    if isinstance(data, section.WyomingSoundings):
        paths = fetch_wyoming(**data.model_dump(exclude={"source"}), deadline=deadline)
        return _from_soundings(paths, "Soundings: national weather services, by way of the University of Wyoming.")
    paths = fetch_igra(stations=data.stations, region=data.region, years=data.years, url=data.url, deadline=deadline)
    rows = _from_soundings(paths, "Soundings: NOAA's Integrated Global Radiosonde Archive, version 2.")
    rows.table = rows.table[rows.table["time"].dt.year.isin(data.years)]
    rows.left_out = Counter({f"{why} (in all years)": count for why, count in rows.left_out.items()})
    return rows


def training_rows(
    data: section.TrainingData,
    inputs: Sequence[str],
    seed: int,
    caller: BuildRecipe | None = None,
    deadline: float = math.inf,
) -> TrainingRows:
    """A row for each station and time that has every input, in a fixed order. The others are counted."""
    needed = list(dict.fromkeys([*ALWAYS_NEEDED, *inputs]))
    rows = _read(data, needed, seed, caller, deadline)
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
        raise InputError(f"the data hold no usable row{f' ({causes})' * bool(causes)}")
    log.info(f"{len(rows.table):,} rows{f'; left out, {causes}' * bool(causes)}")
    return rows
