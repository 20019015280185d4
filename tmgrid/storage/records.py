"""What each day of a product was made from, and which exports exist: one small JSON file a month."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from tmgrid.storage.files import read_json, write_json

RECORDS = ".records"


class DayRecord(TypedDict, total=False):
    revision: str  # changes with the stored values
    checksums: dict[str, list[int]]  # for each variable, one for each of the store's tiles
    sources: dict[str, list[int]]  # the steps, in minutes since 1970, that each input gave
    inputs: dict[str, tuple[str, list[int]]]  # for each file that was considered, its stamp and its steps
    quantities: list[str]  # those that tmgrid knew when it integrated the day
    models: dict[str, str]  # the digest of each Tm model whose values the day holds
    stations: str  # in the records of station series, a digest of the stations


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class Records:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / RECORDS
        self._months: dict[str, dict[str, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, (self.folder.parent,)  # a cluster's worker reads the one month that it needs

    def _month(self, when: np.datetime64 | str) -> dict[str, Any]:
        month = str(when)[:7]
        if month not in self._months:
            self._months.setdefault(month, {"days": {}, "exports": {}} | read_json(self.folder / f"{month}.json"))
        return self._months[month]

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def day(self, day: np.datetime64) -> DayRecord:
        return self._month(day)["days"].get(str(day)[:10], {})

    def set_day(self, day: np.datetime64, record: DayRecord) -> None:
        self._month(day)["days"][str(day)[:10]] = record

    def exports(self, when: np.datetime64 | str) -> dict[str, str]:
        """The signature of each export made in the month of `when`, or of those called "latest". Edit it in place."""
        return self._month(when)["exports"]

    def revisions(self, month: np.datetime64) -> str:
        """Changes whenever the stored values of a month do."""
        days = self._month(month)["days"]
        return " ".join(days[date]["revision"] for date in sorted(days) if "revision" in days[date])

    def files(self, days: Iterable[np.datetime64]) -> Iterator[tuple[str, bytes]]:
        """The name and content of the file of each of these days' months, for a commit."""
        for month in {str(day)[:7] for day in days}:
            yield f"{RECORDS}/{month}.json", json.dumps(self._month(month), sort_keys=True).encode()

    def save(self, when: np.datetime64 | str, scratch: Path) -> None:
        write_json(self.folder / f"{str(when)[:7]}.json", self._month(when), scratch)
