"""Refusing weather that would give plausible but wrong numbers.

Every level is searched for blocks of zeros. Wrong units and wrong orders spoil whole steps, so the physics that every
real column obeys is tested on a sample. Its limits leave room for what models make up under their ground.
"""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.physics.constants import DRY_GAS_CONSTANT, EPSILON
from tmgrid.physics.jit import kernel
from tmgrid.sources.weather.field import UnusableStepsError
from tmgrid.sources.weather.zeroed_blocks import FLAT, zeroed_levels

Fields = Mapping[str, np.ndarray]
_SAMPLE = 48  # columns
_FILL = 900.0  # no temperature or humidity is so large, in any unit
_MOIST_LEVELS = 200.0  # hPa; above, the air holds next to no vapour
_DELAY_PER_HUMIDITY = 0.065  # m of ZTD for each kg/kg in a layer of 1 hPa
_LEAST_DELAY = 4e-4  # m; the mean error along a block, whose worst node is further out
_LEAST_ERRORS = {"t": 2.0, "z": 15.0}  # K and m2/s2, to about the same effect
_LEAST_MISFIT = 3.0  # K
_NAMES = {"t": "temperature", "q": "humidity", "z": "geopotential"}

_SOUND, _TEMPERATURE, _THICKNESS, _UNSTABLE, _SUPERSATURATED, _MOIST_ALOFT, _DRY = range(7)
_CAUSES = {
    _TEMPERATURE: "the temperature at {level:g} hPa is that of no air; check its unit",
    _THICKNESS: "the heights do not fit the pressures and temperatures above {level:g} hPa; check the order of the "
    "levels, and that the units say m for geopotential height, or m2 s-2 for geopotential",
    _UNSTABLE: "the temperature falls faster above {level:g} hPa than air allows; check the order of its levels",
    _SUPERSATURATED: "the humidity at {level:g} hPa is far above saturation; check its unit and its levels' order",
    _MOIST_ALOFT: "the humidity has not fallen with height at {level:g} hPa; check its unit and its levels' order",
    _DRY: "the air from {level:g} hPa up is drier than any desert's; check the humidity's unit, such as g/kg for kg/kg",
}


@kernel
def _column_fault(p: np.ndarray, t: np.ndarray, q: np.ndarray) -> tuple[int, int]:
    """What is wrong with the column's temperature or humidity, and at which level."""
    wettest, counted = 0.0, 0
    for k in range(len(p)):
        if not abs(t[k]) + abs(q[k]) < _FILL:  # masked, or a fill value, of which the kernel makes NaN
            continue
        if p[k] >= 100 and not 150 < t[k] < 360:
            return _TEMPERATURE, k
        if p[k] <= 100:
            if q[k] * p[k] > 0.03:
                return _MOIST_ALOFT, k
            continue
        saturated = EPSILON * 6.1121 * np.exp(17.502 * (t[k] - 273.16) / (t[k] - 32.19)) / p[k]
        if q[k] > 1.5 * saturated + 5e-4:
            return _SUPERSATURATED, k
        if q[k] == 0 and p[k] > 940 and t[k] > 270:
            return _DRY, k
        wettest, counted = max(wettest, q[k] / saturated), counted + 1
    return (_DRY if counted > 3 and wettest < 0.005 else _SOUND), 0


@kernel
def _layer_fault(p: np.ndarray, t: np.ndarray, q: np.ndarray, z: np.ndarray, k: int) -> int:
    """What is wrong with the layer above level `k`, in all the columns (level, column) together."""
    misfit = cooling = count = 0.0
    for c in range(t.shape[1]):
        log_ratio = np.log(p[k, c] / p[k + 1, c])
        virtual = (t[k, c] + t[k + 1, c]) / 2 * (1 + 0.304 * (q[k, c] + q[k + 1, c]))
        apart = (z[k + 1, c] - z[k, c]) / (DRY_GAS_CONSTANT * log_ratio) - virtual  # K
        has_heights = abs(apart) < 1e9 and -9999 not in (z[k, c], z[k + 1, c])
        if has_heights and abs(t[k, c]) + abs(t[k + 1, c]) + abs(q[k, c] + q[k + 1, c]) < _FILL:
            if abs(apart) > 60 + 15 * log_ratio:
                return _THICKNESS
            under_ground = max(p[k, c] - 500, 0) / 500
            misfit += apart / (8 + 30 * under_ground + 15 * log_ratio)
            cooling += t[k, c] * (1 - 2 / 7 * log_ratio) - t[k + 1, c]  # beyond the dry adiabat
            count += 1
    return _THICKNESS if abs(misfit) > count else _UNSTABLE if cooling > 8 * count else _SOUND


@kernel
def _find_faults(p: np.ndarray, t: np.ndarray, q: np.ndarray, z: np.ndarray, faults: np.ndarray) -> None:
    """Fill each step's fault and level. The fields are (step, level, column), and `z` may stop short of the top."""
    for step in range(len(t)):
        fault = level = 0
        for c in range(t.shape[2]):
            if not fault:
                fault, level = _column_fault(p[step, :, c], t[step, :, c], q[step, :, c])
        for k in range(z.shape[1] - 1):
            if not fault and p[step, k + 1, 0] >= 100:
                fault, level = _layer_fault(p[step], t[step], q[step], z[step], k), k
        faults[step, 0], faults[step, 1] = fault, level


