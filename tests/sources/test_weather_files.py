"""Every layout of the same weather gives the same values, and what cannot be right is refused."""

import pickle
import zipfile

import eccodes
import numpy as np
import pytest
import xarray as xr

import tmgrid
from tests.gribs import write_grib
from tests.products import build, put, stamps, stored
from tests.synthetic import LEVELS, hours, weather, write_recipe
from tmgrid.core.variables import COLUMN
from tmgrid.sources.weather.files import scan_file
from tmgrid.sources.weather.formats import arrays, grib
from tmgrid.storage.hdf5_chunks import DeflatedChunks

TIMES = hours("2020-01-01", 4)
OLD_NAMES = {"valid_time": "time", "pressure_level": "level"}


@pytest.fixture(scope="module")
def expected():
    height = tmgrid.terrain_height(west=103, east=107, south=29, north=32, resolution=1)
    return tmgrid.integrate(weather(TIMES), height)


def assert_close(actual, expected):
    for name, variable in COLUMN.items():
        np.testing.assert_allclose(actual[name], expected[name], rtol=0, atol=variable.tolerance, err_msg=name)


def plain(cube):
    return cube.drop_vars(["expver", "number"]).drop_encoding()


def packed(cube):
    ranges = {name: (float(cube[name].min()), float(cube[name].max())) for name in cube.data_vars}
    return {
        name: {"dtype": "int16", "scale_factor": (b - a) / 65000, "add_offset": (a + b) / 2, "_FillValue": -32767}
        for name, (a, b) in ranges.items()
    }


def old_cds(cube, folder):
    cube = plain(cube).rename(OLD_NAMES).isel(level=slice(None, None, -1))
    cube.to_netcdf(folder / "a.nc", format="NETCDF3_64BIT", encoding=packed(cube))


def differently_packed_hours(cube, folder):
    for step in range(4):
        one = plain(cube).isel(valid_time=[step])
        one.to_netcdf(folder / f"{step}.nc", encoding={k: v | {"zlib": True} for k, v in packed(one).items()})


