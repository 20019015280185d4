"""One variable of one weather file, described without reading its values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.core.origin import Status, WeatherModel, rank
from tmgrid.core.source_recipe import MAX_LEVEL_GAP
from tmgrid.physics.interpolation import Corners, across_poles

AXES = ("time", "level", "lat", "lon")
# What a column needs, and the kinds of field that supply it, best first.
ROLES = {"temperature": ("t",), "humidity": ("q", "r"), "geopotential": ("z", "gh")}
SURFACE_KINDS = ("t2m", "e2m", "d2m", "q2m", "sp", "lnsp", "zs", "tcwv")
MOST_NODES = 30_000_000  # of a level; a globe at 0.05 degrees has 26 million

# (time indices, level indices, rows, columns) -> float32 (time, level, lat, lon), as the file stores the values.
ReadBox = Callable[[np.ndarray, np.ndarray, slice, slice], np.ndarray]
# What tells a forecast or an operational analysis from another: its model, status and start. A reanalysis has None.
Run = tuple[WeatherModel, int, int | None] | None


class ReadingOptions(NamedTuple):
    """What a recipe may say about its weather files."""

    names: Mapping[str, str] = {}  # of the variables, by kind
    max_level_gap: float = MAX_LEVEL_GAP
    refuses_future: bool = False


class NoWeatherError(InputError):
    """A sound file that holds nothing that tmgrid can use."""


@dataclass(eq=False)
class UnusableStepsError(InputError):
    """Why some steps of one input give no values. The steps of other inputs may still serve."""

    cause: InputError
    input: str
    times: np.ndarray

    def __str__(self) -> str:
        return str(self.cause)


@dataclass(frozen=True, eq=False)
class Field:
    """The axes are in the file's own order. Stored values times `scale` plus `offset` are in the cube's units."""

    path: Path
    kind: str
    times: np.ndarray
    status: np.ndarray
    lead: np.ndarray  # hours; NaN unless the step is a forecast
    levels: np.ndarray  # hPa; a single 0 at the surface
    lat: np.ndarray
    lon: np.ndarray
    model: WeatherModel
    address: Any  # where the format's reader finds the values
    chunks: tuple[int, int, int]  # the steps, rows and columns that can only be read together
    level_chunk: int = 1  # likewise, the levels
    scale: float = 1.0
    offset: float = 0.0
    wrap: float = 0.0  # added first to negative values: NetCDF 3 stores unsigned integers as signed ones
    fills: tuple[float, ...] = ()
    coefficients: np.ndarray | None = None  # of model levels, whose `levels` are then nominal; see `model_levels`
    member: str = ""  # within a ZIP
    revisions: tuple[int, ...] = ()  # in a Zarr store, a number for each step that changes when its chunks do

    @property
    def is_at_surface(self) -> bool:
        return self.kind in SURFACE_KINDS

    @cached_property
    def ranks(self) -> list[float]:
        return rank(self.status, self.lead, self.model).tolist()

    @cached_property
    def runs(self) -> list[Run]:
        """Each step's. Only fields of one run go together."""
        runs: list[Run] = []
        for minute, status, lead in zip(self.times.astype(int).tolist(), self.status.tolist(), self.lead.tolist()):
            if status == Status.FORECAST:
                runs.append((self.model, status, None if np.isnan(lead) else minute - round(60 * lead)))
            else:
                is_analysis = status == Status.PRELIMINARY and self.model > WeatherModel.ERA5
                runs.append((self.model, status, None) if is_analysis else None)
        return runs

    @property
    def is_packed(self) -> bool:
        return bool(self.fills or self.scale != 1 or self.offset)

    @property
    def name(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)


def check_size(name: str, what: str, size: int, limit: int) -> None:
    """Before anything of that size is made: a small file can declare any."""
    if size > limit:
        raise InputError(f"{name}: declares {size:,} {what}, and tmgrid reads at most {limit:,}")


def _extent(lat: np.ndarray, lon: np.ndarray) -> str:
    lon = lon - 360 if lon.min() >= 180 else lon  # so that the file and the region can be compared
    return f"longitude {lon.min():g} to {lon.max():g}, latitude {lat.min():g} to {lat.max():g}"


def covering_corners(
    name: str, grid_lat: np.ndarray, grid_lon: np.ndarray, lat: np.ndarray, lon: np.ndarray, required: Any = ...
) -> Corners:
    """The weather's nodes around some places, of which the `required` must lie within it."""
    corners = across_poles(grid_lat, grid_lon, lat, lon)
    if np.isnan(corners.weights[required]).any():
        raise InputError(
            f"{name}: does not cover the region: it spans {_extent(grid_lat, grid_lon)}, "
            f"and the region {_extent(lat[required], lon[required])}"
        )
    return corners


def means_error(name: str, variable: str, sign: str) -> InputError:
    return InputError(f"{name}: {variable} holds daily or monthly means or the like, not instants: {sign}")


def model_levels_error(name: str) -> InputError:
    return InputError(f"{name}: the levels are neither pressures nor ECMWF's 137 model levels")


def projected_grid_error(name: str, kind: str) -> InputError:
    return InputError(f"{name}: the grid is {kind}; tmgrid needs a latitude-longitude grid")
