"""Finding the blocks of zeros that an unfinished download leaves, whatever value they unpack to.

Zero bytes unpack to one value, such as the least of a GRIB message or the middle of a NetCDF file's range. Coarse
packing makes runs of one value too, but those blend into the nodes around them, while a zeroed run stands out.
"""

import numpy as np

from tmgrid.physics.jit import inline, kernel

RUN, FLAT = 1, 2  # a run that stands out in its level, and a level of one value among levels that vary
_SHORTEST = 4  # values in a run
_LONG = 32  # values; such a run is seldom natural, so less has to be shown against it
_SAMPLES = 32  # along each side of a run
_HUMIDITY_STEP = 0.04  # of the value: whole percents of relative humidity make such steps
_MOIST = 5e-4  # kg/kg
_WIDEST_STRIDE = 64  # values; a disk's sector holds twice as many


@inline
def _at(level: np.ndarray, number: int) -> float:
    """The value at a node, counted row by row, or NaN beyond the level."""
    return level[number // level.shape[1], number % level.shape[1]] if 0 <= number < level.size else np.nan


@kernel
def _side(level: np.ndarray, first: int, stop: int, outward: int) -> tuple[float, float]:
    """The mean jump from these nodes to the next ones outward, and from those to the ones beyond."""
    jump = beyond = count = 0.0
    for number in range(first, stop, 1 + (stop - first) // _SAMPLES):
        near, far = _at(level, number + outward), _at(level, number + 2 * outward)
        if np.isfinite(near + far):
            jump, beyond, count = jump + abs(near - _at(level, number)), beyond + abs(far - near), count + 1
    return jump / count, beyond / count


@kernel
def _finest_step(level: np.ndarray, first: int, stop: int) -> float:
    """The least difference between neighbours just before and after a run, which tells how coarse the packing is."""
    finest = np.inf
    for distance in range(1, _SAMPLES):
        for number in first - distance - 1, stop + distance - 1:
            step = abs(_at(level, number + 1) - _at(level, number))
            finest = step if 0 < step < finest else finest
    return finest


@kernel
def _stands_out(level: np.ndarray, first: int, stop: int, least: float) -> bool:
    """Whether the run jumps by more than `least`, and by far more than the field changes around it."""
    width, length = level.shape[1], stop - first
    if length == width and (first == 0 or stop == level.size):  # a pole is one place
        return False
    if length < _LONG:  # a block is so short only where the level's edge has cut it
        if length < _SHORTEST or first % width and stop % width and length < width:
            return False
        least *= 3
    sides = _side(level, first, min(first + width, stop), -width), _side(level, max(stop - width, first), stop, width)
    if not (sides[0][0] > least or sides[1][0] > least or np.isnan(sides[0][0]) and np.isnan(sides[1][0])):
        return False
    least = max(least, (2 if length >= _LONG else 8) * _finest_step(level, first, stop))
    total, total_beyond, count, sharp = 0.0, 0.0, 0, 0
    for jump, beyond in sides:
        if not np.isnan(jump):
            total, total_beyond, count = total + jump, total_beyond + beyond, count + 1
            sharp += jump > max(least, 3 * beyond)
    if length >= _LONG and count:
        return total > max(count * least, 1.5 * total_beyond) and total_beyond > 0
    for end in first - 1, stop:
        jump = abs(_at(level, end) - _at(level, first))
        if not np.isnan(jump):
            count, sharp = count + 1, sharp + (jump > least)
    return sharp == count > 1 or sharp == count == 1 and 2 * length > level.size


@kernel
def _run_around(level: np.ndarray, row: int, column: int) -> tuple[int, int]:
    value, first = level[row, column], row * level.shape[1] + column
    stop = first + 1
    while _at(level, first - 1) == value:
        first -= 1
    while _at(level, stop) == value:
        stop += 1
    return first, stop


@kernel
def _has_run(level: np.ndarray, least: float, share: float, floor: float) -> bool:
    """Large levels are only probed: at each row's ends, where a crop cuts a block short, and at strides between."""
    rows, width = level.shape
    stride, stop = min(max(level.size // 1000, 1), _WIDEST_STRIDE), 0
    for row in range(rows):
        for probe in range(0, width - 2 + stride, stride):
            column = min(probe, width - 2)
            value = level[row, column]
            if value == level[row, column + 1] and value >= floor and row * width + column >= stop:
                if column + 2 < width and value != level[row, column + 2] != level[row, max(column - 1, 0)] != value:
                    continue  # a mere pair
                first, stop = _run_around(level, row, column)
                if _stands_out(level, first, stop, max(least, share * value)):
                    return True
    return False


@kernel
def _is_flat(level: np.ndarray) -> bool:
    for value in level.flat:  # noqa: SIM110 - Numba compiles no generator
        if value != level[0, 0]:
            return False
    return True


@kernel
def _nearest_varying(levels: np.ndarray, number: int, direction: int) -> int:
    """The nearest level that way that is not flat, or -1 if there is none, or if it is masked."""
    other = number + direction
    while 0 <= other < len(levels) and _is_flat(levels[other]):
        other += direction
    return other if 0 <= other < len(levels) and np.isfinite(levels[other]).all() else -1


@kernel
def _is_out_of_place(levels: np.ndarray, number: int, least: float, is_humidity: bool) -> bool:
    """Whether a flat level is unlike the nearest that vary, below and above it."""
    value, seen, unlike = levels[number, 0, 0], 0, 0
    above = _nearest_varying(levels, number, 1)
    for other in _nearest_varying(levels, number, -1), above:
        if other < 0:
            continue
        near, seen = levels[other], seen + 1
        if is_humidity:  # packing flattens only dry air, which lies under air that is drier still
            is_hole = (above >= 0 or value <= 0) and near.mean() > max(3 * least, 3 * value)
            unlike += is_hole or value > _MOIST
        else:
            is_finely_packed = near.size >= 16 and (near[:, 1:] != near[:, :-1]).all()
            unlike += is_finely_packed or near.max() - near.min() > 3 * least
    return unlike == seen > 0


@kernel
def _find(values: np.ndarray, least: np.ndarray, floor: np.ndarray, is_humidity: bool, found: np.ndarray) -> None:
    for step in range(len(values)):
        for number in range(values.shape[1]):
            level = values[step, number]
            if np.isinf(least[number]) or min(level.shape) < 2:
                continue
            if not _is_flat(level):
                # A file may have its longitudes first.
                limits = least[number], _HUMIDITY_STEP * is_humidity, floor[number]
                if _has_run(level, *limits) or _has_run(level.T, *limits):
                    found[step, number] = RUN
            elif level.size >= 6 and level[0, 0] >= floor[number]:
                found[step, number] = FLAT * _is_out_of_place(values[step], number, least[number], is_humidity)


def zeroed_levels(
    values: np.ndarray, least: np.ndarray, *, floor: np.ndarray | None = None, is_humidity: bool = False
) -> np.ndarray:
    """For each step and level of `values` (step, level, lat, lon): `RUN`, `FLAT` or 0.

    Parameters
    ----------
    least : (level,) the smallest error that matters; infinity skips the level
    floor : (level,) runs of values below this are passed over
    is_humidity : whether the values are specific humidity, in kg/kg
    """
    found = np.zeros(values.shape[:2], np.int8)
    floor = np.full(len(least), -np.inf) if floor is None else floor
    _find(np.ascontiguousarray(values), least, floor, is_humidity, found)
    return found
