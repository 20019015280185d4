import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tmgrid
from tests.products import stamps
from tests.synthetic import hours, weather, write_recipe
from tests.tm_rows import simulated_rows, use_gpt3_grid, write_gpt3_grid, write_training_recipe
from tmgrid.cli import main
from tmgrid.models.tm import files
from tmgrid.train import tm_report
from tmgrid.train.tm_product import read_store


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    use_gpt3_grid(tmp_path, monkeypatch)
    monkeypatch.setattr(tm_report, "write", lambda *_: None)
    (tmp_path / "era5").mkdir()
    weather(hours("2020-01-29", 8, "6h")).to_netcdf(tmp_path / "era5/first.nc")


def build(folder, *models):
    return main(["build", str(write_recipe(folder, tm_models=list(models)))])


def product(folder):
    return tmgrid.open_product(folder / "recipe.yaml").load()


def test_models_added_later_come_from_the_store_and_equal_predict(tmp_path):
    assert build(tmp_path) == 0
    tmgrid.train_models(write_training_recipe(tmp_path, simulated_rows(30, step="97h"), models=["psobp"]))
    weather(hours("2020-01-31", 1)).to_netcdf(tmp_path / "era5/first.nc")
    assert build(tmp_path, "bevis", "gpt3", "anomaly", "trained/psobp.nc") == 0
    table = product(tmp_path).to_dataframe().reset_index()
    assert table.time.nunique() == 9
    for name, model in {"bevis": "bevis", "anomaly": "anomaly", "psobp": tmp_path / "trained/psobp.nc"}.items():
        np.testing.assert_allclose(
            table[f"tm_{name}"], tmgrid.load_model(model).predict(table), atol=0.02, equal_nan=False
        )

    before = stamps(tmp_path / "out")
    script = (
        "import sys; from tmgrid.cli import main; from tmgrid.sources.gpt3 import _read; main(sys.argv[1:]);"
        "print({'sklearn', 'matplotlib'} & set(sys.modules), _read.cache_info().misses)"
    )
    quiet = subprocess.check_output([sys.executable, "-c", script, "build", tmp_path / "recipe.yaml"], text=True)
    assert quiet.endswith("set() 0\n") and stamps(tmp_path / "out") == before


@pytest.mark.parametrize("content", [None, "87.5 2.5 101421"])
def test_a_model_without_its_data_does_not_hold_back_tm(content, tmp_path, caplog):
    grid = tmp_path / "gpt3.grd"
    grid.write_text(content) if content else grid.unlink()
    assert build(tmp_path, "bevis", "anomaly", "absent.nc") == 75
    assert product(tmp_path)[["tm", "tm_bevis"]].to_array().notnull().all()
    assert "tm_anomaly waits" in caplog.text and "absent.nc: no such model file" in caplog.text
    write_gpt3_grid(grid)
    assert build(tmp_path, "bevis", "anomaly") == 0
    assert product(tmp_path).tm_anomaly.notnull().all()


def test_first_use_training_waits_for_data_survives_an_interruption_and_is_then_kept(tmp_path, monkeypatch):
    write_training_recipe(tmp_path, models=["bevis", "linear", {"name": "linear", "label": "second"}])
    assert build(tmp_path, "train.yaml") == 75
    assert product(tmp_path).tm.notnull().all()

    simulated_rows(4, step="97h").assign(lat=30.5, lon=105).to_csv(tmp_path / "rows.csv", index=False)
    save = files.save_model

    def interrupted(model, *where):
        if model.name == "second":
            raise KeyboardInterrupt
        save(model, *where)

    with monkeypatch.context() as patch:
        patch.setattr(files, "save_model", interrupted)
        assert build(tmp_path, "train.yaml") == 130
    assert build(tmp_path, "train.yaml") == 0
    np.testing.assert_array_equal(product(tmp_path).tm_linear, product(tmp_path).tm_second)
    assert product(tmp_path).tm_second.notnull().all()

    before = stamps(tmp_path / "out")
    simulated_rows(4, seed=1, step="97h").to_csv(tmp_path / "rows.csv", index=False)
    assert build(tmp_path, "train.yaml") == 0 and stamps(tmp_path / "out") == before


