"""Water vapour from GNSS delays. Tables go in as files or DataFrames."""

import datetime as dt
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.recipe import BuildRecipe, ConstantsName
from tmgrid.core.recipe_file import from_arguments
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions
from tmgrid.models.tm.files import load_model
from tmgrid.models.tm.model import TmModel
from tmgrid.sources.gnss import read_delays
from tmgrid.sources.met import read_met
from tmgrid.sources.tables import TableSource, read_stations
from tmgrid.stations.water import PwvSettings, pwv_table


def pwv(
    delays: TableSource | Iterable[TableSource],
    *,
    tm: str | Path | TmModel | None = None,
    recipe: str | Path | BuildRecipe | None = None,
    product: str | Path | None = None,
    stations: TableSource | None = None,
    met: TableSource | Iterable[TableSource] | None = None,
    met_distance: float | None = None,
    options: TableOptions | None = None,
    constants: ConstantsName | None = None,
    max_gap: str | dt.timedelta | None = None,
    ztd_sigma: float | None = None,
    ps_sigma: float | None = None,
) -> pd.DataFrame:
    """Precipitable water from GNSS delays, as `tmgrid pwv` writes it.

    PWV = (ZTD - ZHD) / (1e-8 Rv (k2' + k3 / Tm)), with ZHD from the pressure (Bevis et al. 1994).

    Parameters
    ----------
    delays, stations, met, options
        As for `read_delays`, `read_stations` and `read_met`. Pressure, temperature and humidity come from the delays'
        own columns, else from `met`, else from the recipe's product.
    met_distance
        How many km away a weather station of another name may be; by default 50.
    tm
        The model for rows that the product gives no Tm; by default `anomaly`. Rows without humidity use `bevis`.
    recipe, product
        As for `points`.
    constants
        Those of refractivity; by default the recipe's.
    max_gap
        The longest gap in the weather to interpolate across; by default 3 hours.
    ztd_sigma, ps_sigma
        The standard errors of the delay in m, and of measured pressure in hPa. By default they are 0.004, or the
        file's if that is larger, and 0.5.

    Returns
    -------
    pandas.DataFrame
        A row per epoch: `zhd` and `zwd` in m, `tm` in K, `pwv` and `pwv_sigma` in mm, or else NaN and a `reason`.

    Examples
    --------
    >>> row = {"time": "2020-07-01", "lat": 30.5, "lon": 114.4, "height": 40, "ztd": 2.62, "ps": 1001.2, "ts": 300}
    >>> pwv(pd.DataFrame([row]), tm="bevis")["pwv"].round(1).tolist()
    [55.1]
    """
    source = None
    if recipe is not None:
        from tmgrid.api.stations import WeatherSource  # the weather's libraries would double a run without them

        source = WeatherSource(recipe, product)
        constants = constants or source.recipe.constants
    elif product is not None:
        raise RecipeError("--product needs the recipe that built it; give --recipe too")
    given = {"constants": constants, "max_gap": max_gap, "ztd_sigma": ztd_sigma, "ps_sigma": ps_sigma}
    given["met_distance"] = met_distance
    settings = from_arguments(PwvSettings, {name: value for name, value in given.items() if value is not None})
    model = load_model(tm) if isinstance(tm, str | Path) else tm
    options = options or DEFAULT_OPTIONS
    others = options.model_copy(update={"columns": None, "sheet": None})  # those two describe the delays' files
    positions = None if stations is None else read_stations(stations, others)
    if positions is None and source and source.recipe.stations:
        positions = read_stations(source.recipe.stations, source.recipe.table)
    table = read_delays(delays, stations=positions, options=options, keep_all=True)
    if table.empty:
        raise InputError("the delay files hold no epoch")
    readings = None if met is None else read_met(met, known=table["station"].unique(), options=others)
    reader = source.at if source else None
    table = pwv_table(table, met=readings, stations=positions, product=reader, model=model, settings=settings)
    table.attrs = {"refractivity_constants": settings.constants}
    if source:
        source.credit(table)
    return table
