"""Statistics of height in square windows, at a cost that does not depend on their size.

A window holds the cells whose centres lie within half its size north or south of its middle and, measured along
their own parallel, east or west of it. So it is equally wide, in kilometres, on every row. It stops at the poles,
and holds a short parallel once. Cells count by their area.
"""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from tmgrid.physics.sphere import KM_PER_DEGREE

STATISTICS = ("std", "cutting_depth", "relief", "roughness", "variation")
LOWEST_MEAN = 50.0  # m; keeps the coefficient of variation finite on low ground
_REDUCTIONS: dict[str, tuple[Callable, Callable]] = {
    "mean": (uniform_filter1d, np.mean),
    "min": (minimum_filter1d, np.min),
    "max": (maximum_filter1d, np.max),
}


def _cell_width(lat: np.ndarray, step: float) -> np.ndarray:
    """In km. A polar row is a cap, whose mean latitude is a quarter step from the pole."""
    return KM_PER_DEGREE * step * np.cos(np.radians(np.minimum(np.abs(lat), 90 - step / 4)))


def _excess_area(height: np.ndarray, lat: np.ndarray, step: float) -> np.ndarray:
    """Surface area over plan area, less one, from central differences."""
    north = np.gradient(height, axis=0) / (1000 * KM_PER_DEGREE * step)
    east = (np.roll(height, -1, axis=1) - np.roll(height, 1, axis=1)) / (2000 * _cell_width(lat, step)[:, None])
    return np.sqrt(1 + north**2 + east**2) - 1


def _along_parallels(values: np.ndarray, reach: np.ndarray, reduction: str) -> np.ndarray:
    sliding, whole = _REDUCTIONS[reduction]
    result = np.empty_like(values)
    for cells in np.unique(reach):
        rows = reach == cells
        if 2 * cells + 1 >= values.shape[1]:
            result[rows] = whole(values[rows], axis=1, keepdims=True)
        else:
            result[rows] = sliding(values[rows], 2 * cells + 1, axis=1, mode="wrap")
    return result


def window_statistics(height: np.ndarray, lat: np.ndarray, step: float, size_km: float) -> dict[str, np.ndarray]:
    """Each of `STATISTICS` around every node of `height` (lat, lon), in metres or as a ratio.

    Rows wrap around, as the globe's do. A smaller piece needs a margin of half a window and one cell.

    Examples
    --------
    >>> window_statistics(100 * np.eye(3), np.array([0, 0.1, 0.2]), 0.1, 30)["relief"][1, 1].item()
    100.0
    """
    height = height.astype(np.float64)
    width = _cell_width(lat, step)
    reach = np.minimum(size_km / 2 // width, height.shape[1]).astype(int)
    rows = 2 * int(size_km / 2 // (KM_PER_DEGREE * step)) + 1
    row_area = (width * np.minimum(2 * reach + 1, height.shape[1]))[:, None]
    area = uniform_filter1d(row_area, rows, axis=0, mode="constant")

    def average(values: np.ndarray) -> np.ndarray:
        weighted = _along_parallels(values, reach, "mean") * row_area
        return uniform_filter1d(weighted, rows, axis=0, mode="constant") / area

    lowest = minimum_filter1d(_along_parallels(height, reach, "min"), rows, axis=0, mode="nearest")
    relief = maximum_filter1d(_along_parallels(height, reach, "max"), rows, axis=0, mode="nearest") - lowest
    mean = average(height)
    # Running sums leave rounding noise, which the relief bounds: flat ground gives exact zeros.
    std = np.sqrt(np.clip(average(height**2) - mean**2, 0, relief**2))
    return {
        "std": std,
        "cutting_depth": np.clip(mean - lowest, 0, relief),
        "relief": relief,
        "roughness": 1 + np.maximum(average(_excess_area(height, lat, step)), 0),
        "variation": std / np.maximum(mean, LOWEST_MEAN),
    }
