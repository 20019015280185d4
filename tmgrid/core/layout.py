"""Where a product's files lie."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tmgrid.core.grid import Grid


def stamp(period: np.datetime64) -> str:
    """A day or a month as it appears in file names: 20200131, 202001."""
    return str(period).replace("-", "")


@dataclass(frozen=True)
class Layout:
    directory: Path
    name: str

    @property
    def work(self) -> Path:
        """Files being written. Only the run that holds the lock uses it, and it empties it."""
        return self.directory / ".work"

    @property
    def catalogue(self) -> Path:
        """What is known of the weather files."""
        return self.directory / ".records" / "catalogue.json"

    @property
    def notes(self) -> Path:
        """What one run's plan leaves for the next."""
        return self.directory / ".records" / "notes.json"

    @property
    def last_run(self) -> Path:
        return self.directory / ".records" / "last-run.json"

    @property
    def stations(self) -> Path:
        return self.directory / "stations"

    def folder(self, grid: Grid) -> Path:
        return self.directory / grid.label

    def store(self, grid: Grid) -> Path:
        return self.folder(grid) / "tm.zarr"

    def accuracy_store(self, grid: Grid) -> Path:
        return self.folder(grid) / "accuracy.zarr"

    def file_name(self, grid: Grid, subject: str, when: str, suffix: str) -> str:
        return f"{self.name}_{subject}_{grid.label}_{when}.{suffix}"

    def daily_file(self, grid: Grid, day: np.datetime64) -> str:
        """Within the grid's folder."""
        date = stamp(day.astype("M8[D]"))
        return f"tm/{date[:4]}/{self.file_name(grid, 'tm', date, 'nc')}"
