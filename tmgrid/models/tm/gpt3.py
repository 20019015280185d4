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


class Corners:
    """The four nodes of the grid around each of some places."""

    def __init__(self, lat: np.ndarray, lon: np.ndarray) -> None:
        self.grid = gpt3.read_grid(gpt3.grid_path())
        rows = round(180 / self.grid.step)
        row, column = (90 - lat.astype(float)) / self.grid.step - 0.5, lon.astype(float) / self.grid.step - 0.5
        polar = (row < 0) | (row > rows - 1)  # within half a step of a pole, the nearest cell stands alone
        row, column = row.clip(0, rows - 1), np.where(polar, np.floor(column + 0.5), column)
        down, right = row % 1, column % 1
        top, left = (np.floor(np.where(np.abs(at) < 1e6, at, 0)).astype(int) for at in (row, column))
        starts = top * 2 * rows, np.minimum(top + 1, rows - 1) * 2 * rows
        self.nodes = np.array([start + at % (2 * rows) for start in starts for at in (left, left + 1)])
        self.weights = np.array([a * b for a in (1 - down, down) for b in (1 - right, right)], np.float32)

    @property
    def height(self) -> np.ndarray:
        return self.grid.height[self.nodes]

    def coefficients(self, quantity: str) -> np.ndarray:
        """(5, corner, place)"""
        return self.grid.seasonal[quantity].take(self.nodes, axis=1)

    def blend(self, values: np.ndarray) -> np.ndarray:
        """Bilinear interpolation of (..., corner, place)."""
        return (values * self.weights).sum(axis=-2)


def climate(time: np.ndarray, lat: np.ndarray, lon: np.ndarray, height: np.ndarray) -> dict[str, np.ndarray]:
    """GPT3's `ps`, `ts`, `es` and `tm` as published, at rows of places and times. Tm takes no account of height."""
    corners, season = Corners(lat, lon), waves(time)
    at = {quantity: in_season(corners.coefficients(quantity), season) for quantity in corners.grid.seasonal}
    rise = height - corners.height
    thinning = np.exp(-9.80665 * 0.028965 * rise / (8.3143 * at["t"] * (1 + 0.6077 * at["q"])))
    vapour = at["q"] * at["p"] / (0.622 + 0.378 * at["q"])
    values = {"ps": at["p"] * thinning, "ts": at["t"] + at["lapse"] * rise, "tm": at["tm"]}
    values["es"] = vapour * thinning ** (at["decrease"] + 1)
    return {name: corners.blend(value) for name, value in values.items()}


class Gpt3(Family):
    name: Literal["gpt3"] = "gpt3"
    inputs: FixedInputs = ("time", "lat", "lon")
    uses_gpt3: ClassVar = True

    def built_in(self) -> Parameters:
        return {"rmse": np.array(4.0)}  # over land, in the scores that scripts/fit_anomaly.py prints

    def estimate(self, features: Readings, parameters: Parameters) -> np.ndarray:
        corners = Corners(features["lat"], features["lon"])
        return in_season(corners.blend(corners.coefficients("tm")), waves(features["time"]))
