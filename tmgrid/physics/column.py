"""The column kernel: Tm, delays and water vapour above a target height.

By hydrostatic balance, the integrals in height become two integrals in pressure,

    A = integral(q dp / g)        B = integral(q / T dp / g)

and then PWV = A, Tm = A / B and ZWD = 1e-6 Rv (k2' A + k3 B). ZHD needs only the pressure at the target.
Tm is that of Davis et al. (1985), and ZHD that of Saastamoinen (1972); the form in pressure is ours.
Pressures are in hPa and run from the ground up.
"""

from typing import Any, NamedTuple

import numpy as np

from tmgrid.core.variables import COLUMN, QUANTITIES
from tmgrid.physics import heights
from tmgrid.physics.constants import DRY_GAS_CONSTANT, EPSILON, GRAVITY_FALL, LAPSE_RATE, STANDARD_GRAVITY, Refractivity
from tmgrid.physics.delays import hydrostatic_delay_per_hpa, wet_delay_coefficients
from tmgrid.physics.jit import inline, kernel

RESULT = np.dtype([(name, np.float32) for name in QUANTITIES])
# What the kernel needs of a target, worked out once. ZWD is `wet_a` A + `wet_b` B. The rates of change are taken
# between the geopotentials `low` and `high`, which are `span` metres apart.
SITE = np.dtype(
    [(name, float) for name in ("geopotential", "inverse_g", "zhd_per_hpa", "wet_a", "wet_b", "low", "high", "span")]
)

Record = Any  # an element of a `RESULT` or `SITE` array
Real = Any  # float32 in the loops over columns, so that they vectorise widely, and float64 elsewhere
Pair = tuple[np.ndarray, np.ndarray]  # at the bottom and the top of a layer
Floats = tuple[float, float]  # likewise, in one column
_DEEPEST = 2500 * STANDARD_GRAVITY  # under the lowest level; more is too far to extrapolate, or a fill value
_STRIP = 520  # columns whose running sums stay in the processor's cache
_LARGEST_SCALE = 50_000.0  # m, for air with next to no vapour in it


class Air(NamedTuple):
    """The state at one height, and A and B above it, times sea-level gravity."""

    a: float
    b: float
    p: float
    t: float
    q: float


@inline
def _fill_result(result: Record, site: Record, air: Air) -> None:
    """Each quantity's formula."""
    a, b, ps, ts, qs = air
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
def _fill_rates(result: Record, site: Record, low: Air, high: Air) -> None:
    """Tm changes in proportion to height, and the delays by a factor, from `low` to `high`."""
    wet_ratio = (site.wet_a * low.a + site.wet_b * low.b) / (site.wet_a * high.a + site.wet_b * high.b)
    wet_scale = site.span / np.log(np.float32(wet_ratio))
    result.tm_lapse = 1000 * (low.a * high.b - high.a * low.b) / (low.b * high.b * site.span)
    result.zhd_scale = site.span / (np.log(np.float32(low.p / high.p)) - GRAVITY_FALL * site.span)
    result.zwd_scale = _LARGEST_SCALE if abs(wet_scale) > _LARGEST_SCALE else wet_scale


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
def _add_layer(mass: np.ndarray, t: Pair, q: Pair, a: Pair, b: Pair) -> None:
    """From a row of columns' A and B at a layer's top, those at its bottom."""
    one = np.float32(1)
    for i in range(len(t[0])):
        da, db = _layer(mass[i], _usable_q(q[0][i]), _usable_q(q[1][i]), one / _usable_t(t[0][i]), one / t[1][i])
        a[0][i], b[0][i] = a[1][i] + da, b[1][i] + db


class _Strip(NamedTuple):
    """Working arrays (level, column) for some neighbouring columns."""

    p: np.ndarray
    log_p: np.ndarray
    weight: np.ndarray  # turns hPa in the layer below the level into mass
    mass: np.ndarray  # of the layer above the level
    a: np.ndarray
    b: np.ndarray


@kernel
def _set_pressures(strip: _Strip, p: np.ndarray) -> None:
    """`p` is (level, column), or has one column that stands for all."""
    top = len(p) - 1
    for k in range(top, -1, -1):
        for i in range(p.shape[1]):
            strip.p[k, i], strip.log_p[k, i] = p[k, i], np.log(np.float64(p[k, i]))
            strip.weight[k, i] = _pascals_over_gravity((p[max(k - 1, 0), i] + p[k, i]) / 2)
            strip.mass[k, i] = _above_top(p[k, i]) if k == top else strip.weight[k + 1, i] * (p[k, i] - p[k + 1, i])
        for i in range(p.shape[1], strip.mass.shape[1]):
            strip.mass[k, i] = strip.mass[k, 0]


@kernel
def _sum_from_top(strip: _Strip, t: np.ndarray, q: np.ndarray, first: int) -> None:
    """A and B above every level of the strip that begins at column `first`."""
    mass, a, b = strip.mass, strip.a, strip.b
    top, last = len(mass) - 1, min(first + _STRIP, t.shape[1])
    for i in range(last - first):
        a[top, i] = mass[top, i] * _usable_q(q[top, first + i])
        b[top, i] = a[top, i] / _usable_t(t[top, first + i])
    for k in range(top - 1, -1, -1):
        t_layer, q_layer = (t[k, first:last], t[k + 1, first:last]), (q[k, first:last], q[k + 1, first:last])
        _add_layer(mass[k], t_layer, q_layer, (a[k], a[k + 1]), (b[k], b[k + 1]))


