"""A fitted accuracy model: an estimator with its interval, its stations and the inputs that it has seen."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from tmgrid.core.accuracy_recipe import PlainSettings, RbfSettings
from tmgrid.core.errors import InputError
from tmgrid.core.variables import ACCURACY
from tmgrid.models.accuracy.additive import Additive
from tmgrid.models.accuracy.baselines import Line, Mean
from tmgrid.models.accuracy.choice import bias_estimator, smooth_estimator
from tmgrid.models.accuracy.familiar import Familiar, tested_reach
from tmgrid.models.accuracy.held_out import CrossValidation, Estimator
from tmgrid.models.accuracy.inputs import TERRAIN, WEATHER, at_station, distinct_sites, positions, present
from tmgrid.models.accuracy.local import Local
from tmgrid.models.accuracy.packing import pack, unpack
from tmgrid.models.accuracy.places import count_places, places
from tmgrid.models.accuracy.rbf import Rbf
from tmgrid.models.model_file import read_model_arrays, write_model_file
from tmgrid.physics.sphere import arc, cartesian, middle_longitude, near_longitude

KINDS = {"mean": Mean, "line": Line, "rbf": Rbf, "local": Local, "smooth": Additive}  # by a file's `kind`
INTERVAL = (0.05, 0.95)
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Provenance:
    """What a model's samples were made with. It holds only for the same constants and windows."""

    refractivity_constants: str
    window_km: np.ndarray
    attribution: str = ""
    simulated: bool = False


def _fit_and_test(
    settings: PlainSettings | RbfSettings, validation: CrossValidation, rng: np.random.Generator
) -> tuple[Estimator, pd.Series]:
    """The estimator, and its estimates in blocks that are held out."""
    if settings.name == "smooth":
        return smooth_estimator(validation, rng)
    estimator: Estimator
    if isinstance(settings, RbfSettings):
        estimator = Rbf.fit(validation.samples, settings, rng)
    else:
        estimator = (Line if settings.name == "line" else Mean).fit(validation.samples)
    return estimator, validation.away(estimator)


def _factors(observed: np.ndarray, estimates: pd.Series) -> np.ndarray:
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
    bias: Local | None  # of `ztd_bias`

    @classmethod
    def fit(
        cls, samples: pd.DataFrame, settings: PlainSettings | RbfSettings, provenance: Provenance, seed: int
    ) -> Self:
        """`samples` has a row per station and month: `time`, `lat`, the features, `ztd_rms` and `ztd_bias`."""
        middle = middle_longitude(samples["lon"].to_numpy())
        samples = samples.assign(lon=near_longitude(samples["lon"].to_numpy(), middle))
        observed, weather = samples["ztd_rms"].to_numpy(), present(WEATHER, samples)
        rng = np.random.default_rng(seed)
        validation = CrossValidation(samples, rng)
        with threadpool_limits(1):  # NumPy and SciPy each bring a BLAS, whose idle threads would starve the other's
            estimator, away = _fit_and_test(settings, validation, rng)
            at_stations = validation.at_stations(estimator)
            bias = bias_estimator(validation)
        fold = validation.folds["place"].to_numpy()
        return cls(
            name=settings.title,
            kind=next(kind for kind, each in KINDS.items() if isinstance(estimator, each)),
            estimator=estimator,
            provenance=provenance,
            weather_features=" ".join(weather),
            period=f"{samples['time'].min():%Y-%m} to {samples['time'].max():%Y-%m}",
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
            bias=bias,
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
        result = {name: np.full(len(features), np.nan) for name in ACCURACY}
        for start in range(0, len(features), _ROWS_AT_ONCE):
            rows = start + np.flatnonzero(usable[start : start + _ROWS_AT_ONCE])
            for name, values in self._estimates(features.iloc[rows]).items():
                result[name][rows] = values
        return pd.DataFrame(result, index=features.index)

    def _estimates(self, features: pd.DataFrame) -> dict[str, np.ndarray]:
        rms = self.estimator.predict(features)
        distance = arc(KDTree(cartesian(*self.stations.T)).query(positions(features))[0])
        nearness = at_station(distance)[:, None]
        low, high = rms * (nearness * self.interval_at_stations + (1 - nearness) * self.interval_away).T
        in_season = sum(np.roll(self.months_seen, shift) for shift in (-1, 0, 1))
        familiar = (
            (np.take(in_season, features["month"].to_numpy(int) - 1) > 0)
            & (distance <= self.familiar_km)
            & self.familiar_weather(features[_amounts(self.weather_features.split())])
            & self.familiar_terrain(features[list(TERRAIN)])
        )
        bias = self.bias.predict(features) if self.bias else np.nan
        return {
            "ztd_rms": rms,
            "ztd_rms_low": low,
            "ztd_rms_high": high,
            "station_distance": distance,
            "unfamiliar": ~familiar,
            "ztd_bias": np.where(familiar, bias, np.nan),  # held-out stations have tested it no farther
        }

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
            return unpack(cls, stored, estimator=KINDS[stored.attrs["kind"]])
        except (AttributeError, KeyError, ValueError) as error:
            raise InputError(f"{path}: not an accuracy model that this tmgrid knows ({error})") from error
