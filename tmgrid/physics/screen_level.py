"""A weather model's 2 m temperature and vapour pressure, carried from its own ground to a site's height."""

import numpy as np

from tmgrid.physics.constants import DRY_GAS_CONSTANT, LAPSE_RATE, STANDARD_GRAVITY
from tmgrid.physics.humidity import at_same_humidity


def carry_screen_level(results: np.ndarray, sites: np.ndarray, surface: dict[str, np.ndarray]) -> None:
    """Fill in `t2m` and `e2m`. The temperature falls by 6.5 K/km, and the relative humidity stays as it is.

    Parameters
    ----------
    results : (step, site), from `column.integrate_levels`
    sites : (site,), from `column.describe_sites`
    surface : arrays (step, site) by name
        `t2m` in K and `e2m` in hPa. The model's ground is at the geopotential `zs`, or else the pressure `sp`.
    """
    t2m, e2m, zs, sp = (surface.get(name, np.array(np.nan, np.float32)) for name in ("t2m", "e2m", "zs", "sp"))
    rise = (sites["geopotential"] - zs).astype(np.float32)
    with np.errstate(all="ignore"):
        if np.isnan(rise).any():
            by_pressure = DRY_GAS_CONSTANT * (t2m + results["ts"]) / 2 * np.log(sp / results["ps"])
            rise = np.where(np.isnan(rise), by_pressure, rise)
        carried = t2m - LAPSE_RATE / STANDARD_GRAVITY * rise
        results["t2m"] = np.where(np.isnan(results["tm"]), np.nan, carried)
        results["e2m"] = at_same_humidity(e2m, t2m, results["t2m"])
