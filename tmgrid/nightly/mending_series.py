"""Checking the station series. A damaged day is taken from its month's file, or else left for the weather to give."""

from collections.abc import Callable

import numpy as np

from tmgrid.core.errors import DamagedProductError
from tmgrid.core.layout import Layout
from tmgrid.core.period import DAY, day_of
from tmgrid.core.sizes import counted
from tmgrid.core.time_axis import describe_times, distinct
from tmgrid.output.freshness import ExportFolder
from tmgrid.storage import series
from tmgrid.storage.commit import commit, new_stage
from tmgrid.storage.files import file_checksum, is_intact, write_files
from tmgrid.storage.identity import readable_files
from tmgrid.storage.records import Records


class SeriesMender:
    def __init__(self, layout: Layout, note: Callable[[str], None]) -> None:
        self._layout, self._folder, self._note = layout, layout.stations, note
        self.records = Records(self._folder)
        self.lost = np.empty(0, "M8[m]")  # days

    def _is_sound(self, day: np.datetime64) -> bool:
        """A file that has no checksum yet is given one, if it can be read."""
        path, record = self._folder / series.series_name(day), self.records.day(day)
        if "file" in record:
            return is_intact(path, record["file"])
        try:
            series.read_file(path)
        except DamagedProductError:
            return False
        checksum = file_checksum(path)
        self.records.set_day(day, record | {"file": checksum, "revision": record.get("revision") or checksum})
        return True

    def _restore(self, day: np.datetime64, joined: str) -> None:
        _, frame = next(readable_files(self._folder, joined))
        month = series.read_file(self._folder / joined)
        stage = new_stage(self._layout)
        path = stage / self._folder.name / series.series_name(day)
        series.write_file(month.isel(time=day_of(month["time"].values) == day), path, frame.attrs)
        self.records.set_day(day, self.records.day(day) | {"file": file_checksum(path)})
        write_files(stage / self._folder.name, self.records.files([day]))
        commit(self._layout, stage)

    def _check_month(self, month: np.datetime64, known: np.ndarray, days: np.ndarray) -> None:
        damaged = [day for day in days if not self._is_sound(day)]
        joined, made = series.month_name(month), self.records.exports(month)
        if ExportFolder(self._folder, self._layout.work).discard_damaged(made, read=[joined]):
            self._note(f"{self._folder / joined}: the file is damaged; making it again")
        for day in damaged:
            path = self._folder / series.series_name(day)
            if series.has_current_join(self.records, month, known):
                self._restore(day, joined)
                self._note(f"{path}: the file is damaged or gone; restored from {joined}")
            else:
                self.records.forget_day(day)
                path.unlink(missing_ok=True)
                self.lost = distinct(self.lost, np.array([day]))
                self._note(f"{path}: the file is damaged or gone; it is missing until its weather is read again")
        self.records.save(month, self._layout.work)

    def check(self, days: np.ndarray | None) -> None:
        """Check these days, or all. A day that lacks its file or its checksum is always checked."""
        self.records = records = Records(self._folder)
        held = series.series_days(self._folder)
        recorded = records.days()
        known = distinct(held, recorded[[bool(record.get("revision")) for record in records.of_days(recorded)]])
        unvouched = np.array(["file" not in record for record in records.of_days(known)], bool)
        due = known if days is None else known[np.isin(known, days) | ~np.isin(known, held) | unvouched]
        for month in np.unique(due.astype("M8[M]")):
            self._check_month(month, known[known.astype("M8[M]") == month], due[due.astype("M8[M]") == month])

    def losses(self) -> list[str]:
        days = self.lost[[not (self._folder / series.series_name(day)).exists() for day in self.lost]]
        if not len(days):
            return []
        when = describe_times(days.astype("M8[D]"), DAY)
        return [f"{self._folder}: the series of {counted(len(days), 'day')} could not be restored: {when}"]
