"""Closed forms that link delays, pressure and water vapour. Pressures are in hPa, delays in metres."""

import numpy as np

from tmgrid.physics.constants import DRY_GAS_CONSTANT, VAPOUR_GAS_CONSTANT, Refractivity
from tmgrid.physics.heights import column_gravity


def hydrostatic_delay_per_hpa(lat: np.ndarray, height: np.ndarray, constants: Refractivity) -> np.ndarray:
    """ZHD = 1e-6 k1 Rd ps / g, divided by ps."""
    return 1e-6 * constants.k1 * DRY_GAS_CONSTANT / column_gravity(lat, height)


def wet_delay_coefficients(constants: Refractivity) -> tuple[float, float]:
    """(a, b) in ZWD = PWV (a + b / Tm), with PWV in mm."""
    scale = 1e-6 * VAPOUR_GAS_CONSTANT / 100  # the constants are per hPa
    return scale * constants.k2_prime, scale * constants.k3
