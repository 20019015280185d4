"""ECMWF's model levels, against refractivity integrated in geometric height by separate code."""

import eccodes
import numpy as np
import pytest
import xarray as xr

import tmgrid
from tests.products import build, stored
from tests.standins.era5 import LEVELS
from tests.synthetic import LAT, LON, hours, write_recipe
from tmgrid.core.variables import QUANTITIES
from tmgrid.sources.weather.model_levels import ifs_half_levels

RD, RV = 287.058, 461.52
TIMES = hours("2020-01-01", 2)
NUMBERS = np.arange(1, 138)


def full_levels(half_levels, sp, zs, t, q):
    """Pressure (Pa) and geopotential from the top down, as the IFS documentation derives them (part III, 2.21-2.23)."""
    half = half_levels[0] + half_levels[1] * sp
    log_ratio = np.log(half[2:] / half[1:-1])
    alpha = np.append(np.log(2), 1 - half[1:-1] / np.diff(half)[1:] * log_ratio)
    scale = RD * t * (1 + (RV / RD - 1) * q)
    below = zs + np.append(np.cumsum((scale[1:] * log_ratio)[::-1])[::-1], 0)
    return (half[1:] + half[:-1]) / 2, below + alpha * scale


def reference(lat, height, p, z, t, q):
    sine = np.sin(np.radians(lat)) ** 2
    gravity = 9.7803253359 * (1 + 0.00193185265241 * sine) / np.sqrt(1 - 0.00669437999013 * sine)
    radius = 6378137 / (1.006803 - 0.006706 * sine)
    heights = (radius * z / (gravity * radius - z))[::-1]
    h = np.linspace(height, heights[-1], 20_000)
    log_p, t, q = (np.interp(h, heights, each[::-1]) for each in (np.log(p / 100), t, q))
    p = np.exp(log_p)
    e = q * p / (RD / RV + (1 - RD / RV) * q)
    a, b = np.trapezoid(e / t, h), np.trapezoid(e / t**2, h)
    zhd = 77.6e-6 * (np.trapezoid((p - (1 - RD / RV) * e) / t, h) + RD * p[-1] / 9.55)
    zwd = 1e-6 * ((70.4 - 77.6 * RD / RV) * a + 373900 * b)
    return {"tm": a / b, "zhd": zhd, "zwd": zwd, "pwv": 100 * a / RV, "ps": p[0], "ts": t[0]}


def errors(cube, source, half_levels, above_ground, every=1):
    """The worst of each quantity. `source` has t and q (level, lat, lon) from the top, with lnsp and z (lat, lon)."""
    source = source.isel(lat=slice(None, None, every), lon=slice(None, None, every))
    height = (source.z / 9.8 + above_ground).reset_coords(drop=True)
    result, worst = tmgrid.integrate(cube.isel(time=[0]), height).isel(time=0).load(), {}
    for row, column in np.ndindex(height.shape):
        at, ours = source.isel(lat=row, lon=column), result.isel(lat=row, lon=column)
        t, q = at.t.values.astype(float), at.q.values.astype(float)
        p, z = full_levels(half_levels, np.exp(float(at.lnsp)), float(at.z), t, q)
        for name, value in reference(float(at.lat), float(ours.height), p, z, t, q).items():
            worst[name] = np.maximum(worst.get(name, 0), abs(float(ours[name]) - value))
    return worst


def assert_within_tolerances(worst):
    assert all(error < QUANTITIES[name].tolerance for name, error in worst.items()), worst


def simulated():
    """As the CDS sends it, with the surface in level 1. The ground rises to 3 km in the west."""
    a, b = ifs_half_levels()
    ground = 9.8 * 750 * (107 - LON) + 0 * LAT[:, None] + 90 * (LAT[:, None] - 29)
    sp = 101300 * (1 - ground / 9.8 / 44300) ** 5.26 + 100 * np.arange(2)[:, None, None]
    p = ((a[1:] + a[:-1])[:, None, None] + (b[1:] + b[:-1])[:, None, None] * sp[:, None]) / 2e5
    first = np.where(NUMBERS == 1, 1, np.nan)[:, None, None]
    fields = {"t": np.maximum(298 * p**0.17, 210), "q": 0.012 * p**3.5 + 3e-6}
    fields |= {"lnsp": first * np.log(sp)[:, None], "z": first * ground + 0 * p}
    dims = "valid_time", "model_level", "latitude", "longitude"
    variables = {name: (dims, values.astype("f4")) for name, values in fields.items()}
    return xr.Dataset(variables, dict(zip(dims, (TIMES, NUMBERS, LAT, LON))))


def columns_of(dataset):
    dataset = dataset.rename(latitude="lat", longitude="lon")
    time, level = dataset.t.dims[:2]
    first = dataset.isel({time: 0})
    return first[["t", "q"]].merge(first[["lnsp", "z"]].isel({level: 0}, drop=True), compat="override")


