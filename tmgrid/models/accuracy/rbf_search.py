"""The two ways to find the network's widths and weights. Both move a swarm through the widths' logarithms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from tmgrid.core.accuracy_recipe import RbfSettings
from tmgrid.core.parallel import run_all, thread_count
from tmgrid.models.swarm import Swarm, minimise


@dataclass(frozen=True)
class Problem:
    """Squared distances to the units' centres: a row per sample for the weather, and per site for the terrain."""

    weather: np.ndarray
    terrain: np.ndarray
    site: np.ndarray
    target: np.ndarray

    @property
    def units(self) -> tuple[int, int]:
        return self.weather.shape[1], self.terrain.shape[1]


def gaussians(squared_distance: np.ndarray, widths: np.ndarray) -> np.ndarray:
    exponent = squared_distance * (-0.5 / widths**2).astype(squared_distance.dtype)
    return np.exp(np.maximum(exponent, -20, out=exponent), out=exponent)  # products of smaller ones underflow, slowly


class _BySite:
    """Samples as a padded (site, month) table. The terrain units are the same all along a row, so that the
    normal equations are a sum over sites of Kronecker products, and far cheaper than from the design matrix.
    """

    def __init__(self, problem: Problem, chosen: np.ndarray, dtype: type) -> None:
        rows = chosen[np.argsort(problem.site[chosen], kind="stable")]
        sites, starts, counts = np.unique(problem.site[rows], return_index=True, return_counts=True)
        self.real = np.arange(counts.max()) < counts[:, None]
        rows = rows[np.where(self.real, starts[:, None] + np.arange(counts.max()), 0)]
        self.weather: np.ndarray = problem.weather[rows].astype(dtype)
        self.terrain: np.ndarray = problem.terrain[sites].astype(dtype)
        self.target: np.ndarray = ((problem.target[rows] - problem.target.mean()) * self.real).astype(dtype)

    def activations(self, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        split = self.weather.shape[2]
        return gaussians(self.weather, widths[:split]), gaussians(self.terrain, widths[split:])

    def normal_equations(self, u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the weights in the order (terrain unit, weather unit)."""
        (sites, _, f), g = u.shape, v.shape[1]
        u = u * self.real[..., None]
        of_weather = (u.transpose(0, 2, 1) @ u).reshape(sites, f * f)
        of_terrain = (v[:, :, None] * v[:, None, :]).reshape(sites, g * g)
        gram = (of_terrain.T @ of_weather).reshape(g, g, f, f).transpose(0, 2, 1, 3).reshape(g * f, g * f)
        return gram, (v.T @ (self.target[:, None] @ u)[:, 0]).ravel()

    def squared_error(self, u: np.ndarray, v: np.ndarray, weights: np.ndarray) -> float:
        estimate = (u @ (v @ weights.T)[:, :, None])[..., 0]
        return float(np.square(estimate * self.real - self.target).sum())


def _solve(gram: np.ndarray, moments: np.ndarray, ridge: float, f: int) -> np.ndarray:
    """The ridge is a share of the trace, so that it does not depend on the widths' scale. Overwrites `gram`."""
    gram.flat[:: len(gram) + 1] += ridge * gram.trace()
    factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, moments, check_finite=False).reshape(-1, f).T


def ridge_weights(problem: Problem, widths: np.ndarray, ridge: float) -> np.ndarray:
    table = _BySite(problem, np.arange(len(problem.target)), np.float64)
    return _solve(*table.normal_equations(*table.activations(widths)), ridge, problem.units[0])


def matching_ridge(problem: Problem, widths: np.ndarray, weights: np.ndarray) -> float:
    """The ridge that fits the samples as closely as these weights do, so that refits can stand in for a swarm."""
    table = _BySite(problem, np.arange(len(problem.target)), np.float64)
    u, v = table.activations(widths)
    (gram, moments), goal = table.normal_equations(u, v), table.squared_error(u, v, weights)

    def mismatch(ridge: float) -> float:
        return abs(table.squared_error(u, v, _solve(gram.copy(), moments, ridge, problem.units[0])) - goal)

    return float(min(np.logspace(-7, 0, 15), key=mismatch))


def _errors(error: Callable[[np.ndarray], float], positions: np.ndarray) -> np.ndarray:
    """A task for each thread, since one for each particle would cost more than a small network does."""
    shares = np.array_split(positions, thread_count())
    return np.concatenate(run_all([partial(np.fromiter, map(error, share), float) for share in shares]))


def _swarm(particles: int, iterations: int, max_speed: float) -> Swarm:
    """Inertia falls from 0.9 to 0.4 (Shi and Eberhart 1998)."""
    drop = 0.5 / iterations
    return Swarm(particles=particles, iterations=iterations, max_speed=max_speed, inertia=0.9, inertia_drop=drop)


def search_widths(
    problem: Problem, fold: np.ndarray, settings: RbfSettings, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Ours: the widths and the ridge that predict held-out places best. The weights follow by ridge regression."""
    f, g = problem.units
    folds = [_BySite(problem, np.flatnonzero(fold == number), np.float32) for number in np.unique(fold)]

    def held_out_error(position: np.ndarray) -> float:
        widths, ridge = np.exp(position[:-1]), np.exp(position[-1])
        units = [table.activations(widths) for table in folds]
        grams, moments = zip(*(table.normal_equations(*both) for table, both in zip(folds, units)))
        all_grams, all_moments = sum(grams), sum(moments)
        try:
            weights = [_solve(all_grams - gram, all_moments - moment, ridge, f) for gram, moment in zip(grams, moments)]
        except LinAlgError:
            return np.inf
        return sum(table.squared_error(*both, each) for table, both, each in zip(folds, units, weights))

    choices = product((0.7, 1.4, 2.8), (0.7, 1.4, 2.8), (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1))
    coarse = np.log([np.repeat(choice, (f, g, 1)) for choice in choices])
    start = coarse[_errors(held_out_error, coarse).argmin()]
    reach = np.repeat((0.7, 1.5), (f + g, 1))
    swarm = _swarm(settings.particles or 10, settings.iterations or 12, 0.3)
    best, _ = minimise(partial(_errors, held_out_error), start - reach, start + reach, swarm, rng, start)
    return np.exp(best[:-1]), float(np.exp(best[-1]))


def search_all(problem: Problem, settings: RbfSettings, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The paper's: one swarm over the widths and the weights together, for the least error on the samples."""
    f, g = problem.units
    table = _BySite(problem, np.arange(len(problem.target)), np.float32)
    weight_unit = 8 * problem.target.std() / np.sqrt(f * g)  # so that one speed limit suits both kinds

    def unpack(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.exp(position[: f + g]), (weight_unit * position[f + g :].reshape(f, g)).astype(np.float32)

    def error(position: np.ndarray) -> float:
        widths, weights = unpack(position)
        return table.squared_error(*table.activations(widths), weights)

    reach = np.ones(f + g + f * g)
    swarm = _swarm(settings.particles or 200, settings.iterations or 1000, 0.1)
    return unpack(minimise(partial(_errors, error), -reach, reach, swarm, rng, np.zeros_like(reach))[0])
