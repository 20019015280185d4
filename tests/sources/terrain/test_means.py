"""Cell means of simulated reliefs whose true means are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.reliefs import grid_of, heights, relief, sampled_tif, write_hgt, write_tif
from tmgrid.core.errors import InputError
from tmgrid.sources.terrain import raster


def slope(lat, lon):
    """Lopsided, so that a flipped or swapped axis shows."""
    return 1000 + 900 * (lat - 30) + 200 * (lon - 100)


def at_nodes(surface, grid):
    return surface(grid.lat[:, None], grid.lon) + np.zeros(grid.shape)


@pytest.mark.parametrize("step", [0.5, 0.25, 0.1, 0.05, 0.02, 0.003])
@pytest.mark.parametrize("shift", [0, 0.025], ids=["pixel", "gridline"])
def test_a_slope_at_steps_coarser_and_finer_than_the_relief(tmp_path, step, shift):
    path = sampled_tif(tmp_path / "dem.tif", slope, 100 - shift, 102 + shift, 30 - shift, 32 + shift, 0.05)
    grid = grid_of(100.5, 101.5, 30.5, 31.5, step)
    assert_allclose(heights([path], grid), at_nodes(slope, grid), atol=0.3)


@settings(max_examples=15)
@given(st.sampled_from([0.2, 0.4, 1.0]), st.integers(0, 99), st.integers(1, 39), st.integers(0, 10))
def test_rough_ground_in_overlapping_files_gives_the_plain_mean(tmp_path_factory, step, seed, cut, overlap):
    folder = tmp_path_factory.mktemp("dem")
    values = np.random.default_rng(seed).uniform(0, 3000, (40, 40)).astype(np.float32)
    write_tif(folder / "a.tif", values[:, : cut + 1 + overlap], 20, 2, 0.05)
    write_tif(folder / "b.tif", values[:, cut - 1 :], 20 + 0.05 * (cut - 1), 2, 0.05)
    half = round(step / 0.1)
    lat, lon = (1, 21) if step != 0.4 else (0.8, 20.8)
    row, column = round((2 - lat) / 0.05), round((lon - 20) / 0.05)
    expected = values[row - half : row + half, column - half : column + half].mean()
    assert heights([folder], grid_of(lon, lon, lat, lat, step)).item() == pytest.approx(expected, abs=0.1)


def test_tiles_count_their_shared_edge_once(tmp_path):
    for west in (100, 101):
        write_hgt(tmp_path, 30, west, lambda lat, lon: np.where(np.isclose(lon, 101, atol=1e-5, rtol=0), 7000, 1000))
    assert heights([tmp_path], grid_of(101, 101, 30.5, 30.5, 0.01)).item() == pytest.approx(1500, abs=0.1)


def test_the_finer_file_wins_and_the_coarser_fills_around_it(tmp_path):
    sampled_tif(tmp_path / "a.tif", lambda lat, lon: 100, 99, 103, 29, 33, 0.05)
    sampled_tif(tmp_path / "b.tif", lambda lat, lon: np.where(lat > 31.5, np.nan, 500), 101, 102.5, 30, 32.5, 0.01)
    result = heights([tmp_path], grid_of(100, 102, 31, 32, 1))
    assert_allclose(result, [[100, 300, 500], [100, 100, 100]], atol=0.1)


def test_small_windows_change_nothing(tmp_path, monkeypatch):
    values = np.random.default_rng(0).uniform(0, 3000, (200, 200)).astype(np.float32)
    path = write_tif(tmp_path / "dem.tif", values, 100, 32, 0.01, tiled=True, blockxsize=16, blockysize=16)
    grid = grid_of(100, 102, 30, 32, 0.25)
    whole = heights([path], grid)
    monkeypatch.setattr(raster, "WINDOW", 1000)
    assert_allclose(heights([path], grid), whole, atol=0.01)


def wave(lat, lon):
    return 3000 + 10 * lat + 500 * np.sin(np.radians(lon + 40))


@pytest.mark.parametrize("box", [(-5, 5, 15, 20), (355, 5, 15, 20), (176, -176, 67, 67), (176, 184, 67, 67)])
@pytest.mark.parametrize("lon", [np.linspace(-180, 180, 721), np.arange(0, 360, 0.5), np.arange(-179.75, 180, 0.5)])
def test_boxes_across_both_seams_in_each_convention(tmp_path, box, lon):
    relief(wave, np.arange(10, 72, 0.5), lon).to_netcdf(tmp_path / "dem.nc")
    grid = grid_of(*box, 1)
    assert_allclose(heights([tmp_path / "dem.nc"], grid), at_nodes(wave, grid), atol=0.1)


def test_tiles_on_both_sides_of_the_date_line(tmp_path):
    write_hgt(tmp_path, 66, 179, lambda lat, lon: 200)
    write_hgt(tmp_path, 66, -180, lambda lat, lon: 600)
    assert_allclose(heights([tmp_path], grid_of(179.5, -179.5, 66.5, 66.5, 0.5)), [[200, 400, 600]], atol=0.5)


def test_the_globe_reaches_both_poles_and_weighs_by_area(tmp_path):
    relief(
        lambda lat, lon: 100 * (lat + 90) * (lat < -70), np.arange(-89.75, 90, 0.5), np.arange(0, 360, 0.5)
    ).to_netcdf(tmp_path / "dem.nc")
    result = heights([tmp_path / "dem.nc"], grid_of(-180, 180, -90, 90, 10))
    assert result.shape == (19, 36)
    assert_allclose(result.sel(lat=-90, lon=90), 500 * 2 / 3, atol=1.5)  # the mean radius of a disc
    assert (result.sel(lat=90) == 0).all()


def test_voids_are_left_out(tmp_path):
    path = write_hgt(tmp_path, 30, 100, lambda lat, lon: np.where(np.abs(lon - 100.5) < 0.03, -32768, 2000))
    for step in (0.25, 0.01):
        assert_allclose(heights([path], grid_of(100, 101, 30, 31, step)), 2000, atol=0.01)


@pytest.mark.parametrize("void", [-9999, -32768, 32767, -3.4e38])
def test_undeclared_voids_are_left_out_near_a_coast_too(tmp_path, void):
    path = sampled_tif(tmp_path / "dem.tif", lambda lat, lon: np.where(lon > 118, void, 400), 117, 119, 25, 27, 0.01)
    assert heights([path], grid_of(118, 118, 26, 26, 0.25)).item() == pytest.approx(400)


def test_a_wide_void_on_land_is_refused(tmp_path):
    path = sampled_tif(tmp_path / "dem.tif", lambda lat, lon: np.where(lon > 101, np.nan, 400), 100, 102, 30, 31, 0.01)
    with pytest.raises(InputError, match="1 one-degree tile: N30E101"):
        heights([path], grid_of(100, 102, 30, 31, 0.25))


@pytest.mark.parametrize("step", [1, 0.25, 0.01])
def test_edge_cells_may_reach_past_the_tiles(tmp_path, step):
    path = write_hgt(tmp_path, 27, 86, lambda lat, lon: 3000)
    assert_allclose(heights([path], grid_of(86, 87, 27, 28, step)), 3000, atol=0.01)


@pytest.mark.parametrize(
    ("box", "tiles"),
    [
        ((85, 87, 27, 29, 1), "N27E085, N28E085, N28E086"),
        ((86, 87.05, 27, 28, 0.01), "N27E087"),
        ((-70.5, -70.5, -15.5, -15.5, 0.25), "S16W071"),
        ((-5.9, -5.5, -16.1, -15.8, 0.1), "S16W006"),  # Saint Helena
    ],
)
def test_absent_land_is_refused_by_tile(tmp_path, box, tiles):
    path = write_hgt(tmp_path, 27, 86, lambda lat, lon: 3000)
    with pytest.raises(InputError, match=rf": {tiles}\. "):
        heights([path], grid_of(*box))


def test_one_absent_tile_in_a_large_cell_is_refused(tmp_path):
    for south, west in [(30, 100), (30, 101), (31, 100)]:
        sampled_tif(tmp_path / f"{south}-{west}.tif", slope, west, west + 1, south, south + 1, 0.01)
    with pytest.raises(InputError, match="N31E101"):
        heights([tmp_path], grid_of(100, 102, 30, 32, 10))


def test_fill_takes_absent_land_from_the_bundled_terrain(tmp_path):
    path, grid = write_hgt(tmp_path, 27, 86, lambda lat, lon: 7777), grid_of(84, 86.5, 27.5, 27.5, 0.5)
    result = heights([path], grid, fill=True)
    assert_allclose(result[0, :4], heights([], grid)[0, :4], atol=0.1)
    assert result[0, -1] == pytest.approx(7777)
