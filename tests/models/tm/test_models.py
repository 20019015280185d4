import pickle
import zipfile
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.tm_rows import NOISE, simulated_rows, use_gpt3_grid
from tmgrid.core.errors import InputError, RecipeError
from tmgrid.models.tm.families import FAMILIES
from tmgrid.models.tm.files import load_model, save_model
from tmgrid.models.tm.fitting import fit_model, monthly_means
from tmgrid.models.tm.folds import assign_folds

ROWS = simulated_rows(6, step="37h")
TRAINING, TEST = (ROWS[ROWS.time.dt.year == year] for year in (2015, 2016))
FITTED = [name for name, family in FAMILIES.items() if family.dimensions and name != "harmonic"]
NETWORK = TRAINING.assign(lat=TRAINING.lat.rank(method="dense") * 2 + 28, lon=102.0, height=TRAINING.height / 3)
QUICK = {"svr": {"c": [1, 4], "gamma": 0.25}}
ROOMY = {"mlp": {"units": 8}}  # four units cannot follow this climate to its noise, from every start


@pytest.fixture(autouse=True)
def gpt3(tmp_path, monkeypatch):
    use_gpt3_grid(tmp_path, monkeypatch)


def fit(name, rows=TRAINING, seed=0, **settings):
    return fit_model(FAMILIES[name](**QUICK.get(name, {}) | settings), rows, seed)


def rmse(model, rows=TEST):
    return np.sqrt(np.mean((model.predict(rows) - rows.tm.to_numpy()) ** 2))


@pytest.mark.parametrize("name", FITTED)
def test_a_model_learns_repeats_itself_and_survives_its_file(name, tmp_path):
    model = fit(name, **ROOMY.get(name, {}))
    line = np.polyval(np.polyfit(TRAINING.ts, TRAINING.tm, 1), TEST.ts)
    limit = 1.2 * NOISE if name in ("mlp", "bp", "psobp") else 1.001 * np.sqrt(np.mean((line - TEST.tm) ** 2))
    assert 0.9 * NOISE < rmse(model) < limit
    save_model(fit(name, **ROOMY.get(name, {})), tmp_path / "model.nc")
    np.testing.assert_array_equal(load_model(tmp_path / "model.nc").predict(TEST), model.predict(TEST))
    assert model.predict(TEST[:0]).shape == (0,)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_grid_gets_the_values_of_a_table_with_nan_for_nan(name):
    model = fit(name, NETWORK) if FAMILIES[name].dimensions else load_model(name)
    times, lat, lon = (
        np.array(["2016-03-01", "2016-03-01T07"], "M8[m]"),
        np.array([30.0, 35, 40]),
        np.arange(100.0, 104),
    )
    rng = np.random.default_rng(0)
    height = rng.uniform(0, 2000, (3, 4)).astype("f4")
    fields = {
        key: rng.uniform(*span, (2, 3, 4)).astype("f4")
        for key, span in [("ts", (275, 285)), ("es", (3, 6)), ("ps", (800, 990))]
    }
    fields["ts"][1, 2, 3] = np.nan
    cube = {key: (("time", "lat", "lon"), values) for key, values in fields.items()}
    table = xr.Dataset(cube | {"height": (("lat", "lon"), height)}, {"time": times, "lat": lat, "lon": lon})
    grid = model.predict_grid(times, lat, lon, height, fields)
    np.testing.assert_allclose(grid.ravel(), model.predict(table.to_dataframe().reset_index()), atol=1e-4)
    assert np.flatnonzero(np.isnan(grid)).tolist() == ([] if name in ("gpt3", "harmonic") else [23])


def test_longitudes_may_come_in_any_convention():
    times, lon = np.array(["2016-03-01"], "M8[m]"), np.array([-10.0, 350, 10, 370, 110, -250])
    fields = {"ts": np.full((1, 1, 6), 285, "f4"), "es": np.full((1, 1, 6), 9, "f4")}
    tm = load_model("anomaly").predict_grid(times, np.array([45.0]), lon, np.zeros((1, 6)), fields).ravel()
    np.testing.assert_allclose(tm[::2], tm[1::2], atol=1e-3, equal_nan=False)


def test_the_papers_sizes_and_the_seed():
    for name, weights in (("mlp", 29), ("bp", 78), ("psobp", 78)):
        first, second = (fit(name, seed=seed, iterations=2).stations[""] for seed in (0, 1))
        assert first["hidden"].size + first["output"].size == weights
        assert not np.array_equal(first["hidden"], second["hidden"])


