"""Fit the coefficients that `anomaly` ships with, and print their scores on dates and regions held out.

    TMGRID_TEST_DATA=... python -m scripts.fit_anomaly [--write]

The fit is a ridge regression on worldwide soundings. Long records of single stations, and weather models' columns,
fill in what those few dates lack. The columns get coefficients of their own beside the common ones, so that a weather
model's way with inversions is not taken for the atmosphere's. Every row counts half with GPT3's 1-degree grid and half
with its 5-degree grid, so that one set of coefficients serves both.
"""

import argparse
import json
import os
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import GammaRegressor

from scripts.anomaly_rows import real_rows, region_folds
from tmgrid.models.tm import anomaly, ranges
from tmgrid.models.tm.files import load_model
from tmgrid.models.tm.model import table_readings

GRIDS = {1: "gpt2_1w.grd.gz", 5: "gpt3_5.grd"}  # GPT2w's 1-degree grid has GPT3's Tm, pressure and temperature
STATION_WEIGHT = 100  # a station's whole record counts as so many worldwide soundings
SEA_WEIGHT = 0.15
OWN_RIDGE = 100  # on the columns' own coefficients
REGIONS = range(6)
BANDS = [0, 20, 35, 50, 60, 90]
_COLUMN_SHARES = {"2 m": 1, "levels": 1, "regional": 0.2}


class Setting(NamedTuple):
    column_weight: float  # a global file counts as so many soundings
    ridge: float  # on each term, over its variance
    terms: int  # the first so many are used: those of the weather, with `bend`, or with the situation too


SETTINGS = [Setting(*values) for values in product([0, 150, 500], [1, 5, 25], [9, 10, 22])]


def _gross_errors(rows: pd.DataFrame) -> pd.Series:
    """Soundings that passed quality control, but whose surface or position cannot be right."""
    gross = (rows["bevis"] - rows["tm"]).abs().gt(20) | rows["warming"].abs().gt(35)
    return gross & rows["kind"].isin(["world", "station"])


def _weights(rows: pd.DataFrame) -> pd.Series:
    """A worldwide sounding has 1. A file of columns has 1 in all, by area and mostly on land."""
    is_column = rows["kind"].isin(list(_COLUMN_SHARES))
    weight = (np.cos(np.radians(rows["lat"])) * np.where(rows["land_point"], 1, SEA_WEIGHT)).where(is_column, 1)
    share = weight / weight.groupby([rows["kind"], rows["source"]]).transform("sum")
    share *= rows["kind"].map(_COLUMN_SHARES | {"station": STATION_WEIGHT})
    return share.fillna(1 / len(GRIDS))


def prepare(folder: Path) -> pd.DataFrame:
    """The rows, once for each of GPT3's grids, with their features, baselines, weights and regions."""
    real, family, parts = real_rows(folder), anomaly.Anomaly(), []
    for step, name in GRIDS.items():
        os.environ["TMGRID_GPT3_GRID"] = str(folder / "gpt" / name)
        features = family.features(table_readings(real, family.columns + family.optional_inputs))
        baselines = {name: load_model(name).predict(real) for name in ("bevis", "gpt3")}
        parts.append(real.rename(columns={"land": "land_point"}).assign(grid=step, **features, **baselines))
    rows = pd.concat(parts, ignore_index=True)
    gross = _gross_errors(rows)
    print(f"Gross errors left out: {gross.sum() / len(GRIDS):g}")
    rows = rows[~gross].reset_index(drop=True)
    return rows.assign(weight=_weights(rows), region=region_folds(rows))


