"""Axes of latitude and longitude with a coastline, and text that any font set can draw."""

import logging
import math
from functools import cache, lru_cache
from typing import Any

import numpy as np
from contourpy import LineType, contour_generator
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, MultipleLocator

from tmgrid.sources.terrain import bundled

log = logging.getLogger(__name__)
_FONT = "DejaVu Sans"  # comes with Matplotlib


@cache
def _font_with(character: str) -> str | None:
    """A family that has the character, if one is installed."""
    fonts = [font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400]
    for font in sorted(fonts, key=lambda font: (font.name != _FONT, "Sans" not in font.name, font.name)):
        try:
            if "Last Resort" not in font.name and font_manager.get_font(font.fname).get_char_index(ord(character)):
                return font.name
        except (OSError, RuntimeError):  # Matplotlib's list of fonts outlives them
            continue
    log.debug("no installed font has %r, so maps leave it out", character)
    return None


def plain_text(text: str) -> dict:
    """Arguments that make Matplotlib draw text as typed: no TeX, and fonts for its script rather than empty boxes."""
    text = " ".join(text.split())
    fonts = {character: _FONT if " " <= character <= "~" else _font_with(character) for character in text}
    drawn = "".join(character for character in text if fonts[character])
    families = list(dict.fromkeys([_FONT, *filter(None, fonts.values())]))
    return {"s": drawn if drawn == text else drawn.strip(" :,_-"), "family": families, "parse_math": False}


@lru_cache(maxsize=8)
def coastline(west: float, east: float, south: float, north: float) -> Path | None:
    """From the land mask, at about the size of a map's pixels."""
    step = bundled.PIXEL * max(1, round(max(east - west, north - south) / bundled.PIXEL / 1200))
    lat, lon = (
        (np.arange(math.floor(low / step) - 3, math.ceil(high / step) + 3) + 0.5) * step
        for low, high in ((south, north), (west, east))
    )
    lat = lat[np.abs(lat) < 90]
    land = np.pad(bundled.land_fraction(lat, lon, step), 1, "edge")
    land = (land[:-2] + 5 * land[1:-1] + land[2:]) / 7  # rounds off the pixels' corners
    land = (land[:, :-2] + 5 * land[:, 1:-1] + land[:, 2:]) / 7
    lines: Any = contour_generator(lon, lat, land, line_type=LineType.ChunkCombinedCode).lines(0.5)
    (points,), (codes,) = lines
    return None if points is None else Path(points, codes)


def _degrees(value: float, letters: str) -> str:
    value = round((value + 180) % 360 - 180, 6)
    number = np.format_float_positional(abs(value), trim="-")
    return f"{number}°{'' if abs(value) in (0, 180) else letters[int(value > 0)]}"


def _ticks(span: float, most: int) -> Locator:
    if span / most > 10:
        return MultipleLocator(next((step for step in (15, 20, 30, 60) if span / step <= most), 90))
    return MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=1)


def map_shape(west: float, east: float, south: float, north: float) -> float:
    """Height over width: true at the middle latitude, but never so thin that a strip of nodes cannot be read."""
    stretch = 1 / max(math.cos(math.radians((south + north) / 2)), 0.3)
    return min(max(stretch * (north - south) / (east - west), 0.12), 6)


def frame_map(axes: Axes, west: float, east: float, south: float, north: float) -> None:
    """Makes any axes a map. Longitudes ascend without a jump, so `east` may exceed 180."""
    shape = map_shape(west, east, south, north)
    axes.set(xlim=(west, east), ylim=(south, north), box_aspect=shape)
    axes.xaxis.set_major_locator(_ticks(east - west, max(1, round(7.5 / max(shape, 1) + 0.3))))
    axes.yaxis.set_major_locator(_ticks(north - south, min(7, max(2, round(14 * shape)))))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _degrees(value, "WE")))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _degrees(value, "SN")))
    axes.tick_params(labelsize=8, length=3, width=0.6)
    if (coast := coastline(west, east, south, north)) is not None:
        # The pale line under the dark one shows on dark colours.
        for colour, width in (("#ffffff70", 1.1), ("#111111", 0.45)):
            axes.add_artist(PathPatch(coast, fill=False, color=colour, linewidth=width, joinstyle="round", zorder=2))
