"""Weather that cannot be real is refused, step by step, and extreme weather is not."""

import os

import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr

import tmgrid
from tests.fuzzing_weather import FORMATS, as_downloaded, campaign
from tests.gribs import GFS, write_grib
from tests.products import build, stored
from tests.standins.era5 import LEVELS, Clock
from tests.synthetic import LAT, LON, hours, weather, write_recipe
from tmgrid.physics.humidity import saturation_over_water, specific_humidity
from tmgrid.sources.weather.checks import check_columns

TIMES = hours("2020-01-01", 4)
DAMAGED_FILES = int(os.environ.get("TMGRID_DAMAGED_WEATHER", 21))


def bare(times=TIMES, **options):
    return weather(times, **options).drop_vars(["expver", "number"]).drop_encoding()


@pytest.fixture(scope="module")
def asia():
    """The demo's real step, on a finer grid and at two times."""
    demo = tmgrid.open_weather().isel(time=0, drop=True)[["t", "q", "z"]].load()
    fine = demo.interp(lat=np.arange(10, 22.0, 0.5), lon=np.arange(105, 121.0, 0.5)).astype("f4")
    return as_downloaded(fine.expand_dims(time=TIMES[:2]))


def assert_none_wrong(outcomes):
    """Two levels that have changed places can make a column that could be real."""
    assert [each for each in outcomes if each[2] > 0.001 and each[1] != "two levels swapped"] == []


def test_a_campaign_of_damaged_files(tmp_path, asia):
    assert_none_wrong(campaign([asia.isel(valid_time=[0])], DAMAGED_FILES, tmp_path))


def test_a_campaign_of_damaged_real_files(tmp_path, real_data):
    cubes = (tmgrid.open_weather(real_data / "era5" / name) for name in ("hainan/hisy.nc", "ERA-5*", "*.grb"))
    sources = [as_downloaded(cube.isel(time=slice(4))) for cube in cubes]
    assert_none_wrong(campaign(sources, DAMAGED_FILES, tmp_path))


@pytest.mark.parametrize("name", "tqz")
@pytest.mark.parametrize("nodes", [slice(100, 140), slice(0, 300), slice(700, None), slice(None)], ids=str)
@pytest.mark.parametrize("longitude_first", [False, True])
def test_a_block_at_a_levels_least_value_costs_only_its_step(tmp_path, asia, name, nodes, longitude_first):
    """That is what zeros in a GRIB message unpack to."""
    cube = asia.copy(deep=True).sortby("latitude")
    level = cube[name].values[1, 1].T if longitude_first else cube[name].values[1, 1]
    level.flat[nodes] = level.min() - {"t": 3, "q": 1e-3, "z": 30}[name]
    with pytest.raises(tmgrid.TmgridError, match="at 2020-01-01T01:00, ") as raised:
        tmgrid.integrate(cube, 200)
    assert raised.value.times == TIMES[1]
    assert nodes == slice(None) or "at 975 hPa has a block" in str(raised.value)


def test_a_preallocated_download_keeps_its_sound_steps_and_is_finished_later(tmp_path, caplog):
    recipe, path, cube = write_recipe(tmp_path), tmp_path / "era5/a.nc", bare(hours("2020-01-01", 10))
    cube.encoding["unlimited_dims"] = {"valid_time"}
    FORMATS["netcdf3 int16"](cube, path)
    whole = path.read_bytes()
    with netCDF4.Dataset(path, "a") as file:
        file.set_auto_maskandscale(False)
        file["q"][6:] = 0
    assert build(recipe) != 0 and "a.nc: at 2020-01-01T06:00 and 3 more steps" in caplog.text
    assert stored(tmp_path).status.values.tolist() == [2] * 6
    path.write_bytes(whole)
    assert build(recipe) == 0 and stored(tmp_path).status.values.tolist() == [2] * 10


def test_zeros_in_a_compressed_zarr_chunk(tmp_path, asia):
    FORMATS["zarr2"](asia, tmp_path / "a.zarr")
    content = (chunk := tmp_path / "a.zarr/q/1.0.0.0").read_bytes()
    chunk.write_bytes(content[:2048] + bytes(512) + content[2560:])
    with pytest.raises(tmgrid.TmgridError, match="a.zarr: .* block of zeros"):
        tmgrid.open_weather(tmp_path / "a.zarr").load()


