"""The units that a column may come in, and the values that are possible on Earth."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmgrid.physics.constants import ZERO_CELSIUS
from tmgrid.physics.humidity import saturation_over_water

Conversion = tuple[float, float]  # ours = theirs x factor + offset


def _units(spellings: dict[str, float | Conversion]) -> dict[str, Conversion]:
    return {
        spelling: how if isinstance(how, tuple) else (how, 0.0)
        for names, how in spellings.items()
        for spelling in names.split()
    }


_LENGTH = _units(
    {
        "m metre metres meter meters 米": 1,
        "mm millimetres millimeters 毫米": 1e-3,
        "cm 厘米": 1e-2,
        "km": 1e3,
        "ft feet": 0.3048,
    }
)
_WATER = _units({"mm kgm-2 kg/m2 毫米": 1, "cm": 10, "m": 1e3})
_PRESSURE = _units({"hpa mb mbar 百帕": 1, "pa 帕": 0.01, "kpa": 10, "mmhg": 1.333224, "inhg": 33.86389})
_TEMPERATURE = _units(
    {"k kelvin": 1, "c celsius 摄氏度": (1, ZERO_CELSIUS), "f fahrenheit": (5 / 9, ZERO_CELSIUS - 160 / 9)}
)
_DEGREES = {"° 度 dd decimal": 1.0, "rad radians": 180 / np.pi}


@dataclass(frozen=True)
class Quantity:
    unit: str
    low: float
    high: float
    units: dict[str, Conversion]
    evident: tuple[str, ...] = ()  # units that the values alone give away, since no other unit could fit them
    mostly_below: float = np.inf  # or else the unit is another

    def convert(self, values: np.ndarray, unit: str) -> np.ndarray:
        factor, offset = self.units[unit_key(unit)]
        return values if (factor, offset) == (1, 0) else np.round(values * factor + offset, 10)

    def possible(self, values: np.ndarray) -> np.ndarray:
        return (values >= self.low) & (values <= self.high)


_TOTAL_DELAY = Quantity("m", 0.5, 3.0, _LENGTH, ("mm", "cm"))
_HEIGHT = Quantity("m", -900, 9000, _LENGTH)
_QUANTITIES = {
    "lat": Quantity("°", -90, 90, _units({**_DEGREES, "n north": 1, "s south": -1})),
    "lon": Quantity("°", -360, 360, _units({**_DEGREES, "e east": 1, "w west": -1})),
    "height": _HEIGHT,
    "ellipsoidal_height": _HEIGHT,
    "any_height": _HEIGHT,
    "ztd": _TOTAL_DELAY,
    "ztd_model": _TOTAL_DELAY,
    "ztd_gnss": _TOTAL_DELAY,
    "zhd": _TOTAL_DELAY,
    "ztd_sigma": Quantity("m", 0, np.inf, _LENGTH, mostly_below=0.7),
    "zwd": Quantity("m", -0.1, 0.7, _LENGTH),
    "pwv": Quantity("mm", -15, 120, _WATER),
    "tm": Quantity("K", 180, 330, _TEMPERATURE),
    "ts": Quantity("K", 175, 340, _TEMPERATURE),
    "dew_point": Quantity("K", 160, 320, _TEMPERATURE),
    "ps": Quantity("hPa", 250, 1150, _PRESSURE, ("Pa", "kPa")),
    "es": Quantity("hPa", 0, 80, _PRESSURE),
    "rh": Quantity("%", 0, 110, _units({"% percent pct": 1, "1 fraction 0-1": 100})),
}


def quantity(name: str) -> Quantity | None:
    return _QUANTITIES.get(name)


def unit_key(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit.replace("º", "°")).lower().replace("−", "-")
    return re.sub(r"degrees?|deg|[°\s_^*()\[\]]", "", text) or "°"


def is_unit(name: str, text: str) -> bool:
    known = quantity(name)
    return bool(known and text.strip() and unit_key(text) in known.units)


def only_possible(name: str, values: np.ndarray) -> np.ndarray:
    known = quantity(name)
    return np.where(known.possible(values), values, np.nan) if known else values


def vapour_pressure_of(rh: np.ndarray, ts: np.ndarray) -> np.ndarray:
    return np.minimum(rh, 100) / 100 * saturation_over_water(ts)


def add_vapour_pressure(table: dict[str, Any]) -> None:
    if "es" not in table and "dew_point" in table:
        table["es"] = saturation_over_water(table["dew_point"])
    elif "es" not in table and "rh" in table and "ts" in table:
        table["es"] = vapour_pressure_of(table["rh"], table["ts"])
