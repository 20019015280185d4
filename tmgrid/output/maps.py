"""A field on a map, with its colour bar, titles and credit. pyplot's global state is never touched."""

import textwrap
from typing import Any, Literal
from unicodedata import east_asian_width

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.patheffects import withStroke

from tmgrid.output.colour_scales import palette, round_limits
from tmgrid.output.fonts import plain_text
from tmgrid.output.map_frame import Bounds, Overlay, draw_line, frame_map, hatch_cells, map_shape
from tmgrid.physics.sphere import near_longitude
from tmgrid.sources.terrain.cells import cell_edges

DPI = 200
# In inches. A fixed layout needs one pass of drawing, where a fitted one needs two.
_WIDTH, _MAP_WIDTH, _MAP_HEIGHT, _LEFT, _CREDIT_LINE = 7.2, 5.45, 5.2, 0.75, 0.115
_UNIT_LABELS = {"kg m-2": " (mm)", "K km-1": " (K/km)", "1": "", "": ""}
_MISSING = "0.85"
_MOST_NAMED = 30  # stations; more names would hide the map


def _edges(field: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    return cell_edges(field["lat"].values, field["lon"].values, field.attrs["step"])


def grid_bounds(field: xr.DataArray) -> Bounds:
    lat, lon = _edges(field)
    return Bounds(float(lon[0]), float(lon[-1]), float(lat[0]), float(lat[-1]))


def visible(field: xr.DataArray, overlay: Overlay | None) -> np.ndarray:
    """Which nodes (lat, lon) have a cell that the map shows, at least in part."""
    if overlay is None or overlay.shows is None:
        return np.ones((field.sizes["lat"], field.sizes["lon"]), bool)
    return overlay.shows(*_edges(field))


def credit_line(attribution: str) -> str:
    """The sources, which a product lists line by line, as sentences."""
    return " ".join(f"{line.rstrip('.')}." for line in attribution.splitlines())


def _fitted(text: str, size: float, inches: float = _WIDTH - _LEFT) -> dict[str, Any]:
    """Arguments for one line of text, smaller if it would not fit."""
    letters = sum(2 if east_asian_width(character) == "W" else 1 for character in text)
    return plain_text(text) | {"size": min(size, 120 * inches / max(letters, 1))}


def _page(bounds: Bounds, title: str, subtitle: str, credit: str) -> tuple[Figure, Axes, Axes]:
    """A figure with its text, and axes for the map and the colour bar."""
    shape = map_shape(*bounds)
    width = min(_MAP_WIDTH, _MAP_HEIGHT / shape)
    tall = max(width * shape, 2.4)  # room for the colour bar's label
    credits = textwrap.wrap(credit, 140)
    left, bottom = _LEFT + (_MAP_WIDTH - width) / 2, 0.4 + _CREDIT_LINE * len(credits)
    height = bottom + tall + (0.62 if title else 0.36)
    figure = Figure((_WIDTH, height), DPI)

    def write(up: float, text: str, size: float, colour: str) -> None:
        figure.text(_LEFT / _WIDTH, up / height, color=colour, **_fitted(text, size))

    def add_axes(left: float, width: float) -> Axes:
        return figure.add_axes((left / _WIDTH, bottom / height, width / _WIDTH, tall / height))

    write(bottom + tall + 0.34, title, 12, "black")
    write(bottom + tall + 0.13, subtitle, 9, "0.3")
    for number, line in enumerate(reversed(credits)):
        write(0.09 + _CREDIT_LINE * number, line, 5.5, "0.35")
    return figure, add_axes(left, width), add_axes(left + width + 0.16, 0.14)


def _overflow(values: np.ndarray, low: float, high: float) -> Literal["neither", "min", "max", "both"]:
    if (values < low).any():
        return "both" if (values > high).any() else "min"
    return "max" if (values > high).any() else "neither"


def _add_bar(figure: Figure, axes: Axes, scale: ScalarMappable, field: xr.DataArray, extend: str) -> None:
    bar = figure.colorbar(scale, axes, extend=extend, extendfrac=0.03)
    axes.tick_params(labelsize=8, length=3, width=0.6)
    axes.ticklabel_format(axis="y", useOffset=False)
    name, units = str(field.attrs.get("long_name", field.name or "")), str(field.attrs.get("units", ""))
    label = name[:1].upper() + name[1:] + _UNIT_LABELS.get(units, f" ({units})")
    style = _fitted(label, 9, axes.get_position(original=True).height * figure.get_figheight() + 0.4)
    bar.set_label(style.pop("s"), **style)


def _mark_stations(axes: Axes, stations: pd.DataFrame, bounds: Bounds) -> None:
    stations = stations.assign(lon=near_longitude(stations["lon"].to_numpy(float), (bounds.west + bounds.east) / 2))
    shown = stations[stations["lon"].between(*bounds[:2]) & stations["lat"].between(*bounds[2:])]
    is_named = "station" in shown and len(shown) <= _MOST_NAMED
    axes.plot(shown["lon"], shown["lat"], "^", ms=5.5 if is_named else 3.5, mfc="white", mec="black", mew=0.6, zorder=4)
    halo = [withStroke(linewidth=1.6, foreground="white")]
    for name, lon, lat in shown[["station", "lon", "lat"]].to_numpy() if is_named else ():
        side = -1 if lon > bounds.east - 0.15 * (bounds.east - bounds.west) else 1  # to stay inside the frame
        style = plain_text(str(name))
        style.update(size=7, ha="left" if side == 1 else "right", path_effects=halo)
        axes.annotate(style.pop("s"), (lon, lat), (4 * side, 2), textcoords="offset points", zorder=5, **style)


def _add_overlay(axes: Axes, overlay: Overlay, clipped: list[Artist | None]) -> None:
    draw_line(axes, overlay.lines, 0.4 if overlay.area else 0.7)
    axes.plot(*overlay.points.T, "o", ms=2.5, mfc="black", mec="white", mew=0.4, zorder=3)
    if overlay.area is None:
        return
    for artist in filter(None, clipped):
        artist.set_clip_path(overlay.area, axes.transData)
        artist.set_zorder(1.2)
    axes.set_axisbelow(True)
    axes.grid(color="0.88", linewidth=0.4)
    axes.add_artist(PathPatch(overlay.area, facecolor=_MISSING, linewidth=0, zorder=1))  # shows beyond the grid
    axes.add_artist(PathPatch(overlay.area, fill=False, linewidth=0.8, joinstyle="round", zorder=2.5))


def map_figure(
    field: xr.DataArray,
    *,
    title: str,
    subtitle: str = "",
    credit: str = "",
    limits: tuple[float, float] | None = None,
    overlay: Overlay | None = None,
    stations: pd.DataFrame | None = None,
    hatched: np.ndarray | None = None,
) -> Figure:
    """A field on ascending `lat` and `lon`, `step` degrees apart, labelled from its `units` and `long_name`.

    Its name chooses the palette, and missing values are grey. Without `limits`, the scale fits what is shown.
    """
    values = field.transpose("lat", "lon").values.astype(float)
    shown = values[visible(field, overlay)]
    limits = limits or round_limits(shown)
    colours = palette(str(field.name)).with_extremes(bad=_MISSING)
    bounds = overlay.zoom if overlay and overlay.zoom else grid_bounds(field)
    figure, axes, bar_axes = _page(bounds, title, subtitle, credit)

    lat_edges, lon_edges = _edges(field)
    cells = axes.pcolorfast(lon_edges, lat_edges, np.ma.masked_invalid(values), cmap=colours, norm=Normalize(*limits))
    hatching = None if hatched is None else hatch_cells(axes, hatched, (lat_edges, lon_edges))
    # Beside a user's own outline, our coarse coast would only be a second and worse one.
    frame_map(axes, *bounds, coast=not (overlay and overlay.area))
    if overlay:
        _add_overlay(axes, overlay, [cells, hatching])
    if stations is not None:
        _mark_stations(axes, stations, bounds)
    _add_bar(figure, bar_axes, cells, field, _overflow(shown, *limits))
    return figure
