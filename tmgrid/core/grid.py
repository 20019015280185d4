"""Regular latitude-longitude grids whose nodes lie on whole multiples of the step."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from tmgrid.core.recipe_file import Section

MAX_NODES = 5_000_000
_PER_DEGREE = {"s": 3600, "m": 60}
_SLACK = 1e-6  # of a step: 0.3 / 0.1 is not 3 in floating point


def parse_step(step: Any) -> float:
    """A resolution in degrees, from a number, a fraction, or arc-seconds or arc-minutes.

    Examples
    --------
    >>> parse_step("3s") == parse_step("1/1200"), parse_step("15m")
    (True, 0.25)
    """
    match = re.fullmatch(r"([\d.e+-]+) ?(?:([sm])|/ ?([1-9]\d*))?", str(step).strip().lower())
    if not match:
        raise ValueError(f"{step!r} is not a resolution, such as 0.25, 1/1200 or 3s")
    return float(match[1]) / (_PER_DEGREE.get(match[2]) or int(match[3] or 1))


Step = Annotated[
    float, Field(ge=1e-4, le=90), BeforeValidator(parse_step), WithJsonSchema({"type": ["number", "string"]})
]


class Region(Section):
    """A box in degrees. West above east crosses the date line."""

    west: float = Field(ge=-180, le=360)
    east: float = Field(ge=-180, le=360)
    south: float = Field(ge=-90, le=90)
    north: float = Field(ge=-90, le=90)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.south > self.north:
            raise ValueError(f"south ({self.south:g}) is above north ({self.north:g})")
        if not self.west <= self.unwrapped_east <= self.west + 360:
            raise ValueError("west and east are more than 360 degrees apart")
        return self

    @property
    def unwrapped_east(self) -> float:
        """The eastern edge on an axis that ascends from `west` without a jump."""
        return self.east if self.east >= self.west else self.east + 360

    def contains(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        across = (lon - self.west + 1e-9) % 360 <= self.unwrapped_east - self.west + 2e-9
        return (lat >= self.south) & (lat <= self.north) & across

    def __str__(self) -> str:
        return f"longitude {self.west:g} to {self.east:g}, latitude {self.south:g} to {self.north:g}"


def _multiples(low: float, high: float, step: float) -> range:
    return range(math.ceil(low / step - _SLACK), math.floor(high / step + _SLACK) + 1)


@dataclass(frozen=True)
class Grid:
    """Both axes ascend. A node's cell reaches half a step to each side."""

    region: Region
    step: float

    @property
    def _rows(self) -> range:
        return _multiples(self.region.south, self.region.north, self.step)

    @property
    def _columns(self) -> range:
        columns = _multiples(self.region.west, self.region.unwrapped_east, self.step)
        return columns[: math.ceil(360 / self.step - _SLACK)]  # the globe does not repeat its first meridian

    @property
    def lat(self) -> np.ndarray:
        return np.round(np.array(self._rows) * self.step, 9)

    @property
    def lon(self) -> np.ndarray:
        return np.round(np.array(self._columns) * self.step, 9)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._rows), len(self._columns)

    @property
    def label(self) -> str:
        """The step as it appears in paths: 0p25, 1p00, 0p125."""
        return np.format_float_positional(self.step, precision=6, min_digits=2).replace(".", "p")


def check_size(grid: Grid) -> None:
    if not grid.step > 0:
        raise ValueError("the step must be above zero")
    if not (nodes := math.prod(grid.shape)):
        raise ValueError(f"no multiple of {grid.step:g} degrees lies in the region")
    if nodes > MAX_NODES:
        raise ValueError(f"{grid.step:g} degrees gives {nodes:,} nodes; the limit is {MAX_NODES:,}")
