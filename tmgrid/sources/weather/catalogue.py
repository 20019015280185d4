"""Which steps each of a user's files offers. It is remembered, so that a run opens only new and changed files."""

import bisect
import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tmgrid.core import period
from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.core.grid import Grid
from tmgrid.core.origin import Status
from tmgrid.core.parallel import run_all
from tmgrid.core.period import day_of
from tmgrid.core.time_axis import distinct
from tmgrid.sources.weather.field import ROLES, Field, NoWeatherError, ReadingOptions, covering_corners
from tmgrid.sources.weather.files import WeatherFile
from tmgrid.sources.weather.levels import check_levels

_VERSION = 4  # raised whenever a file would be summed up differently, so that it is looked at again
_CLOCK_SLACK = 60  # minutes
_LONGEST_LEAD = 16 * 24.0  # hours, for a forecast that does not say


def _spans_days(each: Field) -> bool:
    """Whether reading one day means unpacking others too."""
    midnights = np.flatnonzero(np.diff(day_of(each.times))) + 1
    return bool(len(midnights) and (each.member or (midnights % each.chunks[0]).any()))


def _day_stamps(fields: Sequence[Field]) -> dict[str, str]:
    """Where steps can be told apart, a stamp for each day, so that a store that grows is not built again whole."""
    fields = [each for each in fields if each.revisions or each.kind != "zs"]
    if not all(each.revisions for each in fields):
        return {}
    digests: dict[str, Any] = defaultdict(hashlib.sha256)
    for each in sorted(fields, key=lambda each: each.kind):  # a store lists its arrays in any order
        meaning = repr((each.kind, each.model, each.address, each.scale, each.offset, each.fills)).encode()
        meaning = hashlib.sha256(meaning + np.concatenate([each.levels, each.lat, each.lon]).tobytes()).digest()
        for minute, *step in zip(each.times.astype(int).tolist(), each.ranks, each.revisions):
            digests[str(minute - minute % 1440)].update(meaning + repr((minute, step)).encode())
    return {day: digest.hexdigest()[:16] for day, digest in digests.items()}


def _check_cover(each: Field, grids: Sequence[Grid]) -> None:
    try:
        for grid in grids:
            length = max(grid.shape)  # a diagonal has each latitude and each longitude
            covering_corners(each.name, each.lat, each.lon, np.resize(grid.lat, length), np.resize(grid.lon, length))
    except InputError as error:
        try:
            check_levels(each.name, each.levels, np.inf)
        except InputError as also:  # so that nobody fetches the right region, only to be refused again
            raise InputError(f"{error}\n{also}") from None
        raise


def _minutes(fields: Iterable[Field]) -> list[int]:
    return sorted({minute for each in fields for minute in each.times.astype(int).tolist()})


def _future_minutes(fields: Iterable[Field]) -> set[int]:
    """The steps that nobody can have made yet. A forecast can be made once its run has started."""
    now, future = int(period.now().astype("M8[m]").astype(int)), set()
    for each in fields:
        lead = np.where(each.status == Status.FORECAST, np.nan_to_num(each.lead, nan=_LONGEST_LEAD), 0)
        minutes = each.times.astype(int)
        future.update(minutes[minutes - 60.0 * lead > now + _CLOCK_SLACK].tolist())
    return future


