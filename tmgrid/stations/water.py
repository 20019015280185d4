"""From zenith total delay to precipitable water: PWV = (ZTD - ZHD) / (a + b / Tm)."""

import datetime as dt
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from tmgrid.core.errors import TmgridError
from tmgrid.core.period import Duration
from tmgrid.core.recipe import ConstantsName
from tmgrid.core.recipe_file import Section
from tmgrid.models.tm.files import load_model
from tmgrid.physics.constants import REFRACTIVITY, Refractivity
from tmgrid.physics.delays import hydrostatic_delay_per_hpa, wet_delay_coefficients
from tmgrid.physics.slab import carrying_error
from tmgrid.sources.met import READINGS
from tmgrid.sources.tables.units import vapour_pressure_of
from tmgrid.stations.barometer import Fault, check_pressure
from tmgrid.stations.readings import Epochs, from_readings
from tmgrid.stations.tables import log_reasons, rounded, with_inputs, words

log = logging.getLogger(__name__)

ProductReader = Callable[[Epochs, np.timedelta64], dict[str, Any]]

DEFAULT_MODEL = "anomaly"
# Standard errors that are assumed, not measured here.
_ZTD_SIGMA = 0.004  # m, where a file gives none
_PRODUCT_PS_SIGMA = 1.0  # hPa
_PRODUCT_TM_SIGMA = 1.6  # K: ERA5 against Chinese radiosondes, doi:10.1007/s00190-019-01290-6
_FROM_PRODUCT = 5.0  # hPa that a barometer may differ, plus three errors of carrying
_WET_DELAYS = (-0.03, 0.65)  # m; noise can take dry air a little below zero
_SOURCES = ["", "table", "met", "product"]
_TABLE, _MET, _PRODUCT, _MODEL = 1, 2, 3, 4

_NO_POSITION, _NO_PRESSURE = "no position", "no pressure"
_NO_TEMPERATURE, _NO_HUMIDITY = "no temperature for the Tm model", "no humidity for the Tm model"
_ADVICE = {
    _NO_POSITION: "list the station, with lat, lon and height, in a table given with --stations",
    _NO_PRESSURE: "it comes from a column ps, from --met, or from --recipe",
    _NO_TEMPERATURE: "it comes from a column ts, from --met, or from --recipe",
    _NO_HUMIDITY: "add a column es or rh, or use --tm bevis",
}


class PwvSettings(Section):
    constants: ConstantsName = "bevis1994"
    max_gap: Duration = Field(default=dt.timedelta(hours=3), le=dt.timedelta(days=1))
    ztd_sigma: float | None = Field(default=None, ge=0, le=0.1)
    ps_sigma: float = Field(default=0.5, ge=0, le=20)


class _Reasons:
    """The first reason that each row meets."""

    def __init__(self, rows: int) -> None:
        self.codes, self.texts = np.zeros(rows, np.int8), [""]

    def add(self, text: str, rows: np.ndarray) -> None:
        self.codes[rows & (self.codes == 0)] = len(self.texts)
        self.texts.append(text)

    @property
    def usable(self) -> np.ndarray:
        return self.codes == 0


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


