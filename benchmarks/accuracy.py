"""The accuracy product: terrain features, training, and a month's grid. Pairs and weather are simulated."""

import shutil
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.ndimage import generic_filter
from sklearn.ensemble import HistGradientBoostingRegressor

from benchmarks.harness import Case, Seconds, command
from tests import simulated_pairs as simulation
from tests.simulated_pairs import BUNDLED, CHINA, WINDOWS
from tmgrid.build.accuracy import grids
from tmgrid.core.grid import Grid
from tmgrid.models.accuracy.inputs import TERRAIN, WEATHER
from tmgrid.physics.terrain_statistics import window_statistics
from tmgrid.storage.store import Store
from tmgrid.train.accuracy.terrain import Surroundings

RECIPES = Path(__file__).parents[1] / "recipes"
PAPER_SIZE = {"weather_units": 136, "terrain_units": 18}
JULY = np.datetime64("2020-07")


def _terrain_features(step: float) -> pd.DataFrame:
    grid = Grid(CHINA, step)
    lat, lon = np.meshgrid(grid.lat, grid.lon, indexing="ij")
    nodes = pd.DataFrame({"lat": lat.ravel(), "lon": lon.ravel()})
    return Surroundings.of(BUNDLED, CHINA, max(WINDOWS)).with_features(nodes, WINDOWS)


def _terrain_cases() -> Iterator[Case]:
    yield Case(
        "China's terrain features at 0.25°",
        lambda: _terrain_features(0.25),
        within=2,
        tenfold=lambda: _terrain_features(0.08),
    )
    terrain = Surroundings.of(BUNDLED, CHINA, 230)
    yield Case(
        "Five terrain statistics in 230 km windows",
        lambda: window_statistics(terrain.height, terrain.lat, 0.25, 230),
        "SciPy's generic_filter, one statistic",
        lambda: generic_filter(terrain.height, np.std, 9),
        faster=2,
        repeats=1,
    )


def _boost(samples: pd.DataFrame) -> None:
    """As many fits as a calibrated model takes: one, and two rounds of five folds."""
    for rows in [samples] + [samples.sample(frac=0.8, random_state=fold) for fold in range(10)]:
        HistGradientBoostingRegressor().fit(rows[[*WEATHER, *TERRAIN]], np.log(rows["ztd_rms"]))


def _training_cases(work: Path, real_data: Path) -> Iterator[Case]:
    sites = simulation.cmonoc_sites(real_data)
    samples = simulation.labelled_samples(sites, "sum", years=(2017, 2020), hours=6)
    samples = samples[samples["test_set"] == "train"].sample(5821, random_state=0)
    yield Case(
        "rbf at the paper's size, our search",
        lambda: simulation.fit(samples, "rbf", **PAPER_SIZE),
        within=120,
        repeats=1,
    )
    yield Case(
        "rbf at the paper's size, its search",
        lambda: simulation.fit(samples, "rbf", search="paper", **PAPER_SIZE),
        within=600,
        repeats=1,
        slow=True,
    )
    yield Case(
        "smooth at the paper's size, with its interval",
        lambda: simulation.fit(samples, "smooth"),
        "scikit-learn's gradient boosting",
        lambda: _boost(samples),
        repeats=1,
    )
    for count in (25, 250):
        simulation.simulated_pairs(sites[:count], "sum", hours=6).to_csv(work / f"{count}.csv", index=False)
        recipe = {"target": "ztd_rms", "data": {"source": "files", "paths": [f"{count}.csv"], "simulated": True}}
        recipe |= {"split": {"test_years": [2020], "station_share": 0.25}, "output": {"directory": "trained"}}
        (work / f"{count}.yaml").write_text(yaml.safe_dump(recipe))
    small, large = (command("train", work / f"{count}.yaml") for count in (25, 250))
    yield Case("tmgrid train, ztd_rms at 25 stations", small, tenfold=large, repeats=1)


def _month_cases(work: Path, real_data: Path) -> Iterator[Case]:
    grid = Grid(CHINA, 0.25)
    recipe = yaml.safe_load((RECIPES / "demo-accuracy.yaml").read_text())
    recipe |= {"resolutions": [0.25], "time": {"start": "2020-07-01", "end": "2020-07-31", "step": "1h"}}
    (work / "month.yaml").write_text(yaml.safe_dump(recipe | {"accuracy": None, "output": {"directory": "month"}}))

    @cache
    def build() -> Seconds:
        command("build", work / "month.yaml", "--dry-run")()  # makes the weather
        start = time.perf_counter()
        command("build", work / "month.yaml")()
        return Seconds(time.perf_counter() - start)

    def features() -> pd.DataFrame:
        store, land = Store.open(work / "month/0p25/tm.zarr"), grids.land_nodes(grid)
        terrain = grids.terrain_features(store, land, Surroundings.of(BUNDLED, CHINA, max(WINDOWS)), np.array(WINDOWS))
        return terrain.join(grids.weather_features(store, land, JULY))

    build()
    note = "a build from coarse weather, which costs less than one from ERA5"
    yield Case("A China month's features at 0.25°", features, "that month's build", build, faster=10, note=note)
    samples = simulation.labelled_samples(simulation.cmonoc_sites(real_data), "sum", years=(2018, 2020))
    table, land = features(), grids.land_nodes(grid)
    for name, settings in {"smooth": {}, "rbf": PAPER_SIZE | {"particles": 2, "iterations": 1}}.items():
        model = simulation.fit(samples, name, **settings)
        yield Case(
            f"A month's 0.25° grid from its features, {name}",
            lambda model=model: grids.estimate_grids(model, table, land),
            within=3,
            tenfold=lambda model=model: model.predict(pd.concat([table] * 10, ignore_index=True)),
            repeats=1,
        )


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    yield from _terrain_cases()
    yield from _training_cases(work, real_data)
    yield from _month_cases(work, real_data)
    demo = command("build", RECIPES / "demo-accuracy.yaml", "--output", work / "demo")
    yield Case(
        "The accuracy demo", lambda: (shutil.rmtree(work / "demo", ignore_errors=True), demo()), within=60, repeats=1
    )
