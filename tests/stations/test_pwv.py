from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import tmgrid
from tests import samples
from tests.samples import flat_geoid, saved
from tests.synthetic import hours, weather, write_recipe
from tmgrid.cli import main
from tmgrid.core.errors import InputError, TryLaterError
from tmgrid.output.pwv_plot import save_pwv_plot
from tmgrid.stations import mean_temperature

PLACE = {"station": "AAAA", "lat": 30.5, "lon": 105.5, "height": 120.0}
HUMID = SimpleNamespace(
    name="mine", inputs=("ts", "es"), predict_with_sigma=lambda table: (table["es"] + 270, table["es"] / 4)
)


def delays(times=("2020-01-01 01:00",), **columns):
    return pd.DataFrame(PLACE | {"time": pd.to_datetime(list(times)), "ztd": 2.4} | columns)


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("product")
    recipe = write_recipe(folder, output={"directory": "out", "formats": ["zarr"]})
    weather(np.delete(hours("2020-01-01", 30), range(10, 16))).to_netcdf(folder / "era5/a.nc")
    return recipe


def test_a_row_worked_by_hand():
    row = tmgrid.pwv(delays(ps=1000.0, ts=290.0), tm="bevis").iloc[0]
    zhd = 2.2768 / (1 - 0.00266 * np.cos(np.radians(61)) - 0.28e-6 * 120)
    factor = 1e6 / (1000 * 461.52 * (3739 / 279 + 0.2213))
    assert row["zhd"] == pytest.approx(zhd, abs=1e-4) and row["tm"] == pytest.approx(279)
    assert row["pwv"] == pytest.approx(1000 * factor * (2.4 - zhd), abs=0.02)
    assert row[["ps_source", "ts_source", "tm_source", "reason"]].tolist() == ["table", "table", "bevis", ""]


def test_the_uncertainty_is_that_of_perturbed_inputs():
    def pwv(**changes):
        return tmgrid.pwv(delays(**{"ps": 1000.0, "tm": 280.0, "ztd_sigma": 0.006} | changes), ps_sigma=1).iloc[0]

    shifts = [pwv(**change)["pwv"] - pwv()["pwv"] for change in ({"ztd": 2.406}, {"ps": 1001.0}, {"tm": 281.6})]
    assert pwv()["pwv_sigma"] == pytest.approx(np.linalg.norm(shifts), abs=0.003)


@pytest.mark.parametrize(
    ("in_file", "option", "used"),
    [("300.0", None, 300), ("2500.0", None, 2500), ("0.4", None, 4), ("-999", None, 4), ("300.0", 0.001, 1)],
)
def test_a_files_error_can_only_raise_the_assumed_one(tmp_path, monkeypatch, in_file, option, used):
    flat_geoid(tmp_path, monkeypatch)
    path = saved(tmp_path, samples.SINEX_1.replace("2500.1  1.5", f"2250.0 {in_file}"))
    met = pd.DataFrame([{"station": "AAAA", "time": "2020-01-01 01:00", "ps": 985.0, "ts": 290.0}])
    row = tmgrid.pwv(path, met=met, ztd_sigma=option, ps_sigma=0).iloc[0]
    assert row["pwv_sigma"] == pytest.approx(0.159 * used, rel=0.005)


def test_an_error_too_large_to_print_leaves_no_value(tmp_path):
    path = saved(tmp_path, samples.GAMIT.replace("    1.50", " *******").replace("Height estimate", "None"))
    assert tmgrid.pwv(path, stations=pd.DataFrame([PLACE]))["reason"].tolist() == ["no plausible delay", ""]


def test_rows_without_humidity_use_bevis():
    row = tmgrid.pwv(delays(ps=1000.0, ts=290.0)).iloc[0]  # and GPT3, which is out of reach, is not asked for
    assert (row["tm"], row["tm_source"]) == (279, "bevis")
    result = tmgrid.pwv(delays(["2020-01-01", "2020-01-02"], ps=1000.0, ts=290.0, es=[12, np.nan]), tm=HUMID)
    assert result[["tm", "tm_source"]].values.tolist() == [[282, "mine"], [279, "bevis"]]


def test_each_row_has_its_own_error_of_the_model():
    table = delays(["2020-01-01", "2020-01-02"], ps=1000.0, ts=290.0, es=[8.0, 20.0])
    result = tmgrid.pwv(table, tm=HUMID, ztd_sigma=0, ps_sigma=0)
    share = np.array([2 / 278, 5 / 290]) * 3739 / (3739 + 0.2213 * result["tm"])
    np.testing.assert_allclose(result["pwv_sigma"], share * result["pwv"], atol=0.001)


