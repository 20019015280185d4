"""Water vapour through time: a panel for each station, over as many pages as they need."""

import datetime as dt
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from tmgrid.output.figure_files import save_pages
from tmgrid.output.fonts import plain_text

PANELS_A_PAGE = 6
_WIDTH, _PANEL, _TOP, _BOTTOM = 8.0, 1.65, 0.4, 0.85  # inches
_GNSS, _BAND, _PRODUCT, _NO_VALUE = "#17487a", "#a9c7e8", "#d9791f", "#c44e52"
_TICKS = ["%Y", "%b", "%d", "%H:%M", "%H:%M", "%H:%M:%S"]
_TICKS_AT_A_CHANGE = ["", "%Y", "%b", "%d %b", "%H:%M", "%H:%M"]


def _broken_at_gaps(rows: pd.DataFrame) -> pd.DataFrame:
    """With an empty row in each gap, so that no line crosses it."""
    steps = rows["time"].diff()
    ends = rows.loc[steps > 3 * steps[steps > pd.Timedelta(0)].median(), ["time"]]
    return pd.concat([ends, rows]).sort_values("time", kind="stable")


def _draw(axes: Axes, rows: pd.DataFrame) -> None:
    many: dict[str, Any] = {"rasterized": len(rows) > 5000}  # or a year's PDF takes minutes to show
    failed = rows.loc[rows["pwv"].isna(), "time"]
    series = _broken_at_gaps(rows.filter(["time", "pwv", "pwv_sigma", "pwv_product"]))
    times, pwv = series["time"].to_numpy(), series["pwv"]
    low, high = pwv - series["pwv_sigma"], pwv + series["pwv_sigma"]
    dots = 3 if len(rows) < 300 else 0.8
    axes.plot(times, pwv, ".-", color=_GNSS, linewidth=0.6, markersize=dots, zorder=3, label="GNSS", **many)
    # The band's outline is what shows at a lone epoch.
    axes.fill_between(times, low, high, color=_BAND, linewidth=0.8, label="± standard error", **many)
    if "pwv_product" in series and series["pwv_product"].notna().any():
        style: dict[str, Any] = {"color": _PRODUCT, "linewidth": 1, "markersize": dots / 2, "label": "weather product"}
        axes.plot(times, series["pwv_product"], ".-", **style, **many)
    if len(failed):
        style = {"color": _NO_VALUE, "markersize": 4, "markeredgewidth": 0.4, "label": "no value"}
        axes.plot(failed, np.full(len(failed), 0.03), "|", transform=axes.get_xaxis_transform(), **style, **many)
    if len(failed) == len(rows):
        axes.text(0.5, 0.5, f"no value: {rows['reason'].mode()[0]}", ha="center", size=9, transform=axes.transAxes)
    if not series.filter(["pwv", "pwv_product"]).count().any():
        axes.set_yticks([])
    axes.set_ylabel("PWV (mm)", size=9)
    axes.tick_params(labelsize=8)
    axes.grid(alpha=0.3)


def _label_time(axes: Axes, first: pd.Timestamp, last: pd.Timestamp) -> None:
    """The dates come from the data. Matplotlib would name the day of the last tick, which may be the next one."""
    margin = (last - first) / 100 or pd.Timedelta(hours=1)
    axes.set_xlim(first - margin, last + margin)
    locator = AutoDateLocator(dt.UTC)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, dt.UTC, _TICKS, None, _TICKS_AT_A_CHANGE, False))
    days = dict.fromkeys(f"{time.day} {time:%B %Y}" for time in (first, last))
    axes.set_xlabel(f"{' to '.join(days)} (UTC)", size=9)


def _page(stations: list[tuple[Any, pd.DataFrame]], title: str) -> Figure:
    height = _TOP + _PANEL * len(stations) + _BOTTOM
    figure = Figure((_WIDTH, height), 150)
    margins = {"left": 0.085, "right": 0.975, "top": 1 - (_TOP + 0.25) / height, "bottom": _BOTTOM / height}
    panels = figure.subplots(len(stations), sharex=True, squeeze=False, gridspec_kw=margins | {"hspace": 0.25})[:, 0]
    keys: dict[str, Any] = {}
    for axes, (station, rows) in zip(panels, stations):
        _draw(axes, rows.sort_values("time"))
        style = plain_text(str(station))
        axes.set_title(style.pop("s"), loc="left", fontsize=10, pad=4, **style)
        keys |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels())}
    times = pd.concat([rows["time"] for _, rows in stations])
    _label_time(panels[-1], times.min(), times.max())
    figure.suptitle(title, y=1 - 0.12 / height, size=11)
    figure.legend(list(keys.values()), list(keys), loc="lower center", ncols=4, frameon=False, fontsize=8)
    return figure


def pwv_pages(table: pd.DataFrame) -> Iterator[Figure]:
    """Every station of a table from `pwv`, in the table's order."""
    stations = list(table.groupby("station", sort=False, observed=True))
    title = "Precipitable water from GNSS" + (", with simulated weather" if "simulated" in table.attrs else "")
    starts = range(0, len(stations), PANELS_A_PAGE)
    for number, start in enumerate(starts, 1):
        page = f" (page {number} of {len(starts)})" if len(starts) > 1 else ""
        yield _page(stations[start : start + PANELS_A_PAGE], title + page)


def save_pwv_plot(table: pd.DataFrame, path: Path) -> list[Path]:
    """Returns the files: one PDF, or a PNG or SVG for each page."""
    return save_pages(pwv_pages(table), path)
