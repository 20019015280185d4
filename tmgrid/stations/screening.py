"""Which epochs to distrust, and why. One that fails a check is never replaced."""

import numpy as np

from tmgrid.physics.constants import DELAY_PER_HPA
from tmgrid.stations.barometer import Fault, check_pressure, shared_dips, usual_pressure
from tmgrid.stations.interpolate import station_clock
from tmgrid.stations.outliers import far_from_product, spikes
from tmgrid.stations.readings import Epochs
from tmgrid.stations.reasons import Reasons

_FROM_PRODUCT = 5.0  # hPa that a barometer may differ, plus three of the errors that carrying and forecasting add
_WET_DELAYS = (-0.03, 0.65)  # m; noise can take dry air a little below zero
_AGREES = 0.05  # m of wet delay from the product's, which clears an epoch of being a spike


def _in_order(epochs: Epochs, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The wanted rows, by station and then time, and their station clock."""
    rows = np.flatnonzero(wanted)
    clock = station_clock(epochs.site[rows], epochs.times[rows])
    order = np.argsort(clock, kind="stable")
    return rows[order], clock[order]


def screen_pressure(
    reasons: Reasons, epochs: Epochs, ps: np.ndarray, ztd: np.ndarray, zwd: np.ndarray, product: dict[str, np.ndarray]
) -> None:
    """`ps` is NaN where it is not measured."""
    lat, height = (epochs.sites[name].to_numpy() for name in ("lat", "height"))
    fault = check_pressure(site=epochs.site, times=epochs.times, ps=ps, ztd=ztd, lat=lat, height=height)
    alone, excess = np.isnan(product["ps"]), ps - product["ps"]
    differs = np.abs(excess) > _FROM_PRODUCT + 3 * product["ps_error"]
    rows, clock = _in_order(epochs, reasons.usable & ~np.isnan(excess))
    if differs[rows].any():
        ztd_excess = zwd - product["zwd"] + DELAY_PER_HPA * excess
        depth = usual_pressure(lat, height)[0][epochs.site] - product["ps"]
        differs[rows] &= ~shared_dips(clock, excess[rows], ztd_excess[rows], differs[rows], depth[rows])
    reasons.add("pressure looks reduced to sea level", (fault == Fault.SEA_LEVEL) & (alone | differs))
    reasons.add("pressure disagrees with the product", differs)
    reasons.add("pressure does not fit the station's height", (fault == Fault.HEIGHT) & alone)
    reasons.add("pressure jumps, as from a faulty barometer", (fault == Fault.ERRATIC) & alone)


def screen_wet_delay(
    reasons: Reasons, epochs: Epochs, zwd: np.ndarray, sigma: np.ndarray, product: dict[str, np.ndarray]
) -> None:
    """`sigma` is the file's own error of the delay, or 0."""
    impossible = (zwd < _WET_DELAYS[0]) | (zwd > _WET_DELAYS[1])
    reasons.add("delay and pressure give an impossible wet delay", impossible)
    rows, clock = _in_order(epochs, reasons.usable)
    if not len(rows):
        return
    excess = zwd - product["zwd"]
    spiked, far = np.zeros((2, len(zwd)), bool)
    spiked[rows] = spikes(clock, zwd[rows], sigma[rows])
    if not np.isnan(excess).all():
        far[rows] = far_from_product(clock, excess[rows], sigma[rows])
    reasons.add("delay disagrees with the product", far)
    reasons.add("delay jumps away from its neighbours", spiked & ~(np.abs(excess) <= _AGREES))
