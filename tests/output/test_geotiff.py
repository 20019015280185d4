import json
import shutil
import subprocess

import numpy as np
import pytest
import rasterio
import xarray as xr

from tests.reliefs import grid_of
from tmgrid.output.geotiff import write_geotiff

TIMES = np.array(["2020-01-01T00", "2020-01-01T06"], "datetime64[ns]")


def field_on(*box):
    grid = grid_of(*box)
    values = np.random.default_rng(0).uniform(250, 300, (2, *grid.shape)).astype(np.float32)
    attrs = {"units": "K", "long_name": "temperature", "step": grid.step}
    return xr.DataArray(values, {"time": TIMES, "lat": grid.lat, "lon": grid.lon}, name="tm", attrs=attrs)


@pytest.mark.parametrize("box", [(170, -170, -5, 5, 0.1), (10, 10, 0, 5, 1), (10, 20, 5, 5, 1), (10, 10, 5, 5, 0.5)])
def test_pixels_are_the_cells_of_the_nodes(tmp_path, box):
    field = field_on(*box).isel(time=1)
    field[0, 0] = np.nan
    write_geotiff(field, tmp_path / "tm.tif", {})
    with rasterio.open(tmp_path / "tm.tif") as file:
        np.testing.assert_array_equal(file.read(1), field[::-1])
        assert file.xy(0, 0) == pytest.approx((field.lon.values[0], field.lat.values[-1]))
        assert file.res == pytest.approx((box[4], box[4]))
        assert np.isnan(file.nodata)
        assert file.descriptions == ("2020-01-01T06:00:00Z",)


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="GDAL's programs are not installed")
def test_gdal_finds_the_layout_crs_times_and_values(tmp_path):
    field, path = field_on(70, 140, 0, 55, 0.25), tmp_path / "out" / "tm.tif"
    write_geotiff(field, path, {"title": "中国", "tmgrid_format": 1}, tmp_path / "work")
    assert list(path.parent.iterdir()) == [path]
    info = json.loads(subprocess.check_output(["gdalinfo", "-json", path]))
    assert info["metadata"]["IMAGE_STRUCTURE"]["LAYOUT"] == "COG"
    assert info["metadata"][""]["title"] == "中国"
    assert 'ID["EPSG",4326]' in info["coordinateSystem"]["wkt"]
    assert [(band["description"][:13], band["unit"]) for band in info["bands"]] == [
        ("2020-01-01T00", "K"),
        ("2020-01-01T06", "K"),
    ]
    values = subprocess.check_output(["gdallocationinfo", "-valonly", "-geoloc", path, "91.1", "29.65"]).split()
    np.testing.assert_allclose(np.array(values, float), field.sel(lat=29.75, lon=91))
