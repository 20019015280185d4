import numpy as np
import pandas as pd
import pytest

from scripts import anomaly_rows, fit_anomaly, score_tm_models
from tests.standins import serve_files
from tests.tm_rows import simulated_rows, use_gpt3_grid, write_gpt3_grid
from tmgrid.core.errors import InputError, TryLaterError
from tmgrid.models.tm import anomaly
from tmgrid.models.tm.files import load_model
from tmgrid.models.tm.fitting import fit_model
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
    aloft = rows.assign(height=1500, ts=rows.ts - 9, es=rows.es / 2)
    assert np.abs(refit.predict(aloft) - shipped.predict(aloft)).mean() < 1.5


def test_a_refit_learns_a_pattern_that_its_terms_lack_for_that_season_only(tmp_path, monkeypatch):
    use_gpt3_grid(tmp_path, monkeypatch)
    rows = simulated_rows(200, 3)
    rows["tm"] = load_model("anomaly").predict(rows) + 3 * np.cos(rows.lat / 5)
    plain, full = (fit_model(anomaly.Anomaly(units=units), rows[:900], 0) for units in (0, 300))
    elsewhere, july = rows[900:], rows.assign(time=pd.Timestamp("2015-07-01"))
    assert np.std(full.predict(elsewhere) - elsewhere.tm) < 0.6 * np.std(plain.predict(elsewhere) - elsewhere.tm)
    np.testing.assert_allclose(full.predict(july), plain.predict(july), atol=0.01)


@pytest.fixture(scope="module")
def scored(real_data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMGRID_GPT3_GRID", "")  # so that what `prepare` sets is undone
        return fit_anomaly.prepare(real_data)


def test_shipped_anomaly_is_what_the_script_fits(scored):
    rows, terms = scored
    np.testing.assert_allclose(anomaly.shipped()["coefficients"], fit_anomaly.fit(rows, terms), atol=0.002)
    assert anomaly.shipped()["terms"].tolist() == list(anomaly.terms(rows))


@pytest.mark.parametrize("step", [1, 5])
def test_shipped_anomaly_beats_both_baselines_at_each_station(step, scored, real_data, monkeypatch):
    monkeypatch.setenv("TMGRID_GPT3_GRID", str(real_data / "gpt" / fit_anomaly.GRIDS[step]))
    for station in anomaly_rows.STATIONS:
        rows = scored[0].query("source == @station and grid == @step")
        rows = rows.assign(anomaly=load_model("anomaly").predict(rows))
        ours, *baselines = (fit_anomaly.rmse(rows, name) for name in ("anomaly", "bevis", "gpt3"))
        assert ours < 0.96 * min(baselines), station


def test_anomaly_beats_psobp_at_places_held_out(scored, real_data, monkeypatch):
    monkeypatch.setenv("TMGRID_GPT3_GRID", str(real_data / "gpt" / fit_anomaly.GRIDS[1]))
    rows = scored[0].query("kind == '2 m' and land and grid == 1").assign(station="columns")
    errors = score_tm_models.other_places(rows, rows.region.to_numpy())
    assert errors["anomaly"] < 0.9 * errors["psobp"]