def test_zeros_in_the_heap_of_a_netcdf_4_file(tmp_path):
    bare().to_netcdf(path := tmp_path / "a.nc")
    content = path.read_bytes()
    start = content.index(b"GCOL") + 64
    path.write_bytes(content[:start] + bytes(512) + content[start + 512 :])
    with pytest.raises(tmgrid.TmgridError, match="truncated or damaged"):
        tmgrid.open_weather(path)


def test_zeros_among_the_codes_of_a_grib_message(tmp_path, asia):
    FORMATS["grib2 complex"](asia.isel(valid_time=[0]), path := tmp_path / "a.grib")
    content = path.read_bytes()
    path.write_bytes(content[:-516] + bytes(512) + content[-4:])
    with pytest.raises(tmgrid.TmgridError, match="a.grib: a message has a block of zeros"):
        tmgrid.open_weather(path).load()


def test_a_grib_message_lost_in_zeros(tmp_path):
    write_grib(bare(TIMES[:1]), path := tmp_path / "a.grib")
    messages = [b"GRIB" + each for each in path.read_bytes().split(b"GRIB")[1:]]
    messages[25] = bytes(len(messages[25]))
    path.write_bytes(b"".join(messages))
    with pytest.raises(tmgrid.TmgridError, match="truncated or damaged"):
        tmgrid.open_weather(path)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("q", lambda values: values / 1000, "drier than any desert"),
        ("q", lambda values: values * 1000, "above saturation"),
        ("q", lambda values: values[:, ::-1], "humidity"),
        ("t", lambda values: values[:, ::-1], "order"),
        ("t", lambda values: values - 273.15, "that of no air"),
        ("z", lambda values: values[:, ::-1], "heights do not fit"),
    ],
)
def test_impossible_columns(name, spoil, cause):
    cube = bare()
    cube[name].values[2:3] = spoil(cube[name].values[2:3].copy())
    with pytest.raises(tmgrid.TmgridError, match=f"at 2020-01-01T02:00, .*{cause}"):
        tmgrid.integrate(cube, 500)


EXTREMES = {  # the height of 1000 hPa in m, and at some pressures the temperature and the relative humidity
    "polar night": (200, {1000: (222, 0.5), 925: (246, 0.4), 700: (236, 0.2), 300: (203, 0.3), 100: (190, 0.01)}),
    "ice plateau": (-150, {1000: (225, 0.02), 650: (192, 0.4), 600: (228, 0.2), 300: (200, 0.3), 100: (182, 0.1)}),
    "desert": (30, {1000: (327, 0.02), 975: (320, 0.02), 550: (271, 0.05), 300: (243, 0.01), 100: (195, 0.02)}),
    "typhoon": (-1100, {1000: (303, 1.0), 700: (300, 0.9), 500: (286, 1.0), 300: (262, 1.0), 100: (190, 0.6)}),
}


@pytest.mark.parametrize("kind", EXTREMES)
def test_extreme_weather_passes(kind):
    """Packed as coarsely as GFS. The desert and the typhoon lie amid ordinary air."""
    start, profile = EXTREMES[kind]
    levels = LEVELS[LEVELS >= 100][::-1]
    t, rh = (np.interp(-levels, [-p for p in profile], values) for values in zip(*profile.values()))
    q = specific_humidity(rh * saturation_over_water(t), levels)
    virtual = t * (1 + 0.608 * q)
    z = 9.81 * start + np.cumsum([0, *(287.058 * (virtual[1:] + virtual[:-1]) / 2 * -np.diff(np.log(levels)))])
    cube = bare(TIMES[:1], levels=levels)
    share = np.minimum(1.6 * np.exp(-((LAT[:, None] - 30.5) ** 2 + (LON - 105) ** 2) / 2), 1)
    share = np.ones_like(share) if kind in ("polar night", "ice plateau") else share - 0.001 * (LON - 103)
    for name, column, quantum in ("t", t, 0.1), ("q", q, 1e-7), ("z", z, 1):
        mixed = share * column[:, None, None] + (1 - share) * cube[name].values[0]
        cube[name].values[0] = np.round(mixed / quantum) * quantum
    assert tmgrid.integrate(cube, 3500 if kind == "ice plateau" else 0).ztd.notnull().all()


