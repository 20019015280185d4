"""The accuracy product: terrain features, training, and a month's grid. Pairs and weather are simulated."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.ndimage import generic_filter
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.neighbors import NearestNeighbors

from benchmarks.harness import Case, Seconds, Work, command, python, seconds
from tests import simulated_pairs as simulation
from tests.simulated_pairs import BUNDLED, CHINA, WINDOWS
from tmgrid.accuracy import grids
from tmgrid.accuracy.pairs import days_of
from tmgrid.accuracy.terrain import Surroundings
from tmgrid.core.grid import Grid
from tmgrid.models.accuracy.inputs import TERRAIN, WEATHER
from tmgrid.output.tables import write_table
from tmgrid.storage.store import Store

RECIPES = Path(__file__).parents[1] / "recipes"
PAPER_SIZE = {"weather_units": 136, "terrain_units": 18}
JULY = np.datetime64("2020-07")
_SKLEARN_TRAINING = """import io, sys, numpy, pandas
from matplotlib import pyplot
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GroupKFold, cross_val_predict
pairs = pandas.read_csv(sys.argv[1], parse_dates=["time"])
pairs["square"] = (pairs["ztd_model"] - pairs["ztd_gnss"]) ** 2
months = pairs.groupby(["lat", "lon", "height", pairs["time"].dt.year.rename("year"), pairs["time"].dt.month])
x, y = months[["ts", "es", "ztd_model"]].agg(["mean", "std"]).reset_index(), numpy.log(months["square"].mean())
model = HistGradientBoostingRegressor().fit(x.to_numpy(), y)
for groups in x["lat"], x["time"]:
    held_out = cross_val_predict(model, x.to_numpy(), y, groups=groups, cv=GroupKFold(5))
for shape in [(1, 1)] * 3 + [(2, 3), (1, 2), (1, 3)] * 2:
    for axes in pyplot.subplots(*shape, figsize=(9, 4), squeeze=False)[1].flat:
        axes.plot(y.to_numpy(), held_out, ".")
    pyplot.savefig(io.BytesIO(), dpi=110)"""


def _terrain_features(step: float) -> pd.DataFrame:
    grid = Grid(CHINA, step)
    lat, lon = np.meshgrid(grid.lat, grid.lon, indexing="ij")
    nodes = pd.DataFrame({"lat": lat.ravel(), "lon": lon.ravel()})
    return Surroundings.of(BUNDLED, CHINA, max(WINDOWS)).with_features(nodes, WINDOWS)


def _terrain_case() -> Case:
    return Case(
        "China's terrain features at 0.25°",
        lambda: _terrain_features(0.25),
        "SciPy's generic_filter, one of the ten",
        lambda: generic_filter(Surroundings.of(BUNDLED, CHINA, min(WINDOWS)).height, np.std, 9),
        faster=2,
        within=2,
        tenfold=lambda: _terrain_features(0.08),
        repeats=2,
    )


def _booster(samples: pd.DataFrame) -> HistGradientBoostingRegressor:
    return HistGradientBoostingRegressor().fit(samples[[*WEATHER, *TERRAIN]], np.log(samples["ztd_rms"]))


def _boost(samples: pd.DataFrame) -> None:
    """As many fits as `smooth` makes of its additive form: one, and three rounds of five folds."""
    for rows in [samples] + [samples.sample(frac=0.8, random_state=fold) for fold in range(15)]:
        _booster(rows)


def _fitting_cases(samples: Callable[[], pd.DataFrame]) -> Iterator[Case]:
    def rbf(count: int = 5821, **settings: object) -> Work:
        return lambda: simulation.fit(samples()[:count], "rbf", **PAPER_SIZE, **settings)

    def papers_search() -> Seconds:
        first, more = (seconds(rbf(search="paper", iterations=count)) for count in (1, 21))
        return Seconds(first + (more - first) * 999 / 20)

    yield Case(
        "rbf at the paper's size, our search",
        rbf(),
        "the paper's search, scaled from 21 iterations",
        papers_search,
        within=120,
        tenth=rbf(582),
        repeats=1,
        prepare=samples,
        note="growth is from a tenth of the samples",
    )
    yield Case(
        "rbf at the paper's size, its search",
        rbf(search="paper"),
        within=600,
        tenth=rbf(582, search="paper"),
        repeats=1,
        slow=True,
        prepare=samples,
        note="growth is from a tenth of the samples",
    )

    def more_samples() -> pd.DataFrame:
        """Each station has nine neighbours whose features are a little different."""
        rows, rng = pd.concat([samples()] * 10, ignore_index=True), np.random.default_rng(0)
        site = rows.groupby([rows["station"], rows.index // len(samples())]).ngroup()
        of_site, of_month = [*TERRAIN, "lat"], [*WEATHER[:-1], "ztd_rms"]
        rows[of_site] += rng.normal(0, 0.03, (site.max() + 1, len(of_site)))[site] * rows[of_site].std().to_numpy()
        rows[of_month] *= 1 + rng.normal(0, 0.003, (len(rows), len(of_month)))
        return rows

    yield Case(
        "smooth at the paper's size, with its interval",
        lambda: simulation.fit(samples(), "smooth"),
        "scikit-learn's gradient boosting",
        lambda: _boost(samples()),
        faster=2,
        tenfold=lambda: simulation.fit(more_samples(), "smooth"),
        repeats=2,
        prepare=samples,
    )


def _training_case(work: Path, sites: pd.DataFrame) -> Case:
    def prepare() -> None:
        for count in (25, 250):
            write_table(simulation.simulated_pairs(sites[:count], "sum", hours=6), work / f"{count}.csv")
            recipe = {"target": "ztd_rms", "data": {"source": "files", "paths": [f"{count}.csv"], "simulated": True}}
            recipe |= {"split": {"test_years": [2020], "station_share": 0.25}, "output": {"directory": "trained"}}
            (work / f"{count}.yaml").write_text(yaml.safe_dump(recipe))

    return Case(
        "tmgrid train, ztd_rms at 25 stations",
        command("train", work / "25.yaml"),
        "scikit-learn script: one model, no terrain, as many figures",
        lambda: python("-c", _SKLEARN_TRAINING, work / "25.csv"),
        tenfold=command("train", work / "250.yaml"),
        prepare=prepare,
    )


def _demo_build(work: Path, name: str, **keys: object) -> Work:
    """The demo's recipe with some keys changed. Making its weather does not count."""
    recipe = yaml.safe_load((RECIPES / "demo-accuracy.yaml").read_text())
    (path := work / f"{name}.yaml").write_text(yaml.safe_dump(recipe | keys | {"output": {"directory": name}}))

    def build() -> Seconds:
        command("build", path, "--dry-run")()
        return Seconds(seconds(command("build", path)))

    return cache(build)  # a second build would find nothing new


