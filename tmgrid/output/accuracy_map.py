"""The map of a month's accuracy, with what it rests on: the stations, the interval and the unfamiliar places."""

import textwrap
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from tmgrid.core.origin import Status
from tmgrid.output.colour_scales import FIXED_LIMITS, palette
from tmgrid.output.figure_files import DRAWING, save_figure
from tmgrid.output.fonts import plain_text
from tmgrid.output.map_frame import HATCH, frame_map, hatch_cells, map_shape
from tmgrid.output.maps import credit_line
from tmgrid.physics.sphere import near_longitude
from tmgrid.sources.terrain.cells import cell_edges

_WIDTH = 10.0  # inches
_SEA = "#e6edf2"


def _colours(name: str) -> dict[str, object]:
    low, high = FIXED_LIMITS[name]
    return {"cmap": palette(name), "vmin": low, "vmax": high}


def _panel(axes: Axes, values: np.ndarray, edges: tuple[np.ndarray, ...], label: str, **colours: object) -> None:
    lat, lon = edges
    cells = axes.pcolorfast(lon, lat, np.ma.masked_invalid(values), **colours)  # type: ignore[arg-type]
    frame_map(axes, lon[0], lon[-1], lat[0], lat[-1])
    axes.set_facecolor(_SEA)
    bar = axes.figure.colorbar(
        cells, axes.inset_axes((1.025, 0, 0.03, 1)), extend="max" if "vmax" in colours else "neither"
    )
    bar.ax.tick_params(labelsize=8, length=3, width=0.6)
    axes.set_title(label, size=9, loc="left")


def accuracy_figure(month: xr.Dataset, stations: np.ndarray) -> Figure:
    """`month` is one step of the product, and `stations` the latitudes and longitudes that trained its model."""
    edges = cell_edges(month["lat"].values, month["lon"].values, month.attrs["resolution"])
    lat, lon = edges
    credit = textwrap.wrap(credit_line(month.attrs["attribution"]), 215)
    map_height = min(max(5.7 * map_shape(lon[0], lon[-1], lat[0], lat[-1]), 3), 7)
    bottom = 0.8 + 0.115 * len(credit)
    height = bottom + map_height + 0.9
    figure = Figure((_WIDTH, height), 170)

    def place(left: float, up: float, across: float, tall: float) -> Axes:
        return figure.add_axes((left / _WIDTH, up / height, across / _WIDTH, tall / height))

    def write(up: float, text: str, size: float, colour: str) -> None:
        figure.text(0.6 / _WIDTH, up / height, size=size, color=colour, **plain_text(text))

    small = (map_height - 0.4) / 2
    main = place(0.6, bottom, 5.7, map_height)
    upper, lower = place(7.05, bottom + small + 0.4, 2.3, small), place(7.05, bottom, 2.3, small)
    _panel(main, month["ztd_rms"].values, edges, "Estimated RMS error (mm)", **_colours("ztd_rms"))
    _panel(upper, month["ztd_rms_high"].values, edges, "Top of the 90 % interval (mm)", **_colours("ztd_rms_high"))
    _panel(lower, month["station_distance"].values, edges, "Nearest training station (km)", cmap="magma_r", vmin=0)
    for axes in (upper, lower):
        axes.tick_params(labelleft=False, labelbottom=False, length=0)
    for axes in (main, upper):
        hatch_cells(axes, month["unfamiliar"].values == 1, edges)
    dot = {"marker": "o", "linestyle": "", "markersize": 3, "color": "black", "mfc": "white", "mew": 0.6}
    main.add_line(Line2D(near_longitude(stations[:, 1], lon.mean()), stations[:, 0], zorder=3, **dot))  # type: ignore[arg-type]
    keys = {
        "Training station": Line2D([], [], **dot),  # type: ignore[arg-type]
        "Unlike the training data, or too far from them: untested": Patch(fc="0.9", ec="0.35", lw=0.4, hatch=HATCH),
        "Sea": Patch(fc=_SEA, ec="0.35", lw=0.4),
    }
    corner = 0.5 / _WIDTH, (bottom - 0.6) / height
    figure.legend(keys.values(), keys.keys(), loc=corner, ncols=3, frameon=False, fontsize=8)

    write(height - 0.3, month.attrs["title"], 12, "black")
    write(height - 0.52, _subtitle(month), 9, "0.3")
    for number, line in enumerate(reversed(credit)):
        write(0.09 + 0.115 * number, line, 5.5, "0.35")
    return figure


def _subtitle(month: xr.Dataset) -> str:
    start, end = month["time_bounds"].values.astype("M8[D]")
    is_month = start == start.astype("M8[M]") and end == start.astype("M8[M]") + 1
    notes = [
        str(start)[:7] if is_month else f"{start} to {end - 1}",
        f"{month.attrs['resolution']:g}° grid, at the height of the surface",
        f"model {month.attrs['accuracy_model']}",
    ]
    if month["status"].item() == Status.PRELIMINARY:
        notes.append("preliminary")
    return "; ".join(notes)


def save_accuracy_map(month: xr.Dataset, stations: np.ndarray, path: Path, scratch: Path | None = None) -> None:
    notes = {"Title": month.attrs["title"], "Description": _subtitle(month), "Source": month.attrs["attribution"]}
    with DRAWING:
        save_figure(accuracy_figure(month, stations), path, notes, scratch)
