"""What a product holds, and the disk that it takes. It takes no lock, so it can be asked during a build."""

import contextlib
import math
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from tmgrid.core.origin import WORST_FIRST
from tmgrid.core.period import DAY
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.time_axis import spans
from tmgrid.core.variables import QUANTITIES
from tmgrid.storage.files import files_under
from tmgrid.storage.store import Store

_BYTES_PER_VALUE = {"zarr": 1.5, "netcdf": 1.1, "geotiff": 1.3}  # roughly, once rounded and compressed


def estimated_step_bytes(recipe: BuildRecipe) -> float:
    values = sum(math.prod(grid.shape) for grid in recipe.grids) * (len(QUANTITIES) + len(recipe.tm_models))
    return values * sum(_BYTES_PER_VALUE.get(name, 0) for name in {"zarr", *recipe.output.formats})


def _disk_usage(folder: Path) -> int:
    total = 0
    for file in files_under(folder):
        with contextlib.suppress(FileNotFoundError):  # a build may be moving it
            total += file.stat().st_size
    return total


def _coverage(store: Store | None) -> dict[str, Any]:
    status = store.status if store else np.empty(0, np.int8)
    summary: dict[str, Any] = {state.name.lower(): int((status == state).sum()) for state in reversed(WORST_FIRST)}
    if not store:
        return summary | {"first": None, "last": None, "step_minutes": None, "spans": {}, "lost": [], "variables": []}
    runs = {state.name.lower(): spans(store.times[status == state], store.axis.step) for state in reversed(WORST_FIRST)}
    return summary | {
        "first": str(store.times[0]),
        "last": str(store.times[-1]),
        "step_minutes": int(store.axis.step.astype(int)),
        "spans": {name: [[str(first), str(last)] for first, last in each] for name, each in runs.items()},
        "lost": [[str(first), str(last)] for first, last in spans(store.lost_steps(), store.axis.step)],
        "variables": list(store.variables),
    }


def _yearly_growth(recipe: BuildRecipe, store: Store, folder: Path) -> float:
    """From what is stored. With `keep`, exports do not grow."""
    parts = [store.path / name for name in store.variables]
    if not recipe.output.keep:
        parts += [folder / name for name in ("tm", "means", "geotiff")]
    return sum(map(_disk_usage, parts)) / int((store.status != 0).sum()) * 365.25 * float(DAY / store.axis.step)


def product_status(recipe: BuildRecipe) -> dict[str, Any]:
    layout = recipe.layout
    stores = {grid: Store.open(layout.store(grid)) for grid in recipe.grids}
    growth = sum(_yearly_growth(recipe, store, layout.folder(grid)) for grid, store in stores.items() if store)
    existing = next(folder for folder in (layout.directory, *layout.directory.parents) if folder.exists())
    return {
        "name": recipe.name,
        "directory": str(layout.directory),
        "grids": {grid.label: _coverage(store) for grid, store in stores.items()},
        "disk": {
            "used_bytes": _disk_usage(layout.directory),
            "growth_bytes_per_year": round(growth),
            "free_bytes": shutil.disk_usage(existing).free,
        },
    }
