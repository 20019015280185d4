"""A recipe's quantities at each pixel of a DEM."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import rasterio
import xarray as xr
from rasterio.errors import NotGeoreferencedWarning

from tmgrid.core.errors import RecipeError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions
from tmgrid.output.tables import recipe_inputs
from tmgrid.rasters.dem import MINTPY_SUFFIX, incidence_on, open_dem
from tmgrid.rasters.files import output_files, write_file
from tmgrid.rasters.labelled import as_dataset
from tmgrid.rasters.maps import Maps, check_variables
from tmgrid.rasters.scene import Datum, Scene
from tmgrid.rasters.times import Time, read_times
from tmgrid.sources.terrain.gdal import GDAL_OPTIONS
from tmgrid.storage.identity import check_comparable, load_recipe_or_folder


def raster(
    recipe: str | Path | BuildRecipe,
    dem: str | Path,
    times: Time | Iterable[Time],
    *,
    output: str | Path | None = None,
    variables: str | Sequence[str] = "ztd",
    incidence: float | str | Path | None = None,
    height_datum: Datum | None = None,
    lat: str | Path | None = None,
    lon: str | Path | None = None,
    options: TableOptions = DEFAULT_OPTIONS,
) -> xr.Dataset | list[Path]:
    """Delays, Tm or water vapour at each pixel of a DEM, on its own grid, as `tmgrid raster` writes them.

    Parameters
    ----------
    recipe
        A build recipe, which need not be built, or a product's folder. The weather comes from its files or its cache,
        or is downloaded for the hours that are needed. Failing that, values are carried from its store.
    dem
        A raster that GDAL reads, ISCE's `hgt.rdr`, or MintPy's geometry file.
    times
        One or several, each a time or a file of times. Values between two steps are interpolated.
    output
        The name of the `.tif`, `.nc` or `.h5` files to write, which may hold `{date}`, `{time}` and `{variable}`.
    variables
        Any of the quantities, and `ztd_carry_error` or `tm_carry_error`.
    incidence
        Degrees from the vertical, or a raster of them. Each delay is divided by its cosine; no ray is traced.
    height_datum
        "geoid" or "ellipsoid", for a DEM that does not say what its heights are measured from.
    lat, lon
        Rasters of each pixel's position, for a DEM in radar coordinates. ISCE's are found by their names.
    options
        How to read the times, such as their `timezone`; by default UTC.

    Returns
    -------
    The files, which are written a window at a time. Without `output`, a dataset (time, row, column) in memory.
    """
    recipe = load_recipe_or_folder(recipe)
    check_comparable(recipe)
    names = list(dict.fromkeys([variables] if isinstance(variables, str) else variables))
    check_variables(names)
    if height_datum not in (None, "geoid", "ellipsoid"):
        raise RecipeError(f"height_datum: {height_datum!r} is neither geoid nor ellipsoid")
    with ExitStack() as stack:
        stack.enter_context(rasterio.Env(**GDAL_OPTIONS))
        stack.enter_context(warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning))
        opened = open_dem(Path(dem), Path(lat) if lat else None, Path(lon) if lon else None, stack)
        angle = opened.incidence if Path(output or "").suffix.lower() == MINTPY_SUFFIX else None
        scene = Scene(opened, height_datum, angle if incidence is None else incidence_on(opened, incidence, stack))
        moments = read_times(times, options, opened.mintpy_attrs)
        if output is None:
            return as_dataset(Maps(recipe, scene, moments, names, stack))
        inputs = [*opened.files, *(times if isinstance(times, list | tuple) else [times]), *recipe_inputs(recipe)]
        files = output_files(str(output), scene, moments, names, inputs)
        maps = Maps(recipe, scene, moments, names, stack)
        for file in files:
            write_file(maps, file)
        return [file.path for file in files]
