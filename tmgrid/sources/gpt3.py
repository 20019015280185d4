"""TU Wien's GPT3 grid (Landskron and Boehm 2018; doi:10.17616/R3RD2H), at 1 or 5 degrees."""

import os
import threading
import warnings
import zlib
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tmgrid.core.errors import InputError, TmgridError
from tmgrid.physics.interpolation import bilinear_corners
from tmgrid.sources.download import fetch, service_url
from tmgrid.storage.files import file_stamp

URL = "https://vmf.geo.tuwien.ac.at/codes"
FILE_NAME = "gpt3_1.grd"
MAX_BYTES = 100 * 10**6

# The first of each quantity's five columns, and the factor to hPa, K and kg/kg.
_SEASONAL = {"p": (2, 0.01), "t": (7, 1), "q": (12, 0.001), "tm": (39, 1)}
_HEIGHT = 23
_READING = threading.Lock()


class Gpt3Grid(NamedTuple):
    """Nodes are cell centres, in rows from north to south that run east from Greenwich."""

    step: float
    height: np.ndarray  # (node,), above the geoid
    seasonal: dict[str, np.ndarray]  # (5, node): the mean, then cosine and sine of the year and of the half year

    def corners(self, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes around each place, and their weights, as (4, place)."""
        parallels, meridians = np.arange(90 - self.step / 2, -90, -self.step), np.arange(self.step / 2, 360, self.step)
        # As published: within half a step of a pole, the nearest cell stands alone.
        lon = np.where(np.abs(lat) > parallels[0], (lon // self.step + 0.5) * self.step, lon)
        rows, columns, weights = bilinear_corners(parallels, meridians, lat.astype(float), lon.astype(float))
        return (rows * len(meridians) + columns).T, np.ascontiguousarray(weights.T, np.float32)


@lru_cache(maxsize=2)
def _read(path: Path, _stamp: str = "") -> Gpt3Grid:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: not a GPT3 grid, as it is larger than {MAX_BYTES // 10**6} MB")
    try:
        with warnings.catch_warnings(action="ignore"):
            table = np.loadtxt(path, np.float32, comments="%", usecols=range(44), ndmin=2, encoding="utf-8-sig")
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: not a GPT3 grid, or cut short ({str(error)[:100]})") from error
    rows = max(round((len(table) / 2) ** 0.5), 1)
    row, column = np.divmod(np.arange(2 * rows * rows), 2 * rows)
    centres = np.stack([90 - (row + 0.5) * 180 / rows, (column + 0.5) * 180 / rows], axis=1)
    whole = len(table) == len(centres) and np.isfinite(table).all()
    if not whole or not np.allclose((table[:, :2] - centres + 180) % 360, 180, atol=0.01):
        raise InputError(f"{path}: not a whole GPT3 grid: its {len(table)} nodes do not cover the globe in order")
    seasonal = {name: (table[:, at : at + 5] * factor).T.copy() for name, (at, factor) in _SEASONAL.items()}
    return Gpt3Grid(180 / rows, table[:, _HEIGHT].copy(), seasonal)


def read_grid(path: Path) -> Gpt3Grid:
    with _READING:  # so that threads parse it once between them
        return _read(path, file_stamp(path))


def grid_path() -> Path:
    """The copy that TMGRID_GPT3_GRID names, else the 1-degree grid, downloaded once."""
    if named := os.environ.get("TMGRID_GPT3_GRID"):
        path = Path(named).expanduser().absolute()
        if not path.is_file():
            raise InputError(f"{path}: no such file; TMGRID_GPT3_GRID should name gpt3_1.grd or gpt3_5.grd")
        return path
    try:
        return fetch(f"{service_url('gpt3', URL)}/{FILE_NAME}", f"gpt3/{FILE_NAME}", check=_read)
    except TmgridError as error:
        error.args = (f"{error}. Without it, set TMGRID_GPT3_GRID to a copy of gpt3_1.grd or gpt3_5.grd",)
        raise
