"""ECMWF's model levels, whose pressures and heights follow the ground.

A level is the layer between two half levels, where the pressure is a + b ps. Its own pressure is the mean of theirs.
"""

import dataclasses
from functools import cache, partial
from pathlib import Path

import dask.array
import numpy as np
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.physics.constants import DRY_GAS_CONSTANT, EPSILON
from tmgrid.physics.jit import kernel
from tmgrid.sources.weather.field import AXES, Field

# A level's coefficients, with a in hPa. In a cube, they are coordinates.
COEFFICIENTS = ("a_bottom", "b_bottom", "a_top", "b_top")
_NOMINAL_SURFACE = 1013.25  # hPa
_TABLE = Path(__file__).parents[2] / "data" / "ifs-137-levels.csv"


@cache
def ifs_half_levels() -> np.ndarray:
    """(2, 138): a in Pa and b, from the top. NetCDF files seldom have them."""
    return np.loadtxt(_TABLE, delimiter=",", unpack=True)


def coefficients_of(name: str, numbers: np.ndarray, half_levels: np.ndarray) -> np.ndarray:
    """The `COEFFICIENTS` (level, 4) of levels that are numbered from 1 at the top."""
    a, b = half_levels[0] / 100, half_levels[1]
    if not np.isin(numbers, np.arange(1, len(a))).all() or b[-1] != 1:
        raise InputError(f"{name}: the model levels are not ECMWF's, or their coefficients are missing")
    below = numbers.astype(int)
    return np.stack([a[below], b[below], a[below - 1], b[below - 1]], axis=1)


def nominal_pressures(coefficients: np.ndarray) -> np.ndarray:
    return np.round(coefficients @ [0.5, _NOMINAL_SURFACE / 2, 0.5, _NOMINAL_SURFACE / 2], 4)


def with_geopotential(fields: list[Field]) -> list[Field]:
    """On model levels, the temperature also stands in for the geopotential, which `completed` derives from it."""
    derived = [each for each in fields if each.kind == "t" and each.coefficients is not None]
    return fields + [dataclasses.replace(each, kind="z") for each in derived]


@kernel
def _fill_geopotential(
    coefficients: np.ndarray, t: np.ndarray, q: np.ndarray, sp: np.ndarray, zs: np.ndarray, z: np.ndarray
) -> None:
    for step, row in np.ndindex(sp.shape[:2]):
        below = zs[step, row].astype(np.float64)  # the geopotential of the half level
        for k in range(len(coefficients)):
            a_bottom, b_bottom, a_top, b_top = coefficients[k]
            for i in range(len(below)):
                bottom, top = a_bottom + b_bottom * sp[step, row, i], a_top + b_top * sp[step, row, i]
                scale = DRY_GAS_CONSTANT * t[step, k, row, i] * (1 + (1 / EPSILON - 1) * q[step, k, row, i])
                z[step, k, row, i] = below[i] + scale * np.log(2 * bottom / (bottom + top))
                below[i] += scale * np.log(bottom / top)


def _geopotential(coefficients: np.ndarray, t: np.ndarray, q: np.ndarray, sp: np.ndarray, zs: np.ndarray) -> np.ndarray:
    """The hypsometric equation from the ground up, with one virtual temperature in each level."""
    z = np.empty(t.shape, np.float32)
    t, q, sp, zs = map(np.ascontiguousarray, (t, q, sp, zs))
    _fill_geopotential(coefficients, t, q, sp, zs, z)
    return z


def _pressure(coefficients: np.ndarray, sp: np.ndarray) -> np.ndarray:
    a, b = ((coefficients[:, :2] + coefficients[:, 2:]) / 2).T.astype(np.float32)
    return a[:, None, None] + b[:, None, None] * sp[:, None]


def completed(cube: xr.Dataset, coefficients: np.ndarray) -> xr.Dataset:
    """A cube on model levels, with `p` and `z` from its surface pressure and geopotential."""
    source = cube["input"].values[0]
    if coefficients[0, 1] != 1 or not np.allclose(coefficients[1:, :2], coefficients[:-1, 2:]):
        raise InputError(f"{source}: some model levels are left out; heights need every one, from the ground up")
    for variable, what in ("sp", "surface pressure (lnsp or sp)"), ("zs", "surface geopotential (z)"):
        if variable not in cube:
            raise InputError(f"{source}: the data are on model levels, and no file has their {what}")
    t, q, sp, zs = (cube[name].data for name in ("t", "q", "sp", "zs"))
    fields = t, "tlyx", q, "tlyx", sp, "tyx", zs, "tyx"
    z = dask.array.blockwise(partial(_geopotential, coefficients), "tlyx", *fields, meta=t._meta)
    levels = {"l": len(coefficients)}
    p = dask.array.blockwise(partial(_pressure, coefficients), "tlyx", sp, "tyx", new_axes=levels, meta=t._meta)
    cube = cube.assign(z=(AXES, z, cube["z"].attrs), p=(AXES, p, {"units": "hPa", "standard_name": "air_pressure"}))
    return cube.assign_coords({name: ("level", values) for name, values in zip(COEFFICIENTS, coefficients.T)})
