import re
from datetime import datetime, timedelta
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml

import tmgrid
from tests import soundings
from tests.standins import serve_files
from tests.synthetic import write_recipe
from tests.tm_rows import simulated_rows, use_gpt3_grid, write_training_recipe
from tmgrid.cli import main
from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.recipe import load_build_recipe
from tmgrid.core.recipe_file import load_recipe
from tmgrid.nightly.tm_models import train_pending
from tmgrid.sources.download import Deadline
from tmgrid.train import tm_metrics, tm_report
from tmgrid.train.tm_recipe import TmTrainingRecipe

ROWS = simulated_rows(5, step="61h")


@pytest.fixture(autouse=True)
def gpt3(tmp_path, monkeypatch):
    use_gpt3_grid(tmp_path, monkeypatch)


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes most of a small run's time."""
    monkeypatch.setattr(tm_report, "write", lambda *_: None)


def test_train_then_predict(tmp_path):
    rows = ROWS.replace({"station": {"S04": "<b>海口"}})
    split = {"test_years": [2016], "test_stations": ["<b>海口"]}
    assert main(["train", str(write_training_recipe(tmp_path, rows, split=split, models=["linear", "mlp"]))]) == 0
    out = tmp_path / "trained"
    assert {path.name for path in out.iterdir()} == {"linear.nc", "mlp.nc", "metrics.csv", "report.html"}
    metrics = pd.read_csv(out / "metrics.csv")
    assert list(metrics)[:5] == ["model", "test_set", "n", "bias", "rmse"]
    assert metrics.model.tolist() == ["bevis", "gpt3", "linear", "mlp"] * 2
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;海口" in page and "<b>" not in page
    assert set(re.findall(r'(?:src|href)="(.{1,5})', page)) == {"data:", "#part"}
    for subject in (
        "Pearson",
        "Bias at each",
        "RMSE at each",
        "by latitude",
        "by height",
        "by month",
        "black",
        "in PWV",
        "against the integrated",
        "against its latitude",
        "against its height",
        "bias and RMSE, over all",
    ):
        assert re.search(f'<img alt="[^"]*{subject}', page), subject

    assert main(["predict", str(out / "linear.nc"), str(tmp_path / "rows.csv"), "-o", str(tmp_path / "tm.csv")]) == 0
    table = pd.read_csv(tmp_path / "tm.csv", parse_dates=["time"])
    assert list(table) == [*rows, "tm_model", "tm_model_sigma"]
    tested = table[(table.time.dt.year == 2016) & (table.station != "<b>海口")]
    score = metrics.set_index(["model", "test_set"]).loc["linear", "test_years"]
    assert (score.n, score.bias) == (len(tested), pytest.approx((tested.tm_model - tested.tm).mean(), abs=0.005))
    attrs = xr.load_dataset(out / "linear.nc").attrs
    assert attrs["training_end"].startswith("2015-12") and "test_stations" in attrs["scores"]
    assert attrs["rmse"] == pytest.approx(metrics.query("model == 'linear'").rmse.max(), abs=1e-3)
    np.testing.assert_allclose(tested.tm_model_sigma, attrs["rmse"], atol=1e-3)


def test_the_report_of_one_station_has_its_equation_and_no_map(tmp_path):
    rows = simulated_rows(1, step="12h")
    rows["tm"] = 50 + 0.8 * rows.ts
    tmgrid.train_models(
        write_training_recipe(tmp_path, rows, models=["linear", "harmonic"], report={"stations": ["s00"]})
    )
    page = (tmp_path / "trained/report.html").read_text()
    assert re.search(r"Tm = (50|49\.99)\S* \+ (0\.8|0\.7999)\S* ts", page) and "Station S00" in page
    assert "at each station." not in page and "leaves out, the daily wave" in page


def test_a_test_station_that_quality_control_dropped_fails_nothing(tmp_path, no_report, caplog):
    times = [datetime(2015, 1, 1) + timedelta(5 * day) for day in range(90)]
    text = "".join(soundings.level_table(soundings.levels(15 + time.month), time) for time in times)
    (tmp_path / "rows.csv").write_text(text + soundings.level_table(soundings.levels()[:5]).replace("59758", "54511"))
    recipe = write_training_recipe(tmp_path, split={"test_years": [2016], "test_stations": [54511]})
    assert set(tmgrid.train_models(recipe).test_set) == {"test_years"} and "54511 has no usable row" in caplog.text
    rows = ROWS.assign(ts=ROWS.ts.mask(ROWS.station == "S02"))
    metrics = tmgrid.train_models(write_training_recipe(tmp_path, rows, split={"test_stations": ["S02", "S03"]}))
    assert metrics.stations[0] == 1


