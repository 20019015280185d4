"""`tmgrid raster` against the column kernel, in each kind of file."""

import h5py
import numpy as np
import pyproj
import pytest
import rasterio
import xarray as xr

import tmgrid
from tests.products import put
from tests.samples import flat_geoid
from tests.synthetic import hours, weather, write_recipe
from tmgrid.cli import main
from tmgrid.core.errors import InputError, RecipeError
from tmgrid.integration import height_table, many_places
from tmgrid.rasters import scene
from tmgrid.sources.geoid import undulation

TIME = "2020-01-01T01:00"
DEGREES = rasterio.Affine(0.04, 0, 104, 0, -0.05, 31.5)
HILLS = (1500 + 1400 * np.sin(np.arange(30) / 3)[:, None] * np.cos(np.arange(40) / 5)).round().astype("f4")
LAT, LON = 31.475 - 0.05 * np.arange(30)[:, None], 104.02 + 0.04 * np.arange(40)
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def save(path, values=HILLS, crs="EPSG:4326+5773", transform=DEGREES, **options):
    layout = {"height": values.shape[0], "width": values.shape[1], "count": 1, "dtype": values.dtype, "driver": "GTiff"}
    with rasterio.open(path, "w", crs=crs, transform=transform, **layout | options) as file:
        file.write(values, 1)
    return path


def kernel(lat=LAT, lon=LON, height=HILLS, cube=None):
    """The full integration at each pixel."""
    lat, lon, height = ((("y", "x"), each) for each in np.broadcast_arrays(lat, lon, height))
    places = xr.Dataset({"h": height}, {"lat": lat, "lon": lon})["h"]
    return tmgrid.integrate(weather([TIME]) if cube is None else cube, places).isel(time=0)


def close(values, expected, atol=3e-5):
    np.testing.assert_allclose(np.squeeze(values), expected, atol=atol, rtol=0)


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    monkeypatch.setattr(scene, "WINDOW_PIXELS", 500)
    monkeypatch.chdir(tmp_path)
    put(tmp_path, "a.nc", "2020-01-01", 3)
    return write_recipe(tmp_path, resolutions=[0.5], output={"directory": "out", "formats": ["zarr"]})


def run(recipe, dem, output, *arguments, time=TIME):
    return main(["raster", str(recipe), str(dem), "--time", *time.split(), "-o", output, *arguments])


def test_a_geotiff_has_the_dems_grid_and_voids(recipe, monkeypatch):
    monkeypatch.setattr(height_table, "_ENTRIES_AT_ONCE", 1000)
    heights = HILLS.copy()
    heights[3, 4:7] = 1234, -32768, np.nan
    assert (
        run(recipe, save("dem.tif", heights, nodata=1234), "{date}_{time}.{variable}.tif", "--variables", "ztd,tm") == 0
    )
    expected = kernel(height=np.where((heights == 1234) | (heights < 0), np.nan, heights))
    for name, atol in ("ztd", 3e-5), ("tm", 0.01):
        with rasterio.open(f"20200101_0100.{name}.tif") as file:
            close(file.read(), expected[name], atol)
            assert (file.transform, file.crs.to_epsg(), file.tags()["status"]) == (DEGREES, 4326, "2")
            assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
    assert not (recipe.parent / "out").exists() and not list(recipe.parent.glob(".*"))


def test_times_between_steps_from_a_file_into_netcdf(recipe, tmp_path):
    (tmp_path / "times.txt").write_text("# passes\n2020-01-01T00:00Z\n\n2020-01-01\t09:15\n")
    assert run(recipe, save("dem.tif"), "o.nc", "--timezone", "BJT", "--variables", "pwv", time="times.txt") == 0
    steps = [kernel(cube=weather([time]))["pwv"] for time in hours("2020-01-01", 3)]
    result = xr.load_dataset("o.nc")
    close(result["pwv"], [steps[0], 0.75 * steps[1] + 0.25 * steps[2]], 0.005)
    close(result["lat"], LAT[:, 0])
    assert result["time"].dt.strftime("%H%M").values.tolist() == ["0000", "0115"]
    with rasterio.open("netcdf:o.nc:pwv") as file:
        assert file.transform.almost_equals(DEGREES) and file.crs.to_epsg() == 4326
    assert run(recipe, "dem.tif", "{time}.tif", time=f"{TIME} 2020-01-01T02:30") == 1 and not list(tmp_path.glob("0*"))


