"""The training range: how inputs are scaled to it, and how far beyond it a model may be used."""

from collections.abc import Sequence

import numpy as np

from tmgrid.models.tm.family import Parameters, Readings

# No model gives a value for readings that do not occur at the Earth's surface, such as Celsius taken as kelvin.
POSSIBLE: dict[str, tuple[float, float]] = {"ts": (170, 340), "es": (0, 100), "ps": (300, 1150), "lat": (-90, 90)}
POSSIBLE |= {"lon": (-360, 720), "height": (-500, 9000), "doy": (1, 367), "tm": (170, 340)}

# A model reaches a third of its training range beyond each end, and at least this far.
LEAST_MARGIN: dict[str, float] = {"ts": 12, "es": 10, "ps": 40, "lat": 1, "height": 200, "doy": 10, "tm": 12}
LEAST_MARGIN |= {"warming": 20, "humidity": 0.7, "rise": 5000}
LONGEST_GAP = 45  # days from the nearest day of the year in training

# Over less than their least margin these tell a model nothing, and scaling them up would turn a station's
# re-surveyed height into a signal. They count as constant.
_WHERE_AND_WHEN = ("lat", "height", "doy")

RANGE_DIMENSIONS = {"low": ("guarded",), "high": ("guarded",), "known_days": ("day",)}
SCALING_DIMENSIONS = {"offset": ("input",), "scale": ("input",), "tm_offset": (), "tm_scale": ()}


def training_range(features: Readings, names: Sequence[str]) -> Parameters:
    known_days = np.ones(367, np.int8)
    low, high = (np.array([extreme(features[name]) for name in names], float) for extreme in (np.min, np.max))
    if "doy" in names:
        seen = np.unique(features["doy"].astype(int))
        known_days[:] = np.abs(np.arange(367)[:, None] - seen).min(axis=1) <= LONGEST_GAP
    return {"low": low, "high": high, "known_days": known_days}


def limits(names: Sequence[str], parameters: Parameters) -> dict[str, tuple[float, float]]:
    """The least and the greatest value of each feature for which the model answers."""
    found = {}
    for name, low, high in zip(names, parameters["low"].tolist(), parameters["high"].tolist()):
        margin = max((high - low) / 3, LEAST_MARGIN[name])
        least, greatest = POSSIBLE.get(name, (-np.inf, np.inf))
        found[name] = max(low - margin, least), min(high + margin, greatest)
    return found


def outside(values: Readings, bounds: dict[str, tuple[float, float]]) -> dict[str, np.ndarray]:
    """Masks for the values that pass their bounds. NaN does not."""
    return {
        name: (values[name] < low) | (values[name] > high) for name, (low, high) in bounds.items() if name in values
    }


def untrained(features: Readings, names: Sequence[str], parameters: Parameters) -> dict[str, np.ndarray]:
    """Masks for the features that lie far outside the training range."""
    masks = outside(features, limits(names, parameters))
    if "doy" in names:
        masks["doy"] |= parameters["known_days"][np.nan_to_num(features["doy"]).astype(int)] == 0
    return masks


def _scaling(name: str, values: np.ndarray, interval: tuple[float, float] | None) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    if high - low <= (LEAST_MARGIN[name] if name in _WHERE_AND_WHEN else 1e-3):
        return low, 0.0
    if interval is None:
        return float(values.mean(dtype=float)), 1 / float(values.std(dtype=float))
    scale = (interval[1] - interval[0]) / (high - low)
    return low - interval[0] / scale, scale


def fit_scaling(
    features: Readings, tm: np.ndarray, interval: tuple[float, float] | None
) -> tuple[Parameters, np.ndarray, np.ndarray]:
    """Scale each input and Tm to an interval, or to z-scores if there is none. A constant scales to 0.

    Returns the scaling, the inputs (input, row) and the target.
    """
    offset, scale = np.array([_scaling(name, values, interval) for name, values in features.items()]).T
    tm_offset, tm_scale = _scaling("tm", tm, interval)
    scaling = {"offset": offset, "scale": scale, "tm_offset": np.array(tm_offset), "tm_scale": np.array(tm_scale)}
    return scaling, scaled(features, scaling), (tm - tm_offset) * tm_scale


def scaled(features: Readings, scaling: Parameters) -> np.ndarray:
    """(value - offset) * scale, as float32 (input, row)."""
    inputs = np.empty((len(features), *np.broadcast_shapes(*map(np.shape, features.values()))), np.float32)
    for row, values, offset, scale in zip(inputs, features.values(), scaling["offset"], scaling["scale"]):
        np.multiply(values - float(offset), float(scale), out=row, casting="same_kind")
    return inputs.reshape(len(features), -1)


def unscaled(target: np.ndarray, features: Readings, scaling: Parameters) -> np.ndarray:
    """Tm in K from a model's output, in the shape of the features."""
    scale = float(scaling["tm_scale"])
    tm = target * (1 / scale if scale else 0.0) + float(scaling["tm_offset"])
    return tm.reshape(np.broadcast_shapes(*map(np.shape, features.values())))
