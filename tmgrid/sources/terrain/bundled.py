"""The global 5 arc-minute terrain inside the package, which also says where water lies."""

from enum import IntEnum
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from tmgrid.sources.terrain.cells import cell_edges, column_shares, row_shares, weigh

ATTRIBUTION = "Terrain: Mapzen terrain tiles (SRTM, GMTED2010, ETOPO1 and national surveys) at 5', by way of pvlib"
PIXEL = 1 / 12


class Cover(IntEnum):
    """From wet to dry. The mask calls a pixel land if any of it is, so its coast is generous."""

    SEA = 0  # the Caspian too
    WET = 1  # shore at sea level, or a large lake: a void here is water
    DOUBTFUL = 2  # shore at the edge of a one-degree tile, whose land may all lie in the next tile
    LAND = 3


class Zones(NamedTuple):
    """A map of zones (the sea, the shore, each large lake...), and for each zone what a relief means there."""

    zone: np.ndarray
    lowest: np.ndarray  # a value below this is a bed under water...
    level: np.ndarray  # ...whose surface is at this height; NaN if there is no such water
    cover: np.ndarray


@cache
def _load(name: str) -> np.ndarray:
    with (files("tmgrid") / "data" / "terrain.npz").open("rb") as file:
        array = np.load(file)[name]
    array.flags.writeable = False
    return array


def heights() -> np.ndarray:
    """Whole metres, from the south-west corner."""
    return _load("height")


def edges() -> tuple[np.ndarray, np.ndarray]:
    """The latitudes and longitudes between the pixels."""
    return _load("lat_edges"), _load("lon_edges")


def zones() -> Zones:
    return Zones(*map(_load, Zones._fields))


def pixel_of(lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lat_edges, lon_edges = edges()
    return np.searchsorted(lat_edges[1:-1], lat), np.searchsorted(lon_edges[1:-1], (np.asarray(lon) + 180) % 360 - 180)


def is_land(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """At points. Lakes count as land, but for the Caspian, and so does a pixel that the coast runs through."""
    return zones().cover[zones().zone[pixel_of(lat, lon)]] != Cover.SEA


def window(lat_edges: np.ndarray, lon_edges: np.ndarray) -> tuple[Any, tuple[np.ndarray, ...], Any]:
    """The index of the pixels that some cells touch, between the cells' shares of their rows and of their columns."""
    by_row, by_column = row_shares(lat_edges, edges()[0]), column_shares(lon_edges, edges()[1])
    rows, columns = np.unique(by_row.indices), np.unique(by_column.indices)
    return by_row[:, rows], np.ix_(rows, columns), by_column[:, columns]


def zone_mean(per_zone: np.ndarray, lat_edges: np.ndarray, lon_edges: np.ndarray) -> np.ndarray:
    """The mean over each cell of a quantity that has one value in each zone."""
    by_row, pixels, by_column = window(lat_edges, lon_edges)
    return weigh(by_row, per_zone.astype(np.float32)[zones().zone[pixels]], by_column)


def land_fraction(lat: np.ndarray, lon: np.ndarray, step: float) -> np.ndarray:
    """The share of land in the cells around ascending nodes that lie `step` apart."""
    return zone_mean(zones().cover != Cover.SEA, *cell_edges(np.asarray(lat), np.asarray(lon), step)).round(5)