def test_levels_masked_under_the_ground_pass():
    cube = bare()
    masked = cube.where((cube.pressure_level < 900) | (cube.longitude > 105))
    xr.testing.assert_allclose(tmgrid.integrate(masked, 2000).ztd, tmgrid.integrate(cube, 2000).ztd)


def test_lost_levels_are_not_taken_for_ground():
    """In the Sichuan basin, no ground reaches 850 hPa. On its western rim, some does."""
    cube = bare()
    is_low = (cube.pressure_level >= 850) & (cube.latitude == 30.5) & (cube.valid_time == TIMES[1])
    assert tmgrid.integrate(cube.where(~is_low | (cube.longitude != 103)), 1000).ztd.notnull().all()
    with pytest.raises(tmgrid.TmgridError, match="at 2020-01-01T01:00, there are no values up to 850 hPa"):
        tmgrid.integrate(cube.where(~is_low | (cube.longitude != 105.5)), 500)


def with_bounds(cube):
    bounds = np.stack([cube.valid_time, cube.valid_time + np.timedelta64(1, "D")], axis=1)
    cube.valid_time.attrs["bounds"], cube.valid_time.encoding["units"] = "time_bnds", "hours since 2020-01-01"
    return cube.assign(time_bnds=(("valid_time", "bnds"), bounds))


MEANS = {
    "cell_methods": lambda cube: cube.assign(q=cube.q.assign_attrs(cell_methods="area: time: mean")),
    "step type": lambda cube: cube.assign(t=cube.t.assign_attrs(GRIB_stepType="avgua")),
    "daymean": lambda cube: cube.assign_attrs(history="cdo daymean in.nc out.nc"),
    "time_bnds": with_bounds,
    "months": lambda cube: cube.rename(valid_time="date").assign_coords(date=[20200101, 20200201, 20200301]),
    "each month": lambda cube: cube.assign_attrs(history="grib_to_netcdf-2.25"),
}


@pytest.mark.parametrize("sign", MEANS)
def test_means_are_refused(tmp_path, sign):
    MEANS[sign](bare(hours("2020-01-01", 3, "MS"))).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(tmgrid.TmgridError, match=f"a.nc: .* monthly means.*{sign}"):
        tmgrid.open_weather(tmp_path / "a.nc")


def test_instants_that_mention_a_mean_over_their_area_pass():
    cube = bare()
    assert tmgrid.integrate(cube.assign(q=cube.q.assign_attrs(cell_methods="area: mean time: point")), 0).tm.all()


@pytest.mark.parametrize("keys", [{"marsStream": "moda"}, {"timeRangeIndicator": 123}])
def test_means_in_grib_are_refused(tmp_path, keys):
    write_grib(bare(TIMES[:1]), tmp_path / "a.grib", keys={"marsClass": "ea"} | keys)
    with pytest.raises(tmgrid.TmgridError, match="monthly means"):
        tmgrid.open_weather(tmp_path / "a.grib")


def test_only_a_forecast_that_has_been_run_may_lie_in_the_future(tmp_path, monkeypatch, caplog):
    recipe, clock = write_recipe(tmp_path), Clock(monkeypatch, "2020-01-01T01:00")
    bare(hours("2020-01-01", 2, "6h")).to_netcdf(tmp_path / "era5/a.nc")
    write_grib(bare(hours("2020-01-01T12", 1)), tmp_path / "era5/run", 2, keys=GFS, start=TIMES[0])
    write_grib(bare(hours("2102-01-01T12", 1)), tmp_path / "era5/typo", 2, keys=GFS, start="2102-01-01")
    assert build(recipe) == 1
    assert "a.nc: holds 2020-01-01T06:00, in the future" in caplog.text and "typo: holds 2102" in caplog.text
    assert stored(tmp_path).status.values.tolist() == [2, -1]
    (tmp_path / "era5/typo").unlink()
    clock.advance(1)
    assert build(recipe) == 0 and stored(tmp_path).status.values.tolist() == [2, 2, -1]


