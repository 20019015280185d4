"""The figures of a report on Tm models. A model keeps its colour throughout, by its column's position."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from tmgrid.output.map_frame import frame_map, map_shape
from tmgrid.train.report import new_figure

_COLOURS = ["#7f7f7f", "#e69f00", "#0072b2", "#009e73", "#cc79a7"]
_COLOURS += ["#56b4e9", "#8c564b", "#6a3d9a", "#d7191c", "#bcbd22"]
_MARKERS = "osD^v<>PX*h"


def _style(number: int) -> dict:
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def _tidy(axes: Axes, **labels: str) -> None:
    axes.set(**labels)
    axes.grid(color="0.9")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def _legend(figure: Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)


def correlations(inputs: Mapping[str, pd.Series], tm: pd.Series) -> Figure:
    """Tm against each input, with Pearson's r over all rows."""
    columns = min(len(inputs), 3)
    lines = -(-len(inputs) // columns)
    figure, some = new_figure(9, 2.5 * lines), np.s_[:: len(tm) // 4000 + 1]
    for number, (label, values) in enumerate(inputs.items()):
        axes = figure.add_subplot(lines, columns, number + 1)
        axes.plot(values.to_numpy()[some], tm.to_numpy()[some], ".", color="#0072b2", markersize=2.5, alpha=0.4)
        r = f"r = {values.corr(tm):z.2f}" if values.nunique() > 1 and tm.nunique() > 1 else "constant"
        _tidy(axes, title=r, xlabel=label, ylabel="" if number % columns else "Tm (K)")
        axes.ticklabel_format(useOffset=False)
        axes.locator_params(nbins=5)
    return figure


def profiles(bias: pd.DataFrame, rmse: pd.DataFrame, label: str, *, joined: bool = True) -> Figure:
    """Bias and RMSE (class, model) against the classes' values, as lines or else as points."""
    figure = new_figure(9, 3.2)
    left, right = figure.subplots(1, 2)
    size = 4 if len(bias) < 100 else 1.5
    for axes, table, name in ((left, bias, "Bias (K)"), (right, rmse, "RMSE (K)")):
        for number, (model, values) in enumerate(table.items()):
            axes.plot(values.index, values, label=model, markersize=size, linewidth=1.3 * joined, **_style(number))
        _tidy(axes, xlabel=label, ylabel=name)
        if table.index.dtype.kind == "i":
            axes.xaxis.set_major_locator(ticker.MaxNLocator(12, integer=True, min_n_ticks=1))
    left.axhline(0, color="0.3", linewidth=0.8)
    right.set_ylim(bottom=0)
    _legend(figure, right)
    return figure


def _date_axis(axes: Axes) -> None:
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, show_offset=False))


def daily_errors(bias: pd.DataFrame, rmse: pd.DataFrame) -> Figure:
    """Bias and RMSE (day, model), one above the other."""
    figure = new_figure(9, 4.4)
    panels = figure.subplots(2, sharex=True)
    for axes, table, name in zip(panels, (bias, rmse), ("Bias (K)", "RMSE (K)")):
        for number, (model, values) in enumerate(table.items()):
            axes.plot(values.index, values, label=model, markersize=2, linewidth=0, **_style(number))
        _tidy(axes, ylabel=name)
        _date_axis(axes)
    panels[0].axhline(0, color="0.3", linewidth=0.8)
    panels[1].set_ylim(bottom=0)
    _legend(figure, panels[1])
    return figure


