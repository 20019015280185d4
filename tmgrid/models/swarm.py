"""Particle swarm optimisation (Kennedy and Eberhart 1995), with falling inertia."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from tmgrid.core.recipe_file import Section


class Swarm(Section):
    """The defaults are those of Shi et al. (2023)."""

    particles: int = Field(default=30, ge=2, le=10_000)
    iterations: int = Field(default=30, ge=0, le=100_000)
    c1: float = Field(default=2.0, ge=0, description="the pull towards a particle's own best")
    c2: float = Field(default=2.0, ge=0, description="the pull towards the swarm's best")
    max_speed: float = Field(default=0.8, gt=0)
    inertia: float = Field(default=1.0, ge=0)
    inertia_drop: float = Field(default=0.02, ge=0, description="per iteration; inertia stops at 0")


def minimise(
    cost: Callable[[np.ndarray], np.ndarray],
    low: np.ndarray,
    high: np.ndarray,
    swarm: Swarm,
    rng: np.random.Generator,
    start: np.ndarray | None = None,
) -> tuple[np.ndarray, float]:
    """The best position found between `low` and `high`, and its cost.

    `cost` maps positions (particle, dimension) to one value each; NaN counts as the worst.
    The first particle sets out from `start`, if given, so the result is no worse than that.
    """
    shape = (swarm.particles, len(low))
    position = rng.uniform(low, high, shape)
    if start is not None:
        position[0] = start
    speed = rng.uniform(-swarm.max_speed, swarm.max_speed, shape)
    own_best, own_cost = position.copy(), np.fmin(cost(position), np.inf)
    for iteration in range(swarm.iterations):
        speed *= max(swarm.inertia - swarm.inertia_drop * iteration, 0)
        speed += swarm.c1 * rng.random(shape) * (own_best - position)
        speed += swarm.c2 * rng.random(shape) * (own_best[own_cost.argmin()] - position)
        np.clip(speed, -swarm.max_speed, swarm.max_speed, out=speed)
        position = np.clip(position + speed, low, high)
        costs = np.asarray(cost(position))
        better = costs < own_cost
        own_best[better], own_cost[better] = position[better], costs[better]
    return own_best[own_cost.argmin()], float(own_cost.min())
