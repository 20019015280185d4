"""GPT3 (Landskron and Boehm 2018): a climatology with yearly and half-yearly waves, on a global grid."""

from typing import ClassVar, Literal

import numpy as np

from tmgrid.models.tm.family import Family, FixedInputs, Parameters, Readings, day_of_year
from tmgrid.sources import gpt3


def waves(time: np.ndarray) -> list[np.ndarray]:
    """What a quantity's second to fifth coefficients multiply."""
    angle = (2 * np.pi / 365.25 * day_of_year(time)).astype(np.float32)
    return [np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)]


def in_season(coefficients: np.ndarray, season: list[np.ndarray]) -> np.ndarray:
    return sum((amplitude * wave for amplitude, wave in zip(coefficients[1:], season)), coefficients[0])


class Climate:
    """GPT3's grid, interpolated bilinearly to some places."""

    def __init__(self, lat: np.ndarray, lon: np.ndarray) -> None:
        self.grid = gpt3.read_grid(gpt3.grid_path())
        self._nodes, self._weights = self.grid.corners(lat, lon)

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """From (..., node) to (..., place)."""
        return (values.take(self._nodes, axis=-1) * self._weights).sum(axis=-2)

    def coefficients(self, quantity: str) -> np.ndarray:
        """(5, place)"""
        return self.interpolate(self.grid.seasonal[quantity])


class Gpt3(Family):
    name: Literal["gpt3"] = "gpt3"
    inputs: FixedInputs = ("time", "lat", "lon")
    uses_gpt3: ClassVar = True

    def built_in(self) -> Parameters:
        return {"rmse": np.array(4.0)}  # over land, in the scores that scripts/fit_anomaly.py prints

    def estimate(self, features: Readings, parameters: Parameters) -> np.ndarray:
        return in_season(Climate(features["lat"], features["lon"]).coefficients("tm"), waves(features["time"]))
