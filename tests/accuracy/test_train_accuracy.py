import numpy as np
import pandas as pd
import pytest
import yaml

from tests.simulated_pairs import BUNDLED, CHINA, labelled_samples, random_sites, simulated_pairs
from tmgrid.accuracy.terrain import Surroundings
from tmgrid.accuracy.training.metrics import window_scan
from tmgrid.accuracy.training.tables import samples_of_tables
from tmgrid.cli import main
from tmgrid.core.accuracy_recipe import PairRules
from tmgrid.core.table_options import DEFAULT_OPTIONS


@pytest.fixture(scope="module")
def pairs():
    return simulated_pairs(random_sites(8), "sum", years=(2020, 2020))


def train(folder, pairs=None, name="pairs.csv", **keys):
    if pairs is not None:
        pairs.to_csv(folder / name, index=False)
    recipe = {"target": "ztd_rms", "data": {"source": "files", "paths": [name]}, "output": {"directory": "."}}
    (folder / "train.yaml").write_text(yaml.safe_dump(recipe | keys))
    return main(["train", str(folder / "train.yaml")])


def test_the_real_coast_pairs_give_three_sets_and_a_report(real_data, tmp_path, capsys):
    data = {"source": "files", "paths": [str(real_data / "gnss/cmonoc-coast-pairs.csv.gz")], "attribution": "<b>CEA"}
    split = {"test_years": [2010], "test_stations": ["GDZH", "SDYT"]}
    assert train(tmp_path, data=data, split=split, models=["line", "smooth"]) == 0
    assert "have no es, so its features are left out" in capsys.readouterr().err
    metrics = pd.read_csv(tmp_path / "metrics.csv").set_index(["model", "test_set"])
    assert list(metrics.loc["smooth"].index) == ["train", "test_years", "test_stations"]
    unseen = pd.read_csv(tmp_path / "samples.csv").query("station in ['GDZH', 'SDYT']")
    error, scores = unseen["estimate_smooth"] - unseen["ztd_rms"], metrics.loc["smooth", "test_stations"]
    expected = len(error), error.mean(), np.sqrt(np.mean(error**2)), np.mean(error.abs() <= 5)
    assert list(scores[["n", "bias", "rmse", "samples_within_5mm"]]) == pytest.approx(expected, abs=1e-3)
    assert (metrics.loc["smooth", "rmse"] <= metrics.loc["line", "rmse"]).all()
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == 8 and "&lt;b&gt;CEA" in page and "imulated" not in page
    by_station = (error**2).groupby(unseen["station"]).mean()
    assert f"{by_station.idxmin()} (unseen stations, best), {by_station.idxmax()} (unseen stations, worst)" in page


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[rows["station"] < "S003"], "needs 5 distinct places to train on, and there are 3"),
        (lambda rows: rows[rows["time"].dt.day < 10], "96 station-months at most 60% complete"),
        (lambda rows: rows.assign(lat=rows["lat"] + (rows.index == 5)), "station S005 has two positions"),
        (lambda rows: rows.drop(columns="ztd_gnss"), "ztd_gnss"),
    ],
)
def test_unusable_pairs_are_refused(pairs, tmp_path, capsys, change, message):
    assert train(tmp_path, change(pairs)) == 1
    assert message in capsys.readouterr().err


def test_a_test_station_or_year_that_the_screening_drops_is_only_named(pairs, tmp_path, capsys, no_report):
    sparse = pairs[(pairs["station"] != "S001") | (pairs["time"].dt.day < 10)]
    rows = pd.concat([sparse, pairs[:8].assign(time=pd.Timestamp("2021-01-01"))])
    assert train(tmp_path, rows, models=["line"], split={"test_stations": ["s001", "S002"], "test_years": [2021]}) == 0
    log = capsys.readouterr().err
    assert "s001 has no usable row" in log and "2021 has no month that counts" in log
    assert pd.read_csv(tmp_path / "metrics.csv")[["test_set", "n"]].values.tolist() == [
        ["train", 72],
        ["test_stations", 12],
    ]
    assert train(tmp_path, split={"test_stations": ["S0O1"]}) == 1
    assert "no station S0O1" in capsys.readouterr().err


def test_an_input_is_never_overwritten(pairs, tmp_path, capsys):
    assert train(tmp_path, pairs, "samples.csv") == 2
    assert "samples.csv: is an input" in capsys.readouterr().err


def test_order_overlap_case_and_jitter_in_the_tables_change_nothing(pairs, tmp_path):
    pairs.to_csv(tmp_path / "clean.csv", index=False)
    messy = pairs.assign(height=pairs["height"] + 0.01 * (pairs.index % 7 == 0)).sample(frac=1, random_state=0)
    messy[:4000].to_csv(tmp_path / "a.csv", index=False)
    messy[3000:].assign(station=messy["station"].str.lower()).to_csv(tmp_path / "b.csv", index=False)
    expected, *_ = samples_of_tables([tmp_path / "clean.csv"], DEFAULT_OPTIONS, PairRules())
    samples, dropped, *_ = samples_of_tables([tmp_path / "a.csv", tmp_path / "b.csv"], DEFAULT_OPTIONS, PairRules())
    pd.testing.assert_frame_equal(samples, expected)
    assert dropped["rows that repeat a station and time"] == 1000


def test_the_scan_finds_the_window_that_made_the_errors():
    samples = labelled_samples(random_sites(40), "nothing", years=(2019, 2020), hours=24)
    surroundings = Surroundings.of(BUNDLED, CHINA, 5500)
    samples["ztd_rms"] = 5 + surroundings.statistics(samples["lat"].values, samples["lon"].values, 750)["std"] / 100
    assert window_scan(samples, surroundings)["std"].idxmax() == 750
