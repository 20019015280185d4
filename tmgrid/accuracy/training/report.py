"""`report.html` of an accuracy experiment."""

from pathlib import Path

import pandas as pd

from tmgrid.accuracy.training import figures
from tmgrid.accuracy.training.metrics import SETS, correlation, sets_of, station_rmse, window_scan
from tmgrid.accuracy.training.study import Study
from tmgrid.models.accuracy.baselines import Line, Mean
from tmgrid.models.accuracy.held_out import Estimator
from tmgrid.models.accuracy.inputs import TERRAIN, WEATHER, present
from tmgrid.models.accuracy.local import Local
from tmgrid.models.accuracy.model import AccuracyModel
from tmgrid.models.accuracy.rbf import Rbf
from tmgrid.train.report import Chapter, Picture, Table, write_report
from tmgrid.train.splits import TEST_STATIONS, TRAIN

_SIMULATED = "Simulated data. These figures show the method, and say nothing about the accuracy of real delays."
_HEADINGS = {
    "model": "Model",
    "test_set": "Set",
    "n": "Samples",
    "stations": "Stations",
    "bias": "Bias (mm)",
    "rmse": "RMSE (mm)",
    "samples_within_5mm": "Samples within 5 mm",
    "stations_within_5mm": "Stations within 5 mm",
    "interval_coverage": "Inside the 90 % interval",
}


def _scores(metrics: pd.DataFrame) -> Chapter:
    shares = {name: metrics[name].map("{:.1%}".format) for name in list(_HEADINGS)[-3:]}
    shown = metrics.assign(test_set=metrics["test_set"].map(SETS), **shares)[list(_HEADINGS)]
    unseen = metrics[metrics["test_set"] == TEST_STATIONS]
    best = unseen["model"][unseen["rmse"] == unseen["rmse"].min()]
    verdict = f"At unseen stations, the lowest RMSE is that of {' and '.join(best)}." if len(best) else ""
    text = (
        "A sample is the RMS, over one month at one station, of the weather model's zenith total delay minus that "
        "of GNSS. Bias is estimated minus observed RMS. A station is within 5 mm when its RMSE is. "
    )
    return Chapter("Scores", [text + verdict, Table(shown.rename(columns=_HEADINGS))])


def _data(study: Study, samples: pd.DataFrame) -> Chapter:
    sets = pd.DataFrame(
        {
            "Set": SETS[name],
            "Samples": len(rows),
            "Stations": rows["station"].nunique(),
            "Months": f"{rows['time'].min():%Y-%m} to {rows['time'].max():%Y-%m}",
            "Mean RMS (mm)": rows["ztd_rms"].mean(),
        }
        for name, rows in sets_of(samples).items()
    )
    notes = [f"Refractivity constants: {study.provenance.refractivity_constants}."]
    notes += [f"Dropped {count:,} {reason}." for reason, count in study.samples.dropped.items()]
    if absent := [name for name in WEATHER if name not in samples]:
        notes.append(f"The data lack the features {', '.join(absent)}.")
    observed = figures.station_maps(samples, {"": samples.groupby("station")["ztd_rms"].mean()}, "Mean RMS (mm)")
    picture = Picture(observed, "The observed monthly RMS at each station, averaged over its months.")
    return Chapter("Data", [Table(sets), " ".join(notes), picture, study.provenance.attribution])


def _features(study: Study, training: pd.DataFrame) -> Chapter:
    scan, windows = window_scan(training, study.surroundings), study.plan.windows
    known = scan["std"].dropna()
    peak = f" The standard deviation of height correlates best at {known.idxmax():,} km." if len(known) else ""
    names = [*present(WEATHER, training), *TERRAIN]
    values = pd.Series({name: correlation(training[name], training["ztd_rms"]) for name in names})
    near, far = (f"{size:,g} km" for size in windows)
    return Chapter(
        "Features",
        [
            Picture(figures.window_scan(scan, windows), f"Terrain statistics against the size of their window.{peak}"),
            Picture(figures.correlations(values), f"The features, in the fitted set. Near is {near}, and far {far}."),
        ],
    )


