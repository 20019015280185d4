from collections import deque
from itertools import islice

import numpy as np
import pytest
from scipy import optimize

from tmgrid.models.optimisers import levenberg_marquardt, scaled_conjugate_gradient
from tmgrid.models.swarm import Swarm, minimise


def last(steps):
    return deque(islice(steps, 5000), 1)[0]


def test_levenberg_marquardt_finds_scipys_least_squares():
    x = np.linspace(0, 4, 60)
    y = 2.5 * np.exp(-1.3 * x) + 0.5 + np.random.default_rng(0).normal(0, 0.05, 60)

    def residual(w):
        return w[0] * np.exp(-w[1] * x) + w[2] - y

    def normal_equations(w):
        jacobian = np.column_stack([np.exp(-w[1] * x), -w[0] * x * np.exp(-w[1] * x), np.ones(60)])
        return jacobian.T @ jacobian, jacobian.T @ residual(w)

    weights, _ = last(levenberg_marquardt(lambda w: residual(w) @ residual(w), normal_equations, np.ones(3)))
    np.testing.assert_allclose(weights, optimize.least_squares(residual, np.ones(3), method="lm").x, atol=1e-5)


@pytest.mark.parametrize("start", [[-1.2, 1], [0, 3], [2, 2, 0, 1, 2]])
def test_scaled_conjugate_gradient_solves_rosenbrock_and_never_climbs(start):
    steps = scaled_conjugate_gradient(lambda w: (optimize.rosen(w), optimize.rosen_der(w)), np.array(start, float))
    weights, errors = zip(*islice(steps, 2000))
    np.testing.assert_allclose(weights[-1], 1, atol=1e-5)
    assert (np.diff(errors) < 0).all()


def test_scaled_conjugate_gradient_solves_a_quadratic_in_as_many_steps_as_dimensions():
    rng = np.random.default_rng(0)
    factor, b = rng.normal(size=(12, 6)), rng.normal(size=6)
    a = factor.T @ factor
    steps = scaled_conjugate_gradient(lambda w: (w @ a @ w / 2 - b @ w, a @ w - b), np.zeros(6))
    np.testing.assert_allclose(last(islice(steps, 6))[0], np.linalg.solve(a, b), atol=1e-4)


def rastrigin(positions):
    shifted = positions - [1.5, -2]
    return (shifted**2 + 10 - 10 * np.cos(2 * np.pi * shifted)).sum(axis=1)


def test_swarm_finds_the_global_minimum_among_many():
    bound = np.full(2, 5.0)
    best, cost = minimise(rastrigin, -bound, bound, Swarm(iterations=100), np.random.default_rng(0))
    np.testing.assert_allclose(best, [1.5, -2], atol=1e-3)
    assert cost < 1e-3


def test_swarm_keeps_its_bounds_and_speed_limit_and_shuns_nan():
    seen = []

    def cost(positions):
        seen.append(positions)
        return np.where(positions[:, 1] > 0, np.nan, -positions[:, 0])

    best, _ = minimise(cost, np.full(2, -3.0), np.full(2, 3.0), Swarm(), np.random.default_rng(0))
    assert best[0] == 3 and best[1] <= 0
    assert np.shape(seen) == (31, 30, 2)
    assert np.abs(np.diff(seen, axis=0)).max() == pytest.approx(0.8)