def test_rows_keep_their_order_and_each_gap_its_reason():
    table = delays(
        ["2020-01-05", "2020-01-01", "2020-01-03", "2020-01-02", "2020-01-04", "2020-01-06"],
        ps=[1000, np.nan, 1000, 1000, 1000, 1000],
        ts=[290, 290, np.nan, 290, 290, 290],
        ztd=[2.4, 2.4, 2.4, np.nan, 2.1, 2.4],
        lat=[30.5] * 5 + [np.nan],
        note=list("abcdef"),
    )
    result = tmgrid.pwv(table, tm="bevis")
    assert result["note"].tolist() == list("abcdef") and result["pwv"].notna().tolist() == [True] + [False] * 5
    assert result["reason"].tolist() == [
        "",
        "no pressure",
        "no temperature for the Tm model",
        "no plausible delay",
        "delay and pressure give an impossible wet delay",
        "no position",
    ]


def test_a_run_without_a_usable_row_fails_and_writes_nothing(tmp_path, capsys):
    delays(ts=290.0).to_csv(tmp_path / "a.csv", index=False)
    assert main(["pwv", str(tmp_path / "a.csv"), "--tm", "bevis", "-o", str(tmp_path / "o.csv")]) == 1
    assert "no pressure; it comes from" in capsys.readouterr().err and not (tmp_path / "o.csv").exists()


def test_separate_readings_are_interpolated_but_not_across_a_long_gap():
    times = pd.to_datetime(["2020-01-01 02:00", "2020-01-01 00:00", "2020-01-01 09:00"])
    met = pd.DataFrame({"time": times, "ps": [1002.0, 1000, 1004], "ts": [292.0, 290, 294]})
    table = delays(["2020-01-01 00:30:00", "2020-01-01 05:00:00", "2020-01-01 09:00:18", "2020-01-01 09:30:00"])
    result = tmgrid.pwv(table, met=met, tm="bevis")
    np.testing.assert_array_equal(result["ps"], [1000.5, np.nan, 1004, np.nan])
    assert result["ps_source"].tolist() == ["met", "", "met", ""]
    assert tmgrid.pwv(table, met=met, tm="bevis", max_gap="8h")["pwv"].count() == 3
    with pytest.raises(InputError, match="are of BBBB, but the delays of AAAA"):
        tmgrid.pwv(table, met=met.assign(station="BBBB"), tm="bevis")
    with pytest.raises(InputError, match="name no station"):
        tmgrid.pwv(table.assign(station=list("ABCD")), met=met, tm="bevis")


@pytest.mark.parametrize(
    ("of_delays", "of_readings", "expected"),
    [
        ("BJFS BJFS", "BJFS bjfs", [1000, 1002]),
        ("BJFS BJFS", "BJFS00CHN bjfs", [1000, 1002]),
        ("bjfs BJFS00CHN", "BJFS BJFS", [1000, 1002]),
        ("BJFS BJFS00CHN", "BJFS00CHN bjfs", [1000, 1002]),
        ("BJFS00CHN BJFS00CHN", "bjfs BJFS01CHN", [1000, np.nan]),
        ("BJFS BJFS BJFS", "bjfs BJFS00CHN BJFS01CHN", [1000, np.nan, np.nan]),
        ("BJFS WUHN", "bjfs LHAZ", [1000, np.nan]),
    ],
)
def test_readings_count_under_every_spelling_of_their_station(of_delays, of_readings, expected):
    days = np.arange(len(expected))
    table = delays(np.datetime64("2020-01-01") + days, station=of_delays.split(), ts=290.0)
    met = pd.DataFrame({"station": of_readings.split(), "time": table["time"], "ps": 1000.0 + 2 * days})
    np.testing.assert_array_equal(tmgrid.pwv(table, met=met, tm="bevis")["ps"], expected)


@pytest.mark.parametrize(
    ("own", "separate", "source"),
    [
        ({"rh": 50.0}, [{"ts": 293.15}], "table"),
        ({"rh": 50.0}, [{"ts": 293.15, "rh": 90.0}], "table"),
        ({"dew_point": 282.42}, [{"ts": 293.15}], "table"),
        ({"ts": 293.15}, [{"rh": 50.0}], "met"),
        ({}, [{"ts": 293.15}, {"rh": 50.0}], "met"),
    ],
)
def test_humidity_and_temperature_may_come_from_different_tables(own, separate, source):
    table = delays(ps=1000.0, **own)
    row = tmgrid.pwv(table, met=[table[["time"]].assign(**columns) for columns in separate], tm="bevis").iloc[0]
    assert row["es"] == pytest.approx(23.39 / 2, abs=0.05) and row["es_source"] == source


