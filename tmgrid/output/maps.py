"""PNG maps: a perceptual colour scale, a coastline and no borders. They never touch pyplot's global state."""

import textwrap
import threading
from pathlib import Path
from unicodedata import east_asian_width

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.text import Text

from tmgrid.output.geotiff import node_spacing
from tmgrid.output.map_frame import frame_map, map_shape, plain_text
from tmgrid.sources.terrain.cells import cell_edges
from tmgrid.storage.files import atomic_path

DPI = 200
# In inches. A fixed layout needs one pass of drawing, where a fitted one needs two.
_WIDTH, _MAP_WIDTH, _MAP_HEIGHT, _LEFT, _TOP, _CREDIT_LINE = 7.2, 5.45, 5.2, 0.75, 0.62, 0.115
_COLOURS = {"K": "magma", "kg m-2": "viridis_r"}
_UNIT_LABELS = {"kg m-2": "mm"}
_DRAWING = threading.Lock()  # Matplotlib is not thread-safe


def _colour_scale(values: np.ndarray, units: str) -> ScalarMappable:
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0, 1)
    margin = 0 if high > low else abs(high) * 0.01 or 1
    colours = colormaps[_COLOURS.get(units, "viridis")].with_extremes(bad="0.85")
    return ScalarMappable(Normalize(low - margin, high + margin), colours)


def _fit(artist: Text, text: str, size: float, inches: float = _WIDTH - _LEFT) -> None:
    """Sets one line of text, smaller if it would not fit."""
    style = plain_text(text)
    letters = sum(2 if east_asian_width(character) == "W" else 1 for character in text)
    artist.set(text=style.pop("s"), size=min(size, 120 * inches / max(letters, 1)), **style)


def map_figure(field: xr.DataArray, title: str, subtitle: str = "", credit: str = "") -> Figure:
    lat_edges, lon_edges = cell_edges(field["lat"].values, field["lon"].values, node_spacing(field))
    bounds = (float(lon_edges[0]), float(lon_edges[-1]), float(lat_edges[0]), float(lat_edges[-1]))
    shape = map_shape(*bounds)
    width = min(_MAP_WIDTH, _MAP_HEIGHT / shape)
    room = max(width * shape, 2.4)  # for the colour bar's label
    credits = textwrap.wrap(credit, 140)
    left, bottom = _LEFT + (_MAP_WIDTH - width) / 2, 0.4 + _CREDIT_LINE * len(credits)
    height = bottom + room + _TOP
    figure = Figure((_WIDTH, height), DPI)

    def add_axes(left: float, width: float) -> Axes:
        return figure.add_axes((left / _WIDTH, bottom / height, width / _WIDTH, room / height))

    def add_line(up: float, colour: str) -> Text:
        return figure.text(_LEFT / _WIDTH, up / height, "", color=colour)

    values, units = field.transpose("lat", "lon").values, str(field.attrs.get("units", ""))
    scale = _colour_scale(values, units)
    axes = add_axes(left, width)
    axes.pcolorfast(lon_edges, lat_edges, scale.to_rgba(np.ma.masked_invalid(values), bytes=True))
    frame_map(axes, *bounds)
    bar = figure.colorbar(scale, add_axes(left + width + 0.16, 0.14))
    bar.ax.tick_params(labelsize=8, length=3, width=0.6)
    bar.ax.ticklabel_format(axis="y", useOffset=False)
    name = str(field.attrs.get("long_name", field.name or ""))
    label = name[:1].upper() + name[1:] + (f" ({_UNIT_LABELS.get(units, units)})" if units else "")
    _fit(bar.ax.yaxis.label, label, 9, room + 0.4)
    _fit(add_line(height - 0.28, "black"), title, 12)
    _fit(add_line(height - 0.49, "0.3"), subtitle, 9)
    for number, line in enumerate(reversed(credits)):
        _fit(add_line(0.09 + _CREDIT_LINE * number, "0.35"), line, 5.5)
    return figure


def save_map(
    field: xr.DataArray, path: Path, *, title: str, subtitle: str = "", credit: str = "", scratch: Path | None = None
) -> None:
    """A PNG of a field on ascending `lat` and `lon`, labelled from its `units` and `long_name`. Missing is grey.

    Its metadata keep the text. The same field gives the same bytes.
    """
    notes = {"Title": title, "Description": subtitle, "Source": credit, "Software": None}
    with _DRAWING, atomic_path(path, scratch) as partial:
        figure = map_figure(field, title, subtitle, credit)
        figure.savefig(partial, format="png", metadata=notes, pil_kwargs={"compress_level": 1})