def zip_named_nc(cube, folder):
    with zipfile.ZipFile(folder / "a.nc", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("readme.txt", "hello")
        for name in "tqz":
            cube[[name]].to_netcdf(folder.parent / "part.nc")
            archive.write(folder.parent / "part.nc", f"data/{name}.nc")


def cmip_file_per_variable(cube, folder):
    cube = plain(cube).rename(valid_time="time", pressure_level="plev", latitude="lat", longitude="lon")
    cube = cube.assign_coords(plev=("plev", LEVELS * 100, {"units": "Pa"}))
    cube.t.rename("ta").to_netcdf(folder / "ta.nc")
    cube.q.rename("hus").sortby("lat").to_netcdf(folder / "hus.nc")
    (cube.z / 9.80665).rename("zg").assign_attrs(units="m").sortby("plev").to_netcdf(folder / "zg.nc")


def long_names_turned_about(cube, folder):
    cube = plain(cube).rename(t="temperature", q="specific_humidity", z="geopotential")
    cube = cube.sortby("longitude", ascending=False).transpose("longitude", "valid_time", "latitude", "pressure_level")
    cube.assign_coords(longitude=cube.longitude - 360).to_netcdf(folder / "a.nc")


def relative_humidity(cube, folder):
    liquid = ((cube.t - 250.16) / 23).clip(0, 1) ** 2
    water, ice = (6.1121 * np.exp(a * (cube.t - 273.16) / (cube.t - b)) for a, b in ((17.502, 32.19), (22.587, -0.7)))
    vapour = cube.q * cube.pressure_level / (0.62198 + 0.37802 * cube.q)
    r = (100 * vapour / (liquid * water + (1 - liquid) * ice)).drop_attrs(deep=False).assign_attrs(units="%")
    cube.drop_vars("q").assign(r=r).to_netcdf(folder / "a.nc")


def other_units(cube, folder):
    cube.assign(t=(cube.t - 273.15).assign_attrs(units="degC"), q=(cube.q * 1000).assign_attrs(units="g/kg")).to_netcdf(
        folder / "a.nc"
    )


def scalar_times(cube, folder):
    for step in range(4):
        cube.drop_encoding().isel(valid_time=step).to_netcdf(folder / f"{step}.nc")


def beside_a_surface_file(cube, folder):
    cube.to_netcdf(folder / "a.nc")
    cube.t.isel(pressure_level=0, drop=True).drop_encoding().rename("t2m").to_netcdf(folder / "surface.nc")
    (folder / "notes.txt").write_text("downloaded on Monday")


def overlapping_copies(cube, folder):
    cube.to_netcdf(folder / "b.nc")
    old_cds(cube, folder)


def unsigned_integers(cube, folder):
    packing = {"dtype": "i2", "_Unsigned": "true", "scale_factor": 2e-7, "_FillValue": -1}
    plain(cube).to_netcdf(folder / "a.nc", format="NETCDF3_64BIT", encoding={"q": packing})


def float32_days(cube, folder):
    plain(cube).to_netcdf(folder / "a.nc", encoding={"valid_time": {"units": "days since 1950-01-01", "dtype": "f4"}})


LAYOUTS = {
    "cds": lambda cube, folder: cube.to_netcdf(folder / "a.nc"),
    "cdf5": lambda cube, folder: plain(cube).to_netcdf(folder / "a.nc", format="NETCDF3_64BIT_DATA", engine="netcdf4"),
    "grib1": lambda cube, folder: write_grib(cube, folder / "a.grib"),
    "grib2": lambda cube, folder: write_grib(cube, folder / "a", edition=2),
    "zarr2": lambda cube, folder: plain(cube).to_zarr(folder / "a.zarr", zarr_format=2),
    "zarr3": lambda cube, folder: plain(cube).to_zarr(folder / "a.zarr", zarr_format=3, consolidated=False),
} | {
    write.__name__: write
    for write in (
        old_cds,
        unsigned_integers,
        float32_days,
        differently_packed_hours,
        zip_named_nc,
        cmip_file_per_variable,
        long_names_turned_about,
        relative_humidity,
        other_units,
        scalar_times,
        beside_a_surface_file,
        overlapping_copies,
    )
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_read_alike(tmp_path, layout, expected):
    recipe = write_recipe(tmp_path)
    LAYOUTS[layout](weather(TIMES), tmp_path / "era5")
    before = stamps(tmp_path / "era5")
    assert build(recipe) == 0
    product = stored(tmp_path)
    assert (product.time == TIMES).all() and (product.status == 2).all()
    assert_close(product, expected)
    assert stamps(tmp_path / "era5") == before
    assert_close(tmgrid.integrate(tmgrid.open_weather(tmp_path / "era5/*"), expected.height), expected)


@pytest.mark.parametrize(
    ("units", "first"),
    [
        ("hours since 1900-01-01 00:00:00.0", 1051896),
        ("hours since 2019-12-31 18", 6),
        ("Hour since 2020-01-01T02:00:00+08:00", 6),
        ("hours since 20191231", 24),
        ("hours since 1-1-1 00:00:0.0", 17067072 + 26298 * 24),  # NCEP's, from its value for 1948
    ],
)
def test_time_units(tmp_path, units, first):
    cube = plain(weather(TIMES)).assign_coords(valid_time=("valid_time", first + np.arange(4.0), {"units": units}))
    cube.to_netcdf(tmp_path / "a.nc")
    assert all((field.times == TIMES).all() for field in scan_file(tmp_path / "a.nc"))


def test_a_time_that_is_a_fill_value_is_refused(tmp_path):
    time = "valid_time", np.int32([0, 1, 2, -2147483647]), {"units": "hours since 2020-01-01"}
    plain(weather(TIMES)).assign_coords(valid_time=time).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(tmgrid.TmgridError, match="some times"):
        scan_file(tmp_path / "a.nc")


@pytest.mark.parametrize("home", ["plain", "copy [2]"])
def test_a_folder_stands_for_its_files(tmp_path, home):
    (tmp_path := tmp_path / home).mkdir()
    put(tmp_path, "a.nc", "2020-01-01", 4)
    assert build(write_recipe(tmp_path, weather={"source": "files", "paths": ["era5"]})) == 0
    assert (stored(tmp_path).time == TIMES).all() and (tmgrid.open_weather(tmp_path / "era5").time == TIMES).all()


def test_a_lazy_cube_is_read_only_under_the_places(tmp_path, monkeypatch, expected):
    monkeypatch.setattr("tmgrid.sources.weather.cube.BLOCK_VALUES", 1)
    encoding = dict.fromkeys("tqz", {"zlib": True, "chunksizes": (3, 4, 3, 4)})
    plain(weather(TIMES)).to_netcdf(tmp_path / "a.nc", encoding=encoding)
    lazy, boxes, read = tmgrid.open_weather(tmp_path / "a.nc"), [], DeflatedChunks.read
    xr.testing.assert_equal(tmgrid.integrate(pickle.loads(pickle.dumps(lazy)), expected.height), expected)
    monkeypatch.setattr(DeflatedChunks, "read", lambda *arguments: boxes.append(1) or read(*arguments))
    lazy = tmgrid.open_weather(tmp_path / "a.nc")
    corner = {"lat": [0], "lon": [0]}
    xr.testing.assert_equal(tmgrid.integrate(lazy, expected.height.isel(corner)).load(), expected.isel(corner))
    assert len(boxes) == 2 * len("tqz") < lazy.t.data.npartitions


def test_fields_on_different_time_axes_are_refused():
    cube = plain(weather(TIMES))
    later = cube.q.assign_coords(valid_time=hours("2020-01-02", 4)).rename(valid_time="time1")
    with pytest.raises(tmgrid.TmgridError, match="other times"):
        tmgrid.integrate(cube.assign(q=later), 500)


def test_expver_as_a_dimension(tmp_path, expected):
    final, early = (plain(weather(TIMES, expver=expver)).rename(OLD_NAMES) for expver in ("0001", "0005"))
    both = xr.concat([final.where(final.time < TIMES[2]), early.where(early.time > TIMES[0])], "expver")
    both = both.assign_coords(expver=[1, 5]).transpose("time", "expver", ...)
    recipe = write_recipe(tmp_path)
    both.to_netcdf(tmp_path / "era5/a.nc", format="NETCDF3_64BIT", encoding=packed(both))
    assert build(recipe) == 0
    assert stored(tmp_path).status.values.tolist() == [2, 2, 1, 1]
    lazy = tmgrid.open_weather(tmp_path / "era5/a.nc")
    for result in stored(tmp_path), tmgrid.integrate(both, expected.height), tmgrid.integrate(lazy, expected.height):
        np.testing.assert_allclose((result.ts - expected.ts).mean(["lat", "lon"]), [0, 0, 0.5, 0.5], atol=0.02)


def test_preliminary_grib(tmp_path):
    recipe = write_recipe(tmp_path)
    write_grib(weather(TIMES), tmp_path / "era5/a.grib", expver="0005")
    assert build(recipe) == 0
    assert (stored(tmp_path).status == 1).all()


@pytest.mark.parametrize("chunks", [(1, 11, 7, 9), (3, 4, 3, 4), (40, 1, 2, 9)])
@pytest.mark.parametrize("encoding", [{}, {"shuffle": False}, "packed"])
def test_the_fast_path_gives_the_ordinary_values(tmp_path, monkeypatch, chunks, encoding):
    cube = plain(weather(hours("2020-01-01T20", 40)))
    own = packed(cube) if encoding == "packed" else dict.fromkeys("tqz", encoding)
    recipe = write_recipe(tmp_path, resolutions=[0.3], region={"west": 104, "east": 106.5, "south": 29.4, "north": 31})
    cube.to_netcdf(tmp_path / "era5/a.nc", encoding={k: {"zlib": True, "chunksizes": chunks} | own[k] for k in own})
    with monkeypatch.context() as patch:
        patch.setattr(arrays, "_read_with_netcdf4", None)
        assert build(recipe) == 0
    monkeypatch.setattr(arrays, "_hdf5_reader", lambda *_: None)
    assert build(recipe, "--output", tmp_path / "ordinary") == 0
    xr.testing.assert_equal(stored(tmp_path, "0p30"), stored(tmp_path, "0p30", "ordinary"))


@pytest.mark.parametrize("edition", [1, 2])
def test_plainly_packed_grib_gives_eccodes_values(tmp_path, monkeypatch, edition):
    for name in "ab":
        write_grib(weather(TIMES), tmp_path / name, edition)
    assert all((field.address.places["scale"] > 0).mean() > 0.8 for field in scan_file(tmp_path / "a"))
    fast = tmgrid.open_weather(tmp_path / "a").load()
    whole = eccodes.codes_get_message_offset, eccodes.codes_get_message_size
    monkeypatch.setattr(grib, "_place", lambda message: (*(get(message) for get in whole), 0, 0))
    xr.testing.assert_equal(tmgrid.open_weather(tmp_path / "b").load(), fast)


def test_small_tiles_and_batches_give_the_same_values(tmp_path, monkeypatch):
    recipe = write_recipe(tmp_path, resolutions=[0.3])
    cube = weather(hours("2020-01-01T20", 60))
    cube.to_netcdf(
        tmp_path / "era5/a.nc", encoding={name: {"zlib": True, "chunksizes": (35, 4, 3, 4)} for name in "tqz"}
    )
    assert build(recipe) == 0
    monkeypatch.setattr("tmgrid.sources.weather.cube.BLOCK_VALUES", 100)
    monkeypatch.setattr("tmgrid.integration.integrate.TILE_BYTES", 30_000)
    assert build(recipe, "--output", tmp_path / "small") == 0
    xr.testing.assert_equal(stored(tmp_path, "0p30"), stored(tmp_path, "0p30", "small"))


@pytest.mark.parametrize("first", [0, -180])
@pytest.mark.parametrize(
    ("west", "east", "nodes"), [(-4, 3, 8), (356, 3, 8), (176, -177, 8), (-180, 180, 360), (0, 360, 360)]
)
def test_boxes_across_the_meridians(tmp_path, first, west, east, nodes):
    cube = weather(TIMES[:1], np.arange(-88.75, 90, 2.5), first + np.arange(0, 360, 2.5))
    recipe = write_recipe(tmp_path, region={"west": west, "east": east, "south": -90, "north": 90})
    cube.to_netcdf(tmp_path / "era5/a.nc")
    assert build(recipe) == 0
    product = stored(tmp_path)
    assert product.lon.values.tolist() == list(range(west, west + nodes)) and product.tm.notnull().all()
    part = product.sel(lat=[-60, 10, 51])
    assert_close(
        part[["tm", "ps"]].merge(part),
        tmgrid.integrate(weather(TIMES[:1], np.arange(-88.75, 90, 2.5), np.arange(-185, 370, 2.5)), part.height),
    )


def test_columns_are_evaluated_at_the_target_height_and_then_interpolated():
    cube = weather(TIMES)
    station = xr.DataArray([1500.0], {"lat": ("station", [30.1]), "lon": ("station", [104.85])}, "station")
    expected = tmgrid.integrate(cube, 1500).interp(lat=station.lat, lon=station.lon)
    xr.testing.assert_allclose(tmgrid.integrate(cube, station), expected, rtol=1e-6)


def test_integrate_is_lazy_on_dask_arrays():
    result = tmgrid.integrate(weather(TIMES).chunk(valid_time=1, pressure_level=3), 100)
    assert result.tm.chunks[0] == (1, 1, 1, 1)
    xr.testing.assert_equal(result.compute(), tmgrid.integrate(weather(TIMES), 100))


def humidity(cube, value, units):
    return xr.full_like(cube.q, value).assign_attrs(units=units)


BAD_CUBES = {
    "no humidity": lambda cube: cube.drop_vars("q"),
    "stop at 500 hPa": lambda cube: cube.isel(pressure_level=slice(6)),
    "lowest level": lambda cube: cube.isel(pressure_level=slice(3, None)),
    "does not cover": lambda cube: cube.isel(longitude=slice(1, None)),
    "model levels": lambda cube: cube.assign_coords(pressure_level=np.arange(62, 73)),
    "projected": lambda cube: cube.rename(latitude="y", longitude="x"),
    "dimension 'number'": lambda cube: cube.expand_dims("number").isel(number=[0, 0]),
    "unit 'F'": lambda cube: cube.assign(t=cube.t.assign_attrs(units="F")),
    "heights do not fit": lambda cube: cube.assign(z=cube.z / 9.8),
    "axis is empty": lambda cube: cube.sel(latitude=slice(29, 32)),
    "too wide a gap": lambda cube: cube.sel(pressure_level=[1000, 300, 200, 100]),
    "cover the region": lambda cube: cube.drop_sel(latitude=[30, 30.5]),
    "relative humidity reaches 0.6": lambda cube: cube.rename(q="r").assign(r=humidity(cube, 0.6, "%")),
    "relative humidity reaches 6e+03": lambda cube: cube.rename(q="r").assign(r=humidity(cube, 60, "1")),
    "no time": lambda cube: cube.isel(valid_time=0, drop=True),
}


@pytest.mark.parametrize("cause", BAD_CUBES)
def test_refusals_name_the_file_and_the_cause(tmp_path, caplog, cause):
    recipe = write_recipe(tmp_path)
    BAD_CUBES[cause](weather(TIMES)).drop_encoding().to_netcdf(tmp_path / "era5/bad.nc")
    assert build(recipe) == 1
    assert "bad.nc" in caplog.text and cause in caplog.text
    assert not list(tmp_path.rglob("*.zarr"))


@pytest.mark.parametrize("share", [0, 0.51, 0.999])
@pytest.mark.parametrize("layout", ["cds", "old_cds", "cdf5", "grib1", "grib2", "zip_named_nc"])
def test_truncated_files_are_refused(tmp_path, caplog, layout, share):
    recipe = write_recipe(tmp_path)
    LAYOUTS[layout](weather(TIMES), tmp_path / "era5")
    (path,) = (tmp_path / "era5").iterdir()
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    assert build(recipe) == 1
    assert str(path) in caplog.text and "truncated" in caplog.text


def test_a_grib_cut_between_messages_leaves_its_last_step_missing(tmp_path):
    recipe, path = write_recipe(tmp_path), tmp_path / "era5/a.grib"
    write_grib(weather(TIMES), path)
    path.write_bytes(b"GRIB".join(path.read_bytes().split(b"GRIB")[:-9]))  # the three lowest levels
    assert build(recipe) == 75
    assert stored(tmp_path).status.values.tolist() == [2, 2, 2]


def test_joined_grib_files_must_agree(tmp_path, caplog):
    recipe, cube = write_recipe(tmp_path), weather(TIMES)
    write_grib(cube, tmp_path / "a")
    write_grib(cube.assign(t=cube.t + 1), tmp_path / "b")
    for other, status in ("b", 1), ("a", 0):
        (tmp_path / "era5/both.grib").write_bytes((tmp_path / "a").read_bytes() + (tmp_path / other).read_bytes())
        assert build(recipe) == status
    assert "disagree" in caplog.text


def test_a_packed_zarr_store_with_a_chunk_absent_is_refused(tmp_path, caplog):
    recipe, cube = write_recipe(tmp_path), plain(weather(TIMES))
    cube.to_zarr(tmp_path / "era5/a.zarr", zarr_format=3, consolidated=False, encoding=packed(cube))
    (tmp_path / "era5/a.zarr/q/c/0/0/0/0").unlink()
    assert build(recipe) == 1 and "chunks of q are absent" in caplog.text


def test_variables_that_turn_final_at_different_times(tmp_path):
    cube = plain(weather(TIMES)).expand_dims(expver=[1, 5])
    final = xr.Dataset({name: cube.valid_time < TIMES[last] for name, last in zip("tqz", (1, 3, 3))})
    recipe = write_recipe(tmp_path)
    cube.where(final == (cube.expver == 1)).to_netcdf(tmp_path / "era5/a.nc")
    assert build(recipe) == 0
    assert stored(tmp_path).status.values.tolist() == [2, 1, 1, 1]


def test_open_weather_joins_a_box_that_the_file_has_in_two_parts(tmp_path):
    weather(TIMES, lon=[0, 1, 2, 358, 359]).to_netcdf(tmp_path / "a.nc")
    cube = tmgrid.open_weather(tmp_path / "a.nc")
    assert cube.lon.values.tolist() == [-2, -1, 0, 1, 2]
    np.testing.assert_allclose(cube.t[:, :, ::-1], weather(TIMES, lon=np.arange(-2, 3)).t, rtol=1e-6)


def test_a_corrupt_chunk_is_named_and_other_days_are_built(tmp_path, caplog):
    recipe = write_recipe(tmp_path)
    put(tmp_path, "good.nc", "2020-01-02")
    content = bytearray((path := put(tmp_path, "bad.nc", "2020-01-01")).read_bytes())
    content[-5000:-4900] = bytes(100)
    path.write_bytes(content)
    assert build(recipe) == 75
    assert "bad.nc: the file is truncated or damaged" in caplog.text
    assert stored(tmp_path).status.values.tolist() == [0] * 24 + [2] * 24


REAL_FILES = {
    "era5/china-12-levels/*": (100, 110, 25, 35),
    "era5/*.grb": (120, 140, 30, 40),
    "era5/ERA-5_2018*": (-107, -91, 16, 21),
    "era5/era5_tl31*": (-180, 180, -90, 90),
    "era5/arizona/*": (-110.25, -110, 31.5, 31.75),
    "era5/hainan/*": (109, 110, 18, 19),
    "other-weather/gfs.grb": (170, -170, -90, 90),
    "other-weather/*.grib2": (-10, 10, -90, 90),
}


@pytest.mark.parametrize("pattern", REAL_FILES)
def test_real_files_build(tmp_path, real_data, pattern):
    region = dict(zip(("west", "east", "south", "north"), REAL_FILES[pattern]))
    source, step = {"source": "files", "paths": [str(real_data / pattern)]}, 0.25 if "arizona" in pattern else 1
    assert build(write_recipe(tmp_path, weather=source, region=region, resolutions=[step])) == 0
    product = stored(tmp_path, "0p25" if step < 1 else "1p00")
    assert ((product.tm > 200) & (product.tm < 305) & (product.ztd > 1) & (product.ztd < 2.8)).all()


@pytest.mark.parametrize(("pattern", "cause"), [("projected-grid/*", "projected"), ("top*", "600 hPa")])
def test_real_unsupported_files(tmp_path, caplog, real_data, pattern, cause):
    folder = real_data / "era5/unsupported"
    assert build(write_recipe(tmp_path, weather={"source": "files", "paths": [str(folder / pattern)]})) == 1
    assert str(folder) in caplog.text and cause in caplog.text


def test_gfs_water_vapour_agrees_with_the_models_own(real_data):
    own = {}
    with (path := real_data / "other-weather/gfs.grb").open("rb") as file:
        while message := eccodes.codes_grib_new_from_file(file):
            if (name := eccodes.codes_get(message, "shortName")) in ("pwat", "orog"):
                own[name] = eccodes.codes_get_values(message).reshape(73, 144)[::-1]
            eccodes.codes_release(message)
    cube = tmgrid.open_weather(path)
    difference = tmgrid.integrate(cube, xr.DataArray(own["orog"], [cube.lat, cube.lon])).pwv[0].values - own["pwat"]
    assert abs(difference.mean()) < 0.2 and difference.std() < 0.5
