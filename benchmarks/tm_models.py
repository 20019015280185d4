"""Fitting and applying Tm models, on simulated soundings of a network like China's."""

import os
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import RegularGridInterpolator
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

import tmgrid
from benchmarks import weather
from benchmarks.harness import Case, command, python, scaled
from benchmarks.products import each_added_day
from tests.tm_rows import simulated_rows
from tmgrid.core.parallel import run_all
from tmgrid.models.optimisers import Steps
from tmgrid.models.tm import ranges
from tmgrid.models.tm.families import FAMILIES
from tmgrid.models.tm.files import save_model
from tmgrid.models.tm.fitting import fit_model
from tmgrid.models.tm.model import POOLED, TmModel, table_readings
from tmgrid.models.tm.networks import Misfit, PsoBp
from tmgrid.sources import gpt3
from tmgrid.storage.store import Store
from tmgrid.train.tm_climatology import fit_harmonic

_PANDAS_BEVIS = """import sys, pandas
table = pandas.read_csv(sys.argv[1], parse_dates=["time"])
table.assign(tm_model=70.2 + 0.72 * table["ts"]).to_csv(sys.argv[2], index=False)"""
_SKLEARN_TRAINING = """import io, sys, pandas
from matplotlib import pyplot
from sklearn import linear_model, neural_network, preprocessing
table = pandas.read_csv(sys.argv[1], parse_dates=["time"])
table["doy"], train = table["time"].dt.dayofyear, table["time"].dt.year != 2017
inputs, test = ["ts", "es", "lat", "height", "doy"], table[~train]
x, y = preprocessing.scale(table[inputs]), preprocessing.scale(table["tm"])
network = neural_network.MLPRegressor(hidden_layer_sizes=11, activation="tanh", solver="lbfgs", random_state=0)
models = {"linear": linear_model.LinearRegression(), "network": network.set_params(max_iter=1000)}
errors = {name: model.fit(x[train], y[train]).predict(x[~train]) - y[~train] for name, model in models.items()}
errors = pandas.DataFrame(errors, test.index)
def panels(*shape):
    yield from pyplot.subplots(*shape, figsize=(9, 4))[1].flat
    pyplot.savefig(io.BytesIO(), dpi=110)
for axes, name in zip(panels(2, 3), [*inputs, "ps"]):
    table[train][::3].plot.scatter(name, "tm", 2, ax=axes)
for power in 1, 2:
    scores = (errors**power).groupby([test["lon"], test["lat"]]).mean().reset_index()
    for axes, name in zip(panels(1, 2), models):
        scores.plot.scatter("lon", "lat", c=name, ax=axes)
for classes in test["lat"] // 3, test["height"] // 250, test["time"].dt.month:
    for axes, power in zip(panels(1, 2), (1, 2)):
        (errors**power).groupby(classes).mean().plot(ax=axes)
for station in test["station"].unique()[:3]:
    for axes, name in zip(panels(1, 2), models):
        axes.plot(test["time"][test["station"] == station], errors[name][test["station"] == station], ".")
errors.plot.box().figure.savefig(io.BytesIO(), dpi=110)"""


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


def _psobp_fit(model: TmModel) -> Case:
    rows, steps = _rows(200_000), []

    class Counted(PsoBp):
        def descend(self, misfit: Misfit, weights: np.ndarray) -> Steps:
            for step in super().descend(misfit, weights):
                steps.append(step)
                yield step

    x, y = _scaled_inputs(model, rows[:20_000]), (rows["tm"] - rows["tm"].mean())[:20_000] / rows["tm"].std()
    peer = MLPRegressor(hidden_layer_sizes=(11,), activation="tanh", solver="lbfgs", max_iter=1000, random_state=0)
    return Case(
        "psobp with no error goal: fit 200,000 rows",
        lambda: fit_model(Counted(goal=0), rows, 0),
        "scikit-learn's L-BFGS, scaled from 20,000",
        scaled(lambda: peer.fit(x, y), 10),
        faster=2,
        within=60,
        tenth=lambda: _fit("psobp", 20_000, goal=0, iterations=len(steps), patience=len(steps)),
        repeats=1,
        note="growth is from a tenth of the rows in as many steps, since their number varies twofold with the seed",
    )


def _sklearn_network(model: TmModel) -> MLPRegressor:
    hidden, output = model.stations[POOLED]["hidden"], model.stations[POOLED]["output"]
    peer = MLPRegressor(hidden_layer_sizes=(len(hidden),), activation="tanh").partial_fit(np.eye(5), np.ones(5))
    peer.coefs_, peer.intercepts_ = [hidden[:, :-1].T.copy(), output[:-1, None]], [hidden[:, -1], output[-1:]]
    return peer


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


