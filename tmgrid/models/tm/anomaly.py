"""tmgrid's own model: GPT3's Tm, plus a few terms in how today's surface differs from GPT3's climate.

Place and season come from the climatology, so the coefficients describe weather alone and hold anywhere.
`scripts/fit_anomaly.py` fits the shipped ones and scores each term on held-out data.
"""

import json
from functools import cache
from importlib import resources
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from tmgrid.models.tm import residuals
from tmgrid.models.tm.family import Family, FixedInputs, Parameters, Readings, day_of_year
from tmgrid.models.tm.folds import assign_folds
from tmgrid.models.tm.gpt3 import Climate, in_season, waves
from tmgrid.physics.constants import EPSILON, LAPSE_RATE
from tmgrid.physics.humidity import saturation_over_water

_TM_LAPSE_RATE = 0.005  # K/m; the term `rise` refines it
_VAPOUR_SCALE_HEIGHT = 2200.0  # m
_HEATING_LAG = 2 / 24  # days by which the air near the ground trails the sun

# A refit's Gaussian units lie in these features, and are this wide. 0.33 of the season's circle is 19 days.
_WIDTHS = {"warming": 8, "humidity": 0.3, "heating": 0.4, "annual_swing": 7, "lat": 20, "height": 1500}
_WIDTHS |= {"season_cos": 0.33, "season_sin": 0.33}


@cache
def shipped() -> Parameters:
    text = resources.files(__package__).joinpath("anomaly.json").read_text()
    return {name: np.array(values) for name, values in json.loads(text).items()}


def _sunshine(time: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sine of the sun's elevation: a little earlier, less its mean over the day; and at noon."""
    day = day_of_year(time)
    declination = (-0.409 * np.cos(2 * np.pi * (day + 10) / 365.25)).astype(np.float32)
    steady, swing = np.sin(np.radians(lat)) * np.sin(declination), np.cos(np.radians(lat)) * np.cos(declination)
    sunset = np.arccos(np.clip(-steady / np.maximum(swing, 1e-6), -1, 1))
    daily_mean = (steady * sunset + swing * np.sin(sunset)) / np.pi
    hour_angle = (2 * np.pi * (day % 1 - 0.5 - _HEATING_LAG)).astype(np.float32) + np.radians(lon)
    return np.maximum(steady + swing * np.cos(hour_angle), 0) - daily_mean, np.maximum(steady + swing, 0)


def terms(features: Readings) -> dict[str, np.ndarray]:
    """What the coefficients multiply."""
    warming, humidity, heating = features["warming"], np.minimum(features["humidity"], 1.05), features["heating"]
    return {
        "constant": np.ones(1, np.float32),
        "rise": features["rise"] / 1000,
        "warming": warming,
        # Extreme cold is shallow, and warm spells are deep.
        "curvature": np.sqrt(warming * warming + 15**2) - 15,
        "moistening": features["moistening"],
        # Continents cool from below when the sun is low, which GPT3's temperature does not show in full.
        "inversion": features["annual_swing"] * (1 - features["noon_sun"]),
        # Humid winter air lies under an inversion; dry winter air is a deep, mixed cold outbreak.
        "winter_damp": features["winter"] * (humidity - 0.7),
        # The daily cycle of the ground does not reach the vapour aloft. It is larger where the air is dry.
        "daytime": np.maximum(heating, 0),
        "dry_cycle": heating * (1 - humidity),
    }


def design(features: Readings) -> np.ndarray:
    """The terms as a matrix (row, term)."""
    return np.stack(np.broadcast_arrays(*terms(features).values()), axis=1).astype(float)


def _situation(features: Readings) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*(features[name] / width for name, width in _WIDTHS.items())), dtype=np.float32)


class Anomaly(Family):
    name: Literal["anomaly"] = "anomaly"
    prior_rows: float = Field(
        default=100, ge=0, le=1e9, description="a refit leans on the shipped fit as on so many worldwide rows"
    )
    units: int = Field(default=300, ge=0, le=2000, description="Gaussian units for what is left over in a refit")
    inputs: FixedInputs = ("time", "lat", "lon", "height", "ts", "es")
    dimensions: ClassVar = {"coefficients": ("term",)} | residuals.DIMENSIONS
    uses_gpt3: ClassVar = True

    @property
    def guarded(self) -> tuple[str, ...]:
        return ("warming", "humidity", "rise")

    @property
    def sizes(self) -> dict[str, int]:
        return {"term": len(shipped()["terms"]), "coordinate": len(_WIDTHS)}

    def built_in(self) -> Parameters:
        return shipped()

    def features(self, readings: Readings) -> Readings:
        time, lat, lon, ts = (readings[name] for name in ("time", "lat", "lon", "ts"))
        climate, season = Climate(lat, lon), waves(time)
        t, q, tm = (climate.coefficients(quantity) for quantity in ("t", "q", "tm"))
        pressure = climate.coefficients("p")[0]
        rise = readings["height"] - climate.interpolate(climate.grid.height)
        land = climate.interpolate(np.abs(climate.grid.height) > 1)

        seasonal_t = in_season(t, season)
        usual_t = seasonal_t - LAPSE_RATE * rise
        usual_e = in_season(q, season) * (pressure / EPSILON * np.exp(-rise / _VAPOUR_SCALE_HEIGHT))
        usual_saturation, saturation = saturation_over_water(usual_t), saturation_over_water(ts)
        # Two waves cannot follow humidity through a hard winter: they may pass saturation, or zero.
        usual_e = np.clip(usual_e, 0.05 * usual_saturation, usual_saturation)
        heating, noon_sun = _sunshine(time, lat, lon)
        return {
            "usual_tm": in_season(tm, season) - _TM_LAPSE_RATE * rise,
            "rise": rise,
            "warming": ts - usual_t,
            "moistening": np.log(np.clip(readings["es"], 0.03 * saturation, 1.05 * saturation) / usual_e),
            "humidity": readings["es"] / saturation,
            "annual_swing": np.hypot(t[1], t[2]),
            "winter": np.maximum(t[0] - seasonal_t, 0),
            "heating": heating * land,
            "noon_sun": noon_sun,
            "lat": lat,
            "height": readings["height"],
            "season_cos": season[0],
            "season_sin": season[1],
        }

    def fit(self, features: Readings, rows: pd.DataFrame, rng: np.random.Generator) -> Parameters:
        x, y = design(features), rows["tm"].to_numpy() - features["usual_tm"]
        prior = self.prior_rows * shipped()["moments"]  # holds the terms that the new rows say nothing about
        coefficients = np.linalg.lstsq(x.T @ x + prior, x.T @ y + prior @ shipped()["coefficients"])[0]
        some = rng.permutation(len(y))[: residuals.MOST_ROWS]
        left, folds = (y - x @ coefficients)[some], assign_folds(rows, 5, rng)[some]
        return {"coefficients": coefficients} | residuals.fit(_situation(features)[:, some], left, folds, self.units)

    def estimate(self, features: Readings, parameters: Parameters) -> np.ndarray:
        factors = parameters["coefficients"].tolist()
        tm = sum((term * factor for term, factor in zip(terms(features).values(), factors)), features["usual_tm"])
        if np.any(parameters.get("weights", 0)):
            tm += residuals.estimate(_situation(features), parameters)
        return tm
