import numpy as np
import pandas as pd
import pytest

import tmgrid
from tests.samples import MET_4, flat_geoid, saved
from tmgrid.cli import main
from tmgrid.core.errors import InputError
from tmgrid.sources.geocentric import to_geocentric

DELAYS = pd.DataFrame(
    [{"station": "AAAA", "time": "2020-01-01 01:00", "lat": 30.0, "lon": 105.0, "height": 220.0, "ztd": 2.4}]
)
KM = 1 / 111.195  # in degrees of latitude


def reading(station, km, **columns):
    row = {"station": station, "time": "2020-01-01 01:00", "lat": 30 + km * KM, "lon": 105.0, "height": 20.0}
    return pd.DataFrame([row | {"ps": 1010.0, "ts": 290.0, "rh": 50.0} | columns])


def test_the_nearest_weather_station_is_carried_to_the_antenna():
    met = [reading("FAR", 30, ps=1020.0), reading("NEAR", 20), reading("PEAK", 1, height=900.0, ps=900.0)]
    met += [reading("CLOSED", 2, time="2019-01-01"), reading("NO BAROMETER", 3, ps=np.nan)]
    row = tmgrid.pwv(DELAYS, met=met, tm="bevis").iloc[0]
    assert row["ps"] == pytest.approx(1010 * np.exp(-9.807 * 200 / (287.06 * 289.35)), abs=0.01)
    assert (row["ts"], row["met_distance"]) == pytest.approx((288.7, 20), abs=0.01)
    assert row["es"] == pytest.approx(17.67 / 2, abs=0.03)  # half of saturation at 288.7 K


def test_a_stations_own_readings_come_first_and_have_the_smaller_error():
    own = tmgrid.pwv(DELAYS, met=[reading("aaaa", 0), reading("NEAR", 0, ps=1012.0)], tm="bevis").iloc[0]
    borrowed = tmgrid.pwv(DELAYS, met=reading("NEAR", 40), tm="bevis").iloc[0]
    assert own["ps"] == borrowed["ps"] and "met_distance" not in own
    assert borrowed["pwv_sigma"] ** 2 - own["pwv_sigma"] ** 2 == pytest.approx((0.8 * 0.36) ** 2, rel=0.05)


@pytest.mark.parametrize(
    "met", [reading("FAR", 51), reading("AAAA", 300), reading("", 300), reading("NEAR", 1).drop(columns="height")]
)
def test_readings_from_too_far_or_from_an_unknown_height_are_refused(met):
    with pytest.raises(InputError, match="within 50 km"):
        tmgrid.pwv(DELAYS, met=met, tm="bevis")


def test_the_station_table_can_place_the_readings_and_the_distance_can_be_set(tmp_path, capsys):
    met = reading("59287", 70)
    files = {"d": DELAYS, "m": met[["station", "time", "ps", "ts"]], "s": met[["station", "lat", "lon", "height"]]}
    delays, met, stations = (str(saved(tmp_path, table.to_csv(index=False), name)) for name, table in files.items())
    command = ["pwv", delays, "--met", met, "--stations", stations, "-o", str(tmp_path / "out.csv")]
    assert main(command) == 1 and main([*command, "--met-distance", "80"]) == 0
    assert "AAAA: takes its weather from 59287, 70.0 km away" in capsys.readouterr().err


def test_nameless_readings_go_by_their_positions():
    delays = pd.concat([DELAYS, DELAYS.assign(station="BBBB", lat=31.0)])
    met = pd.concat([reading("", 5, height=220.0, ps=985.0), reading("", 105, height=220.0, ps=987.0)])
    assert tmgrid.pwv(delays, met=met.drop(columns="station"), tm="bevis")["ps"].tolist() == [985, 987]


def test_a_neighbours_rinex_file_gives_its_position(tmp_path, monkeypatch):
    flat_geoid(tmp_path, monkeypatch)
    axes = "".join(f"{axis:14.4f}" for axis in to_geocentric(30 + 10 * KM, 105, 80))
    met = saved(tmp_path, MET_4.replace(f"{0:14.4f}" * 3, axes).replace("AAAA00", "BBBB00"))
    row = tmgrid.pwv(DELAYS, met=met, tm="bevis").iloc[0]
    assert (row["met_distance"], row["ps"]) == pytest.approx((10, 985.96), abs=0.02)
