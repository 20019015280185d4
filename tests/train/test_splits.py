import pandas as pd
import pytest

from tmgrid.core.training_recipe import Split
from tmgrid.train.splits import TEST_STATIONS, label_rows

TWINS = [{"59758", "CHM00059758"}, {"BJFS", "bjfs", "BJFS (2)"}, {"NEXT"}]
ROWS = pd.DataFrame(
    [
        ("59758", 20.03, 110.35),
        ("CHM00059758", 20.0, 110.25),
        ("BJFS", 39.609, 115.892),
        ("bjfs", 39.609, 115.892),
        ("BJFS (2)", 39.613, 115.895),
        ("NEXT", 39.63, 115.892),
    ],
    columns=["station", "lat", "lon"],
).assign(time=pd.Timestamp("2020"))


def held(seed=0, **split):
    return set(ROWS.station[label_rows(ROWS, Split(**split), seed) == TEST_STATIONS])


@pytest.mark.parametrize("twins", TWINS)
def test_a_named_station_takes_its_twins_with_it(twins):
    assert all(held(test_stations=[name]) == twins for name in twins)


def test_twins_are_drawn_as_one():
    assert all(held(seed, station_share=0.3) in TWINS for seed in range(10))
