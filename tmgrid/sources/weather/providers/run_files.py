"""The forecast steps that the cache holds for one box: a file each, named by its time and its lead."""

import dataclasses
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tmgrid.core.origin import WeatherModel
from tmgrid.core.period import MINUTE, day_of
from tmgrid.sources import cache
from tmgrid.sources.weather.field import Field
from tmgrid.sources.weather.files import WeatherFile
from tmgrid.sources.weather.providers.centre import THREE_HOURS, Step, leads_around
from tmgrid.sources.weather.providers.holdings import HOUR, Box, FilesInUse

BARE = "_without-2m"  # in the name of a file whose surface fields could not be had
_NAME = re.compile(rf"(\d{{4}}-\d\d-\d\dT\d\d)_lead(\d{{3}})({BARE})?\.grib2")


class RunFile(WeatherFile):
    """A step of a run that tmgrid downloaded."""

    def __init__(self, path: Path, step: Step, model: WeatherModel, fields: list[Field] | None) -> None:
        super().__init__(path, fields=fields)
        self.step, self.model = step, model


class RunFiles(FilesInUse):
    def __init__(self, model: WeatherModel, box: Box) -> None:
        super().__init__()
        self._model, self._folder = model, f"forecasts/{model.name.lower()}/{box.label}"
        self._scanned: dict[Path, list[Field]] = {}  # what checking a download has found already

    def _path(self, step: Step, *, bare: bool) -> Path:
        return cache.cache_path(f"{self._folder}/{step.time.astype('M8[h]')}_lead{step.lead:03}{BARE * bare}.grib2")

    def find(self, step: Step, *, bare: bool = False) -> Path | None:
        path = self._path(step, bare=bare)
        return path if cache.is_download(path) else None

    def of_run(self, run: np.datetime64, hours: list[float], *, or_bare: bool = False) -> dict[int, Path]:
        """By lead, the files that are on or around some hours of a run."""
        leads = {lead for hour in hours for spacing in (1, THREE_HOURS) for lead in leads_around(hour, spacing)}
        held = {}
        for lead in leads:
            step = Step(run, lead)
            if path := self.find(step) or (or_bare and self.find(step, bare=True)):
                held[lead] = path
        return held

    def add(
        self, step: Step, content: bytes, *, bare: bool = False, check: Callable[[Path], list[Field]] | None = None
    ) -> Path:
        with cache.staging() as partial:
            partial.write_bytes(content)
            fields = check(partial) if check else []
            path = self.admit(partial, self._path(step, bare=bare))
            if fields and not partial.exists():  # or else another run's copy has stayed
                self._scanned[path] = [dataclasses.replace(field, path=path) for field in fields]
            return path

    def opened(self, path: Path, step: Step) -> RunFile:
        return RunFile(path, step, self._model, self._scanned.pop(path, None))

    def _listing(self) -> dict[Path, Step]:
        steps = {}
        for path in sorted(cache.cache_path(self._folder).glob("*.grib2"), reverse=True):
            if name := _NAME.fullmatch(path.name):
                lead = int(name[2])
                steps[path] = Step(np.datetime64(name[1], "m") - lead * HOUR, lead)
        return steps

    def cached(self, days: np.ndarray) -> list[RunFile]:
        """Without the network, the files that there are for some days."""
        paths = {step: path for path, step in self._listing().items() if serves(step, days) and cache.is_download(path)}
        return [self.opened(path, step) for step, path in paths.items()]

    def drop_superseded(self, steps: list[Step]) -> None:
        """Remove older runs' files for the times of these steps, but for the first, which ends the run before."""
        first, last = min(steps), max(steps)
        older = {path: step for path, step in self._listing().items() if step.run < first.run}
        cache.discard([path for path, step in older.items() if first.time < step.time <= last.time])


def serves(step: Step, days: np.ndarray | np.datetime64) -> bool:
    """Whether a step is on one of some days, or closes it."""
    return bool((day_of(step.time) == days).any() or (day_of(step.time - MINUTE) == days).any())
