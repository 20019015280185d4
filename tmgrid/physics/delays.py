"""Closed forms that link delays, pressure and water vapour. Pressures are in hPa, delays in metres."""

import numpy as np

from tmgrid.physics.constants import DRY_GAS_CONSTANT, VAPOUR_GAS_CONSTANT, Refractivity
from tmgrid.physics.heights import column_gravity


def hydrostatic_delay_per_hpa(lat: np.ndarray, height: np.ndarray, constants: Refractivity) -> np.ndarray:
    """ZHD / ps = 1e-6 k1 Rd / g in m/hPa, at a latitude in degrees and a height in metres (Saastamoinen 1972).

    Examples
    --------
    >>> round(1013.25 * hydrostatic_delay_per_hpa(45, 0, Refractivity(77.6, 70.4, 373900)).item(), 3)
    2.307
    """
    return 1e-6 * constants.k1 * DRY_GAS_CONSTANT / column_gravity(lat, height)


def wet_delay_coefficients(constants: Refractivity) -> tuple[float, float]:
    """(a, b) in ZWD = PWV (a + b / Tm), with PWV in mm: a = 1e-8 Rv k2' and b = 1e-8 Rv k3 (Bevis et al. 1994).

    Examples
    --------
    >>> a, b = wet_delay_coefficients(Refractivity(77.6, 70.4, 373900))
    >>> round(30 * (a + b / 280), 3)  # the wet delay of 30 mm of water at a Tm of 280 K
    0.188
    """
    scale = 1e-6 * VAPOUR_GAS_CONSTANT / 100  # the constants are per hPa
    return scale * constants.k2_prime, scale * constants.k3
