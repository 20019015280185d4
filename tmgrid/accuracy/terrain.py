"""The terrain features, for stations and grid nodes alike."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.ndimage import map_coordinates

from tmgrid.core.grid import Grid, Region
from tmgrid.core.source_recipe import Terrain
from tmgrid.models.accuracy.inputs import WINDOWS
from tmgrid.physics.sphere import KM_PER_DEGREE, middle_longitude, near_longitude
from tmgrid.physics.terrain_statistics import STATISTICS, window_statistics
from tmgrid.sources.terrain import node_heights

STEP = 0.25  # degrees, as in the paper, whatever the product's resolution
SCANNED_KM = (60, 120, 170, 230, 290, 400, 550, 750, 1000, 1400, 1900, 2500, 3200, 3900, 4700, 5500)
_SLACK = 3 * STEP  # for interpolating between nodes, and for slopes at a window's edge


def span(lat: np.ndarray, lon: np.ndarray) -> Region:
    """The smallest box around some points."""
    lon = near_longitude(lon, middle_longitude(lon))
    return Region(west=lon.min() % 360, east=lon.max() % 360, south=lat.min(), north=lat.max())


def training_reach(window_km: Iterable[float]) -> float:
    """The largest window that training needs, with its scan of sizes."""
    return float(max(*window_km, *SCANNED_KM))


def _reach(region: Region, window_km: float) -> Region:
    half = window_km / 2 / KM_PER_DEGREE
    south, north = max(region.south - half - _SLACK, -90), min(region.north + half + _SLACK, 90)
    margin = half / math.cos(math.radians(max(-south, north))) + _SLACK
    if region.unwrapped_east - region.west + 2 * margin >= 360 - _SLACK:
        return Region(west=-180, east=180, south=south, north=north)
    return Region(west=(region.west - margin) % 360, east=(region.east + margin) % 360, south=south, north=north)


@dataclass(frozen=True)
class Surroundings:
    """Heights on the lattice, out to half a window around a region."""

    lat: np.ndarray
    lon: np.ndarray
    height: np.ndarray
    attribution: str

    @classmethod
    def of(cls, terrain: Terrain, region: Region, window_km: float) -> Self:
        """The bundled terrain fills in where the user's ends."""
        grid = Grid(_reach(region, window_km), STEP)
        heights = node_heights(terrain, grid, fill=True)
        return cls(grid.lat, grid.lon, heights.height, heights.attribution)

    def statistics(self, lat: np.ndarray, lon: np.ndarray, window_km: float) -> dict[str, np.ndarray]:
        """At any points of the region, bilinear between the lattice's nodes."""
        if not len(lat):
            return dict.fromkeys(STATISTICS, lat)
        half = window_km / 2 / KM_PER_DEGREE + _SLACK
        rows = (self.lat >= lat.min() - half) & (self.lat <= lat.max() + half)
        indices = [(lat - self.lat[rows][0]) / STEP, (lon - self.lon[0]) % 360 / STEP]
        fields = window_statistics(self.height[rows], self.lat[rows], STEP, window_km)
        return {name: map_coordinates(field, indices, order=1, mode="grid-wrap") for name, field in fields.items()}

    def with_features(self, points: pd.DataFrame, window_km: Iterable[float]) -> pd.DataFrame:
        """A table with `lat` and `lon`, plus the five statistics in each of the two windows."""
        lat, lon = points["lat"].to_numpy(float), points["lon"].to_numpy(float)
        features: dict[str, np.ndarray] = {}
        for window, size in zip(WINDOWS, window_km):
            features |= {f"{window}_{name}": values for name, values in self.statistics(lat, lon, size).items()}
        return points.assign(**features)
