"""How the ground's height is spread within each cell of a grid."""

import numpy as np

from tmgrid.sources.terrain import bundled
from tmgrid.sources.terrain.cells import cell_edges, column_shares, row_shares, weigh


def relief_moments(lat: np.ndarray, lon: np.ndarray, step: float) -> list[np.ndarray]:
    """The second, third and fourth central moments of the bundled terrain, unless the cells are too small for it."""
    if step < 2 * bundled.PIXEL:
        return []
    lat_edges, lon_edges = cell_edges(lat, lon, step)
    by_row, by_column = row_shares(lat_edges, bundled.edges()[0]), column_shares(lon_edges, bundled.edges()[1])
    rows, columns = np.unique(by_row.indices), np.unique(by_column.indices)
    ground = bundled.heights()[np.ix_(rows, columns)].astype(float)
    power, sums = np.ones_like(ground), []
    for _ in range(5):
        sums.append(weigh(by_row[:, rows], power, by_column[:, columns]))
        power *= ground
    mean, square, cube, fourth = (each / sums[0] for each in sums[1:])
    return [
        square - mean**2,
        cube - 3 * mean * square + 2 * mean**3,
        fourth - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4,
    ]
