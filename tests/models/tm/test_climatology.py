import numpy as np
import pandas as pd
import pytest

from scripts import fit_anomaly
from tests.standins import serve_files
from tests.tm_rows import simulated_rows, use_gpt3_grid, write_gpt3_grid
from tmgrid.core.errors import InputError, TryLaterError
from tmgrid.models.tm import anomaly
from tmgrid.models.tm.files import load_model
from tmgrid.models.tm.fitting import fit_model
from tmgrid.physics.humidity import saturation_over_water
from tmgrid.sources import gpt3


@pytest.mark.parametrize("step", [1, 5])
def test_gpt3_meets_the_test_vectors(step, real_data, monkeypatch):
    monkeypatch.setenv("TMGRID_GPT3_GRID", str(real_data / "gpt" / fit_anomaly.GRIDS[step]))
    vectors = pd.read_csv(real_data / "gpt/gpt_test_vectors.csv").query("model == 'GPT3' and grid_deg == @step")
    time, lat, lon = pd.to_datetime(vectors.mjd - 40587, unit="D"), vectors.lat_deg.values, vectors.lon_deg.values
    tolerance = np.where(np.abs(lat) > 89, 0.2, 0.011)
    tm = load_model("gpt3").predict(pd.DataFrame({"time": time, "lat": lat, "lon": lon}))
    assert len(tm) and (np.abs(tm - vectors.Tm_K) < tolerance).all()


def test_gpt3_between_nodes_across_greenwich_and_at_the_pole(tmp_path, monkeypatch):
    use_gpt3_grid(tmp_path, monkeypatch)
    table = pd.DataFrame({"lat": [32, -32, 32, 90, np.nan], "lon": [100, -100, 0, 12, 0], "time": "2021-01-01"})
    expected = np.array([277.2 + 1, 277.2 + 2.6, 277.2 + 1.8, 256.15, np.nan]) - 5 * np.cos(2 * np.pi / 365.25)
    np.testing.assert_allclose(load_model("gpt3").predict(table), expected, atol=1e-3)


def test_the_grid_is_fetched_once_and_its_absence_names_the_way_out(tmp_path, monkeypatch):
    with serve_files({}) as server:
        monkeypatch.setenv("TMGRID_GPT3_URL", server.url)
        with pytest.raises(TryLaterError, match="TMGRID_GPT3_GRID"):
            load_model("anomaly").predict(simulated_rows(1, 1))
        server.files["gpt3_1.grd"] = write_gpt3_grid(tmp_path / "served").read_bytes()
        assert all(np.isfinite(load_model(name).predict(simulated_rows(1, 1))).all() for name in ("gpt3", "anomaly"))
        assert len(server.requests) == 2


@pytest.mark.parametrize(
    "damage", [lambda lines: lines[:-1], lambda lines: lines[::-1], lambda _: [], lambda _: ["<p>"]]
)
def test_a_damaged_grid_is_refused(damage, tmp_path):
    path = write_gpt3_grid(tmp_path / "gpt3.grd")
    path.write_text("\n".join(damage(path.read_text().splitlines())))
    with pytest.raises(InputError, match="gpt3.grd: not a"):
        gpt3.read_grid(path)


def test_a_refit_moves_only_what_the_new_rows_know(tmp_path, monkeypatch):
    use_gpt3_grid(tmp_path, monkeypatch)
    rows, shipped = simulated_rows(1, 365), load_model("anomaly")
    refit = fit_model(anomaly.Anomaly(), rows.assign(tm=shipped.predict(rows) + 1), 0)
    assert np.mean(refit.predict(rows) - shipped.predict(rows)) == pytest.approx(1, abs=0.15)
    aloft = rows.assign(height=480, ts=rows.ts - 9, es=rows.es / 2)
    assert np.abs(refit.predict(aloft) - shipped.predict(aloft)).mean() < 1.5


def test_a_refit_learns_a_pattern_that_its_terms_lack_for_that_season_only(tmp_path, monkeypatch):
    use_gpt3_grid(tmp_path, monkeypatch)
    rows = simulated_rows(200, 3)
    rows["tm"] = load_model("anomaly").predict(rows) + 3 * np.cos((rows.lat - 35) / 5)
    plain, full = (fit_model(anomaly.Anomaly(units=units), rows[:900], 0) for units in (0, 300))
    elsewhere, july = rows[900:], rows.assign(time=pd.Timestamp("2015-07-01"))
    assert np.std(full.predict(elsewhere) - elsewhere.tm) < 0.6 * np.std(plain.predict(elsewhere) - elsewhere.tm)
    np.testing.assert_allclose(full.predict(july), plain.predict(july), atol=0.01)


def test_anomaly_stays_near_the_surface_temperature_in_any_weather(tmp_path, monkeypatch):
    use_gpt3_grid(tmp_path, monkeypatch)
    ts = np.arange(235.0, 305, 5)
    table = pd.DataFrame({"time": "2021-01-15", "lat": 60, "lon": 100, "height": 100, "ts": ts})
    table["es"] = 0.7 * saturation_over_water(ts)
    tm, sigma = load_model("anomaly").predict_with_sigma(table)
    assert (np.diff(tm) > 0).all() and (np.diff(tm) < 5).all()
    assert sigma[0] > 1.5 * sigma.min() and np.argmin(sigma) in (6, 7)  # surest in the usual weather
    assert sigma.min() < 3.2
    assert (np.abs(load_model("anomaly").predict(table.assign(ps=1100)) - tm) < 2.5).all()


@pytest.fixture(scope="module")
def regression(real_data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMGRID_GPT3_GRID", "")  # so that what `prepare` sets is undone
        return fit_anomaly.Regression(fit_anomaly.prepare(real_data))


def test_shipped_anomaly_is_what_the_script_fits(regression, real_data, monkeypatch):
    fit = fit_anomaly.choose_and_fit(regression, regression.dates, list(fit_anomaly.REGIONS))
    monkeypatch.setenv("TMGRID_GPT3_GRID", str(real_data / "gpt" / fit_anomaly.GRIDS[5]))
    rows = regression.world.query("grid == 5")
    np.testing.assert_allclose(load_model("anomaly").predict_with_sigma(rows), fit.predict(rows), atol=0.01)
    assert anomaly.shipped()["terms"].tolist() == regression.names


def test_anomaly_and_its_interval_hold_on_dates_held_out(regression):
    scores = fit_anomaly.scores(fit_anomaly.held_out(regression, by_region=False).query("grid == 1"))
    assert scores["% below bevis"].min() > 10
    assert scores["% covered"][["0-30", "30-60", "60-90"]].between(82, 96).all()
