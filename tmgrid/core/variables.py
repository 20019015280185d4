"""Every quantity that tmgrid writes, declared once."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

ConstantsName = Literal["bevis1994", "rueger2002", "zhang"]


class Status(IntEnum):
    MISSING = 0
    PRELIMINARY = 1
    FINAL = 2


@dataclass(frozen=True)
class Variable:
    units: str
    long_name: str
    standard_name: str = ""
    tolerance: float = 0.0  # two computations of one column agree within this
    quantum: float = 0.0  # stored values are multiples of this power of two; 0 keeps 11 significant bits

    @property
    def attrs(self) -> dict[str, str]:
        names = {"units": self.units, "long_name": self.long_name, "standard_name": self.standard_name}
        return {key: value for key, value in names.items() if value}


# In the order of the column kernel's output.
QUANTITIES = {
    "tm": Variable("K", "weighted mean temperature", "", 0.2, 2**-5),
    "zhd": Variable("m", "zenith hydrostatic delay", "", 6e-4, 2**-15),
    "zwd": Variable("m", "zenith wet delay", "", 3e-4, 2**-15),
    "ztd": Variable("m", "zenith total delay", "", 9e-4, 2**-15),
    "pwv": Variable("kg m-2", "precipitable water vapour", "atmosphere_mass_content_of_water_vapor", 0.05, 2**-7),
    "ts": Variable("K", "air temperature", "air_temperature", 0.05, 2**-7),
    "es": Variable("hPa", "water vapour pressure", "water_vapor_partial_pressure_in_air", 0.05),
    "ps": Variable("hPa", "air pressure", "air_pressure", 0.1, 2**-6),
}

# In the order of an accuracy model's output.
ACCURACY = {
    "ztd_rms": Variable("mm", "estimated monthly RMS error of the zenith total delay"),
    "ztd_rms_low": Variable("mm", "lower end of the 90 % interval of ztd_rms"),
    "ztd_rms_high": Variable("mm", "upper end of the 90 % interval of ztd_rms"),
    "station_distance": Variable("km", "distance to the nearest training station"),
    "unfamiliar": Variable("1", "whether the inputs are unlike the training data"),
}

VARIABLES = QUANTITIES | {
    "height": Variable("m", "mean height of the surface above the geoid", "surface_altitude"),
    "lat": Variable("degrees_north", "latitude", "latitude"),
    "lon": Variable("degrees_east", "longitude", "longitude"),
    "ellipsoidal_height": Variable("m", "height above the WGS 84 ellipsoid", "height_above_reference_ellipsoid"),
    "height_carried": Variable("m", "mean distance over which stored nodes were carried to the height"),
    "tm_carry_error": Variable("K", "RMS error that carrying adds to the weighted mean temperature"),
    "ztd_carry_error": Variable("m", "RMS error that carrying adds to the zenith total delay"),
    "ztd_sigma": Variable("m", "standard error of the zenith total delay"),
    "pwv_sigma": Variable("kg m-2", "standard error of the precipitable water vapour"),
    "rh": Variable("%", "relative humidity", "relative_humidity"),
    **ACCURACY,
}


def describe(name: str) -> Variable:
    """A variable of the table, or a model's `tm_<model>`."""
    if name not in VARIABLES and name.startswith("tm_"):
        return Variable("K", f"weighted mean temperature from the model {name[3:]}", quantum=QUANTITIES["tm"].quantum)
    return VARIABLES[name]
