"""The cube: what every source of weather gives, and all that the integration reads.

It is a Dask-backed dataset of float32 `t` (K), `q` (kg/kg) and `z` (m2/s2) on (time, level, lat, lon). Levels are in
hPa from the ground up; the other axes keep their source's order. Each step has the coordinates of
`core.variables.ORIGIN`, and `input`, the name of what it came from. Where the weather has them, it also has the
variables of `surface.SURFACE` on (time, lat, lon), which are NaN at steps that lack them. On model levels,
`level` is nominal, and `p` has each value's own pressure.
"""

import uuid
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import dask.array
import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.core.origin import WeatherModel, rank
from tmgrid.core.variables import ORIGIN
from tmgrid.physics.humidity import saturation_in_model, specific_humidity
from tmgrid.physics.jit import kernel
from tmgrid.sources.weather.field import AXES, Field, UnusableStepsError
from tmgrid.sources.weather.levels import level_error

BLOCK_VALUES = 3_000_000  # of each field: fewer would be mostly overhead, and more would leave the processor's cache
_SAME_NODE = 1e-3  # degrees; GRIB 1 holds no more
_ATTRS = {
    "t": {"units": "K", "standard_name": "air_temperature"},
    "q": {"units": "kg kg-1", "standard_name": "specific_humidity"},
    "z": {"units": "m2 s-2", "standard_name": "geopotential"},
}


class Part(NamedTuple):
    """Some steps of one field."""

    field: Field
    steps: np.ndarray
    further: tuple["Part", ...] = ()  # other levels of the same steps, from other files

    @property
    def pieces(self) -> tuple["Part", ...]:
        return self, *self.further

    @property
    def levels(self) -> np.ndarray:
        return np.unique(np.concatenate([piece.field.levels for piece in self.pieces]))

    def take(self, chosen: Any) -> "Part":
        return Part(self.field, self.steps[chosen], tuple(piece.take(chosen) for piece in self.further))


class Triple(NamedTuple):
    """Temperature, humidity and geopotential for the same steps."""

    t: Part
    q: Part
    z: Part

    @property
    def name(self) -> str:
        return " + ".join(dict.fromkeys(piece.field.name for part in self for piece in part.pieces))

    @property
    def times(self) -> np.ndarray:
        return self.t.field.times[self.t.steps]

    def take(self, chosen: Any) -> "Triple":
        return Triple(*(part.take(chosen) for part in self))

    def shared_levels(self) -> np.ndarray:
        """The levels that all three have, from the ground up."""
        return reduce(np.intersect1d, [part.levels for part in self])[::-1].copy()

    def coefficients(self) -> np.ndarray | None:
        """Those of the shared levels, if they are model levels."""
        fields = [piece.field for piece in self.t.pieces]
        held = {
            level: row
            for field in fields
            if field.coefficients is not None
            for level, row in zip(field.levels, field.coefficients)
        }
        return np.array([held[level] for level in self.shared_levels()]) if held else None

    def origin(self) -> dict[str, Any]:
        """A step is as good as the worst of its three fields."""
        status = np.array([part.field.status[part.steps] for part in self])
        return {
            "status": status[rank(status).argmin(axis=0), np.arange(len(self.times))],
            "lead": self.t.field.lead[self.t.steps],
            "weather_model": np.full(len(self.times), self.t.field.model),
            "input": np.full(len(self.times), self.name, object),
        }


def _positions(wanted: np.ndarray, held: np.ndarray, period: float = np.inf) -> np.ndarray | None:
    """The index in `held` of each wanted label, or None if one is absent."""
    if np.array_equal(wanted, held):
        return np.arange(len(held))
    labels, starts = held + _SAME_NODE, wanted  # so the match is the first label that is not below
    if np.isfinite(period):
        labels, starts = labels % period, starts % period
    order = np.argsort(labels, kind="stable")
    nearest = order[labels[order].searchsorted(starts) % len(held)]
    distance = np.abs(wanted - held[nearest]) % period
    return nearest if (np.minimum(distance, period - distance) <= _SAME_NODE).all() else None


def has_nodes_of(field: Field, other: Field) -> bool:
    return _positions(other.lat, field.lat) is not None and _positions(other.lon, field.lon, 360) is not None


def indices_in(field: Field, levels: np.ndarray, temperature: Field) -> dict[str, np.ndarray]:
    """Where a field has the cube's levels, and the rows and columns of the temperature."""
    rows, columns = _positions(temperature.lat, field.lat), _positions(temperature.lon, field.lon, 360)
    if rows is None or columns is None:
        raise InputError(f"{field.name}: is on another grid than the temperature in {temperature.name}")
    return {"level": (levels[:, None] == field.levels).argmax(axis=1), "lat": rows, "lon": columns}