def write_model_levels(dataset, path, edition=2):
    message = eccodes.codes_grib_new_from_samples(f"regular_ll_pl_grib{edition}")
    keys = {"Ni": len(LON), "Nj": len(LAT), "iDirectionIncrementInDegrees": 0.5, "jDirectionIncrementInDegrees": 0.5}
    for end, index in ("First", 0), ("Last", -1):
        keys |= {f"latitudeOf{end}GridPointInDegrees": LAT[index], f"longitudeOf{end}GridPointInDegrees": LON[index]}
    eccodes.codes_set_key_vals(message, keys | {"typeOfLevel": "hybrid", "dataDate": 20200101, "dataTime": 0})
    eccodes.codes_set(message, "PVPresent", 1)
    eccodes.codes_set_array(message, "pv", ifs_half_levels().ravel())
    with path.open("wb") as file:
        for name, variable in dataset.items():
            for level in variable[0].dropna("model_level"):
                keys = {"shortName": name, "typeOfLevel": "hybrid", "level": int(level.model_level), "bitsPerValue": 16}
                eccodes.codes_set_key_vals(message, keys)
                eccodes.codes_set_values(message, level.values.ravel().astype(float))
                eccodes.codes_write(message, file)


def two_files(dataset, folder):
    dataset[["t", "q"]].sel(model_level=slice(30, None)).to_netcdf(folder / "levels.nc")
    dataset[["lnsp", "z"]].isel(model_level=0).to_netcdf(folder / "surface.nc")


LAYOUTS = {
    "one file": lambda dataset, folder: dataset.to_netcdf(folder / "a.nc"),
    "two files": two_files,
    "grib": lambda dataset, folder: write_model_levels(dataset, folder / "a.grib"),
}


def test_simulated_columns_meet_the_tolerances():
    dataset = simulated()
    assert_within_tolerances(errors(dataset.rename(valid_time="time"), columns_of(dataset), ifs_half_levels(), 50, 3))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_build_alike_and_their_cube_can_be_saved(tmp_path, layout):
    recipe, dataset = write_recipe(tmp_path), simulated()
    LAYOUTS[layout](dataset, tmp_path / "era5")
    assert build(recipe) == 0
    product, cube = stored(tmp_path), tmgrid.open_weather(tmp_path / "era5")
    assert cube.p.dtype == np.float32 and cube.p.chunks == cube.t.chunks and round(float(cube.level[0]), 2) == 1012.05
    cube.to_netcdf(tmp_path / "saved.nc")
    expected = tmgrid.integrate(dataset, product.height).ztd.sel(time=product.time)
    np.testing.assert_allclose(product.ztd, expected, atol=1e-4)
    again = tmgrid.integrate(tmgrid.open_weather(tmp_path / "saved.nc"), product.height)
    np.testing.assert_allclose(again.ztd, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("cause", "spoil"),
    [
        ("surface pressure", lambda dataset: dataset.drop_vars("lnsp")),
        ("surface geopotential", lambda dataset: dataset.drop_vars("z")),
        ("left out", lambda dataset: dataset.isel(model_level=slice(None, None, 2))),
    ],
)
def test_incomplete_model_levels_are_refused(tmp_path, caplog, cause, spoil):
    recipe = write_recipe(tmp_path)
    spoil(simulated()).to_netcdf(tmp_path / "era5/a.nc")
    assert build(recipe) == 1 and cause in caplog.text and "a.nc" in caplog.text


def real_grib(path):
    fields = {}
    with path.open("rb") as file:
        while message := eccodes.codes_grib_new_from_file(file):
            shape = [eccodes.codes_get(message, key) for key in ("Nj", "Ni")]
            lat, lon, values, half_levels = (
                eccodes.codes_get_array(message, key) for key in ("latitudes", "longitudes", "values", "pv")
            )
            fields.setdefault(eccodes.codes_get(message, "shortName"), {})[eccodes.codes_get(message, "level")] = values
            eccodes.codes_release(message)
    variables = {name: (("lat", "lon"), fields[name][1].reshape(shape)) for name in ("lnsp", "z")}
    for name in "tq":
        variables[name] = ("level", "lat", "lon"), np.reshape([fields[name][n] for n in NUMBERS], (-1, *shape))
    return xr.Dataset(variables, {"lat": lat[:: shape[1]], "lon": lon[: shape[1]]}), half_levels.reshape(2, -1)


def real_files(real_data):
    grib, netcdf = real_data / "model-levels/ifs-forecast.grib", real_data / "era5/unsupported/model-levels.nc"
    source, half_levels = real_grib(grib)
    return [(grib, source, half_levels), (netcdf, columns_of(xr.load_dataset(netcdf)), half_levels)]


@pytest.mark.parametrize("above_ground", [30, 2000])
def test_real_files_meet_the_tolerances(real_data, above_ground):
    for (path, source, half_levels), every in zip(real_files(real_data), (5, 3)):
        assert_within_tolerances(errors(tmgrid.open_weather(path), source, half_levels, above_ground, every))


def on_37_levels(cube):
    """Interpolated in ln p, and NaN under the ground."""
    log_p, wanted = -np.log(cube.p), -np.log(LEVELS)
    dims = {"input_core_dims": [["level"]] * 2, "output_core_dims": [["pressure"]], "vectorize": True}
    fields = {
        name: xr.apply_ufunc(lambda x, y: np.interp(wanted, x, y, left=np.nan), log_p, cube[name], **dims)
        for name in "tqz"
    }
    return xr.Dataset(fields).assign_coords(pressure=("pressure", LEVELS, {"units": "hPa"})).drop_attrs()


def test_37_levels_are_close_to_137(real_data):
    for path, *_ in real_files(real_data):
        cube = tmgrid.open_weather(path).load()
        height = cube.zs[0].reset_coords(drop=True) / 9.8 + 30
        apart = tmgrid.integrate(on_37_levels(cube), height) - tmgrid.integrate(cube, height)
        assert 0 < np.sqrt((apart.ztd**2).mean()) < 0.002 and np.sqrt((apart.tm**2).mean()) < 0.2