def _best_and_worst(samples: pd.DataFrame) -> list[Picture]:
    """In each tested set, among the stations that have a series, and at least half as many months as the median."""
    panels, names = {}, []
    for name, rows in figures.tested_sets(samples).items():
        months = rows.groupby("station")["time"].transform("size")
        rows = rows[months >= max(months.median() / 2, 2)]
        rmse = station_rmse(rows, rows["error"])
        if len(rmse) < 2:
            continue
        for rank, station in (("best", rmse.idxmin()), ("worst", rmse.idxmax())):
            panels[f"{SETS[name]}, {rank}"] = rows[rows["station"] == station]
            names.append(f"{station} ({SETS[name]}, {rank})")
    return [Picture(figures.station_series(panels), f"The months at {', '.join(names)}.")] if panels else []


def _mean_error(model: AccuracyModel, metrics: pd.DataFrame) -> Chapter:
    title = "The month's mean error"
    if not model.bias:
        return Chapter(title, ["Held-out stations do not show that an estimate helps, so ztd_bias is NaN."])
    rows = metrics[metrics["model"] == model.name]
    table = {
        "Set": rows["test_set"].map(SETS),
        "RMS of the mean errors (mm)": rows["ztd_bias_rms"],
        "With ztd_bias taken off (mm)": rows["ztd_bias_rmse"],
    }
    text = "Held-out stations show that an estimate helps, so ztd_bias is given wherever inputs are familiar."
    return Chapter(title, [text, Table(pd.DataFrame(table))])


def _form(estimator: Estimator) -> str:
    match estimator:
        case Mean(value=value):
            return f"Its one value is {value:.2f} mm."
        case Line(intercept=intercept, slope=slope):
            return f"It is the line {intercept:.2f} {slope:+.2f} × the month's mean ZTD in metres."
        case Local():
            return "It is a curve on the month's mean ZTD, plus what nearby stations show."
        case Rbf(weather=weather, terrain=terrain):
            return " ".join(
                f"The {name} group has {len(units.centres)} units in {units.axes.shape[1]} principal components."
                for name, units in (("weather", weather), ("terrain", terrain))
            )
    return "It is a sum of smooth terms in all the features."


def _model(model: AccuracyModel, samples: pd.DataFrame, estimates: pd.DataFrame, *, drawn: bool) -> Chapter:
    samples = samples.assign(
        estimate=estimates["ztd_rms"], low=estimates["ztd_rms_low"], high=estimates["ztd_rms_high"]
    )
    samples["error"] = samples["estimate"] - samples["ztd_rms"]
    low, high = model.interval_away
    text = (
        f"{model.label}, fitted at {model.places} places. With blocks of them held out in turn, its RMSE is "
        f"{model.held_out_rmse:.2f} mm, and the 90 % interval runs from {low:.2f} to {high:.2f} times the estimate."
    )
    text += f" {_form(model.estimator)}"
    if not drawn:
        return Chapter(model.name, [text])
    pictures = [
        Picture(figures.agreement(samples), "Estimates and their errors. The grey band is within 5 mm."),
        Picture(figures.error_maps(samples), "RMSE by station."),
        Picture(figures.by_station(samples), "Estimated against observed RMS for each station."),
        *_best_and_worst(samples),
    ]
    if samples["month"].nunique() > 1:
        pictures.append(Picture(figures.breakdown(samples), "The seasons, and RMSE by month and by the estimate."))
    return Chapter(model.name, [text, *pictures])


def write_accuracy_report(
    path: Path,
    study: Study,
    samples: pd.DataFrame,
    models: list[AccuracyModel],
    estimates: dict[str, pd.DataFrame],
    metrics: pd.DataFrame,
    scratch: Path | None,
) -> None:
    chapters = [
        _scores(metrics),
        _data(study, samples),
        _features(study, samples[samples["test_set"] == TRAIN]),
    ]
    for model, settings in zip(models, study.plan.models):
        is_baseline = settings.name in ("mean", "line")
        chapters.append(_model(model, samples, estimates[model.name], drawn=not is_baseline))
    chapters.append(_mean_error(models[0], metrics))
    title, notice = f"{study.name}: monthly accuracy of the zenith total delay", ""
    if study.provenance.simulated:
        title, notice = f"{title} (simulated)", _SIMULATED
        for block in (block for chapter in chapters for block in chapter.blocks if isinstance(block, Picture)):
            block.figure.suptitle("Simulated data", x=0.005, ha="left", size=9, color="#b00020")
    write_report(path, title, chapters, notice=notice, scratch=scratch)
