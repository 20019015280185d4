"""A recipe's GNSS sources as one network, and its monthly samples."""

from collections import Counter
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from tmgrid.build.accuracy.delays import Places, Site, read_parts
from tmgrid.build.accuracy.from_files import FromFiles
from tmgrid.build.accuracy.kept import Kept
from tmgrid.core.accuracy_recipe import GnssFiles, Ngl, SimulatedGnss
from tmgrid.core.errors import TmgridError
from tmgrid.sources.gnss import simulated
from tmgrid.storage.series import read_series


class Source(Protocol):
    """Methods that can fail in part return their problems. The others answer from what the product keeps."""

    attribution: str

    def find_stations(self, places: Places) -> list[str]: ...

    def sites(self) -> list[Site]: ...

    def fetch(self, years: list[int], deadline: float) -> list[str]: ...

    def parts(self) -> list[Path]: ...


def _source(kept: Kept, settings: GnssFiles | Ngl, number: int) -> Source:
    if isinstance(settings, GnssFiles):
        return FromFiles(kept, settings, number)
    from tmgrid.build.accuracy.from_ngl import FromNgl

    return FromNgl(kept, settings, number)


class Network:
    def __init__(self, kept: Kept) -> None:
        self._kept, gnss = kept, kept.settings.gnss
        self._sources = [_source(kept, each, n) for n, each in enumerate(gnss) if not isinstance(each, SimulatedGnss)]
        self._simulated = sum(each.stations for each in gnss if isinstance(each, SimulatedGnss))
        self.simulated = bool(self._simulated)
        self.attribution = [source.attribution for source in self._sources] + [simulated.ATTRIBUTION] * self.simulated

    def find_stations(self) -> list[str]:
        places, problems = Places(self._kept), []
        for source in self._sources:
            try:
                problems += source.find_stations(places)
            except TmgridError as error:
                problems.append(str(error))
        return [f"accuracy: {problem}" for problem in problems]

    def stations(self) -> pd.DataFrame:
        if self.simulated:
            return simulated.simulated_stations(self._kept.recipe.region, self._simulated)
        sites = sorted({site for source in self._sources for site in source.sites()})
        return pd.DataFrame(sites, columns=Site._fields).astype(dict.fromkeys(Site._fields[1:], float))

    def fetch(self, years: list[int], deadline: float) -> list[str]:
        return [f"accuracy: {problem}" for source in self._sources for problem in source.fetch(years, deadline)]

    def parts(self) -> list[list[Path]]:
        return [source.parts() for source in self._sources]

    def samples(self, days: np.ndarray) -> tuple[pd.DataFrame, Counter[str]]:
        """From the stored series on these days. Where sources share a station, later ones fill the first's gaps."""
        from tmgrid.train.accuracy.pairs import at_steps, monthly_samples

        stations, rules = self.stations(), self._kept.settings.pairs
        sites = [Site(*row) for row in stations.itertuples(index=False)]
        repeat = stations.groupby("station").cumcount()
        names = pd.Categorical(stations["station"].astype(str) + [f" ({n + 1})" * (n > 0) for n in repeat])
        sources = [read_parts(parts) for parts in self.parts()]
        samples, dropped = [], Counter({"missing or implausible GNSS delays": sum(count for _, count in sources)})
        for month in np.unique(months := days.astype("M8[M]")):
            series = read_series(self._kept.recipe.layout.stations, stations, days[months == month])
            times, model = series["time"].values, series["ztd"].values
            gnss = np.full(model.shape, np.nan)
            if self.simulated:
                gnss = model - simulated.simulated_errors(stations, times, series["es"].values)
            for delays, _ in sources:
                for column, site in enumerate(sites):
                    if site in delays:
                        found = at_steps(*delays[site], times, np.timedelta64(rules.max_gap))
                        np.copyto(gnss[:, column], found, where=np.isnan(gnss[:, column]))
            step, column = np.nonzero(series["status"].values)
            values = {"ztd_model": model, "ztd_gnss": gnss, "ts": series["ts"].values, "es": series["es"].values}
            rows = stations.assign(station=names).iloc[column].reset_index(drop=True)
            rows = rows.assign(
                time=times[step], **{name: each[step, column].astype(float) for name, each in values.items()}
            )
            of_month, dropped_in_month = monthly_samples(rows, rules)
            samples.append(of_month)
            dropped += dropped_in_month
        return pd.concat(samples, ignore_index=True), dropped
