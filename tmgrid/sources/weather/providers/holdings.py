"""The ERA5 files that the cache holds for one box.

A file's name has a letter for each hour of its day: f for final, p for preliminary, and a dash where it has nothing
sound. So a run knows what it has without opening a file.
"""

import math
import re
import threading
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from tmgrid.core.grid import Region
from tmgrid.core.layout import stamp
from tmgrid.physics.interpolation import bilinear_corners
from tmgrid.sources import cache

HOUR = np.timedelta64(60, "m")
STEP = 0.25  # degrees between ERA5's nodes
_LETTERS = "-pf"  # by status
_NAME = re.compile(r"\d{8}_([-pf]{24})\.(?:nc|grib)")


class Crop(NamedTuple):
    """The part of a larger grid that a box needs. Both axes ascend, without a jump."""

    rows: np.ndarray
    columns: np.ndarray
    lat: np.ndarray
    lon: np.ndarray

    def covers(self, box: "Box") -> bool:
        if min(len(self.lat), len(self.lon)) < 2:
            return False
        corners = np.array([box.south, box.north]), np.array([box.west, box.east])
        return not np.isnan(bilinear_corners(self.lat, self.lon, *corners).weights).any()


def _nodes_around(offsets: np.ndarray, width: float, step: float) -> np.ndarray:
    """In ascending order, the nodes from the last at or below 0 to the first at or above `width`."""
    near = np.flatnonzero((offsets > -0.999 * step) & (offsets < width + 0.999 * step))
    return near[np.argsort(offsets[near])]


class Box(NamedTuple):
    """ERA5 nodes, edges included. East is above west, and so may pass 180."""

    north: float
    west: float
    south: float
    east: float

    @classmethod
    def around(cls, region: Region) -> Self:
        """The nodes that bilinear interpolation needs anywhere in the region, and at least two each way."""
        south = min(math.floor(region.south / STEP) * STEP, 90 - STEP)
        north = max(math.ceil(region.north / STEP) * STEP, south + STEP)
        west = math.floor(region.west / STEP) * STEP
        width = max(math.ceil(region.unwrapped_east / STEP) * STEP - west, STEP)
        if width >= 360 - STEP:
            return cls(north, -180.0, south, 180 - STEP)
        west = (west + 180) % 360 - 180
        west -= 360 * (west + width > 360)
        return cls(north, west, south, west + width)

    @property
    def nodes(self) -> int:
        return round(((self.north - self.south) / STEP + 1) * ((self.east - self.west) / STEP + 1))

    @property
    def label(self) -> str:
        return "_".join(f"{edge:g}" for edge in self)

    def crop(self, lat: np.ndarray, lon: np.ndarray) -> Crop:
        """Of a regular grid with these axes."""
        step = abs(lon[1] - lon[0])
        eastward = (lon - self.west + 0.9995 * step) % 360 - 0.9995 * step
        rows = _nodes_around(lat - self.south, self.north - self.south, abs(lat[1] - lat[0]))
        columns = _nodes_around(eastward, self.east - self.west, step)
        return Crop(rows, columns, lat[rows], np.round(self.west + eastward[columns], 6))


def hours_of(times: Any) -> Any:
    return (times - times.astype("M8[D]")) // HOUR


class FilesInUse:
    """Counts the users of cached files, so that a file stays safe from eviction until the last has finished."""

    def __init__(self, shared_with: "FilesInUse | None" = None) -> None:
        self._users: Counter[Path] = shared_with._users if shared_with else Counter()
        self._lock: threading.Lock = shared_with._lock if shared_with else threading.Lock()

    def admit(self, partial: Path, path: Path) -> Path:
        """A checked download. It is in use until it is released."""
        with self._lock:
            cache.admit(partial, path)
            self._users[path] += 1
        return path

    def use(self, paths: list[Path]) -> list[Path]:
        """Those that are still there, which are then in use until they are released."""
        with self._lock:
            held = [path for path in paths if cache.hold(path)]
            self._users.update(held)
        return held

    def release(self, paths: list[Path]) -> None:
        with self._lock:
            self._users.subtract(paths)
            for path in paths:
                if self._users[path] <= 0:
                    del self._users[path]
                    cache.release(path)


class Holdings(FilesInUse):
    """A status array has a value for each of a day's 24 hours."""

    def __init__(self, source: str, box: Box, shared_with: FilesInUse | None = None) -> None:
        self._folder = f"era5/{source}/{box.label}"
        super().__init__(shared_with)

    def _place(self, day: np.datetime64) -> tuple[Path, str]:
        date = stamp(day.astype("M8[D]"))
        return cache.cache_path(f"{self._folder}/{date[:6]}"), date

    def files(self, day: np.datetime64) -> dict[Path, np.ndarray]:
        folder, date = self._place(day)
        named = ((path, _NAME.fullmatch(path.name)) for path in sorted(folder.glob(f"{date}_*")))
        return {
            path: np.array([_LETTERS.index(letter) for letter in name[1]])
            for path, name in named
            if name and cache.is_download(path)
        }

    def status(self, day: np.datetime64) -> np.ndarray:
        return np.max([np.zeros(24, int), *self.files(day).values()], axis=0)

    def add(self, day: np.datetime64, partial: Path, status: np.ndarray, suffix: str) -> Path:
        folder, date = self._place(day)
        return self.admit(partial, folder / f"{date}_{''.join(_LETTERS[each] for each in status)}{suffix}")

    def best(self, day: np.datetime64, hours: np.ndarray) -> list[Path]:
        """The files that give each of these hours its highest status."""
        files = self.files(day)
        if not files:
            return []
        status = np.array(list(files.values()))[:, hours]
        return [list(files)[index] for index in np.unique(status.argmax(axis=0)[status.any(axis=0)])]

    def drop_superseded(self, day: np.datetime64) -> None:
        needed = self.best(day, np.arange(24))
        if superseded := [path for path in self.files(day) if path not in needed]:
            cache.discard(superseded)
