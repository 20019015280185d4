"""The stations and yearly archives that the product takes from the Nevada Geodetic Laboratory."""

import hashlib
import logging
import time
from pathlib import Path
from typing import Any

import numpy as np

from tmgrid.accuracy.delays import Places, Site, write_part
from tmgrid.accuracy.workspace import Workspace, remove_others
from tmgrid.core import period
from tmgrid.core.accuracy_recipe import Ngl
from tmgrid.core.errors import InputError, TryLaterError
from tmgrid.sources import cache
from tmgrid.sources.download import NotFoundError
from tmgrid.sources.gnss import ngl, read_delays
from tmgrid.storage.records import digest
from tmgrid.storage.store import Store

log = logging.getLogger(__name__)
_EARLIEST = np.datetime64("1994-01-01", "m")
_MOST_FAILURES = 3  # in a row, after which the server is left alone until the next run


def _stale(asked: str) -> bool:
    return bool(period.now() - np.datetime64(asked) >= np.timedelta64(ngl.REFRESH))


class NglSource:
    """A station once chosen stays, so that its past months keep counting after another has taken its cell."""

    attribution = ngl.ATTRIBUTION

    def __init__(self, workspace: Workspace, source: Ngl) -> None:
        self._workspace, self._source = workspace, source
        self._state: dict[str, Any] = {"sites": {}, "years": {}, "chosen_for": ""} | workspace.read("ngl")

    def _part(self, key: str) -> Path:
        return self._workspace.folder / "ngl" / f"{key}.npz"

    def _period(self) -> tuple[np.datetime64, np.datetime64]:
        recipe = self._workspace.recipe
        first, last = recipe.time.bounds(period.now()) if recipe.time else (None, period.now())
        if first is None and (store := Store.open(recipe.layout.store(recipe.grids[0]))):
            return store.times[0], store.times[-1]
        return _EARLIEST if first is None else first, last

    def find_stations(self, places: Places) -> list[str]:
        state, (first, last) = self._state, self._period()
        barren = sorted(name for name, years in state["years"].items() if not any(y["part"] for y in years.values()))
        purpose = digest(str(first)[:7], str(last)[:7], self._source.spacing, barren)
        if purpose == state["chosen_for"] and not _stale(state["chosen_at"]):
            return []
        stations = ngl.list_stations(self._workspace.recipe.region, self._source.url)
        stations = stations[~stations["station"].isin(barren)]
        chosen = ngl.thin(stations, self._source.spacing, first, last, list(state["sites"]))
        for site in chosen[list(Site._fields)].values:
            state["sites"].setdefault(site[0], places.settle(*site))
        places.save()
        self._workspace.write("ngl", state | {"chosen_for": purpose, "chosen_at": str(period.now())})
        return []

    def sites(self) -> list[Site]:
        return [Site(*site) for _, site in sorted(self._state["sites"].items())]

    def _due(self, site: Site, year: int) -> bool:
        """A year is asked for weekly until its last solutions should have come."""
        record = self._state["years"].get(site.station, {}).get(str(year))
        if not record or (record["part"] and not self._part(record["part"]).exists()):
            return True
        settled = np.datetime64(record["asked"]) >= np.datetime64(str(year + 1)) + ngl.LAG
        return not settled and _stale(record["asked"])

    def _fetch(self, site: Site, year: int) -> None:
        years = self._state["years"].get(site.station, {})
        part = years.get(str(year), {}).get("part", "")
        try:
            archive = ngl.fetch_year(site.station, year, self._source.url)
        except NotFoundError:
            part = part if self._part(part).exists() else ""
        else:
            part = digest(site, hashlib.sha256(archive.read_bytes()).digest())
            if not self._part(part).exists():
                table = read_delays(archive)
                write_part(self._workspace, self._part(part), [(site, table)], table.attrs["dropped"])
            cache.release(archive)
        self._state["years"][site.station] = years | {str(year): {"asked": str(period.now()), "part": part}}

    def fetch(self, years: list[int], deadline: float) -> list[str]:
        due = [(site, year) for year in reversed(years) for site in self.sites() if self._due(site, year)]
        if due:
            log.info("accuracy: asking NGL for %d yearly archives", len(due))
        problems, failures = [], 0
        for done, (site, year) in enumerate(due):
            if failures == _MOST_FAILURES or time.monotonic() > deadline:
                problems.append(f"{len(due) - done} of NGL's archives are left for the next run")
                break
            try:
                self._fetch(site, year)
                failures = 0
            except (TryLaterError, InputError) as error:
                problems.append(str(error))
                failures += isinstance(error, TryLaterError)
        self._workspace.write("ngl", self._state)
        remove_others(self._workspace.folder / "ngl", {path.stem for path in self.parts()})
        return problems

    def parts(self) -> list[Path]:
        records = [record for years in self._state["years"].values() for record in years.values()]
        return sorted(path for record in records if (path := self._part(record["part"])).exists())
