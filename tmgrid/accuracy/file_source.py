"""The user's GNSS files, read in batches. A batch is read again when one of its files changes or goes."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from tmgrid.accuracy.delays import Places, Site, thinning, write_part
from tmgrid.accuracy.workspace import Workspace, remove_others
from tmgrid.core.accuracy_recipe import GnssFiles
from tmgrid.core.errors import InputError, TmgridError
from tmgrid.core.recipe_file import matching_files
from tmgrid.core.table_options import TableOptions
from tmgrid.sources.gnss import read_delays
from tmgrid.sources.tables import read_stations
from tmgrid.storage.files import file_stamp
from tmgrid.storage.records import digest

log = logging.getLogger(__name__)
_BATCH_FILES, _BATCH_BYTES = 500, 2**25


def _batches(paths: list[Path]) -> list[list[Path]]:
    batches, size = list[list[Path]](), 0
    for path in paths:
        if not batches or len(batches[-1]) == _BATCH_FILES or size > _BATCH_BYTES:
            batches.append([])
            size = 0
        batches[-1].append(path)
        size += path.stat().st_size
    return batches


class FileSource:
    def __init__(self, workspace: Workspace, source: GnssFiles, number: int) -> None:
        self._workspace, self._source, self._name = workspace, source, f"files-{number}"
        self._state: dict[str, Any] = {"listed": [], "batches": {}, "settings": ""} | workspace.read(self._name)
        self.attribution = source.attribution

    def _part(self, key: str) -> Path:
        return self._workspace.folder / self._name / f"{key}.npz"

    def _inside(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[self._workspace.recipe.region.contains(table["lat"].to_numpy(), table["lon"].to_numpy())]

    def _read(self, stamps: dict[Path, str], listed: pd.DataFrame | None, places: Places) -> list[str]:
        try:
            table = read_delays(list(stamps), stations=listed, options=self._source.table)
        except (TmgridError, OSError) as error:
            if len(stamps) == 1:
                return [str(error)]
            return [problem for one in stamps.items() for problem in self._read(dict([one]), listed, places)]
        files = {str(path): stamp for path, stamp in stamps.items()}
        key = digest(files, self._state["settings"])
        groups = self._inside(table).groupby(list(Site._fields), sort=False)
        delays = ((places.settle(*site), rows) for site, rows in groups)
        sites = write_part(self._workspace, self._part(key), delays, table.attrs["dropped"])
        unplaced = table["station"][table[list(Site._fields)].isna().any(axis=1)].unique().tolist()
        self._state["batches"][key] = {"files": files, "sites": list(dict.fromkeys(sites)), "unplaced": unplaced}
        return []

    def _stamps(self) -> dict[str, str]:
        try:
            return {str(path): file_stamp(path) for path in matching_files(self._source.paths) if path.is_file()}
        except InputError as error:
            if not self._state["batches"]:  # GNSS data often come weeks after the weather
                log.warning("accuracy: %s yet", error)
            return {}

    def _station_table(self) -> tuple[Path | None, TableOptions]:
        if self._source.stations:
            return self._source.stations, self._source.table.model_copy(update={"columns": None, "sheet": None})
        return self._workspace.recipe.stations, self._workspace.recipe.table

    def find_stations(self, places: Places) -> list[str]:
        source, state, stamps = self._source, self._state, self._stamps()
        if state["batches"] and not stamps:  # as when a disk is not mounted
            patterns = ", ".join(map(str, source.paths))
            return [f"no file matches {patterns} any more; the delays read earlier stay in use"]
        path, options = self._station_table()
        stamp = path and path.is_file() and file_stamp(path)
        table = stamp, str(path), options.model_dump()
        settings = digest(source.table.model_dump(), table, thinning(self._workspace))
        current = {
            key: batch
            for key, batch in state["batches"].items()
            if settings == state["settings"] and batch["files"].items() <= stamps.items() and self._part(key).exists()
        }
        known = {name for batch in current.values() for name in batch["files"]}
        unread, listed = [Path(name) for name in stamps if name not in known], None
        if path and (unread or settings != state["settings"]):
            listed = read_stations(path, options)
            state["listed"] = [places.settle(*site) for site in self._inside(listed)[list(Site._fields)].values]
        state.update(batches=current, settings=settings)
        problems = []
        for batch in _batches(unread):
            problems += self._read({file: stamps[str(file)] for file in batch}, listed, places)
        places.save()
        self._workspace.write(self._name, state)
        remove_others(self._workspace.folder / self._name, state["batches"])
        if unplaced := sorted({name for batch in state["batches"].values() for name in batch["unplaced"]}):
            names = ", ".join(unplaced[:5])
            problems.append(f"{len(unplaced)} GNSS stations have no position ({names}); list them in gnss: stations")
        return problems

    def sites(self) -> list[Site]:
        """With those of the station table, whose delays may be yet to come."""
        found = [site for batch in self._state["batches"].values() for site in batch["sites"]]
        return [Site(*site) for site in found + self._state["listed"]]

    def parts(self) -> list[Path]:
        batches = self._state["batches"]
        return [self._part(key) for key in sorted(batches, key=lambda key: min(batches[key]["files"]))]
