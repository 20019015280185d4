"""The normalised cube: float32 temperature (K), specific humidity and geopotential on levels from the ground up."""

import copy
from collections.abc import Sequence
from contextlib import ExitStack
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.physics.constants import DRY_GAS_CONSTANT
from tmgrid.physics.heights import standard_pressure
from tmgrid.physics.humidity import saturation_in_model, specific_humidity
from tmgrid.physics.jit import kernel
from tmgrid.sources.weather.field import Field, ReadBox, check_levels
from tmgrid.sources.weather.scan import damage_reported, open_field, unpacked

_SAME_NODE = 1e-3  # degrees; GRIB 1 holds no more
TASK_VALUES = 3_000_000  # of each field: fewer would be mostly overhead, and more would leave the processor's cache


class Cube(NamedTuple):
    """Each field is (time, level, lat, lon). `geopotential` may hold only the lower levels."""

    pressure: np.ndarray
    temperature: np.ndarray
    humidity: np.ndarray
    geopotential: np.ndarray


@kernel
def _unpack(values: np.ndarray, scale: float, offset: float, wrap: float, fill: float, other_fill: float) -> None:
    for i in range(len(values)):
        missing = (values[i] == fill) | (values[i] == other_fill)
        values[i] = np.nan if missing else (values[i] + (wrap if values[i] < 0 else 0)) * scale + offset


def _positions(wanted: np.ndarray, held: np.ndarray, period: float = np.inf) -> np.ndarray | None:
    """The index in `held` of each wanted label, or None if one is absent."""
    if np.array_equal(wanted, held):
        return np.arange(len(held))
    distance = np.abs(wanted[:, None] - held) % period
    distance = np.minimum(distance, period - distance)
    return distance.argmin(axis=1) if (distance.min(axis=1) < _SAME_NODE).all() else None


def shared_levels(fields: Sequence[Field]) -> np.ndarray:
    """The levels that all the fields have, from the ground up."""
    for field in fields:
        check_levels(field.name, field.levels)
    levels = reduce(np.intersect1d, [field.levels for field in fields])[::-1].copy()
    check_levels(" + ".join(dict.fromkeys(field.name for field in fields)), levels)
    return levels


def tile_shape(field: Field) -> tuple[int, int]:
    """The smallest block of whole chunks that is worth a task."""
    steps, rows, columns = field.chunks
    wanted = TASK_VALUES // (min(steps, len(field.times)) * len(field.levels))
    columns *= max(1, min(wanted // (rows * columns), -(-len(field.lon) // columns)))
    return rows * max(1, wanted // (rows * columns)), columns


class CubeReader:
    """Reads boxes of temperature, humidity and geopotential fields, on the temperature's grid. Thread-safe."""

    def __init__(self, fields: Sequence[Field], readers: Sequence[ReadBox]) -> None:
        self.fields, self._readers = fields, readers
        self.pressure = shared_levels(fields)
        self._axes = []
        for field in fields:
            rows, columns = _positions(fields[0].lat, field.lat), _positions(fields[0].lon, field.lon, 360)
            if rows is None or columns is None:
                raise InputError(f"{field.name}: is on another grid than the temperature in {fields[0].name}")
            levels = np.array([np.flatnonzero(field.levels == level)[0] for level in self.pressure])
            self._axes.append((levels, rows, columns))

    @classmethod
    def open(cls, fields: Sequence[Field], cleanup: ExitStack, scratch: Path | None = None) -> "CubeReader":
        places = dict.fromkeys((field.path, field.member) for field in fields)
        local = {place: cleanup.enter_context(unpacked(*place, scratch)) for place in places}
        return cls(fields, [open_field(local[field.path, field.member], field) for field in fields])

    def reading(self, readers: Sequence[ReadBox]) -> "CubeReader":
        """The same fields from other readers."""
        other = copy.copy(self)
        other._readers = readers
        return other

    def box(self, role: int, rows: slice, columns: slice) -> list[slice]:
        """The rows and columns of a field that hold these of the temperature."""
        wanted = (axis[span] for axis, span in zip(self._axes[role][1:], (rows, columns)))
        return [slice(int(index.min()), int(index.max()) + 1) for index in wanted]

    def _read(self, role: int, times: np.ndarray, rows: slice, columns: slice, level_count: int | None) -> np.ndarray:
        field, (levels, *indices) = self.fields[role], self._axes[role]
        wanted = [axis[span] for axis, span in zip(indices, (rows, columns))]
        spans = self.box(role, rows, columns)
        with damage_reported(field.name):
            values = self._readers[role](times, levels[:level_count], spans[0], spans[1])
        for axis, (index, span) in enumerate(zip(wanted, spans), start=2):
            if (np.diff(index) != 1).any():
                values = values.take(index - span.start, axis=axis)
        if field.fills or field.scale != 1 or field.offset:
            fills = np.array([*field.fills, np.nan, np.nan], np.float32)
            _unpack(values.reshape(-1), field.scale, field.offset, field.wrap, fills[0], fills[1])
        return values

    def _check_thickness(self, temperature: np.ndarray, geopotential: np.ndarray) -> None:
        """Heights labelled as geopotential, or the reverse, would give plausible but wrong numbers."""
        top = geopotential.shape[1] - 1
        expected = DRY_GAS_CONSTANT * temperature[0, top, 0] * np.log(self.pressure[top - 1] / self.pressure[top])
        ratio = (geopotential[0, top, 0] - geopotential[0, top - 1, 0]) / expected
        if ((ratio > 0.08) & (ratio < 0.125) | (ratio > 8) & (ratio < 12.5)).all():
            raise InputError(
                f"{self.fields[2].name}: the heights do not fit the pressures; "
                "check that the units say m for geopotential height, or m2 s-2 for geopotential"
            )

    def _check_relative_humidity(self, fractions: np.ndarray) -> None:
        """No troposphere is under 1.5 % humid throughout, or over 200 % on average."""
        known = fractions[np.abs(fractions) < 200]
        if known.size and (0 < known.max() < 0.015 or known.mean() > 2):
            raise InputError(
                f"{self.fields[1].name}: relative humidity reaches {100 * known.max():.3g} %; "
                "check that the units say % for percentages, or 1 for fractions"
            )

    def read(self, times: np.ndarray, rows: slice, columns: slice, highest: float | None = None) -> Cube:
        """`times` is (3, step): each step's index in each field. `highest` is the highest target's geopotential."""
        temperature = self._read(0, times[0], rows, columns, None)
        humidity = self._read(1, times[1], rows, columns, None)
        if self.fields[1].kind == "r":
            self._check_relative_humidity(humidity[0, self.pressure >= 300])
            pressure = self.pressure.astype(np.float32)[:, None, None]
            with np.errstate(all="ignore"):  # fill values are the kernel's to reject
                for t, values in zip(temperature, humidity):
                    values[:] = specific_humidity(values * saturation_in_model(t, self.fields[1].model), pressure)
        count = None
        if highest is not None:
            count = max(int((self.pressure > 0.9 * standard_pressure(min(highest / 9.8, 11000))).sum()) + 1, 2)
        geopotential = self._read(2, times[2], rows, columns, count)
        if highest is not None and (geopotential[:, -1] <= highest).any():  # unusually low pressure
            geopotential = self._read(2, times[2], rows, columns, None)
        with np.errstate(all="ignore"):
            self._check_thickness(temperature, geopotential)
        return Cube(self.pressure, temperature, humidity, geopotential)