def _features(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    return {str(name): values.to_numpy() for name, values in rows.items()}


class Regression:
    """Normal equations by date and region, from which any choice of them is fitted at once."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.names = list(dict(anomaly.terms(_features(rows[:1]))))
        self.world = rows[rows["kind"] == "world"]
        self.dates = sorted(self.world["source"].unique())
        self.x = anomaly.design(anomaly.terms(_features(self.world)))
        self.variance = self.x.var(axis=0)
        self._sums = {key: self._products(part) for key, part in rows.groupby(["kind", "source", "region"])}

    def _products(self, rows: pd.DataFrame) -> np.ndarray:
        """Of the common terms, those of columns from 2 m, those of columns from pressure levels, and the target."""
        x, kind = anomaly.design(anomaly.terms(_features(rows))), rows["kind"].iloc[0]
        both = np.column_stack(
            [x, x * (kind == "2 m"), x * (kind in ("levels", "regional")), rows["tm"] - rows["usual_tm"]]
        )
        return both.T * rows["weight"].to_numpy() @ both

    def ridge(self, setting: Setting) -> np.ndarray:
        """`curvature` is held at 0, since it runs away in a cold spell."""
        unused = np.equal(self.names, "curvature") | (np.arange(len(self.names)) >= setting.terms)
        return np.where(unused, 1e9, setting.ridge) * self.variance

    def fit(self, setting: Setting, dates: list[str], regions: list[int]) -> np.ndarray:
        """The common coefficients, from the worldwide soundings of these dates and all other rows, in these regions."""
        total = sum(
            products * (setting.column_weight if kind in _COLUMN_SHARES else 1)
            for (kind, source, region), products in self._sums.items()
            if region in regions and (kind != "world" or source in dates)
        )
        own = OWN_RIDGE * self.variance + 0.01  # their constants are all but free
        ridge = np.diag(np.concatenate([self.ridge(setting), own, own]))
        return np.linalg.solve(total[:-1, :-1] + ridge, total[:-1, -1])[: len(self.names)]

    def folds(self, dates: list[str], regions: list[int], by_region: bool) -> Iterator[tuple[np.ndarray, list, list]]:
        """Each date's rows, or those of a date and region, with the dates and regions that are left to fit to."""
        for date, region in product(dates, regions if by_region else [None]):
            held = (self.world["source"] == date) & self.world["region"].isin(regions if region is None else [region])
            yield held.to_numpy(), [d for d in dates if d != date], [r for r in regions if r != region]

    def errors(self, setting: Setting, dates: list[str], regions: list[int], by_region: bool) -> np.ndarray:
        """Of the worldwide soundings of these dates and regions, each held out in turn. Others are NaN."""
        errors = np.full(len(self.world), np.nan)
        for held, *others in self.folds(dates, regions, by_region):
            errors[held] = self.x[held] @ self.fit(setting, *others)
        return errors + (self.world["usual_tm"] - self.world["tm"]).to_numpy()


class Fit(NamedTuple):
    setting: Setting
    coefficients: np.ndarray
    rmse: float
    sigma_coefficients: np.ndarray

    def predict(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        parameters = {"coefficients": self.coefficients, "sigma_coefficients": self.sigma_coefficients}
        return anomaly.Anomaly().evaluate(_features(rows), parameters, self.rmse)[:2]


def choose_and_fit(regression: Regression, dates: list[str], regions: list[int]) -> Fit:
    """The whole procedure. The setting and the error's pattern both come from rows held out within these."""
    squares = {setting: regression.errors(setting, dates, regions, True) ** 2 for setting in SETTINGS}
    setting = min(SETTINGS, key=lambda setting: np.nanmean(squares[setting]))
    squared = regression.errors(setting, dates, regions, False) ** 2
    known, rmse = np.isfinite(squared), float(np.sqrt(np.nanmean(squared)))
    x = anomaly.design(anomaly.sigma_terms(_features(regression.world[known])))
    variance = GammaRegressor(alpha=0.02).fit(x[:, 1:], squared[known] / rmse**2 + 1e-9)
    pattern = np.append(variance.intercept_, variance.coef_) / 2
    return Fit(setting, regression.fit(setting, dates, regions), rmse, pattern)


def held_out(regression: Regression, *, by_region: bool) -> pd.DataFrame:
    """The worldwide soundings, each with Tm and sigma from a procedure that never saw its date, or nor its region."""
    parts = []
    for held, *others in regression.folds(regression.dates, list(REGIONS), by_region):
        fit, rows = choose_and_fit(regression, *others), regression.world[held]
        tm, sigma = fit.predict(rows)
        parts.append(rows.assign(anomaly=tm, sigma=sigma, without_ps=fit.predict(rows.assign(pressure=0.0))[0]))
    return pd.concat(parts)


def _score(rows: pd.DataFrame) -> dict[str, float]:
    errors = rows[["bevis", "gpt3", "anomaly", "without_ps"]].sub(rows["tm"], axis=0)
    rmse = np.sqrt((errors**2).mean())
    return {
        "n": len(rows),
        **rmse,
        "bias": errors["anomaly"].mean(),
        "worst": errors["anomaly"].abs().max(),
        "% below bevis": 100 * (1 - rmse["anomaly"] / rmse["bevis"]),
        "sigma": np.sqrt((rows["sigma"] ** 2).mean()),
        "% covered": 100 * (errors["anomaly"].abs() <= 1.645 * rows["sigma"]).mean(),
    }


def scores(rows: pd.DataFrame) -> pd.DataFrame:
    """By band of latitude and by date. China's stations have WMO numbers that begin with 5."""
    groups = {"all": rows, "China": rows[rows["station"].str.startswith("5")]}
    for edges in BANDS, [0, 30, 60]:
        for low, high in zip(edges, edges[1:]):
            groups[f"{low}-{high}"] = rows[rows["from_equator"].between(low, high, "right")]
    groups |= dict(list(rows.groupby("source")))
    return pd.DataFrame({name: _score(part) for name, part in groups.items()}).T


def write(rows: pd.DataFrame, regression: Regression, fit: Fit) -> None:
    extent = ranges.training_range(_features(rows), (*anomaly.Anomaly().guarded, "tm"))
    moments = regression.x.T @ regression.x + len(GRIDS) * np.diag(regression.ridge(fit.setting))
    numbers = {"coefficients": fit.coefficients, "rmse": np.array(fit.rmse)}
    numbers |= {"sigma_coefficients": fit.sigma_coefficients, "low": extent["low"], "high": extent["high"]}
    numbers |= {"moments": moments / len(regression.x)}
    found = {"terms": regression.names, "sigma_terms": list(dict(anomaly.sigma_terms(_features(rows[:1]))))}
    found |= {name: values.round(6).tolist() for name, values in numbers.items()}
    text = ",\n".join(f'  "{name}": {json.dumps(values)}' for name, values in found.items())
    Path(anomaly.__file__).with_suffix(".json").write_text(f"{{\n{text}\n}}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="replace the shipped coefficients")
    arguments = parser.parse_args()
    rows = prepare(Path(os.environ["TMGRID_TEST_DATA"]))
    regression = Regression(rows)
    for by_region, title in (False, "dates"), (True, "dates and regions"):
        for step, part in held_out(regression, by_region=by_region).groupby("grid"):
            print(
                f"\nWith {title} held out, on GPT3's {step}-degree grid:", scores(part).round(2).to_string(), sep="\n"
            )
    fit = choose_and_fit(regression, regression.dates, list(REGIONS))
    print(f"\nFitted to all, with {fit.setting}:", pd.Series(fit.coefficients, regression.names).round(3), sep="\n")
    if arguments.write:
        write(rows, regression, fit)


if __name__ == "__main__":
    main()
