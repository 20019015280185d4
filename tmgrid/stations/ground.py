"""Heights for stations that have none, from a recipe's terrain."""

import numpy as np
import pandas as pd

from tmgrid.core.grid import Grid, Region
from tmgrid.core.recipe import BuildRecipe
from tmgrid.physics.interpolation import bilinear_corners
from tmgrid.sources.terrain import node_heights

_NODES_ACROSS = 600  # of the squares in which neighbours are read together


def _in_square(recipe: BuildRecipe, lat: np.ndarray, lon: np.ndarray, step: float) -> np.ndarray:
    south, west = (step * np.floor(axis.min() / step) for axis in (lat, lon))
    north, east = (step * np.ceil(axis.max() / step) for axis in (lat, lon))
    grid = Grid(Region(west=west, east=min(east, 360), south=max(south, -90), north=min(north, 90)), step)
    height = node_heights(recipe.terrain, grid, fill=not recipe.region.contains(lat, lon).all()).height
    rows, columns, weights = bilinear_corners(grid.lat, grid.lon, lat, lon)
    return (height[rows, columns] * weights).sum(axis=1)


def ground_heights(recipe: BuildRecipe, stations: pd.DataFrame) -> np.ndarray:
    """In metres above the geoid. Terrain files are read at 3 arc-seconds, and the global reliefs at 30."""
    step = 1 / 1200 if recipe.terrain.source == "files" else 1 / 120
    places = pd.DataFrame({"lat": stations["lat"].to_numpy(), "lon": stations["lon"].to_numpy() % 360})
    squares = places // (step * _NODES_ACROSS)
    heights = np.empty(len(places))
    for _, square in places.groupby([squares["lat"], squares["lon"]]):
        heights[square.index] = _in_square(recipe, square["lat"].to_numpy(), square["lon"].to_numpy(), step)
    return heights.round(1)
