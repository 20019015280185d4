"""A climatology of one's own, at stations or on a product's grid.

    Tm = waves(tm, t) - waves(lapse, t) (h - height) / 1000

`waves` is a mean plus yearly, half-yearly and, for Tm, daily waves. Each coefficient is an array of its own, such as
`tm_yearly_cos`, so that a GIS shows it as a layer.
"""

from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from tmgrid.models.tm import places, waves
from tmgrid.models.tm.family import WORLDWIDE_RMSE, Estimate, Family, FixedInputs, Parameters, Readings, day_of_year
from tmgrid.models.tm.wave_sums import WaveSums
from tmgrid.physics import slab
from tmgrid.physics.interpolation import bilinear_corners

TM = [f"tm_{term}" for term in waves.TERMS]
LAPSE = [f"lapse_{term}" for term in waves.TERMS[: waves.SEASONAL]]
FIELDS = [*TM, *LAPSE, "height", "residual", "sigma"]
_UNITS = dict.fromkeys(FIELDS, "K") | dict.fromkeys(LAPSE, "K km-1") | {"height": "m"}
_UNITS |= {"lat": "degrees_north", "lon": "degrees_east"}

USUAL_TM = 270.0
USUAL_LAPSE = 5.5  # K/km, where the data do not give one
FARTHEST_RISE = 2000.0  # m above or below the station or node
_LAPSE_ERROR = 1.0  # K/km
_DISTANCE_ERROR = 0.005  # K/km, from a station
_MOVED = 100.0  # km; rows so far from a station's usual position are not its climate


def climatology(tm: WaveSums, lapse: WaveSums | None, height: np.ndarray) -> Parameters:
    """The fields, and what they rest on, from the sums of Tm and of its lapse rate in K/km."""
    chosen = waves.settled(tm.time)
    coefficients, residual = tm.solve(chosen)
    rates = np.zeros_like(coefficients)
    rates[0] = USUAL_LAPSE
    if lapse:
        rates, _ = lapse.solve(waves.settled(lapse.time, ("yearly", "half_yearly")))
    # A short record's residual is small by luck, and its mean is that of its own weather.
    sigma = np.hypot(residual, WORLDWIDE_RMSE / np.sqrt(waves.spells(tm.time)))
    found = dict(zip(TM, coefficients)) | dict(zip(LAPSE, rates))
    found |= {"height": height, "residual": residual, "sigma": sigma}
    return {name: np.asarray(values, np.float32) for name, values in found.items()} | {
        "fitted_terms": chosen.astype(np.int8),
        "lapse_fitted": np.array(bool(lapse), np.int8),
        "known_days": waves.known_days(tm.time).astype(np.int8),
    }


def _lapse_rates(rows: pd.DataFrame) -> np.ndarray:
    """Each row's, over the 500 m above it, from its surface readings and its water vapour. NaN without them."""
    air = slab.Air(*rows.reindex(columns=slab.Air._fields).to_numpy(float).T)
    return (air.tm - slab.carry(air, np.array(500.0)).tm) / 0.5


def _at_station(rows: pd.DataFrame) -> Parameters:
    lat, lon = rows[["lat", "lon"]].value_counts().index[0]
    distance, _ = places.nearest(rows["lat"].to_numpy(), rows["lon"].to_numpy(), np.array([lat]), np.array([lon]))
    rows = rows[distance <= _MOVED]
    time, height, rates = rows["time"].to_numpy(), np.array(rows["height"].median()), _lapse_rates(rows)
    known = np.isfinite(rates)
    lapse = WaveSums((), USUAL_LAPSE).add(time[known], rates[known]) if known.mean() >= 0.5 else None
    tm = rows["tm"] + np.where(known, rates, USUAL_LAPSE) * (rows["height"] - height) / 1000
    sums = WaveSums((), USUAL_TM).add(time, tm.to_numpy(float))
    return climatology(sums, lapse, height) | {"lat": np.array(lat), "lon": np.array(lon)}


