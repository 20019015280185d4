"""Print the tables of docs/tm-validation.md that compare the fitted models.

TMGRID_TEST_DATA=... python -m scripts.score_tm_models
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from scripts.anomaly_rows import real_rows, region_folds
from tmgrid.models.tm.families import FAMILIES
from tmgrid.models.tm.files import load_model
from tmgrid.models.tm.fitting import fit_model

SEEDS = range(10)
CANDIDATES = {name: family() for name, family in FAMILIES.items() if family.dimensions}
CANDIDATES["linear (ps, ts, es)"] = FAMILIES["linear"](inputs=("ps", "ts", "es"))
CANDIDATES["anomaly"] = FAMILIES["anomaly"](prior_rows=0)  # the shipped coefficients have seen these rows


def _rmse(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def later_year(rows: pd.DataFrame, year: int) -> pd.DataFrame:
    training, test = rows[rows["time"].dt.year < year], rows[rows["time"].dt.year == year]
    runs = {name: [load_model(name)] for name in ("bevis", "gpt3")}
    runs |= {name: [fit_model(family, training, seed) for seed in SEEDS] for name, family in CANDIDATES.items()}
    scores = {}
    for name, models in runs.items():
        errors = [model.predict(test) - test["tm"].to_numpy() for model in models]
        scores[name] = {
            "rmse": _rmse(errors[0]),
            "bias": errors[0].mean(),
            "worst seed": np.max(list(map(_rmse, errors))),
        }
    return pd.DataFrame(scores).T.assign(n=len(test))


def other_places(rows: pd.DataFrame, folds: np.ndarray) -> pd.Series:
    """RMSE over the rows that both models give a value for, each from a fit without its fold."""
    errors = pd.DataFrame(np.nan, rows.index, ["psobp", "anomaly"])
    for held in (folds == fold for fold in np.unique(folds)):
        for name in errors:
            errors.loc[held, name] = fit_model(CANDIDATES[name], rows[~held], 0).predict(rows[held]) - rows["tm"][held]
    return errors.dropna().apply(_rmse)


def main() -> None:
    folder = Path(os.environ["TMGRID_TEST_DATA"])
    os.environ["TMGRID_GPT3_GRID"] = str(folder / "gpt" / "gpt2_1w.grd.gz")
    rows = real_rows(folder).query("land")
    rows["station"] = rows.groupby(["lat", "lon"]).ngroup().astype(str)
    for station, year in (("Haikou", 2021), ("Brisbane", 2015)):
        print(station, year, later_year(rows[rows["source"] == station], year).round(2), sep="\n")
    for kind in ("2 m", "levels"):
        part = rows[rows["kind"] == kind]
        scattered = np.random.default_rng(0).integers(6, size=rows["station"].nunique())[part["station"].astype(int)]
        schemes = {"regions": region_folds(part), "scattered places": scattered}
        print(
            kind, pd.DataFrame({name: other_places(part, folds) for name, folds in schemes.items()}).round(2), sep="\n"
        )


if __name__ == "__main__":
    main()
