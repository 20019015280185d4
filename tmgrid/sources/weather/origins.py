"""Telling reanalyses, operational analyses and forecasts apart, from what a file says of itself."""

from typing import NamedTuple

from tmgrid.core.origin import Status, WeatherModel

_CENTRES = {
    "kwbc": WeatherModel.GFS,
    "edzw": WeatherModel.DWD,
    "cwao": WeatherModel.ECCC,
    "egrr": WeatherModel.UKMO,
    "lfpw": WeatherModel.METEO_FRANCE,
    "rjtd": WeatherModel.JMA,
    "babj": WeatherModel.CMA,
    "nasa": WeatherModel.NASA,
}
_ECMWF_CLASSES = {"ea": WeatherModel.ERA5, "od": WeatherModel.IFS, "ai": WeatherModel.AIFS}
_FORECAST_TYPES = ("fc", "cf", "pf")


class Clues(NamedTuple):
    """In GRIB's words, where it has them."""

    centre: str = ""
    mars_class: str = ""
    data_type: str = ""  # "an" or "fc", if it is known
    operational: bool = False  # made in real time, unlike a reanalysis

    @property
    def says_forecast(self) -> bool:
        return self.data_type in _FORECAST_TYPES


def model_of(clues: Clues, *, has_leads: bool) -> WeatherModel:
    is_operational = has_leads or clues.says_forecast or clues.operational
    if clues.centre == "ecmf":
        return _ECMWF_CLASSES.get(clues.mars_class, WeatherModel.IFS if is_operational else WeatherModel.ERA5)
    return _CENTRES.get(clues.centre, WeatherModel.OTHER if is_operational else WeatherModel.UNKNOWN)


def is_era5t(expver: object) -> bool:
    text = expver.decode() if isinstance(expver, bytes) else str(expver)
    return text.strip().lstrip("0") in ("5", "5.0")


def status_at_start(clues: Clues) -> Status:
    """The status of a step that has no lead. The first step of a forecast is a forecast too."""
    if clues.says_forecast:
        return Status.FORECAST
    return Status.PRELIMINARY if clues.operational else Status.FINAL
