"""Values at stations, and water vapour from GNSS delays. Tables go in as files or DataFrames."""

from __future__ import annotations

import datetime as dt
import glob
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.period import Period
from tmgrid.core.recipe import BuildRecipe, ConstantsName, load_build_recipe
from tmgrid.core.recipe_file import from_arguments
from tmgrid.core.source_recipe import RemoteWeather
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions
from tmgrid.sources.tables import TableSource, read_stations
from tmgrid.storage.series import series_days
from tmgrid.storage.store import Store

if TYPE_CHECKING:
    from tmgrid.models.tm.model import TmModel


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _with_product(source: str | Path | BuildRecipe, product: str | Path | None) -> BuildRecipe:
    """A recipe that has values to give. Only local weather can be integrated without a build."""
    recipe = load_build_recipe(source, output=product)
    if product is not None or isinstance(recipe.weather, RemoteWeather):
        layout = recipe.layout
        if not any(Store.open(layout.store(grid)) for grid in recipe.grids) and not len(series_days(layout.stations)):
            raise InputError(
                f"{recipe.path}: has no product in {layout.directory}; run tmgrid build, "
                "or name the folder of tmgrid build --output with --product"
            )
    return recipe


def _credited(table: pd.DataFrame, recipe: BuildRecipe | None, constants: str) -> pd.DataFrame:
    """Attributes for NetCDF output and, since CSV has none, a column that marks simulated weather."""
    table.attrs = {"refractivity_constants": constants}
    if recipe and (store := Store.open(recipe.layout.store(recipe.grids[0]))):
        table.attrs |= {key: store.attrs[key] for key in ("attribution", "recipe") if key in store.attrs}
    if recipe and recipe.weather.source == "simulated":
        table["simulated"] = table.attrs["simulated"] = "simulated weather"
    return table


def recipe_inputs(recipe: BuildRecipe | None) -> list[object]:
    """The user's files that a recipe names, which no output may replace."""
    if recipe is None:
        return []
    patterns = [pattern for source in (recipe.weather, recipe.terrain) for pattern in getattr(source, "paths", [])]
    # Of the files in a named folder, only NetCDF could be both read and written.
    patterns += [pattern / "**/*.[nN][cC]*" for pattern in patterns]
    return [recipe.stations, *(name for pattern in patterns for name in glob.glob(str(pattern), recursive=True))]  # noqa: PTH207


def points(
    recipe: str | Path | BuildRecipe,
    stations: TableSource,
    *,
    product: str | Path | None = None,
    start: str | dt.date | None = None,
    end: str | dt.date | None = None,
    options: TableOptions | None = None,
) -> pd.DataFrame:
    """A row per station and step with `tm`, `zhd`, `zwd`, `ztd`, `pwv`, `ts`, `es` and `ps`, as `tmgrid points` writes.

    Each value comes from the series that the build kept, else from the weather files at hand, else from the store;
    `method` says which. `stations` has `station`, `lat`, `lon`, and `height` or `ellipsoidal_height`. `product` is
    the folder of a product that was built outside the recipe's own directory.
    """
    from tmgrid.stations.points import points_table

    recipe, period = _with_product(recipe, product), from_arguments(Period, _given(start=start, end=end))
    table = points_table(recipe, read_stations(stations, options or recipe.table), period)
    return _credited(table, recipe, recipe.constants)


def pwv(
    delays: TableSource | Iterable[TableSource],
    *,
    tm: str | Path | TmModel | None = None,
    recipe: str | Path | BuildRecipe | None = None,
    product: str | Path | None = None,
    stations: TableSource | None = None,
    met: TableSource | Iterable[TableSource] | None = None,
    options: TableOptions | None = None,
    constants: ConstantsName | None = None,
    max_gap: str | dt.timedelta | None = None,
    ztd_sigma: float | None = None,
    ps_sigma: float | None = None,
) -> pd.DataFrame:
    """A row per GNSS epoch, in their order, with `zhd`, `zwd`, `tm`, `pwv` and `pwv_sigma`, as `tmgrid pwv` writes.

    Pressure, temperature and humidity come from the delays' own columns, else from `met` (RINEX or tables), else from
    the recipe's product. Tm comes from the product, else from the model `tm` (by default `anomaly`). A row that lacks
    an input has NaN and a `reason`. `ztd_sigma` (m) and `ps_sigma` (hPa) are the standard errors of the inputs.
    `product` is as in `points`.
    """
    from tmgrid.models.tm.files import load_model
    from tmgrid.sources.gnss import read_delays
    from tmgrid.sources.met import read_met
    from tmgrid.stations.water import PwvSettings, pwv_table

    if recipe is None and product is not None:
        raise RecipeError("--product needs the recipe that built it; give --recipe too")
    built = None if recipe is None else _with_product(recipe, product)
    constants = constants or (built.constants if built else None)
    given = _given(constants=constants, max_gap=max_gap, ztd_sigma=ztd_sigma, ps_sigma=ps_sigma)
    settings = from_arguments(PwvSettings, given)
    model = load_model(tm) if isinstance(tm, str | Path) else tm
    options = options or DEFAULT_OPTIONS
    others = options.model_copy(update={"columns": None, "sheet": None})  # those two describe the delays' files
    positions = None if stations is None else read_stations(stations, others)
    if positions is None and built and built.stations:
        positions = read_stations(built.stations, built.table)
    table = read_delays(delays, stations=positions, options=options, keep_all=True)
    if table.empty:
        raise InputError("the delay files hold no epoch")
    readings = None if met is None else read_met(met, known=table["station"].unique(), options=others)
    table = pwv_table(table, met=readings, recipe=built, model=model, settings=settings)
    return _credited(table, built, settings.constants)