def _blocked_grnn(x: np.ndarray, points: np.ndarray, targets: np.ndarray, spreads: Sequence[float]) -> np.ndarray:
    lengths, both, sums = np.square(points).sum(axis=0), np.stack([targets, np.ones(len(targets))], axis=1), []
    for block in np.array_split(x, len(x) // 8):
        nearness = (2 * block) @ points - lengths
        nearness -= nearness.max(axis=1, keepdims=True)
        weights = nearness if len(spreads) == 1 else np.empty_like(nearness)
        for spread in spreads:
            np.maximum(np.multiply(nearness, 0.5 / spread**2, out=weights), -50, out=weights)
            sums.append(np.exp(weights, out=weights) @ both)
    return np.divide(*np.concatenate(sums).T)


def _grnn() -> Iterator[Case]:
    model, queries = _fit("grnn", 200_000, spread=0.01), _rows(1_000_000)
    rows, parameters = queries[:2000], model.stations[POOLED]
    x, points, targets = _scaled_inputs(model, rows), parameters["points"].astype(float), parameters["targets"]
    yield Case(
        "grnn of 200,000 rows: predict 2,000",
        lambda: model.predict(rows),
        "blocked NumPy",
        lambda: _blocked_grnn(x, points, targets, [0.01]),
        faster=20,
        tenfold=lambda: model.predict(queries[:20_000]),
        repeats=2,
        note=_gap(model, rows[:200], _blocked_grnn(x[:200], points, targets, [0.01])),
    )
    kept = points[:, :160_000].copy(), targets[:160_000]
    yield Case(
        "grnn: search 50 spreads on 200,000 rows",
        lambda: _fit("grnn", 200_000),
        "blocked NumPy, scaled from 40 rows held out",
        scaled(lambda: _blocked_grnn(x[:40], *kept, FAMILIES["grnn"]().spread), 5000),
        within=300,
        tenth=lambda: _fit("grnn", 20_000),
        repeats=1,
        note="growth is from a tenth of the rows; the job, every row against every other, grows 100-fold",
    )


def _gpt3_amplitudes(places: pd.DataFrame) -> np.ndarray:
    grid = gpt3.read_grid(gpt3.grid_path())
    lat, lon = np.arange(90 - grid.step / 2, -90, -grid.step), np.arange(grid.step / 2, 360, grid.step)
    return RegularGridInterpolator((lat, lon), grid.seasonal["tm"].T.reshape(len(lat), -1, 5))(places[["lat", "lon"]]).T


def _gpt3_waves(time: pd.Series) -> np.ndarray:
    angle = 2 * np.pi / 365.25 * (time.dt.dayofyear + time.dt.hour / 24).to_numpy()
    return np.array([np.ones(len(angle)), np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)])


