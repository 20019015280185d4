"""Full-batch optimisers. Each yields the weights and their error after every step that lowers it, so that the
caller decides when to stop. SciPy's offer neither this nor a form that is cheap for many rows."""

from collections.abc import Callable, Iterator

import numpy as np

Steps = Iterator[tuple[np.ndarray, float]]


def levenberg_marquardt(
    error: Callable[[np.ndarray], float],
    normal_equations: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    weights: np.ndarray,
) -> Steps:
    """Hagan and Menhaj's (1994) form. `normal_equations` gives J'J and J'r, for residuals r with Jacobian J."""
    damping, least = 1e-3, error(weights)
    while True:
        curvature, gradient = normal_equations(weights)
        values, axes = np.linalg.eigh(curvature)
        while True:
            trial = weights - axes @ (gradient @ axes / (values.clip(0) + damping))
            if (found := error(trial)) < least:
                break
            damping *= 10
            if damping > 1e10:
                return
        weights, least, damping = trial, found, max(damping / 10, 1e-12)
        yield weights, least


def scaled_conjugate_gradient(evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]], weights: np.ndarray) -> Steps:
    """Moller's (1993) method, which needs no line search. `evaluate` gives the error and its gradient."""
    least, gradient = evaluate(weights)
    direction, damping, steps = -gradient, 5e-7, 0
    while (length := direction @ direction) > 1e-30:
        probe = 5e-5 / np.sqrt(length)
        curvature = direction @ (evaluate(weights + probe * direction)[1] - gradient) / probe
        if curvature + damping * length <= 0:
            damping = -2 * curvature / length + 1e-15
        slope = -direction @ gradient
        while True:
            damped = curvature + damping * length
            trial = weights + slope / damped * direction
            found, new_gradient = evaluate(trial)
            agreement = 2 * damped * (least - found) / slope**2  # the fall in error over the quadratic's forecast
            if agreement >= 0.75:
                damping /= 4
            elif not agreement >= 0.25:
                damping += damped * (1 - agreement) / length
            if found < least:
                break
            if not damping < 1e20:
                return
        steps += 1
        carried = (new_gradient - gradient) @ new_gradient / slope if steps % len(weights) else 0
        weights, least, gradient = trial, found, new_gradient
        direction = carried * direction - gradient
        yield weights, least
