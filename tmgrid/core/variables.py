"""Every variable that tmgrid writes, declared once."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import numpy as np

from tmgrid.core.origin import Status, WeatherModel

ConstantsName = Literal["bevis1994", "rueger2002", "zhang"]
GRIDDED = ("time", "lat", "lon")


@dataclass(frozen=True)
class Variable:
    units: str
    long_name: str
    standard_name: str = ""
    tolerance: float = math.inf  # two sources of one column must agree within this
    quantum: float = 0.0  # stored values are multiples of this power of two; 0 keeps 11 significant bits
    dims: tuple[str, ...] = GRIDDED
    dtype: str = "f4"
    average: Literal["mean", "worst", "largest", "common"] = "mean"
    flags: type[IntEnum] | None = None
    comment: str = ""

    @property
    def missing(self) -> Any:
        """The value of a step that has no data."""
        return np.dtype(self.dtype).type(np.nan if self.dtype.startswith("f") else 0)

    @property
    def attrs(self) -> dict[str, Any]:
        names = {"units": self.units, "long_name": self.long_name, "standard_name": self.standard_name}
        names["comment"] = self.comment
        attrs: dict[str, Any] = {key: value for key, value in names.items() if value}
        if self.flags:
            attrs["flag_values"] = np.array(list(self.flags), self.dtype)
            attrs["flag_meanings"] = " ".join(flag.name.lower() for flag in self.flags)
        return attrs


# What any column gives, a sounding's too. Each has its formula in `physics/column.py`.
COLUMN = {
    "tm": Variable("K", "weighted mean temperature", tolerance=0.2, quantum=2**-5),
    "zhd": Variable("m", "zenith hydrostatic delay", tolerance=6e-4, quantum=2**-15),
    "zwd": Variable("m", "zenith wet delay", tolerance=3e-4, quantum=2**-15),
    "ztd": Variable("m", "zenith total delay", tolerance=9e-4, quantum=2**-15),
    "pwv": Variable(
        "kg m-2", "precipitable water vapour", "atmosphere_mass_content_of_water_vapor", tolerance=0.05, quantum=2**-7
    ),
    "ts": Variable("K", "air temperature", "air_temperature", tolerance=0.05, quantum=2**-7),
    "es": Variable("hPa", "water vapour pressure", "water_vapor_partial_pressure_in_air", tolerance=0.05),
    "ps": Variable("hPa", "air pressure", "air_pressure", tolerance=0.1, quantum=2**-6),
}

# How the column's values change with height. They make sense only around the height that they were taken at.
LAYERS = {
    "tm_lapse": Variable(
        "K km-1",
        "fall of the weighted mean temperature with height",
        quantum=2**-5,
        comment="Tm at the height h, in metres, is tm - tm_lapse * (h - height) / 1000.",
    ),
    "zhd_scale": Variable(
        "m",
        "scale height of the zenith hydrostatic delay",
        quantum=4,
        comment="ZHD at the height h is zhd * exp(-(h - height) / zhd_scale).",
    ),
    "zwd_scale": Variable(
        "m",
        "scale height of the zenith wet delay and the water vapour",
        comment="ZWD at the height h is zwd * exp(-(h - height) / zwd_scale), and likewise PWV.",
    ),
}
SCREEN_LEVEL = {
    "t2m": Variable("K", "2 m temperature of the weather model, carried to the height", quantum=2**-6),
    "e2m": Variable("hPa", "2 m vapour pressure of the weather model, carried to the height"),
}
# All that is integrated. A product has those of the screen level only if its weather does.
QUANTITIES = COLUMN | LAYERS | SCREEN_LEVEL

# Where each step came from. These travel with the values, from the weather cube to the store.
_STEP = ("time",)
ORIGIN = {
    "status": Variable("", "quality of the weather data", dims=_STEP, dtype="i1", average="worst", flags=Status),
    "lead": Variable("h", "time since the start of the forecast", "forecast_period", dims=_STEP, average="largest"),
    "weather_model": Variable("", "weather model", dims=_STEP, dtype="i1", average="common", flags=WeatherModel),
    "levels": Variable("1", "number of levels integrated, or 0 if unknown", dims=_STEP, dtype="i2", average="common"),
    "level_error": Variable("m", "RMS error of ztd from having fewer levels than ERA5", dims=_STEP, average="largest"),
}

# In the order of an accuracy model's output.
ACCURACY = {
    "ztd_rms": Variable("mm", "estimated monthly RMS error of the zenith total delay"),
    "ztd_rms_low": Variable("mm", "lower end of the 90 % interval of ztd_rms"),
    "ztd_rms_high": Variable("mm", "upper end of the 90 % interval of ztd_rms"),
    "station_distance": Variable("km", "distance to the nearest training station"),
    "unfamiliar": Variable("1", "whether the inputs are unlike the training data"),
    "ztd_bias": Variable("mm", "estimated monthly mean error of the zenith total delay, model minus GNSS"),
}

VARIABLES = {
    **QUANTITIES,
    **ORIGIN,
    "height": Variable("m", "mean height of the surface above the geoid", "surface_altitude", dims=("lat", "lon")),
    "steps": Variable("1", "number of time steps in the mean", dims=_STEP, dtype="i4"),
    "lat": Variable("degrees_north", "latitude", "latitude"),
    "lon": Variable("degrees_east", "longitude", "longitude"),
    "ellipsoidal_height": Variable("m", "height above the WGS 84 ellipsoid", "height_above_reference_ellipsoid"),
    "height_carried": Variable("m", "mean distance over which stored nodes were carried to the height"),
    "tm_model_sigma": Variable("K", "standard error of the model's weighted mean temperature"),
    "tm_carry_error": Variable("K", "RMS error that carrying adds to the weighted mean temperature"),
    "ztd_carry_error": Variable("m", "RMS error that carrying adds to the zenith total delay"),
    "ztd_sigma": Variable("m", "standard error of the zenith total delay"),
    "pwv_product": Variable("kg m-2", "precipitable water vapour of the weather product"),
    "pwv_sigma": Variable("kg m-2", "standard error of the precipitable water vapour"),
    "rh": Variable("%", "relative humidity", "relative_humidity"),
    **ACCURACY,
}


def describe(name: str) -> Variable:
    """A variable of the table, or a model's `tm_<model>`."""
    if name not in VARIABLES and name.startswith("tm_"):
        return Variable("K", f"weighted mean temperature from the model {name[3:]}", quantum=QUANTITIES["tm"].quantum)
    return VARIABLES[name]


def missing_values(names: Iterable[Hashable]) -> dict[Hashable, Any]:
    """What each of these variables holds at a step without data."""
    return {name: describe(str(name)).missing for name in names}


def surface_readings(values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """`ts`, `es` and `ps` as a station would read them, for the Tm models: the 2 m values wherever they exist."""
    readings = {name: values[name] for name in ("ts", "es", "ps")}
    for name, at_two_metres in {"ts": "t2m", "es": "e2m"}.items():
        if at_two_metres in values:
            readings[name] = np.where(np.isnan(values[at_two_metres]), values[name], values[at_two_metres])
    return readings
