import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.svm import SVR

from tests.tm_rows import simulated_rows
from tmgrid.models.tm.families import FAMILIES
from tmgrid.models.tm.family import day_of_year
from tmgrid.models.tm.fitting import fit_model
from tmgrid.models.tm.neighbours import gaussian_means, leaf_order
from tmgrid.models.tm.networks import Misfit, layers


def test_network_and_its_derivatives():
    rng = np.random.default_rng(0)
    x, y, weights = rng.random((5, 1500), np.float32), rng.random(1500), rng.normal(size=29)

    def residual(w):
        hidden, output = layers(w, 4)
        return output[:-1] @ np.tanh(hidden[:, :-1] @ x + hidden[:, -1:]) + output[-1] - y

    misfit, jacobian, r = Misfit(x, y, 4), approx_fprime(weights, residual), residual(weights)
    error, gradient = misfit.with_gradient(weights)
    assert misfit.error(weights) == pytest.approx(np.mean(r**2), rel=1e-5) == error
    np.testing.assert_allclose(gradient, 2 * r @ jacobian / 1500, atol=1e-5)
    for ours, expected in zip(misfit.normal_equations(weights), (jacobian.T @ jacobian, r @ jacobian)):
        np.testing.assert_allclose(ours, expected, atol=1e-3)


@pytest.mark.parametrize(("c", "gamma"), [(1, 0.1), (1000, 30)])
def test_svr_equals_scikit_learn(c, gamma):
    rows = simulated_rows(3, 50)
    columns = rows[["ps", "ts", "es", "tm"]]
    scaled = (2 * (columns - columns.min()) / (columns.max() - columns.min()) - 1).to_numpy()
    theirs = SVR(C=c, gamma=gamma, epsilon=0.05, tol=1e-3).fit(scaled[:, :3], scaled[:, 3])
    model = fit_model(FAMILIES["svr"](c=c, gamma=gamma), rows, 0)
    half_range = np.ptp(rows.tm) / 2
    expected = (theirs.predict(scaled[:, :3]) + 1) * half_range + rows.tm.min()
    np.testing.assert_allclose(model.predict(rows), expected, atol=4e-3 * half_range)  # LIBSVM stops within `tol`
    model.stations[""].update(
        support=theirs.support_vectors_, dual=theirs.dual_coef_[0], intercept=theirs.intercept_[0]
    )
    np.testing.assert_allclose(model.predict(rows), expected, atol=0.005)


@pytest.mark.parametrize("count", [1, 128, 3001])
def test_gaussian_means_equal_the_full_sum(count):
    rng = np.random.default_rng(0)
    points, targets = rng.random((3, count), np.float32), 70 * rng.random(count)
    queries, spreads = rng.uniform(-0.3, 1.3, (3, 200)).astype(np.float32), np.array([0.003, 0.01, 0.05, 2])
    squares = cdist(queries.T, points.T, "sqeuclidean")
    expected = np.column_stack([softmax(-squares / (2 * spread**2), axis=1) @ targets for spread in spreads])
    for order in (np.arange(count), leaf_order(points)):
        np.testing.assert_allclose(
            gaussian_means(queries, points[:, order], targets[order], spreads), expected, atol=0.01
        )


@pytest.mark.parametrize("unit", ["m", "s", "ms", "ns"])
def test_day_of_year_follows_the_calendar(unit):
    times = pd.date_range("1901-01-01", "2099-12-31 18:00", freq="6h")
    found = day_of_year(np.append(times.to_numpy(), np.datetime64("NaT")).astype(f"M8[{unit}]"))
    np.testing.assert_allclose(found, np.append(times.day_of_year + times.hour / 24, np.nan), atol=1e-6)