def test_harmonic_from_a_product_fills_its_grid_and_is_mapped(tmp_path):
    region = {"west": 108, "east": 112, "south": 28, "north": 31}
    build = {"name": "small", "region": region, "resolutions": [1.0], "weather": {"source": "simulated"}}
    build |= {
        "terrain": {"source": "bundled"},
        "time": {"start": "2020-01-01T00:00", "end": "2020-01-01T00:00", "step": "1h"},
    }
    (tmp_path / "demo.yaml").write_text(yaml.safe_dump(build | {"output": {"directory": "out", "formats": ["zarr"]}}))
    assert main(["build", str(tmp_path / "demo.yaml")]) == 0
    data = {"source": "product", "recipe": "demo.yaml", "places": 30}
    recipe = write_training_recipe(tmp_path, data=data, split={"station_share": 0.2}, models=["harmonic"])
    assert tmgrid.train_models(recipe).set_index("model").n["harmonic"] == 0  # it has seen every node
    nodes = xr.open_zarr(tmp_path / "out/1p00/tm.zarr")[["tm", "height"]].to_dataframe().reset_index()
    np.testing.assert_allclose(tmgrid.load_model(tmp_path / "trained/harmonic.nc").predict(nodes), nodes.tm, atol=1e-3)
    assert "amplitudes" in (tmp_path / "trained/report.html").read_text()


def test_an_interval_on_a_difference_allows_for_spells_of_weather():
    """Two equally good models, whose errors last a week: the interval should hold 0 about 95 times in 100."""
    rows = pd.DataFrame({"time": pd.date_range("2018-01-01", periods=700, freq="12h"), "station": "a", "tm": 0.0})
    rng, holds = np.random.default_rng(0), []
    for _ in range(60):
        estimates = pd.DataFrame(rng.normal(size=(50, 3)).repeat(14, axis=0) * [1, 1, 3], columns=list("abc"))
        table, unit = tm_metrics.differences(rows, estimates, 0)
        holds.append(table.low[0] < 0 < table.high[0])
        assert table.low[1] > 0
    assert unit == "weeks" and 0.85 <= np.mean(holds) < 1


def test_test_rows_never_reach_a_model(tmp_path, no_report):
    models = ["linear", {"svr": {"c": [1, 4], "gamma": 1}}, "mlp", "psobp", "grnn", "anomaly"]
    held = (ROWS.time.dt.year == 2016) | (ROWS.station == "S01")
    fitted = []
    for rows in (ROWS, ROWS.assign(tm=ROWS.tm + 9 * held, ts=ROWS.ts + 5 * held)[::-1]):
        split = {"test_years": [2016], "test_stations": ["S01"]}
        tmgrid.train_models(write_training_recipe(tmp_path, rows, models=models, split=split))
        fitted.append([xr.load_dataset(path) for path in sorted(tmp_path.glob("trained/*.nc"))])
    assert len(fitted[0]) == 6 and all(first.equals(second) for first, second in zip(*fitted))


def test_scores_by_hand():
    rows = pd.DataFrame({"station": list("aaab"), "tm": [270.0, 280, 290, 280], "pwv": 50.0})
    score = tm_metrics.score(rows, pd.DataFrame({"m": [271, 281, np.nan, 276]}), "test").iloc[0]
    assert score[["n", "no_value", "station_bias", "station_rmse"]].tolist() == [3, 1, -1.5, 2.5]
    assert score[["bias", "rmse"]].tolist() == pytest.approx([-2 / 3, 6**0.5])
    assert score[["station_bias_min", "station_bias_max"]].tolist() == [-4, 1]
    assert score.r_squared == pytest.approx(np.corrcoef([270, 280, 280], [271, 281, 276])[0, 1] ** 2)
    assert score.pwv_rmse == pytest.approx(50 * 6**0.5 / 280, rel=0.02)


