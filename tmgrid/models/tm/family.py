"""What a kind of Tm model must supply."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field

from tmgrid.core.training_recipe import ModelSettings

# Arrays by name that broadcast together. From a table they are all (row,). From a grid, `time` is (step, 1),
# `lat`, `lon` and `height` are (node,), and `ts`, `es` and `ps` are (step, node).
Readings = Mapping[str, np.ndarray]
Parameters = dict[str, np.ndarray]

WORLDWIDE_RMSE = 4.0  # K: about that of Bevis's line and of GPT3 on soundings from everywhere


class Estimate(NamedTuple):
    """Arrays that broadcast with the readings."""

    tm: np.ndarray  # K
    sigma: np.ndarray  # its standard error
    refused: dict[str, np.ndarray]  # masks of where the model gives no value, by cause


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise ValueError("an input is listed twice")
    return names


def _fixed(names: tuple[str, ...]) -> tuple[str, ...]:
    raise ValueError("this model's inputs cannot be chosen")


FixedInputs = Annotated[tuple[str, ...], Field(exclude=True), AfterValidator(_fixed)]
Inputs = Annotated[
    tuple[Literal["ts", "es", "ps", "lat", "height", "doy"], ...], Field(min_length=1), AfterValidator(_distinct)
]
# Values for a search to choose from, or a single one.
Candidates = Annotated[
    tuple[Annotated[float, Field(ge=1e-6, le=1e6)], ...],
    Field(min_length=1, max_length=200),
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
]


def day_of_year(time: np.ndarray) -> np.ndarray:
    """Fractional: 1 January at 00:00 is 1."""
    return 1 + (time - time.astype("M8[Y]")) / np.timedelta64(1, "D")


class Family(ModelSettings):
    """An instance holds the settings. What fitting finds is a dict of arrays, which the model file keeps."""

    inputs: tuple[str, ...]  # `Inputs` if users may choose them, or else `FixedInputs`

    dimensions: ClassVar[dict[str, tuple[str, ...]]] = {}  # of each parameter; none if there is nothing to fit
    descriptions: ClassVar[dict[str, dict[str, str]]] = {}  # parameters' attributes in the model file
    optional_inputs: ClassVar[tuple[str, ...]] = ()  # used where a row has them
    uses_gpt3: ClassVar[bool] = False

    @property
    def is_per_station(self) -> bool:
        return isinstance(self, Regression) and self.per_station

    @property
    def is_monthly(self) -> bool:
        return isinstance(self, Regression) and self.monthly

    @property
    def columns(self) -> tuple[str, ...]:
        """What a table must hold."""
        return tuple("time" if name == "doy" else name for name in self.inputs)

    @property
    def guarded(self) -> tuple[str, ...]:
        """The features whose training range limits the model's use."""
        return self.inputs

    @property
    def sizes(self) -> dict[str, int]:
        """The dimensions whose size the settings fix, besides `input`."""
        return {}

    def features(self, readings: Readings) -> Readings:
        return {name: day_of_year(readings["time"]) if name == "doy" else readings[name] for name in self.inputs}

    def built_in(self) -> Parameters | None:
        """The parameters with which the model works untrained, if it does. `rmse` is its typical error in K."""
        return None

    def fit(self, features: Readings, rows: pd.DataFrame, rng: np.random.Generator) -> Parameters:
        """`rows` are the training rows, with `tm`, `time` and `station`."""
        raise NotImplementedError

    def estimate(self, features: Readings, parameters: Parameters) -> np.ndarray:
        """Tm in K."""
        raise NotImplementedError

    def evaluate(self, features: Readings, parameters: Parameters, rmse: float) -> Estimate:
        """For a family whose error varies about the model's `rmse`, or that has limits of its own."""
        return Estimate(self.estimate(features, parameters), np.array(rmse), {})

    def upgraded(self, arrays: Parameters) -> Parameters:
        """The parameters of a model file of format 1, as they are now."""
        return arrays


class Regression(Family):
    """A family that can be fitted station by station, and to monthly means."""

    per_station: bool = False
    monthly: bool = Field(default=False, description="fit to each station's monthly means")
