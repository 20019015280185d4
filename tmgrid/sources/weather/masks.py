"""Telling levels that are masked under the ground from levels that are lost. Both are NaN."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

from tmgrid.core.errors import DamagedFileError
from tmgrid.physics.constants import DRY_GAS_CONSTANT, STANDARD_GRAVITY
from tmgrid.sources.terrain import bundled
from tmgrid.sources.weather.checks import refuse

_MARGIN = 300.0  # m by which a model's ground may top the terrain around it


class Starts(NamedTuple):
    """The columns that are integrated, and the geopotential from which each is."""

    columns: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    geopotential: np.ndarray


def _highest_ground(lat: float, lon: float, reach: float) -> float:
    row, column = bundled.pixel_of(np.array(lat), np.array(lon))
    pixels = int(reach / bundled.PIXEL) + 1
    rows = bundled.heights()[max(row - pixels, 0) : row + pixels + 1]
    return max(float(rows[:, np.arange(column - pixels, column + pixels + 1) % rows.shape[1]].max()), 0)


def check_masks(labels: xr.Dataset, steps: slice, fields: Mapping[str, np.ndarray], starts: Starts) -> None:
    """Refuse the steps that would be extrapolated down through open air. The fields are (step, level, column)."""
    t, q, z = (fields[name] for name in "tqz")
    if not any(np.isnan(each[:, 0].min()) for each in (t, q, z)):
        return
    levels = labels.variables["level"].values
    reach = 1.5 * max(np.median(abs(np.diff(labels[axis].values, append=labels[axis][-1]))) for axis in ("lat", "lon"))
    is_valid = ~np.isnan((t[:, : z.shape[1]] + q[:, : z.shape[1]] + z)[..., starts.columns])
    lowest = is_valid.argmax(axis=1)
    step, probe = np.nonzero(lowest)
    level, column = lowest[step, probe], starts.columns[probe]
    thickness = DRY_GAS_CONSTANT * t[step, level, column] * np.log(levels[level - 1] / levels[level])
    masked_height = (z[step, level, column] - thickness) / STANDARD_GRAVITY
    matters = (starts.geopotential[probe] < z[step, level, column]) & (masked_height > _MARGIN)
    ground = np.full(len(starts.columns), np.inf)
    for each in np.unique(probe[matters]):
        ground[each] = _highest_ground(starts.lat[each], starts.lon[each], reach)
    lost = matters & (masked_height > ground[probe] + _MARGIN)
    causes = dict(zip(step[lost].tolist(), levels[level[lost] - 1]))
    text = "there are no values up to {:g} hPa, where no ground can mask them"
    refuse(labels, steps, {number: DamagedFileError(text.format(pressure)) for number, pressure in causes.items()})
