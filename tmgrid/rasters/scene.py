"""A DEM's pixels as places above the geoid, a window of rows at a time."""

import logging
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.integration.height_table import Places
from tmgrid.rasters.dem import Band, Dem
from tmgrid.sources.geoid import undulation

log = logging.getLogger(__name__)

Datum = Literal["geoid", "ellipsoid"]
WINDOW_PIXELS = 1_000_000
_REMEMBERED_PIXELS = 12_000_000  # a scene of no more is read only once, however many dates there are
_LOWEST, _HIGHEST = -550.0, 9000.0  # m; beyond them lie only the sea floor and undeclared voids
_STEEPEST = 80.0  # degrees; nearer the horizon, the Earth's curvature spoils a projection


class Window(NamedTuple):
    rows: slice
    places: Places
    slant_factor: np.ndarray | None  # 1 / cos(incidence)


def _settled_datum(dem: Dem, given: Datum | None) -> str:
    name, stated = dem.files[0], None if dem.datum == "unclear" else dem.datum
    if given and stated and given != stated:
        raise RecipeError(f"{name}: says that its heights are above the {stated}, but --height-datum is {given}")
    datum = given or stated or dem.usual_datum
    if datum is None:
        raise RecipeError(
            f"{name}: does not say what its heights are measured from, which can change a delay by 30 mm. Give "
            "--height-datum geoid (SRTM, Copernicus and most DEMs as they are published) or --height-datum ellipsoid"
        )
    log.info("%s: heights are read as above the %s", name, datum)
    return datum


def _slant_factor(degrees: np.ndarray) -> np.ndarray:
    known = degrees[np.isfinite(degrees) & (degrees != 0)]
    if known.size and not (known.min() > 0 and np.pi / 2 < known.max() <= _STEEPEST):
        raise InputError(
            f"the incidence angle is {known.min():.4g} to {known.max():.4g}; it must be in degrees from the vertical, "
            f"not radians, and at most {_STEEPEST:g}"
        )
    return 1 / np.cos(np.radians(degrees))


class Scene:
    """`incidence` is in degrees: one number, a band in which 0 is void, or None for the zenith."""

    def __init__(self, dem: Dem, datum: Datum | None, incidence: float | Band | None) -> None:
        self.dem, self.datum, self._incidence = dem, _settled_datum(dem, datum), incidence
        self.is_slant = incidence is not None
        self._remembered: dict[int, Window] = {}

    def _position(self, rows: slice) -> list[np.ndarray]:
        if self.dem.georeference:
            return self.dem.georeference.position(rows)
        assert self.dem.lat and self.dem.lon
        lat, lon = self.dem.lat(rows), self.dem.lon(rows)
        lat[((lat == 0) & (lon == 0)) | (np.abs(lat) > 90) | ~(np.abs(lon) <= 360)] = np.nan  # ISCE's voids are zeros
        return [lat, lon]

    def _undulation(self, rows: slice, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        if self.dem.georeference:
            return self.dem.georeference.sampled(rows, lambda lat, lon: [undulation(lat.clip(-90, 90), lon)])[0]
        return undulation(lat, lon)

    def _read(self, rows: slice) -> Window:
        (lat, lon), height = self._position(rows), self.dem.height(rows)
        if self.datum == "ellipsoid":
            height -= self._undulation(rows, lat, lon)
        height[(height < _LOWEST) | (height > _HIGHEST)] = np.nan
        factor = None
        if callable(self._incidence):
            degrees = self._incidence(rows)
            degrees[degrees == 0] = np.nan
            height[np.isnan(degrees)] = np.nan
            factor = _slant_factor(degrees)
        elif self._incidence is not None:
            factor = _slant_factor(np.full((1, 1), self._incidence, np.float32))
        return Window(rows, Places.of(lat, lon, height), factor)

    def windows(self) -> Iterator[Window]:
        rows, columns = self.dem.shape
        length = max(1, WINDOW_PIXELS // columns)
        for first in range(0, rows, length):
            window = self._remembered.get(first) or self._read(slice(first, min(first + length, rows)))
            if rows * columns <= _REMEMBERED_PIXELS:
                self._remembered[first] = window
            yield window
