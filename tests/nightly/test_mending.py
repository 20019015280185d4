"""A product notices damage and mends itself. TMGRID_TEST_DAMAGE raises the number of trials in the campaign."""

import os
import random
import re
import shutil

import numpy as np
import pytest
import xarray as xr

import tmgrid
from tests.products import assert_same_product, build, put, stamps, stored
from tests.standins.cds import KEY, CdsServer, as_netcdf
from tests.standins.era5 import Clock
from tests.synthetic import write_recipe
from tmgrid.cli import main
from tmgrid.core.errors import DamagedProductError
from tmgrid.nightly import mending
from tmgrid.storage import commit
from tmgrid.storage.store import Store

KEYS = {"stations": "stations.csv", "tm_models": ["bevis"]}
CHUNK, DAILY = "1p00/tm.zarr/tm/0.0.0", "1p00/tm/2020/test_tm_1p00_20200128.nc"  # of the oldest day


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Six days over two months, the last of them preliminary and incomplete. `sound` is their product."""
    folder = tmp_path_factory.mktemp("scene")
    (folder / "stations.csv").write_text("station,lat,lon,height\nCHDU,30.64,104.06,520\n")
    put(folder, "a.nc", "2020-01-28", 16, "6h")
    put(folder, "b.nc", "2020-02-01", 6, "6h", expver="0005")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMGRID_CACHE_DIR", str(folder / "cache"))
        assert build(write_recipe(folder, **KEYS), "--output", folder / "sound") == 0
    return folder


@pytest.fixture
def out(scene, tmp_path):
    shutil.copy(scene / "stations.csv", tmp_path)
    return shutil.copytree(scene / "sound", tmp_path / "out")


def with_weather(scene, out, **keys):
    return write_recipe(out.parent, **KEYS | {"weather": {"source": "files", "paths": [f"{scene}/era5/*"]}} | keys)


def without_weather(out, **keys):
    return write_recipe(out.parent, **KEYS | keys)


def verify(recipe):
    return main(["verify", str(recipe)])


def flip(path, at=0.5):
    content = bytearray(path.read_bytes())
    content[int(len(content) * at)] ^= 1
    path.write_bytes(content)


def test_a_sound_product_is_left_as_it_is(out):
    before = stamps(out)
    report = tmgrid.verify(without_weather(out))
    assert (report.days_checked, report.damage, report.lost) == (6, [], [])
    assert {path.name for path, _ in stamps(out).items() ^ before.items()} <= {".lock"}


def test_nothing_is_derived_from_a_day_that_has_lost_a_chunk(scene, out):
    assert build(with_weather(scene, out, tm_models=[]), "--output", plain := out.with_name("plain")) == 0
    (plain / CHUNK.replace("/tm/", "/ts/")).unlink()
    assert build(without_weather(out), "--output", plain) == 75  # for the weather that has vanished
    assert_same_product(plain, scene / "sound")


def test_a_day_that_is_revised_in_part_is_mended_first(tmp_path):
    put(tmp_path, "a.nc", "2020-01-28", 20, "6h", expver="0005")
    assert build(recipe := write_recipe(tmp_path)) == 0
    before = stored(tmp_path)
    (tmp_path / "out" / CHUNK).write_bytes(b"damaged")
    put(tmp_path, "b.nc", "2020-01-28T06", 1)
    assert build(recipe) == 0
    assert stored(tmp_path).status.values.tolist() == [1, 2] + [1] * 18
    xr.testing.assert_equal(stored(tmp_path).drop_isel(time=1), before.drop_isel(time=1))


def test_a_day_comes_from_its_file_then_from_the_weather_and_else_is_marked_missing(scene, out, caplog):
    flip(out / CHUNK)
    assert verify(without_weather(out)) == 0 and "restored from test_tm_1p00_20200128.nc" in caplog.text
    assert_same_product(out, scene / "sound")

    flip(out / CHUNK), flip(out / DAILY)
    assert verify(with_weather(scene, out, time={"start": "2020-02-01"})) == 0
    assert_same_product(out, scene / "sound")

    flip(out / CHUNK), flip(out / DAILY)
    assert verify(recipe := without_weather(out)) == 75
    assert "marked missing: 2020-01-28T00:00 to 2020-01-28T18:00" in caplog.text
    day = stored(out.parent).sel(time="2020-01-28")
    assert (day.status == 0).all() and day.ztd.isnull().all() and not (out / DAILY).exists()
    assert xr.load_dataset(out / "1p00/means/2020/test_mean_1p00_202001.nc").steps == 12
    assert tmgrid.status(recipe)["grids"]["1p00"]["lost"] == [["2020-01-28T00:00", "2020-01-28T18:00"]]
    assert verify(recipe) == 0
    assert build(with_weather(scene, out)) == 0
    assert_same_product(out, scene / "sound")


def test_builds_go_through_the_days_in_turn(scene, out, monkeypatch):
    checked, check = [], mending.damaged_variables
    monkeypatch.setattr(mending, "damaged_variables", lambda store, day: checked.append(day) or check(store, day))
    flip(out / CHUNK), flip(out / "1p00/means/2020/test_mean_1p00_20200129.nc", 0.99)
    for _ in range(3):
        assert build(with_weather(scene, out)) == 0
    assert [str(day)[8:10] for day in checked] == ["31", "01", "02", "28", "29", "30", "31", "01", "02"]
    assert_same_product(out, scene / "sound")


def test_a_cut_mean_does_not_stop_its_month(scene, out, monkeypatch):
    monkeypatch.setattr(mending.Mender, "_discard_damaged_exports", lambda *_: None)  # as if it were not its turn
    os.truncate(out / "1p00/means/2020/test_mean_1p00_20200128.nc", 5000)
    (out / "1p00/means/2020/test_mean_1p00_202001.nc").unlink()
    assert build(with_weather(scene, out)) == 0
    assert_same_product(out, scene / "sound")


@pytest.mark.parametrize(
    "name",
    [
        "1p00/tm.zarr/time/0",
        "1p00/tm.zarr/height/0.0",
        "1p00/tm.zarr/.zmetadata",
        "1p00/tm.zarr/pwv/.zarray",
        "1p00/.records",
        "stations/.records",
        "stations/2020/stations_20200129.nc",
        "stations/.months/202001.nc",
    ],
)
def test_what_is_deleted_comes_back_without_the_weather(scene, out, name):
    (shutil.rmtree if (out / name).is_dir() else os.remove)(out / name)
    assert build(without_weather(out)) == 75
    assert_same_product(out, scene / "sound")


def test_a_restoration_that_is_interrupted_goes_on(scene, out, monkeypatch):
    shutil.rmtree(out / "1p00/tm.zarr")
    with monkeypatch.context() as patch:
        patch.setattr(mending, "damaged_variables", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            build(without_weather(out))
    assert build(without_weather(out)) == 75
    assert_same_product(out, scene / "sound")


def test_a_store_is_mended_without_one_of_its_manifests(scene, out):
    flip(out / "1p00/.records/store.json"), (out / "1p00/tm.zarr/status/0").unlink()
    assert verify(without_weather(out)) == 0
    assert_same_product(out, scene / "sound")


def test_a_day_that_has_lost_its_record_is_held_against_its_file(scene, out):
    shutil.copy(out / CHUNK.replace("/0.", "/1."), out / CHUNK)
    (out / "1p00/.records/2020-01.json").unlink()
    assert verify(without_weather(out)) == 0
    assert_same_product(out, scene / "sound")


def test_verify_downloads_the_damaged_day_and_no_other(tmp_path, monkeypatch):
    clock, output = Clock(monkeypatch, "2024-01-31T03:00"), {"directory": "out", "formats": ["zarr"]}
    recipe = write_recipe(tmp_path, weather={"source": "cds"}, time={"start": "-1d", "step": "1d"}, output=output)
    with CdsServer() as cds:
        cds.encode = as_netcdf
        monkeypatch.setenv("TMGRID_CDS_URL", cds.api)
        monkeypatch.setenv("CDSAPI_KEY", KEY)
        assert build(recipe, "--start", "2024-01-22") == 0
        before = stored(tmp_path)
        (tmp_path / "out" / CHUNK).unlink()
        monkeypatch.setenv("TMGRID_CACHE_DIR", str(tmp_path / "empty"))
        clock.advance(1)
        cds.submitted.clear()
        monkeypatch.delenv("CDSAPI_KEY")
        assert verify(recipe) == 75
        monkeypatch.setenv("CDSAPI_KEY", KEY)
        assert verify(recipe) == 0
        assert {day for request in cds.submitted for day in request["day"]} == {"22"}
    xr.testing.assert_equal(stored(tmp_path), before)


def test_a_lost_day_of_station_series_is_named(out, caplog):
    flip(out / "stations/2020/stations_20200201.nc", 0.99)
    assert verify(without_weather(out)) == 75
    assert "the series of 1 day could not be restored: 2020-02-01" in caplog.text


def test_readers_refuse_damaged_values_and_say_what_to_do(out):
    (stations := out.parent / "others.csv").write_text("station,lat,lon,height\nNEW,30,105,400\n")
    (out / CHUNK).unlink()
    with pytest.raises(DamagedProductError, match=r"tm of 2020-01-28.*tmgrid verify"):
        tmgrid.open_product(out).load()
    with pytest.raises(DamagedProductError, match="tm of 2020-01-28"):
        tmgrid.points(out, stations)
    flip(out / "stations/2020/stations_20200201.nc", 0.99)
    with pytest.raises(DamagedProductError, match="stations_20200201"):
        tmgrid.points(out, out.parent / "stations.csv", start="2020-02-01")


def test_a_reader_sees_a_commit_whole_at_each_of_its_steps(scene, out, monkeypatch):
    (stations := out.parent / "both.csv").write_text((scene / "stations.csv").read_text() + "NEW,30,105,400\n")
    seen, move = [], commit.move

    def read_and_move(source, target):
        if re.search(r"/(tm|pwv|status)/\d|zmetadata|\.json|stations_", str(source)):
            table = tmgrid.points(out, stations, start="2020-02-02")
            seen.append((tmgrid.status(out)["grids"]["1p00"]["final"], table["ztd"].count(), table["ztd"].sum()))
        move(source, target)

    monkeypatch.setattr(commit, "move", read_and_move)
    put(out.parent, "c.nc", "2020-02-02", 4, "6h")
    assert build(without_weather(out)) == 0
    assert len(seen) > 5 and set(seen) == {(20, 8, tmgrid.points(out, stations, start="2020-02-02")["ztd"].sum())}


def test_a_reader_that_a_build_overtakes_reads_again(scene, out, monkeypatch):
    (stations := out.parent / "others.csv").write_text("station,lat,lon,height\nNEW,30,105,400\n")
    read = Store.read_nodes

    def overtaken(*arguments):
        monkeypatch.setattr(Store, "read_nodes", read)
        put(out.parent, "c.nc", "2020-01-27", 4, "6h")
        assert build(without_weather(out)) == 0
        return read(*arguments)

    expected = tmgrid.points(out, stations, start="2020-01-29", end="2020-01-29")
    monkeypatch.setattr(Store, "read_nodes", overtaken)
    assert tmgrid.points(out, stations, start="2020-01-29", end="2020-01-29").equals(expected)


def _kind(path):
    name = re.sub(r"tm\.zarr/(?!time|status|lat|lon|height|lead)\w+/", "tm.zarr/*/", path.as_posix())
    return re.sub(r"\d", "0", name)


def _harm(path, chance):
    content, how = path.read_bytes(), chance.choice(["remove", "empty", "cut", "zero", "flip", "flip"])
    start = chance.randrange(len(content))
    if how == "remove":
        path.unlink()
    elif how == "flip":
        flip(path, start / len(content))
    else:
        zeroed = content[:start] + bytes(len(content[start : start + 64])) + content[start + 64 :]
        path.write_bytes({"empty": b"", "cut": content[:start], "zero": zeroed}[how])


@pytest.mark.parametrize("seed", range(int(os.environ.get("TMGRID_TEST_DAMAGE", 3))))
def test_campaign(scene, out, seed, caplog):
    """Each kind of file takes its turn, with up to two others. In every other round the weather is gone."""
    chance, kinds = random.Random(seed), {}
    for path in sorted(out.rglob("*")):
        if path.is_file() and path.stat().st_size:
            kinds.setdefault(_kind(path.relative_to(out)), []).append(path)
    names = sorted(kinds)
    for kind in {names[seed * 11 % len(names)], *chance.sample(names, chance.randrange(3))}:
        _harm(random.Random(f"{seed}{kind}").choice(kinds[kind]), random.Random(f"{kind}{seed}"))
    has_weather = not (seed // 2) % 2
    recipe = with_weather(scene, out) if has_weather else without_weather(out)
    verified = verify(recipe)
    assert build(recipe) == (0 if has_weather else 75)
    if verified == 0:
        (out / ".records/catalogue.json").touch()  # which is not written while there is no weather
        assert_same_product(out, scene / "sound")
        for path in (scene / "sound").rglob("*.csv"):
            assert (out / path.relative_to(scene / "sound")).read_bytes() == path.read_bytes()
        return
    assert verified == 75 and not has_weather and "could not be restored" in caplog.text
    product, sound = stored(out.parent), stored(scene, output="sound")
    lost = np.zeros(sound.sizes["time"], bool)
    for first, last in tmgrid.status(recipe)["grids"]["1p00"]["lost"]:
        lost |= (sound.time.values >= np.datetime64(first)) & (sound.time.values <= np.datetime64(last))
    assert ((product.status == 0) == lost).all()
    xr.testing.assert_equal(product.isel(time=~lost), sound.isel(time=~lost))
