"""The column kernel: Tm, delays and water vapour above a target height.

By hydrostatic balance, the integrals in height become two integrals in pressure,

    A = integral(q dp / g)        B = integral(q / T dp / g)

and then PWV = A, Tm = A / B and ZWD = 1e-6 Rv (k2' A + k3 B). ZHD needs only the pressure at the target.

Pressures are in hPa and run from the ground up. Results come in the order of `core.variables.QUANTITIES`.
"""

from typing import Any

import numpy as np

from tmgrid.physics import heights
from tmgrid.physics.constants import DRY_GAS_CONSTANT, EPSILON, LAPSE_RATE, STANDARD_GRAVITY, Refractivity
from tmgrid.physics.delays import hydrostatic_delay_per_hpa, wet_delay_coefficients
from tmgrid.physics.jit import inline, kernel

Real = Any  # float32 in the loops over columns, so that they vectorise widely, and float64 elsewhere
Pair = tuple[np.ndarray, np.ndarray]  # at the bottom and the top of a layer
_STRIP = 1040  # columns whose running sums stay in the processor's cache


@inline
def _pascals_over_gravity(pressure: float) -> float:
    """Turns hPa into Pa, and lets 1/g grow from its sea-level value by 0.23 % per e-fold of pressure."""
    return 100 * (1 + 0.0023 * np.log(1000 / pressure))


@inline
def _layer(mass: Real, q0: Real, q1: Real, inverse_t0: Real, inverse_t1: Real) -> tuple[Real, Real]:
    """A layer's share of A and B, exact when q and 1/T are linear in pressure."""
    total = q0 + q1
    over_t = (total + q0) * inverse_t0 + (total + q1) * inverse_t1
    return mass * total * np.float32(1 / 2), mass * over_t * np.float32(1 / 6)


@inline
def _above_top(pressure: float) -> float:
    """The integral of q over the top level's q, when q falls as the cube of pressure."""
    return _pascals_over_gravity(pressure) * pressure / 4


@inline
def _usable_q(q: Real) -> Real:
    """Negative humidity counts as zero. A fill value that slipped through becomes NaN."""
    q = q if abs(q) < np.float32(0.1) else np.float32(np.nan)
    return np.float32(0) if q < 0 else q


@inline
def _usable_t(t: Real) -> Real:
    return t if abs(t - np.float32(250)) < np.float32(150) else np.float32(np.nan)


@inline
def _virtual(t: float, q: float) -> float:
    return t * (1 + (1 / EPSILON - 1) * q)


@inline
def _results(
    a: float, b: float, ps: float, ts: float, qs: float, inverse_g: float, zhd_per_hpa: float, wet: tuple[float, float]
) -> tuple[float, ...]:
    nan_if_any_is = 0 * (a + b)
    ps, ts = ps + nan_if_any_is, ts + nan_if_any_is
    zhd, zwd = zhd_per_hpa * ps, (wet[0] * a + wet[1] * b) * inverse_g
    es = qs * ps / (EPSILON + (1 - EPSILON) * qs)
    return a / b, zhd, zwd, zhd + zwd, (a + nan_if_any_is) * inverse_g, ts, es, ps


@kernel
def _add_layer(mass: Real, t: Pair, q: Pair, a: Pair, b: Pair) -> None:
    """From a row of columns' A and B at a layer's top, those at its bottom."""
    one = np.float32(1)
    for i in range(len(t[0])):
        da, db = _layer(mass, _usable_q(q[0][i]), _usable_q(q[1][i]), one / _usable_t(t[0][i]), one / t[1][i])
        a[0][i], b[0][i] = a[1][i] + da, b[1][i] + db


@kernel
def _sum_from_top(mass: np.ndarray, t: np.ndarray, q: np.ndarray, first: int, a: np.ndarray, b: np.ndarray) -> None:
    """A and B above every level of a strip of columns."""
    top, last = len(mass) - 1, min(first + _STRIP, t.shape[1])
    for i in range(last - first):
        a[top, i] = mass[top] * _usable_q(q[top, first + i])
        b[top, i] = a[top, i] / _usable_t(t[top, first + i])
    for k in range(top - 1, -1, -1):
        t_layer, q_layer = (t[k, first:last], t[k + 1, first:last]), (q[k, first:last], q[k + 1, first:last])
        _add_layer(mass[k], t_layer, q_layer, (a[k], a[k + 1]), (b[k], b[k + 1]))


