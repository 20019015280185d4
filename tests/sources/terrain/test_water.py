"""The sea, lakes and land below sea level."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.reliefs import grid_of, heights, sampled_tif, write_hgt
from tmgrid.sources.terrain import bundled

WATERS = {
    "Pacific": (10, -150, 0),
    "Black Sea": (43, 34, 0),
    "Caspian": (38.5, 51, -28),
    "Baikal": (53.25, 108, 455),
    "Superior": (47.5, -86.5, 183),
    "Michigan": (44, -87, 176),
    "Ontario": (43.5, -77, 75),
}


def node(paths, lat, lon, step=0.05):
    return heights(paths, grid_of(lon, lon, lat, lat, step)).item()


def flat(folder, lat, lon, value):
    return [sampled_tif(folder / "dem.tif", lambda *_: value, lon - 0.5, lon + 0.5, lat - 0.5, lat + 0.5, 0.01)]


@pytest.mark.parametrize(("lat", "lon", "level"), WATERS.values(), ids=WATERS)
def test_water_has_the_height_of_its_surface(tmp_path, lat, lon, level):
    assert node([], lat, lon) == pytest.approx(level, abs=0.01)
    for bed in (level - 300, np.nan):
        assert node(flat(tmp_path, lat, lon, bed), lat, lon) == pytest.approx(level, abs=0.01)
    elsewhere = write_hgt(tmp_path, 27, 86, lambda *_: 3000)
    assert node([elsewhere], lat, lon) == pytest.approx(level, abs=0.01)


@pytest.mark.parametrize(("lat", "lon", "level"), WATERS.values(), ids=WATERS)
def test_water_in_a_real_relief_with_a_sea_floor(real_data, lat, lon, level):
    assert node([real_data / "terrain/etopo10m_48.nc"], lat, lon) == pytest.approx(level, abs=2)


@pytest.mark.parametrize(
    ("lat", "lon", "given", "expected"),
    [
        pytest.param(42.7, 89.3, -150, -150, id="Turpan"),
        pytest.param(31.5, 35.5, -415, -415, id="Dead Sea"),
        pytest.param(31.5, 35.5, -720, -435, id="Dead Sea's bed"),
        pytest.param(29.6, 27, -90, -90, id="Qattara"),
        pytest.param(43.4, 51.8, -120, -120, id="Karagiye"),
        pytest.param(52.4, 5.5, -4, -4, id="polder"),
        pytest.param(61.1, 6.5, -900, 0, id="Sognefjord"),
        pytest.param(10, -150, 40, 40, id="islet that the mask lacks"),
    ],
)
def test_ground_is_kept_and_beds_are_not(tmp_path, lat, lon, given, expected):
    assert node(flat(tmp_path, lat, lon, given), lat, lon) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("sea", [-3000, 0, np.nan])
def test_the_sea_counts_as_zero_before_the_mean(tmp_path, sea):
    path = sampled_tif(tmp_path / "dem.tif", lambda lat, lon: np.where(lon < -150, 400, sea), -151, -149, 9, 11, 0.01)
    assert node([path], 10, -150, 0.5) == pytest.approx(200, abs=0.01)


def test_an_absent_ocean_tile_is_sea(tmp_path):
    path = write_hgt(tmp_path, 10, -150, lambda *_: 400)
    assert_allclose(heights([path], grid_of(-151, -149.5, 10.5, 10.5, 0.5)), [[0, 0, 200, 400]], atol=0.5)


@pytest.mark.parametrize(("south", "west"), [(8, 114), (47, -87), (-36, -57), (14, 73), (27, -15)])
def test_tiles_that_srtm_lacks_beside_a_coast_are_not_asked_for(tmp_path, south, west):
    elsewhere = write_hgt(tmp_path, 27, 86, lambda *_: 3000)
    result = heights([elsewhere], grid_of(west + 0.1, west + 0.9, south + 0.1, south + 0.9, 0.1))
    assert_allclose(result, 183 if south == 47 else 0, atol=0.01)


def test_a_coarse_relief_has_no_ripples_at_sea(real_data):
    result = heights([real_data / "terrain/era5-orography.nc"], grid_of(-80, -72, -30, -20, 0.25))
    assert (result == 0).all()


def test_the_land_mask():
    lat, lon = np.transpose([(30, 100), (42.7, 89.3), (-90, 0), (-68.6, 106.5), (43, 34), (90, 0), (0, 180), (0, 330)])
    assert bundled.is_land(lat, lon).tolist() == [True] * 4 + [False] * 4
    globe = grid_of(-180, 180, -90, 90, 1)
    fraction = bundled.land_fraction(globe.lat, globe.lon, 1).mean(axis=1)
    assert np.average(fraction, weights=np.cos(np.radians(globe.lat))) == pytest.approx(0.295, abs=0.012)


def test_the_bundled_terrain_at_known_places():
    assert -155 < node([], 42.7, 89.3) < -100
    assert node([], -90, 0) == pytest.approx(2835, abs=30)
    assert node([], 36.9, 100.2) == pytest.approx(3194, abs=1)


@pytest.mark.parametrize(
    ("lat", "lon", "surface"),
    [pytest.param(72.58, -38.46, 3216, id="Summit Station"), pytest.param(77.17, -61.13, 1885, id="Camp Century")],
)
def test_the_bundled_terrain_is_the_surface_of_the_ice(lat, lon, surface):
    assert node([], lat, lon, 0.01) == pytest.approx(surface, abs=150)


@pytest.mark.parametrize("box", [(-55, -30, 65, 80), (30, 160, -70, -66), (-180, 180, -90, -85)])
def test_the_bundled_ice_sheets_agree_with_era5(real_data, box):
    grid = grid_of(*box, 0.25)
    error = heights([], grid) - heights([real_data / "terrain/era5-orography.nc"], grid)
    assert np.sqrt((error**2).mean()) < 160


def test_the_bundled_terrain_lies_where_etopo_does(real_data):
    for box in [(70, 140, 0, 55), (-125, -100, 30, 50), (166, 176, -47, -40)]:
        grid = grid_of(*box, 0.25)
        etopo = heights([real_data / "terrain/etopo10m_48.nc"], grid).values
        error = (heights([], grid).values - etopo)[etopo > 100]
        assert abs(error.mean()) < 15
        assert error.std() < 50
