"""Fit the coefficients that `anomaly` ships with, and print their held-out scores.

    TMGRID_TEST_DATA=... python -m scripts.fit_anomaly [--write]

Every row counts twice, with GPT3's 1-degree and 5-degree grids, so that one set of coefficients serves both.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from scripts.anomaly_rows import real_rows, region_folds
from tmgrid.models.tm import anomaly, ranges
from tmgrid.models.tm.files import load_model
from tmgrid.models.tm.model import table_readings
from tmgrid.sources.soundings.read import read_station_list

GRIDS = {1: "gpt2_1w.grd.gz", 5: "gpt3_5.grd"}  # GPT2w's 1-degree grid has GPT3's Tm, pressure and temperature

# Each source's weight. A forecast's 2 m values have stronger inversions than stations do, and pressure levels have
# weaker ones, so both kinds take part. Vienna counts double as the one station with a winter.
KIND_WEIGHT = {"2 m": 0.5, "levels": 0.15, "regional": 0.01, "soundings": 0.1}
SEA_WEIGHT = 0.12


def _unit_vectors(table: pd.DataFrame) -> np.ndarray:
    lat, lon = np.radians(table["lat"]), np.radians(table["lon"])
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def weigh(rows: pd.DataFrame, folder: Path) -> pd.Series:
    """By area, and by the radiosonde stations within 640 km, which stand for where people measure."""
    stations = read_station_list(folder / "soundings/igra/igra2-station-list.txt").query("last_year >= 2015")
    tree = KDTree(_unit_vectors(stations.dropna(subset=["lat", "lon"])))
    weight = rows["area"] * (0.5 + tree.query_ball_point(_unit_vectors(rows), 0.1, return_length=True).clip(max=10))
    weight /= weight.groupby([rows["source"], rows["kind"], rows["land"]]).transform("sum")
    weight *= rows["kind"].map(KIND_WEIGHT) * np.where(rows["land"], 1, SEA_WEIGHT) * (1 + (rows["source"] == "Vienna"))
    return weight / weight.sum()


def prepare(folder: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows with their features, baselines and weights, and the matrix of terms."""
    real, family, parts = real_rows(folder), anomaly.Anomaly(), []
    for step, name in GRIDS.items():
        os.environ["TMGRID_GPT3_GRID"] = str(folder / "gpt" / name)
        features = family.features(table_readings(real, family.columns))
        parts.append(
            real.assign(grid=step, **features, **{name: load_model(name).predict(real) for name in ("bevis", "gpt3")})
        )
    rows = pd.concat(parts, ignore_index=True)
    rows["area"] = np.cos(np.radians(rows["lat"]))
    rows["weight"] = weigh(rows, folder)
    rows["region"] = region_folds(rows)
    return rows, anomaly.design({name: rows[name].to_numpy() for name in features})


def fit(rows: pd.DataFrame, x: np.ndarray) -> np.ndarray:
    weighted = x.T * rows["weight"].to_numpy()
    return np.linalg.solve(weighted @ x, weighted @ (rows["tm"] - rows["usual_tm"]).to_numpy())


def held_out(rows: pd.DataFrame, x: np.ndarray, *, whole_files: bool) -> np.ndarray:
    """Each row's Tm from a fit without its station or regional file, or else without its region in any file.

    With `whole_files`, the fit lacks the rest of the row's global file too, and so its season and hour.
    """
    is_global = rows["kind"].isin(["2 m", "levels"]).to_numpy()
    source, region, tm = rows["source"].factorize()[0], rows["region"].to_numpy(), rows["usual_tm"].to_numpy().copy()
    needed = rows[["weight", "tm", "usual_tm"]]
    for one_source, one_region in sorted(set(zip(source, np.where(is_global, region, -1)))):
        test = (source == one_source) & ((region == one_region) | (one_region < 0))
        unseen = test | (region == one_region) | (whole_files & (source == one_source))
        tm[test] += x[test] @ fit(needed[~unseen], x[~unseen])
    return tm


def rmse(rows: pd.DataFrame, model: str, weight: str = "area") -> float:
    return float(np.sqrt(np.average((rows[model] - rows["tm"]) ** 2, weights=rows[weight])))


def scores(rows: pd.DataFrame) -> pd.DataFrame:
    """RMSE over land, weighted by area, and how far the held-out one lies below the better baseline."""
    land = rows[rows["land"]]
    is_global = land["kind"].isin(["2 m", "levels"])
    groups = [*land.groupby(["kind", "source", "grid"])]
    for pooled in (land[is_global], land[is_global].assign(kind="both")):
        groups += pooled.assign(source="all global files").groupby(["kind", "source", "grid"])
    models = ("bevis", "gpt3", "fitted", "held_out", "file_held_out")
    table = pd.DataFrame({key: {model: rmse(part, model) for model in models} for key, part in groups}).T
    return table.assign(gain_percent=100 * (1 - table["held_out"] / table[["bevis", "gpt3"]].min(axis=1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="replace the shipped coefficients")
    write = parser.parse_args().write
    rows, x = prepare(Path(os.environ["TMGRID_TEST_DATA"]))
    coefficients, names = fit(rows, x), list(anomaly.terms(rows))
    rows["fitted"] = rows["usual_tm"] + x @ coefficients
    rows["held_out"], rows["file_held_out"] = (held_out(rows, x, whole_files=whole) for whole in (False, True))
    print(scores(rows).round(2).to_string())

    error = rmse(rows, "file_held_out", "weight")
    print(f"\nWeighted RMSE with files held out: {error:.3f} K. Each term's coefficient, and that RMSE without it:")
    for number, name in enumerate(names):
        rows["without"] = held_out(rows, np.delete(x, number, axis=1), whole_files=True)
        print(f"{name:12} {coefficients[number]:7.3f} {rmse(rows, 'without', 'weight'):.3f}")

    if write:
        found = {"coefficients": coefficients, "moments": (x.T * rows["weight"].to_numpy()) @ x}
        found |= {"rmse": np.round(rmse(rows[rows["land"] & (rows["kind"] == "2 m")], "file_held_out"), 1)}
        extent = ranges.training_range(rows, (*anomaly.Anomaly().guarded, "tm"))
        found |= {"low": extent["low"], "high": extent["high"]}
        lines = [f'"{key}": {json.dumps(value.round(6).tolist())}' for key, value in found.items()]
        text = ",\n  ".join([f'"terms": {json.dumps(names)}', *lines])
        Path(anomaly.__file__).with_suffix(".json").write_text(f"{{\n  {text}\n}}\n")


if __name__ == "__main__":
    main()
