import numpy as np
import pytest

from tests.synthetic import hours
from tmgrid.stations.barometer import Fault, check_pressure


def check(ps, lat=20.0, height=10.0, ztd=2.5):
    ps = np.array(ps, float)
    order = np.random.default_rng(0).permutation(len(ps))
    faults = check_pressure(
        site=np.zeros(len(ps), int),
        times=hours("2020-07-01", len(ps))[order],
        ps=ps[order],
        ztd=np.broadcast_to(ztd, len(ps))[order],
        lat=np.array([lat]),
        height=np.array([height]),
    )
    return faults[np.argsort(order)]


@pytest.mark.parametrize(
    ("ps", "lat", "height"),
    [(1040, 40, 30), (950, 60, 0), (640, 29.7, 3650), (665, 29.7, 3650), (1060, 43, -150), (660, -90, 2835)],
)
def test_real_extremes_pass(ps, lat, height):
    assert not check([ps], lat, height).any()


def test_a_typhoon_passes_but_a_barometer_that_drops_as_far_does_not():
    storm = 1005 - 55 * np.exp(-(np.linspace(-3, 3, 48) ** 2))
    assert not check(storm, ztd=0.4 + 0.00228 * storm).any()
    assert check([1005] * 24 + [950] * 24).tolist() == [Fault.NONE] * 24 + [Fault.HEIGHT] * 24


def test_spikes_within_the_range_of_weather_are_caught():
    ps = np.full(24, 1005.0)
    ps[[8, 16, 20]] = 996, 1014, np.nan
    assert np.flatnonzero(check(ps)).tolist() == [8, 16] and check(ps)[8] == Fault.ERRATIC


def test_pressure_reduced_to_sea_level():
    assert (check([1013], height=1500) == Fault.SEA_LEVEL).all()
    month = 1015 + 9 * np.sin(np.arange(720) / 20)
    assert (check(month, lat=30, height=200) == Fault.SEA_LEVEL).all()
    assert not check(month - 23, lat=30, height=200).any()
