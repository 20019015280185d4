"""A fitted accuracy model: an estimator with its interval, its stations and the inputs that it has seen."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from tmgrid.core.errors import InputError
from tmgrid.core.parallel import run_all
from tmgrid.core.training_recipe import ModelSettings
from tmgrid.core.variables import ACCURACY
from tmgrid.models.accuracy.estimator import Estimator, Mean
from tmgrid.models.accuracy.familiar import Familiar, tested_reach
from tmgrid.models.accuracy.inputs import TERRAIN, WEATHER, at_station, distinct_sites, positions, present
from tmgrid.models.accuracy.packing import pack, unpack
from tmgrid.models.accuracy.places import block_folds, count_places, places
from tmgrid.models.accuracy.rbf import Rbf
from tmgrid.models.accuracy.smooth import Smooth
from tmgrid.models.model_file import read_model_arrays, write_model_file
from tmgrid.physics.sphere import arc, cartesian, middle_longitude, near_longitude

ESTIMATORS: dict[str, type[Estimator]] = {"mean": Mean, "rbf": Rbf, "smooth": Smooth}
FOLDS = 5
INTERVAL = (0.05, 0.95)
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Provenance:
    """What a model's samples were made with. It holds only for the same constants and windows."""

    refractivity_constants: str
    window_km: np.ndarray
    attribution: str = ""
    simulated: bool = False


def _held_out(estimator: Estimator, samples: pd.DataFrame, folds: np.ndarray) -> np.ndarray:
    """For each way of dealing the samples (way, sample), their estimates by the other folds."""

    def estimate(others: pd.DataFrame, held: pd.DataFrame) -> np.ndarray:
        return estimator.refit(others).predict(held)

    masks = [(way, fold == number) for way, fold in enumerate(folds) for number in np.unique(fold)]
    parts = run_all([partial(estimate, samples[~held], samples[held]) for _, held in masks])
    estimates = np.empty(folds.shape)
    for (way, held), part in zip(masks, parts):
        estimates[way, held] = part
    return estimates


