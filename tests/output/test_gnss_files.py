import numpy as np
import pandas as pd
import pytest

import tmgrid
from tests import samples
from tests.samples import flat_geoid, saved
from tests.synthetic import hours, weather, write_recipe
from tmgrid.cli import main
from tmgrid.core.errors import InputError

STATIONS = "station,lat,lon,height\nAAAA,30.5,105.5,120\nBBBB00CHN,30.25,105.25,2120\nAWAY,-30,0,0\n"


@pytest.fixture(autouse=True)
def geoid(tmp_path, monkeypatch):
    flat_geoid(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("product")
    recipe, stations = write_recipe(folder), saved(folder, STATIONS)
    weather(hours("2020-01-01", 5, "6h")).to_netcdf(folder / "era5/a.nc")
    return ["points", str(recipe), str(stations), "-o"], tmgrid.points(recipe, stations).dropna(subset="pwv")


def test_points_as_sinex(made, tmp_path):
    command, table = made
    assert main([*command, str(tmp_path / "a.TRO")]) == 0
    text, back = (tmp_path / "a.TRO").read_text(), tmgrid.read_delays(tmp_path / "a.TRO")
    assert text.startswith("%=TRO 2.00") and "come from a weather model" in text
    assert back[["station", "time"]].values.tolist() == table[["station", "time"]].values.tolist()
    np.testing.assert_allclose(back[["lat", "lon", "ztd"]], table[["lat", "lon", "ztd"]], atol=6e-6)
    np.testing.assert_allclose(back["height"], table["height"], atol=0.002)  # X, Y and Z are printed to 1 mm
    printed = np.loadtxt(text.split("+TROP/SOLUTION\n")[1].splitlines()[1:-2], usecols=range(4, 9))
    np.testing.assert_allclose(printed, table[["zhd", "zwd", "tm", "ps", "pwv"]] * [1000, 1000, 1, 1, 1], atol=0.0051)


def test_pwv_as_sinex_keeps_its_gps_epochs_and_errors(tmp_path):
    stations = saved(tmp_path, STATIONS)
    command = ["pwv", saved(tmp_path, samples.GAMIT, "met_a"), "--stations", stations, "-o", tmp_path / "a.tro"]
    assert main(list(map(str, command))) == 0
    text = (tmp_path / "a.tro").read_text()
    assert "TIME SYSTEM                   G\n" in text and " 2020:001:03600  2500.10     1.50 " in text
    assert "WMTEMP from the model bevis" in " ".join(text.split())
    assert tmgrid.read_delays(tmp_path / "a.tro")["time"][0] == pd.Timestamp("2020-01-01 00:59:42")


@pytest.mark.parametrize(
    ("pattern", "names", "version"),
    [("{station}.rnx", ["AAAA.rnx"], "3.05"), ("{station}{doy}0.{yy}m", ["AAAA0010.20m", "AAAA0020.20m"], "2.11")],
)
def test_points_as_rinex(made, tmp_path, pattern, names, version):
    command, table = made[0], made[1].query("station == 'AAAA'")
    assert main([*command, str(tmp_path / "met" / pattern)]) == 0
    paths = sorted((tmp_path / "met").iterdir())
    assert [path.name for path in paths[: len(names)]] == names and len(paths) == 2 * len(names)
    text, back = paths[0].read_text(), tmgrid.read_met(paths[: len(names)])
    assert text.split()[0] == version and "come from a weather model" in text and " 01 01 06 00 18 " in text
    assert back["time"].tolist() == table["time"].tolist() and set(back["ellipsoidal_height"]) == {100}
    np.testing.assert_allclose(back[["ps", "ts", "es"]], table[["ps", "ts", "es"]], atol=0.06)


@pytest.mark.parametrize("name", ["all.rnx", "{station}{day}.rnx"])
def test_a_rinex_name_that_cannot_serve_writes_nothing(made, tmp_path, name):
    assert main([*made[0], str(tmp_path / "met" / name)]) == 2 and not (tmp_path / "met").exists()


@pytest.mark.parametrize("write", [tmgrid.write_sinex_tro, tmgrid.write_rinex_met])
def test_headers_name_forecasts_and_simulations_and_stations_must_fit(made, tmp_path, write):
    table = made[1].query("station == 'AAAA'")
    write(table.assign(status=[2, 2, 2, -1, -1], simulated="simulated weather"), tmp_path / "a")
    text = (tmp_path / "a").read_text()
    assert "SIMULATED" in text and "2020-01-01 18:00 to 2020-01-02 00:00 UTC hold" in text and "FORECAST" in text
    for name in ("武汉", "../up"):
        with pytest.raises(InputError, match="cannot name a station"):
            write(table.assign(station=name), tmp_path / "{station}")


@pytest.mark.parametrize("write", [tmgrid.write_sinex_tro, tmgrid.write_rinex_met])
def test_no_values_or_a_station_at_two_heights_write_nothing(made, tmp_path, write):
    table = made[1].query("station == 'AAAA'")
    with pytest.raises(InputError, match="no row has a value"):
        write(table.assign(ps=np.nan, pwv=np.nan), tmp_path / "a")
    with pytest.raises(InputError, match="heights of AAAA differ by 400 m"):
        write(table.assign(height=[120, 120, 120, 120, 520]), tmp_path / "a")
    assert not (tmp_path / "a").exists()


def test_rinex_has_the_2_m_values_in_order_of_time(made, tmp_path):
    table = made[1].query("station == 'AAAA'").assign(ts=290.0, es=10.0)
    table = table.assign(t2m=[280, 281, 282, 283, np.nan], e2m=[5, 5, 5, 5, np.nan])
    tmgrid.write_rinex_met(table.iloc[[3, 0, 4, 2, 1, 0]], tmp_path / "a.rnx")
    back = tmgrid.read_met(tmp_path / "a.rnx")
    np.testing.assert_allclose(back[["ts", "es"]].T, [[280, 281, 282, 283, 290], [5, 5, 5, 5, 10]], atol=0.06)


def test_a_forecast_or_an_untested_estimate_has_a_larger_error_in_sinex(made, tmp_path):
    errors = {"ztd_rms": [8, 8, 20, np.nan, np.nan], "unfamiliar": [0, 1, 1, np.nan, np.nan], "ztd_carry_error": 0}
    table = made[1].query("station == 'AAAA'").assign(**errors, lead=[np.nan] * 4 + [16])
    tmgrid.write_sinex_tro(table, tmp_path / "a.tro")
    np.testing.assert_allclose(1000 * tmgrid.read_delays(tmp_path / "a.tro")["ztd_sigma"], [8, 15, 20, 15, 25])
