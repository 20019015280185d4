import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio

import tmgrid
from tests.tm_rows import KnownClimate, simulated_rows, use_gpt3_grid
from tmgrid.models.tm import waves
from tmgrid.models.tm.families import FAMILIES
from tmgrid.models.tm.files import save_model
from tmgrid.models.tm.fitting import fit_model
from tmgrid.models.tm.harmonic import Harmonic
from tmgrid.train.tm_climatology import fit_harmonic

HAIKOU = {"station": "HAIK", "lat": 20.0, "lon": 110.0, "height": 20.0}
CLIMATE = KnownClimate(np.arange(28.0, 33), np.arange(178.0, 184), "2019", "2022", "6h")


def hours(start, stop, step):
    return pd.date_range(start, stop, freq=step, inclusive="left").to_numpy()


def anywhere(count=2000):
    rng = np.random.default_rng(1)
    time = pd.Timestamp("2024") + pd.to_timedelta(rng.uniform(0, 366, count), "D").round("min")
    lon = (rng.uniform(178, 183, count) + 180) % 360 - 180
    return pd.DataFrame(
        {"time": time, "lat": rng.uniform(28, 32, count), "lon": lon, "height": rng.uniform(0, 1500, count)}
    )


@pytest.fixture(scope="module")
def grid_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("harmonic") / "harmonic.nc"
    save_model(fit_harmonic(CLIMATE, "", [2021], 0), path)
    return path


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        (hours("2020", "2021", "6h"), "yearly half_yearly daily"),
        (hours("2020", "2023", "12h"), "yearly half_yearly"),
        (hours("2020", "2023", "12h") + np.arange(2192) % 7 * np.timedelta64(5, "m"), "yearly half_yearly"),
        (hours("2020", "2022", "MS"), "yearly half_yearly"),
        (np.concatenate([hours(f"{year}-05", f"{year}-10", "12h") for year in (2014, 2015, 2016)]), "yearly"),
        (hours("2020-01", "2020-02", "1h"), "daily"),
        (hours("2020-01-01", "2020-01-03", "1h"), ""),
    ],
)
def test_only_waves_that_the_times_settle_are_fitted(time, expected):
    chosen = np.array(waves.TERMS)[waves.settled(time)]
    assert [term.removesuffix("_cos") for term in chosen if term.endswith("_cos")] == expected.split()


def test_a_known_climate_is_recovered_at_every_place_height_and_hour(grid_file):
    model, table = tmgrid.load_model(grid_file), anywhere()
    tm, sigma = model.predict_with_sigma(table)
    truth = CLIMATE.true_tm(table.time.to_numpy(), table.lat, table.lon % 360, table.height)
    assert np.sqrt(np.mean((tm - truth) ** 2)) < 1.3 * CLIMATE.noise * np.sqrt(7 / 2924)
    np.testing.assert_allclose(model.stations[""]["residual"], CLIMATE.noise, rtol=0.06)
    assert (sigma > 0.94 * CLIMATE.noise).all() and model.attrs["training_end"] == "2020-12-31T18:00Z"


def test_a_grid_answers_only_within_itself(grid_file, caplog):
    row = anywhere(1).assign(lat=32, lon=-177)
    table = pd.concat([row, row.assign(lat=32.1), row.assign(lon=-176.9), row.assign(height=5000)])
    assert np.isnan(tmgrid.load_model(grid_file).predict(table)).tolist() == [False, True, True, True]
    assert "place: 2" in caplog.text


def test_a_grid_model_fills_a_grid(grid_file):
    times, height = hours("2024-05-01", "2024-05-02", "5h"), CLIMATE.height + 100.0
    tm = tmgrid.load_model(grid_file).predict_grid(times, CLIMATE.lat, CLIMATE.lon, height, {})
    truth = CLIMATE.true_tm(times[:, None, None], CLIMATE.lat[:, None], CLIMATE.lon, height)
    np.testing.assert_allclose(tm, truth, atol=0.5)


def test_gdal_opens_the_grid(grid_file):
    with rasterio.open(f"netcdf:{grid_file}:tm_mean") as layer:
        assert layer.crs.to_epsg() == 4326 and layer.bounds == (177.5, 27.5, 183.5, 32.5)
        [[value]] = layer.sample([(178, 32)])
    assert value == tmgrid.load_model(grid_file).stations[""]["tm_mean"][-1, 0]


