"""Building a recipe's products, and opening them."""

import datetime as dt
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xarray as xr

from tmgrid.core.recipe import BuildRecipe, load_build_recipe
from tmgrid.nightly.commands import VerifyReport, run_build, run_verify
from tmgrid.nightly.run import BuildReport, RunOptions
from tmgrid.nightly.status import product_status
from tmgrid.storage.checked_dataset import open_checked
from tmgrid.storage.identity import chosen_grid, load_recipe_or_folder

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


def verify(recipe: str | Path | BuildRecipe, *, output: str | Path | None = None) -> VerifyReport:
    """Check every stored day and every export, and mend what can be mended, as `tmgrid verify` does.

    A damaged day is restored from its NetCDF file, else from the weather, and else is marked missing.

    Returns
    -------
    VerifyReport
        `days_checked`; `damage`, a sentence for each fault found; and `lost`, for what could not be had again.

    Examples
    --------
    >>> import tmgrid
    >>> _ = tmgrid.init("recipes"), tmgrid.build_products("recipes/demo.yaml")
    >>> tmgrid.verify("recipes/demo.yaml").lost
    []
    """
    return run_verify(load_build_recipe(recipe, output=output))


def status(recipe: str | Path | BuildRecipe, *, output: str | Path | None = None) -> dict[str, Any]:
    """Which steps are final, preliminary, forecast and missing, the last run and the disk used.

    It is what `tmgrid status --json` prints. A product's folder serves in place of its recipe.
    """
    return product_status(load_recipe_or_folder(recipe, output=output))


def open_product(recipe: str | Path | BuildRecipe, resolution: float | None = None) -> xr.Dataset:
    """A built store, lazily, as (time, lat, lon). The default resolution is the finest.

    A product's folder serves in place of its recipe. Values are held against their checksums as they are read, and
    stay those of their time whatever a build does meanwhile.
    """
    recipe = load_recipe_or_folder(recipe)
    return open_checked(recipe.layout.store(chosen_grid(recipe, resolution)))


def init(folder: str | Path) -> list[Path]:
    """Copy the bundled recipes into a folder, and return the new files. Those already there are left as they are."""
    bundled = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent / "recipes"
    copied = []
    for source in sorted(bundled.rglob("*")):
        if source.is_file() and not (target := Path(folder) / source.relative_to(bundled)).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            copied.append(shutil.copyfile(source, target))
    return copied
