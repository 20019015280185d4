"""A product through its life. Its weather comes a step a day, to keep the builds short."""

import itertools
import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

import tmgrid
from tests.products import stamps
from tests.simulated_pairs import BUNDLED
from tests.standins import serve_files
from tests.standins.era5 import Clock
from tests.standins.ngl import GEOID, archive, archive_path, station_pages
from tests.synthetic import hours, weather, write_recipe
from tmgrid.accuracy import gnss_stations, grids, update_accuracy
from tmgrid.accuracy.months import complete_months
from tmgrid.accuracy.network import Network
from tmgrid.accuracy.pairs import days_of
from tmgrid.accuracy.recent import recent_days
from tmgrid.accuracy.terrain import Surroundings
from tmgrid.cli import main
from tmgrid.core.errors import InputError
from tmgrid.core.grid import Region
from tmgrid.core.recipe import load_build_recipe
from tmgrid.models.accuracy.model import AccuracyModel
from tmgrid.sources.gnss import ngl
from tmgrid.storage import files
from tmgrid.storage.series import read_series
from tmgrid.storage.store import Store
from tmgrid.storage.zarr_files import open_dataset

RECIPES = Path(__file__).parents[2] / "recipes"
COAST = {"west": 115, "east": 123, "south": 27, "north": 32}
STATIONS = pd.DataFrame(
    [(f"ST{n:02}", 27.5 + n // 4 * 1.5, 115.5 + n % 4 * 1.2, 50.0 + 20 * n) for n in range(12)],
    columns=["station", "lat", "lon", "height"],
)
HEADERLESS = {"columns": ["decimal_year", "ztd (mm)"]}
GNSS = {"source": "files", "paths": ["gnss/*"], "stations": "stations.csv", "table": HEADERLESS}
SPREAD = 4 + np.arange(12)  # mm


class Product:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"
        self.store = self.out / "1p00/accuracy.zarr"

    def recipe(self, formats=("netcdf",), keep=None, **keys):
        keys = {"accuracy": {"gnss": GNSS, "models": ["mean"], "windows": [230, 600]}} | keys
        output = {"directory": "out", "formats": list(formats), "keep": keep}
        return write_recipe(self.folder, region=COAST, output=output, **keys)

    def build(self, *options, **keys):
        return main(["build", str(self.recipe(**keys)), *options])

    def update(self, refit=False, deadline=math.inf, **keys):
        """Only the accuracy part of a build."""
        recipe = load_build_recipe(self.recipe(**keys))
        return gnss_stations(recipe)[1] + update_accuracy(recipe, refit=refit, deadline=deadline)

    def add_weather(self, start, days, expver="0001"):
        (self.folder / "era5").mkdir(exist_ok=True)
        data = weather(hours(start, days, "24h"), np.arange(33, 25, -1), np.arange(114, 125), expver)
        data.to_netcdf(self.folder / f"era5/{start}.nc")

    def delays(self, bias=0.0):
        """By station: the stored series, less an error of `SPREAD` that alternates in sign."""
        series = read_series(self.out / "stations", STATIONS)
        ztd = pd.DataFrame(series.ztd.values, series.time.values, STATIONS["station"], float)
        return ztd - (-1) ** np.arange(len(ztd))[:, None] * SPREAD / 1000 + bias

    def add_gnss(self, stations=STATIONS["station"], bias=0.0):
        """As CMONOC's tables, with epochs half an hour to either side of the steps."""
        (self.folder / "gnss").mkdir(exist_ok=True)
        for name, ztd in self.delays(bias)[stations].items():
            both = pd.concat([(ztd - 0.02).shift(-30, "min"), (ztd + 0.02).shift(30, "min")]).sort_index()
            years = 2020 + (both.index - pd.Timestamp("2020")) / pd.Timedelta(days=366)
            np.savetxt(self.folder / f"gnss/{name}.txt", np.c_[years, 1000 * both], "%.9f %.2f")

    def read(self):
        return open_dataset(self.store).load()

    def status(self):
        return {str(time)[:7]: int(status) for time, status in zip(self.read().time.values, self.read().status.values)}

    def month(self, month):
        return xr.load_dataset(self.out / f"1p00/accuracy/test_accuracy_1p00_{month}.nc")

    def stamps(self):
        return {path: stamp for path, stamp in stamps(self.out).items() if path.name != ".lock"}


@pytest.fixture(scope="module")
def weather_only(tmp_path_factory):
    """February and March, built before any GNSS file has come."""
    product = Product(tmp_path_factory.mktemp("accuracy"))
    STATIONS.to_csv(product.folder / "stations.csv", index=False)
    product.add_weather("2020-02-01", 60)
    assert product.build(formats=()) == 0
    return product.folder


@pytest.fixture
def product(weather_only, tmp_path, no_report):
    """The weather files are gone by the time that the GNSS files come."""
    return Product(shutil.copytree(weather_only, tmp_path / "copy", ignore=shutil.ignore_patterns("2020-02-01.nc")))


def test_late_gnss_files_give_grids_from_the_stored_series(product):
    product.add_gnss()
    keys = {"formats": ("netcdf", "geotiff"), "accuracy": {"gnss": GNSS}}
    assert product.update(**keys) == []
    samples = pd.read_csv(product.out / "calibration/samples.csv")
    np.testing.assert_allclose(samples["ztd_rms"], np.tile(SPREAD, 2), atol=0.03)
    assert product.status() == {"2020-02": 1, "2020-03": 1}

    march = product.month(202003)
    assert march.attrs["accuracy_model"] == AccuracyModel.load(product.out / "calibration/smooth.nc").label
    xr.testing.assert_equal(march["ztd_rms"], product.read()["ztd_rms"][1:])
    assert all(march[name].flag_values.dtype == march[name].dtype for name in ("status", "unfamiliar"))
    assert march.sel(lat=28, lon=123)[["ztd_rms", "ztd_rms_high", "unfamiliar"]].to_array().isnull().all()
    inland = march.sel(lon=slice(115, 120)).squeeze("time")
    assert ((inland.ztd_rms_low > 0) & (inland.ztd_rms_low <= inland.ztd_rms)).all()
    assert (inland.ztd_rms <= inland.ztd_rms_high).all()
    assert inland.ztd_rms.sel(lat=30, lon=118) > 1.5 * inland.ztd_rms.sel(lat=28, lon=116)
    assert inland.station_distance.sel(lat=29, lon=115) == pytest.approx(0.5 * 111.195 * np.cos(np.radians(29)), 1e-4)

    before = product.stamps()
    assert product.update(**keys) == []
    assert product.stamps() == before

    if not shutil.which("gdallocationinfo"):
        pytest.skip("GDAL is not installed")
    netcdf, geotiff = (next(product.out.glob(f"1p00/*/*accuracy*202003.{suffix}")) for suffix in ("nc", "tif"))
    for raster in (f'ZARR:"{product.store}":/ztd_rms:1', f'NETCDF:"{netcdf}":ztd_rms', geotiff):
        printed = subprocess.check_output(["gdallocationinfo", "-valonly", "-geoloc", raster, "117", "31"])
        assert float(printed) == pytest.approx(inland.ztd_rms.sel(lat=31, lon=117).item())


def test_weather_features_are_the_months_mean_and_spread(product):
    store = Store.open(product.out / "1p00/tm.zarr")
    features = grids.weather_features(store, np.ones(store.height.shape, bool), days_of(np.datetime64("2020-03")))
    march = open_dataset(store.path).sel(time="2020-03").astype(float)
    for name in ("ts", "es", "ztd"):
        np.testing.assert_allclose(features[f"{name}_mean"], march[name].mean("time").values.ravel(), rtol=1e-6)
        np.testing.assert_allclose(features[f"{name}_std"], march[name].std("time").values.ravel(), rtol=1e-4)
    assert (features["month"] == 3).all()


def test_a_month_is_final_once_its_weather_is_and_every_season_has_been_seen(product):
    product.add_gnss()
    product.update()
    first = product.month(202002)
    product.add_weather("2020-08-01", 31)
    product.add_weather("2020-09-01", 32, expver="0005")
    assert product.build(formats=()) == 0
    product.add_gnss(bias=0.002)
    product.update()
    gap = {f"2020-0{month}": 0 for month in range(4, 8)}
    assert product.status() == {"2020-02": 2, "2020-03": 2, **gap, "2020-08": 2, "2020-09": 1}
    assert product.read()["ztd_rms"].sel(time="2020-05").isnull().all()
    final, september = product.month(202002), product.month(202009)
    assert final.attrs["accuracy_model"] != first.attrs["accuracy_model"]

    product.add_gnss(bias=0.02)
    product.update()
    xr.testing.assert_identical(product.month(202002), final)
    xr.testing.assert_equal(product.read()["ztd_rms"][:1], final["ztd_rms"])
    assert product.month(202009)["ztd_rms"].mean() > september["ztd_rms"].mean() + 8
    assert len(list(product.out.glob("calibration/models/*"))) == 2

    assert product.build("--refit", formats=()) == 0
    assert product.read()["ztd_rms"][0].mean() > final["ztd_rms"].mean() + 8
    assert len(list(product.out.glob("calibration/models/*"))) == 1


def test_months_and_models_of_the_first_release_keep_their_values(product):
    """The archive is what commit 715c28b wrote for this product's February, which it made final."""
    shutil.unpack_archive(Path(__file__).with_name("release-0.1.0.zip"), product.out)
    february, samples = product.read(), pd.read_csv(product.out / "calibration/samples.csv")
    for path in product.out.glob("calibration/**/*.nc"):
        model = AccuracyModel.load(path)
        estimates = model.predict(samples)
        np.testing.assert_allclose(estimates["ztd_rms"], samples[f"estimate_{model.name}"], atol=2e-3)
        assert estimates["ztd_bias"].isna().all() and path.stem in (model.name, model.label)
    product.add_gnss(bias=0.02)
    assert product.update() == []
    assert product.status() == {"2020-02": 2, "2020-03": 1}
    for name in ("ztd_rms", "ztd_rms_low", "ztd_rms_high", "station_distance", "unfamiliar"):
        xr.testing.assert_equal(product.read()[name][:1], february[name])
        xr.testing.assert_equal(product.month(202002)[name], february[name])
    assert product.read()["ztd_bias"][0].isnull().all()
    assert product.month(202003)["ztd_bias"].sel(lat=30, lon=117).item() == pytest.approx(-20, abs=0.3)


def test_the_last_30_days_have_a_preliminary_estimate_under_a_fixed_name(product):
    def latest():
        return xr.load_dataset(product.out / "1p00/latest/test_accuracy_1p00_latest.nc").squeeze("time")

    product.add_gnss()
    keys = {"accuracy": {"gnss": GNSS, "models": ["line"], "windows": [230, 600]}, "keep": "1d"}
    product.add_weather("2020-04-01", 12)
    product.add_weather("2020-04-15", 6)  # after a gap of two days
    assert product.build(**keys) == 0
    assert list(latest()["time_bounds"].dt.strftime("%F")) == ["2020-03-22", "2020-04-21"]
    assert (latest()["status"], list(product.status())) == (1, ["2020-02", "2020-03"])
    delay = open_dataset(product.out / "1p00/tm.zarr")["ztd"].sel(time=slice("2020-03-22", None), lat=30, lon=117)
    line = AccuracyModel.load(product.out / "calibration/line.nc").estimator
    expected = line.intercept + line.slope * float(delay.mean())
    assert latest()["ztd_rms"].sel(lat=30, lon=117).item() == pytest.approx(expected, abs=1e-3)

    product.add_weather("2020-05-15", 1)
    assert product.build(**keys) == 0
    assert not list(product.out.glob("1p00/latest/*accuracy*"))


def test_forecasts_enter_no_month_and_not_the_last_30_days(product):
    store = Store.open(product.out / "1p00/tm.zarr")
    store = store.with_steps(store.times[-3:], store.origin_at(store.times[-3:]) | {"status": np.full(3, -1)})
    assert list(complete_months(store)) == [np.datetime64("2020-02")]
    assert list(recent_days(store, 0.6)[[0, -1]].astype(str)) == ["2020-02-28T00:00", "2020-03-28T00:00"]


def test_epochs_too_far_apart_to_interpolate_are_explained(product, caplog):
    product.add_gnss()
    product.update(accuracy={"gnss": GNSS, "pairs": {"max_gap": "30min"}})
    assert "dropped 12 stations whose epochs meet no stored weather step within max_gap" in caplog.text


def test_the_open_sea_has_no_values(product):
    product.add_gnss()
    product.update()
    model = AccuracyModel.load(product.out / "calibration/mean.nc")
    store, sea = Store.open(product.out / "1p00/tm.zarr"), np.zeros((6, 9), bool)
    terrain = grids.terrain_features(store, sea, Surroundings.of(BUNDLED, Region(**COAST), 230), [230, 230])
    features = terrain.join(grids.weather_features(store, sea, days_of(np.datetime64("2020-03"))))
    assert np.isnan(grids.estimate_grids(model, features, sea)["ztd_rms"]).all()


def test_too_few_places_are_counted_on_every_run(product, caplog):
    product.add_gnss(STATIONS["station"][:7])
    for _ in range(2):
        caplog.clear()
        assert product.update() == []
        assert "needs 10 distinct places to train on, and there are 7" in caplog.text
    assert not product.store.exists()


def test_a_bad_file_or_an_unknown_station_is_named_and_the_rest_are_used(product):
    product.add_gnss()
    (product.folder / "gnss/ST03.txt.gz").write_bytes(b"\x1f\x8b\x08 cut short")
    shutil.copy(product.folder / "gnss/ST00.txt", product.folder / "gnss/NEW1.txt")
    cut, unknown = product.update()
    assert "ST03.txt.gz" in cut and "no position (NEW1)" in unknown
    assert len(pd.read_csv(product.out / "calibration/samples.csv")) == 24
    for name in ("ST03.txt.gz", "NEW1.txt", "ST11.txt"):
        (product.folder / "gnss" / name).unlink()
    assert product.update() == []
    assert len(pd.read_csv(product.out / "calibration/samples.csv")) == 22


def test_ngl_and_files_together(product, monkeypatch):
    monkeypatch.setenv("TMGRID_WAIT_SCALE", "0")
    monkeypatch.setattr(ngl, "undulation", lambda lat, lon: GEOID)
    product.add_gnss(STATIONS["station"][:7])
    theirs, delays = STATIONS[6:], product.delays(bias=0.03)
    archives = {archive_path(name, 2020): archive(name, delays[name]) for name in theirs["station"]}
    with serve_files(station_pages(theirs.assign(height=theirs["height"] + 0.2)) | archives) as server:
        assert product.update(accuracy={"gnss": [GNSS, {"source": "ngl", "url": server.url}], "models": ["mean"]}) == []
    bias = pd.read_csv(product.out / "calibration/samples.csv").groupby("station")["ztd_bias"].mean()
    np.testing.assert_allclose(bias, [0] * 7 + [-30] * 5, atol=0.3)
    assert "Nevada" in product.month(202002).attrs["attribution"]


def test_a_station_under_two_names_counts_once(product):
    product.add_gnss(["ST00"], bias=0.03)
    (product.folder / "gnss/ST00.txt").rename(product.folder / "AAAA.txt")
    STATIONS[:1].assign(station="AAAA").to_csv(product.folder / "other.csv", index=False)
    product.add_gnss()
    other = GNSS | {"paths": ["AAAA.txt"], "stations": "other.csv"}
    assert product.update(accuracy={"gnss": [GNSS, other], "models": ["mean"]}) == []
    samples = pd.read_csv(product.out / "calibration/samples.csv")
    assert sorted(samples["station"]) == sorted([*STATIONS["station"]] * 2) and samples["ztd_bias"].abs().max() < 1


def test_a_model_file_serves_only_its_own_constants(product):
    product.add_gnss()
    product.update()
    expected = product.read()["ztd_rms"]
    shutil.copy(product.out / "calibration/mean.nc", product.folder / "model.nc")
    for name in ("calibration", ".accuracy", "1p00/accuracy.zarr"):
        shutil.rmtree(product.out / name)
    with pytest.raises(InputError, match="model.nc: .* constants bevis1994, but the recipe uses zhang"):
        product.update(accuracy={"model": "model.nc"}, constants="zhang")
    assert not product.store.exists()
    assert product.update(accuracy={"model": "model.nc"}, deadline=0) == [
        "accuracy: 2 monthly grids are left for the next run"
    ]
    assert product.update(accuracy={"model": "model.nc"}, keep="10d") == []
    xr.testing.assert_equal(product.read()["ztd_rms"], expected)
    assert [path.name for path in product.out.glob("1p00/accuracy/*")] == ["test_accuracy_1p00_202003.nc"]


def test_a_run_that_dies_before_any_of_its_renames_is_finished_by_the_next(product, monkeypatch):
    product.add_gnss()
    move, moves_left = files.move, math.inf

    def dying_move(source, target):
        nonlocal moves_left
        if (moves_left := moves_left - 1) < 0:
            raise KeyboardInterrupt
        move(source, target)

    monkeypatch.setattr(files, "move", dying_move)
    for attempt in itertools.count():
        moves_left = attempt // 2  # each run gets a little further, from where the last one fell
        try:
            product.update()
            break
        except KeyboardInterrupt:
            assert not product.store.exists() or product.status() == {"2020-02": 1, "2020-03": 1}
    assert attempt > 8
    np.testing.assert_allclose(product.read()["ztd_rms"].sel(lat=30, lon=117), SPREAD.mean(), atol=0.02)
    xr.testing.assert_equal(product.month(202002)["ztd_rms"], product.read()["ztd_rms"][:1])


def test_the_demo_says_simulated_everywhere(tmp_path):
    recipe = (RECIPES / "demo-accuracy.yaml").read_text().replace("[0.5]", "[2]").replace("rbf, ", "")
    (tmp_path / "demo.yaml").write_text(recipe.replace("stations: 160", "stations: 30").replace("6h", "24h"))
    assert (
        main(["build", str(tmp_path / "demo.yaml"), "--end", "2020-05-31", "--output", str(out := tmp_path / "out")])
        == 0
    )
    assert (out / "2p00/maps/demo-simulated_accuracy_2p00_202005.png").exists()
    shown = re.findall(r'<img[^>]* src="[^"]*_accuracy_2p00_(\w+)\.png"', (out / "index.html").read_text())
    assert shown == ["latest", "202005"]
    for path in out.rglob("*.png"):
        with Image.open(path) as picture:
            assert "simulated" in picture.text["Title"]
    for path in [*out.glob("calibration/**/*.nc"), *out.glob("2p00/accuracy/*.nc")]:
        assert "simulated" in xr.load_dataset(path).attrs["title"]
    for name in ("samples.csv", "metrics.csv", "report.html", "../2p00/accuracy.zarr/.zattrs"):
        assert "simulated" in (out / "calibration" / name).read_text()


def test_a_folder_that_is_absent_for_a_night_loses_nothing(product):
    product.add_gnss()
    product.update()
    before = product.stamps()
    (product.folder / "gnss").rename(product.folder / "unmounted")
    [problem] = product.update()
    assert "no file matches" in problem
    assert {path: stamp for path, stamp in before.items() if path.stem != "awaited"}.items() <= product.stamps().items()


@pytest.mark.parametrize("lasting", [False, True])
def test_months_stay_preliminary_while_data_are_awaited_but_not_for_ever(product, monkeypatch, lasting):
    clock = Clock(monkeypatch, "2021-01-01")
    monkeypatch.setattr(AccuracyModel, "seen_every_season", True)
    product.add_gnss()
    with monkeypatch.context() as patch:
        patch.setattr(Network, "fetch", lambda *_: ["3 archives are left for the next run"])
        product.update()
    assert set(product.status().values()) == {1}

    product.add_weather("2020-04-01", 2)
    cut = product.folder / "era5/2020-04-01.nc"
    cut.write_bytes(cut.read_bytes()[:2000])
    assert product.build(formats=()) == 75 and set(product.status().values()) == {1}
    clock.advance(31) if lasting else product.add_weather("2020-04-01", 2)
    assert product.build(formats=()) == 75 * lasting and set(product.status().values()) == {2}


def test_verify_makes_damaged_grids_and_files_again(product):
    product.add_gnss()
    assert not product.update()
    before = open_dataset(product.store).load()
    export = next(product.out.glob("*/accuracy/*.nc"))
    for path in product.store / "ztd_rms/0.0.0", export, next(product.out.glob(".accuracy/terrain*.npz")):
        path.write_bytes(path.read_bytes()[:50])
    report = tmgrid.verify(product.folder / "recipe.yaml")
    assert len(report.damage) == 3 and not report.lost
    xr.testing.assert_equal(open_dataset(product.store).load(), before)
    assert xr.load_dataset(export).ztd_rms.notnull().any()


def test_a_night_with_nothing_new_loads_no_heavy_library(product):
    product.add_gnss()
    product.add_weather("2020-04-01", 1)
    assert product.build(formats=("netcdf", "png", "geotiff"), keep="2d") == 0
    assert len(list(product.out.glob("1p00/*/*accuracy*_202003.*"))) == 3
    night = "import sys; from tmgrid.cli import main; assert main(sys.argv[1:]) == 0; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", night, "build", product.folder / "recipe.yaml"], text=True)
    assert not {"matplotlib", "sklearn", "rasterio", "pyproj", "eccodes"} & set(loaded.split())
