"""A picture of water vapour through time, a panel per station."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from tmgrid.output.map_frame import plain_text
from tmgrid.storage.files import atomic_path

MOST_PANELS = 8


def _draw(axes: Axes, rows: pd.DataFrame) -> None:
    times, pwv, sigma = (rows[name].to_numpy() for name in ("time", "pwv", "pwv_sigma"))
    axes.plot(
        times[np.isnan(pwv)],
        np.full(np.isnan(pwv).sum(), 0.02),
        "|",
        color="#c44e52",
        markersize=4,
        markeredgewidth=0.4,
        transform=axes.get_xaxis_transform(),
        label="no value",
    )
    steps = np.diff(times).astype(float)
    gaps = np.flatnonzero(steps > 3 * np.median(steps)) + 1 if len(steps) else np.empty(0, int)
    times, pwv, sigma = (
        np.insert(times, gaps, times[gaps]),
        np.insert(pwv, gaps, np.nan),
        np.insert(sigma, gaps, np.nan),
    )
    axes.fill_between(times, pwv - sigma, pwv + sigma, color="#a9c7e8", linewidth=0, label="standard error")
    axes.plot(times, pwv, ".-", color="#17487a", linewidth=0.6, markersize=3 if len(times) < 300 else 0.8, label="PWV")
    axes.set_ylabel("PWV (mm)")
    axes.grid(alpha=0.3)


def save_pwv_plot(table: pd.DataFrame, path: Path) -> None:
    """The first stations of a table from `pwv` that have a value."""
    stations = table.loc[table["pwv"].notna(), "station"].unique()
    shown = stations[:MOST_PANELS]
    figure = Figure(figsize=(10, 1.2 + 1.9 * len(shown)), layout="constrained")
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for axes, station in zip(panels, shown):
        _draw(axes, table[table["station"] == station].sort_values("time"))
        style = plain_text(station)
        axes.set_title(style.pop("s"), loc="left", fontsize=10, **style)
    panels[-1].xaxis.set_major_formatter(ConciseDateFormatter(panels[-1].xaxis.get_major_locator()))
    panels[-1].set_xlabel("time (UTC)")
    title = "Precipitable water from GNSS" + (", with simulated weather" if "simulated" in table.attrs else "")
    figure.suptitle(
        title + (f" (the first {len(shown)} of {len(stations)} stations)" if len(shown) < len(stations) else "")
    )
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=150)
