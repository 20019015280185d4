"""Which rows train and which test."""

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.core.training_recipe import Split

TRAIN, TEST_YEARS, TEST_STATIONS = "train", "test_years", "test_stations"


def _named(wanted: str, stations: list[str]) -> list[str]:
    """The station itself, or else those whose IGRA id ends in that WMO number."""
    if wanted in stations:
        return [wanted]
    endings = (f"M000{wanted.zfill(5)}",) if wanted.isdecimal() else ()
    found = [station for station in stations if station.endswith(endings) or station.casefold() == wanted.casefold()]
    if not found:
        raise InputError(f"split: the data hold no station {wanted}; they begin with {', '.join(stations[:5])}")
    return found


def label_rows(table: pd.DataFrame, split: Split, seed: int) -> np.ndarray:
    """`train`, `test_years` (the training stations in those years) or `test_stations` (in any year) for each row."""
    stations, years = sorted(table["station"].unique()), table["time"].dt.year
    if absent := set(split.test_years) - set(years.unique()):
        raise InputError(f"split: the data hold no row of {min(absent)}; they run from {years.min()} to {years.max()}")
    held = {station for wanted in split.test_stations for station in _named(wanted, stations)}
    if split.station_share:
        others = np.random.default_rng(seed).permutation([station for station in stations if station not in held])
        held |= set(others[: max(round(split.station_share * len(others)), 1)])
    labels = np.where(years.isin(split.test_years), TEST_YEARS, TRAIN)
    labels = np.where(table["station"].isin(held), TEST_STATIONS, labels)
    if TRAIN not in labels:
        raise InputError("split: every row is held out, so none is left to train on")
    return labels
