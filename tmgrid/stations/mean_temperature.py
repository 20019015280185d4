"""Each epoch's Tm and its error: the product's, else the table's own, else a model's."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from tmgrid.core.errors import TmgridError
from tmgrid.models.tm.files import load_model
from tmgrid.models.tm.model import TmModel
from tmgrid.stations.reasons import NO_POSITION, NO_PRESSURE, NO_TEMPERATURE, Reasons
from tmgrid.stations.tables import words

log = logging.getLogger(__name__)

DEFAULT_MODEL, MODEL_WITHOUT_HUMIDITY = "anomaly", "bevis"
_PRODUCT_SIGMA = 1.6  # K: ERA5 against Chinese radiosondes, doi:10.1007/s00190-019-01290-6
_NEEDS = {"ts": NO_TEMPERATURE, "ps": NO_PRESSURE, "lon": NO_POSITION}


class MeanTemperature:
    """`values` and `sigma` in K, filled from one source after another."""

    def __init__(self, rows: int) -> None:
        self.values, self.sigma = np.full((2, rows), np.nan)
        self._source, self._names = np.zeros(rows, np.int8), [""]

    def fill(self, source: str, values: np.ndarray, sigma: np.ndarray | float) -> None:
        new = np.isnan(self.values) & ~np.isnan(values)
        self.values, self.sigma = np.where(new, values, self.values), np.where(new, sigma, self.sigma)
        self._source[new] = len(self._names)
        self._names.append(source)

    def fill_from_model(self, model: TmModel, inputs: pd.DataFrame, rows: np.ndarray, reasons: Reasons) -> None:
        for column, reason in _NEEDS.items():
            if column in model.inputs:
                reasons.add(reason, rows & inputs[column].isna().to_numpy())
        rows = rows & reasons.usable
        if rows.any():
            values, sigma = np.full((2, len(rows)), np.nan)
            values[rows], sigma[rows] = model.predict_with_sigma(inputs[rows])
            reasons.add("outside the Tm model's range", rows & np.isnan(values))
            self.fill(model.name, values, sigma)

    @property
    def sources(self) -> Any:
        return words(self._source, self._names)


def mean_temperature(
    inputs: pd.DataFrame, product: dict[str, np.ndarray], model: TmModel | None, reasons: Reasons
) -> MeanTemperature:
    """A model that is named comes before the table's own Tm. Rows that get none are added to `reasons`."""
    tm = MeanTemperature(len(inputs))
    tm.fill("product", product["tm"], np.hypot(_PRODUCT_SIGMA, product["tm_error"]))
    if model is None and "tm" in inputs:
        tm.fill("table", inputs["tm"].to_numpy(float), _PRODUCT_SIGMA)
    lacking = np.isnan(tm.values) & reasons.usable
    if not lacking.any():
        return tm
    dry = inputs["es"].isna().to_numpy() & (model is None or "es" in model.inputs)
    tm.fill_from_model(load_model(MODEL_WITHOUT_HUMIDITY), inputs, lacking & dry, reasons)
    lacking &= ~dry
    try:
        if lacking.any():
            tm.fill_from_model(model or load_model(DEFAULT_MODEL), inputs, lacking, reasons)
    except TmgridError as error:  # such as GPT3's grid being out of reach, which need not spoil the other rows
        if not (reasons.usable & ~lacking).any():
            raise
        log.warning("%s", error)
        reasons.add("the Tm model could not be used", lacking)
    return tm
