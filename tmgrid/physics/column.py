"""The column kernel: Tm, delays and water vapour above a target height.

By hydrostatic balance, the integrals in height become two integrals in pressure,

    A = integral(q dp / g)        B = integral(q / T dp / g)

and then PWV = A, Tm = A / B and ZWD = 1e-6 Rv (k2' A + k3 B). ZHD needs only the pressure at the target.
Tm is that of Davis et al. (1985), and ZHD that of Saastamoinen (1972); the form in pressure is ours.
Pressures are in hPa and run from the ground up.
"""

from typing import Any

import numpy as np

from tmgrid.core.variables import QUANTITIES
from tmgrid.physics import heights
from tmgrid.physics.constants import DRY_GAS_CONSTANT, EPSILON, LAPSE_RATE, STANDARD_GRAVITY, Refractivity
from tmgrid.physics.delays import hydrostatic_delay_per_hpa, wet_delay_coefficients
from tmgrid.physics.jit import inline, kernel

RESULT = np.dtype([(name, np.float32) for name in QUANTITIES])
# What the kernel needs of a target, worked out once. ZWD is `wet_a` A + `wet_b` B.
SITE = np.dtype([(name, float) for name in ("geopotential", "inverse_g", "zhd_per_hpa", "wet_a", "wet_b")])

Record = Any  # an element of a `RESULT` or `SITE` array
Real = Any  # float32 in the loops over columns, so that they vectorise widely, and float64 elsewhere
Pair = tuple[np.ndarray, np.ndarray]  # at the bottom and the top of a layer
Floats = tuple[float, float]  # likewise, in one column
_DEEPEST = 2500 * STANDARD_GRAVITY  # under the lowest level; more is too far to extrapolate, or a fill value
_STRIP = 1040  # columns whose running sums stay in the processor's cache


@inline
def _fill_result(result: Record, site: Record, a: float, b: float, ps: float, ts: float, qs: float) -> None:
    """Each quantity's formula. `a` and `b` are A and B times sea-level gravity; the others hold at the target."""
    if np.isnan(a + b + ps):  # part of a column gives no quantity at all
        a = b = ps = ts = qs = np.nan
    zhd = site.zhd_per_hpa * ps
    zwd = (site.wet_a * a + site.wet_b * b) * site.inverse_g
    result.tm = a / b
    result.zhd = zhd
    result.zwd = zwd
    result.ztd = zhd + zwd
    result.pwv = a * site.inverse_g
    result.ts = ts
    result.es = qs * ps / (EPSILON + (1 - EPSILON) * qs)
    result.ps = ps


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


@inline
def _below_lowest(depth: float, p: float, t: float, q: float) -> tuple[float, float, float]:
    """Pressure, temperature and humidity at a geopotential `depth` under the lowest level."""
    ts = t + LAPSE_RATE / STANDARD_GRAVITY * depth
    ps = p * np.exp(depth / (DRY_GAS_CONSTANT * _virtual((ts + t) / 2, q)))
    return (ps if depth <= _DEEPEST else np.nan), ts, np.float64(q)


@inline
def _within_layer(
    rise: float, thickness: float, log_ratio: float, p: Floats, t: Floats, q: Floats
) -> tuple[float, float, float]:
    """Pressure, temperature and humidity at a geopotential `rise` above a layer's bottom."""
    bottom, top = _virtual(t[0], q[0]), _virtual(t[1], q[1])
    part = rise / thickness
    # The hypsometric equation through both levels, solved for the share of ln p.
    share = part * (bottom + top) / (bottom + np.sqrt(bottom**2 + part * (top**2 - bottom**2)))
    ps = p[0] * np.exp(-share * log_ratio)
    ts = t[0] + share * (t[1] - t[0])
    qs = q[0] + (q[1] - q[0]) * (p[0] - ps) / (p[0] - p[1])
    hydrostatic = DRY_GAS_CONSTANT * (bottom + top) / 2 * log_ratio
    return (ps if hydrostatic / 2 < thickness < 2 * hydrostatic else np.nan), ts, qs