def _factors(observed: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    low, high = np.quantile(observed / estimates, INTERVAL)
    return np.array([min(low, 1), max(high, 1)])


def _months_seen(samples: pd.DataFrame) -> np.ndarray:
    """For each month of the year, whether it has samples from at least a fifth of the places."""
    place = pd.Series(places(samples))
    counts = place.groupby(samples["month"].to_numpy(int)).nunique().reindex(range(1, 13), fill_value=0)
    return counts.to_numpy() >= place.nunique() / 5


def _amounts(names: list[str]) -> list[str]:
    return [name for name in names if name != "month"]


@dataclass(frozen=True)
class AccuracyModel:
    name: str
    kind: str
    estimator: Estimator
    provenance: Provenance
    weather_features: str  # separated by spaces
    period: str
    samples: int
    places: int
    months_seen: np.ndarray
    stations: np.ndarray  # latitude and longitude
    middle_longitude: float
    interval_away: np.ndarray  # factors on the estimate, from blocks held out
    interval_at_stations: np.ndarray  # and from months held out
    held_out_rmse: float
    familiar_km: float
    familiar_weather: Familiar
    familiar_terrain: Familiar

    @classmethod
    def fit(cls, samples: pd.DataFrame, settings: ModelSettings, provenance: Provenance, seed: int) -> Self:
        """`samples` has a row per station and month: `time`, `lat`, the features and the observed `ztd_rms`."""
        middle = middle_longitude(samples["lon"].to_numpy())
        samples = samples.assign(lon=near_longitude(samples["lon"].to_numpy(), middle))
        observed, weather = samples["ztd_rms"].to_numpy(), present(WEATHER, samples)
        rng = np.random.default_rng(seed)
        fold = block_folds(samples, FOLDS, rng)
        months, month = np.unique(samples["time"].to_numpy().astype("M8[M]"), return_inverse=True)
        with threadpool_limits(1):  # NumPy and SciPy each bring a BLAS, whose idle threads would starve the other's
            estimator = ESTIMATORS[settings.name].fit(samples, settings, rng)
            estimates = _held_out(estimator, samples, np.array([fold, month % FOLDS] if len(months) > 1 else [fold]))
        away, at_stations = estimates[0], estimates[-1]
        return cls(
            name=settings.title,
            kind=settings.name,
            estimator=estimator,
            provenance=provenance,
            weather_features=" ".join(weather),
            period=f"{months[0]} to {months[-1]}",
            samples=len(samples),
            places=count_places(samples),
            months_seen=_months_seen(samples),
            stations=distinct_sites(samples)[0][["lat", "lon"]].to_numpy(),
            middle_longitude=middle,
            interval_away=_factors(observed, away),
            interval_at_stations=_factors(observed, at_stations),
            held_out_rmse=float(np.sqrt(np.mean((away - observed) ** 2))),
            familiar_km=float(arc(np.array(tested_reach(positions(samples), fold)))),
            familiar_weather=Familiar.of(samples[_amounts(weather)], fold),
            familiar_terrain=Familiar.of(samples[list(TERRAIN)], fold),
        )

    @property
    def seen_every_season(self) -> bool:
        return bool(np.roll(self.months_seen, 1).reshape(4, 3).any(axis=1).all())

    @property
    def label(self) -> str:
        """The name and a digest of everything in the model, such as smooth-3fa94c01d2."""
        packed = pack(self)
        digest = hashlib.sha256(repr(packed.attrs).encode())
        for values in packed.values.values():
            digest.update(values.tobytes())
        return f"{self.name}-{digest.hexdigest()[:10]}"

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """The columns of `ACCURACY`. A row that lacks a feature gets NaN."""
        features = features[[*self.weather_features.split(), *TERRAIN, "lat"]].astype(float)
        features["lon"] = near_longitude(features["lon"].to_numpy(), self.middle_longitude)
        usable = np.isfinite(features.to_numpy()).all(axis=1)
        result = np.full((len(features), len(ACCURACY)), np.nan)
        for start in range(0, len(features), _ROWS_AT_ONCE):
            rows = start + np.flatnonzero(usable[start : start + _ROWS_AT_ONCE])
            result[rows] = self._estimates(features.iloc[rows])
        return pd.DataFrame(result, index=features.index, columns=list(ACCURACY))

    def _estimates(self, features: pd.DataFrame) -> np.ndarray:
        rms = self.estimator.predict(features)
        distance = arc(KDTree(cartesian(*self.stations.T)).query(positions(features))[0])
        nearness = at_station(distance)[:, None]
        bounds = rms[:, None] * (nearness * self.interval_at_stations + (1 - nearness) * self.interval_away)
        in_season = sum(np.roll(self.months_seen, shift) for shift in (-1, 0, 1))
        familiar = (
            (np.take(in_season, features["month"].to_numpy(int) - 1) > 0)
            & (distance <= self.familiar_km)
            & self.familiar_weather(features[_amounts(self.weather_features.split())])
            & self.familiar_terrain(features[list(TERRAIN)])
        )
        return np.column_stack([rms, bounds, distance, ~familiar])

    def save(self, path: Path, scratch: Path | None = None) -> None:
        marks = {"simulated": "yes"} if self.provenance.simulated else {}
        packed = pack(self)
        packed.attrs.update(
            title=f"Model of the monthly RMS error of the zenith total delay{' (simulated data)' if marks else ''}",
            refractivity_constants=self.provenance.refractivity_constants,
            **marks,
        )
        write_model_file(packed, path, target="ztd_rms", scratch=scratch)

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = read_model_arrays(path, target="ztd_rms")
        try:
            if not stored.attrs["name"].isidentifier():  # it names files
                raise ValueError("its name is not a plain word")
            return unpack(cls, stored, estimator=ESTIMATORS[stored.attrs["kind"]])
        except (AttributeError, KeyError, ValueError) as error:
            raise InputError(f"{path}: not an accuracy model that this tmgrid knows ({error})") from error
