import numpy as np
import pytest

import tmgrid
from tests.rasters.test_raster import save
from tests.standins.cds import KEY, CdsServer
from tests.standins.era5 import Clock
from tests.synthetic import write_recipe
from tmgrid.core.errors import RecipeError, TryLaterError
from tmgrid.core.recipe import load_build_recipe
from tmgrid.sources.weather.files import scan_file
from tmgrid.sources.weather.recipe_weather import provider_of

REGION = {"west": 104, "east": 106, "south": 30, "north": 31.5}


def test_only_the_hours_around_a_time_are_downloaded_and_only_once(tmp_path, monkeypatch):
    Clock(monkeypatch, "2024-01-31T03:00")
    monkeypatch.setenv("CDSAPI_KEY", KEY)
    recipe, dem = write_recipe(tmp_path, region=REGION, weather={"source": "cds"}), save(tmp_path / "dem.tif")
    with CdsServer() as server:
        monkeypatch.setenv("TMGRID_CDS_URL", server.api)
        first = tmgrid.raster(recipe, dem, "2024-01-10T23:30")
        with pytest.raises(TryLaterError, match="both sides of 2024-01-30"):
            tmgrid.raster(recipe, dem, "2024-01-30T12:00")
    provider = provider_of(load_build_recipe(recipe))
    files = [path for day in np.array(["2024-01-10", "2024-01-11"], "M8[m]") for path in provider.cached(day)]
    hours = {str(time) for path in files for field in scan_file(path) for time in field.times}
    assert hours == {"2024-01-10T23:00", "2024-01-11T00:00"}
    assert first["ztd"].notnull().all() and first.equals(tmgrid.raster(recipe, dem, "2024-01-10T23:30"))

    recipe = write_recipe(tmp_path, region=REGION, weather={"source": "cds", "max_download": "1KB"})
    with pytest.raises(RecipeError, match="the limit is"):
        tmgrid.raster(recipe, dem, "2024-01-05T12:00")