def test_the_swarm_starts_the_network_nearer_than_chance():
    barely = {"iterations": 1, "goal": 0}
    lazy = fit("psobp", swarm={"particles": 2, "iterations": 0}, **barely)
    assert rmse(fit("psobp", **barely), TRAINING) < np.nan_to_num(rmse(lazy, TRAINING), nan=np.inf)


def test_linear_recovers_a_plane():
    rows = TRAINING.assign(tm=50 + 0.01 * TRAINING.ps + 0.7 * TRAINING.ts + 0.2 * TRAINING.es)
    found = fit("linear", rows, inputs=["ps", "ts", "es"]).stations[""]
    np.testing.assert_allclose([*found["slope"], found["intercept"]], [0.01, 0.7, 0.2, 50], rtol=1e-4)


def test_grnn_smooths_noise_more_than_signal():
    noise = TRAINING.assign(tm=np.random.default_rng(0).normal(270, 3, len(TRAINING)))
    spreads = [
        fit("grnn", rows, inputs=["ts"]).stations[""]["spread"] for rows in (TRAINING.assign(tm=TRAINING.ts), noise)
    ]
    assert spreads[0] < 0.005 < 0.03 < spreads[1]


@pytest.mark.parametrize("name", ["linear", "svr"])
def test_per_station_on_monthly_means(name, tmp_path, caplog):
    save_model(fit(name, per_station=True, monthly=True), tmp_path / "model.nc")
    model, means = load_model(tmp_path / "model.nc"), monthly_means(TEST)
    assert model.attrs["training_rows"] == len(means) == 6 * 12
    assert rmse(model, means) < 0.5 * rmse(fit("linear", monthly=True), means)
    assert np.isnan(model.predict(means.assign(station="elsewhere"))).all()
    assert "station: 72" in caplog.text


def test_a_thin_month_has_no_mean_but_monthly_rows_stay():
    means = monthly_means(simulated_rows(1, 35))
    assert means.tm.tolist() == pytest.approx([simulated_rows(1, 35).tm[:62].mean()])
    pd.testing.assert_frame_equal(monthly_means(means), means)


def test_folds_keep_a_week_together():
    folds = pd.Series(assign_folds(ROWS, 5, np.random.default_rng(0)))
    assert folds.nunique() == 5
    assert folds.groupby(ROWS.time.to_numpy().astype("M8[W]")).nunique().max() == 1


@pytest.mark.parametrize("name", FITTED)
def test_ordinary_extremes_get_a_value(name):
    hottest, tibet = TRAINING.loc[[TRAINING.ts.idxmax()]], TRAINING[TRAINING.height == 4500].iloc[[120]]
    rows = pd.concat([hottest.assign(ts=hottest.ts + 6), tibet.assign(height=5500, ts=tibet.ts - 6, ps=505)])
    np.testing.assert_allclose(fit(name).predict(rows), [hottest.tm.item() + 3, tibet.tm.item() - 5], atol=10)


def test_far_outside_gives_nan_and_a_count(caplog):
    rows = TRAINING[TRAINING.station == "S00"].query("time.dt.month in [1, 10]")
    model, row = fit("bp", rows), rows.iloc[0].to_dict()
    near = [{}, {"lat": row["lat"] + 0.5}, {"height": 150}, {"time": pd.Timestamp("2020-02-20")}]
    far = [{"lat": -row["lat"]}, {"height": 1000}, {"time": pd.Timestamp("2020-06-01")}, {"ts": 15}]
    tm = model.predict(pd.DataFrame([row | change for change in near + far]))
    assert np.isnan(tm).tolist() == [False] * 4 + [True] * 4
    assert tm[0] == tm[1] == tm[2]
    assert "4 of 8 values are NaN" in caplog.text and "doy: 1" in caplog.text


@pytest.mark.parametrize("name", [*FITTED, "harmonic"])
def test_a_model_of_one_station_answers_only_near_it(name, tmp_path):
    haikou = TRAINING[TRAINING.station == "S00"].assign(lat=20.0, lon=110.3)
    save_model(fit(name, haikou), tmp_path / "model.nc")
    changes = [{}, {"lat": 20.5, "lon": 109.5, "height": 150}, {"lon": -249.7}]
    changes += [{"lat": 29.7, "lon": 91.1, "height": 3650}, {"lon": -100}, {"height": 1800}]
    table = pd.concat([haikou[100:101].assign(**change) for change in changes])
    tm, sigma = load_model(tmp_path / "model.nc").predict_with_sigma(table)
    assert np.isnan(tm).tolist() == [False] * 3 + [True] * 3 and np.isnan(sigma[3:]).all()


