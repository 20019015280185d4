"""Which sets of levels can be integrated, and what a coarse one costs."""

import numpy as np

from tmgrid.core.errors import InputError

HIGHEST_HUMIDITY_NEEDED = 300.0  # hPa
ERA5_LEVELS = np.array(
    [*range(1000, 750, -25), *range(750, 250, -50), *range(250, 99, -25), 70, 50, 30, 20, 10, 7, 5, 3, 2, 1.0]
)
_ERROR_PER_SQUARE = 2.8e-7  # m of ZTD for each hPa squared of a layer at 1000 hPa


def check_levels(name: str, levels: np.ndarray, max_gap: float) -> None:
    if len(levels) and levels.min() > HIGHEST_HUMIDITY_NEEDED:
        raise InputError(
            f"{name}: the levels stop at {levels.min():g} hPa, and the water vapour above would be left out; "
            f"they must reach {HIGHEST_HUMIDITY_NEEDED:g} hPa"
        )
    if len(levels) < 4:
        raise InputError(f"{name}: {len(levels)} pressure levels are too few to integrate")
    levels = np.sort(levels)
    gaps = np.diff(levels) * (levels[1:] > HIGHEST_HUMIDITY_NEEDED)
    if gaps.max() > max_gap:
        top, bottom = levels[gaps.argmax() : gaps.argmax() + 2]
        raise InputError(
            f"{name}: there is no level between {bottom:g} and {top:g} hPa, too wide a gap: such levels put about "
            f"{1000 * level_error(levels):.0f} mm of error into ZTD. Get more, or raise weather.max_level_gap"
        )


def _coarseness(levels: np.ndarray) -> float:
    return float(np.sum((np.diff(levels) ** 2 * (levels[1:] + levels[:-1]) / 2000) ** 2))


def level_error(levels: np.ndarray) -> float:
    """The RMS error of ZTD in metres that these levels (hPa) add to that of ERA5's 37.

    Each layer adds an independent error that grows with its pressure and the square of its depth. The rule is ours, and
    was fitted to four ERA5 files, thinned to eight sets of levels and integrated from 200 m.

    Examples
    --------
    >>> round(level_error(np.array([1000, 925, 850, 700, 600, 500, 400, 300, 250, 200, 150, 100, 50])), 3)
    0.006
    """
    return _ERROR_PER_SQUARE * max(_coarseness(levels) - _coarseness(ERA5_LEVELS), 0) ** 0.5
