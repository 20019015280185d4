"""The disk that a product takes, and that new steps will take."""

import contextlib
import math
from pathlib import Path

import numpy as np

from tmgrid.core.period import DAY, day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.variables import QUANTITIES
from tmgrid.output.freshness import is_expired
from tmgrid.storage.files import files_under

# Bytes, roughly. On a small region the files' own structure outweighs their values.
_PER_VALUE = {"zarr": 1.5, "netcdf": 1.1, "geotiff": 1.3, "mean": 2.5, "series": 4}
_NETCDF_FILE, _NETCDF_VARIABLE = 30_000, 3_500
_GEOTIFF_FILE, _GEOTIFF_BAND = 3_000, 500
_RECORD_OF_DAY = 2_000
_MAPS_OF_MONTH = 400_000


def disk_usage(folder: Path) -> int:
    total = 0
    for file in files_under(folder):
        with contextlib.suppress(FileNotFoundError):  # a build may be moving it
            total += file.stat().st_size
    return total


def _export_bytes(recipe: BuildRecipe, nodes: int, variables: int, times: np.ndarray) -> float:
    days, months = len(np.unique(day_of(times))), len(np.unique(times.astype("M8[M]")))
    file = _NETCDF_FILE + _NETCDF_VARIABLE * variables + 4 * nodes
    means = (days + months) * (file + nodes * variables * _PER_VALUE["mean"])
    by_format = {
        "netcdf": days * file + len(times) * nodes * variables * _PER_VALUE["netcdf"] + means,
        "geotiff": variables * (days * _GEOTIFF_FILE + len(times) * (_GEOTIFF_BAND + nodes * _PER_VALUE["geotiff"])),
        "png": (months + 1) * _MAPS_OF_MONTH,
    }
    return sum(by_format.get(name, 0) for name in set(recipe.output.formats))


def estimated_bytes(recipe: BuildRecipe, times: np.ndarray, stations: int = 0) -> float:
    """What these new steps will add: to the stores, the station series, and the exports that are kept."""
    if not len(times):
        return 0
    days = np.unique(day_of(times))
    kept_days = days[[not is_expired(recipe.output, day + DAY, times.max()) for day in days]]
    exported = times[np.isin(day_of(times), kept_days)]
    variables = len(QUANTITIES) + len(recipe.tm_models)
    total = 0.0
    for grid in recipe.grids:
        nodes = math.prod(grid.shape)
        total += len(times) * nodes * variables * _PER_VALUE["zarr"] + len(days) * _RECORD_OF_DAY
        total += _export_bytes(recipe, nodes, len(recipe.output.variables or range(variables)), exported)
    if stations:  # each value is in its day's file and in its month's
        total += len(days) * _NETCDF_FILE + 2 * len(times) * stations * variables * _PER_VALUE["series"]
    return total