def against_reference(tm: pd.Series, estimates: pd.DataFrame) -> Figure:
    """A panel for each model: its Tm against the integrated Tm, with the line of equality."""
    columns = min(len(estimates.columns), 4)
    lines = -(-len(estimates.columns) // columns)
    figure, some = new_figure(9, 2.6 * lines), np.s_[:: len(tm) // 4000 + 1]
    span = min(tm.min(), estimates.min().min()) - 1, max(tm.max(), estimates.max().max()) + 1
    for number, (model, values) in enumerate(estimates.items()):
        axes = figure.add_subplot(lines, columns, number + 1, xlim=span, ylim=span, aspect=1)
        axes.plot(tm.to_numpy()[some], values.to_numpy()[some], ".", color=_style(number)["color"], markersize=1.5)
        axes.plot(span, span, color="black", linewidth=0.8)
        _tidy(axes, xlabel="Integrated Tm (K)", ylabel="" if number % columns else "Model's Tm (K)")
        axes.set_title(str(model), fontsize=10)
        axes.locator_params(nbins=4)
    return figure


def _box(places: pd.DataFrame) -> tuple[float, float, float, float]:
    """The narrowest box around the places, with a margin. It may cross the date line."""
    lon = np.sort(places["lon"].to_numpy() % 360)
    gaps = np.diff(lon, prepend=lon[-1] - 360)
    west, width = (lon[gaps.argmax()] + 180) % 360 - 180, 360 - gaps.max()
    south, north = places["lat"].min(), places["lat"].max()
    pad = max(0.06 * max(width, north - south), 3)
    beside = min(pad, (360 - width) / 2)
    return west - beside, west + width + beside, max(south - pad, -90), min(north + pad, 90)


def station_maps(places: pd.DataFrame, values: pd.DataFrame, label: str, *, signed: bool) -> Figure:
    """A map for each column of `values` (station, model), all on one scale."""
    west, east, south, north = _box(places)
    shape, count = map_shape(west, east, south, north), len(values.columns)
    lines = -(-count // (4 if shape > 0.7 else 3))
    columns = -(-count // lines)
    height = lines * (min(7 / columns * shape, 3.5) + 0.5) + 0.2
    figure = new_figure(9, height)
    figure.set_layout_engine(None)  # measuring so many maps' labels would take longer than drawing them
    cells = figure.add_gridspec(lines, columns, left=0.06, right=0.89, bottom=0.3 / height, top=1 - 0.3 / height)
    cells.update(wspace=0.08, hspace=0.3)
    top = max(float(np.nanpercentile(values.abs(), 98)), 0.1)
    scale: dict = {"cmap": "RdBu_r", "vmin": -top} if signed else {"cmap": "viridis", "vmin": 0}
    lon, size = (places["lon"] - west) % 360 + west, float(np.clip(3000 / len(places), 5, 70))
    for number, (model, column) in enumerate(values.items()):
        axes = figure.add_subplot(cells[number])
        frame_map(axes, west, east, south, north)
        dots = axes.scatter(lon, places["lat"], size, column, vmax=top, edgecolors="0.3", linewidths=0.3, **scale)
        dots.set_zorder(5)
        axes.set_title(str(model), fontsize=10, y=1)
        axes.set_xticks([tick for tick in axes.get_xticks() if west <= tick <= east][:: 1 + (columns > 2)])
        axes.tick_params(labelsize=7, labelleft=number % columns == 0)
    bar = figure.add_axes((0.91, 0.5 - min(1.4 / height, 0.4), 0.015, min(2.8 / height, 0.8)))
    figure.colorbar(dots, bar, label=label, extend="both" if signed else "max")
    return figure


def climate_maps(lat: np.ndarray, lon: np.ndarray, fields: Mapping[str, np.ndarray]) -> Figure:
    """A map for each field, on its own scale. Fields are (lat, lon) on a grid, or (station,)."""
    is_grid = next(iter(fields.values())).ndim == 2
    if is_grid:
        half = (lat[1] - lat[0]) / 2
        west, east, south, north = lon[0] - half, lon[-1] + half, lat[0] - half, lat[-1] + half
    else:
        west, east, south, north = _box(pd.DataFrame({"lat": lat, "lon": lon}))
    lines = -(-len(fields) // 2)
    figure = new_figure(9, lines * (min(3.4 * map_shape(west, east, south, north), 4) + 0.6))
    for number, (label, values) in enumerate(fields.items()):
        axes = figure.add_subplot(lines, 2, number + 1)
        frame_map(axes, west, east, south, north)
        if is_grid:
            drawn: ScalarMappable = axes.imshow(
                values, origin="lower", extent=(west, east, south, north), aspect="auto"
            )
        else:
            drawn = axes.scatter((lon - west) % 360 + west, lat, 40, values, edgecolors="0.3", linewidths=0.3, zorder=5)
        axes.set_title(label, fontsize=10)
        figure.colorbar(drawn, shrink=0.85).ax.ticklabel_format(useOffset=False)
    return figure


def time_series(time: pd.Series, tm: pd.Series, estimates: pd.DataFrame) -> Figure:
    """A panel for each model, over the integrated Tm."""
    columns = min(len(estimates.columns), 2)
    lines = -(-len(estimates.columns) // columns)
    height = 1.5 * lines + 0.1
    figure, first = new_figure(9, height), None
    figure.set_layout_engine(None)
    figure.subplots_adjust(0.07, 0.3 / height, 0.98, 1 - 0.25 / height, wspace=0.12, hspace=0.5)
    for number, (model, values) in enumerate(estimates.items()):
        axes = figure.add_subplot(lines, columns, number + 1, sharex=first, sharey=first)
        first = first or axes
        axes.plot(time, tm, ".", color="black", markersize=2)
        axes.plot(time, values, ".", color=_style(number)["color"], markersize=2.5)
        _tidy(axes, ylabel="" if number % columns else "Tm (K)")
        axes.set_title(str(model), loc="left", fontsize=10, pad=2, y=1)
        _date_axis(axes)
        axes.tick_params(labelsize=8)
    return figure


def error_spread(errors: pd.DataFrame, label: str) -> Figure:
    """A box for each model: the median, the quartiles, and the 5th and 95th percentiles."""
    figure = new_figure(9, 2.8)
    axes = figure.add_subplot()
    columns = [values.dropna() for _, values in errors.items()]
    drawn = axes.boxplot(
        columns, whis=(5, 95), showfliers=False, patch_artist=True, tick_labels=list(errors), medianprops={"color": "k"}
    )
    for number, box in enumerate(drawn["boxes"]):
        box.set_facecolor(_style(number)["color"])
    axes.axhline(0, color="0.3", linewidth=0.8)
    _tidy(axes, ylabel=label)
    return figure
