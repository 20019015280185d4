"""The rates that carry a value to another height, masked ground, poles, few levels, and the 2 m fields."""

import numpy as np
import pytest
import xarray as xr

import tmgrid
from tests.products import build, stored
from tests.synthetic import hours, weather, write_recipe
from tmgrid.core.variables import COLUMN
from tmgrid.integration.integrate import integrate_now
from tmgrid.integration.targets import Targets, level_surface
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.physics.humidity import saturation_over_water
from tmgrid.physics.secant import secant_offsets
from tmgrid.sources.terrain.relief import relief_moments
from tmgrid.sources.weather.dataset_cubes import dataset_cubes

TIME = hours("2020-01-01", 1)
# Each real file with 37 levels, a region within it, and a resolution.
REAL = {
    "era5/*.grb": (120, 140, 30, 40, 0.25),
    "era5/ERA-5_2018*": (-107, -91, 16, 21, 0.25),
    "era5/era5_tl31*": (-180, 180, -80, 80, 5),
    "era5/arizona/*": (-110.25, -110, 31.5, 31.75, 0.25),
    "era5/hainan/*": (109, 110, 18, 19, 0.25),
}


def carrying_errors(cube, nodes, reach):
    """RMS in K and mm of the layers' formulas against the full integration, for offsets spread over +-reach.

    Heights under the sea are left out.
    """
    squares = []
    for rise in np.linspace(-0.9, 0.9, 10) * reach:
        truth = tmgrid.integrate(cube, nodes.height + rise).compute()
        tm = nodes.tm - nodes.tm_lapse * rise / 1000
        ztd = nodes.zhd * np.exp(-rise / nodes.zhd_scale) + nodes.zwd * np.exp(-rise / nodes.zwd_scale)
        occurs = (nodes.height + rise >= 0).values
        squares.append([((tm - truth.tm) ** 2).values[:, occurs], (1e6 * (ztd - truth.ztd) ** 2).values[:, occurs]])
    return np.sqrt(np.concatenate(squares, axis=-1).mean(axis=(1, 2)))


def test_the_layers_carry_stored_values_to_another_height(tmp_path):
    recipe, cube = write_recipe(tmp_path), weather(TIME)
    cube.to_netcdf(tmp_path / "era5/a.nc")
    assert build(recipe) == 0 and "t2m" not in stored(tmp_path)
    assert (carrying_errors(cube, stored(tmp_path), 500) < [0.1, 1]).all()


@pytest.mark.parametrize("pattern", REAL)
def test_the_layers_on_real_weather(tmp_path, real_data, pattern):
    """`pytest -s` prints the manual's table."""
    *box, step = REAL[pattern]
    source, region = (
        {"source": "files", "paths": [str(real_data / pattern)]},
        zip(("west", "east", "south", "north"), box),
    )
    assert build(write_recipe(tmp_path, weather=source, region=dict(region), resolutions=[step])) == 0
    cube, nodes = tmgrid.open_weather(real_data / pattern).load(), stored(tmp_path, f"{step:.2f}".replace(".", "p"))
    errors = {reach: carrying_errors(cube, nodes, reach) for reach in (500, 1000, 1500)}
    print(pattern, {reach: each.round(2).tolist() for reach, each in errors.items()})
    assert (errors[500] < [0.35, 2]).all()


def test_rates_reach_further_where_the_ground_does():
    relief = [relief_moments(np.array([lat]), np.array([87.0]), 1) for lat in (10.0, 28.0)]
    sea, himalaya = map(secant_offsets, np.array([[[0.0]], [[4000]]]), relief)
    assert sea["below"] < 30 and 350 < sea["above"] < 450
    assert himalaya["below"] > himalaya["above"] > 600


def test_levels_masked_under_the_ground_are_passed_over():
    cube = weather(TIME)
    masked = cube.where(cube.pressure_level < 900)
    for height, source in (2000, cube), (1200, cube.isel(pressure_level=slice(2, None))):
        xr.testing.assert_allclose(
            *(tmgrid.integrate(each, height)[list(COLUMN)] for each in (masked, source)), rtol=2e-4
        )
    assert tmgrid.integrate(cube.where(cube.pressure_level != 700), 1000).tm.isnull().all()


def test_a_pole_has_one_value(tmp_path):
    recipe = write_recipe(tmp_path, region={"west": 0, "east": 360, "south": -90, "north": -86}, resolutions=[2])
    weather(TIME, np.linspace(-86, 86, 35), np.arange(0, 360, 4)).to_netcdf(tmp_path / "era5/a.nc")
    assert build(recipe) == 0
    tm = stored(tmp_path, "2p00").tm
    spread = tm.max("lon") - tm.min("lon")
    assert spread.sel(lat=-90) == 0 and spread.sel(lat=-88) < 0.7 * spread.sel(lat=-86)


def integrated(height, **fields):
    """From the simulated cube with further fields, at one node."""
    (cube,) = dataset_cubes(weather(TIME, [30], [105]))
    surface = cube.t.isel(level=0, drop=True)
    cube = cube.assign(
        {name: xr.zeros_like(surface if np.ndim(each) == 0 else cube.t) + each for name, each in fields.items()}
    )
    targets = Targets({"node": level_surface(cube, height)}, REFRACTIVITY["bevis1994"])
    return integrate_now(cube, targets).to_dataset("quantity").squeeze()


def test_few_levels_are_tied_to_the_models_own_water():
    plain = integrated(500)
    tied = integrated(500, sp=plain.ps.item(), tcwv=1.1 * plain.pwv.item())
    np.testing.assert_allclose([tied.pwv / plain.pwv, tied.zwd / plain.zwd], 1.1, rtol=0.005)
    np.testing.assert_allclose([tied.tm, tied.zhd, tied.es], [plain.tm, plain.zhd, plain.es], rtol=1e-6)
    assert integrated(500, sp=plain.ps.item(), tcwv=np.nan).pwv == plain.pwv


def test_the_screen_level_is_carried_from_the_models_ground():
    ground = integrated(500)
    t2m = ground.ts.item()  # so that the pressures and the heights describe the same air
    cooler = saturation_over_water(t2m - 6.5) / saturation_over_water(t2m)
    for place in {"zs": 500 * 9.793}, {"sp": ground.ps.item()}:
        above = integrated(1500, t2m=t2m, e2m=10.0, **place)
        np.testing.assert_allclose([above.t2m, above.e2m], [t2m - 6.5, 10 * cooler], atol=0.07)
