import numpy as np
import pandas as pd
import pytest

from tmgrid.accuracy.pairs import at_steps, monthly_samples
from tmgrid.core.accuracy_recipe import PairRules

NOON = np.datetime64("2020-06-01T12:00:00")
TWO_HOURS = np.timedelta64(2, "h")


def interpolated(seconds, delays):
    return at_steps(NOON + np.array(seconds, "m8[s]"), np.array(delays, float), np.array([NOON]), TWO_HOURS)[0]


def june(hours=1, share=1.0, error=0.01):
    """Errors alternate in sign. A random part of the month lacks GNSS."""
    times = pd.date_range("2020-06", "2020-07", freq=f"{hours}h", inclusive="left")
    sign = (-1) ** np.arange(len(times))
    gnss = 2.4 + (0.05 - error) * sign
    gnss[np.random.default_rng(0).permutation(len(times))[round(share * len(times)) :]] = np.nan
    site = {"station": "A", "lat": 30.0, "lon": 100.0, "height": 5.0}
    return pd.DataFrame({**site, "time": times, "ztd_model": 2.4 + 0.05 * sign, "ztd_gnss": gnss, "ts": 290 + 2 * sign})


def test_epochs_between_the_steps_are_interpolated_but_never_across_a_long_gap():
    assert interpolated([-900, 2700], [2.0, 2.4]) == pytest.approx(2.1)
    assert interpolated([-3630, 3630], [2.0, 2.4]) == pytest.approx(2.2)
    assert np.isnan(interpolated([-3600, 4000], [2.0, 2.4]))
    assert np.isnan(interpolated([600, 1200], [2.0, 2.4]))
    assert np.isnan(interpolated([-1200, -600], [2.0, 2.4]))
    assert np.isnan(interpolated([], []))


def test_an_epoch_in_gps_time_serves_its_hour():
    assert interpolated([-18, 12 * 3600 - 18], [2.0, 2.4]) == 2.0
    assert interpolated([-18], [2.0]) == 2.0


def test_a_sample_has_the_rms_and_the_weather_of_every_step():
    [sample] = monthly_samples(june(share=0.7), PairRules())[0].itertuples()
    assert (sample.pairs, sample.month, sample.time) == (504, 6, pd.Timestamp("2020-06-01"))
    values = sample.ztd_rms, sample.ztd_mean, sample.ztd_std, sample.ts_mean, sample.ts_std
    assert values == pytest.approx((10, 2.4, 0.05, 290, 2))


@pytest.mark.parametrize("hours", [1, 3, 12])
@pytest.mark.parametrize(("share", "counts"), [(0.62, 1), (0.6, 0), (0.15, 0), (0.02, 0)])
def test_a_month_counts_with_over_60_percent_of_the_pairs_at_their_own_interval(hours, share, counts):
    samples, dropped = monthly_samples(june(hours, share).dropna(), PairRules())
    assert len(samples) == counts
    assert dropped["station-months at most 60% complete"] == 1 - counts


def test_a_spike_is_screened_and_a_steady_bias_is_not():
    rows = june()
    rows["ztd_gnss"] += 0.02
    rows.loc[100, "ztd_gnss"] += 0.4
    samples, dropped = monthly_samples(rows, PairRules())
    assert samples["ztd_rms"].item() == pytest.approx(np.hypot(10, 20), abs=0.02)
    assert list(dropped.values()) == [1]


def test_a_station_at_the_wrong_height_is_dropped():
    samples, dropped = monthly_samples(june().eval("ztd_gnss = ztd_gnss + 0.2"), PairRules())
    assert samples.empty
    assert dropped == {"station-months with an RMS over 50 mm": 1}