def _summary(file: WeatherFile, grids: Sequence[Grid]) -> dict[str, Any] | InputError:
    try:
        fields = file.fields()
        on_levels = [each for each in fields if not each.is_at_surface]
        for each in on_levels:
            _check_cover(each, grids)
    except NoWeatherError as error:
        return {"stamp": file.stamp, "minutes": {}, "why": str(error)}
    except InputError as error:
        return error
    future = _future_minutes(on_levels) if file.options.refuses_future else set()
    roles_by_steps = defaultdict(list)  # most files have the same steps for all roles, and they are listed once
    for role, kinds in ROLES.items():
        minutes = _minutes(each for each in fields if each.kind in kinds)
        if minutes := [minute for minute in minutes if minute not in future]:
            roles_by_steps[tuple(minutes)].append(role)
    minutes_by_roles = {" ".join(roles): list(minutes) for minutes, roles in roles_by_steps.items()}
    summary = {
        "stamp": file.stamp,
        "day_stamps": _day_stamps(fields),
        "minutes": minutes_by_roles,
        "together": any(map(_spans_days, fields)),
    }
    if future:
        first = np.datetime64(min(future), "m")
        more = f" and {len(future) - 1} more steps" if len(future) > 1 else ""
        summary["refusal"] = f"{file.path}: holds {first}{more}, in the future and from no forecast that has been run"
    if on_levels:
        summary["weather_model"] = on_levels[0].model.name.lower()
    else:
        summary["surface"] = _minutes(each for each in fields if each.status.any())
    if grounds := [each for each in fields if each.kind == "zs"]:
        summary["ground"] = [grounds[0].model.name.lower(), _minutes(grounds)[0]]
    return summary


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
    naming: str = ""  # of the variables; under other names, a file has other values

    @classmethod
    def of(
        cls,
        paths: Sequence[Path],
        known: dict[str, Any],
        scratch: Path | None,
        grids: Sequence[Grid] = (),
        options: ReadingOptions | None = None,
    ) -> "Catalogue":
        """`known` are the summaries of an earlier run. A file that does not cover the grids is refused."""
        catalogue, new = cls(), []
        catalogue.naming = " ".join(f"{kind}={name}" for kind, name in sorted(options.names.items())) if options else ""
        version = f"{_VERSION} {catalogue.naming}"
        for path in paths:
            try:
                file = catalogue.files[str(path)] = WeatherFile(path, scratch, options=options)
            except OSError as error:  # a broken link, or a file that was renamed just now
                catalogue.damaged.append(f"{path}: {error.strerror}")
                continue
            earlier = known.get(str(path), {})
            if (earlier.get("stamp"), earlier.get("version")) == (file.stamp, version) and "refusal" not in earlier:
                catalogue.summaries[str(path)] = earlier
            else:
                new.append(file)
        for file, summary in zip(new, run_all([partial(_summary, file, grids) for file in new])):
            if isinstance(summary, InputError):
                (catalogue.damaged if isinstance(summary, DamagedFileError) else catalogue.refused).append(str(summary))
            else:
                catalogue.summaries[str(file.path)] = summary | {"version": version}
                catalogue.refused += [summary["refusal"]] if "refusal" in summary else []
        return catalogue

    @property
    def ignored(self) -> list[str]:
        """Why each file without levels gives no step."""
        return [
            summary.get("why", f"{name}: holds no temperature, humidity or geopotential on pressure levels")
            for name, summary in self.summaries.items()
            if not summary["minutes"]
        ]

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

    @cached_property
    def _grounds(self) -> dict[str, list[tuple[int, str]]]:
        """The first minute and the name of each file that has a model's surface geopotential, in order, by model."""
        grounds = defaultdict(list)
        for name, each in self.summaries.items():
            if "ground" in each:
                model, minute = each["ground"]
                grounds[model].append((minute, name))
        return {model: sorted(files) for model, files in grounds.items()}

    def _borrowed_grounds(self, files: list[FileDay]) -> list[FileDay]:
        """For a day's files that lack the ground, which never changes, the last file before them that has it."""
        summaries = [self.summaries[str(each.file.path)] for each in files]
        models = {each["weather_model"] for each in summaries if "weather_model" in each}
        minutes, borrowed = sorted({minute for each in files for minute in each.minutes}), {}
        for model in sorted(models - {each["ground"][0] for each in summaries if "ground" in each}):
            for grounds in filter(None, (self._grounds.get(model), self._grounds.get("unknown"))):
                _, name = grounds[max(bisect.bisect(grounds, (minutes[0], "")) - 1, 0)]
                borrowed[self.files[name]] = FileDay(self.files[name], minutes, False, self.files[name].stamp)
        own = {each.file for each in files}
        return [each for file, each in borrowed.items() if file not in own]

    def file_days(self, times: np.ndarray) -> dict[np.datetime64, list[FileDay]]:
        """For each day, the files that hold any of these steps."""
        wanted, by_day = set(times.astype(int).tolist()), defaultdict(list)
        for name, each in self.summaries.items():
            file = self.files[name]
            minutes = sorted(wanted.intersection(itertools.chain(*each["minutes"].values(), each.get("surface", ()))))
            while minutes:
                day = minutes[0] - minutes[0] % 1440
                count = bisect.bisect_left(minutes, day + 1440)
                stamp = each.get("day_stamps", {}).get(str(day), file.stamp) + self.naming
                by_day[day].append(FileDay(file, minutes[:count], each["together"], stamp))
                del minutes[:count]
        for files in by_day.values() if self._grounds else []:
            files += self._borrowed_grounds(files)
        return {np.datetime64(day, "m"): by_day[day] for day in sorted(by_day)}
