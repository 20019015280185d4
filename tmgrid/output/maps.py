"""PNG maps: a perceptual colour scale, a coastline and no borders. They never touch pyplot's global state."""

from __future__ import annotations

import textwrap
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import PcolorImage
from PIL import Image, PngImagePlugin

from tmgrid.output.geotiff import node_spacing
from tmgrid.output.map_frame import frame_map, map_axes, map_shape, plain_text
from tmgrid.sources.terrain.cells import cell_edges
from tmgrid.storage.files import atomic_path

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["map_axes", "map_figure", "save_map"]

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


def _write(figure: Figure, up: float, text: str, size: float, **style: str) -> None:
    """One line, made smaller if it would run off the page."""
    size = min(size, 115 * (_WIDTH - _LEFT) / max(len(text), 1))
    figure.text(_LEFT / _WIDTH, up / figure.get_figheight(), size=size, **plain_text(text), **style)


def map_figure(field: xr.DataArray, *, title: str, subtitle: str = "", credit: str = "") -> Figure:
    """A map of a field on ascending `lat` and `lon`, labelled from its `units` and `long_name`. Missing is grey."""
    values = field.transpose("lat", "lon").values
    lat_edges, lon_edges = cell_edges(field.lat.values, field.lon.values, node_spacing(field))
    bounds = (float(lon_edges[0]), float(lon_edges[-1]), float(lat_edges[0]), float(lat_edges[-1]))
    shape = map_shape(*bounds)
    width = min(_MAP_WIDTH, _MAP_HEIGHT / shape)
    room = max(width * shape, 2.4)  # for the colour bar's label
    credits = textwrap.wrap(credit, 140)
    bottom = 0.4 + _CREDIT_LINE * len(credits)
    height = bottom + room + _TOP
    figure = Figure((_WIDTH, height), DPI)
    FigureCanvasAgg(figure)
    left = _LEFT + (_MAP_WIDTH - width) / 2

    axes = figure.add_axes((left / _WIDTH, bottom / height, width / _WIDTH, room / height))
    units = str(field.attrs.get("units", ""))
    scale = _colour_scale(values, units)
    cells = PcolorImage(axes, lon_edges, lat_edges, scale.to_rgba(np.ma.masked_invalid(values), bytes=True))
    axes.add_image(cells)
    frame_map(axes, *bounds)

    bar_axes = figure.add_axes(((left + width + 0.12) / _WIDTH, bottom / height, 0.14 / _WIDTH, room / height))
    bar = figure.colorbar(scale, bar_axes)
    bar_axes.ticklabel_format(axis="y", useOffset=False)
    bar_axes.tick_params(labelsize=8, length=3, width=0.6)
    name = str(field.attrs.get("long_name", field.name or ""))
    label = plain_text(name[:1].upper() + name[1:] + (f" ({_UNIT_LABELS.get(units, units)})" if units else ""))
    bar.set_label(label.pop("s"), size=min(9, 125 * room / (len(name) + 6)), **label)

    _write(figure, height - 0.28, title, 12)
    _write(figure, height - 0.49, subtitle, 9, color="0.3")
    for number, line in enumerate(reversed(credits)):
        _write(figure, 0.09 + _CREDIT_LINE * number, line, 5.5, color="0.35")
    return figure


def save_map(
    field: xr.DataArray, path: Path, *, title: str, subtitle: str = "", credit: str = "", scratch: Path | None = None
) -> None:
    """Writes `map_figure` as a PNG, whose metadata keep the text. The same field gives the same bytes."""
    with _DRAWING:
        canvas = FigureCanvasAgg(map_figure(field, title=title, subtitle=subtitle, credit=credit))
        canvas.draw()
    notes = PngImagePlugin.PngInfo()
    for key, text in {"Title": title, "Description": subtitle, "Source": credit}.items():
        notes.add_text(key, text)
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    with atomic_path(path, scratch) as partial:
        picture.save(partial, "PNG", compress_level=2, dpi=(DPI, DPI), pnginfo=notes)
