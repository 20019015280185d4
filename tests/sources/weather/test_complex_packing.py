import eccodes
import numpy as np
import pytest

from tmgrid.sources.weather.formats.complex_packing import first_values

POINTS = 16 * 31


def packed(values, **keys):
    message = eccodes.codes_grib_new_from_samples("regular_ll_pl_grib2")
    eccodes.codes_set_values(message, values)
    for key, value in ({"packingType": "grid_complex_spatial_differencing", "bitsPerValue": 16} | keys).items():
        eccodes.codes_set(message, key, value)
    eccodes.codes_set_values(message, values)
    return eccodes.codes_get_message(message)


def by_eccodes(content):
    return eccodes.codes_get_values(eccodes.codes_new_from_message(content))


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(("bits", "size"), [(8, 1e-3), (13, 300), (16, -5e4)])
def test_values_are_those_of_eccodes(order, bits, size):
    values = size * (1 + np.random.default_rng(bits).normal(size=POINTS).cumsum() / 50)
    values[100:200] = values[100]
    content = packed(values, orderOfSpatialDifferencing=order, bitsPerValue=bits)
    for count in POINTS, 48:
        np.testing.assert_allclose(first_values(content, POINTS, count), by_eccodes(content)[:count], rtol=1e-12)


def test_anything_unusual_is_left_to_eccodes():
    values = np.sin(np.arange(POINTS))
    with_gaps = np.where(values > 0.9, 9999, values)
    content = packed(values)
    for other in packed(with_gaps, bitmapPresent=1), packed(values, packingType="grid_simple"), content[:-30] + b"7777":
        assert first_values(other, POINTS, POINTS) is None
    assert first_values(content, POINTS + 1, POINTS) is None


def test_damage_raises_nothing():
    content, random = packed(np.sin(np.arange(POINTS))), np.random.default_rng(0)
    refused = 0
    for _ in range(2000):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(140, 260, 2)] = random.integers(0, 256, 2)
        refused += first_values(damaged.tobytes(), POINTS, POINTS) is None
    assert 500 < refused < 2000


def test_real_messages_of_gfs(real_data):
    unpacked = 0
    with (real_data / "other-weather/gfs.t12z.pgrbf120.2p5deg.grib2").open("rb") as file:
        while message := eccodes.codes_grib_new_from_file(file):
            expected = eccodes.codes_get_values(message)
            values = first_values(eccodes.codes_get_message(message), len(expected), len(expected))
            if values is not None:
                np.testing.assert_allclose(values, expected, atol=1e-12 * np.abs(expected).max())
                unpacked += 1
    assert unpacked > 200
