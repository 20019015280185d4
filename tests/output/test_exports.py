import json
import shutil
import subprocess

import netCDF4
import numpy as np
import pytest
import rasterio
import xarray as xr

import tmgrid
from tests.products import build, put, stored
from tests.synthetic import write_recipe
from tmgrid.core.recipe import load_build_recipe
from tmgrid.nightly.disk_space import disk_usage, estimated_bytes

DAY = "out/0p50/tm/2020/test_tm_0p50_20200102.nc"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("product")
    put(folder, "a.nc", "2020-01-01T12", 20)
    put(folder, "b.nc", "2020-01-02T10", 6, expver="0005")
    output = {"directory": "out", "formats": ["netcdf", "geotiff", "png"]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMGRID_CACHE_DIR", str(folder / "cache"))
        assert build(write_recipe(folder, resolutions=[0.5], output=output)) == 0
    return folder


def test_daily_files_hold_the_stores_values(folder):
    days = [xr.load_dataset(path) for path in sorted((folder / "out/0p50/tm/2020").iterdir())]
    xr.testing.assert_equal(xr.concat(days, "time", data_vars="minimal"), stored(folder, "0p50"))


def test_files_say_where_they_come_from(folder):
    for dataset in xr.load_dataset(folder / DAY), stored(folder, "0p50"):
        attrs = dataset.attrs
        assert (attrs["Conventions"], attrs["tmgrid_format"], attrs["refractivity_k3"]) == ("CF-1.8", 2, 373900)
        assert "Copernicus" in attrs["attribution"] and "era5/*" in attrs["recipe"] and "height" in attrs["comment"]
        assert dataset[dataset.tm.attrs["grid_mapping"]].attrs["grid_mapping_name"] == "latitude_longitude"


@pytest.mark.parametrize(
    ("name", "period", "steps", "status"),
    [("20200101", "2020-01-01", 12, 1), ("20200102", "2020-01-02", 14, 1), ("202001", "2020-01", 26, 1)],
)
def test_means_say_how_many_steps_they_rest_on(folder, name, period, steps, status):
    mean = xr.load_dataset(folder / f"out/0p50/means/2020/test_mean_0p50_{name}.nc")
    assert (mean.steps.item(), mean.status.item()) == (steps, status)
    np.testing.assert_allclose(mean.tm[0], stored(folder, "0p50").tm.sel(time=period).mean("time"), rtol=1e-6)


def test_latest(folder):
    latest = xr.load_dataset(folder / "out/0p50/latest/test_tm_0p50_latest.nc")
    xr.testing.assert_equal(latest, stored(folder, "0p50").isel(time=[-1]))
    assert "0p50/maps/test_tm_0p50_latest.png" in (folder / "out/index.html").read_text("utf-8")


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="GDAL's programs are not installed")
@pytest.mark.parametrize(
    ("name", "time"),
    [
        ('ZARR:"out/0p50/tm.zarr":/tm:0', "2020-01-01T12"),
        (f"NETCDF:{DAY}:tm", "2020-01-02T00"),
        ("out/0p50/geotiff/2020/test_tm_0p50_20200102.tif", "2020-01-02T00"),
    ],
)
def test_gdal_finds_the_crs_and_the_place(folder, name, time):
    def run(*command):
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout

    assert 'ID["EPSG",4326]' in json.loads(run("gdalinfo", "-json", name))["coordinateSystem"]["wkt"]
    for lon, lat in (103, 31.5), (106.5, 29):
        value = run("gdallocationinfo", "-valonly", "-b", "1", "-geoloc", name, str(lon + 0.2), str(lat - 0.2))
        assert float(value) == stored(folder, "0p50").tm.sel(time=time, lat=lat, lon=lon)


def test_an_opened_product_can_be_saved_as_netcdf(folder, tmp_path):
    tmgrid.open_product(folder / "recipe.yaml").to_netcdf(tmp_path / "copy.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "copy.nc"), stored(folder, "0p50"))


def test_a_gis_may_keep_a_file_open(tmp_path):
    put(tmp_path, "a.nc", "2020-01-02", expver="0005")
    assert build(recipe := write_recipe(tmp_path, resolutions=[0.5])) == 0
    with netCDF4.Dataset(tmp_path / DAY) as held:
        put(tmp_path, "b.nc", "2020-01-02")
        assert build(recipe) == 0
        assert (held["status"][:] == 1).all() and np.isfinite(held["tm"][:]).all()
    assert (xr.load_dataset(tmp_path / DAY).status == 2).all()


def test_a_store_from_a_newer_release_is_left_alone(tmp_path, caplog):
    put(tmp_path, "a.nc", "2020-01-02")
    assert build(recipe := write_recipe(tmp_path)) == 0
    path = tmp_path / "out/1p00/tm.zarr/.zmetadata"
    path.write_text(path.read_text().replace('"tmgrid_format": 2', '"tmgrid_format": 3'))
    assert build(recipe) == 1
    assert "newer tmgrid" in caplog.text


def test_each_file_states_the_formulas_of_the_layers(folder):
    for dataset in xr.load_dataset(folder / DAY), stored(folder, "0p50"):
        assert "tm - tm_lapse * (h - height) / 1000" in dataset.tm_lapse.attrs["comment"]
    with rasterio.open(folder / "out/0p50/geotiff/2020/test_zhd_0p50_20200102.tif") as file:
        assert "zhd * exp(-(h - height) / zhd_scale)" in file.tags()["comment"]


def test_the_recipe_limits_what_the_exports_hold(tmp_path, caplog):
    def built(variables):
        output = {"directory": "out", "formats": ["netcdf", "geotiff"], "variables": variables}
        return build(write_recipe(tmp_path, output=output))

    put(tmp_path, "a.nc", "2020-01-02", 2)
    for variables in ["tm", "pwv"], ["ztd"]:
        assert built(variables) == 0
        for path in (tmp_path / "out").rglob("*.nc"):
            dataset = xr.load_dataset(path)
            assert [name for name in dataset if dataset[name].ndim == 3] == variables and "height" in dataset
        assert {path.name.split("_")[1] for path in (tmp_path / "out").rglob("*.tif")} == {*variables, "height"}
    assert stored(tmp_path).ps.notnull().all()
    assert built(["pvw"]) == built(["tm_bevis"]) == 2 and "'pvw' is not a variable" in caplog.text


def test_the_estimate_of_disk_space_counts_the_exports(folder):
    estimate = estimated_bytes(
        load_build_recipe(folder / "recipe.yaml"), stored(folder, "0p50").time.values.astype("M8[m]")
    )
    assert 0.6 < estimate / disk_usage(folder / "out") < 1.5
