"""Which rows train and which test."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from tmgrid.core.errors import InputError
from tmgrid.core.training_recipe import Split
from tmgrid.physics.sphere import cartesian

TRAIN, TEST_YEARS, TEST_STATIONS = "train", "test_years", "test_stations"
_TWIN_KM = 1.0


def _named(wanted: str, stations: list[str]) -> list[str]:
    """The station itself, or else those whose IGRA id ends in that WMO number."""
    if wanted in stations:
        return [wanted]
    endings = (f"M000{wanted.zfill(5)}",) if wanted.isdecimal() else ()
    found = [station for station in stations if station.endswith(endings) or station.casefold() == wanted.casefold()]
    if not found:
        raise InputError(f"split: the data hold no station {wanted}; they begin with {', '.join(stations[:5])}")
    return found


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


def _held_out(table: pd.DataFrame, split: Split, seed: int) -> list[str]:
    """With their twins, or a test station would also train under another name."""
    if not (split.test_stations or split.station_share):
        return []
    sites = _sites(table)
    held = {sites[station] for wanted in split.test_stations for station in _named(wanted, list(sites.index))}
    if split.station_share:
        others = np.random.default_rng(seed).permutation([site for site in sites.unique() if site not in held])
        held |= set(others[: max(round(split.station_share * len(others)), 1)])
    return list(sites.index[sites.isin(held)])


def label_rows(table: pd.DataFrame, split: Split, seed: int) -> np.ndarray:
    """`train`, `test_years` (the training stations in those years) or `test_stations` (in any year) for each row."""
    years = table["time"].dt.year
    if absent := set(split.test_years) - set(years.unique()):
        raise InputError(f"split: the data hold no row of {min(absent)}; they run from {years.min()} to {years.max()}")
    labels = np.where(years.isin(split.test_years), TEST_YEARS, TRAIN)
    labels = np.where(table["station"].isin(_held_out(table, split, seed)), TEST_STATIONS, labels)
    if TRAIN not in labels:
        raise InputError("split: every row is held out, so none is left to train on")
    return labels
