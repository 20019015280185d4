import numpy as np
import pandas as pd
import pytest

from tests.simulated_pairs import BUNDLED
from tmgrid.accuracy.terrain import Surroundings, span
from tmgrid.core.grid import Grid, Region
from tmgrid.physics.sphere import middle_longitude
from tmgrid.physics.terrain_statistics import window_statistics
from tmgrid.sources.terrain import node_heights

GLOBE = Grid(Region(west=-180, east=180, south=-90, north=90), 0.25)
KM = 6371 * np.pi / 180


@pytest.fixture(scope="module")
def globe():
    return node_heights(BUNDLED, GLOBE).height.astype(float)


def brute_force(height, lat, lon, size):
    """Picks the window's cells from the whole globe, one window at a time."""
    cosine = np.cos(np.radians(np.clip(GLOBE.lat, -89.9375, 89.9375)))[:, None]
    across = np.abs((GLOBE.lon - lon + 180) % 360 - 180) * KM * cosine
    rows, columns = np.nonzero((np.abs(GLOBE.lat - lat)[:, None] * KM <= size / 2) & (across <= size / 2))
    cells, area = height[rows, columns], cosine[rows, 0]
    above, below = np.minimum(rows + 1, len(height) - 1), np.maximum(rows - 1, 0)
    north = (height[above, columns] - height[below, columns]) / ((above - below) * 250 * KM)
    east = (height[rows, (columns + 1) % 1440] - height[rows, columns - 1]) / (500 * KM * area)
    mean = np.average(cells, weights=area)
    std = np.average((cells - mean) ** 2, weights=area) ** 0.5
    return {
        "std": std,
        "cutting_depth": mean - cells.min(),
        "relief": np.ptp(cells),
        "roughness": np.average(np.sqrt(1 + north**2 + east**2), weights=area),
        "variation": std / max(mean, 50),
    }


@pytest.mark.parametrize(
    ("lat", "lon"),
    [(28, 87), (42.75, 89.25), (0, -140), (67, 179.75), (-17, -180), (51.5, 0), (79, 15), (-85, -179.5), (-90, 0)],
)
def test_features_equal_brute_force_from_only_the_terrain_within_reach(globe, lat, lon):
    point = pd.DataFrame({"lat": [lat], "lon": [lon]}, dtype=float)
    surroundings = Surroundings.of(BUNDLED, span(point.lat.values, point.lon.values), 4700)
    features = surroundings.with_features(point, (230, 4700)).iloc[0]
    for window, size in (("near", 230), ("far", 4700)):
        for name, expected in brute_force(globe, lat, lon, size).items():
            floor = 1 if name == "roughness" else 0
            assert features[f"{window}_{name}"] - floor == pytest.approx(expected - floor, rel=1e-5, abs=1e-11), name


@pytest.mark.parametrize("lat", [0, 45, 75])
def test_a_window_is_square_in_kilometres(lat):
    lats = lat + np.arange(-40, 41) * 0.25
    height = np.zeros((81, 1440))
    height[40, 0] = 1000  # on the seam
    sees_peak = window_statistics(height, lats, 0.25, 1000)["relief"] > 0
    assert sees_peak[:, 0].sum() * 0.25 * KM == pytest.approx(1000, abs=30)
    assert sees_peak[40].sum() * 0.25 * KM * np.cos(np.radians(lat)) == pytest.approx(1000, abs=30)


def test_a_station_between_nodes_gets_the_mean_of_theirs():
    points = pd.DataFrame({"lat": [66.0, 66.0, 66.0], "lon": [179.75, -180, 179.875]})
    surroundings = Surroundings.of(BUNDLED, Region(west=170, east=-170, south=60, north=70), 4700)
    features = surroundings.with_features(points, (230, 4700)).drop(columns="lon")
    np.testing.assert_allclose(features.iloc[2], features.iloc[:2].mean())


def test_the_middle_of_longitudes_may_lie_on_the_date_line():
    assert middle_longitude(np.array([70, 100, 140])) == 105
    assert middle_longitude(np.array([-10, 20])) == 5
    assert abs(middle_longitude(np.array([170, -170]))) == 180
