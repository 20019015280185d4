"""The accuracy product's estimates at stations, from the land nodes around each."""

from pathlib import Path
from typing import Any

import numpy as np

from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.variables import ACCURACY
from tmgrid.physics.interpolation import bilinear_corners
from tmgrid.stations.readings import Epochs
from tmgrid.stations.tables import words
from tmgrid.storage.zarr_files import open_dataset


def _at_sites(name: str, nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From (site, corner), where the sea is NaN. One unfamiliar node makes a site unfamiliar."""
    weights = np.where(np.isnan(nodes), 0, weights)
    with np.errstate(invalid="ignore"):
        mean = np.nansum(nodes * weights, axis=1) / weights.sum(axis=1)
    return np.sign(mean) if name == "unfamiliar" else mean


def accuracy_columns(recipe: BuildRecipe, epochs: Epochs, status: np.ndarray) -> dict[str, Any]:
    """The month's estimates at each epoch, if there is an accuracy product. They do not hold for forecasts."""
    paths = [recipe.layout.accuracy_store(grid) for grid in sorted(recipe.grids, key=lambda g: g.step)]
    path = next(filter(Path.exists, paths), None)
    if path is None:
        return {}
    product = open_dataset(path)
    lat, lon = epochs.sites[["lat", "lon"]].to_numpy(float).T
    rows, columns, weights = bilinear_corners(product["lat"].values, product["lon"].values, lat, lon)
    estimates: dict[str, Any] = {name: np.full(len(status), np.nan) for name in ACCURACY if name in product}
    months = epochs.times.astype("M8[M]")
    for step, month in enumerate(product["time"].values.astype("M8[M]")):
        within = (months == month) & (status >= 0)
        for name, values in estimates.items() if within.any() else ():
            nodes = product[name].isel(time=step).values[rows, columns]
            values[within] = _at_sites(name, nodes, weights)[epochs.site[within]]
    if "simulated" in product.attrs:
        estimates["ztd_rms_basis"] = words(np.zeros(len(status), int), ["simulated"])
    return estimates