def test_between_distant_stations_is_not_near_them():
    two = TRAINING[TRAINING.station.isin(["S00", "S02"])]
    model = fit(
        "linear", two.assign(lat=np.where(two.station == "S00", 20, 48), lon=np.where(two.station == "S00", 110, 16))
    )
    assert np.isnan(model.predict(two[:1].assign(lat=35, lon=60)))


def test_a_table_without_positions_is_judged_by_its_pressure():
    model = fit("linear", TRAINING[TRAINING.station == "S00"])
    assert np.isnan(model.predict(pd.DataFrame({"ts": 290, "ps": [np.nan, 960, 650]}))).tolist() == [False, False, True]
    assert np.isfinite(model.predict(pd.DataFrame({"ts": [290]})))


@pytest.mark.parametrize("name", ["linear", "svr", "mlp", "grnn", "anomaly"])
def test_files_of_format_1_keep_their_values(name, tmp_path):
    """tmgrid 0.1.0 fitted them to simulated rows, and gave the expected values."""
    with zipfile.ZipFile(Path(__file__).with_name("format1.zip")) as archive:
        archive.extractall(tmp_path)
    model, table = load_model(tmp_path / f"{name}.nc"), pd.read_csv(tmp_path / "expected.csv")
    tm, sigma = model.predict_with_sigma(table)
    np.testing.assert_allclose(tm, table[name], atol=1e-3, equal_nan=False)
    # Only these two have nothing that tells their place.
    np.testing.assert_allclose(sigma, 4 if name in ("linear", "anomaly") else model.rmse)


def test_a_resurveyed_height_is_no_signal():
    rows = TRAINING[TRAINING.station == "S00"]
    model = fit("mlp", rows.assign(height=np.where(rows.time.dt.month > 6, 2.0, 0.0)))
    np.testing.assert_array_equal(model.predict(rows.assign(height=60.0)), model.predict(rows))


def test_built_in_models_refuse_celsius_and_take_zones():
    row = TEST[:1]
    assert load_model("bevis").predict(row.assign(ts=300)) == pytest.approx(286.2)
    assert all(np.isnan(load_model(name).predict(row.assign(ts=25))) for name in ("bevis", "anomaly"))
    beijing = row.assign(time=row.time.dt.tz_localize("UTC").dt.tz_convert("Asia/Shanghai"))
    assert load_model("anomaly").predict(beijing) == load_model("anomaly").predict(row)
    with pytest.raises(InputError, match="no column es"):
        load_model("anomaly").predict(row.drop(columns="es"))


@pytest.mark.parametrize(("name", "cause"), [("psobp", "tmgrid train"), ("anomoly", "did you mean anomaly")])
def test_names_that_are_not_built_in(name, cause):
    with pytest.raises(RecipeError, match=cause):
        load_model(name)


@pytest.mark.parametrize(
    ("attrs", "cause"),
    [
        ({"tmgrid_format": 3}, "newer"),
        ({"target": "ztd_rms"}, "a model of ztd_rms"),
        ({"model": "forest"}, "does not know"),
        ({"settings": "{"}, "settings are damaged"),
        ({"settings": '{"units": 50}'}, "hidden is missing or damaged"),
    ],
)
def test_a_file_that_cannot_be_trusted(attrs, cause, tmp_path):
    save_model(fit("bp", iterations=1), path := tmp_path / "model.nc")
    with netCDF4.Dataset(path, "a") as file:
        file.setncatts(attrs)
    with pytest.raises(InputError, match=cause):
        load_model(path)


def test_a_pickle_or_half_a_file_is_refused(tmp_path):
    save_model(fit("linear"), path := tmp_path / "model.nc")
    for content in (path.read_bytes()[:3000], pickle.dumps({"slope": 1}), b""):
        path.write_bytes(content)
        with pytest.raises(InputError, match="model.nc: not a NetCDF model file"):
            load_model(path)


def test_a_grid_past_the_training_range_is_reported_once(caplog):
    model, fields = fit("grnn"), {"ts": np.full((1, 2, 1), 290.0), "es": np.full((1, 2, 1), 12.0)}
    for south in (-30, -40):
        for day in np.arange("2016-05-01", "2016-05-04", dtype="M8[D]"):
            tm = model.predict_grid(day[None], np.array([south, 35.0]), np.array([110.0]), np.zeros((2, 1)), fields)
            assert np.isnan(tm[0, 0, 0])
    assert caplog.text.count("1 of 2 values are NaN") == 2
