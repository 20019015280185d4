"""PNG maps: a perceptual colour scale, a coastline and no borders. They never touch pyplot's global state."""

from __future__ import annotations

import textwrap
import threading
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import east_asian_width

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import PcolorImage
from PIL import Image, PngImagePlugin

from tmgrid.output.geotiff import node_spacing
from tmgrid.output.map_frame import frame_map, map_shape, plain_text
from tmgrid.sources.terrain.cells import cell_edges
from tmgrid.storage.files import atomic_path

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.text import Text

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


class _Nodes(NamedTuple):
    lat: tuple[float, ...]
    lon: tuple[float, ...]
    step: float


class _Sheet:
    """A figure for one grid and credit, which can show one field after another."""

    def __init__(self, grid: _Nodes, credit: str) -> None:
        lat_edges, lon_edges = self.edges = cell_edges(np.array(grid.lat), np.array(grid.lon), grid.step)
        bounds = (float(lon_edges[0]), float(lon_edges[-1]), float(lat_edges[0]), float(lat_edges[-1]))
        shape = map_shape(*bounds)
        width = min(_MAP_WIDTH, _MAP_HEIGHT / shape)
        self.room = max(width * shape, 2.4)  # for the colour bar's label
        credits = textwrap.wrap(credit, 140)
        left, bottom = _LEFT + (_MAP_WIDTH - width) / 2, 0.4 + _CREDIT_LINE * len(credits)
        height = bottom + self.room + _TOP
        self.figure = Figure((_WIDTH, height), DPI)
        self.canvas = FigureCanvasAgg(self.figure)
        self.backdrop: object = None

        def add_axes(left: float, width: float) -> Axes:
            return self.figure.add_axes((left / _WIDTH, bottom / height, width / _WIDTH, self.room / height))

        def add_line(up: float, colour: str) -> Text:
            return self.figure.text(_LEFT / _WIDTH, up / height, "", color=colour)

        self.axes = add_axes(left, width)
        self.cells = PcolorImage(self.axes, extent=bounds)
        self.axes.add_image(self.cells)
        frame_map(self.axes, *bounds)
        self.bar = self.figure.colorbar(ScalarMappable(Normalize(0, 1)), add_axes(left + width + 0.16, 0.14))
        self.bar.ax.tick_params(labelsize=8, length=3, width=0.6)
        self.title, self.subtitle = add_line(height - 0.28, "black"), add_line(height - 0.49, "0.3")
        for number, line in enumerate(reversed(credits)):
            _fit(add_line(0.09 + _CREDIT_LINE * number, "0.35"), line, 5.5)

    def show(self, field: xr.DataArray, title: str, subtitle: str) -> None:
        values, units = field.transpose("lat", "lon").values, str(field.attrs.get("units", ""))
        scale = _colour_scale(values, units)
        self.cells.set_data(*self.edges[::-1], scale.to_rgba(np.ma.masked_invalid(values), bytes=True))
        self.bar.update_normal(scale)
        self.bar.ax.ticklabel_format(axis="y", useOffset=False)
        name = str(field.attrs.get("long_name", field.name or ""))
        label = name[:1].upper() + name[1:] + (f" ({_UNIT_LABELS.get(units, units)})" if units else "")
        _fit(self.bar.ax.yaxis.label, label, 9, self.room + 0.4)
        _fit(self.title, title, 12)
        _fit(self.subtitle, subtitle, 9)

    def picture(self) -> Image.Image:
        """Draws what never changes only once, since ticks and text are most of a map's cost."""
        changing = [self.cells, *self.axes.patches, *self.axes.spines.values(), self.bar.ax, self.title, self.subtitle]
        if self.backdrop is None:
            for artist in changing:
                artist.set_visible(False)
            self.canvas.draw()
            self.backdrop = self.canvas.copy_from_bbox(self.figure.bbox)
        self.canvas.restore_region(self.backdrop)
        for artist in changing:
            artist.set_visible(True)
            self.figure.draw_artist(artist)
        return Image.fromarray(np.asarray(self.canvas.buffer_rgba())).convert("RGB")


_kept_sheet = lru_cache(maxsize=2)(_Sheet)


def _nodes(field: xr.DataArray) -> _Nodes:
    return _Nodes(tuple(field.lat.values), tuple(field.lon.values), node_spacing(field))


def save_map(
    field: xr.DataArray, path: Path, *, title: str, subtitle: str = "", credit: str = "", scratch: Path | None = None
) -> None:
    """A PNG of a field on ascending `lat` and `lon`, labelled from its `units` and `long_name`. Missing is grey.

    Its metadata keep the text. The same field gives the same bytes.
    """
    with _DRAWING:
        sheet = _kept_sheet(_nodes(field), credit)
        sheet.show(field, title, subtitle)
        picture = sheet.picture()
    notes = PngImagePlugin.PngInfo()
    for key, text in {"Title": title, "Description": subtitle, "Source": credit}.items():
        notes.add_text(key, text)
    with atomic_path(path, scratch) as partial:
        picture.save(partial, "PNG", compress_level=1, dpi=(DPI, DPI), pnginfo=notes)
