"""Building a recipe's products, and opening them."""

import datetime as dt
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xarray as xr

from tmgrid.core.errors import RecipeError
from tmgrid.core.recipe import BuildRecipe, load_build_recipe
from tmgrid.nightly.run import BuildReport, RunOptions, run_build
from tmgrid.nightly.status import product_status
from tmgrid.storage.zarr_files import open_dataset

_PACKAGE = Path(__file__).parents[1]


def build_products(
    recipe: str | Path | BuildRecipe,
    *,
    start: str | dt.date | None = None,
    end: str | dt.date | None = None,
    output: str | Path | None = None,
    dry_run: bool = False,
    scheduler: str | None = None,
    refit: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> BuildReport:
    """Bring a recipe's products up to date, as `tmgrid build` does.

    `start`, `end` and `output` override the recipe's. `scheduler` is the address of a Dask cluster. `refit` redoes
    the accuracy model and its final months. `progress` is told how many days are done, and of how many.
    """
    recipe = load_build_recipe(recipe, start=start, end=end, output=output)
    return run_build(recipe, RunOptions(scheduler, refit, progress), dry_run=dry_run)


def status(recipe: str | Path | BuildRecipe, *, output: str | Path | None = None) -> dict[str, Any]:
    """Which steps are final, preliminary and missing, and the disk used, as `tmgrid status --json` prints it."""
    return product_status(load_build_recipe(recipe, output=output))


def open_product(recipe: str | Path | BuildRecipe, resolution: float | None = None) -> xr.Dataset:
    """A built store, lazily, as (time, lat, lon). The default resolution is the recipe's finest."""
    recipe = load_build_recipe(recipe)
    grids = {grid.step: grid for grid in recipe.grids}
    if (step := resolution or min(grids)) not in grids:
        raise RecipeError(f"{recipe.path}: has the resolutions {recipe.resolutions}, and not {step:g}")
    return open_dataset(recipe.layout.store(grids[step]))


def init(folder: str | Path) -> list[Path]:
    """Copy the bundled recipes into a folder, and return the new files. Those already there are left as they are."""
    bundled = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent / "recipes"
    copied = []
    for source in sorted(bundled.rglob("*")):
        if source.is_file() and not (target := Path(folder) / source.relative_to(bundled)).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            copied.append(shutil.copyfile(source, target))
    return copied
