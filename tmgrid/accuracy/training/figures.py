"""A report's figures. `samples` has the observed `ztd_rms`, and a model's `estimate`, `low`, `high` and `error`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter, MonthLocator
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, ScalarFormatter

from tmgrid.accuracy.training.metrics import NEAR_ENOUGH, SETS, rms, sets_of, station_rmse
from tmgrid.output.map_frame import frame_map, map_shape
from tmgrid.physics.sphere import middle_longitude, near_longitude
from tmgrid.train.report import new_figure
from tmgrid.train.splits import TEST_STATIONS, TEST_YEARS, TRAIN

COLOURS = {TRAIN: "#7f7f7f", TEST_YEARS: "#0072b2", TEST_STATIONS: "#d55e00"}
_MARGIN = pd.Timedelta(days=15)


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
        scatter.set_title(f"{SETS[name]}: RMSE {rms(rows['error']):.2f} mm", size=10)
        counts, edges = np.histogram(rows["error"], 41, (-reach, reach))
        histogram.stairs(100 * counts / len(rows), edges, fill=True, color=COLOURS[name])
        histogram.set_xlabel("Estimated − observed (mm)")
    panels[0, 0].set_ylabel("Estimated RMS (mm)")
    panels[1, 0].set_ylabel("Samples (%)")
    return figure


def _by(axes: Axes, samples: pd.DataFrame, key: pd.Series, label: str) -> None:
    for name, rows in sets_of(samples).items():
        rmse = rows["error"].groupby(key).agg(rms)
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


def tested_sets(samples: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The held-out sets, or the fitted one if there is no other."""
    sets = sets_of(samples)
    return {name: rows for name, rows in sets.items() if name != TRAIN} or sets


def error_maps(samples: pd.DataFrame) -> Figure:
    values = {SETS[name]: station_rmse(rows, rows["error"]) for name, rows in tested_sets(samples).items()}
    return station_maps(samples, values, "RMSE (mm)")


def by_station(samples: pd.DataFrame) -> Figure:
    """Each station's observed and estimated RMS, averaged over its months, in the order of the observed."""
    figure, sets = new_figure(height=3), tested_sets(samples)
    for axes, (name, rows) in zip(figure.subplots(1, len(sets), squeeze=False, sharey=True)[0], sets.items()):
        means = rows.groupby("station")[["ztd_rms", "estimate"]].mean().sort_values("ztd_rms")
        number, size = np.arange(len(means)) + 1, 5 if len(means) < 60 else 2.5
        axes.vlines(number, means["ztd_rms"], means["estimate"], color="0.8", linewidth=0.8)
        axes.plot(number, means["ztd_rms"], "o", color="black", markersize=size, label="observed")
        axes.plot(number, means["estimate"], "D", color=COLOURS[name], markersize=size, label="estimated")
        axes.set(xlabel="Stations, by their observed RMS", ylabel="Mean monthly RMS (mm)", xlim=(0, len(means) + 1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_title(SETS[name], size=10)
        axes.legend(frameon=False, fontsize=8)
        axes.label_outer()
    return figure


def station_series(stations: dict[str, pd.DataFrame]) -> Figure:
    """A panel of one station's months for each title, in rows of two."""
    figure = new_figure(height=1.2 * len(stations) + 0.5)
    panels = figure.subplots(len(stations) // 2, 2, sharey=True)
    for axes, (title, rows) in zip(panels.flat, stations.items()):
        months = rows.set_index("time")[["ztd_rms", "estimate", "low", "high"]].sort_index().asfreq("MS")
        axes.fill_between(months.index, months["low"], months["high"], color="#009e73", alpha=0.2, lw=0, label="90 %")
        axes.plot(months["estimate"], ".-", color="#009e73", label="estimated")
        axes.plot(months["ztd_rms"], "o", color="black", markersize=4, label="observed")
        axes.set_xlim(months.index[0] - _MARGIN, months.index[-1] + _MARGIN)
        axes.xaxis.set_major_locator(MonthLocator(range(1, 13, min(len(months) // 9 * 3, 12) or 1)))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
        axes.set_title(f"{title}: RMSE {rms(rows['error']):.2f} mm", size=10)
    figure.supylabel("Monthly RMS (mm)", size=10)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    return figure
