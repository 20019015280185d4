"""What a GRIB message says of its time and its origin."""

from typing import Any, NamedTuple

import eccodes
import numpy as np

from tmgrid.core.origin import Status, WeatherModel
from tmgrid.sources.eccodes_handles import released
from tmgrid.sources.weather.origins import Clues, is_era5t, model_of, status_at_start

_MEAN_STREAMS = ("moda", "mnth", "edmo", "edmm", "msmm", "mmsa", "dacl")
# NCEP's generating processes.
_GFS_ANALYSIS, _GDAS_ANALYSIS, _GFS_FORECAST = "81", "82", "96"


class Header(NamedTuple):
    time: np.datetime64  # valid
    lead: float  # hours
    clues: Clues
    expver: str
    averaging: str  # what shows that the values are no instants, if anything does

    @property
    def status(self) -> Status:
        if self.lead:
            return Status.FORECAST
        return Status.PRELIMINARY if is_era5t(self.expver) else status_at_start(self.clues)

    @property
    def model(self) -> WeatherModel:
        return model_of(self.clues, has_leads=bool(self.lead))


def _text(message: Any, key: str) -> str:
    return eccodes.codes_get_string(message, key) if eccodes.codes_is_defined(message, key) else ""


def _time(message: Any, prefix: str) -> np.datetime64:
    date, time = (eccodes.codes_get_long(message, prefix + key) for key in ("Date", "Time"))
    return np.datetime64(f"{date // 10000:04}-{date // 100 % 100:02}-{date % 100:02}T{time // 100:02}:{time % 100:02}")


def _clues(message: Any) -> Clues:
    centre, data_type = _text(message, "centre"), _text(message, "dataType")
    if centre == "ecmf":
        mars_class = "ea" if is_era5t(_text(message, "expver")) else _text(message, "marsClass")
        return Clues(centre, mars_class, data_type, operational=mars_class in ("od", "ai"))
    if centre == "kwbc":
        process = _text(message, "generatingProcessIdentifier")
        if process == _GDAS_ANALYSIS:  # FNL, which calls itself a forecast of no hours
            return Clues(centre, data_type="an", operational=True)
        if process in (_GFS_ANALYSIS, _GFS_FORECAST):
            return Clues(centre, data_type="an" if data_type == "an" else "fc", operational=True)
        if process in ("80", "180", "195", "197"):  # its reanalyses
            return Clues(centre)
    operational = _text(message, "productionStatusOfProcessedData") in ("0", "1")
    return Clues(centre, data_type=data_type if operational else "", operational=operational)


def header_of(message: Any) -> Header:
    time, stream, step_type = _time(message, "validity"), _text(message, "marsStream"), _text(message, "stepType")
    averaging = ""
    if step_type != "instant":
        averaging = f"its step type is {step_type}"
    elif stream in _MEAN_STREAMS:
        averaging = f"its stream is {stream}"
    lead = float((time - _time(message, "data")) / np.timedelta64(60, "m"))
    return Header(time, lead, _clues(message), _text(message, "expver"), averaging)


def header_of_bytes(content: bytes) -> Header:
    with released(eccodes.codes_new_from_message(content)) as message:
        return header_of(message)
