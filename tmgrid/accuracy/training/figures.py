"""The figures of an accuracy report. `samples` has the observed `ztd_rms` and a model's `estimate` and `error`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from tmgrid.accuracy.training.metrics import NEAR_ENOUGH, SETS, sets_of, station_rmse
from tmgrid.output.map_frame import frame_map, map_shape
from tmgrid.physics.sphere import middle_longitude, near_longitude
from tmgrid.train.report import new_figure
from tmgrid.train.splits import TEST_STATIONS, TEST_YEARS, TRAIN

COLOURS = {TRAIN: "#7f7f7f", TEST_YEARS: "#0072b2", TEST_STATIONS: "#d55e00"}


def window_scan(scan: pd.DataFrame, windows: tuple[float, float]) -> Figure:
    figure = new_figure(height=3.2)
    axes = figure.add_subplot(xscale="log", xlabel="Side of the window (km)", ylabel="Correlation with yearly RMS")
    for name in scan:
        axes.plot(scan.index, scan[name], label=str(name).replace("_", " "), linewidth=2.4 if name == "std" else 1)
    for size in windows:
        axes.axvline(size, color="0.4", linestyle=":")
    axes.set_xticks([100, 200, 500, 1000, 2000, 5000])
    axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    figure.legend(loc="outside right center", frameon=False)
    return figure


def correlations(values: pd.Series) -> Figure:
    figure = new_figure(height=3)
    axes = figure.add_subplot(ylabel="Correlation with RMS", ylim=(-1, 1))
    axes.bar(range(len(values)), values.fillna(0), color="#0072b2")
    axes.set_xticks(range(len(values)), values.index, rotation=40, ha="right", rotation_mode="anchor", size=8)
    axes.axhline(0, color="black", linewidth=0.6)
    return figure


def agreement(samples: pd.DataFrame) -> Figure:
    """Estimated against observed, above the errors' distribution."""
    figure, sets = new_figure(height=5.2), sets_of(samples)
    panels = figure.subplots(2, len(sets), squeeze=False, height_ratios=[2, 1], sharex="row", sharey="row")
    top = 1.05 * max(samples["ztd_rms"].max(), samples["estimate"].max())
    diagonal = np.array([0, top])
    reach = max(samples["error"].abs().max(), 1.2 * NEAR_ENOUGH)
    for (name, rows), scatter, histogram in zip(sets.items(), *panels):
        scatter.fill_between(diagonal, diagonal - NEAR_ENOUGH, diagonal + NEAR_ENOUGH, color="0.93")
        scatter.plot(rows["ztd_rms"], rows["estimate"], ".", color=COLOURS[name], markersize=3, alpha=0.5)
        scatter.axline((0, 0), slope=1, color="black", linewidth=0.6)
        scatter.set(xlim=(0, top), ylim=(0, top), xlabel="Observed RMS (mm)")
        scatter.set_title(f"{SETS[name]}: RMSE {(rows['error'] ** 2).mean() ** 0.5:.2f} mm", size=10)
        counts, edges = np.histogram(rows["error"], 41, (-reach, reach))
        histogram.stairs(100 * counts / len(rows), edges, fill=True, color=COLOURS[name])
        histogram.set_xlabel("Estimated − observed (mm)")
    panels[0, 0].set_ylabel("Estimated RMS (mm)")
    panels[1, 0].set_ylabel("Samples (%)")
    return figure


def _by(axes: Axes, samples: pd.DataFrame, key: pd.Series, label: str) -> None:
    for name, rows in sets_of(samples).items():
        rmse = (rows["error"] ** 2).groupby(key).mean() ** 0.5
        axes.plot(rmse.index, rmse, "o-", color=COLOURS[name], markersize=3, label=SETS[name])
    axes.set(xlabel=label, ylim=(0, 1.1 * axes.get_ylim()[1]))


def breakdown(samples: pd.DataFrame) -> Figure:
    figure = new_figure(height=3)
    seasons, by_month, by_estimate = figure.subplots(1, 3)
    means = samples.groupby("month")[["ztd_rms", "estimate"]].mean()
    seasons.plot(means.index, means["ztd_rms"], "o", color="black", markersize=4, label="observed")
    seasons.plot(means.index, means["estimate"], color="#009e73", label="estimated")
    seasons.set(xlabel="Month", ylabel="Mean RMS (mm)", ylim=(0, 1.3 * means.max(axis=None)))
    _by(by_month, samples, samples["month"], "Month")
    _by(by_estimate, samples, samples["estimate"] // 2.5 * 2.5 + 1.25, "Estimated RMS (mm)")
    for axes in (by_month, by_estimate):
        axes.set_ylabel("RMSE (mm)")
    for axes in (seasons, by_month):
        axes.set(xticks=range(1, 13, 2), xlim=(0.5, 12.5))
        axes.legend(frameon=False, fontsize=8)
    return figure


def station_maps(samples: pd.DataFrame, values: dict[str, pd.Series], label: str) -> Figure:
    """A map for each series of values by station, on one colour scale."""
    sites = samples.groupby("station")[["lat", "lon"]].first()
    sites["lon"] = near_longitude(sites["lon"].to_numpy(), middle_longitude(sites["lon"].to_numpy()))
    low, high = sites.min() - 2, sites.max() + 2
    bounds = low["lon"], high["lon"], max(low["lat"], -90), min(high["lat"], 90)
    height = min(7.5 / len(values) * map_shape(*bounds), 4.2)
    figure = new_figure(max(len(values) * height / map_shape(*bounds), 3) + 1.5, height + 0.8)
    panels = figure.subplots(1, len(values), squeeze=False, sharey=True)[0]
    highest = max(each.max() for each in values.values())
    for axes, (title, each) in zip(panels, values.items()):
        frame_map(axes, *bounds)
        lat, lon = sites.loc[each.index].to_numpy().T
        dots = axes.scatter(lon, lat, 30, each, vmin=0, vmax=highest, edgecolor="0.2", lw=0.3, zorder=3)
        axes.set_title(title, size=10)
    figure.colorbar(dots, ax=panels, label=label, shrink=0.8)
    return figure


def error_maps(samples: pd.DataFrame) -> Figure:
    sets = sets_of(samples)
    shown = {name: rows for name, rows in sets.items() if name != TRAIN} or sets
    values = {SETS[name]: station_rmse(rows, rows["error"]) for name, rows in shown.items()}
    return station_maps(samples, values, "RMSE (mm)")
