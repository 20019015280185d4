"""The weather's 2 m values in a product."""

import numpy as np
import pandas as pd
import xarray as xr

from tests.products import build, put, stored
from tests.sources.weather.test_surface import single_levels
from tests.synthetic import hours, write_recipe
from tmgrid.core.training_recipe import BuiltProduct
from tmgrid.storage.series import read_series
from tmgrid.storage.store import Store
from tmgrid.train import tm_product


def test_they_feed_the_models_and_outlast_a_repeat_but_not_better_weather(tmp_path):
    (tmp_path / "stations.csv").write_text("station,lat,lon,height\nCHDU,30.64,104.06,520\n")
    recipe = write_recipe(tmp_path, tm_models=["bevis"], stations="stations.csv")
    levels = put(tmp_path, "a.nc", "2020-01-01", 4, "6h", expver="0005")
    single_levels(hours("2020-01-01", 2, "6h")).drop_vars("tcwv").to_netcdf(surface := tmp_path / "era5/2m.nc")

    def built():
        assert build(recipe) == 0
        product = stored(tmp_path)
        np.testing.assert_allclose(product.tm_bevis, 70.2 + 0.72 * product.t2m.fillna(product.ts), atol=0.02)
        series = read_series(tmp_path / "out/stations", pd.read_csv(tmp_path / "stations.csv"))
        assert (series.t2m.notnull().values[:, 0] == product.t2m.notnull().all(["lat", "lon"])).all()
        return product

    first = built()
    assert first.t2m.count() == 2 * 20 and abs(first.t2m - first.ts).mean() > 1
    store, data = Store.open(tmp_path / "out/1p00/tm.zarr"), BuiltProduct(source="product", recipe=recipe)
    rows = tm_product.sample(store, 1, data, ["ts", "es", "ps"], 0).set_index(["time", "lat", "lon"]).to_xarray()
    np.testing.assert_array_equal(rows.ts, first.t2m.fillna(first.ts))
    np.testing.assert_array_equal(rows.es, first.e2m.fillna(first.es))

    surface.unlink()
    levels.touch()
    xr.testing.assert_equal(built(), first)
    put(tmp_path, "final.nc", "2020-01-01", 1)
    assert built().t2m.count(["lat", "lon"]).values.tolist() == [0, 20, 0, 0]
