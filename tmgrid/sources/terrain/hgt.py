"""A fast path for SRTM tiles: squares of big-endian integers, placed by their name.

Opening a tile through GDAL and xarray costs more than averaging it, and a country has a thousand.
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from tmgrid.sources.terrain.georeference import ascending_raster
from tmgrid.sources.terrain.raster import Raster, Read

_NAME = re.compile(r"([NS])(\d\d)([EW])(\d\d\d).*\.hgt", re.IGNORECASE)
_SIDES = (1201, 3601)
_VOID = -32768


def tile_corner(name: str) -> tuple[int, int] | None:
    """The south-west corner, if this is a tile's name."""
    if not (match := _NAME.match(name)):
        return None
    return int(match[2]) * (-1 if match[1] in "Ss" else 1), int(match[4]) * (-1 if match[3] in "Ww" else 1)


def hgt_raster(label: str, name: str, size: int, load: Callable[[], bytes]) -> Raster | None:
    """None for anything but an ordinary tile."""
    side, corner = math.isqrt(size // 2), tile_corner(name)
    if corner is None or not name.lower().endswith(".hgt") or side not in _SIDES or size != 2 * side**2:
        return None

    @contextmanager
    def open_stored() -> Iterator[Read]:
        stored = np.frombuffer(load(), ">i2").reshape(side, side)

        def read(rows: slice, columns: slice) -> np.ndarray:
            values = stored[rows, columns].astype(np.float32)
            if values.min() == _VOID:
                values[values == _VOID] = np.nan
            return values

        yield read

    posts = np.linspace(0, 1, side)
    return ascending_raster(label, corner[0] + posts[::-1], corner[1] + posts, open_stored, 1)
