"""Which steps each of a user's files offers. It is remembered, so that a run opens only new and changed files."""

import bisect
import hashlib
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.core.grid import Grid
from tmgrid.core.parallel import run_all
from tmgrid.core.period import day_of
from tmgrid.core.time_axis import distinct
from tmgrid.sources.weather.field import ROLES, Field, NoWeatherError, covering_corners
from tmgrid.sources.weather.files import WeatherFile

_VERSION = 2  # raised whenever a file would be summed up differently, so that it is looked at again


def _spans_days(each: Field) -> bool:
    """Whether reading one day means unpacking others too."""
    midnights = np.flatnonzero(np.diff(day_of(each.times))) + 1
    return bool(len(midnights) and (each.member or (midnights % each.chunks[0]).any()))


def _day_stamps(fields: Sequence[Field]) -> dict[str, str]:
    """Where steps can be told apart, a stamp for each day, so that a store that grows is not built again whole."""
    if not all(each.revisions for each in fields):
        return {}
    digests: dict[str, Any] = defaultdict(hashlib.sha256)
    for each in sorted(fields, key=lambda each: each.kind):  # a store lists its arrays in any order
        meaning = repr((each.kind, each.model, each.address, each.scale, each.offset, each.fills)).encode()
        meaning = hashlib.sha256(meaning + np.concatenate([each.levels, each.lat, each.lon]).tobytes()).digest()
        for minute, *step in zip(each.times.astype(int).tolist(), each.status.tolist(), each.revisions):
            digests[str(minute - minute % 1440)].update(meaning + repr((minute, step)).encode())
    return {day: digest.hexdigest()[:16] for day, digest in digests.items()}


def _summary(file: WeatherFile, grids: Sequence[Grid]) -> dict[str, Any] | InputError:
    try:
        fields = file.fields()
        for each, grid in itertools.product(fields, grids):
            length = max(grid.shape)  # a diagonal has each latitude and each longitude
            covering_corners(each.name, each.lat, each.lon, np.resize(grid.lat, length), np.resize(grid.lon, length))
    except NoWeatherError as error:
        return {"stamp": file.stamp, "minutes": {}, "why": str(error)}
    except InputError as error:
        return error
    roles_by_steps = defaultdict(list)  # most files have the same steps for all roles, and they are listed once
    for role, kinds in ROLES.items():
        minutes = {minute for each in fields if each.kind in kinds for minute in each.times.astype(int).tolist()}
        if minutes:
            roles_by_steps[tuple(sorted(minutes))].append(role)
    minutes_by_roles = {" ".join(roles): list(minutes) for minutes, roles in roles_by_steps.items()}
    return {
        "stamp": file.stamp,
        "day_stamps": _day_stamps(fields),
        "minutes": minutes_by_roles,
        "together": any(map(_spans_days, fields)),
        "weather_model": fields[0].model.name.lower(),
    }


class FileDay(NamedTuple):
    """What one file holds of one day."""

    file: WeatherFile
    minutes: list[int]  # its steps, since 1970
    together: bool  # its days are cheaper to read in one go
    stamp: str  # changes whenever the day's values may have


@dataclass
class Catalogue:
    summaries: dict[str, dict[str, Any]] = field(default_factory=dict)  # by path; plain JSON
    files: dict[str, WeatherFile] = field(default_factory=dict)  # by path
    damaged: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, paths: Sequence[Path], known: dict[str, Any], scratch: Path | None, grids: Sequence[Grid] = ()
    ) -> "Catalogue":
        """`known` are the summaries of an earlier run. A file that does not cover the grids is refused."""
        catalogue, new = cls(), []
        for path in paths:
            try:
                file = catalogue.files[str(path)] = WeatherFile(path, scratch)
            except OSError as error:  # a broken link, or a file that was renamed just now
                catalogue.damaged.append(f"{path}: {error.strerror}")
                continue
            if known.get(str(path), {}).get("stamp") == file.stamp and known[str(path)].get("version") == _VERSION:
                catalogue.summaries[str(path)] = known[str(path)]
            else:
                new.append(file)
        for file, summary in zip(new, run_all([partial(_summary, file, grids) for file in new])):
            if isinstance(summary, InputError):
                (catalogue.damaged if isinstance(summary, DamagedFileError) else catalogue.refused).append(str(summary))
            else:
                catalogue.summaries[str(file.path)] = summary | {"version": _VERSION}
        return catalogue

    @property
    def ignored(self) -> list[str]:
        """Why each file without pressure levels is passed over."""
        return [summary["why"] for summary in self.summaries.values() if "why" in summary]

    @cached_property
    def _times_by_roles(self) -> dict[str, np.ndarray]:
        minutes: dict[str, list[int]] = defaultdict(list)
        for each in self.summaries.values():
            for roles, steps in each["minutes"].items():
                minutes[roles] += steps
        return {roles: np.array(steps, "M8[m]") for roles, steps in minutes.items()}

    def times(self, role: str = "") -> np.ndarray:
        """The steps for which some file has the role, or any role."""
        return distinct(*(times for roles, times in self._times_by_roles.items() if role in roles))

    def complete_times(self) -> np.ndarray:
        times = self.times().view(np.int64)
        return times[np.all([np.isin(times, self.times(role).view(np.int64)) for role in ROLES], axis=0)].view("M8[m]")

    def holders(self, times: np.ndarray) -> str:
        """The names of the first few files that hold any of these steps."""
        minutes = set(times.astype(int).tolist())
        names = [
            name for name, each in self.summaries.items() if not all(map(minutes.isdisjoint, each["minutes"].values()))
        ]
        return ", ".join(names[:5]) + (f" and {len(names) - 5} more files" if len(names) > 5 else "")

    def lacking(self, times: np.ndarray) -> list[str]:
        """What keeps any of these offered steps from being complete."""
        gaps = {role: np.setdiff1d(times, self.times(role), assume_unique=True) for role in ROLES if len(times)}
        return [
            f"{self.holders(gap)}: no {role} ({' or '.join(ROLES[role])}) on pressure levels for {gap[0]}"
            + (f" and {len(gap) - 1} more steps" if len(gap) > 1 else "")
            for role, gap in gaps.items()
            if len(gap)
        ]

    def faults(self) -> list[str]:
        """Why no step is complete."""
        return [*self.refused, *self.damaged, *self.lacking(self.times())] or self.ignored

    def file_days(self, times: np.ndarray) -> dict[np.datetime64, list[FileDay]]:
        """For each day, the files that hold any of these steps."""
        wanted, by_day = set(times.astype(int).tolist()), defaultdict(list)
        for name, each in self.summaries.items():
            file = self.files[name]
            minutes = sorted(wanted.intersection(itertools.chain(*each["minutes"].values())))
            while minutes:
                day = minutes[0] - minutes[0] % 1440
                count = bisect.bisect_left(minutes, day + 1440)
                stamp = each.get("day_stamps", {}).get(str(day), file.stamp)
                by_day[day].append(FileDay(file, minutes[:count], each["together"], stamp))
                del minutes[:count]
        return {np.datetime64(day, "m"): by_day[day] for day in sorted(by_day)}
