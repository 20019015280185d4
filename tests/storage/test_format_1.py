"""A product that release 0.1.0 (commit 715c28b) wrote, from the simulated weather of `put_weather`."""

import multiprocessing
import os
import random
import shutil
import signal
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import tmgrid
from tests.killing import build_until_killed
from tests.products import assert_same_product, build, put, stamps, stored
from tmgrid.core.errors import DamagedProductError
from tmgrid.storage.store import Store

ARCHIVE = Path(__file__).parents[1] / "released/product-format-1.tar.xz"


def put_weather(folder):
    put(folder, "a.nc", "2020-01-28", 16, "6h")
    put(folder, "b.nc", "2020-02-01", 6, "6h", expver="0005")


@pytest.fixture
def recipe(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    assert stored(tmp_path).attrs["tmgrid_format"] == 1
    return tmp_path / "recipe.yaml"


def test_it_is_read_as_it_is(recipe, tmp_path):
    (tmp_path / "others.csv").write_text("station,lat,lon,height\nCHDU,30.64,104.06,520\nNEW,30,105,400\n")
    before = stamps(tmp_path / "out")
    assert tmgrid.status(recipe)["grids"]["1p00"]["final"] == 16
    xr.testing.assert_equal(tmgrid.open_product(recipe)[list(stored(tmp_path))].load(), stored(tmp_path))
    table = tmgrid.points(recipe, tmp_path / "others.csv")
    assert table["method"].tolist() == ["kept"] * 22 + ["carried"] * 22 and table["ztd"].notna().all()
    assert build(recipe, "--dry-run") == 0 and stamps(tmp_path / "out") == before


def test_a_build_migrates_it_without_the_weather(recipe, tmp_path):
    before = stored(tmp_path)
    put(tmp_path, "later.nc", "2020-02-02T12", 2, "6h")
    assert build(recipe) == 0
    after = stored(tmp_path)
    assert after.attrs["tmgrid_format"] == 2 and after.levels.values.tolist() == [0] * 22 + [11] * 2
    xr.testing.assert_equal(after[list(before)].sel(time=before.time), before)
    day = xr.load_dataset(tmp_path / "out/1p00/tm/2020/test_tm_1p00_20200129.nc")
    xr.testing.assert_equal(day[list(before)], before.sel(time="2020-01-29"))


def test_the_same_weather_gives_the_same_values_and_their_origin(recipe, tmp_path):
    before = stored(tmp_path)
    put_weather(tmp_path)
    assert build(recipe) == 0
    xr.testing.assert_equal(stored(tmp_path)[list(before)], before)
    assert (stored(tmp_path).levels == 11).all() and (stored(tmp_path).weather_model == 1).all()


def test_a_day_that_was_damaged_before_is_restored_from_its_file(recipe, tmp_path):
    before = stored(tmp_path)
    (tmp_path / "out/1p00/tm.zarr/tm/1.0.0").unlink()
    with pytest.raises(DamagedProductError, match="tm of 2020-01-29"):
        Store.open(tmp_path / "out/1p00/tm.zarr").read("tm", np.datetime64("2020-01-29T00:00"))
    put(tmp_path, "later.nc", "2020-02-02T12", 2, "6h")
    assert build(recipe) == 0
    xr.testing.assert_equal(stored(tmp_path)[list(before)].sel(time=before.time), before)


def test_its_deleted_store_is_made_again_from_the_daily_files(recipe, tmp_path):
    before = stored(tmp_path)
    shutil.rmtree(tmp_path / "out/1p00/tm.zarr")
    assert not tmgrid.verify(recipe).lost
    xr.testing.assert_equal(stored(tmp_path)[list(before)], before)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_kills_during_the_migration(recipe, tmp_path):
    before, chance = stored(tmp_path), random.Random(0)
    put(tmp_path, "later.nc", "2020-02-02T12", 2, "6h")
    shutil.copytree(tmp_path / "out", tmp_path / "old")
    assert build(recipe) == 0
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.killing"])
    formats = set()
    moments = [30, 350, *chance.sample(range(40, 350), int(os.environ.get("TMGRID_TEST_KILLS", 2)))]
    for number, operations in enumerate(moments):
        output = shutil.copytree(tmp_path / "old", tmp_path / f"killed{number}")
        arguments = ["build", str(recipe), "--output", str(output)]
        process = context.Process(target=build_until_killed, args=(arguments, dict(os.environ), operations, 0))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        left = stored(tmp_path, output=output.name)
        formats.add(left.attrs["tmgrid_format"])
        xr.testing.assert_equal(left[list(before)].sel(time=before.time), before)
        assert build(recipe, "--output", output) == 0
        assert_same_product(output, tmp_path / "out")
    assert formats == {1, 2}