@pytest.mark.parametrize("turn", [0, 30])
def test_a_projected_dem_of_ellipsoidal_heights(recipe, tmp_path, monkeypatch, turn):
    flat_geoid(tmp_path, monkeypatch)
    transform = rasterio.Affine(90, turn, 498_000, turn, -90, 3_375_000)
    x, y = np.reshape(rasterio.transform.xy(transform, *np.indices(HILLS.shape)), (2, *HILLS.shape))
    lon, lat = pyproj.Transformer.from_crs(32648, 4326, always_xy=True).transform(x, y)
    dem = save("dem.tif", crs="EPSG:32648", transform=transform)
    with pytest.raises(RecipeError, match="does not say what its heights"):
        tmgrid.raster(recipe, dem, TIME)
    result = tmgrid.raster(recipe, dem, TIME, height_datum="ellipsoid")
    close(result["ztd"], kernel(lat, lon, HILLS - undulation(lat, lon))["ztd"])
    close(*((result["lon"], lon) if turn else (result["x"], x[0])))


def test_slant_delays_in_isces_radar_geometry(recipe, tmp_path, monkeypatch):
    flat_geoid(tmp_path, monkeypatch)
    lat, lon = (np.array(each) for each in np.broadcast_arrays(LAT + LON / 100 - 1, LON))
    angle = np.broadcast_to(np.linspace(30, 45, 40), HILLS.shape).copy()
    expected = kernel(lat, lon, HILLS - undulation(lat, lon))
    lat[0, 0] = lon[0, 0] = angle[0, 1] = 0
    for name, values in {"hgt": HILLS, "lat": lat, "lon": lon, "los": angle}.items():
        save(f"{name}.rdr", values, "EPSG:4326", driver="ENVI", suffix="add")
    assert run(recipe, "hgt.rdr", "o.nc", "--incidence", "los.rdr", "--variables", "ztd", "tm") == 0
    result, expected = xr.load_dataset("o.nc"), expected.where(lat * angle != 0)
    close(result["ztd"], expected["ztd"] / np.cos(np.radians(angle)), 5e-5)
    close(result["tm"], expected["tm"], 0.01)
    assert "not a traced ray" in result["ztd"].comment and result["ztd"]["lat"].dims == ("y", "x")


def test_mintpys_time_series(recipe, tmp_path, monkeypatch):
    flat_geoid(tmp_path, monkeypatch)
    attrs = {"X_FIRST": "104", "X_STEP": "0.04", "Y_FIRST": "31.5", "Y_STEP": "-0.05", "CENTER_LINE_UTC": "3600.0"}
    with h5py.File("geometry.h5", "w") as file:
        file["height"], file["incidenceAngle"], file["date"] = HILLS, np.full_like(HILLS, 60), [b"20200101"]
        file.attrs.update(attrs, PROCESSOR="isce", REF_X="3", FILE_TYPE="geometry")
    for time in "20200101", "geometry.h5":
        assert run(recipe, "geometry.h5", "ERA5.h5", time=time) == 0
        with h5py.File("ERA5.h5") as file:
            close(file["timeseries"], -2 * kernel(height=HILLS - undulation(LAT, LON))["ztd"], 6e-5)
            assert file["date"][0] == b"20200101" and file.attrs["FILE_TYPE"] == "timeseries"
            assert "REF_X" not in file.attrs and file.attrs["X_FIRST"] == "104"


def test_a_products_folder_gives_carried_values_with_their_error(recipe, tmp_path, caplog):
    tmgrid.build_products(recipe)
    result = tmgrid.raster(tmp_path / "out", save("dem.tif"), TIME, variables=["ztd", "ztd_carry_error"])
    error, stated = (
        np.sqrt(np.mean(each.values**2))
        for each in (result["ztd"][0] - kernel()["ztd"].values, result["ztd_carry_error"])
    )
    assert 0 < error < stated == pytest.approx(result["rms_ztd_carry_error"].item(), rel=0.01)
    assert result["method"].item() == "carried" and "carried from the stored grid, which adds about" in caplog.text


@pytest.mark.parametrize(
    ("output", "arguments", "cause"),
    [
        ("o.tif", "--variables tm ztd", "{variable}"),
        ("{date}.tif", "--time 2020-01-01T02:00", "{time}"),
        ("{date}.ztd.tif", "--incidence 35", "project it themselves"),
        ("{day}.tif", "", "the fields"),
        ("o.tif", "--incidence 0.6", "not radians"),
        ("o.tif", "--incidence 90", "at most 80"),
        ("o.tif", "--height-datum ellipsoid", "above the geoid"),
        ("o.tif", "--variables rain", "choose among"),
        ("o.tif", "--variables t2m", "cannot give t2m"),
        ("o.tif", "--time times.txt", "a file of them"),
        ("o.h5", "", "geometry file"),
        ("dem.tif", "", "is an input"),
    ],
)
def test_refusals(recipe, capsys, output, arguments, cause):
    assert run(recipe, save("dem.tif"), output, *arguments.split()) in (1, 2)
    assert cause in capsys.readouterr().err
    assert {path.name for path in recipe.parent.iterdir()} == {"dem.tif", "era5", "recipe.yaml"}