def test_gpt3_is_left_out_when_its_grid_cannot_be_had(tmp_path, no_report, caplog):
    (tmp_path / "gpt3.grd").unlink()
    assert tmgrid.train_models(write_training_recipe(tmp_path, ROWS)).model.tolist() == ["bevis", "linear"]
    assert "TMGRID_GPT3_GRID" in caplog.text
    with pytest.raises(InputError, match="TMGRID_GPT3_GRID"):
        tmgrid.train_models(write_training_recipe(tmp_path, models=["anomaly"]))


def test_unusable_rows_are_counted_and_places_stand_for_stations(tmp_path, no_report, caplog):
    caplog.set_level("INFO")
    rows = pd.concat([ROWS.assign(ts=ROWS.ts.mask(ROWS.index < 3)), ROWS[-2:]]).drop(columns=["station", "pwv"])
    metrics = tmgrid.train_models(write_training_recipe(tmp_path, rows, split={"station_share": 0.4}))
    assert set(metrics.stations) == {2}
    assert "no usable ts: 3" in caplog.text and "given again: 2" in caplog.text


def test_forecasts_in_a_table_of_points_are_left_out(tmp_path, no_report, caplog):
    caplog.set_level("INFO")
    is_forecast = ROWS.index % 2 == 0
    rows = ROWS.assign(tm=0.8 * ROWS.ts + 50 + 9 * is_forecast, status=np.where(is_forecast, -1, 2))
    rows["lead"] = np.where(is_forecast, 6, np.nan)
    assert tmgrid.train_models(write_training_recipe(tmp_path, rows)).rmse.iloc[-1] < 0.001
    assert f"a forecast: {is_forecast.sum()}" in caplog.text


@pytest.mark.parametrize(
    ("keys", "error", "cause"),
    [
        ({"models": ["psobb"]}, RecipeError, "psobp"),
        ({"models": [{"name": "bp", "unit": 3}]}, RecipeError, "units"),
        ({"models": ["bp", "bp"]}, RecipeError, "listed twice"),
        ({"models": [{"name": "bp", "label": "../bp"}]}, RecipeError, "label"),
        ({"split": {"test_years": [2019]}}, InputError, "no row of 2019"),
        ({"split": {"test_years": [2015, 2016]}}, InputError, "none is left"),
        ({"split": {"test_stations": [59758]}}, InputError, "no station 59758"),
        (
            {"data": {"source": "files", "paths": ["metrics.csv"]}, "output": {"directory": "."}},
            RecipeError,
            "an input",
        ),
    ],
)
def test_refusals(keys, error, cause, tmp_path):
    ROWS.to_csv(tmp_path / "metrics.csv", index=False)
    with pytest.raises(error, match=cause):
        tmgrid.train_models(write_training_recipe(tmp_path, ROWS, **keys))
    assert not (tmp_path / "trained").exists()


def test_predict_keeps_its_input_and_an_earlier_result(tmp_path):
    ROWS[:3].assign(tm_model=280).to_csv(table := tmp_path / "rows.csv", index=False)
    assert main(["predict", "bevis", str(table), "-o", str(table)]) == 2
    assert main(["predict", "bevis", str(table), "-o", str(tmp_path / "out.csv")]) == 1
    result = tmgrid.predict("bevis", table, tmgrid.TableOptions(rename={"tm_model": "earlier"}))
    np.testing.assert_allclose(result.tm_model, 70.2 + 0.72 * ROWS.ts[:3], atol=1e-3)


def _igra_archive(stations, years):
    """Simulated: a sounding every third day, warmest in July."""
    times = [datetime(year, 1, 1) + timedelta(day) for year in years for day in range(0, 365, 3)]
    rows = [soundings.levels(20 - 8 * np.cos(time.month / 2)) for time in times]
    files = {"doc/igra2-station-list.txt": soundings.station_list(*((id, 20, 110, 65, 1956, 2024) for id in stations))}
    for station in stations:
        with ZipFile(content := BytesIO(), "w") as archive:
            archive.writestr("data.txt", "".join(soundings.igra(*pair, station) for pair in zip(rows, times)))
        files[f"access/data-por/{station}-data.txt.zip"] = content.getvalue()
    return {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}


