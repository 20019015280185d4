"""What each day of a product was made from, and which exports exist: one small JSON file a month."""

import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tmgrid.storage.files import read_json, write_json

RECORDS = ".records"


class Records:
    """A day's record holds its `revision`, which changes with its values, and the `inputs` and `models` used."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / RECORDS
        self._months: dict[str, dict[str, Any]] = {}

    def _month(self, month: str) -> dict[str, Any]:
        if month not in self._months:
            self._months[month] = {"days": {}, "exports": {}} | read_json(self.folder / f"{month}.json")
        return self._months[month]

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def day(self, day: np.datetime64) -> dict[str, Any]:
        date = str(day)[:10]
        return self._month(date[:7])["days"].get(date, {})

    def set_day(self, day: np.datetime64, record: dict[str, Any]) -> None:
        date = str(day)[:10]
        self._month(date[:7])["days"][date] = record

    def exports(self, when: np.datetime64 | str) -> dict[str, str]:
        """The signature of each export made in the month of `when`, or of those called "latest". Edit it in place."""
        return self._month(str(when)[:7])["exports"]

    def revisions(self, month: np.datetime64) -> str:
        """Changes whenever the stored values of a month do."""
        days = self._month(str(month)[:7])["days"]
        return " ".join(days[date]["revision"] for date in sorted(days) if "revision" in days[date])

    def files(self, days: Iterable[np.datetime64]) -> Iterator[tuple[str, bytes]]:
        """The name and content of the file of each of these days' months, for a commit."""
        for month in {str(day)[:7] for day in days}:
            yield f"{RECORDS}/{month}.json", json.dumps(self._month(month), sort_keys=True).encode()

    def save(self, when: np.datetime64 | str, scratch: Path) -> None:
        month = str(when)[:7]
        write_json(self.folder / f"{month}.json", self._month(month), scratch)
