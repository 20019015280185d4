"""Bilinear interpolation on a latitude-longitude grid whose axes come in any order and convention."""

from typing import NamedTuple

import numpy as np

_ON_NODE = 1e-4  # degrees; covers coordinates stored as float32


class Corners(NamedTuple):
    """The four nodes around each target, as (target, 4). A target outside the grid has NaN weights."""

    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray


def _neighbours(axis: np.ndarray, targets: np.ndarray, widest: float) -> tuple[np.ndarray, np.ndarray]:
    """Indices and weights (target, 2) on an ascending axis, never across a gap above `widest`."""
    upper = np.searchsorted(axis, targets).clip(0, len(axis) - 1)
    lower = (upper - 1).clip(0)
    below, above = targets - axis[lower], axis[upper] - targets
    share = np.full(len(targets), np.nan)
    np.divide(below, below + above, out=share, where=(below > 0) & (above > 0) & (below + above <= widest))
    share[np.abs(below) <= _ON_NODE] = 0
    share[np.abs(above) <= _ON_NODE] = 1
    return np.stack([lower, upper], axis=1), np.stack([1 - share, share], axis=1)


def bilinear_corners(grid_lat: np.ndarray, grid_lon: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> Corners:
    circle, lon_order = np.unique(np.round(grid_lon, 6) % 360, return_index=True)
    circle = np.concatenate([circle[-1:] - 360, circle, circle[:1] + 360])
    lon_order = np.concatenate([lon_order[-1:], lon_order, lon_order[:1]])
    gaps = np.sort(np.diff(circle[1:]))
    widest = min(1.5 * gaps[(len(gaps) - 1) // 2], 179)
    columns, east = _neighbours(circle, lon % 360, widest)

    parallels, lat_order = np.unique(grid_lat, return_index=True)
    if gaps[-1] <= widest and len(parallels) > 1:  # a global grid's last rows also serve the caps around the poles
        reach = 90 - np.diff(parallels).max()
        lat = lat.clip(parallels[0] if parallels[0] < -reach else -90, parallels[-1] if parallels[-1] > reach else 90)
    rows, north = _neighbours(parallels, lat, 1.9 * np.median(np.diff(parallels)) if len(parallels) > 1 else 0)
    weights = (north[:, :, None] * east[:, None, :]).reshape(-1, 4)
    return Corners(lat_order[rows].repeat(2, axis=1), np.tile(lon_order[columns], 2), weights)


def across_poles(grid_lat: np.ndarray, grid_lon: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> Corners:
    """As `bilinear_corners`, but a pole has one value, which a global grid's last row is interpolated across."""
    lon = np.where(np.abs(lat) > 90 - _ON_NODE, grid_lon[0], lon)
    corners = bilinear_corners(grid_lat, grid_lon, lat, lon)
    last = np.where(lat > 0, grid_lat.max(), -grid_lat.min())
    in_cap = (np.abs(lat) > last + _ON_NODE) & np.isfinite(corners.weights).all(axis=1)
    if in_cap.any():
        beyond = ((np.abs(lat) - last) / (2 * (90 - last)))[in_cap, None]
        sides = [bilinear_corners(grid_lat, grid_lon, lat[in_cap], lon[in_cap] + turn) for turn in (0, 180)]
        for side, share, places in zip(sides, (1 - beyond, beyond), (slice(0, 2), slice(2, 4))):
            in_row = np.argsort(-side.weights, axis=1)[:, :2]
            for whole, part in zip(corners, side._replace(weights=side.weights * share)):
                whole[in_cap, places] = np.take_along_axis(part, in_row, axis=1)
    return corners
