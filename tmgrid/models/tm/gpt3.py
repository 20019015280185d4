"""GPT3 (Landskron and Boehm 2018): a climatology with yearly and half-yearly waves, on a global grid."""

from typing import ClassVar, Literal

import numpy as np

from tmgrid.models.tm import waves
from tmgrid.models.tm.family import WORLDWIDE_RMSE, Family, FixedInputs, Parameters, Readings, day_of_year
from tmgrid.sources import gpt3


def in_season(coefficients: np.ndarray, season: list[np.ndarray]) -> np.ndarray:
    """From a quantity's five coefficients and `waves.terms`."""
    return sum((amplitude * wave for amplitude, wave in zip(coefficients[1:], season[1:])), coefficients[0])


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
        return {"rmse": np.array(WORLDWIDE_RMSE)}

    def estimate(self, features: Readings, parameters: Parameters) -> np.ndarray:
        coefficients = Climate(features["lat"], features["lon"]).coefficients("tm")
        return in_season(coefficients, waves.terms(day_of_year(features["time"])))