def test_a_build_can_train_on_its_own_product(tmp_path):
    data = {"source": "product", "recipe": "recipe.yaml", "places": 6, "max_rows": 30}
    write_training_recipe(tmp_path, data=data, split={}, models=["linear", "mlp"])
    assert build(tmp_path, {"name": "linear", "recipe": "train.yaml"}) == 0
    built = product(tmp_path)
    assert "tm_mlp" not in built and abs(built.tm_linear - built.tm).mean() < built.tm.std()
    assert tmgrid.load_model(tmp_path / "out/models/linear.nc").attrs["training_rows"] == 30


def test_training_starts_again_when_a_build_replaces_the_days_that_it_reads(tmp_path):
    preliminary = weather(hours("2020-01-29", 8, "6h"), expver="0005")
    preliminary.assign(q=0.9 * preliminary.q).to_netcdf(tmp_path / "era5/first.nc")
    assert build(tmp_path) == 0
    seen = []

    def read(store):
        seen.append(store.status.min())
        store.read("tm", store.days()[1])
        if len(seen) == 1:
            weather(hours("2020-01-29", 8, "6h")).to_netcdf(tmp_path / "era5/first.nc")
            assert build(tmp_path) == 0
        return store.read("tm", store.days()[0])

    np.testing.assert_array_equal(read_store(tmp_path / "out/1p00/tm.zarr", read), product(tmp_path).tm[:4])
    assert seen == [1, 2]


def test_a_model_that_answers_nowhere_on_the_grid_is_nan_and_fails_nothing(tmp_path, caplog):
    rows = simulated_rows(1, step="97h").assign(lat=-30, lon=20)
    tmgrid.train_models(write_training_recipe(tmp_path, rows))
    weather(hours("2020-01-31", 4, "6h")).to_netcdf(tmp_path / "era5/second.nc")  # so that the month's graphs are drawn
    assert build(tmp_path, "trained/linear.nc") == 0
    assert product(tmp_path).tm_linear.isnull().all() and "far outside the model's range" in caplog.text
    scores = pd.read_csv(tmp_path / "out/1p00/reports/test_models_1p00_202001.csv")
    assert not scores["n"].any() and scores["no_value"].all()
    before = stamps(tmp_path / "out")
    assert build(tmp_path, "trained/linear.nc") == 0 and stamps(tmp_path / "out") == before


@pytest.mark.parametrize(
    "models", [["bevsi"], ["psobp"], ["bevis", "old/bevis.nc"], [{"name": "x", "recipe": "train.yaml"}]]
)
def test_a_wrong_list_is_a_recipe_error(models, tmp_path):
    write_training_recipe(tmp_path)
    assert build(tmp_path, *models) == 2


def test_the_monthly_report_follows_the_store(tmp_path):
    assert build(tmp_path, "bevis") == 0
    page = tmp_path / "out/1p00/reports/test_models_1p00_202001.html"
    assert "<img" not in page.read_text()
    weather(hours("2020-01-31", 4, "6h")).to_netcdf(tmp_path / "era5/second.nc")
    assert build(tmp_path, "bevis") == 0
    assert page.read_text().count("<img") == 3

    table = product(tmp_path).to_dataframe().reset_index()
    errors, scores = table.tm_bevis - table.tm, pd.read_csv(page.with_suffix(".csv")).set_index(["by", "value"])
    classes = {"hour": table.time.dt.hour, "height": table.height // 500 * 500}
    for by, groups in (classes | {"solar_hour": (table.time.dt.hour + (table.lon / 15).round()) % 24}).items():
        np.testing.assert_allclose(scores.bias[by], errors.groupby(groups).mean(), atol=1e-3)
        np.testing.assert_allclose(scores.rmse[by], (errors**2).groupby(groups).mean() ** 0.5, atol=1e-3)