def _sample(levels: np.ndarray, fields: Fields) -> dict[str, np.ndarray]:
    """`p`, `t`, `q` and `z` as (step, level, column), in a few columns."""
    nodes = fields["t"][0, 0].size
    columns = np.linspace(0, nodes - 1, min(nodes, _SAMPLE)).round().astype(int)
    on_levels = {name: each.reshape(*each.shape[:2], -1) for name, each in fields.items() if each.ndim == 4}
    sample = {name: each.take(columns, axis=2) for name, each in on_levels.items()}
    return {"p": np.ones_like(sample["t"]) * levels[:, None].astype(np.float32)} | sample


def _is_beside_a_misfit(p: np.ndarray, t: np.ndarray, q: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Whether each (step, level) bounds a layer whose thickness fits worse than the others' in some column."""
    held = z.shape[1]
    with np.errstate(all="ignore"):
        virtual = (t * (1 + 0.608 * q))[:, :held]
        implied = np.diff(z, axis=1) / (-DRY_GAS_CONSTANT * np.diff(np.log(p[:, :held]), axis=1))
        misfit = implied - (virtual[:, 1:] + virtual[:, :-1]) / 2
        is_out = (abs(misfit - np.median(np.nan_to_num(misfit), axis=1, keepdims=True)) > _LEAST_MISFIT).any(axis=2)
    is_out = np.pad(is_out, [(0, 0), (1, t.shape[1] - held + 1)])
    return is_out[:, 1:] | is_out[:, :-1]


def _block_error(name: str, level: float) -> InputError:
    cause = f"the {_NAMES[name]} at {level:g} hPa has a block of one value, as where a download is unfinished"
    return DamagedFileError(cause)


def _zeroed(levels: np.ndarray, fields: Fields, sample: Fields, unphysical: list[int]) -> dict[int, InputError]:
    is_moist = levels >= _MOIST_LEVELS
    least_q = _LEAST_DELAY / (_DELAY_PER_HUMIDITY * -np.gradient(levels))
    least_q *= np.clip(levels / 700, 0.3, 1) ** 1.5  # aloft, a block's worst node can be many times its mean
    found = {"q": zeroed_levels(fields["q"], least_q, floor=np.where(is_moist, -np.inf, 1e-4), is_humidity=True)}
    # A relative humidity in whole percents may be flat where the temperature is.
    found["q"][(found["q"] == FLAT) & (np.ptp(sample["t"], axis=2) == 0) & (sample["q"][..., 0] > 0)] = 0
    for name, least in _LEAST_ERRORS.items():
        marks = found[name] = zeroed_levels(fields[name], np.where(is_moist, least, np.inf))
        if (marks == FLAT).any():  # as an idealised atmosphere's may be, so its physics decides
            is_cause = _is_beside_a_misfit(**sample)[:, : marks.shape[1]]
            is_cause[unphysical] = False
            marks[(marks == FLAT) & ~is_cause] = 0
    return {
        int(step): _block_error(name, levels[marks[step].argmax()])
        for name, marks in found.items()
        for step in np.flatnonzero(marks.any(axis=1))
    }


def _unphysical(levels: np.ndarray, sample: Fields) -> dict[int, InputError]:
    faults = np.empty((len(sample["t"]), 2), int)
    _find_faults(sample["p"], sample["t"], sample["q"], sample["z"], faults)
    errors = {}
    for step in np.flatnonzero(faults[:, 0]).tolist():
        fault, level = faults[step]
        errors[step] = InputError(_CAUSES[fault].format(level=levels[level]))
        for name in _NAMES:
            layer = sample[name][step, level : level + 2]
            if layer.size > 2 and (layer == layer[0, 0]).all() and levels[level] >= _MOIST_LEVELS:
                errors[step] = _block_error(name, levels[level])
    return errors


def refuse(labels: xr.Dataset, steps: slice, faults: dict[int, InputError]) -> None:
    """Raise for the faulty steps of a chunk, if there are any."""
    if not faults:
        return
    times, names = (labels[key].values[steps] for key in ("time", "input"))
    first = min(faults)
    bad = [step for step in sorted(faults) if names[step] == names[first]]
    when = str(times[first].astype("M8[m]")) + (f" and {len(bad) - 1} more steps" if len(bad) > 1 else "")
    cause = type(faults[first])(f"{names[first]}: at {when}, {faults[first]}")
    raise UnusableStepsError(cause, names[first], times[bad])


def check_columns(labels: xr.Dataset, steps: slice, fields: Fields) -> None:
    """Check a chunk of each of a cube's variables, which holds these of the steps that its `labels` describe."""
    levels = labels.variables["level"].values
    sample = _sample(levels, fields)
    faults = _unphysical(levels, sample)
    faults |= _zeroed(levels, fields, sample, list(faults))
    refuse(labels, steps, faults)