def test_pixels_beyond_the_weather_are_void_and_counted(recipe, caplog):
    result = tmgrid.raster(recipe, save("dem.tif", transform=rasterio.Affine(0.04, 0, 106, 0, -0.05, 31.5)), TIME)
    close(result["ztd"], kernel(lon=LON + 2)["ztd"])
    assert "450 pixels lie beyond" in caplog.text
    with pytest.raises(InputError, match="covers any of"):
        tmgrid.raster(recipe, save("dem.tif", transform=rasterio.Affine(0.04, 0, 120, 0, -0.05, 31.5)), TIME)


@pytest.mark.parametrize(
    ("lat", "lon"), [(np.linspace(86, -86, 30), np.arange(0, 360, 6)), ([-30, 0, 5, 10], [170, 175, -180, -175])]
)
def test_integrate_looks_large_arrays_up_and_agrees_at_edges_gaps_and_poles(monkeypatch, lat, lon):
    cube, random = weather(hours("2020-01-01", 2), lat, lon), np.random.default_rng(0)
    axes = {"lat": np.linspace(-90, 90, 181), "lon": np.linspace(-180, 180, 361)}
    heights = xr.DataArray(random.uniform(1000, 1040, (181, 361)), axes)
    direct = tmgrid.integrate(cube, heights)
    monkeypatch.setattr(many_places, "FEW_PLACES", 0)
    for source, places in (cube, heights), (cube.chunk(), heights.T):
        quick = tmgrid.integrate(source, places).transpose("time", "lat", "lon")
        close(quick["ztd"], direct["ztd"], 2e-4)
        assert not quick["ztd"].equals(direct["ztd"])


def test_a_height_dimension_gives_profiles():
    cube, levels = weather([TIME]), xr.DataArray([0.0, 1000, 5000], dims="height")
    profiles = tmgrid.integrate(cube, levels)
    assert profiles["tm"].dims == ("time", "height", "lat", "lon")
    close(profiles["ztd"].sel(height=1000), tmgrid.integrate(cube, 1000)["ztd"][0], 0)
    at_node = tmgrid.integrate(cube, levels.assign_coords(lat=30, lon=105))
    close(at_node["ztd"].sel(height=5000), profiles["ztd"].sel(lat=30, lon=105, height=5000).item(), 0)
    above_ground = tmgrid.integrate(cube, levels + xr.DataArray([0, 1000], [("lon", [104, 105])]).assign_coords(lat=30))
    assert above_ground["altitude"][0].values.tolist() == [0, 1000]


@pytest.mark.parametrize(
    ("dem", "source"),
    [
        ("terrain/N27E086.hgt", "era5_tl31_19590102T00.nc"),
        ("terrain/N27E086.hgt", "ERA5_N30_N40_E120_E140_20101017_14.grb"),
        ("radar/hgt_alos.rdr", "ERA-5_2018_03_27_T13_00_00.nc"),
    ],
)
def test_real_scenes_against_the_kernel(real_data, tmp_path, monkeypatch, dem, source):
    """`pytest -s` prints the manual's figures, from up to 200,000 pixels."""
    monkeypatch.setenv("TMGRID_GEOID_GRID", str(real_data / "terrain/egm96_15.gtx"))
    recipe, cube = write_recipe(tmp_path), tmgrid.open_weather(real_data / "era5" / source).load()
    if source.endswith(".grb"):  # Japan's weather, moved to Everest for its 0.25 degree cells
        cube = cube.assign_coords(lat=cube["lat"] - 8, lon=cube["lon"] - 51)
    cube.reset_coords(drop=True).to_netcdf(tmp_path / "era5/a.nc")
    result = tmgrid.raster(recipe, real_data / dem, cube["time"].values, variables=["ztd", "tm"]).squeeze("time")
    with rasterio.open(real_data / dem) as file:
        height = file.read(1, masked=True).astype(float).filled(np.nan)
    lat, lon = (result[axis].broadcast_like(result["ztd"]).values for axis in ("lat", "lon"))
    height -= undulation(lat, lon) if "radar" in dem else 0
    some = np.s_[:: 1 + height.size // 200_000]
    expected = kernel(lat[some], lon[some], np.where(lat == 0, np.nan, height)[some], cube).compute()
    ztd, tm = (result[name].values[some] - expected[name].values for name in ("ztd", "tm"))
    np.testing.assert_array_equal(np.isnan(ztd), np.isnan(expected["ztd"]))
    rms, worst = 1000 * np.sqrt(np.nanmean(ztd**2)), 1000 * np.nanmax(abs(ztd))
    print(f"{dem}, {source}: {rms:.3f} mm RMS, {worst:.3f} at worst, Tm {np.nanmax(abs(tm)):.3f} K at worst")
    assert rms < 0.5 and worst < 1
