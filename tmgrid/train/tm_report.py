"""What the report of a Tm training run says."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid.models.tm import ranges
from tmgrid.models.tm.model import POOLED, TmModel
from tmgrid.train import splits, tm_figures
from tmgrid.train.report import Chapter, Picture, Table, write_report
from tmgrid.train.tm_data import TrainingRows
from tmgrid.train.tm_metrics import errors_by, relative_pwv_error
from tmgrid.train.tm_recipe import TmTrainingRecipe

_SETS = {splits.TRAIN: "Training rows", splits.TEST_YEARS: "Held-out years", splits.TEST_STATIONS: "Held-out stations"}
_LABELS = {"ts": "ts (K)", "es": "es (hPa)", "ps": "ps (hPa)", "lat": "Latitude (°)", "height": "Height (m)"}
_HEADINGS = {
    "model": "Model",
    "n": "Rows",
    "bias": "Bias (K)",
    "rmse": "RMSE (K)",
    "r2": "R²",
    "station_bias": "Mean station bias (K)",
    "station_rmse": "Mean station RMSE (K)",
    "pwv_rmse": "PWV RMSE (mm)",
    "pwv_rmse_percent": "PWV RMSE (%)",
    "no_value": "No value",
}
_MOST_STATIONS = 300  # in a table


@dataclass(frozen=True)
class Results:
    recipe: TmTrainingRecipe
    data: TrainingRows
    rows: pd.DataFrame  # with each row's `set`
    estimates: pd.DataFrame  # (row, model)
    models: list[TmModel]
    tests: list[str]
    metrics: pd.DataFrame
    training_scores: pd.DataFrame


def _scores(results: Results, absence: str) -> Chapter:
    every = pd.concat([results.metrics, results.training_scores]).drop_duplicates(["model", "test_set"])
    blocks: list[str | Table] = [
        "An error is the model minus the integrated Tm. Rows far outside a model's training range get no value and "
        "no score. The PWV error is what the error in Tm alone would cause."
    ]
    for name, scores in every.groupby("test_set", sort=False):
        single = str(name).removesuffix("_monthly")
        table = scores[list(_HEADINGS)].dropna(axis=1, how="all").rename(columns=_HEADINGS)
        blocks.append(Table(table, _SETS[single] + ", as monthly means" * (single != name)))
    return Chapter("Scores", [*blocks, absence] if absence else blocks)


def _data(results: Results) -> Chapter:
    sets = results.rows.groupby(results.rows["set"].map(_SETS).rename("Set"))
    sizes = {"Rows": sets.size(), "Stations": sets["station"].nunique()}
    sizes |= {"From": sets["time"].min().dt.date, "To": sets["time"].max().dt.date}
    blocks: list[str | Table | Picture] = [Table(pd.DataFrame(sizes)[::-1].reset_index())]
    if results.data.left_out:
        blocks.append(Table(pd.DataFrame(results.data.left_out.most_common(), columns=["Left out", "Rows"])))
    training = results.rows[results.rows["set"] == splits.TRAIN]
    inputs = {label: training[name] for name, label in _LABELS.items() if name in training and training[name].count()}
    figure = tm_figures.correlations(inputs | {"Day of the year": training["time"].dt.day_of_year}, training["tm"])
    blocks.append(Picture(figure, "Tm against each input in the training rows, with Pearson's correlation."))
    return Chapter("Data", [*blocks, *results.data.attribution.splitlines()])


def _classes(values: pd.Series, step: float) -> pd.Series:
    """Each value replaced by the mean of its class. Classes are at least a step wide, and at most 13."""
    width = step * max(np.ceil((values.max() - values.min()) / step / 12), 1)
    return values.groupby(values // width).transform("mean")


def _time_series(rows: pd.DataFrame, estimates: pd.DataFrame) -> list[Picture]:
    """At the southernmost, the northernmost and the highest of the stations with a long record."""
    stations = rows.groupby("station").agg(lat=("lat", "mean"), height=("height", "mean"), count=("tm", "size"))
    long = stations[(stations["count"] >= stations["count"].max() / 2) & (stations["count"] > 1)]
    pictures = []
    for name in dict.fromkeys(
        [long["lat"].idxmin(), long["lat"].idxmax(), long["height"].idxmax()] if len(long) else []
    ):
        here = rows[rows["station"] == name]
        where = f"latitude {long.at[name, 'lat']:.1f}°, {long.at[name, 'height']:.0f} m"
        where += f", {here['time'].min():%Y-%m-%d} to {here['time'].max():%Y-%m-%d}"
        figure = tm_figures.time_series(here["time"], here["tm"], estimates.loc[here.index])
        pictures.append(Picture(figure, f"Station {name} ({where}): integrated Tm in black, the model in colour."))
    return pictures


def _test(results: Results, name: str) -> Chapter:
    rows = results.rows[results.rows["set"] == name]
    estimates = results.estimates.loc[rows.index]
    errors = estimates.sub(rows["tm"], axis=0)
    places = rows.groupby("station")[["lat", "lon", "height"]].last()
    bias, rmse = errors_by(errors, rows["station"])
    blocks = [
        Picture(tm_figures.station_maps(places, bias, "Bias (K)", signed=True), "Bias at each station."),
        Picture(tm_figures.station_maps(places, rmse, "RMSE (K)", signed=False), "RMSE at each station."),
    ]
    classes = {"Latitude (°)": _classes(rows["lat"], 1), "Height (m)": _classes(rows["height"], 250)}
    for label, groups in (classes | {"Month": rows["time"].dt.month}).items():
        figure = tm_figures.profiles(*errors_by(errors, groups), label)
        blocks.append(Picture(figure, f"Errors by {label.split()[0].lower()}."))
    shares = estimates.apply(relative_pwv_error, tm=rows["tm"])
    if "pwv" in rows and rows["pwv"].count():
        spread = tm_figures.error_spread(shares.mul(rows["pwv"], axis=0), "Error in PWV (mm)")
    else:
        spread = tm_figures.error_spread(100 * shares, "Error in PWV (%)")
    caption = "The resulting error in PWV: median, quartiles, and 5th and 95th percentiles."
    by_station = pd.concat([places.astype({"height": int}), rmse], axis=1).reset_index()[:_MOST_STATIONS]
    table = Table(by_station, f"RMSE in K at {len(by_station)} of {len(places)} stations.")
    return Chapter(_SETS[name], [*blocks, *_time_series(rows, estimates), Picture(spread, caption), table])


def _described(model: TmModel) -> dict[str, str]:
    settings = model.family.model_dump(exclude={"name", "label"}, exclude_defaults=True)
    found, limits = f"{len(model.stations)} stations", "each station's own"
    if not model.per_station:
        parameters = model.stations[POOLED]
        names = [name for name in model.family.dimensions if name not in ranges.SCALING_DIMENSIONS]
        small = {name: parameters[name].ravel() for name in names if parameters[name].size < 4}
        found = "; ".join(f"{name} {', '.join(f'{value:.4g}' for value in values)}" for name, values in small.items())
        bounds = ranges.limits((*model.family.guarded, "tm"), parameters)
        limits = "; ".join(f"{name} {low:.4g} to {high:.4g}" for name, (low, high) in bounds.items())
    return {
        "Model": model.name,
        "Inputs": ", ".join(model.family.inputs),
        "Settings": "; ".join(f"{name}: {value}" for name, value in settings.items()) or "default",
        "Found": found,
        "Gives a value for": limits,
    }


def write(results: Results, path: Path, notice: str, absence: str, scratch: Path | None) -> None:
    chapters = [_scores(results, absence), _data(results), *(_test(results, name) for name in results.tests)]
    if fitted := [_described(model) for model in results.models if model.family.dimensions]:
        chapters.append(Chapter("Fitted models", [Table(pd.DataFrame(fitted), f"Seed {results.recipe.seed}.")]))
    write_report(path, f"Tm models: {results.recipe.path.stem}", chapters, notice=notice, scratch=scratch)
