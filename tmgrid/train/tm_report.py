"""What the report of a Tm training run says."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid.models.tm.model import TmModel
from tmgrid.train import splits, tm_equations, tm_figures
from tmgrid.train.report import Chapter, Picture, Table, write_report
from tmgrid.train.tm_data import TrainingRows
from tmgrid.train.tm_metrics import correlations_by, differences, errors_by, relative_pwv_error
from tmgrid.train.tm_recipe import TmTrainingRecipe

_SETS = {splits.TRAIN: "Training rows", splits.TEST_YEARS: "Held-out years", splits.TEST_STATIONS: "Held-out stations"}
_LABELS = {"ts": "ts (K)", "es": "es (hPa)", "ps": "ps (hPa)", "lat": "Latitude (°)", "height": "Height (m)"}
_HEADINGS = {
    "model": "Model",
    "n": "Rows",
    "bias": "Bias (K)",
    "rmse": "RMSE (K)",
    "r2": "R²",
    "r_squared": "r²",
    "station_bias": "Mean station bias (K)",
    "station_bias_min": "Lowest station bias",
    "station_bias_max": "Highest station bias",
    "station_rmse": "Mean station RMSE (K)",
    "pwv_rmse": "PWV RMSE (mm)",
    "pwv_rmse_percent": "PWV RMSE (%)",
    "no_value": "No value",
}
_STATION_HEADINGS = {"lat": "Latitude", "lon": "Longitude", "height": "Height (m)", "n": "Rows"}
_MOST_STATIONS = 300  # in a table


@dataclass(frozen=True)
class Results:
    recipe: TmTrainingRecipe
    data: TrainingRows
    rows: pd.DataFrame  # with each row's `set`
    estimates: pd.DataFrame  # (row, model)
    models: list[TmModel]
    tests: list[str]
    monthly: dict[str, tuple[pd.DataFrame, pd.DataFrame]]  # a test set's monthly means and their estimates, if scored
    metrics: pd.DataFrame
    training_scores: pd.DataFrame


def _scores(results: Results, absence: str) -> Chapter:
    every = pd.concat([results.metrics, results.training_scores]).drop_duplicates(["model", "test_set"])
    blocks: list[str | Table] = [
        "An error is the model minus the integrated Tm. Rows far outside a model's training range get no value and "
        "no score. R² is the share of Tm's variance that a model explains, and r² its squared correlation with Tm, "
        "which ignores a bias. The PWV error is what the error in Tm alone would cause."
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
    surface = training[training.columns.intersection(["ps", "ts", "es"])]
    by_station = correlations_by(surface, training["tm"], training["station"]).dropna(how="all")
    if len(by_station):
        caption = "Pearson's correlation of each surface reading with Tm, in each station's training rows."
        blocks.append(Table(by_station[:_MOST_STATIONS].rename_axis("Station").reset_index(), caption))
    return Chapter("Data", [*blocks, *results.data.attribution.splitlines()])


def _classes(values: pd.Series, step: float) -> pd.Series:
    """Each value replaced by the mean of its class. Classes are at least a step wide, and at most 13."""
    width = step * max(np.ceil((values.max() - values.min()) / step / 12), 1)
    return values.groupby(values // width).transform("mean")


def _stations_to_draw(rows: pd.DataFrame, wanted: list[str]) -> list[str]:
    """Those that the recipe names; else the southernmost, the northernmost and the highest with a long record."""
    if wanted:
        return [station for name in wanted for station in splits.named(name, list(rows["station"].unique()))]
    stations = rows.groupby("station").agg(lat=("lat", "mean"), height=("height", "mean"), count=("tm", "size"))
    long = stations[(stations["count"] >= stations["count"].max() / 2) & (stations["count"] > 1)]
    return [long["lat"].idxmin(), long["lat"].idxmax(), long["height"].idxmax()] if len(long) else []


def _time_series(rows: pd.DataFrame, estimates: pd.DataFrame, wanted: list[str]) -> Iterator[Picture]:
    for name in dict.fromkeys(_stations_to_draw(rows, wanted)):
        here = rows[rows["station"] == name]
        where = f"latitude {here['lat'].mean():.1f}°, {here['height'].mean():.0f} m"
        where += f", {here['time'].min():%Y-%m-%d} to {here['time'].max():%Y-%m-%d}"
        figure = tm_figures.time_series(here["time"], here["tm"], estimates.loc[here.index])
        yield Picture(figure, f"Station {name} ({where}): integrated Tm in black, the model in colour.")


def _differences(rows: pd.DataFrame, estimates: pd.DataFrame, seed: int) -> Iterator[Table]:
    table, unit = differences(rows, estimates, seed)
    headings = {"model": "Model", "other": "Against", "difference": "Difference (K)", "low": "From", "high": "To"}
    how = f"The 95 % interval is from drawing whole {unit} again; one that spans 0 shows no difference."
    caption = "Differences in RMSE, on the rows that both models answer for; below 0, the first is better. "
    if len(table):
        caption += how if unit else "There are too few weeks and stations for an interval."
        yield Table(table.dropna(axis=1, how="all").rename(columns=headings), caption)


def _by_place(rows: pd.DataFrame, errors: pd.DataFrame) -> Iterator[Picture]:
    places = rows.groupby("station")[["lat", "lon", "height"]].last()
    if len(places) < 2:
        return
    bias, rmse = errors_by(errors, rows["station"])
    yield Picture(tm_figures.station_maps(places, bias, "Bias (K)", signed=True), "Bias at each station.")
    yield Picture(tm_figures.station_maps(places, rmse, "RMSE (K)", signed=False), "RMSE at each station.")
    for name, word, step in ("lat", "latitude", 1), ("height", "height", 250):
        dots = tm_figures.profiles(
            bias.set_axis(places[name]), rmse.set_axis(places[name]), _LABELS[name], joined=False
        )
        yield Picture(dots, f"Each station against its {word}.")
        classes = _classes(rows[name], step)
        if classes.nunique() > 1:
            yield Picture(tm_figures.profiles(*errors_by(errors, classes), _LABELS[name]), f"Errors by {word}.")


def _by_time(rows: pd.DataFrame, errors: pd.DataFrame) -> Iterator[Picture]:
    months, days = rows["time"].dt.month, rows["time"].dt.floor("D")
    if months.nunique() > 1:
        yield Picture(tm_figures.profiles(*errors_by(errors, months), "Month"), "Errors by month.")
    if days.nunique() > 1:
        yield Picture(tm_figures.daily_errors(*errors_by(errors, days)), "Each day's bias and RMSE, over all stations.")


def _pwv_errors(rows: pd.DataFrame, estimates: pd.DataFrame) -> Picture:
    shares = estimates.apply(relative_pwv_error, tm=rows["tm"])
    if "pwv" in rows and rows["pwv"].count():
        spread = tm_figures.error_spread(shares.mul(rows["pwv"], axis=0), "Error in PWV (mm)")
    else:
        spread = tm_figures.error_spread(100 * shares, "Error in PWV (%)")
    return Picture(spread, "The resulting error in PWV: median, quartiles, and 5th and 95th percentiles.")


def _station_table(rows: pd.DataFrame, estimates: pd.DataFrame, what: str) -> Table:
    stations = rows.groupby("station")
    table = stations[["lat", "lon", "height"]].last().astype({"height": int}).assign(n=stations.size())
    bias, rmse = errors_by(estimates.sub(rows["tm"], axis=0), rows["station"])
    squared = correlations_by(estimates, rows["tm"], rows["station"]) ** 2
    scores = {"bias": bias, "RMSE": rmse, "r²": squared}
    table = table.join(pd.DataFrame({f"{model} {name}": scores[name][model] for model in estimates for name in scores}))
    shown = table[:_MOST_STATIONS].dropna(axis=1, how="all").rename(columns=_STATION_HEADINGS)
    caption = f"Bias and RMSE in K, and the squared correlation, of {what} at {len(shown)} of {len(table)} stations."
    return Table(shown.rename_axis("Station").reset_index(), caption)


def _test(results: Results, name: str) -> Chapter:
    rows = results.rows[results.rows["set"] == name]
    estimates = results.estimates.loc[rows.index]
    errors = estimates.sub(rows["tm"], axis=0)
    blocks: list[Table | Picture] = [
        *_differences(rows, estimates, results.recipe.seed),
        Picture(tm_figures.against_reference(rows["tm"], estimates), "Each model against the integrated Tm."),
        *_by_place(rows, errors),
        *_by_time(rows, errors),
        *_time_series(rows, estimates, results.recipe.report.stations),
        _pwv_errors(rows, estimates),
        _station_table(rows, estimates, "single rows"),
    ]
    if name in results.monthly:
        blocks.append(_station_table(*results.monthly[name], "monthly means"))
    return Chapter(_SETS[name], blocks)


def write(results: Results, path: Path, notice: str, absence: str, scratch: Path | None) -> None:
    chapters = [_scores(results, absence), _data(results), *(_test(results, name) for name in results.tests)]
    chapters += tm_equations.chapters(results.models, results.recipe.seed)
    write_report(path, f"Tm models: {results.recipe.path.stem}", chapters, notice=notice, scratch=scratch)