def _month_cases(work: Path, samples: Callable[[], pd.DataFrame]) -> Iterator[Case]:
    july = {"start": "2020-07-01", "end": "2020-07-31", "step": "1h"}
    builds = {step: _demo_build(work, f"{step}", resolutions=[step], time=july, accuracy=None) for step in (0.25, 0.8)}

    def features(step: float) -> pd.DataFrame:
        grid = Grid(CHINA, step)
        store, land = Store.open(work / f"{step}" / grid.label / "tm.zarr"), grids.land_nodes(grid)
        terrain = grids.terrain_features(store, land, Surroundings.of(BUNDLED, CHINA, max(WINDOWS)), np.array(WINDOWS))
        return terrain.join(grids.weather_features(store, land, days_of(JULY)))

    yield Case(
        "A China month's features at 0.25°",
        lambda: features(0.25),
        "that month's build",
        builds[0.25],
        faster=10,
        tenth=lambda: features(0.8),
        prepare=lambda: [build() for build in builds.values()],
        note="a build from coarse weather, which costs less than one from ERA5; growth is from a tenth of the nodes",
    )

    @cache
    def table() -> pd.DataFrame:
        builds[0.25]()
        return features(0.25)

    for name, settings in {"smooth": {}, "rbf": PAPER_SIZE | {"search": "paper", "iterations": 1}}.items():
        yield _grid_case(name, settings, samples, table)


def _grid_case(name: str, settings: dict, samples: Callable[[], pd.DataFrame], table: Callable) -> Case:
    model, booster = cache(lambda: simulation.fit(samples(), name, **settings)), cache(lambda: _booster(samples()))
    land = grids.land_nodes(Grid(CHINA, 0.25))

    def peer() -> None:
        booster().predict(table()[[*WEATHER, *TERRAIN]])
        for group in (["lat", "lon"], list(WEATHER[:-1]), list(TERRAIN)):
            known = samples()[group].drop_duplicates()
            mean, std = known.mean(), known.std()
            NearestNeighbors(n_neighbors=1, n_jobs=-1).fit((known - mean) / std).kneighbors(
                (table()[group] - mean) / std
            )

    return Case(
        f"A month's 0.25° grid from its features, {name}",
        lambda: grids.estimate_grids(model(), table(), land),
        "scikit-learn's boosting, and its neighbours for the flag",
        peer,
        within=3,
        tenfold=lambda: model().predict(pd.concat([table()] * 10, ignore_index=True)),
        repeats=2,
        prepare=lambda: (model(), booster(), table()),
    )


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    sites = simulation.cmonoc_sites(real_data)

    @cache
    def samples() -> pd.DataFrame:
        labelled = simulation.labelled_samples(sites, "sum", years=(2017, 2020), hours=6)
        return labelled[labelled["test_set"] == "train"].sample(5821, random_state=0)

    yield _terrain_case()
    yield from _fitting_cases(samples)
    yield _training_case(work, sites)
    yield from _month_cases(work, samples)
    yield Case(
        "The accuracy demo",
        command("build", RECIPES / "demo-accuracy.yaml", "--output", work / "demo"),
        within=60,
        repeats=1,
    )
