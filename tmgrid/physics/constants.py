"""Physical constants, in SI units unless a comment says otherwise."""

from typing import NamedTuple

DRY_GAS_CONSTANT = 287.058
VAPOUR_GAS_CONSTANT = 461.52
EPSILON = DRY_GAS_CONSTANT / VAPOUR_GAS_CONSTANT
STANDARD_GRAVITY = 9.80665
LAPSE_RATE = 0.0065
GRAVITY_FALL = 0.28e-6  # per metre of height, as a share of the gravity in the air above
ZERO_CELSIUS = 273.15
DELAY_PER_HPA = 0.00228  # m, anywhere: enough for checks and error estimates
METRES_PER_DEGREE = 111_195  # of latitude


class Refractivity(NamedTuple):
    """N = k1 (p - e)/T + k2 e/T + k3 e/T^2, with pressures in hPa."""

    k1: float
    k2: float
    k3: float

    @property
    def k2_prime(self) -> float:
        return self.k2 - self.k1 * EPSILON


REFRACTIVITY = {
    "bevis1994": Refractivity(77.60, 70.4, 373900.0),
    "rueger2002": Refractivity(77.6890, 71.2952, 375463.0),
    "zhang": Refractivity(77.60, 69.40, 370100.0),
}
