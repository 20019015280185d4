"""Networks with one tanh layer and a linear output: `mlp` (Xie et al.), `bp` and `psobp` (Shi et al. 2023)."""

from functools import partial
from itertools import islice
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from tmgrid.core.parallel import run_all
from tmgrid.models import optimisers
from tmgrid.models.swarm import Swarm, minimise
from tmgrid.models.tm import ranges
from tmgrid.models.tm.family import Family, Inputs, Parameters, Readings
from tmgrid.models.tm.folds import assign_folds

_LEAST_GAIN = 2e-4  # of the validation error: on many rows it would otherwise creep down for ever
_ROWS = 1024  # at a time, so that the Jacobian stays in the processor's cache
_BLOCKS_A_TASK = 16  # whatever the number of threads, so that a seed gives one model


def layers(weights: np.ndarray, units: int) -> tuple[np.ndarray, np.ndarray]:
    """The hidden layer (unit, input + 1) and the output's (unit + 1) within one vector. Biases come last."""
    return weights[: -units - 1].reshape(units, -1), weights[-units - 1 :]


def forward(inputs: np.ndarray, hidden: np.ndarray, output: np.ndarray) -> np.ndarray:
    """The network's output for float32 inputs (input, row)."""
    hidden, output = hidden.astype(np.float32), output.astype(np.float32)
    blocks = np.array_split(inputs, inputs.shape[1] // (8 * _ROWS) + 1, axis=1)
    return np.concatenate([output[:-1] @ np.tanh(hidden[:, :-1] @ x + hidden[:, -1:]) + output[-1] for x in blocks])


class Misfit:
    """A network's mean squared error on some rows, and its derivatives."""

    def __init__(self, inputs: np.ndarray, target: np.ndarray, units: int) -> None:
        self.inputs, self.target, self.units = np.ascontiguousarray(inputs), target, units
        padded = np.vstack([inputs, np.ones(len(target))])
        self._blocks = [
            (padded[:, at : at + _ROWS].copy(), target[at : at + _ROWS]) for at in range(0, len(target), _ROWS)
        ]

    def error(self, weights: np.ndarray) -> float:
        residual = forward(self.inputs, *layers(weights, self.units)) - self.target
        return float(residual @ residual) / len(residual)

    def with_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        hidden, output = layers(weights, self.units)
        gradient, total = np.zeros(len(weights)), 0.0
        by_hidden, by_output = layers(gradient, self.units)
        for x, y in self._blocks:
            activity = np.tanh(hidden @ x)
            residual = output[:-1] @ activity + output[-1] - y
            total += residual @ residual
            by_hidden += output[:-1, None] * (((1 - activity * activity) * residual) @ x.T)
            by_output += np.append(activity @ residual, residual.sum())
        return total / len(self.target), 2 * gradient / len(self.target)

    def _products(self, weights: np.ndarray, blocks: slice) -> np.ndarray:
        hidden, output = layers(weights, self.units)
        products = np.zeros((len(weights) + 1,) * 2)
        for x, y in self._blocks[blocks]:
            activity = np.tanh(hidden @ x)
            stack = np.empty((len(products), len(y)))  # the Jacobian, and under it the residuals
            slope = output[:-1, None] * (1 - activity * activity)
            np.multiply(slope[:, None], x, out=stack[: hidden.size].reshape(*hidden.shape, -1))
            stack[hidden.size : -2] = activity
            stack[-2] = 1
            stack[-1] = output[:-1] @ activity + output[-1] - y
            products += stack @ stack.T
        return products

    def normal_equations(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = [slice(at, at + _BLOCKS_A_TASK) for at in range(0, len(self._blocks), _BLOCKS_A_TASK)]
        products = np.sum(run_all([partial(self._products, weights, part) for part in parts]), axis=0)
        return products[:-1, :-1], products[-1, :-1]


class Network(Family):
    inputs: Inputs = ("ts", "es", "lat", "height", "doy")
    units: int = Field(default=11, ge=1, le=100)
    iterations: int = Field(default=1000, ge=1, le=100_000)
    goal: float = Field(default=0, ge=0, description="training stops at this mean squared error of scaled Tm")
    validation: float = Field(default=0.3, ge=0, le=0.5, description="the share of training rows for early stopping")
    patience: int = Field(default=6, ge=1, description="training stops after so many steps with no gain on those")

    interval: ClassVar[tuple[float, float] | None] = None
    dimensions: ClassVar = ranges.SCALING_DIMENSIONS | {
        "hidden": ("unit", "input_and_bias"),
        "output": ("unit_and_bias",),
    }

    @property
    def sizes(self) -> dict[str, int]:
        return {"unit": self.units, "unit_and_bias": self.units + 1, "input_and_bias": len(self.inputs) + 1}

    @property
    def weight_count(self) -> int:
        return self.units * (len(self.inputs) + 2) + 1

    def start(self, misfit: Misfit, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-0.5, 0.5, self.weight_count)

    def descend(self, misfit: Misfit, weights: np.ndarray) -> optimisers.Steps:
        raise NotImplementedError

    def fit(self, features: Readings, rows: pd.DataFrame, rng: np.random.Generator) -> Parameters:
        scaling, x, y = ranges.fit_scaling(features, rows["tm"].to_numpy(), self.interval)
        held = assign_folds(rows, 100, rng) < 100 * self.validation
        fitting = Misfit(x[:, ~held], y[~held], self.units)
        checking = Misfit(x[:, held], y[held], self.units) if held.any() else fitting
        best = self.start(fitting, rng)
        least, to_beat, waited = np.inf, np.inf, 0
        for weights, error in islice(self.descend(fitting, best), self.iterations):
            waited += 1
            if (checked := checking.error(weights)) < least:
                best, least = weights, checked
            if checked < to_beat:
                to_beat, waited = checked * (1 - _LEAST_GAIN), 0
            if error <= self.goal or waited >= self.patience:
                break
        return scaling | dict(zip(("hidden", "output"), layers(best, self.units)))

    def estimate(self, features: Readings, parameters: Parameters) -> np.ndarray:
        output = forward(ranges.scaled(features, parameters), parameters["hidden"], parameters["output"])
        return ranges.unscaled(output, features, parameters)


class Mlp(Network):
    """Z-scores and scaled conjugate gradient."""

    name: Literal["mlp"] = "mlp"
    units: int = Field(default=4, ge=1, le=100)
    patience: int = Field(default=50, ge=1, description="training stops after so many steps with no gain")

    def descend(self, misfit: Misfit, weights: np.ndarray) -> optimisers.Steps:
        return optimisers.scaled_conjugate_gradient(misfit.with_gradient, weights)


class _Backpropagation(Network):
    """Scaling to [0, 1] and Levenberg-Marquardt."""

    goal: float = Field(default=0.001, ge=0, description="training stops at this mean squared error of scaled Tm")
    interval: ClassVar = (0, 1)

    def descend(self, misfit: Misfit, weights: np.ndarray) -> optimisers.Steps:
        return optimisers.levenberg_marquardt(misfit.error, misfit.normal_equations, weights)


class Bp(_Backpropagation):
    name: Literal["bp"] = "bp"


class PsoBp(_Backpropagation):
    """`bp`, from the weights that a particle swarm finds."""

    name: Literal["psobp"] = "psobp"
    swarm: Swarm = Field(default_factory=Swarm)

    def start(self, misfit: Misfit, rng: np.random.Generator) -> np.ndarray:
        bound = np.ones(self.weight_count)
        return minimise(lambda swarm: np.array(list(map(misfit.error, swarm))), -bound, bound, self.swarm, rng)[0]