def test_pressure_is_carried_from_a_rinex_barometers_ellipsoidal_height(tmp_path, monkeypatch):
    flat_geoid(tmp_path, monkeypatch)
    known, unknown = (
        tmgrid.pwv(delays(["2020-01-01 00:59:42"]), met=saved(tmp_path, text), tm="bevis")["ps"][0]
        for text in (samples.MET_4, samples.MET_2)
    )
    assert known == pytest.approx(1000 * np.exp(-9.807 * 20 / (287.06 * 290.1)), abs=0.01) and unknown == 1000


def test_the_products_own_delay_gives_back_its_water(recipe):
    points = tmgrid.points(recipe, pd.DataFrame([PLACE]))
    result = tmgrid.pwv(points[[*PLACE, "time", "ztd"]], recipe=recipe)
    np.testing.assert_allclose(result["pwv"], points["pwv"], atol=0.003)
    assert set(result["ps_source"]) == set(result["tm_source"]) == {"product"}
    wetter = tmgrid.pwv(points[[*PLACE, "time"]].assign(ztd=points["ztd"] + 0.01), recipe=recipe)
    np.testing.assert_allclose(wetter["pwv_product"], points["pwv"], atol=0.003)


def test_the_model_takes_over_in_a_hole_and_after_the_product_ends(recipe):
    points = tmgrid.points(recipe, pd.DataFrame([PLACE])).set_index("time")
    times = ["2019-12-31 23:59:42", "2020-01-01 23:30:00", "2020-01-01 12:00:00", "2020-01-03 00:00:00"]
    result = tmgrid.pwv(delays(times, ps=points["ps"].mean(), ts=290.0), recipe=recipe, tm="bevis", max_gap="3h")
    assert result["tm_source"].tolist() == ["product", "product", "bevis", "bevis"]
    midnight = points["tm"]["2020-01-01 23:00":"2020-01-02 00:00"].mean()
    np.testing.assert_allclose(result["tm"], [points["tm"].iloc[0], midnight, 279, 279], atol=0.002)
    assert tmgrid.pwv(delays(times), recipe=recipe)["reason"].tolist() == ["", "", "no pressure", "no pressure"]


def test_the_default_model_is_loaded_only_when_needed_and_its_failure_spoils_no_other_row(recipe, monkeypatch):
    def unreachable(name):
        if name == "bevis":
            return tmgrid.load_model(name)
        raise TryLaterError(f"no grid for {name}")

    monkeypatch.setattr(mean_temperature, "load_model", unreachable)
    table = delays(["2020-01-01", "2020-02-01"], ps=[np.nan, 1000], ts=290.0, es=10.0)
    assert tmgrid.pwv(table, recipe=recipe)["reason"].tolist() == ["", "the Tm model could not be used"]
    with pytest.raises(TryLaterError, match="no grid for anomaly"):
        tmgrid.pwv(table)


def test_measured_pressure_is_checked_against_the_product(recipe):
    points = tmgrid.points(recipe, pd.DataFrame([PLACE]))[:3]
    result = tmgrid.pwv(delays(points["time"], ps=points["ps"].to_numpy() + [2, -8, 14]), recipe=recipe)
    assert result["reason"].tolist() == ["", *["pressure disagrees with the product"] * 2]
    assert result["pwv"].count() == 1 and set(result["ps_source"]) == {"table"}


def test_the_store_adds_its_error_of_carrying(tmp_path):
    recipe = write_recipe(tmp_path, output={"directory": "out", "formats": ["zarr"]})
    weather(hours("2020-01-01", 2, "6h")).to_netcdf(tmp_path / "era5/a.nc")
    tmgrid.build_products(recipe)
    full = tmgrid.pwv(delays(height=2000.0, ztd=1.9), recipe=recipe).iloc[0]
    (tmp_path / "era5/a.nc").unlink()
    carried = tmgrid.pwv(delays(height=2000.0, ztd=1.9), recipe=recipe).iloc[0]
    assert (full["method"], carried["method"]) == ("integrated", "carried") and carried["height_carried"] > 1400
    assert abs(carried["pwv"] - full["pwv"]) < full["pwv_sigma"] < carried["pwv_sigma"] - 0.1


