"""What each day of a product was made from, and which exports exist: one small JSON file a month."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from tmgrid.storage.committed import committed_bytes
from tmgrid.storage.files import parse_json, sealed_json, write_json

RECORDS = ".records"
MANIFESTS = f"{RECORDS}/store.json", f"{RECORDS}/store-copy.json"  # a damaged frame cannot be mended without one
UNKNOWN = -1  # the checksum of a tile that nothing vouches for


class DayRecord(TypedDict, total=False):
    revision: str  # changes with the stored values
    checksums: dict[str, list[int]]  # for each variable, one for each of the store's tiles
    origin: dict[
        str, list[Any]
    ]  # `time` in minutes since 1970, and each variable of the origin, at the steps with data
    sources: dict[str, list[int]]  # the steps, in minutes since 1970, that each input gave
    inputs: dict[str, tuple[str, list[int]]]  # for each file that was considered, its stamp and its steps
    with_surface: list[int]  # the steps for which a provider of ERA5 delivered the 2 m fields too
    quantities: list[str]  # those that tmgrid knew when it integrated the day
    models: dict[str, str]  # the digest of each Tm model whose values the day holds
    forecast_errors: dict[str, dict[str, float]]  # sums over the forecasts that ERA5 has replaced
    stations: str  # in the records of station series, a digest of the stations
    file: str  # in those records, the checksum of the day's file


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
            self._months.setdefault(month, {"days": {}, "exports": {}} | self._read(f"{RECORDS}/{month}.json"))
        return self._months[month]

    def _read(self, name: str) -> dict[str, Any]:
        return parse_json(committed_bytes(self.folder.parent, name))

    def manifest(self) -> dict[str, Any]:
        """What `Store.manifest_files` last said of the store beside these records."""
        return next(filter(None, map(self._read, MANIFESTS)), {})

    def months(self) -> list[str]:
        """Those that have a file, or have been asked for."""
        return sorted({path.stem for path in self.folder.glob("[0-9]*.json")} | self._months.keys() - {"latest"})

    def days(self) -> np.ndarray:
        return np.array([date for month in self.months() for date in sorted(self._month(month)["days"])], "M8[m]")

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def day(self, day: np.datetime64) -> DayRecord:
        return self._month(day)["days"].get(str(day)[:10], {})

    def of_days(self, days: np.ndarray) -> list[DayRecord]:
        """On years of days, this is far quicker than `day`."""
        return [self._month(date)["days"].get(date, {}) for date in np.datetime_as_string(days, "D").tolist()]

    def set_day(self, day: np.datetime64, record: DayRecord) -> None:
        self._month(day)["days"][str(day)[:10]] = record

    def forget_day(self, day: np.datetime64) -> None:
        self._month(day)["days"].pop(str(day)[:10], None)

    def exports(self, when: np.datetime64 | str) -> dict[str, str]:
        """The signature and checksum of each export of the month of `when`, or of "latest". Edit it in place."""
        return self._month(when)["exports"]

    def revisions(self, month: np.datetime64) -> str:
        """Changes whenever the stored values of a month do."""
        days = self._month(month)["days"]
        return " ".join(days[date]["revision"] for date in sorted(days) if "revision" in days[date])

    def files(self, days: Iterable[np.datetime64]) -> Iterator[tuple[str, bytes]]:
        """The name and content of the file of each of these days' months, for a commit."""
        for month in {str(day)[:7] for day in days}:
            yield f"{RECORDS}/{month}.json", sealed_json(self._month(month))

    def save(self, when: np.datetime64 | str, scratch: Path) -> None:
        write_json(self.folder / f"{str(when)[:7]}.json", self._month(when), scratch)
