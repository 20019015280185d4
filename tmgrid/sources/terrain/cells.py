"""Area-weighted means between rectilinear grids. Cells are given by their ascending edges, in degrees.

Along each axis, a sparse matrix (cell, pixel) holds the share of each cell that each pixel covers.
"""

import numpy as np
from scipy.sparse import csr_array


def cell_edges(lat: np.ndarray, lon: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """The edges of the cells around evenly spaced nodes."""
    lat_edges, lon_edges = (np.append(nodes - step / 2, nodes[-1] + step / 2) for nodes in (lat, lon))
    return lat_edges.clip(-90, 90), lon_edges


def centres(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2


def _sine(lat: np.ndarray) -> np.ndarray:
    """Area on a sphere is linear in this."""
    return np.sin(np.radians(np.clip(lat, -90, 90)))


def _shares(low: np.ndarray, high: np.ndarray, pixels: np.ndarray) -> csr_array:
    """Of intervals (cell, copy): a cell may lie in several places, which add up."""
    (cell_count, copies), low, high = low.shape, low.ravel(), high.ravel()
    first = (np.searchsorted(pixels, low, "right") - 1).clip(0)
    counts = (np.searchsorted(pixels, high).clip(max=len(pixels) - 1) - first).clip(0)
    interval = np.repeat(np.arange(len(low)), counts)
    pixel = np.arange(len(interval)) + (first + counts - np.cumsum(counts))[interval]
    overlap = np.minimum(high[interval], pixels[pixel + 1]) - np.maximum(low[interval], pixels[pixel])
    share = (overlap / (high - low)[interval]).astype(np.float32)
    return csr_array((share, (interval // copies, pixel)), shape=(cell_count, len(pixels) - 1))


def _at_least(edges: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    margin = (width - np.diff(edges)).clip(0) / 2
    return (edges[:-1] - margin)[:, None], (edges[1:] + margin)[:, None]


def row_shares(edges: np.ndarray, pixels: np.ndarray, width: float = 0) -> csr_array:
    """The share of each row of cells in each row of pixels. Cells narrower than `width` are widened to it."""
    low, high = _at_least(edges, width)
    return _shares(_sine(low), _sine(high), _sine(pixels))


def column_shares(edges: np.ndarray, pixels: np.ndarray, width: float = 0) -> csr_array:
    """As `row_shares`, in any longitude convention. A meridian that the pixels repeat counts once."""
    low, high = _at_least(edges, width)
    turns = (np.floor((low - pixels[0]) / 360) + np.arange(2)) * 360
    return _shares(low - turns, high - turns, pixels.clip(max=pixels[0] + 360))


def cells_reached(shares: csr_array) -> tuple[np.ndarray, csr_array]:
    """The cells that have a share in any pixel, and just their shares."""
    cells = np.flatnonzero(np.diff(shares.indptr))
    return cells, shares[cells]


def weigh(rows: csr_array, values: np.ndarray, columns: csr_array) -> np.ndarray:
    return rows @ values @ columns.T
