"""Maps of a built product, for a paper or a talk."""

import datetime as dt
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tmgrid.core.errors import RecipeError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions
from tmgrid.output.figure_files import SUFFIXES
from tmgrid.output.map_overlay import read_overlay
from tmgrid.output.maps import grid_bounds
from tmgrid.output.step_choice import chosen_step, store_with
from tmgrid.output.step_map import MapOptions, draw_step
from tmgrid.output.tables import check_output
from tmgrid.sources.tables import read_table
from tmgrid.storage.identity import chosen_grid, load_recipe_or_folder


def _checked_limits(limits: Sequence[float]) -> tuple[float, float]:
    if len(limits) != 2 or not -math.inf < limits[0] < limits[1] < math.inf:
        raise RecipeError(f"range: {' '.join(map(str, limits))} is not a low number and then a higher one")
    return limits[0], limits[1]


def draw_map(
    recipe: str | Path | BuildRecipe,
    variable: str = "tm",
    *,
    time: str | dt.date | np.datetime64 | None = None,
    month: str | np.datetime64 | None = None,
    resolution: float | None = None,
    overlay: str | Path | Sequence[str | Path] = (),
    clip: bool = False,
    stations: str | Path | pd.DataFrame | None = None,
    limits: Sequence[float] | None = None,
    title: str | None = None,
    output: str | Path | None = None,
    options: TableOptions = DEFAULT_OPTIONS,
) -> Figure:
    """Draw a variable of a built product, as `tmgrid map` does.

    Parameters
    ----------
    recipe
        A recipe, or the folder of its product.
    variable
        Any variable on the grid, such as `pwv` or `height`, or one of the accuracy product's, such as `ztd_rms`.
    time, month
        A step in UTC, or a month to average, as in "2020-07". The default is the latest step that is not in the future.
    resolution
        In degrees. The default is the finest.
    overlay, clip
        Boundaries to draw, as GeoJSON, shapefile or GeoPackage; and whether to show only the inside of their polygons.
    stations, options
        A table with `lat`, `lon` and perhaps `station`, and what that table does not say itself, beside the recipe's.
    limits
        The two ends of the colour scale. By default a step's scale fits its values, and all months share one.
    title
        In place of the product's name and the variable's. It may be empty.
    output
        A PNG, PDF or SVG file to write.

    Returns
    -------
    matplotlib.figure.Figure
        Its first axes are the map, in degrees of longitude and latitude, and its second the colour bar.

    Examples
    --------
    >>> import tmgrid
    >>> _ = tmgrid.init("recipes"), tmgrid.build_products("recipes/demo.yaml")
    >>> tmgrid.draw_map("recipes/demo.yaml", "pwv", limits=(0, 60), output="pwv.pdf").axes[1].get_ylabel()
    'Precipitable water vapour (mm)'
    """
    files = [overlay] if isinstance(overlay, str | Path) else list(overlay)
    if clip and not files:
        raise RecipeError("clip: needs an overlay to clip to")
    if output is not None:
        output = Path(output).expanduser()
        check_output(output, [*files, stations], SUFFIXES)
    scale = None if limits is None else _checked_limits(limits)

    recipe = load_recipe_or_folder(recipe)
    options = recipe.table.model_copy(update=options.model_dump(exclude_unset=True))
    grid = chosen_grid(recipe, resolution)
    store = store_with(recipe.layout, grid, variable)
    step = chosen_step(store, variable, time, month)
    field = step[variable].assign_attrs(step=grid.step)

    shapes = read_overlay(files, grid_bounds(field), clip) if files else None
    places = None if stations is None else read_table(stations, ["lat", "lon"], options)
    return draw_step(field, step, output, MapOptions(title, scale, shapes, places))