def test_a_remote_recipe_needs_its_product_which_may_lie_elsewhere(tmp_path, capsys):
    output = {"directory": "out", "formats": ["zarr"]}
    recipe, elsewhere = write_recipe(tmp_path, output=output), tmp_path / "elsewhere"
    weather(hours("2020-01-01", 2)).to_netcdf(tmp_path / "era5/a.nc")
    tmgrid.build_products(recipe, output=elsewhere)
    with pytest.raises(InputError, match=r"has no product in .*mistyped"):
        tmgrid.points(recipe, pd.DataFrame([PLACE]), product=tmp_path / "mistyped")
    remote = {"source": "arco", "url": "http://127.0.0.1:9/unused"}
    write_recipe(tmp_path, output=output, weather=remote, time={"start": "2020-01-01"})
    table, out = tmp_path / "a.csv", tmp_path / "o.csv"
    delays(ts=290.0).to_csv(table, index=False)
    for command in (["pwv", table, "--tm", "bevis", "--recipe", recipe], ["points", recipe, table]):
        arguments = [*map(str, command), "-o", str(out)]
        assert main(arguments) == 1 and "has no product in" in capsys.readouterr().err
        assert main([*arguments, "--product", str(elsewhere)]) == 0
        assert set(pd.read_csv(out)["method"]) == {"carried"}
    assert main(["pwv", str(table), "--product", str(elsewhere), "-o", str(out)]) == 2


@pytest.mark.parametrize(("day", "warned"), [("2020-01-01", False), ("2021-01-01", True)])
def test_a_product_that_covers_no_epoch_is_named(recipe, tmp_path, capsys, day, warned):
    delays([day, "2021-01-02"], ps=1000.0, ts=290.0).to_csv(tmp_path / "a.csv", index=False)
    arguments = [tmp_path / "a.csv", "--recipe", recipe, "--tm", "bevis", "-o", tmp_path / "o.csv"]
    assert main(["pwv", *map(str, arguments)]) == 0
    assert ("covers none of the epochs" in capsys.readouterr().err) == warned


def test_the_command_with_a_station_table_and_a_plot(tmp_path):
    pd.DataFrame([PLACE]).to_csv(tmp_path / "s.csv", index=False)
    path = saved(tmp_path, samples.SUOMINET, "AAAAhr_2020.plt")
    arguments = [path, "--stations", tmp_path / "s.csv", "--tm", "bevis", "--plot", tmp_path / "o.png", "-o"]
    assert main(["pwv", *map(str, [*arguments, tmp_path / "s.csv"])]) == 2
    assert main(["pwv", *map(str, [*arguments, tmp_path / "o.csv"])]) == 0
    assert pd.read_csv(tmp_path / "o.csv")["pwv"][0] == pytest.approx(35, abs=0.1)
    assert (tmp_path / "o.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error:Glyph")
def test_the_plot_draws_no_empty_boxes_for_a_chinese_name(tmp_path):
    save_pwv_plot(tmgrid.pwv(delays(station="武汉 $x^$", ps=1000.0, ts=290.0), tm="bevis"), tmp_path / "o.svg")
    assert "$x^$" in (tmp_path / "o.svg").read_text("utf-8")


@pytest.mark.parametrize("model", ["bevis", None])
def test_kitt_peak_against_suominet(real_data, monkeypatch, model):
    monkeypatch.setenv("TMGRID_GPT3_GRID", str(real_data / "gpt/gpt3_5.grd"))
    place = pd.DataFrame([{"station": "KITT", "lat": 31.96, "lon": -111.6, "height": 2070}])
    table = tmgrid.pwv(real_data / "gnss/KITThr_2018.plt", stations=place, tm=model)
    error, offset = table["pwv"] - table["pwv_suominet"], table["ps"] - table["ps"].median()
    faulty, sound = table[offset < -20], table[offset > -2]
    print(f"{model}: median {error.median():.2f}, absolute {error.abs().median():.2f} mm, {table['pwv'].count()} rows;")
    print(f"  {faulty['pwv'].count()} of {len(faulty)} faulty and {sound['pwv'].count()} of {len(sound)} sound kept")
    assert error.abs().median() < 0.3
    assert len(faulty) > 3000 and faulty["pwv"].isna().all() and sound["pwv"].notna().mean() > 0.95


def test_each_row_of_a_long_table_has_its_own_reason_and_source():
    times = pd.date_range("2020-01-01", periods=40_000, freq="min")
    delays = pd.DataFrame({"station": "A", "time": times, "lat": 30.0, "lon": 110.0, "height": 0.0, "ztd": 2.4})
    gap = (delays.index == 20_000) | (delays.index >= 2**15)
    table = tmgrid.pwv(delays.assign(ps=np.where(gap, np.nan, 1010), ts=290.0), tm="bevis")
    assert table["reason"].tolist() == np.where(gap, "no pressure", "").tolist()
    assert table["ps_source"].tolist() == np.where(gap, "", "table").tolist()
    table.loc[0, ["reason", "es", "ztd"]] = "mine", 1.0, 2.0
    assert (table["reason"] == "mine").sum() == table["es"].count() == (table["ztd"] == 2).sum() == 1
