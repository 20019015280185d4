"""How the ground's height is spread within each cell of a grid."""

import numpy as np

from tmgrid.sources.terrain import bundled
from tmgrid.sources.terrain.cells import cell_edges, weigh


def relief_moments(lat: np.ndarray, lon: np.ndarray, step: float) -> list[np.ndarray]:
    """The second, third and fourth central moments of the bundled terrain, unless the cells are too small for it."""
    if step < 2 * bundled.PIXEL:
        return []
    by_row, pixels, by_column = bundled.window(*cell_edges(lat, lon, step))
    ground = bundled.heights()[pixels].astype(float)
    power, sums = np.ones_like(ground), []
    for _ in range(5):
        sums.append(weigh(by_row, power, by_column))
        power *= ground
    mean, square, cube, fourth = (each / sums[0] for each in sums[1:])
    return [
        square - mean**2,
        cube - 3 * mean * square + 2 * mean**3,
        fourth - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4,
    ]
