"""tmgrid's own model: GPT3's Tm, plus terms in how today's surface differs from GPT3's climate.

Place and season come from the climatology, so the coefficients describe weather alone and hold anywhere.
`scripts/fit_anomaly.py` fits the shipped ones to soundings, and scores them on dates and regions held out.
"""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import resources
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from tmgrid.models.tm import residuals, waves
from tmgrid.models.tm.family import Estimate, Family, FixedInputs, Parameters, Readings, day_of_year
from tmgrid.models.tm.folds import assign_folds
from tmgrid.models.tm.gpt3 import Climate, in_season
from tmgrid.physics.constants import EPSILON, LAPSE_RATE
from tmgrid.physics.humidity import saturation_over_water
from tmgrid.physics.slab import carry_pressure

_TM_LAPSE_RATE = 0.005  # K/m; the term `rise` refines it
_VAPOUR_SCALE_HEIGHT = 2200.0  # m
_HEATING_LAG = 2 / 24  # days by which the air near the ground trails the sun

# The features that describe a situation, each with its usual value and spread at the world's sounding stations.
_USUAL = {
    "humidity": (0.7, 0.2),
    "depth": (-9, 5),
    "usual_t": (283, 15),
    "log_es": (2, 1.1),
    "from_equator": (40, 20),
    "height": (400, 700),
    "heating": (0, 0.2),
    "annual_swing": (9, 6),
    "season": (0, 9),
    "noon_sun": (0.6, 0.3),
    "pressure": (0, 8),
    "land": (0.9, 0.2),
}
_FORMAT_1_TERMS = 9  # such a file has coefficients for only the first so many terms

# A refit's Gaussian units lie in these features, and are this wide. 0.33 of the season's circle is 19 days.
_WIDTHS = {"warming": 8, "humidity": 0.3, "heating": 0.4, "annual_swing": 7, "lat": 20, "height": 1500}
_WIDTHS |= {"season_cos": 0.33, "season_sin": 0.33}


@cache
def shipped() -> Parameters:
    text = resources.files(__package__).joinpath("anomaly.json").read_text()
    return {name: np.array(values) for name, values in json.loads(text).items()}


def _sunshine(day: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sine of the sun's elevation: a little earlier, less its mean over the day; and at noon."""
    declination = (-0.409 * np.cos(2 * np.pi * (day + 10) / 365.25)).astype(np.float32)
    steady, swing = np.sin(np.radians(lat)) * np.sin(declination), np.cos(np.radians(lat)) * np.cos(declination)
    sunset = np.arccos(np.clip(-steady / np.maximum(swing, 1e-6), -1, 1))
    daily_mean = (steady * sunset + swing * np.sin(sunset)) / np.pi
    hour_angle = (2 * np.pi * (day % 1 - 0.5 - _HEATING_LAG)).astype(np.float32) + np.radians(lon)
    return np.maximum(steady + swing * np.cos(hour_angle), 0) - daily_mean, np.maximum(steady + swing, 0)


def _standard(features: Readings, name: str) -> np.ndarray:
    usual, spread = _USUAL[name]
    values = np.minimum(features[name], 1.05) if name == "humidity" else features[name]
    return (values - usual) / spread


def terms(features: Readings) -> Iterator[tuple[str, np.ndarray]]:
    """What the coefficients multiply, by name. No term grows faster than in a straight line."""
    warming, humidity, heating = features["warming"], np.minimum(features["humidity"], 1.05), features["heating"]
    yield "constant", np.ones(1, np.float32)
    yield "rise", features["rise"] / 1000
    yield "warming", warming
    # Extreme cold is shallow, and warm spells are deep.
    yield "curvature", np.sqrt(warming * warming + 15**2) - 15
    yield "moistening", features["moistening"]
    # Continents cool from below when the sun is low, which GPT3's temperature does not show in full.
    yield "inversion", features["annual_swing"] * (1 - features["noon_sun"])
    # Humid winter air lies under an inversion; dry winter air is a deep, mixed cold outbreak.
    yield "winter_damp", np.maximum(-features["season"], 0) * (humidity - 0.7)
    # The daily cycle of the ground does not reach the vapour aloft. It is larger where the air is dry.
    yield "daytime", np.maximum(heating, 0)
    yield "dry_cycle", heating * (1 - humidity)
    # Unlike `curvature`, which the shipped fit leaves at 0, this stops growing where the soundings end.
    yield "bend", np.minimum(np.abs(warming) / 10, 1) ** 2
    for name in _USUAL:
        yield name, _standard(features, name)


def sigma_terms(features: Readings) -> Iterator[tuple[str, np.ndarray]]:
    """What the logarithm of the standard error is linear in. All are bounded."""
    yield "constant", np.ones(1, np.float32)
    yield "unusual", np.minimum(np.abs(features["warming"]) / 5, 3)
    for name in ("from_equator", "usual_t", "annual_swing", "humidity", "season"):
        yield name, np.clip(_standard(features, name), -3, 3)


def design(named: Iterable[tuple[str, np.ndarray]]) -> np.ndarray:
    """Terms as a matrix (row, term)."""
    return np.stack(np.broadcast_arrays(*dict(named).values()), axis=1).astype(float)


def _combined(named: Iterable[tuple[str, np.ndarray]], coefficients: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    total = np.zeros(shape, np.float32)
    for (_, term), coefficient in zip(named, coefficients.tolist()):
        total += coefficient * term
    return total


def _situation(features: Readings) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*(features[name] / width for name, width in _WIDTHS.items())), dtype=np.float32)


