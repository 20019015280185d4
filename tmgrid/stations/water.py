"""From zenith total delay to precipitable water: PWV = (ZTD - ZHD) / (a + b / Tm)."""

import datetime as dt
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from tmgrid.core.period import Duration
from tmgrid.core.recipe import ConstantsName
from tmgrid.core.recipe_file import Section
from tmgrid.models.tm.model import TmModel
from tmgrid.physics.constants import REFRACTIVITY, Refractivity
from tmgrid.physics.delays import hydrostatic_delay_per_hpa, wet_delay_coefficients
from tmgrid.sources.met import READINGS
from tmgrid.sources.tables.units import vapour_pressure_of
from tmgrid.stations.mean_temperature import mean_temperature
from tmgrid.stations.readings import Epochs, from_readings
from tmgrid.stations.reasons import ADVICE, NO_POSITION, NO_PRESSURE, Reasons
from tmgrid.stations.screening import screen_pressure, screen_wet_delay
from tmgrid.stations.tables import log_reasons, rounded, with_inputs, words

Fields = dict[str, Any]  # a value for each epoch
ProductReader = Callable[[Epochs, np.timedelta64], Fields]

# Standard errors that are assumed, not measured here.
_ZTD_SIGMA = 0.004  # m. A file's formal error leaves out orbits, antennas and mapping, so it can only raise this
_PRODUCT_PS_SIGMA = 1.0  # hPa
_SCREEN = {"ts": "t2m", "es": "e2m"}
_SOURCES = ["", "table", "met", "product"]
_TABLE, _MET, _PRODUCT = 1, 2, 3
PRODUCT_FIELDS = ("tm", "zwd", *READINGS, "t2m", "e2m", "tm_carry_error")
_UNKNOWN_WEATHER = (*PRODUCT_FIELDS, "tm_error", "ps_error")


class PwvSettings(Section):
    constants: ConstantsName = "bevis1994"
    max_gap: Duration = Field(default=dt.timedelta(hours=3), le=dt.timedelta(days=1))
    ztd_sigma: float | None = Field(default=None, ge=0, le=0.1)
    ps_sigma: float = Field(default=0.5, ge=0, le=20)
    met_distance: float = Field(default=50, ge=0, le=200)


