import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.integrate import trapezoid

import tmgrid
from tests.synthetic import hours, weather
from tmgrid.core.variables import COLUMN
from tmgrid.physics.column import integrate_profiles
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.physics.rounding import round_in_place

TOLERANCES = {"tm": 0.2, "zwd": 3e-4, "zhd": 6e-4, "pwv": 0.05, "ps": 0.1, "ts": 0.05}
ERA5_LEVELS = np.array(
    [*range(1000, 749, -25), *range(700, 249, -50), *range(225, 99, -25), 70, 50, 30, 20, 10, 7, 5, 3, 2, 1.0]
)
RD, RV, RADIUS = 287.058, 461.52, 6.356e6


def analytic(lat, surface_t, lapse, surface_q, scale_height):
    """A hydrostatic atmosphere with exponential humidity, every 2 m of geometric height."""
    h = np.arange(-1000, 90000, 2.0)
    t = surface_t - lapse * np.minimum(h, 12000)
    q = surface_q * np.exp(-np.maximum(h, 0) / scale_height)
    gravity = 9.780327 * (1 + 0.0053024 * np.sin(np.radians(lat)) ** 2) * (RADIUS / (RADIUS + h)) ** 2

    def from_sea_level(slope):
        total = np.concatenate([[0], np.cumsum(slope[1:] + slope[:-1])])
        return total - total[h == 0]

    p = 1000 * np.exp(-from_sea_level(gravity / (RD * t * (1 + (RV / RD - 1) * q))))
    return h, p, t, q, from_sea_level(gravity)


def refractivity_integrals(profile, height, constants):
    h, p, t, q, _ = (part[profile[0] >= height] for part in profile)
    e = q * p / (RD / RV + (1 - RD / RV) * q)
    k1, k2, k3 = constants
    first, second = trapezoid(e / t, h), trapezoid(e / t**2, h)
    zhd = 1e-6 * trapezoid(k1 * ((p - e) + e * RD / RV) / t, h)
    zwd = 1e-6 * ((k2 - k1 * RD / RV) * first + k3 * second)
    return {"tm": first / second, "zhd": zhd, "zwd": zwd, "pwv": 100 * first / RV, "ps": p[0], "ts": t[0]}


def on_levels(profile, lat):
    _, p, t, q, z = profile
    values = {
        name: ("level", np.interp(-np.log(ERA5_LEVELS), -np.log(p), v)) for name, v in {"t": t, "q": q, "z": z}.items()
    }
    return xr.Dataset(values, {"level": ERA5_LEVELS}).expand_dims(time=hours("2020", 1), lat=[lat], lon=[0.0])


@pytest.mark.parametrize("constants", REFRACTIVITY)
@pytest.mark.parametrize(
    ("lat", "shape", "height"),
    [
        (45, (288, 0.0065, 0.008, 2600), 0),
        (45, (288, 0.0065, 0.008, 2600), -400),
        (30, (295, 0.0065, 0.008, 2600), 1234),
        (60, (260, 0.0, 0.001, 2000), 3000),
        (30, (295, 0.006, 0.006, 3000), 5000),
    ],
)
def test_analytic_atmospheres(lat, shape, height, constants):
    profile = analytic(lat, *shape)
    ours = tmgrid.integrate(on_levels(profile, lat), height, constants=constants)
    for name, expected in refractivity_integrals(profile, height, REFRACTIVITY[constants]).items():
        assert ours[name].item() == pytest.approx(expected, abs=TOLERANCES[name]), name


def test_a_profile_gives_what_a_grid_column_gives():
    column = on_levels(analytic(45, 288, 0.0065, 0.008, 2600), 45)
    arrays = {"temperature": column.t.values.ravel(), "humidity": column.q.values.ravel()}
    place = {"lat": np.array([45.0]), "height": np.array([0.0]), "constants": REFRACTIVITY["bevis1994"]}
    profile = integrate_profiles(starts=np.array([0, 37]), pressure=ERA5_LEVELS, **arrays, **place)[0]
    grid = tmgrid.integrate(column, 0)
    np.testing.assert_allclose(profile.tolist(), [grid[name].item() for name in COLUMN], rtol=1e-5)


def test_reference_columns(real_data):
    reference = pd.read_csv(real_data / "reference/columns.csv", parse_dates=["time"])
    assert len(reference) == 200
    for file, rows in reference.groupby("file"):
        rows = rows.to_xarray().set_coords(["lat", "lon"])
        ours = tmgrid.integrate(tmgrid.open_weather(real_data / file), rows.height).sel(time=rows.time).load()
        for name, tolerance in (TOLERANCES | {"ztd": 9e-4}).items():
            np.testing.assert_allclose(ours[name], rows[name], rtol=0, atol=tolerance, err_msg=f"{file} {name}")
        np.testing.assert_allclose(ours.es, rows.es, rtol=1e-3)


@pytest.mark.parametrize("bad", [np.nan, 9.999e20, -9999])
@pytest.mark.parametrize(("name", "level"), [("t", 850), ("t", 50), ("q", 850), ("q", 300), ("z", 850), ("z", 700)])
def test_a_gap_in_a_needed_level_gives_nan(name, level, bad):
    cube = weather(hours("2020", 1))
    cube[name].loc[{"pressure_level": level, "latitude": 30, "longitude": 105}] = bad
    result = tmgrid.integrate(cube, 2000).drop_vars("height").to_array()
    assert result.sel(lat=30, lon=105).isnull().all()
    assert result.isnull().sum() == result.sizes["variable"]


def test_levels_under_the_ground_do_not_count():
    cube = weather(hours("2020", 1))
    masked = cube.where(cube.pressure_level < 900)
    xr.testing.assert_equal(tmgrid.integrate(masked, 2000), tmgrid.integrate(cube, 2000))


def test_negative_humidity_counts_as_zero():
    cube = weather(hours("2020", 1))
    elsewhere = (cube.pressure_level != 500) | (cube.latitude != 30) | (cube.longitude != 105)
    results = [tmgrid.integrate(cube.assign(q=cube.q.where(elsewhere, q)), 0) for q in (0, -1e-3)]
    xr.testing.assert_equal(*results)


def test_heights_far_outside_the_levels_give_nan():
    heights = xr.DataArray([-4000.0, 0, 40000], {"lat": 30, "lon": 105}, "station")
    assert tmgrid.integrate(weather(hours("2020", 1)), heights).tm[0].isnull().values.tolist() == [True, False, True]


def test_rounding_stays_within_a_tenth_of_each_tolerance():
    typical = {"tm": 280, "zhd": 2.3, "zwd": 0.2, "ztd": 2.5, "pwv": 40, "ts": 290, "es": 20, "ps": 1000}
    for name, size in typical.items():
        exact = (size * np.random.default_rng(0).uniform(0.01, 1.1, 10000)).astype("f4")
        rounded = exact.copy()
        round_in_place(rounded, COLUMN[name].quantum)
        limit = exact * 1e-3 if name == "es" else TOLERANCES["zwd" if name == "ztd" else name] / 10
        assert (np.abs(rounded - exact) <= limit).all() and (rounded != exact).any()
