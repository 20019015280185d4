"""Print the tables of docs/tm-models.md that compare the fitted models.

TMGRID_TEST_DATA=... python -m scripts.score_tm_models
"""

import logging
import os
from pathlib import Path

import numpy as np
import pandas as pd

from scripts.anomaly_rows import real_rows, region_folds
from tmgrid.models.tm.families import FAMILIES
from tmgrid.models.tm.files import load_model
from tmgrid.models.tm.fitting import fit_model
from tmgrid.models.tm.model import TmModel

SEEDS = range(5)
LATER_YEARS = {"Haikou": 2021, "Brisbane": 2015, "Perth": 2017, "San Diego": 2017}
CANDIDATES = {name: family() for name, family in FAMILIES.items() if family.dimensions}
CANDIDATES["linear (ps, ts, es)"] = FAMILIES["linear"](inputs=("ps", "ts", "es"))
CANDIDATES["anomaly"] = FAMILIES["anomaly"](prior_rows=0)  # the shipped coefficients have seen these rows
# The paper's error goal is met early where Tm spans 80 K, so psobp is also run without it, and with more patience.
WORLDWIDE = {name: CANDIDATES[name] for name in ("psobp", "anomaly")}
WORLDWIDE["psobp, no goal"] = FAMILIES["psobp"](goal=0, patience=30)


def _rmse(errors: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(errors**2)))


def _errors(model: TmModel, rows: pd.DataFrame) -> np.ndarray:
    return model.predict(rows) - rows["tm"].to_numpy()


def later_year(rows: pd.DataFrame, year: int) -> dict[str, float]:
    """RMSE in that year after a fit to those before it, as the median over seeds."""
    training, test = rows[rows["time"].dt.year < year], rows[rows["time"].dt.year == year]
    runs = {name: [load_model(name)] for name in ("bevis", "gpt3")}
    runs |= {name: [fit_model(family, training, seed) for seed in SEEDS] for name, family in CANDIDATES.items()}
    scores = {name: np.median([_rmse(_errors(model, test)) for model in models]) for name, models in runs.items()}
    tm, sigma = runs["harmonic"][0].predict_with_sigma(test)
    return scores | {"n": len(test), "% in harmonic's interval": 100 * np.mean(abs(tm - test["tm"]) <= 1.645 * sigma)}


def other_places(rows: pd.DataFrame, folds: np.ndarray, seed: int) -> pd.Series:
    """RMSE over the rows that every model gives a value for, each from a fit without its fold."""
    errors = pd.DataFrame(np.nan, rows.index, list(WORLDWIDE))
    for held in (folds == fold for fold in np.unique(folds)):
        for name, family in WORLDWIDE.items():
            errors.loc[held, name] = _errors(fit_model(family, rows[~held], seed), rows[held])
    errors = errors.assign(bevis=_errors(load_model("bevis"), rows)).dropna()
    return pd.concat([errors.apply(_rmse), pd.Series({"n": len(errors)})])


def main() -> None:
    logging.disable()
    folder = Path(os.environ["TMGRID_TEST_DATA"])
    os.environ["TMGRID_GPT3_GRID"] = str(folder / "gpt" / "gpt2_1w.grd.gz")
    rows = real_rows(folder)
    scores = {name: later_year(rows[rows["source"] == name], year) for name, year in LATER_YEARS.items()}
    print(pd.DataFrame(scores).round(2))
    for kind in ("world", "2 m", "levels"):
        part = rows[(rows["kind"] == kind) & rows["land"]]
        runs = pd.DataFrame([other_places(part, region_folds(part), seed) for seed in SEEDS])
        print(f"\nRegions held out of: {kind}", runs.agg(["median", "min", "max"]).round(2), sep="\n")


if __name__ == "__main__":
    main()
