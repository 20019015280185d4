"""Units as files write them."""

import re
from functools import cache
from typing import Any

from tmgrid.physics.constants import ZERO_CELSIUS

_CELSIUS = ["c", "degc", "°c", "celsius", "degreec", "degreesc", "degreecelsius", "degreescelsius"]
# Spellings that Pint would misread or reject, and the commonest, for which loading it would add a quarter to a build.
_SPELLINGS: dict[str, dict[str, float]] = {
    "K": dict.fromkeys(["k", "kelvin", "degk", "degreesk", *_CELSIUS], 1),
    "hPa": dict.fromkeys(["hpa", "mb", "mbar", "millibar", "millibars"], 1.0) | {"pa": 0.01},
    "1": dict.fromkeys(["1", "1.0", "kgkg-1", "kg/kg", "fraction", "(0-1)"], 1.0) | {"%": 0.01},
    "m": dict.fromkeys(["m", "gpm"], 1),
    "m2 s-2": {"m2s-2": 1},
    "kg m-2": dict.fromkeys(["kgm-2", "mm"], 1),
    "h": {"h": 1, "hours": 1, "days": 24},
}


def compact(units: object) -> str:
    return re.sub(r"[\s*^_]", "", str(units).lower())


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _with_powers(units: str) -> str:
    """CF writes m2 s-2 for what Pint calls m**2 s**-2."""
    return re.sub(r"(?<=[A-Za-z])(?=-?\d)", "**", units)


def conversion(units: str, target: str) -> tuple[float, float] | None:
    """The scale and offset that turn `units` into `target`, or None if they measure something else.

    Examples
    --------
    >>> conversion("gram / kilogram", "1")
    (0.001, 0.0)
    """
    spelling = compact(units)
    if spelling in _SPELLINGS[target]:
        return _SPELLINGS[target][spelling], ZERO_CELSIUS if spelling in _CELSIUS else 0.0
    if not spelling or any(spelling in others for others in _SPELLINGS.values()):
        return None
    if len(units) > 60 or re.search(r"\d{3}|\d\W*(\*\*|\^)", _with_powers(units)):  # Pint would work out 9**9**9
        return None
    try:
        zero, one = (_registry().Quantity(x, _with_powers(units)).m_as(_with_powers(target)) for x in (0.0, 1.0))
    except Exception:  # its parser has many, such as TokenError and AssertionError
        return None
    return one - zero, zero