class Anomaly(Family):
    name: Literal["anomaly"] = "anomaly"
    prior_rows: float = Field(
        default=100, ge=0, le=1e9, description="a refit leans on the shipped fit as on so many worldwide rows"
    )
    units: int = Field(default=300, ge=0, le=2000, description="Gaussian units for what is left over in a refit")
    inputs: FixedInputs = ("time", "lat", "lon", "height", "ts", "es")
    dimensions: ClassVar = {"coefficients": ("term",), "sigma_coefficients": ("sigma_term",)} | residuals.DIMENSIONS
    optional_inputs: ClassVar = ("ps",)
    uses_gpt3: ClassVar = True

    @property
    def guarded(self) -> tuple[str, ...]:
        return ("warming", "humidity", "rise")

    @property
    def sizes(self) -> dict[str, int]:
        return {
            "term": len(shipped()["terms"]),
            "sigma_term": len(shipped()["sigma_terms"]),
            "coordinate": len(_WIDTHS),
        }

    def built_in(self) -> Parameters:
        return shipped()

    def upgraded(self, arrays: Parameters) -> Parameters:
        coefficients = arrays.get("coefficients", np.empty(0))
        if coefficients.shape == (_FORMAT_1_TERMS,):
            coefficients = np.pad(coefficients, (0, self.sizes["term"] - _FORMAT_1_TERMS))
        return arrays | {"coefficients": coefficients, "sigma_coefficients": np.zeros(self.sizes["sigma_term"])}

    def features(self, readings: Readings) -> Readings:
        lat, lon, ts, day = readings["lat"], readings["lon"], readings["ts"], day_of_year(readings["time"])
        climate, season = Climate(lat, lon), waves.terms(day)
        t, q, tm, p = (climate.coefficients(quantity) for quantity in ("t", "q", "tm", "p"))
        rise = readings["height"] - climate.interpolate(climate.grid.height)
        land = climate.interpolate(np.abs(climate.grid.height) > 1)

        seasonal_t = in_season(t, season)
        usual_t = seasonal_t - LAPSE_RATE * rise
        usual_tm = in_season(tm, season) - _TM_LAPSE_RATE * rise
        usual_p = carry_pressure(in_season(p, season), seasonal_t, rise)
        usual_e = in_season(q, season) * (p[0] / EPSILON * np.exp(-rise / _VAPOUR_SCALE_HEIGHT))
        usual_saturation, saturation = saturation_over_water(usual_t), saturation_over_water(ts)
        # Two waves cannot follow humidity through a hard winter: they may pass saturation, or zero.
        usual_e = np.clip(usual_e, 0.05 * usual_saturation, usual_saturation)
        es = np.clip(readings["es"], 0.03 * saturation, 1.05 * saturation)
        excess = np.clip(readings.get("ps", np.nan) - usual_p, -30, 30)
        heating, noon_sun = _sunshine(day, lat, lon)
        return {
            "usual_tm": usual_tm,
            "usual_t": usual_t,
            "depth": usual_tm - usual_t,
            "rise": rise,
            "warming": ts - usual_t,
            "moistening": np.log(es / usual_e),
            "log_es": np.log(es),
            "humidity": readings["es"] / saturation,
            "pressure": np.where(np.isnan(excess), 0, excess),
            "annual_swing": np.hypot(t[1], t[2]),
            "season": seasonal_t - t[0],
            "heating": heating * land,
            "noon_sun": noon_sun,
            "land": land,
            "lat": lat,
            "from_equator": np.abs(lat),
            "height": readings["height"],
            "season_cos": season[1],
            "season_sin": season[2],
        }

    def fit(self, features: Readings, rows: pd.DataFrame, rng: np.random.Generator) -> Parameters:
        x, y = design(terms(features)), rows["tm"].to_numpy() - features["usual_tm"]
        # The prior holds the terms that the new rows say nothing about, and so does the ridge without one.
        prior = self.prior_rows * shipped()["moments"]
        moments = x.T @ x + prior + 1e-3 * np.eye(len(prior))
        coefficients = np.linalg.solve(moments, x.T @ y + prior @ shipped()["coefficients"])
        some = rng.permutation(len(y))[: residuals.MOST_ROWS]
        left, folds = (y - x @ coefficients)[some], assign_folds(rows, 5, rng)[some]
        units = residuals.fit(_situation(features)[:, some], left, folds, self.units)
        # The error keeps its shipped pattern, about the refit's own RMSE.
        pattern = shipped()["sigma_coefficients"].copy()
        pattern[0] -= np.log(np.mean(np.exp(2 * design(sigma_terms(features)) @ pattern))) / 2
        return {"coefficients": coefficients, "sigma_coefficients": pattern} | units

    def evaluate(self, features: Readings, parameters: Parameters, rmse: float) -> Estimate:
        shape = features["warming"].shape
        tm = features["usual_tm"] + _combined(terms(features), parameters["coefficients"], shape)
        if np.any(parameters.get("weights", 0)):
            tm += residuals.estimate(_situation(features), parameters)
        sigma = rmse * np.exp(_combined(sigma_terms(features), parameters["sigma_coefficients"], shape))
        return Estimate(tm, sigma, {})