def test_the_guangxi_recipe_runs_against_a_stand_in(tmp_path, monkeypatch, no_report):
    tmgrid.init(tmp_path / "recipes")
    recipe = tmp_path / "recipes/train-guangxi.yaml"
    stations = [f"CHM000{number}" for number in load_recipe(recipe, TmTrainingRecipe).data.stations]
    monkeypatch.setenv("TMGRID_WAIT_SCALE", "0")
    with serve_files(_igra_archive(stations, range(2012, 2016))) as server:
        monkeypatch.setenv("TMGRID_IGRA_URL", server.url)
        metrics = tmgrid.train_models(recipe).query("test_set == 'test_years_monthly'").set_index("model")
    assert metrics.r2[["linear", "linear3", "svr"]].min() > 0.98
    assert tmgrid.load_model(tmp_path / "output/train-guangxi/svr.nc").attrs["training_start"].startswith("2013")


def test_every_bundled_training_recipe_is_valid():
    paths = [Path(__file__).parents[2] / f"recipes/train-{name}.yaml" for name in ("china", "southwest", "demo")]
    china, southwest, demo = (load_recipe(path, TmTrainingRecipe) for path in paths)
    assert "psobp" in [model.name for model in china.fitted] and demo.data.recipe.exists()
    assert len(set(southwest.data.stations) - set(southwest.split.test_stations)) == 17


@pytest.mark.parametrize(("station", "year"), [("haikou", 2021), ("brisbane", 2015)])
def test_no_model_is_much_worse_than_a_line_on_real_soundings(
    station, year, real_data, tmp_path, monkeypatch, no_report
):
    monkeypatch.setenv("TMGRID_GPT3_GRID", str(real_data / "gpt/gpt3_5.grd"))
    models = ["linear", {"svr": {"search_rows": 300}}, "mlp", "bp", "psobp", "grnn", "anomaly"]
    data = {"source": "files", "paths": [f"{real_data}/soundings/wyoming/{station}*"]}
    recipe = write_training_recipe(tmp_path, data=data, split={"test_years": [year]}, models=models)
    scores = tmgrid.train_models(recipe).set_index("model").drop(["bevis", "gpt3"])
    assert scores.rmse.max() < 1.15 * scores.rmse["linear"] and not scores.no_value.any()


def test_wyoming_soundings_by_station(tmp_path, monkeypatch, no_report):
    times = [datetime(2015, 12, 20) + timedelta(day) for day in range(15)]
    pages = {time: soundings.csv(soundings.levels(15 + time.day % 7), time).encode() for time in times}
    monkeypatch.setenv("TMGRID_WAIT_SCALE", "0")
    with serve_files({f"s?type=TEXT:CSV&datetime={time}&id=59758": page for time, page in pages.items()}) as server:
        period = {"start": "2015-12-20", "end": "2016-01-03", "hours": [0]}
        data = {"source": "wyoming", "stations": [59758], "url": f"{server.url}/s", **period}
        score = tmgrid.train_models(write_training_recipe(tmp_path, data=data)).iloc[-1]
    assert (score.model, score.n) == ("linear", 3) and score.rmse < 0.1


def test_first_use_training_stops_fetching_at_the_deadline_and_goes_on_later(tmp_path, monkeypatch, no_report):
    monkeypatch.setenv("TMGRID_WAIT_SCALE", "0")
    stations = ["CHM00059758", "CHM00059431"]
    with serve_files(_igra_archive(stations, [2015, 2016])) as server:
        data = {"source": "igra", "stations": stations, "years": [2015, 2016], "url": server.url}
        write_training_recipe(tmp_path, data=data)
        recipe = load_build_recipe(write_recipe(tmp_path, tm_models=["train.yaml"]))
        recipe.layout.work.mkdir(parents=True)
        # The clock counts the archives that have arrived.
        monkeypatch.setattr(Deadline, "passed", property(lambda self: len(server.requests) - 1 > self._moment))
        [problem] = train_pending(recipe, 0.5)
        assert "deadline" in problem and len(server.requests) == 2
        assert train_pending(recipe, 9) == [] and len(server.requests) == 3
    assert (tmp_path / "out/models/linear.nc").exists()


def test_a_model_listed_twice_is_refused(tmp_path):
    with pytest.raises(RecipeError, match="models: bp is listed twice"):
        load_recipe(write_training_recipe(tmp_path, models=["bp", {"mlp": {"label": "BP"}}]), TmTrainingRecipe)
