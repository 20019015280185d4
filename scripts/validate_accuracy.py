"""Print the scores in docs/accuracy.md: python -m scripts.validate_accuracy [coast] [us] [simulated]"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from tests.simulated_pairs import BUNDLED, LAWS, WINDOWS, cmonoc_sites, fit, labelled_samples, scores
from tmgrid.accuracy.terrain import Surroundings, span
from tmgrid.accuracy.training.metrics import score
from tmgrid.accuracy.training.tables import samples_of_tables
from tmgrid.core.accuracy_recipe import PairRules
from tmgrid.core.table_options import DEFAULT_OPTIONS
from tmgrid.models.accuracy.held_out import FOLDS
from tmgrid.models.accuracy.places import deal
from tmgrid.sources.tables import read_table

MODELS = ["mean", "line", "rbf", "smooth"]
ASSIGNMENTS = range(100, 110)  # seeds
SHOWN = ["rmse", "interval_coverage", "ztd_bias_rms", "ztd_bias_rmse"]


def samples_of(path: Path) -> pd.DataFrame:
    samples = samples_of_tables([path], DEFAULT_OPTIONS, PairRules())[0]
    region = span(samples["lat"].to_numpy(), samples["lon"].to_numpy())
    return Surroundings.of(BUNDLED, region, max(WINDOWS)).with_features(samples, WINDOWS)


def cross_validate(
    samples: pd.DataFrame, group: np.ndarray, later: pd.Series, models: list[str], seed: int
) -> pd.DataFrame:
    """Each fold holds out some groups, and the `later` samples of the others. The folds are pooled."""
    fold = deal(group, FOLDS, np.random.default_rng(seed))
    splits = [
        samples.assign(test_set=np.select([fold == number, later], ["test_stations", "test_years"], "train"))
        for number in range(FOLDS)
    ]
    scored = [split[split["scored"] & (split["test_set"] != "train")] for split in splits]
    estimates = {
        name: pd.concat(
            [fit(split, name, seed).predict(rows) for split, rows in zip(splits, scored)], ignore_index=True
        )
        for name in models
    }
    table = score(pd.concat(scored, ignore_index=True), estimates).set_index(["test_set", "model"])[SHOWN]
    return table.assign(below_mean=1 - table["rmse"] / table["rmse"].xs("mean", level="model"))


def print_spread(samples: pd.DataFrame, group: np.ndarray, later: pd.Series, models: list[str]) -> None:
    tables = pd.concat([cross_validate(samples, group, later, models, seed) for seed in ASSIGNMENTS])
    print(tables.groupby(["test_set", "model"]).agg(["median", "min", "max"]).round(3).to_string(), flush=True)


def coast(data: Path) -> None:
    samples = samples_of(data / "gnss/cmonoc-coast-pairs.csv.gz").assign(scored=True)
    print_spread(samples, pd.factorize(samples["station"], sort=True)[0], samples["time"] >= "2011-07", MODELS)


def sampling_noise(path: Path, stations: pd.Series) -> float:
    """How far a station's RMS moves when its days are drawn again, as an RMS over stations, in mm."""
    pairs, rng = read_table(path, ["station", "ztd_model", "ztd_gnss"]), np.random.default_rng(0)
    errors = 1000 * (pairs["ztd_model"] - pairs["ztd_gnss"])[pairs["station"].isin(stations)]
    variances = []
    for _, error in errors.groupby(pairs["station"], observed=True):
        draws = rng.choice(error, (1000, len(error)))
        variances.append(np.sqrt(np.mean(draws**2, axis=1)).var())
    return float(np.sqrt(np.mean(variances)))


def us(data: Path) -> None:
    """`smooth` was designed on the scores in the even squares of a chessboard of 1° blocks, so only the odd count."""
    path = data / "us-pairs/pairs.csv.gz"
    samples = samples_of(path)
    row, column = samples["lat"] // 1, samples["lon"] // 1
    samples["scored"] = (row + column) % 2 == 1
    stations = samples["station"][samples["scored"]]
    print(f"{len(stations)} stations are scored; sampling noise is {sampling_noise(path, stations):.2f} mm")
    none_later = pd.Series(False, samples.index)
    print("with single stations held out, so that the others in their block are known")
    print_spread(samples, np.arange(len(samples)), none_later, ["mean", "smooth"])
    print("with blocks held out")
    print_spread(samples, samples.groupby([row, column]).ngroup().to_numpy(), none_later, MODELS)


def simulated(data: Path) -> None:
    for law in LAWS:
        scatter = 0 if law == "nothing" else 0.05
        samples = labelled_samples(cmonoc_sites(data), law, seed=12, hours=3, site_scatter=scatter)
        table = scores(samples, [fit(samples, name, 12) for name in MODELS]).drop("train", level="test_set")
        print(law, table[["rmse", "interval_coverage"]].unstack().round(2).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    for part in (us, coast, simulated):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part(Path(os.environ["TMGRID_TEST_DATA"]))