@kernel
def _unpack(values: np.ndarray, scale: float, offset: float, wrap: float, fill: float, other_fill: float) -> None:
    for i in range(len(values)):
        missing = (values[i] == fill) | (values[i] == other_fill)
        values[i] = np.nan if missing else (values[i] + (wrap if values[i] < 0 else 0)) * scale + offset


def unpack_in_place(field: Field, values: np.ndarray) -> np.ndarray:
    """Turn contiguous float32 values, as the file stores them, into the cube's units with NaN for gaps."""
    if field.is_packed:
        fill, other_fill = np.array([*field.fills, np.nan, np.nan], np.float32)[:2]
        _unpack(values.reshape(-1), field.scale, field.offset, field.wrap, fill, other_fill)
    return values


def unique_name(prefix: str) -> str:
    """For a Dask array. Left to itself, Dask would hash everything that the array is made from."""
    return f"{prefix}-{uuid.uuid4().hex}"


def _specific_humidity(
    labels: xr.Dataset, model: WeatherModel, steps: np.ndarray, fractions: np.ndarray, t: np.ndarray
) -> np.ndarray:
    pressure = labels["level"].values.astype(np.float32)
    known = fractions[0, pressure >= 300]
    known = known[np.abs(known) < 200]
    if known.size and (0 < known.max() < 0.015 or known.mean() > 2):  # as no troposphere is
        name = labels["input"].values[steps[0]]
        advice = "check that the units say % for percentages, or 1 for fractions"
        cause = InputError(f"{name}: relative humidity reaches {100 * known.max():.3g} %; {advice}")
        raise UnusableStepsError(cause, name, labels["time"].values[steps])
    q = np.empty_like(fractions)
    with np.errstate(all="ignore"):  # fill values are the kernel's to reject
        for step in range(len(q)):
            vapour_pressure = fractions[step] * saturation_in_model(t[step], model.name.lower())
            q[step] = specific_humidity(vapour_pressure, pressure[:, None, None])
    return q


def labelled_cube(triples: Sequence[Triple], levels: np.ndarray, arrays: dict[str, dask.array.Array]) -> xr.Dataset:
    """A cube from arrays that hold the triples' steps, end to end. Their humidity may still be relative."""
    grid, humidity = triples[0].t.field, triples[0].q.field
    times = np.concatenate([triple.times for triple in triples]).astype("M8[ns]")
    origins = [triple.origin() for triple in triples]
    origin = {name: np.concatenate([each[name] for each in origins]) for name in origins[0]}
    origin["levels"] = np.full(len(times), len(levels))
    origin["level_error"] = np.full(len(times), level_error(levels))
    coordinates = {"time": times, "level": ("level", levels, {"units": "hPa"}), "lat": grid.lat, "lon": grid.lon}
    coordinates |= {name: ("time", origin[name].astype(each.dtype), each.attrs) for name, each in ORIGIN.items()}
    labels = xr.Dataset(coords=coordinates | {"input": xr.Variable("time", origin["input"], fastpath=True)})
    if humidity.kind == "r":
        convert = partial(_specific_humidity, labels, humidity.model)
        steps = dask.array.arange(len(times), chunks=arrays["t"].chunks[:1])
        blocks = steps, "t", arrays["q"], "tlyx", arrays["t"], "tlyx"
        q = dask.array.blockwise(convert, "tlyx", *blocks, name=unique_name("q"), meta=arrays["t"]._meta)
        arrays = arrays | {"q": q}
    return labels.assign({name: (AXES, arrays[name], attrs) for name, attrs in _ATTRS.items()})


def _without_jump(lon: np.ndarray) -> np.ndarray:
    """Longitudes in one span, where the file has a box in two parts, one at each end of its convention."""
    ordered = np.sort(lon)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    if gaps.max() < 1.5 * gaps[-1] or not gaps[-1]:
        return lon
    return np.where(lon > ordered[gaps.argmax()], lon - 360, lon)


def as_slice(index: np.ndarray) -> slice | np.ndarray:
    """A slice, where one will do, saves a copy and keeps Dask's chunks."""
    for stride in 1, -1:
        if (np.diff(index) == stride).all():
            stop = int(index[-1]) + stride
            return slice(int(index[0]), stop if stop >= 0 else None, stride)
    return index


def in_ascending_order(cube: xr.Dataset) -> xr.Dataset:
    cube = cube.assign_coords(lon=_without_jump(cube["lon"].values))
    return cube.isel({axis: as_slice(np.argsort(cube[axis].values)) for axis in ("lat", "lon")})
