"""Made-up faults and storms, on the simulated product's own series."""

import numpy as np
import pandas as pd
import pytest

import tmgrid
from tests.synthetic import hours, weather, write_recipe
from tmgrid.stations.barometer import shared_dips
from tmgrid.stations.interpolate import HOUR

PLACE = {"station": "AAAA", "lat": 30.5, "lon": 105.5, "height": 120.0}
HOURS = np.arange(36)
FROM_PRODUCT, FROM_NEIGHBOURS = "delay disagrees with the product", "delay jumps away from its neighbours"
PRESSURE = "pressure disagrees with the product"


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    folder = tmp_path_factory.mktemp("product")
    recipe = write_recipe(folder, output={"directory": "out", "formats": ["zarr"]})
    weather(hours("2020-01-01", len(HOURS))).to_netcdf(folder / "era5/a.nc")
    return recipe, tmgrid.points(recipe, pd.DataFrame([PLACE]))


def run(product, ztd=0.0, ps=0.0, *, alone=False, rows=slice(None), **columns):
    """The result, and its error in mm, where delay and pressure are the product's plus these."""
    recipe, points = product
    table = points[[*PLACE, "time", "ts"]].assign(ztd=points["ztd"] + ztd, ps=points["ps"] + ps, **columns)[rows]
    result = tmgrid.pwv(table[::-1], tm="bevis", recipe=None if alone else recipe)[::-1]
    return result["reason"].to_numpy(), result["pwv"].to_numpy() - points["pwv"][rows].to_numpy()


def bell(width):
    return np.exp(-(((HOURS - 18) / width) ** 2))


@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize("size", [0.2, 0.1, -0.1])
@pytest.mark.parametrize("faulty", [[12], [0], [35], [12, 13, 14], [12, 14]], ids=str)
def test_a_spike_has_no_value_and_costs_no_other_epoch(product, faulty, size, alone):
    reason, error = run(product, size * np.isin(HOURS, faulty), alone=alone)
    assert np.flatnonzero(np.isnan(error)).tolist() == faulty
    assert set(reason[faulty]) == {FROM_PRODUCT if size > 0.15 and not alone else FROM_NEIGHBOURS}


def test_the_product_shows_faults_that_the_series_cannot(product):
    assert run(product, 0.2 * (HOURS >= 12))[0].tolist() == [""] * 12 + [FROM_PRODUCT] * 24
    assert run(product, 0.2 * (HOURS == 12), rows=slice(0, 36, 12))[0].tolist() == ["", FROM_PRODUCT, ""]


def test_each_of_many_stations_is_judged_by_its_own_series():
    table = pd.DataFrame({"station": np.arange(3000).astype(str)}).merge(
        pd.DataFrame({"time": hours("2020-01-01", 5)}), how="cross"
    )
    spike, wetter = table.index % 35 == 2, table.index // 5 % 2
    table = table.assign(lat=30.0, lon=110.0, height=0.0, ps=1010.0, ts=290.0, ztd=2.35 + 0.2 * wetter + 0.15 * spike)
    assert (tmgrid.pwv(table)["pwv"].isna() == spike).all()


def test_a_burst_among_epochs_of_half_a_minute():
    table = pd.DataFrame(PLACE | {"time": pd.date_range("2020-01-01", periods=900, freq="30s"), "ps": 1000.0})
    burst = (table.index >= 300) & (table.index < 340)
    result = tmgrid.pwv(table.assign(ts=290.0, ztd=2.4 + 0.05 * burst), tm="bevis")
    assert (result["pwv"].isna() == burst).all()


@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize(
    "rise",
    [0.2 * bell(3), np.clip(0.1 * (HOURS - 12), 0, 0.2), np.clip(0.06 * (HOURS - 32), 0, 1), 0.12 * (HOURS > 12)],
    ids=["passing", "front", "still rising", "within an hour"],
)
def test_a_storm_that_the_product_misses_passes(product, rise, alone):
    reason, error = run(product, rise, alone=alone)
    assert set(reason) == {""}
    np.testing.assert_allclose(error - run(product, alone=alone)[1], 158 * rise, rtol=0.04, atol=0.01)


def test_an_epoch_that_says_how_poor_it_is_keeps_its_value(product):
    first = HOURS == 0
    assert set(run(product, 0.2 * first, ztd_sigma=np.where(first, 0.3, 0.001))[0]) == {""}


@pytest.mark.parametrize(("depth", "width"), [(12, 5), (45, 3), (40, 0.5)])
def test_a_typhoons_central_hours_are_kept(product, depth, width):
    dip = -depth * bell(width)
    reason, error = run(product, 0.00228 * dip, dip)
    assert set(reason) == {""} and np.abs(error).max() < 0.1


def test_a_steep_dip_that_the_delay_shares_in_part_is_kept(product):
    dip = -25 * bell(2.5)
    assert set(run(product, 0.00228 * dip * np.where(HOURS == 16, 0.3, 0.6), dip)[0]) == {""}


def test_without_readings_that_agree_only_a_deep_dip_is_beyond_doubt(product):
    dip = np.select([HOURS == 0, HOURS == 18], [-30, -9])
    assert run(product, 0.00228 * dip, dip, rows=slice(0, 36, 18))[0].tolist() == ["", PRESSURE]


def test_a_barometers_step_is_not_excused_by_drier_air_some_hours_later(product):
    faulty = (HOURS >= 12) & (HOURS < 24)
    assert ((run(product, -0.04 * bell(3), -9.0 * faulty)[0] == PRESSURE) == faulty).all()


@pytest.mark.parametrize("dip", [-30 * bell(4), -12.0 * (HOURS > 12), -0.4 * HOURS], ids=["dip", "step", "drift"])
def test_a_dip_that_the_delay_does_not_share_is_the_barometers(product, dip):
    reason, _ = run(product, -0.012, dip)  # a bias of the product's is no sharing
    assert ((reason == PRESSURE) == (dip < -5)).all()


@pytest.mark.parametrize(("depth", "kept"), [(25, True), (0, False)])
def test_in_the_products_own_low_more_water_may_hide_part_of_a_dip(depth, kept):
    dip = -40 * bell(3)
    shared = shared_dips(HOURS * HOUR, dip, 0.00228 * dip + 0.055 * bell(3), dip < -5, np.full(36, depth))
    assert (shared == ((dip < -5) & kept)).all()


def test_real_delays_are_not_taken_for_spikes(real_data):
    pairs = pd.read_csv(real_data / "gnss/cmonoc-coast-pairs.csv.gz").rename(columns={"ztd_gnss": "ztd"})
    result = tmgrid.pwv(pairs.assign(ps=1012 - pairs["height"] / 8.5), tm="bevis")
    lost = (result["reason"] == FROM_NEIGHBOURS).sum()
    print(f"{lost} of {len(result)} coastal epochs are taken for spikes")
    assert lost < len(result) / 1000
