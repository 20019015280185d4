"""Print the scores in docs/accuracy-validation.md: python -m scripts.validate_accuracy"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from tests.simulated_pairs import BUNDLED, CHINA, LAWS, WINDOWS, cmonoc_sites, fit, labelled_samples, scores
from tmgrid.accuracy.terrain import Surroundings
from tmgrid.accuracy.training.metrics import score
from tmgrid.accuracy.training.tables import samples_of_tables
from tmgrid.core.accuracy_recipe import PairRules
from tmgrid.core.table_options import DEFAULT_OPTIONS

MODELS = ("mean", "rbf", "smooth")
SHOWN = ["n", "bias", "rmse", "samples_within_5mm", "stations_within_5mm", "interval_coverage"]


def real(folder: Path) -> pd.DataFrame:
    """Five folds of three stations, each also holding out the other stations' last half year."""
    samples = samples_of_tables([folder / "gnss/cmonoc-coast-pairs.csv.gz"], DEFAULT_OPTIONS, PairRules())[0]
    samples = Surroundings.of(BUNDLED, CHINA, max(WINDOWS)).with_features(samples, WINDOWS)
    fold, later = pd.factorize(samples["station"], sort=True)[0] % 5, samples["time"] >= "2011-07"
    splits = [
        samples.assign(test_set=np.select([fold == number, later], ["test_stations", "test_years"], "train"))
        for number in range(5)
    ]
    estimates = {
        name: pd.concat([fit(split, name).predict(split) for split in splits], ignore_index=True) for name in MODELS
    }
    return score(pd.concat(splits, ignore_index=True), estimates).set_index(["model", "test_set"])[SHOWN]


def simulated(folder: Path, law: str, seed: int, site_scatter: float) -> dict[str, float]:
    samples = labelled_samples(cmonoc_sites(folder), law, seed=seed, hours=3, site_scatter=site_scatter)
    table = scores(samples, [fit(samples, name, seed) for name in MODELS]).drop("train", level="test_set")
    return table[["rmse", "interval_coverage"]].round(2).stack().to_dict()


if __name__ == "__main__":
    data = Path(os.environ["TMGRID_TEST_DATA"])
    print(real(data).round(2).to_string(), flush=True)
    print("law, seed, scatter; then for", *MODELS, "in a later year and at unseen stations: RMSE, coverage")
    for law in LAWS:
        for seed, scatter in ((11, 0.0), (12, 0.05), (13, 0.1)):
            scatter *= law != "nothing"
            print(law, seed, scatter, *simulated(data, law, seed, scatter).values(), flush=True)
