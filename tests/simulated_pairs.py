"""Simulated pairs of delays, under several laws of error. None of the laws has the form of a model."""

from functools import cache

import numpy as np
import pandas as pd

from tmgrid.accuracy.pairs import monthly_samples
from tmgrid.accuracy.terrain import Surroundings
from tmgrid.accuracy.training.metrics import score
from tmgrid.core.accuracy_recipe import PairRules, PlainSettings, RbfSettings
from tmgrid.core.grid import Region
from tmgrid.core.source_recipe import BundledTerrain
from tmgrid.core.training_recipe import Split
from tmgrid.models.accuracy.model import AccuracyModel, Provenance
from tmgrid.physics.sphere import cartesian
from tmgrid.train.splits import label_rows

CHINA = Region(west=70, east=140, south=0, north=55)
BUNDLED = BundledTerrain(source="bundled")
WINDOWS = (230.0, 4700.0)

# The standard deviation in mm, from the season (-1 to 1), vapour pressure (hPa) and relief (km).
LAWS = {
    "sum": lambda season, es, relief: 6 + 2 * season + 0.35 * es + 2.5 * relief,
    "quadrature": lambda season, es, relief: np.sqrt(16 + (0.6 * es) ** 2 + (relief * (3.5 + 1.5 * season)) ** 2),
    "product": lambda season, es, relief: (4 + 1.6 * np.sqrt(es)) * (1 + 0.2 * season) * (1 + 0.3 * np.sqrt(relief)),
    "steps": lambda season, es, relief: 6 + 3 * (season > 0.5) + 7 * (es > 14) + 6 * (relief > 1.5),
    "nothing": lambda season, es, relief: 11 + 0 * es,
}


@cache
def _surroundings():
    return Surroundings.of(BUNDLED, CHINA, max(WINDOWS))


def _terrain_at(sites):
    """Height, and relief in a box of 2 degrees, which is not a window of the features."""
    terrain = _surroundings()
    height = terrain.height
    cells = zip(np.searchsorted(terrain.lat, sites.lat), ((sites.lon - terrain.lon[0]) % 360 * 4).astype(int))
    return np.array([(height[i, j], np.ptp(height[max(i - 4, 0) : i + 5, max(j - 4, 0) : j + 5])) for i, j in cells]).T


def random_sites(count, seed=0):
    rng = np.random.default_rng(seed)
    sites = pd.DataFrame({"lat": rng.uniform(23, 45, count), "lon": rng.uniform(85, 118, count)})
    return sites.assign(station=[f"S{number:03}" for number in range(count)], height=_terrain_at(sites)[0]).round(3)


def cmonoc_sites(real_data):
    """The geoid's tens of metres do not matter to a simulation."""
    return pd.read_csv(real_data / "gnss/cmonoc-stations.csv").rename(columns={"ellipsoidal_height": "height"})


def simulated_pairs(sites, law, *, years=(2019, 2020), hours=12, seed=0, site_scatter=0.05, regional=0.0):
    """`site_scatter` is each station's own share of error, and `regional` that of a smooth field no feature sees."""
    rng = np.random.default_rng(seed)
    times = pd.date_range(f"{years[0]}", f"{years[-1] + 1}", freq=f"{hours}h", inclusive="left")
    lat, lon, height = (sites[name].to_numpy() for name in ("lat", "lon", "height"))
    shape = (len(times), len(sites))
    month = (times.year - years[0]) * 12 + times.month - 1
    season = -np.cos(2 * np.pi * (times.day_of_year.to_numpy()[:, None] - 18) / 365.25)

    def weather():
        return 0.9 * rng.normal(size=shape) + 0.4 * rng.normal(size=(month.max() + 1, len(sites)))[month]

    ts = 312 - 0.65 * lat - 0.0042 * height + 0.42 * (lat - 8) * season + (3.5 - season) * weather()
    humidity = np.clip(0.35 + 0.011 * (lon - 85) + 0.08 * season + 0.12 * weather(), 0.05, 1)
    es = humidity * 6.112 * np.exp(17.62 * (ts - 273.15) / (ts - 30.03))
    ztd = 2.305 * np.exp(-height / 8300) + 0.0105 * es + 0.012 * weather()
    waves = np.cos(cartesian(lat, lon) @ rng.normal(0, 1 / 500, (3, 50)) + rng.uniform(0, 2 * np.pi, 50))
    own = np.exp(site_scatter * rng.normal(size=len(sites)) + regional * waves.sum(axis=1) / 5)
    error = LAWS[law](season, es, _terrain_at(sites)[1] / 1000) * own * rng.normal(size=shape) / 1000
    columns = {"ztd_model": ztd.round(4), "ztd_gnss": (ztd - error).round(4), "ts": ts.round(2), "es": es.round(2)}
    table = sites[["station", "lat", "lon", "height"]].iloc[np.tile(np.arange(len(sites)), len(times))]
    return table.reset_index(drop=True).assign(
        time=times.repeat(len(sites)), **{k: v.ravel() for k, v in columns.items()}
    )


def labelled_samples(sites, law, *, seed=0, **options):
    """Monthly samples with all their features, split into the paper's three sets."""
    samples = monthly_samples(simulated_pairs(sites, law, seed=seed, **options), PairRules())[0]
    samples = _surroundings().with_features(samples, WINDOWS)
    return samples.assign(test_set=label_rows(samples, Split(test_years=[2020], station_share=0.25), seed))


def fit(samples, name, seed=0, **settings):
    chosen = (RbfSettings if name == "rbf" else PlainSettings)(name=name, **settings)
    provenance = Provenance("bevis1994", np.array(WINDOWS), simulated=True)
    return AccuracyModel.fit(samples[samples["test_set"] == "train"], chosen, provenance, seed)


def scores(samples, models):
    return score(samples, {model.name: model.predict(samples) for model in models}).set_index(["model", "test_set"])
