"""The cube's optional variables, at the weather model's own surface. None of them ever holds a step back."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

import dask.array
import numpy as np
import xarray as xr

from tmgrid.core.origin import Status
from tmgrid.physics.constants import EPSILON
from tmgrid.physics.humidity import saturation_over_water
from tmgrid.sources.weather.cube import Part, Triple, has_nodes_of, unique_name
from tmgrid.sources.weather.field import Field
from tmgrid.sources.weather.zeroed_blocks import zeroed_levels

log = logging.getLogger(__name__)


class _Optional(NamedTuple):
    kinds: tuple[str, ...]  # of the fields that can give it
    units: str
    long_name: str
    lowest: float
    highest: float
    least_error: float  # that matters


SURFACE = {
    "t2m": _Optional(("t2m",), "K", "temperature at 2 m", 170, 340, 2),
    "e2m": _Optional(("e2m", "d2m", "q2m"), "hPa", "water vapour pressure at 2 m", -0.01, 80, 1),
    "sp": _Optional(("sp", "lnsp"), "hPa", "pressure at the model's surface", 300, 1100, 0.4),
    "zs": _Optional(("zs",), "m2 s-2", "geopotential of the model's surface", -6000, 90_000, np.inf),
    "tcwv": _Optional(("tcwv",), "kg m-2", "water vapour above the model's surface", 0, 130, 0.5),
}


class Supply(NamedTuple):
    """The part of a surface field that serves some of a triple's steps."""

    slots: np.ndarray  # among the triple's steps
    part: Part


class SurfaceFields:
    """Finds the surface fields that go with a triple: those of its times and its run that have its nodes."""

    def __init__(self, fields: Iterable[Field]) -> None:
        self._at: dict[tuple[str, int], list[tuple[Field, int]]] = defaultdict(list)
        self._grounds: list[Field] = []
        self._fits = cache(has_nodes_of)
        self.kinds: set[str] = set()
        for field in fields:
            if field.is_at_surface:
                self.kinds.add(field.kind)
                for step, minute in enumerate(field.times.astype(int).tolist()):
                    self._at[field.kind, minute].append((field, step))
            if field.kind == "zs":
                self._grounds.append(field)

    def _candidates(self, kind: str, temperature: Field, step: int) -> Iterator[tuple[Field, int]]:
        run = temperature.runs[step]
        held = self._at.get((kind, int(temperature.times[step].astype(int))), [])
        for field, index in sorted(held, key=lambda each: -each[0].ranks[each[1]]):
            if field.runs[index] == run:
                yield field, index
        if kind != "zs" or held and held[0][0].runs[held[0][1]] == run:
            return
        for field in self._grounds:  # the ground stays where it is
            both_reanalyses = run is None and field.runs[0] is None
            is_timeless = field.status[0] == Status.MISSING
            if field.model == temperature.model or both_reanalyses or is_timeless:
                yield field, 0

    def supplies(self, kind: str, triple: Triple) -> list[Supply]:
        """Best first. A later one fills only what the earlier leave NaN, as along an `expver` axis."""
        temperature, pairs = triple.t.field, defaultdict(list)
        for slot, step in enumerate(triple.t.steps):
            fitting = (each for each in self._candidates(kind, temperature, step) if self._fits(each[0], temperature))
            for turn, (field, index) in zip(range(2), fitting):
                pairs[turn, field].append((slot, index))
        supplies = []
        for turn, field in sorted(pairs, key=lambda key: key[0]):
            slots, steps = np.array(pairs[turn, field]).T
            supplies.append(Supply(slots, Part(field, steps)))
        return supplies


def _from_kind(kind: str, blocks: dict[str, np.ndarray]) -> np.ndarray:
    if kind == "d2m":  # it refers to water at any temperature, in ECMWF's model as in GFS
        return saturation_over_water(blocks[kind])
    if kind == "q2m":
        return blocks[kind] * blocks.get("sp", np.nan) / (EPSILON + (1 - EPSILON) * blocks[kind])
    return np.exp(blocks[kind]) / 100 if kind == "lnsp" else blocks[kind]


def _is_zeroed(values: np.ndarray, least: float) -> np.ndarray:
    is_flat = (values == values[:, :1, :1]).all(axis=(1, 2)) & (values[0].size >= 6)
    others_vary = (np.ptp(values[~is_flat], axis=(1, 2)) > least).any() if is_flat.any() else False
    return is_flat & others_vary | (zeroed_levels(values[:, None], np.array([least], float))[:, 0] > 0)


def _values(name: str, kinds: list[str], *arrays: np.ndarray) -> np.ndarray:
    """A step with any impossible value is damaged, or in other units than it says, so all of it becomes NaN."""
    blocks, variable = dict(zip(kinds, arrays)), SURFACE[name]
    with np.errstate(all="ignore"):
        values, *others = (_from_kind(kind, blocks) for kind in variable.kinds if kind in blocks)
    for other in others:
        values = np.where(np.isnan(values), other, values)
    values = values.astype(np.float32, copy=False)
    impossible = ((values < variable.lowest) | (values > variable.highest)).any(axis=(1, 2))
    impossible = (impossible | _is_zeroed(values, variable.least_error))[:, None, None]
    if impossible.any():
        log.warning("The weather's %s has impossible values, and is left out for %d steps", name, impossible.sum())
    is_void = values <= 0 if name != "zs" else False  # GRIB's packing can round the driest air to nothing
    return np.where(impossible | is_void, np.nan, values)


def surface_variables(arrays: dict[str, dask.array.Array]) -> dict[str, xr.Variable]:
    """The cube's variables, from an array (time, lat, lon) for each kind of field that there is."""
    variables = {}
    for name, variable in SURFACE.items():
        kinds = [kind for kind in variable.kinds if kind in arrays]
        if "q2m" in kinds and "sp" in arrays:
            kinds.append("sp")
        if kinds:
            inputs = [each for kind in kinds for each in (arrays[kind], "tyx")]
            meta = np.empty((0, 0, 0), np.float32)
            data = dask.array.blockwise(
                partial(_values, name, kinds), "tyx", *inputs, name=unique_name(name), meta=meta
            )
            attrs = {"units": variable.units, "long_name": variable.long_name}
            variables[name] = xr.Variable(("time", "lat", "lon"), data, attrs)
    return variables
