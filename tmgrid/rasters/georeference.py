"""Where the pixels of a raster with a CRS lie."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pyproj
from rasterio import Affine

from tmgrid.physics.constants import METRES_PER_DEGREE

_SMOOTH = 500.0  # m over which a projection, and the geoid, are as good as linear
_LONGEST_STRIDE = 32


def _refined(coarse: np.ndarray, stride: int, shape: tuple[int, int], *, is_longitude: bool) -> np.ndarray:
    """Every pixel's value, from those of every `stride`-th row and column."""
    values: np.ndarray = coarse.astype(np.float32)
    shares = np.arange(stride, dtype=np.float32) / stride
    for axis, length in enumerate(shape):
        changes = np.diff(values, axis=axis)
        if is_longitude:
            changes -= 360 * np.round(changes / 360)
        if axis == 0:
            values = (values[:-1, None] + changes[:, None] * shares[:, None]).reshape(-1, values.shape[1])[:length]
        else:
            values = (values[:, :-1, None] + changes[:, :, None] * shares).reshape(len(values), -1)[:, :length]
    return values


class Georeference:
    """Projecting every pixel would take longer than all the rest, so only a lattice of them is projected."""

    def __init__(self, crs: Any, transform: Affine, shape: tuple[int, int]) -> None:
        self.crs, self.transform, self._shape = pyproj.CRS(crs).to_2d(), transform, shape
        self.is_upright = transform.b == transform.d == 0
        self._is_wgs84 = self.crs.equals("EPSG:4326", ignore_axis_order=True)
        metres = METRES_PER_DEGREE if self.crs.is_geographic else self.crs.axis_info[0].unit_conversion_factor
        pixel = metres * max(math.hypot(transform.a, transform.d), math.hypot(transform.b, transform.e))
        self._stride = int(np.clip(_SMOOTH // pixel, 1, _LONGEST_STRIDE))
        self._to_degrees = None if self._is_wgs84 else pyproj.Transformer.from_crs(self.crs, 4326, always_xy=True)

    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The y and x of the pixels' centres, if the raster is upright."""
        rows, columns = (np.arange(length) + 0.5 for length in self._shape)
        return self.transform.f + self.transform.e * rows, self.transform.c + self.transform.a * columns

    def sampled(self, rows: slice, function: Callable[[np.ndarray, np.ndarray], list[np.ndarray]]) -> list[np.ndarray]:
        """Smooth functions of latitude and longitude at the pixels of some rows."""
        shape, stride = (rows.stop - rows.start, self._shape[1]), self._stride
        down, across = (np.arange(0, length + stride * (stride > 1), stride) + 0.5 for length in shape)
        row, affine = down[:, None] + rows.start, self.transform
        lon, lat = affine.a * across + affine.b * row + affine.c, affine.d * across + affine.e * row + affine.f
        if self._to_degrees:
            lon, lat = self._to_degrees.transform(lon, lat)
        lat, lon = (np.where(np.isfinite(each), each, np.nan) for each in (lat, lon))
        lattices = function(lat, lon)
        if stride == 1:
            return lattices
        return [_refined(each, stride, shape, is_longitude=each is lon) for each in lattices]

    def position(self, rows: slice) -> list[np.ndarray]:
        """Latitude and longitude, which broadcast to the pixels of some rows."""
        if self._is_wgs84 and self.is_upright:
            lat, lon = self.axes()
            return [lat[rows, None], lon[None]]
        return self.sampled(rows, lambda lat, lon: [lat, lon])