@inline
def _below_lowest(depth: float, p: float, t: float, q: float) -> tuple[float, float, float]:
    """Pressure, temperature and humidity at a geopotential `depth` under the lowest level."""
    ts = t + LAPSE_RATE / STANDARD_GRAVITY * depth
    return p * np.exp(depth / (DRY_GAS_CONSTANT * _virtual((ts + t) / 2, q))), ts, np.float64(q)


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
    p: np.ndarray,
    t: np.ndarray,
    q: np.ndarray,
    z: np.ndarray,
    columns: np.ndarray,
    sites: np.ndarray,
    scaling: np.ndarray,
    out: np.ndarray,
) -> None:
    shape = t.shape[1], min(_STRIP, t.shape[2])
    single = np.empty((3, *shape), np.float32)
    strip = _Strip(np.empty(shape), np.empty(shape), np.empty(shape), single[0], single[1], single[2])
    level_p, log_p, weight, _, a, b = strip
    varies, z_top = p.shape[2] > 1, z.shape[1] - 1
    if not varies:
        _set_pressures(strip, p[0])

    def air_at(geopotential: float, step: int, c: int, i: int, lowest: int, k: int) -> tuple[Air, int]:
        """In column `c`, which is `i` of the strip. Also the first level above it, which is no lower than `k`."""
        while k < z_top and not z[step, k, c] > geopotential:
            k += 1
        j = i if varies else 0
        t1, q1, z1 = _usable_t(t[step, k, c]), _usable_q(q[step, k, c]), z[step, k, c]
        if not z1 > geopotential:
            ps = ts = qs = np.nan
        elif k == lowest:
            ps, ts, qs = _below_lowest(z1 - geopotential, level_p[k, j], t1, q1)
        else:
            t0, q0, z0 = _usable_t(t[step, k - 1, c]), _usable_q(q[step, k - 1, c]), z[step, k - 1, c]
            pressures, log_ratio = (level_p[k - 1, j], level_p[k, j]), log_p[k - 1, j] - log_p[k, j]
            ps, ts, qs = _within_layer(geopotential - z0, z1 - z0, log_ratio, pressures, (t0, t1), (q0, q1))
        da, db = _layer(weight[k, j] * (ps - level_p[k, j]), qs, q1, 1 / ts, 1 / t1)
        factor = scaling[step, c] if scaling.size else 1.0
        return Air(factor * (a[k, i] + da), factor * (b[k, i] + db), ps, ts, qs), k

    for step in range(len(t)):
        first = -_STRIP
        for n in range(len(columns)):
            c, site, result = columns[n], sites[n], out[step, n]
            if not first <= c < first + _STRIP:
                first = c
                if varies:
                    _set_pressures(strip, p[step, :, first : first + _STRIP])
                _sum_from_top(strip, t[step], q[step], first)
            lowest = 0  # some models mask the levels under their ground
            while lowest < z_top and np.isnan(t[step, lowest, c] + q[step, lowest, c] + z[step, lowest, c]):
                lowest += 1
            low, k = air_at(site.low, step, c, c - first, lowest, lowest)
            air, k = air_at(site.geopotential, step, c, c - first, lowest, k)
            high, k = air_at(site.high, step, c, c - first, lowest, k)
            if z[step, lowest, c] - site.geopotential > _DEEPEST or np.isnan(air.a + air.b):
                air = low = Air(np.nan, np.nan, np.nan, np.nan, np.nan)
            _fill_result(result, site, air)
            _fill_rates(result, site, low, high)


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
        _fill_result(out[n], sites[n], Air(a, b, p[ground], t[ground], np.float64(_usable_q(q[ground]))))


def describe_sites(
    lat: np.ndarray, height: np.ndarray, constants: Refractivity, below: Any = 0.0, above: Any = 0.0
) -> np.ndarray:
    """A `SITE` for each latitude in degrees and height in metres. Its rates are from `below` it to `above` it."""
    lat, height = np.asarray(lat, float), np.asarray(height, float)
    sites = np.empty(len(lat), SITE)
    offsets = np.array(np.broadcast_arrays(height - below, height, height + above))
    sites["low"], sites["geopotential"], sites["high"] = heights.geopotential(lat, offsets)
    sites["span"] = below + above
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
    scaling: np.ndarray | None = None,
) -> np.ndarray:
    """Integrate a weather model's columns upward from sites that stand in them.

    Parameters
    ----------
    pressure : (level,) in hPa, or (step, level, column) on model levels
    temperature, humidity, geopotential : float32 (step, level, column) in K, kg/kg and m2/s2
        The geopotential may stop at any level above the highest site. Levels under the ground may be NaN.
    columns, sites : (site,)
        Each site's column, best in ascending order, and its entry from `describe_sites`.
    scaling : (step, column), optional
        A factor for the water in each column.

    Returns
    -------
    A `RESULT` for each (step, site).
    """
    out = np.empty((len(temperature), len(sites)), RESULT)
    pressure = np.ascontiguousarray(pressure if pressure.ndim == 3 else pressure[None, :, None], np.float32)
    scaling = np.empty((0, 0), np.float32) if scaling is None else scaling
    _integrate_levels(pressure, temperature, humidity, geopotential, columns, sites, scaling, out)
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
    A record for each profile, with a float64 field for each quantity of `core.variables.COLUMN`.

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
    return out[list(COLUMN)]
