"""A recipe's GNSS sources as one network, and its monthly samples."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from tmgrid.accuracy.delays import Places, Site, read_parts
from tmgrid.accuracy.file_source import FileSource
from tmgrid.accuracy.ngl_source import NglSource
from tmgrid.accuracy.pairs import at_steps, monthly_samples
from tmgrid.accuracy.workspace import Workspace
from tmgrid.core.accuracy_recipe import GnssFiles, SimulatedGnss
from tmgrid.core.errors import TmgridError
from tmgrid.sources.gnss import simulated
from tmgrid.storage.series import read_series


class SeriesMonth(NamedTuple):
    """Where the weather model's delays at the stations are kept, for some days of one month."""

    folder: Path
    days: np.ndarray
    steps: int = 0  # how many a whole month has, if it is only a sample


def _rows(stations: pd.DataFrame, series: xr.Dataset, gnss: np.ndarray) -> pd.DataFrame:
    """A row for each step that a station has. A name that is used at a second place gets a number."""
    repeat = stations.groupby("station").cumcount()
    names = pd.Categorical(stations["station"].astype(str) + [f" ({n + 1})" if n else "" for n in repeat])
    step, column = np.nonzero(series["status"].values > 0)
    values = {"ztd_model": series["ztd"].values, "ztd_gnss": gnss, "ts": series["ts"].values, "es": series["es"].values}
    columns = {name: np.asarray(each, float)[step, column] for name, each in values.items()}
    rows = stations.assign(station=names).iloc[column].reset_index(drop=True)
    return rows.assign(time=series["time"].values[step], **columns)


class Network:
    """Methods that can fail in part return their problems. The others answer from the workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, gnss = workspace, workspace.settings.gnss
        self._sources = [
            FileSource(workspace, each, number) if isinstance(each, GnssFiles) else NglSource(workspace, each)
            for number, each in enumerate(gnss)
            if not isinstance(each, SimulatedGnss)
        ]
        self._ngl = next((source for source in self._sources if isinstance(source, NglSource)), None)
        self._simulated = sum(each.stations for each in gnss if isinstance(each, SimulatedGnss))
        self.simulated = bool(self._simulated)
        self.attribution = [source.attribution for source in self._sources]
        if self.simulated:
            self.attribution.append(simulated.ATTRIBUTION)

    def find_stations(self) -> list[str]:
        places, problems = Places(self._workspace), []
        for source in self._sources:
            try:
                problems += source.find_stations(places)
            except TmgridError as error:
                problems.append(str(error))
        return [f"accuracy: {problem}" for problem in problems]

    def stations(self) -> pd.DataFrame:
        if self.simulated:
            return simulated.simulated_stations(self._workspace.recipe.region, self._simulated)
        first: dict[tuple[float, float, float], Site] = {}  # sources may spell one station's name differently
        for source in self._sources:
            for site in sorted(source.sites()):
                first.setdefault(site.place, site)
        sites = sorted(first.values())
        return pd.DataFrame(sites, columns=Site._fields).astype(dict.fromkeys(Site._fields[1:], float))

    def fetch(self, years: list[int], deadline: float) -> list[str]:
        return [f"accuracy: {problem}" for problem in self._ngl.fetch(years, deadline)] if self._ngl else []

    def latest_year(self, deadline: float) -> tuple[int | None, list[str]]:
        """The last ended year that NGL has published."""
        year, problems = self._ngl.latest_year(deadline) if self._ngl else (None, [])
        return year, [f"accuracy: {problem}" for problem in problems]

    def parts(self) -> list[list[Path]]:
        return [source.parts() for source in self._sources]

    def samples(self, months: list[SeriesMonth]) -> tuple[pd.DataFrame, Counter[str]]:
        """Where sources share a station, later ones fill the first's gaps."""
        stations, rules = self.stations(), self._workspace.settings.pairs
        sources = [read_parts(parts) for parts in self.parts()]
        columns = {Site(*row).place: column for column, row in enumerate(stations.itertuples(index=False))}
        delays = [(columns[site.place], held[site]) for held, _ in sources for site in held if site.place in columns]
        samples, dropped = [], Counter({"missing or implausible GNSS delays": sum(count for _, count in sources)})
        unpaired = {column for column, _ in delays}
        for month in months:
            series = read_series(month.folder, stations, month.days)
            times, gnss = series["time"].values, np.full(series["ztd"].shape, np.nan)
            if self.simulated:
                gnss = series["ztd"].values - simulated.simulated_errors(stations, times, series["es"].values)
            for column, (epochs, ztd) in delays:
                found = at_steps(epochs, ztd, times, np.timedelta64(rules.max_gap))
                np.copyto(gnss[:, column], found, where=np.isnan(gnss[:, column]))
            unpaired -= set(np.nonzero(np.isfinite(gnss - series["ztd"].values))[1])
            of_month, dropped_in_month = monthly_samples(_rows(stations, series, gnss), rules, month.steps)
            samples.append(of_month)
            dropped += dropped_in_month
        dropped["stations whose epochs meet no stored weather step within max_gap"] = len(unpaired)
        return pd.concat(samples, ignore_index=True), +dropped