def test_a_station_recovers_its_climate_and_serves_its_neighbourhood():
    time = hours("2018", "2021", "6h")
    rows = pd.DataFrame(HAIKOU | {"time": time, "tm": CLIMATE.true_tm(time, 20, 110, 20)})
    model, later = (
        fit_model(Harmonic(), rows, 0),
        rows.drop(columns="station").assign(time=time + np.timedelta64(1461, "D")),
    )
    np.testing.assert_allclose(model.predict(later), rows.tm, atol=1e-3)
    np.testing.assert_allclose(model.predict(later.assign(lat=21, height=420)), rows.tm - 0.4 * 5.5, atol=1e-3)
    assert np.isnan(model.predict(later.assign(lat=29.7, lon=91.1, height=3650))).all()


def test_a_short_record_answers_for_its_season_alone_and_claims_little():
    rows = pd.DataFrame(HAIKOU | {"time": hours("2020-01-01", "2020-01-03", "1h"), "tm": 280.0})
    dates = pd.to_datetime(["2024-12-20", "2024-01-15", "2024-07-01"])
    tm, sigma = fit_model(Harmonic(), rows, 0).predict_with_sigma(rows[:3].assign(time=dates))
    np.testing.assert_allclose(tm, [280, 280, np.nan])
    assert sigma[0] > 2.5


@pytest.mark.parametrize(
    ("pattern", "station", "year"),
    [
        ("soundings/wyoming/brisbane*", "94578", 2015),
        ("world-soundings/perth*", "94610", 2017),
        ("world-soundings/perth*", "72293", 2017),
    ],
)
def test_no_worse_than_gpt3_in_a_later_year(pattern, station, year, real_data, monkeypatch):
    monkeypatch.setenv("TMGRID_GPT3_GRID", str(real_data / "gpt/gpt2_1w.grd.gz"))
    rows = tmgrid.read_soundings(sorted(real_data.glob(pattern))).table.dropna().query("station == @station")
    test, model = rows[rows.time.dt.year == year], fit_model(Harmonic(), rows[rows.time.dt.year < year], 0)
    ours, gpt3 = (
        np.mean((each.predict(test) - test.tm.to_numpy()) ** 2) for each in (model, tmgrid.load_model("gpt3"))
    )
    assert ours <= gpt3


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")
def test_the_matlab_function_gives_the_same_values(grid_file, tmp_path, monkeypatch):
    use_gpt3_grid(tmp_path, monkeypatch)
    rows = simulated_rows(4, 250, step="19h")
    families = [FAMILIES[name](iterations=5) for name in ("mlp", "bp", "psobp")] + [Harmonic(), FAMILIES["linear"]()]
    families += [FAMILIES["linear"](inputs=inputs, per_station=True) for inputs in (["ts"], ["ps", "ts", "es"])]
    paths = [tmp_path / f"{number}.nc" for number in range(len(families))]
    for family, path in zip(families, paths):
        save_model(fit_model(family, rows, 0), path)
    some = rows[::40]
    changes = [{}, {"lat": -30}, {"height": 8000}, {"ts": 200}, {"time": pd.Timestamp("2015-12-01")}]
    table = pd.concat([*(some.assign(**change) for change in changes), anywhere(30).assign(ts=280, es=5, ps=900)])
    numbers = table[["lat", "lon", "height", "ts", "es", "ps"]]
    numbers = numbers.assign(time=(table.time - pd.Timestamp("1970")) / pd.Timedelta("1D") + 719529)
    (tmp_path / "x.json").write_text(json.dumps(numbers.to_dict("list")))
    calls = ", ".join(f"tmgrid_predict('{path}', x)" for path in [*paths, grid_file])
    script = f"pkg load netcdf; x = jsondecode(fileread('x.json')); dlmwrite('tm.csv', [{calls}])"
    folder = Path(__file__).parents[3] / "matlab"
    subprocess.run(["octave-cli", "--path", folder, "--eval", script], cwd=tmp_path, check=True)
    for path, theirs in zip([*paths, grid_file], np.genfromtxt(tmp_path / "tm.csv", delimiter=",").T, strict=True):
        ours = tmgrid.load_model(path).predict(table)
        assert 20 < np.isfinite(ours).sum() < len(table) - 20
        np.testing.assert_allclose(theirs, ours, atol=1e-3)