def _weather(
    delays: pd.DataFrame, separate: dict[str, np.ndarray], product: dict[str, np.ndarray]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """`ps`, `ts` and `es`, each with its source."""
    ps, ts = (_first_known(delays.get(name), separate.get(name), product[name]) for name in ("ps", "ts"))
    es = _first_known(_vapour_pressure(delays, ts[0]), _vapour_pressure(separate, ts[0]), product["es"])
    return {"ps": ps, "ts": ts, "es": es}


def _check_pressure(
    reasons: _Reasons, epochs: Epochs, measured: np.ndarray, ztd: np.ndarray, product: dict[str, np.ndarray]
) -> None:
    alone = np.isnan(product["ps"])
    lat, height = (epochs.sites[name].to_numpy() for name in ("lat", "height"))
    fault = check_pressure(site=epochs.site, times=epochs.times, ps=measured, ztd=ztd, lat=lat, height=height)
    differs = np.abs(measured - product["ps"]) > _FROM_PRODUCT + 3 * carrying_error("ps", product["carried"])
    reasons.add("pressure looks reduced to sea level", (fault == Fault.SEA_LEVEL) & (alone | differs))
    reasons.add("pressure disagrees with the product", differs)
    reasons.add("pressure does not fit the station's height", (fault == Fault.HEIGHT) & alone)
    reasons.add("pressure jumps, as from a faulty barometer", (fault == Fault.ERRATIC) & alone)


def _model_tm(reasons: _Reasons, name: Any, inputs: pd.DataFrame, rows: np.ndarray) -> tuple[np.ndarray, float, str]:
    """A model's Tm in the rows that still need one, its error, and its name."""
    model = load_model(name) if isinstance(name, str | Path) else name
    for column, reason in {"ts": _NO_TEMPERATURE, "es": _NO_HUMIDITY, "lon": _NO_POSITION}.items():
        if column in model.inputs:
            reasons.add(reason, rows & inputs[column].isna().to_numpy())
    tm = np.full(len(rows), np.nan)
    rows = rows & reasons.usable
    if rows.any():
        tm[rows] = model.predict(inputs.loc[rows, list(model.inputs)])
    reasons.add("outside the Tm model's range", rows & np.isnan(tm))
    return tm, model.rmse, model.name


def _mean_temperature(
    reasons: _Reasons, model: Any, inputs: pd.DataFrame, product: dict[str, np.ndarray]
) -> tuple[np.ndarray, Any, Any]:
    """Tm, its error and its source: the product's, else the model's, for which the table's own Tm can stand in."""
    tm, source = _first_known(None, None, product["tm"])
    if model is None and "tm" in inputs:
        source = np.where(np.isnan(tm) & inputs["tm"].notna(), _TABLE, source)
        tm = np.where(source == _TABLE, inputs["tm"], tm)
    sigma = np.hypot(_PRODUCT_TM_SIGMA, carrying_error("tm", np.nan_to_num(product["carried"])))
    name, lacking = "", np.isnan(tm) & reasons.usable
    if lacking.any():
        try:
            modelled, rmse, name = _model_tm(reasons, model or DEFAULT_MODEL, inputs, lacking)
        except TmgridError as error:  # such as GPT3's grid being out of reach, which need not spoil the other rows
            if not (reasons.usable & ~lacking).any():
                raise
            log.warning("%s", error)
            reasons.add("the Tm model could not be used", lacking)
        else:
            used = ~np.isnan(modelled)
            source[used] = _MODEL
            tm, sigma = np.where(used, modelled, tm), np.where(used, rmse, sigma)
    return tm, sigma, words(source, [*_SOURCES, name])


def _wet_variance(
    delays: pd.DataFrame,
    per_hpa: np.ndarray,
    ps_source: np.ndarray,
    product: dict[str, np.ndarray],
    settings: PwvSettings,
) -> np.ndarray:
    """That of the total delay, and that which the pressure's error gives the hydrostatic one."""
    ztd_sigma = settings.ztd_sigma
    if ztd_sigma is None:
        ztd_sigma = np.nan_to_num(np.asarray(delays.get("ztd_sigma", np.nan), float), nan=_ZTD_SIGMA)
    product_sigma = np.hypot(_PRODUCT_PS_SIGMA, carrying_error("ps", product["carried"]))
    return (np.where(ps_source == _PRODUCT, product_sigma, settings.ps_sigma) * per_hpa) ** 2 + ztd_sigma**2


def _water(
    zwd: np.ndarray, variance: np.ndarray, tm: np.ndarray, tm_sigma: Any, constants: Refractivity
) -> tuple[np.ndarray, np.ndarray]:
    """PWV and its standard error in mm, from the wet delay in metres and Tm in K."""
    a, b = wet_delay_coefficients(constants)
    metres_per_mm = a + b / tm
    pwv = zwd / metres_per_mm
    error_from_tm = pwv * b * tm_sigma / tm**2
    return pwv, np.sqrt(variance + error_from_tm**2) / metres_per_mm


def _results(
    delays: pd.DataFrame, met: pd.DataFrame | None, reader: ProductReader | None, model: Any, settings: PwvSettings
) -> tuple[dict[str, Any], _Reasons]:
    epochs, max_gap, reasons = Epochs.of(delays), np.timedelta64(settings.max_gap), _Reasons(len(delays))
    nothing = dict.fromkeys(["tm", *READINGS], np.broadcast_to(np.nan, len(delays))) | {"carried": np.zeros(1)}
    product = reader(epochs, max_gap) if reader else nothing
    separate = {} if met is None else from_readings(epochs, met, max_gap)
    weather = _weather(delays, separate, product)
    (ps, ps_source), ztd = weather["ps"], delays["ztd"].to_numpy(float)

    constants = REFRACTIVITY[settings.constants]
    lat, height = (epochs.sites[name].to_numpy() for name in ("lat", "height"))
    per_hpa = hydrostatic_delay_per_hpa(lat, height, constants)[epochs.site]
    reasons.add("no plausible delay", np.isnan(ztd))
    reasons.add(_NO_POSITION, np.isnan(per_hpa))
    reasons.add(_NO_PRESSURE, np.isnan(ps))
    _check_pressure(reasons, epochs, np.where(ps_source == _PRODUCT, np.nan, ps), ztd, product)
    zhd = per_hpa * ps
    zwd = ztd - zhd
    reasons.add("delay and pressure give an impossible wet delay", (zwd < _WET_DELAYS[0]) | (zwd > _WET_DELAYS[1]))
    zhd[~reasons.usable] = zwd[~reasons.usable] = np.nan

    inputs = delays.assign(**{name: values for name, (values, _) in weather.items()})
    tm, tm_sigma, tm_source = _mean_temperature(reasons, model, inputs, product)
    pwv, pwv_sigma = _water(zwd, _wet_variance(delays, per_hpa, ps_source, product, settings), tm, tm_sigma, constants)

    results = {"zhd": zhd, "zwd": zwd, "tm": tm, "pwv": pwv, "pwv_sigma": pwv_sigma}
    results |= {name: values for name, (values, _) in weather.items()}
    results |= {f"{name}_source": words(source, _SOURCES) for name, (_, source) in weather.items()}
    results["tm_source"] = tm_source
    if reader:
        results |= {"method": product["method"], "height_carried": product["carried"]}
    return results, reasons


def pwv_table(
    delays: pd.DataFrame, *, met: pd.DataFrame | None, product: ProductReader | None, model: Any, settings: PwvSettings
) -> pd.DataFrame:
    """`delays` are as `read_delays` gives them. `model` is a loaded Tm model, or None for the default."""
    results, reasons = _results(delays, met, product, model, settings)
    results = rounded(results) | {"reason": words(reasons.codes, reasons.texts)}
    table = with_inputs((item for item in delays.items() if item[0] not in READINGS), 6, results)
    log_reasons(table, reasons.codes, "no row gives water vapour", _ADVICE)
    return table