def test_a_recipe_may_accept_wide_gaps_and_their_error_is_recorded(tmp_path, caplog):
    recipe = write_recipe(tmp_path)
    bare(levels=np.array([1000, 850, 700, 500, 300, 200, 100.0])).to_netcdf(tmp_path / "era5/a.nc")
    assert build(recipe) == 1 and "weather.max_level_gap" in caplog.text
    assert build(write_recipe(tmp_path, weather={"source": "files", "paths": ["era5"], "max_level_gap": 200})) == 0
    np.testing.assert_allclose(stored(tmp_path).level_error, 0.011, atol=0.001)
    assert tmgrid.open_weather().level_error == 0


def test_a_recipe_names_unknown_variables(tmp_path, caplog):
    recipe = write_recipe(tmp_path)
    bare().rename(t="TT", q="SH", z="GEO").to_netcdf(tmp_path / "era5/a.nc")
    assert build(recipe) == 1 and "TT, SH, GEO" in caplog.text and "weather.variables" in caplog.text
    named = {"source": "files", "paths": ["era5"], "variables": {"t": "TT", "q": "SH", "z": "GEO"}}
    assert build(write_recipe(tmp_path, weather=named)) == 0
    product = stored(tmp_path)
    np.testing.assert_allclose(product.ztd, tmgrid.integrate(bare(), product.height).ztd, atol=5e-5)


@pytest.mark.parametrize(
    ("name", "units", "factor", "offset"),
    [
        ("q", "dimensionless", 1, 0),
        ("q", "gram / kilogram", 1000, 0),
        ("q", "g kg**-1", 1000, 0),
        ("z", "meter ** 2 / second ** 2", 1, 0),
        ("z", "J kg-1", 1, 0),
        ("z", "dam", 1 / 98.0665, 0),
        ("t", "degree_Celsius", 1, -273.15),
        ("t", "degF", 1.8, -459.67),
    ],
)
def test_units(name, units, factor, offset):
    cube = bare()
    other = cube.assign({name: (cube[name] * factor + offset).assign_attrs(units=units)})
    xr.testing.assert_allclose(tmgrid.integrate(other, 500).ztd, tmgrid.integrate(cube, 500).ztd, rtol=1e-5)


@pytest.mark.parametrize("sizes", [(2**31, 5, 5, 5), (1, 5, 2**31, 5), (1, 2**31, 5, 5), (1, 5, 40_000, 40_000)])
@pytest.mark.parametrize("suffix", ["nc", "zarr"])
def test_a_small_file_that_declares_a_huge_axis(tmp_path, sizes, suffix):
    path, axes = tmp_path / f"a.{suffix}", dict(zip(("time", "level", "lat", "lon"), sizes))
    variables = {name: (name,) for name in axes} | {"t": tuple(axes)}
    if suffix == "nc":
        with netCDF4.Dataset(path, "w") as file:
            for name, size in axes.items():
                file.createDimension(name, size)
            for name, dimensions in variables.items():
                file.createVariable(name, "f8", dimensions, zlib=True)
    else:
        for name, dimensions in variables.items():
            shape = [axes[each] for each in dimensions]
            zarr.open_group(path).create_array(name, shape=shape, dtype="f8", dimension_names=dimensions)
    with pytest.raises(tmgrid.TmgridError, match="declares"):
        tmgrid.open_weather(path)


@pytest.mark.parametrize("pattern", ["other-weather/*.grib2", "era5/ERA-5*", "era5/china-12-levels"])
@pytest.mark.parametrize("side", [3, 5, 24])
def test_no_small_box_of_a_real_file_is_refused(real_data, pattern, side):
    """Coarse packing makes small boxes flat. Each box is checked as a step of its own."""
    cube = tmgrid.open_weather(real_data / pattern)[["t", "q", "z"]].isel(time=0, drop=True).load()
    boxes = cube.coarsen(lat=side, lon=side, boundary="trim").construct(lat=("down", "y"), lon=("across", "x"))
    boxes = boxes.stack(box=("down", "across")).transpose("box", "level", "y", "x")
    count = boxes.sizes["box"]
    labels = xr.Dataset(
        coords={"level": cube.level, "time": hours("2020", count), "input": ("time", [pattern] * count)}
    )
    assert check_columns(labels, slice(None), {name: boxes[name].values for name in "tqz"}) is None
