"""The stations and yearly archives that the product takes from the Nevada Geodetic Laboratory."""

import hashlib
import logging
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tmgrid.accuracy.delays import Places, Site, write_part
from tmgrid.accuracy.workspace import Workspace, remove_others
from tmgrid.core import period
from tmgrid.core.accuracy_recipe import Ngl
from tmgrid.core.errors import InputError, TryLaterError
from tmgrid.sources import cache
from tmgrid.sources.download import NotFoundError
from tmgrid.sources.gnss import ngl
from tmgrid.storage.records import digest
from tmgrid.storage.store import Store

log = logging.getLogger(__name__)
_EARLIEST = np.datetime64("1994-01-01", "m")
_MOST_FAILURES = 3  # in a row, after which the server is left alone until the next run
_PUBLISHED = 0.25  # NGL has a year when this share of the stations have its archive
_YEARS_BACK = 5


def _stale(asked: str) -> bool:
    return bool(period.now() - np.datetime64(asked) >= np.timedelta64(ngl.REFRESH))


class NglSource:
    """One station in each cell. It stays when another takes its cell, so that its past months keep counting.

    Only a barren station goes: one with no archive, though NGL has published one of its years for others.
    """

    attribution = ngl.ATTRIBUTION

    def __init__(self, workspace: Workspace, source: Ngl) -> None:
        self._workspace, self._source = workspace, source
        empty = {"sites": {}, "began": {}, "years": {}, "barren": [], "chosen_for": ""}
        self._state: dict[str, Any] = empty | workspace.read("ngl")

    def _part(self, key: str) -> Path:
        return self._workspace.folder / "ngl" / f"{key}.npz"

    def _period(self) -> tuple[np.datetime64, np.datetime64]:
        recipe = self._workspace.recipe
        first, last = recipe.time.bounds(period.now()) if recipe.time else (None, period.now())
        if first is None and (store := Store.open(recipe.layout.store(recipe.grids[0]))):
            return store.times[0], store.times[-1]
        if first is not None and self._workspace.needs_earlier_year:
            first = min(first, (period.now().astype("M8[Y]") - 1).astype("M8[m]"))
        return _EARLIEST if first is None else first, last

    def _choose(self, first: np.datetime64, last: np.datetime64) -> pd.DataFrame:
        listed = ngl.list_stations(self._workspace.recipe.region, self._source.url)
        ranked = ngl.rank(listed, first, last, in_use=self._state["sites"])
        cells = ranked.assign(
            barren=ranked["station"].isin(self._state["barren"]),
            row=ranked["lat"] // self._source.spacing,
            column=ranked["lon"] // self._source.spacing,
        )
        return cells.sort_values("barren", kind="stable").drop_duplicates(["row", "column"])

    def find_stations(self, places: Places) -> list[str]:
        state, (first, last) = self._state, self._period()
        purpose = digest(str(first)[:7], str(last)[:7], self._source.spacing, state["barren"])
        if purpose == state["chosen_for"] and not _stale(state["chosen_at"]):
            return []
        chosen = self._choose(first, last).set_index("station")
        for name in set(state["barren"]).difference(chosen.index):
            state["sites"].pop(name, None)
        for name, station in chosen.iterrows():
            state["sites"].setdefault(name, places.settle(name, station["lat"], station["lon"], station["height"]))
        state["began"] |= chosen["first"].dropna().dt.year.to_dict()
        state |= {"chosen_for": purpose, "chosen_at": str(period.now())}
        places.save()
        self._workspace.write("ngl", state)
        return []

    def sites(self) -> list[Site]:
        return [Site(*site) for _, site in sorted(self._state["sites"].items())]

    def _sites_of(self, year: int) -> list[Site]:
        return [site for site in self.sites() if self._state["began"].get(site.station, year) <= year]

    def _record(self, site: Site, year: int) -> dict[str, str]:
        """When an archive was last `asked` for, and the `part` that came of it. Empty if NGL has never answered."""
        return self._state["years"].get(site.station, {}).get(str(year), {})

    def _is_published(self, year: int) -> bool:
        found = [bool(self._record(site, year).get("part")) for site in self._sites_of(year)]
        return any(found) and sum(found) >= _PUBLISHED * len(found)

    def _due(self, year: int) -> list[Site]:
        """An archive is asked for weekly, until NGL has its year and the last solutions should have come."""
        settled = np.datetime64(str(year + 1)) + ngl.LAG
        published, due = self._is_published(year), []
        for site in self._sites_of(year):
            record = self._record(site, year)
            is_lacking = not record or (record["part"] and not self._part(record["part"]).exists())
            if is_lacking or (
                _stale(record["asked"]) and not (published and np.datetime64(record["asked"]) >= settled)
            ):
                due.append(site)
        return due

    def _note_barren(self, years: list[int]) -> None:
        state = self._state
        answered = {
            site.station
            for year in filter(self._is_published, years)
            for site in self._sites_of(year)
            if self._record(site, year)
        }
        fruitful = {name for name, records in state["years"].items() if any(each["part"] for each in records.values())}
        state["barren"] = sorted(answered.union(state["barren"]) - fruitful)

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
                table = ngl.read_year(archive)
                write_part(self._workspace, self._part(part), [(site, table)], table.attrs["dropped"])
            cache.release(archive)
        self._state["years"][site.station] = years | {str(year): {"asked": str(period.now()), "part": part}}

    def fetch(self, years: list[int], deadline: float) -> list[str]:
        due = [(site, year) for year in reversed(years) for site in self._due(year)]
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
        self._note_barren(years)
        self._workspace.write("ngl", self._state)
        remove_others(self._workspace.folder / "ngl", {path.stem for path in self.parts()})
        return problems

    def latest_year(self, deadline: float) -> tuple[int | None, list[str]]:
        """The last ended year that NGL has published, once its archives are fetched, and what could not be had."""
        this_year = pd.Timestamp(period.now()).year
        for year in range(this_year - 1, this_year - 1 - _YEARS_BACK, -1):
            problems = self.fetch([year], deadline)
            if self._is_published(year):
                return year, problems
            if problems:
                return None, problems
        return None, []

    def parts(self) -> list[Path]:
        records = [record for years in self._state["years"].values() for record in years.values()]
        return sorted(path for record in records if (path := self._part(record["part"])).exists())
