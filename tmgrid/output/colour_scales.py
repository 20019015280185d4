"""Each variable's palette, and the one scale that its monthly maps share."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.ticker import MaxNLocator

from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.physics.delays import hydrostatic_delay_per_hpa
from tmgrid.physics.heights import standard_pressure

_PALETTES = {
    "tm": "magma",
    "ts": "RdYlBu_r",
    "t2m": "coolwarm",
    "ztd": "viridis",
    "zhd": "cividis",
    "ps": "BuPu",
    "pwv": "YlGnBu",
    "zwd": "GnBu",
    "es": "BuGn",
    "e2m": "YlGn",
    "height": "YlOrBr",
    "tm_lapse": "plasma",
    "zhd_scale": "copper",
    "zwd_scale": "PuBu",
    "ztd_rms": "YlOrRd",
    "ztd_rms_low": "Oranges",
    "ztd_rms_high": "Reds",
    "ztd_bias": "RdBu_r",
    "station_distance": "Purples",
}
# The lowest and highest monthly means to expect at sea level, at every 15 degrees from the south pole. They are
# round figures of ours, and only ever choose colours.
_LATITUDES = np.arange(-90, 91, 15)
_TM = (
    (240, 240, 252, 265, 276, 283, 285, 282, 270, 250, 241, 242, 244),
    (256, 262, 270, 282, 291, 292, 292, 294, 295, 289, 282, 275, 269),
)
_TEMPERATURE = (
    (238, 240, 257, 274, 285, 289, 294, 291, 277, 258, 240, 241, 242),
    (265, 274, 282, 294, 306, 306, 304, 311, 313, 305, 295, 285, 277),
)
_PWV = (0, 0, 2, 7, 9, 12, 25, 9, 4, 2, 1, 1, 1), (3, 8, 15, 25, 47, 62, 64, 67, 68, 40, 29, 20, 14)
_PRESSURE = (
    (948, 947, 976, 996, 1006, 1004, 1005, 1002, 997, 1000, 994, 985, 1005),
    (985, 995, 1003, 1022, 1027, 1022, 1018, 1022, 1033, 1033, 1030, 1025, 1025),
)
_COOLING = 0.005  # K/m
_INVERSION = 1000  # m: in winter, hills this high are no colder than the plains
_VAPOUR_SCALE_HEIGHT = 2800  # m
_ZWD_PER_MM, _HPA_PER_MM = 0.0062, 0.58  # of precipitable water
FIXED_LIMITS = {
    "tm_lapse": (0, 8),
    "zhd_scale": (6000, 9500),
    "zwd_scale": (1000, 4000),
    "ztd_rms": (0, 25),
    "ztd_rms_low": (0, 25),
    "ztd_rms_high": (0, 35),
    "ztd_bias": (-15, 15),
}


def _drawn_as(name: str) -> str:
    """A model's Tm looks like the integrated one, so that the two can be compared."""
    return "tm" if name.startswith("tm_") and name not in _PALETTES else name


def palette(name: str) -> Colormap:
    colours = colormaps[_PALETTES.get(_drawn_as(name), "pink")]
    first = 0.15 if max(colours(0.0)[:3]) < 0.2 else 0  # black would swallow the coast and the boundaries
    return ListedColormap(colours(np.linspace(first, 1, 256)), colours.name)


def round_limits(values: np.ndarray) -> tuple[float, float]:
    """Round numbers just outside the values, or 0 to 1 if none is known."""
    known = values[np.isfinite(values)]
    if not known.size:
        return 0, 1
    low, high = float(known.min()), float(known.max())
    margin = 0 if high > low else abs(high) * 0.01 or 1
    ticks = MaxNLocator(30, steps=[1, 2, 5, 10]).tick_values(low - margin, high + margin)
    return float(ticks[0]), float(ticks[-1])


def monthly_limits(name: str, lat: np.ndarray, height: np.ndarray) -> tuple[float, float] | None:
    """A scale wide enough for any month at these places, or None for a variable that has none.

    It does not depend on the months that are built, so a new month never outdates the maps before it.
    """

    def at_sea_level(extremes: tuple[tuple[int, ...], ...]) -> np.ndarray:
        return np.array([np.interp(lat, _LATITUDES, extreme) for extreme in extremes])

    pwv = at_sea_level(_PWV) * np.exp(-height / _VAPOUR_SCALE_HEIGHT)
    cooling = _COOLING * np.array([np.maximum(height - _INVERSION, 0), height])
    temperature = at_sea_level(_TEMPERATURE) - cooling
    pressure = at_sea_level(_PRESSURE) * standard_pressure(height) / standard_pressure(0)
    zhd = pressure * hydrostatic_delay_per_hpa(lat, height, REFRACTIVITY["bevis1994"])
    expected = {
        "tm": at_sea_level(_TM) - cooling,
        "ts": temperature,
        "t2m": temperature,
        "pwv": pwv,
        "es": _HPA_PER_MM * pwv,
        "e2m": _HPA_PER_MM * pwv,
        "zwd": _ZWD_PER_MM * pwv,
        "ps": pressure,
        "zhd": zhd,
        "ztd": zhd + _ZWD_PER_MM * pwv,
    }
    values = expected.get(_drawn_as(name))
    return FIXED_LIMITS.get(name) if values is None else round_limits(values)