def _first_known(table: Any, met: Any, product: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first value among the table's, the readings' and the product's, and which of `_SOURCES` it is."""
    values = [np.asarray(column, float) for column in (table, met, product)]  # None becomes NaN
    known = [~np.isnan(column) for column in values]
    return np.select(known, values, np.nan), np.select(known, [_TABLE, _MET, _PRODUCT])


def _vapour_pressure(measured: Any, ts: np.ndarray) -> Any:
    """A source's own `es`, else that of its `rh` at a temperature from any source."""
    if "rh" not in measured:
        return measured.get("es")
    es = np.asarray(measured.get("es", np.nan), float)
    return np.where(np.isnan(es), vapour_pressure_of(np.asarray(measured["rh"], float), ts), es)


def _weather(delays: pd.DataFrame, separate: Fields, product: Fields) -> tuple[Fields, Fields]:
    """`ps`, `ts` and `es`, and the source of each."""
    if not np.isnan(product["t2m"]).all():  # the Tm models were fitted to readings at 2 m
        at_screen = ~np.isnan(product["t2m"] + product["e2m"])
        product = product | {name: np.where(at_screen, product[own], product[name]) for name, own in _SCREEN.items()}
    values: Fields = {}
    sources: Fields = {}
    for name in ("ps", "ts"):
        values[name], sources[name] = _first_known(delays.get(name), separate.get(name), product[name])
    measured = [_vapour_pressure(source, values["ts"]) for source in (delays, separate)]
    values["es"], sources["es"] = _first_known(measured[0], measured[1], product["es"])
    return values, sources


def _pressure_sigma(source: np.ndarray, separate: Fields, product: Fields, settings: PwvSettings) -> np.ndarray:
    of_met = np.hypot(settings.ps_sigma, separate.get("ps_error", 0))
    of_product = np.hypot(_PRODUCT_PS_SIGMA, product["ps_error"])
    return np.select([source == _MET, source == _PRODUCT], [of_met, of_product], settings.ps_sigma)


def _water(
    zwd: np.ndarray, variance: np.ndarray, tm: np.ndarray, tm_sigma: Any, constants: Refractivity
) -> tuple[np.ndarray, np.ndarray]:
    """PWV and its standard error in mm, from the wet delay in metres and Tm in K."""
    a, b = wet_delay_coefficients(constants)
    metres_per_mm = a + b / tm
    pwv = zwd / metres_per_mm
    error_from_tm = pwv * b * tm_sigma / tm**2
    return pwv, np.sqrt(variance + error_from_tm**2) / metres_per_mm


def pwv_table(
    delays: pd.DataFrame,
    *,
    met: pd.DataFrame | None,
    stations: pd.DataFrame | None,
    product: ProductReader | None,
    model: TmModel | None,
    settings: PwvSettings,
) -> pd.DataFrame:
    """The tables are as their readers give them; `stations` may place the weather stations of `met`."""
    epochs, max_gap, reasons = Epochs.of(delays), np.timedelta64(settings.max_gap), Reasons(len(delays))
    unknown = np.broadcast_to(np.nan, len(delays))
    modelled = product(epochs, max_gap) if product else dict.fromkeys(_UNKNOWN_WEATHER, unknown)
    separate = {} if met is None else from_readings(epochs, met, stations, max_gap, settings.met_distance)
    weather, sources = _weather(delays, separate, modelled)

    constants = REFRACTIVITY[settings.constants]
    lat, height = (epochs.sites[name].to_numpy() for name in ("lat", "height"))
    per_hpa = hydrostatic_delay_per_hpa(lat, height, constants)[epochs.site]
    ztd, formal = delays["ztd"].to_numpy(float), np.fmax(np.asarray(delays.get("ztd_sigma", unknown), float), 0)
    zhd = per_hpa * weather["ps"]
    zwd = ztd - zhd

    reasons.add("no plausible delay", np.isnan(ztd) | np.isinf(formal))
    reasons.add(NO_POSITION, np.isnan(per_hpa))
    reasons.add(NO_PRESSURE, np.isnan(weather["ps"]))
    screen_pressure(reasons, epochs, np.where(sources["ps"] == _PRODUCT, np.nan, weather["ps"]), ztd, zwd, modelled)
    screen_wet_delay(reasons, epochs, zwd, formal, modelled)
    zhd[~reasons.usable] = zwd[~reasons.usable] = np.nan

    tm = mean_temperature(delays.assign(**weather), modelled, model, reasons)
    ztd_sigma = np.maximum(formal, _ZTD_SIGMA) if settings.ztd_sigma is None else settings.ztd_sigma
    zhd_sigma = per_hpa * _pressure_sigma(sources["ps"], separate, modelled, settings)
    pwv, pwv_sigma = _water(zwd, ztd_sigma**2 + zhd_sigma**2, tm.values, tm.sigma, constants)

    results = {"zhd": zhd, "zwd": zwd, "tm": tm.values, "pwv": pwv, "pwv_sigma": pwv_sigma} | weather
    results |= {f"{name}_source": words(source, _SOURCES) for name, source in sources.items()}
    results["tm_source"] = tm.sources
    if np.any(separate.get("distance", 0) > 1):
        results["met_distance"] = separate["distance"]
    if product:
        results |= {"method": modelled["method"], "height_carried": modelled["carried"]}
        results["pwv_product"], _ = _water(modelled["zwd"], unknown, modelled["tm"], unknown, constants)
    results = rounded(results) | {"reason": words(reasons.codes, reasons.texts)}
    if product:
        results |= {"status": modelled["status"], "lead": modelled["lead"]}
    table = with_inputs((item for item in delays.items() if item[0] not in READINGS), 6, results)
    log_reasons(table, reasons.codes, "no row gives water vapour", ADVICE)
    return table
