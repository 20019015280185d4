"""Kills, a full disk and a cluster that loses a worker. TMGRID_TEST_KILLS raises the number of kills."""

import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import xarray as xr

from tests.killing import build_until_killed
from tests.products import assert_same_product, build, put, stored
from tests.synthetic import write_recipe


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """`before` is a product, `after` a fresh build, and between lie a backfill, a revision, a hole and new days."""
    folder = tmp_path_factory.mktemp("scene")
    (folder / "stations.csv").write_text("station,lat,lon,height\nCHDU,30.64,104.06,520\n")
    recipe = write_recipe(folder, resolutions=[1, 0.5], stations="stations.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMGRID_CACHE_DIR", str(folder / "cache"))
        put(folder, "early.nc", "2020-01-30", expver="0005")
        put(folder, "part.nc", "2020-02-01", 10)
        assert build(recipe, "--output", folder / "before") == 0
        put(folder, "final.nc", "2020-01-29T12", 60)
        put(folder, "new.nc", "2020-02-01T10", 20, expver="0005")
        assert build(recipe, "--output", folder / "after") == 0
    return folder


def assert_readable_and_truthful(scene, output):
    """Every file opens, a flagged step has values, and one flagged final has the final values."""
    for path in output.rglob("*.nc"):
        if ".work" not in path.parts:
            xr.load_dataset(path)
    for label in "1p00", "0p50":
        if (output / label / "tm.zarr").exists():
            product = stored(output.parent, label, output.name).drop_vars(["height", "crs", "lead"])
            assert np.isfinite(product.sel(time=product.status > 0).to_array()).all()
            final = product.sel(time=product.status == 2)
            xr.testing.assert_equal(final, stored(scene, label, "after")[list(final)].sel(time=final.time))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("seed", range(int(os.environ.get("TMGRID_TEST_KILLS", 5))))
def test_a_kill_at_any_moment(scene, tmp_path, seed):
    chance, output = random.Random(seed), tmp_path / "out"
    if seed % 4:
        shutil.copytree(scene / "before", output)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.killing"])
    for attempt in range(2):  # the second may hit the recovery from the first
        moment = chance.randrange(1, 100 if attempt else 600), chance.choice([0, chance.random() / 100])
        arguments = ["build", str(scene / "recipe.yaml"), "--output", str(output)]
        process = context.Process(target=build_until_killed, args=(arguments, dict(os.environ), *moment))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL or (attempt and process.exitcode == 0)
        assert_readable_and_truthful(scene, output)
    assert build(scene / "recipe.yaml", "--output", output) == 0
    assert_same_product(output, scene / "after")


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if (
        not shutil.which("mount")
        or subprocess.run(["mount", "-t", "tmpfs", "tmpfs", disk], capture_output=True).returncode
    ):
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk(scene, small_disk):
    output, statuses = shutil.copytree(scene / "before", small_disk / "out"), []
    used = shutil.disk_usage(small_disk).used
    for spare in 0, 300_000, 900_000, 50_000_000:
        subprocess.run(["mount", "-o", f"remount,size={used + spare}", small_disk], check=True)
        command = [sys.executable, "-m", "tmgrid", "build", scene / "recipe.yaml", "--output", output]
        done = subprocess.run(command, capture_output=True, text=True)
        statuses.append(done.returncode)
        assert "Traceback" not in done.stderr and (not done.returncode or "space" in done.stderr)
        assert_readable_and_truthful(scene, output)
    assert statuses == [1, 1, 1, 0]
    assert_same_product(output, scene / "after")


def test_a_cluster_that_loses_a_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    recipe = write_recipe(tmp_path, resolutions=[0.5])
    for day in range(1, 17):
        put(tmp_path, f"{day}.nc", f"2020-01-{day:02}")
    assert build(recipe) == 0
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        victim, killed = cluster.workers[0].pid, threading.Event()

        def kill_midway():
            for _ in range(12000):
                if (tmp_path / "shared/0p50/tm.zarr").exists():
                    os.kill(victim, signal.SIGKILL)
                    return killed.set()
                time.sleep(0.01)
            return None

        threading.Thread(target=kill_midway, daemon=True).start()
        assert build(recipe, "--output", tmp_path / "shared", "--scheduler", cluster.scheduler_address) == 0
        assert killed.is_set()
    assert_same_product(tmp_path / "shared", tmp_path / "out")
