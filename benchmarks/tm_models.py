"""Fitting and applying Tm models, on simulated soundings of a network like China's."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

import tmgrid
from benchmarks import weather
from benchmarks.harness import Case, command, python
from benchmarks.products import each_added_day
from tests.tm_rows import simulated_rows
from tmgrid.models.tm import FAMILIES, ranges
from tmgrid.models.tm.files import save_model
from tmgrid.models.tm.fitting import fit_model
from tmgrid.models.tm.model import POOLED, TmModel, table_readings
from tmgrid.models.tm.networks import forward

_PANDAS_BEVIS = """import sys, pandas
table = pandas.read_csv(sys.argv[1], parse_dates=["time"])
table.assign(tm_model=70.2 + 0.72 * table["ts"]).to_csv(sys.argv[2], index=False)"""


@cache
def _rows(count: int, seed: int = 0) -> pd.DataFrame:
    return simulated_rows(88, -(-count // 176), seed, "12h").sample(count, random_state=0, ignore_index=True)


def _fit(name: str, count: int, **settings: object) -> TmModel:
    return fit_model(FAMILIES[name].model_validate(settings), _rows(200_000)[:count], 0)


def _scaled_inputs(model: TmModel, rows: pd.DataFrame) -> np.ndarray:
    """As a peer wants them: (row, input), prepared outside its time."""
    features = model.family.features(table_readings(rows, model.inputs))
    return np.ascontiguousarray(ranges.scaled(features, model.stations[POOLED]).T, float)


def _gap(model: TmModel, rows: pd.DataFrame, theirs: np.ndarray) -> str:
    parameters = model.stations[POOLED]
    gap = np.nanmax(np.abs(model.predict(rows) - (theirs / parameters["tm_scale"] + parameters["tm_offset"])))
    return f"within {gap:.1g} K; ours includes scaling and the range check"


def _network(model: TmModel) -> Iterator[Case]:
    rows = _rows(1_000_000)
    hidden, output = model.stations[POOLED]["hidden"], model.stations[POOLED]["output"]
    x, peer = _scaled_inputs(model, rows), MLPRegressor(hidden_layer_sizes=(len(hidden),), activation="tanh")
    peer.partial_fit(x[:200], x[:200, 0])
    peer.coefs_, peer.intercepts_ = [hidden[:, :-1].T.copy(), output[:-1, None]], [hidden[:, -1], output[-1:]]
    few, few_by_input = x[:100_000], np.ascontiguousarray(x[:100_000].T, np.float32)
    yield Case(
        "psobp: the network alone, 100,000 scaled rows",
        lambda: forward(few_by_input, hidden, output),
        "scikit-learn, same weights",
        lambda: peer.predict(few),
        faster=3,
        repeats=15,
    )
    yield Case(
        "psobp: predict a table of 1,000,000 rows",
        lambda: model.predict(rows),
        "scikit-learn, same weights",
        lambda: peer.predict(x),
        faster=3,
        repeats=5,
        note=_gap(model, rows, peer.predict(x)),
    )


def _svr() -> Case:
    model, rows = _fit("svr", 3000, c=4, gamma=1), _rows(200_000)[-20_000:]
    parameters, training, x = model.stations[POOLED], _rows(200_000)[:3000], _scaled_inputs(model, rows)
    target = (training["tm"] - parameters["tm_offset"]) * parameters["tm_scale"]
    peer = SVR(C=4, gamma=1, epsilon=0.05).fit(_scaled_inputs(model, training), target)
    return Case(
        "svr: predict 20,000 rows",
        lambda: model.predict(rows),
        "scikit-learn",
        lambda: peer.predict(x),
        faster=2,
        tenfold=lambda: model.predict(_rows(200_000)),
        note=_gap(model, rows, peer.predict(x)),
    )


def _grnn() -> Case:
    model, queries = _fit("grnn", 200_000, spread=0.01), _rows(1_000_000)
    rows, parameters = queries[:2000], model.stations[POOLED]
    x, points, targets = _scaled_inputs(model, rows), parameters["points"].astype(float), parameters["targets"]
    lengths, both = np.square(points).sum(axis=0), np.stack([targets, np.ones(len(targets))], axis=1)

    def blocked() -> np.ndarray:
        sums = []
        for block in np.array_split(x, len(x) // 8):
            exponent = (2 * block) @ points - lengths
            exponent -= exponent.max(axis=1, keepdims=True)
            exponent *= 0.5 / 0.01**2
            sums.append(np.exp(np.maximum(exponent, -50, out=exponent), out=exponent) @ both)
        return np.divide(*np.concatenate(sums).T)

    return Case(
        "grnn of 200,000 rows: predict 2,000",
        lambda: model.predict(rows),
        "blocked NumPy",
        blocked,
        faster=20,
        tenfold=lambda: model.predict(queries[:20_000]),
        note=_gap(model, rows, blocked()),
    )


def _grid_day(models: list[TmModel]) -> Case:
    times, lat, lon = (
        np.arange("2016-07-01", "2016-07-02", 60, "M8[m]"),
        np.linspace(0, 55, 221),
        np.linspace(70, 140, 281),
    )
    values = _rows(200_000).sample(24 * 221 * 281, replace=True, random_state=0)
    fields = {name: values[name].to_numpy(np.float32).reshape(24, 221, 281) for name in ("ts", "es", "ps")}
    height = values["height"].to_numpy(np.float32)[: 221 * 281].reshape(221, 281)
    name = "bevis, gpt3, anomaly and psobp on a China day at 0.25 degrees"
    return Case(name, lambda: [model.predict_grid(times, lat, lon, height, fields) for model in models], within=0.5)


def _build(work: Path, real_data: Path) -> Case:
    days = [work / f"day{number}.nc" for number in range(5)]

    def prepare() -> None:
        weather.write_cds(weather.simulated(real_data), days[0])
        for number, path in enumerate(days[1:], 1):
            weather.copy_to_later_day(days[0], path, number)

    return Case(
        "build: each added China day with china.yaml's four models",
        each_added_day(work, days, tm_models=["bevis", "gpt3", "anomaly", "psobp.nc"]),
        "the same without them",
        each_added_day(work, days),
        faster=1 / 1.5,
        repeats=1,
        prepare=prepare,
    )


def _commands(work: Path, psobp: Path) -> Iterator[Case]:
    tables = {count: work / f"rows{count}.csv" for count in (20_000, 200_000)}
    for count, path in tables.items():
        _rows(200_000)[:count].round(dict.fromkeys(["ts", "es", "ps", "tm", "pwv"], 2)).to_csv(path, index=False)
        path.with_suffix(".yaml").write_text(
            f"data: {{source: files, paths: [{path.name}]}}\nsplit: {{test_years: [2017]}}\n"
            "models: [linear, psobp, anomaly]\noutput: {directory: trained}\n"
        )
    small, large, out = *tables.values(), work / "out.csv"
    for model in ("bevis", "anomaly", psobp):
        yield Case(
            f"tmgrid predict {Path(model).name}, 200,000 rows",
            command("predict", model, large, "-o", out),
            "pandas script of Bevis's line",
            lambda: python("-c", _PANDAS_BEVIS, large, out),
        )
    yield Case(
        "tmgrid.predict with anomaly, a table of 100,000 rows",
        lambda: tmgrid.predict("anomaly", _rows(1_000_000)[:100_000]),
        tenfold=lambda: tmgrid.predict("anomaly", _rows(1_000_000)),
    )
    training = [command("train", path.with_suffix(".yaml")) for path in (small, large)]
    yield Case("tmgrid train: 3 models and the report, 20,000 rows", training[0], tenfold=training[1], repeats=1)


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    os.environ["TMGRID_GPT3_GRID"] = str(real_data / "gpt" / "gpt2_1w.grd.gz")
    psobp, rows = _fit("psobp", 20_000), _rows(200_000)[:20_000]
    save_model(psobp, work / "psobp.nc")
    x, y = _scaled_inputs(psobp, rows), (rows["tm"] - rows["tm"].mean()) / rows["tm"].std()
    peer = MLPRegressor(hidden_layer_sizes=(11,), activation="tanh", solver="lbfgs", max_iter=1000, random_state=0)
    yield Case(
        "psobp with no error goal: fit 200,000 rows", lambda: _fit("psobp", 200_000, goal=0), within=60, repeats=1
    )
    yield Case(
        "psobp with no error goal: fit 20,000 rows",
        lambda: _fit("psobp", 20_000, goal=0),
        "scikit-learn, L-BFGS",
        lambda: peer.fit(x, y),
        repeats=1,
    )
    yield from _network(psobp)
    yield _svr()
    yield _grnn()
    yield Case("grnn: search 50 spreads on 20,000 rows", lambda: _fit("grnn", 20_000), repeats=1)
    yield Case(
        "grnn: search 50 spreads on 200,000 rows", lambda: _fit("grnn", 200_000), within=300, repeats=1, slow=True
    )
    yield _grid_day([*map(tmgrid.load_model, ("bevis", "gpt3", "anomaly")), psobp])
    yield _build(work, real_data)
    yield from _commands(work, work / "psobp.nc")
