"""From sounding files to a table with a row for each sounding."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tmgrid.core.errors import RecipeError
from tmgrid.core.parallel import run_all
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions
from tmgrid.physics.column import integrate_profiles
from tmgrid.physics.constants import REFRACTIVITY, Refractivity
from tmgrid.physics.heights import standard_pressure
from tmgrid.sources.soundings import igra, quality
from tmgrid.sources.soundings.profiles import Profiles
from tmgrid.sources.soundings.read import list_files, read_profiles, station_elevations

log = logging.getLogger(__name__)

COLUMNS = ["station", "time", "lat", "lon", "height", "ps", "ts", "es", "tm", "pwv", "zhd", "zwd", "ztd"]
_BATCH = 100_000  # levels integrated at once


class Soundings(NamedTuple):
    """The accepted soundings, by station and time, and how many were rejected for each reason."""

    table: pd.DataFrame
    rejected: Counter[str]


def _integrate(profiles: Profiles, constants: Refractivity) -> pd.DataFrame:
    """A row for each sounding. Its `reason` is empty unless it is rejected."""
    screened = quality.screen(profiles)
    placed = abs(profiles.lat) <= 90
    # With no latitude, gravity at 45 degrees is within 0.27 %: enough for the wet terms, but 6 mm of ZHD.
    results = integrate_profiles(
        starts=screened.starts,
        pressure=screened.pressure,
        temperature=screened.temperature,
        humidity=screened.humidity,
        lat=np.where(placed, profiles.lat, 45),
        height=np.where(placed, screened.height, np.nan),
        constants=constants,
    )
    table = pd.DataFrame(results)
    table["station"], table["time"], table["height"] = profiles.station, profiles.time.astype("M8[ns]"), screened.height
    table["lat"] = np.where(placed, profiles.lat, np.nan)
    table["lon"] = np.where(placed & (abs(profiles.lon) <= 360), profiles.lon, np.nan)
    misplaced = abs(table["ps"] / standard_pressure(screened.height) - 1) > 0.1
    reason = np.where(table["pwv"].between(0.01, 110), "", "impossible amount of water vapour")
    reason = np.where(misplaced, "surface pressure does not fit the height", reason)
    return table.assign(reason=np.where(screened.reason == "", reason, screened.reason))


def _integrate_files(
    paths: list[Path], read: Callable[[Path], Iterator[Profiles]], constants: Refractivity
) -> list[pd.DataFrame]:
    tables, batch, levels = [], [], 0
    for path in paths:
        found = 0
        for profiles in read(path):
            batch.append(profiles)
            found, levels = found + len(profiles.count), levels + len(profiles.pressure)
            if levels > _BATCH:
                tables.append(_integrate(Profiles.join(batch), constants))
                batch, levels = [], 0
        if not found:
            log.warning("%s holds no sounding in a format that tmgrid reads", path)
    return [*tables, _integrate(Profiles.join(batch), constants)] if batch else tables


def every_sounding(
    paths: str | Path | Iterable[str | Path], constants: str, station_list: str | Path | None, options: TableOptions
) -> pd.DataFrame:
    """A row for each sounding in the files, with the `reason` if it is rejected."""
    if constants not in REFRACTIVITY:
        raise RecipeError(f"constants: {constants!r} is not one of {', '.join(REFRACTIVITY)}")
    files = list_files([paths] if isinstance(paths, str | Path) else paths)
    read = partial(read_profiles, elevations=station_elevations(files, station_list), options=options)
    # Large files gain from threads. Small ones are bound by Python itself, and gain from sharing a batch.
    large = {path for path in files if path.is_file() and path.stat().st_size > 10**6}
    groups = [[path] for path in files if path in large] + [[path for path in files if path not in large]]
    tasks = [partial(_integrate_files, group, read, REFRACTIVITY[constants]) for group in groups if group]
    tables = list(chain(*run_all(tasks))) or [_integrate(igra.parse(b""), REFRACTIVITY[constants])]
    return pd.concat(tables, ignore_index=True)


def accepted_soundings(rows: pd.DataFrame) -> Soundings:
    good = rows[rows["reason"] == ""].sort_values(["station", "time"])
    elsewhere = (good[["lat", "lon"]].diff().abs() > 1).any(axis=1)  # ships may share a name
    repeated = good.duplicated(["station", "time"]) & ~elsewhere
    rejected = Counter(rows["reason"][rows["reason"] != ""]) + Counter({"repeats another": int(repeated.sum())})
    return Soundings(good.loc[~repeated, COLUMNS].reset_index(drop=True), rejected)


def read_soundings(
    paths: str | Path | Iterable[str | Path],
    *,
    constants: str = "bevis1994",
    station_list: str | Path | None = None,
    options: TableOptions = DEFAULT_OPTIONS,
) -> Soundings:
    """Check radiosonde soundings, and integrate each from its surface up.

    Parameters
    ----------
    paths
        IGRA, Wyoming, BUFR or MICAPS files, tables of levels, or folders of them.
    constants
        The refractivity constants: `bevis1994`, `rueger2002` or `zhang`.
    station_list
        IGRA's, for heights that a file lacks. By default it is looked for beside the files.
    options
        What a table of levels does not say itself, such as its units or time zone.

    Returns
    -------
    Soundings
        A table of `station, time, lat, lon, height, ps, ts, es, tm, pwv, zhd, zwd, ztd`, with `time` the nominal
        hour in UTC, and the number of soundings rejected for each reason.

    Examples
    --------
    >>> import tempfile
    >>> levels = pd.DataFrame({"time": "2020-07-01", "pressure": [1000, 850, 700, 500, 400, 300]})
    >>> levels["temperature"], levels["rh"] = [300, 291, 283, 268, 257, 242], 60
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     levels.to_csv(f"{folder}/59758.csv", index=False)
    ...     table, rejected = read_soundings(folder)
    >>> table[["station", "tm", "pwv"]].round(1)
      station     tm   pwv
    0   59758  284.7  42.7
    """
    soundings = accepted_soundings(every_sounding(paths, constants, station_list, options))
    soundings.table.attrs["refractivity_constants"] = constants
    return soundings