@kernel
def _integrate_levels(
    p: np.ndarray, t: np.ndarray, q: np.ndarray, z: np.ndarray, columns: np.ndarray, sites: np.ndarray, out: np.ndarray
) -> None:
    top = len(p) - 1
    mass, log_p, weight = np.empty(len(p), np.float32), np.empty(len(p)), np.empty(len(p))
    for k in range(top + 1):
        log_p[k] = np.log(p[k])
        weight[k] = _pascals_over_gravity((p[max(k - 1, 0)] + p[k]) / 2)  # of the layer below level k
    for k in range(top):
        mass[k] = weight[k + 1] * (p[k] - p[k + 1])
    mass[top] = _above_top(p[top])
    width = min(_STRIP, t.shape[2])
    a, b = np.empty((len(p), width), np.float32), np.empty((len(p), width), np.float32)
    for step in range(len(t)):
        first = -_STRIP
        for n in range(len(columns)):
            c, site = columns[n], sites[n]
            if not first <= c < first + _STRIP:
                first = c
                _sum_from_top(mass, t[step], q[step], first, a, b)
            k = 0  # the first level above the target
            while k < z.shape[1] - 1 and not z[step, k, c] > site.geopotential:
                k += 1
            t1, q1, z1 = _usable_t(t[step, k, c]), _usable_q(q[step, k, c]), z[step, k, c]
            if not z1 > site.geopotential:
                ps = ts = qs = np.nan
            elif k == 0:
                ps, ts, qs = _below_lowest(z1 - site.geopotential, p[0], t1, q1)
            else:
                t0, q0, z0 = _usable_t(t[step, k - 1, c]), _usable_q(q[step, k - 1, c]), z[step, k - 1, c]
                rise, log_ratio = site.geopotential - z0, log_p[k - 1] - log_p[k]
                ps, ts, qs = _within_layer(rise, z1 - z0, log_ratio, (p[k - 1], p[k]), (t0, t1), (q0, q1))
            da, db = _layer(weight[k] * (ps - p[k]), qs, q1, 1 / ts, 1 / t1)
            _fill_result(out[step, n], site, a[k, c - first] + da, b[k, c - first] + db, ps, ts, qs)


@kernel
def _integrate_profiles(
    starts: np.ndarray, p: np.ndarray, t: np.ndarray, q: np.ndarray, sites: np.ndarray, out: np.ndarray
) -> None:
    for n in range(len(sites)):
        ground, top = starts[n], starts[n + 1] - 1
        if top <= ground:
            continue
        a = _above_top(p[top]) * _usable_q(q[top])
        b = a / _usable_t(t[top])
        for k in range(ground, top):
            mass = _pascals_over_gravity((p[k] + p[k + 1]) / 2) * (p[k] - p[k + 1])
            da, db = _layer(mass, _usable_q(q[k]), _usable_q(q[k + 1]), 1 / _usable_t(t[k]), 1 / t[k + 1])
            a, b = a + da, b + db
        _fill_result(out[n], sites[n], a, b, p[ground], t[ground], _usable_q(q[ground]))


def describe_sites(lat: np.ndarray, height: np.ndarray, constants: Refractivity) -> np.ndarray:
    """A `SITE` for each latitude in degrees and height in metres above the geoid."""
    lat, height = np.asarray(lat, float), np.asarray(height, float)
    sites = np.empty(len(lat), SITE)
    sites["geopotential"] = heights.geopotential(lat, height)
    sites["inverse_g"] = 1 / heights.normal_gravity(lat)
    sites["zhd_per_hpa"] = hydrostatic_delay_per_hpa(lat, height, constants)
    sites["wet_a"], sites["wet_b"] = wet_delay_coefficients(constants)
    return sites


def integrate_levels(
    *,
    pressure: np.ndarray,
    temperature: np.ndarray,
    humidity: np.ndarray,
    geopotential: np.ndarray,
    columns: np.ndarray,
    sites: np.ndarray,
) -> np.ndarray:
    """Integrate a weather model's columns upward from sites that stand in them.

    Parameters
    ----------
    pressure : (level,) in hPa
    temperature, humidity, geopotential : float32 (step, level, column) in K, kg/kg and m2/s2
        The geopotential may stop at any level above the highest site.
    columns, sites : (site,)
        Each site's column, best in ascending order, and its entry from `describe_sites`.

    Returns
    -------
    A `RESULT` for each (step, site).
    """
    out = np.empty((len(temperature), len(sites)), RESULT)
    _integrate_levels(pressure, temperature, humidity, geopotential, columns, sites, out)
    return out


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
    """Integrate profiles, such as soundings, each from its first level up.

    Parameters
    ----------
    starts : (profile + 1,)
        Profiles lie end to end: number n is `starts[n]:starts[n + 1]`.
    pressure, temperature, humidity : (level,) in hPa, K and kg/kg
    lat, height : (profile,) in degrees, and metres above the geoid
        An unknown height leaves only ZHD and ZTD NaN.

    Returns
    -------
    A record for each profile, with a float64 field for each quantity.

    Examples
    --------
    >>> from tmgrid.physics.constants import REFRACTIVITY
    >>> p = np.linspace(1000, 100, 10)
    >>> levels = {"pressure": p, "temperature": np.full(10, 270.0), "humidity": 0.003 * (p / 1000) ** 3}
    >>> place = {"lat": np.array([45]), "height": np.array([0]), "constants": REFRACTIVITY["bevis1994"]}
    >>> integrate_profiles(starts=np.array([0, 10]), **levels, **place)["tm"].round(2)
    array([270.])
    """
    out = np.full(len(lat), np.nan, [(name, float) for name in QUANTITIES])
    _integrate_profiles(starts, pressure, temperature, humidity, describe_sites(lat, height, constants), out)
    return out
