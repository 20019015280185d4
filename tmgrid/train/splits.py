"""Which rows train and which test."""

import logging
from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from tmgrid.core.errors import InputError
from tmgrid.core.training_recipe import Split
from tmgrid.physics.sphere import cartesian

log = logging.getLogger(__name__)

TRAIN, TEST_YEARS, TEST_STATIONS = "train", "test_years", "test_stations"
_TWIN_KM = 1.0


def named(wanted: str, stations: Collection[str]) -> list[str]:
    """The station itself, or else those whose WMO number or IGRA id is that, in any case."""
    if wanted in stations:
        return [wanted]
    number = wanted.zfill(5) if wanted.isdecimal() else wanted
    spellings = {wanted.casefold(), number}
    return [station for station in stations if station.casefold() in spellings or station.endswith(f"M000{number}")]


def check_named(key: str, wanted: list[str], used: list[str], known: Collection[str]) -> None:
    """A station that the data never name is a slip. One whose rows were all left out is only noted."""
    for station in wanted:
        if not named(station, [*used, *known]):
            raise InputError(f"{key}: the data hold no station {station}; they begin with {', '.join(used[:5])}")
        if not named(station, used):
            log.warning("%s: station %s has no usable row", key, station)


def _sites(table: pd.DataFrame) -> pd.Series:
    """A number for each station, in the order of their names. Those at one place or with one WMO number share it."""
    places = table[["station", "lat", "lon"]].round(3).drop_duplicates().astype({"station": str})
    places = places.sort_values("station", ignore_index=True)
    near = KDTree(cartesian(places["lat"].to_numpy(), places["lon"].to_numpy())).query_pairs(
        _TWIN_KM, output_type="ndarray"
    )
    identity = pd.factorize(places["station"].str.replace(r"^\w\wM000(?=\d{5}$)", "", regex=True))[0]
    links = coo_array((np.ones(len(near)), tuple(identity[near].T)), shape=(identity.max() + 1,) * 2)
    sites = pd.Series(connected_components(links, directed=False)[1][identity], places["station"])
    return sites[~sites.index.duplicated()]


def _held_out(table: pd.DataFrame, split: Split, seed: int, known: Collection[str]) -> list[str]:
    """With their twins, or a test station would also train under another name."""
    if not (split.test_stations or split.station_share):
        return []
    sites = _sites(table)
    check_named("split", split.test_stations, list(sites.index), known)
    held = {sites[station] for wanted in split.test_stations for station in named(wanted, list(sites.index))}
    if split.station_share:
        others = np.random.default_rng(seed).permutation([site for site in sites.unique() if site not in held])
        held |= set(others[: max(round(split.station_share * len(others)), 1)])
    return list(sites.index[sites.isin(held)])


def label_rows(table: pd.DataFrame, split: Split, seed: int, known: Collection[str] = ()) -> np.ndarray:
    """`train`, `test_years` (the training stations in those years) or `test_stations` (in any year) for each row.

    `known` are the stations that the data had before quality control.
    """
    years = table["time"].dt.year
    if absent := set(split.test_years) - set(years.unique()):
        raise InputError(f"split: the data hold no row of {min(absent)}; they run from {years.min()} to {years.max()}")
    labels = np.where(years.isin(split.test_years), TEST_YEARS, TRAIN)
    labels = np.where(table["station"].isin(_held_out(table, split, seed, known)), TEST_STATIONS, labels)
    if TRAIN not in labels:
        raise InputError("split: every row is held out, so none is left to train on")
    return labels