@kernel
def _integrate_step(
    p: np.ndarray,
    t: np.ndarray,
    q: np.ndarray,
    z: np.ndarray,
    columns: np.ndarray,
    sites: np.ndarray,
    wet: tuple[float, float],
    out: np.ndarray,
) -> None:
    top = len(p) - 1
    mass, log_p, weight = np.empty(len(p), np.float32), np.log(p), np.empty(len(p))
    for k in range(top + 1):
        weight[k] = _pascals_over_gravity((p[max(k - 1, 0)] + p[k]) / 2)  # of the layer below level k
    for k in range(top):
        mass[k] = weight[k + 1] * (p[k] - p[k + 1])
    mass[top] = _above_top(p[top])
    a, b = np.empty((len(p), _STRIP), np.float32), np.empty((len(p), _STRIP), np.float32)
    first = -_STRIP
    for n in range(len(columns)):
        c, target = columns[n], sites[n, 0]
        if not first <= c < first + _STRIP:
            first = c
            _sum_from_top(mass, t, q, first, a, b)
        k = 0  # the first level above the target
        while k < len(z) and not z[k, c] > target:
            k += 1
        if k == len(z):
            out[n] = np.nan
            continue
        t1, q1 = _usable_t(t[k, c]), _usable_q(q[k, c])
        if k == 0:
            depth = z[0, c] - target
            ts, qs = t1 + LAPSE_RATE / STANDARD_GRAVITY * depth, np.float64(q1)
            ps = p[0] * np.exp(depth / (DRY_GAS_CONSTANT * _virtual((ts + t1) / 2, qs)))
            if depth > 2500 * STANDARD_GRAVITY:  # too far to extrapolate, or a fill value
                ps = np.nan
        else:
            t0, q0 = _usable_t(t[k - 1, c]), _usable_q(q[k - 1, c])
            v0, v1 = _virtual(t0, q0), _virtual(t1, q1)
            rise = (target - z[k - 1, c]) / (z[k, c] - z[k - 1, c])
            # The hypsometric equation through both levels, solved for the share of ln p.
            share = rise * (v0 + v1) / (v0 + np.sqrt(v0 * v0 + rise * (v1 * v1 - v0 * v0)))
            ps = p[k - 1] * np.exp(share * (log_p[k] - log_p[k - 1]))
            ts = t0 + share * (t1 - t0)
            qs = q0 + (q1 - q0) * (p[k - 1] - ps) / (p[k - 1] - p[k])
            hydrostatic = DRY_GAS_CONSTANT * (v0 + v1) / 2 * (log_p[k - 1] - log_p[k])
            if not hydrostatic / 2 < z[k, c] - z[k - 1, c] < 2 * hydrostatic:  # a fill value
                ps = np.nan
        da, db = _layer(weight[k] * (ps - p[k]), qs, q1, 1 / ts, 1 / t1)
        results = _results(a[k, c - first] + da, b[k, c - first] + db, ps, ts, qs, sites[n, 1], sites[n, 2], wet)
        for quantity in range(8):
            out[n, quantity] = results[quantity]


@kernel
def _integrate_profiles(
    starts: np.ndarray,
    p: np.ndarray,
    t: np.ndarray,
    q: np.ndarray,
    sites: np.ndarray,
    wet: tuple[float, float],
    out: np.ndarray,
) -> None:
    for n in range(len(sites)):
        ground, top = starts[n], starts[n + 1] - 1
        if top <= ground:
            out[n] = np.nan
            continue
        a = _above_top(p[top]) * _usable_q(q[top])
        b = a / _usable_t(t[top])
        for k in range(ground, top):
            mass = _pascals_over_gravity((p[k] + p[k + 1]) / 2) * (p[k] - p[k + 1])
            da, db = _layer(mass, _usable_q(q[k]), _usable_q(q[k + 1]), 1 / _usable_t(t[k]), 1 / t[k + 1])
            a, b = a + da, b + db
        out[n] = _results(a, b, p[ground], t[ground], _usable_q(q[ground]), sites[n, 1], sites[n, 2], wet)


def describe_sites(lat: np.ndarray, height: np.ndarray, constants: Refractivity) -> np.ndarray:
    """What the kernel needs of each target, worked out once: geopotential, 1/g at sea level, and ZHD per hPa."""
    lat, height = np.asarray(lat, float), np.asarray(height, float)
    parts = heights.geopotential(lat, height), 1 / heights.normal_gravity(lat)
    return np.stack([*parts, hydrostatic_delay_per_hpa(lat, height, constants)], axis=-1)


def integrate_levels(
    *,
    pressure: np.ndarray,
    temperature: np.ndarray,
    humidity: np.ndarray,
    geopotential: np.ndarray,
    columns: np.ndarray,
    sites: np.ndarray,
    constants: Refractivity,
    out: np.ndarray,
) -> None:
    """Fill `out` (target, 8) from one step of a weather model.

    The fields are float32 (level, column). `geopotential` may stop at any level above the highest target.
    Target n stands in column `columns[n]`; ascending order is fastest.
    """
    wet = wet_delay_coefficients(constants)
    _integrate_step(pressure, temperature, humidity, geopotential, columns, sites, wet, out)


def integrate_profiles(
    *,
    starts: np.ndarray,
    pressure: np.ndarray,
    temperature: np.ndarray,
    humidity: np.ndarray,
    lat: np.ndarray,
    height: np.ndarray,
    constants: Refractivity,
) -> np.ndarray:
    """Results (profile, 8) from the first level of each profile up.

    Profiles lie end to end: number n is `starts[n]:starts[n + 1]`. An unknown height leaves only ZHD and ZTD NaN.
    """
    out = np.empty((len(lat), 8))
    sites, wet = describe_sites(lat, height, constants), wet_delay_coefficients(constants)
    _integrate_profiles(starts, pressure, temperature, humidity, sites, wet, out)
    return out
