"""Area-weighted means between rectilinear grids. Cells are given by their ascending edges, in degrees."""

import numpy as np
from scipy import sparse


def cell_edges(lat: np.ndarray, lon: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """The edges of the cells around evenly spaced nodes."""
    lat_edges, lon_edges = (np.append(nodes - step / 2, nodes[-1] + step / 2) for nodes in (lat, lon))
    return lat_edges.clip(-90, 90), lon_edges


def sine(lat: np.ndarray) -> np.ndarray:
    """Area on a sphere is linear in this."""
    return np.sin(np.radians(np.clip(lat, -90, 90)))


def _shares(low: np.ndarray, high: np.ndarray, pixels: np.ndarray) -> sparse.csr_array:
    """The share of each interval that each pixel covers."""
    first = (np.searchsorted(pixels, low, "right") - 1).clip(0)
    counts = (np.searchsorted(pixels, high).clip(max=len(pixels) - 1) - first).clip(0)
    starts = np.append(0, np.cumsum(counts))
    interval = np.repeat(np.arange(len(low)), counts)
    pixel = np.arange(starts[-1]) + (first - starts[:-1])[interval]
    overlap = np.minimum(high[interval], pixels[pixel + 1]) - np.maximum(low[interval], pixels[pixel])
    share = (overlap / (high - low)[interval]).astype(np.float32)
    return sparse.csr_array((share, pixel, starts), shape=(len(low), len(pixels) - 1))


def _at_least(edges: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    margin = (width - np.diff(edges)).clip(0) / 2
    return edges[:-1] - margin, edges[1:] + margin


def row_shares(edges: np.ndarray, pixels: np.ndarray, width: float = 0) -> sparse.csr_array:
    """The share of each row of cells in each row of pixels. Cells narrower than `width` are widened to it."""
    low, high = _at_least(edges, width)
    return _shares(sine(low), sine(high), sine(pixels))


def column_shares(edges: np.ndarray, pixels: np.ndarray, width: float = 0) -> sparse.csr_array:
    """As `row_shares`, in any longitude convention. A meridian that the pixels repeat counts once."""
    low, high = _at_least(edges, width)
    pixels = pixels.clip(max=pixels[0] + 360)
    turns = np.floor((low - pixels[0]) / 360) * 360
    return _shares(low - turns, high - turns, pixels) + _shares(low - turns - 360, high - turns - 360, pixels)


def weigh(rows: sparse.sparray, values: np.ndarray, columns: sparse.sparray) -> np.ndarray:
    return (columns @ (rows @ values).T).T