def _evaluate(
    features: Readings, fields: Parameters, weights: np.ndarray, known: np.ndarray, distance: np.ndarray | float
) -> Estimate:
    """`fields` and `weights` are (place, neighbour). Each neighbour is carried to the place's height first."""
    rise = (features["height"][:, None] - fields["height"]) / 1000
    at_height = {name: fields[name] for name in TM}
    at_height |= {name: fields[name] - fields[rate] * rise for name, rate in zip(TM, LAPSE)}
    blended = [(at_height[name] * weights).sum(axis=1) for name in TM]
    tm = np.sum([value * term for value, term in zip(blended, waves.terms(features["doy"]))], axis=0)
    sigma, carried = (fields["sigma"] * weights).sum(axis=1), (np.abs(rise) * weights).sum(axis=1)
    sigma = np.sqrt(sigma**2 + (_LAPSE_ERROR * carried) ** 2 + (_DISTANCE_ERROR * distance) ** 2)
    return Estimate(tm, sigma, {"height": carried > FARTHEST_RISE / 1000, "doy": known == 0})


def _whole_days(features: Readings) -> np.ndarray:
    return np.nan_to_num(features["doy"]).astype(int)


class Harmonic(Family):
    """Fitted at each station. A place takes the nearest station's waves."""

    name: Literal["harmonic"] = "harmonic"
    inputs: FixedInputs = ("time", "lat", "lon", "height")
    dimensions: ClassVar = dict.fromkeys([*FIELDS, "lat", "lon", "lapse_fitted"], ("site",)) | {
        "fitted_terms": ("site", "term"),
        "known_days": ("site", "day"),
    }
    descriptions: ClassVar = {name: {"units": unit} for name, unit in _UNITS.items()}

    @property
    def guarded(self) -> tuple[str, ...]:
        return ()

    @property
    def sizes(self) -> dict[str, int]:
        return {"term": len(waves.TERMS)}

    def features(self, readings: Readings) -> Readings:
        return {"doy": day_of_year(readings["time"])} | {name: readings[name] for name in ("lat", "lon", "height")}

    def fit(self, features: Readings, rows: pd.DataFrame, rng: np.random.Generator) -> Parameters:
        stations = [_at_station(part) for _, part in rows.groupby("station")]
        return {name: np.stack([station[name] for station in stations]) for name in self.dimensions}

    def evaluate(self, features: Readings, parameters: Parameters, rmse: float) -> Estimate:
        distance, site = places.nearest(features["lat"], features["lon"], parameters["lat"], parameters["lon"])
        fields = {name: parameters[name][site, None] for name in FIELDS}
        weights = np.where(np.isnan(distance), np.nan, 1).astype(np.float32)[:, None]
        return _evaluate(features, fields, weights, parameters["known_days"][site, _whole_days(features)], distance)


class HarmonicGrid(Harmonic):
    """Fitted at every node of a product, and interpolated bilinearly."""

    dimensions: ClassVar = dict.fromkeys(FIELDS, ("lat", "lon")) | {
        "lat": ("lat",),
        "lon": ("lon",),
        "lapse_fitted": (),
        "fitted_terms": ("term",),
        "known_days": ("day",),
    }

    def evaluate(self, features: Readings, parameters: Parameters, rmse: float) -> Estimate:
        lat, lon = features["lat"].astype(float), features["lon"].astype(float)
        rows, columns, weights = bilinear_corners(parameters["lat"], parameters["lon"], lat, lon)
        # A corner of no weight may be a node without values.
        fields = {name: np.where(weights > 0, parameters[name][rows, columns], 0) for name in FIELDS}
        known = parameters["known_days"][_whole_days(features)]
        estimate = _evaluate(features, fields, weights.astype(np.float32), known, 0.0)
        estimate.refused["place"] = np.isnan(weights[:, 0]) & np.isfinite(lat + lon)
        return estimate
