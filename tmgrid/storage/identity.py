"""What a product's folder says of itself, so that no recipe mixes other values into it or reads it as its own."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import yaml

from tmgrid.core.errors import DamagedProductError, InputError, RecipeError
from tmgrid.core.grid import Grid
from tmgrid.core.recipe import BuildRecipe, load_build_recipe
from tmgrid.core.recipe_file import from_arguments
from tmgrid.core.source_recipe import Files
from tmgrid.storage.committed import committed_bytes, damage_named
from tmgrid.storage.files import parse_json
from tmgrid.storage.netcdf import NETCDF_LOCK
from tmgrid.storage.records import Records
from tmgrid.storage.store import Store

_GRID_LABEL = re.compile(r"\d+p\d+")


def grid_folders(directory: Path) -> dict[float, Path]:
    """By their step in degrees, the finest first."""
    folders = [folder for folder in directory.glob("*p*/") if _GRID_LABEL.fullmatch(folder.name)]
    return dict(sorted((float(folder.name.replace("p", ".")), folder) for folder in folders))


def refusal(recipe: BuildRecipe, path: Path, difference: str) -> RecipeError:
    return RecipeError(
        f"{recipe.path}: {difference}, so new values would not be comparable with those in {path}. Nothing was "
        "changed. Restore the recipe, or build into another folder with output.directory or --output. "
        f"To start afresh, delete all of {recipe.layout.directory}."
    )


def box_text(lat: np.ndarray, lon: np.ndarray) -> str:
    return f"longitude {lon[0]:g} to {lon[-1]:g}, latitude {lat[0]:g} to {lat[-1]:g}"


def readable_files(folder: Path, pattern: str) -> Iterator[tuple[Path, xr.Dataset]]:
    """Each NetCDF file of ours that opens, the newest first, without its grids and series."""
    for path in sorted(folder.glob(pattern), reverse=True):
        try:
            with damage_named(str(path)), NETCDF_LOCK, xr.open_dataset(path, engine="netcdf4") as file:
                gridded = [name for name in file.data_vars if file[name].ndim > 1 and name != "height"]
                frame = file.drop_vars(gridded).load()
        except (DamagedProductError, OSError):
            continue
        if "tmgrid_format" in frame.attrs:
            frame.encoding["gridded"] = gridded
            yield path, frame


def _stated_attrs(folder: Path) -> dict[str, Any]:
    """From the store's manifest, or the store, or else from a file that has outlived it."""
    attrs = Records(folder).manifest().get("attrs") or parse_json(committed_bytes(folder, "tm.zarr/.zattrs"))
    return attrs or next((frame.attrs for _, frame in readable_files(folder, "**/[!.]*.nc")), {})


def is_of_folder(recipe: BuildRecipe) -> bool:
    """Whether `load_recipe_or_folder` was given a folder, and not a recipe."""
    return isinstance(recipe.weather, Files) and not recipe.weather.paths


def check_comparable(recipe: BuildRecipe, *, for_writing: bool = False) -> None:
    """Refuse a recipe whose constants or kind of weather are not those of its folder's values."""
    layout = recipe.layout
    fixed: dict[str, str] = {"refractivity_constants": recipe.constants, "weather": recipe.kind_of_weather}
    if is_of_folder(recipe):
        return
    if for_writing:
        fixed["name"] = recipe.name
    stated = {folder: _stated_attrs(folder) for folder in grid_folders(layout.directory).values()}
    if not any(stated.values()):
        stated[layout.stations] = _stated_attrs(layout.stations)
    for folder, attrs in stated.items():
        for key, value in fixed.items():
            if attrs.get(key, value) != value:
                raise refusal(recipe, folder, f"{key.split('_')[-1]} is {value} but was {attrs[key]}")


def _recipe_of(folder: Path) -> BuildRecipe:
    """A recipe that would have made the product, but that finds no weather, and so leaves only what is stored."""
    is_grid = (folder / "tm.zarr").exists()
    directory = folder.parent if is_grid else folder
    found = {step: each for step, each in grid_folders(directory).items() if each == folder or not is_grid}
    stores = {step: store for step, each in found.items() if (store := Store.open(each / "tm.zarr"))}
    if not stores:
        raise InputError(f"{folder}: holds no product; build it first")
    attrs = next(iter(stores.values())).attrs
    written = yaml.safe_load(attrs["recipe"])
    lat = np.concatenate([store.lat for store in stores.values()])
    lon = np.concatenate([store.lon for store in stores.values()])
    west, east = float(lon.min()), float(lon.max())
    region = {"west": west, "east": east - 360 * (east > 360), "south": float(lat.min()), "north": float(lat.max())}
    values = {
        "name": attrs["name"],
        "region": region,
        "resolutions": list(stores),
        "constants": attrs["refractivity_constants"],
        "weather": {"source": "files", "paths": ["none"]},
        "terrain": {"source": "srtm15" if written.get("terrain", {}).get("source") == "srtm15" else "bundled"},
        "table": written.get("table", {}),
        "output": written.get("output", {}) | {"directory": "."},
    }
    recipe = from_arguments(BuildRecipe, values)
    no_files = Files.model_construct(source="files", paths=[])
    recipe = load_build_recipe(recipe.model_copy(update={"weather": no_files}), output=directory)
    recipe._path = folder
    return recipe


def load_recipe_or_folder(source: str | Path | BuildRecipe, *, output: str | Path | None = None) -> BuildRecipe:
    """The recipe of a command that only reads a product, which may be given the product's folder in its place.

    The recipe of a folder has the folder as its `path`, no weather files, and a global relief for terrain.
    """
    if isinstance(source, BuildRecipe) or not Path(source).expanduser().is_dir():
        return load_build_recipe(source, output=output)
    return _recipe_of(Path(output or source).expanduser().absolute())


def chosen_grid(recipe: BuildRecipe, resolution: float | None) -> Grid:
    """By default the finest."""
    wanted = Grid(recipe.region, resolution or min(recipe.resolutions))
    for grid in recipe.grids:
        if grid.label == wanted.label:
            return grid
    raise RecipeError(f"{recipe.path}: has the resolutions {sorted(recipe.resolutions)}, and not {wanted.step:g}")