def _scipy_gpt3(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(tm_model=np.einsum("wr,wr->r", _gpt3_amplitudes(rows), _gpt3_waves(rows["time"])))


def _grid_day(psobp: TmModel) -> Case:
    models = [*map(tmgrid.load_model, ("bevis", "gpt3", "anomaly")), psobp]
    start, lat, lon = np.datetime64("2016-07-01T00:00"), np.linspace(0, 55, 221), np.linspace(70, 140, 281)
    values = _rows(200_000).sample(24 * 221 * 281, replace=True, random_state=0)
    day = {name: values[name].to_numpy(np.float32).reshape(24, 221, 281) for name in ("ts", "es", "ps")}
    ten_days = {name: np.tile(field, (10, 1, 1)) for name, field in day.items()}
    height = values["height"].to_numpy(np.float32)[: 221 * 281].reshape(221, 281)
    peer, x = _sklearn_network(psobp), _scaled_inputs(psobp, values)

    nodes = pd.DataFrame({"lat": np.repeat(lat, len(lon)), "lon": np.tile(lon, len(lat))})

    def plain() -> list[np.ndarray]:
        climate = _gpt3_waves(pd.Series(start + 60 * np.arange(24))).T @ _gpt3_amplitudes(nodes)
        return [70.2 + 0.72 * day["ts"], climate, peer.predict(x)]

    def predict(fields: dict[str, np.ndarray]) -> None:
        for model in models:
            model.predict_grid(start + 60 * np.arange(len(fields["ts"])), lat, lon, height, fields)

    return Case(
        "bevis, gpt3, anomaly and psobp on a China day at 0.25 degrees",
        lambda: predict(day),
        "SciPy and scikit-learn, without anomaly, on scaled rows",
        plain,
        within=0.5,
        tenfold=lambda: predict(ten_days),
    )


def _build(work: Path, real_data: Path) -> Case:
    days = [work / f"day{number}.nc" for number in range(5)]
    models = ["bevis", "gpt3", "anomaly", "psobp.nc"]

    def prepare() -> None:
        weather.write_cds(weather.simulated(real_data), days[0])
        for number, path in enumerate(days[1:], 1):
            weather.copy_to_later_day(days[0], path, number)

    return Case(
        "build: each added China day with china.yaml's four models",
        each_added_day(work, days, tm_models=models),
        "the same without them",
        each_added_day(work, days),
        faster=1 / 1.5,
        repeats=1,
        prepare=prepare,
    )


class _Year:
    """A store's first day, read again for each day of a year. A real year would take 7 GB."""

    def __init__(self, store: Store) -> None:
        self._store, self.variables = store, store.variables
        self.lat, self.lon, self.height = store.lat, store.lon, store.height
        self.times = np.arange("2021", "2022", np.timedelta64(60, "m"), "M8[m]")
        self.status = np.ones(len(self.times))

    def days(self) -> np.ndarray:
        return self.times[::24]

    def day_slice(self, day: np.datetime64) -> slice:
        first = np.searchsorted(self.times, day)
        return slice(first, first + 24)

    def read(self, name: str, day: np.datetime64) -> np.ndarray:
        return self._store.read(name, self._store.times[0])


def _harmonic(work: Path) -> Case:
    @cache
    def year() -> Any:
        (recipe := work / "day.yaml").write_text(
            "name: day\nregion: {west: 70, east: 140, south: 0, north: 55}\nresolutions: [0.25]\n"
            "time: {start: 2021-07-01T00:00, end: 2021-07-01T23:00, step: 1h}\nweather: {source: simulated}\n"
            "terrain: {source: bundled}\noutput: {directory: day, formats: [zarr]}\n"
        )
        command("build", recipe)()
        return _Year(Store.open(work / "day/0p25/tm.zarr"))

    def read(days: np.ndarray) -> None:
        for day in days:
            year().read("tm", day)

    return Case(
        "harmonic: fit an hourly year of China at 0.25 degrees",
        lambda: fit_harmonic(year(), "", [], 0),
        "reading its Tm, on as many threads",
        lambda: run_all([partial(read, days) for days in np.array_split(year().days(), 4)]),
        faster=1 / 1.5,
        prepare=year,
        repeats=2,
        note="one stored day stands for each of the year's",
    )


def _commands(work: Path, psobp: Path) -> Iterator[Case]:
    small, middle, large, out = (work / f"{name}.csv" for name in ("small", "middle", "large", "out"))
    rows = _rows(200_000).round(dict.fromkeys(["ts", "es", "ps", "tm", "pwv"], 2))
    for path, table in (small, rows[:20_000]), (middle, rows):
        table.to_csv(path, index=False)
        path.with_suffix(".yaml").write_text(
            f"data: {{source: files, paths: [{path.name}]}}\nsplit: {{test_years: [2017]}}\n"
            "models: [linear, psobp, anomaly]\noutput: {directory: trained}\n"
        )
    heading, body = middle.read_text().split("\n", 1)
    large.write_text(f"{heading}\n{body * 10}")
    for model in ("anomaly", psobp):
        yield Case(
            f"tmgrid predict {Path(model).name}, 200,000 rows",
            command("predict", model, middle, "-o", out),
            "pandas script of Bevis's line",
            lambda: python("-c", _PANDAS_BEVIS, middle, out),
            tenfold=command("predict", model, large, "-o", out),
            repeats=2,
        )
    yield Case(
        "tmgrid.predict with gpt3, a table of 100,000 rows",
        lambda: tmgrid.predict("gpt3", _rows(1_000_000)[:100_000]),
        "SciPy's RegularGridInterpolator",
        lambda: _scipy_gpt3(_rows(1_000_000)[:100_000]),
        tenfold=lambda: tmgrid.predict("gpt3", _rows(1_000_000)),
    )
    yield Case(
        "tmgrid train: 3 models and the report, 20,000 rows",
        command("train", small.with_suffix(".yaml")),
        "scikit-learn script: 2 models and as many figures",
        lambda: python("-c", _SKLEARN_TRAINING, small),
        tenfold=command("train", middle.with_suffix(".yaml")),
        repeats=1,
    )


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    os.environ["TMGRID_GPT3_GRID"] = str(real_data / "gpt" / "gpt2_1w.grd.gz")
    psobp = _fit("psobp", 20_000)
    save_model(psobp, work / "psobp.nc")
    yield _psobp_fit(psobp)
    yield _svr()
    yield from _grnn()
    yield _grid_day(psobp)
    yield _build(work, real_data)
    yield _harmonic(work)
    yield from _commands(work, work / "psobp.nc")
