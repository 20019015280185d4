"""The valid time and the origin of a variable's steps, however a NetCDF file or a dataset writes them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from tmgrid.core.errors import InputError
from tmgrid.core.origin import Status
from tmgrid.sources.weather.field import means_error
from tmgrid.sources.weather.formats.clues import clues_of, embedded_header
from tmgrid.sources.weather.formats.contents import Contents, Entry, dates_of
from tmgrid.sources.weather.formats.units import conversion
from tmgrid.sources.weather.origins import is_era5t, model_of, status_at_start

_HOUR = np.timedelta64(60, "m")
_LONGEST_RUN = 16 * 24  # hours
_START_NAMES = re.compile(r"(forecast_)?ref(erence)?_?time\d*|init(ial|ialization)?_?time.*|run(time)?")
_LEAD_NAMES = re.compile(r"step|prediction_timedelta|lead(_?time)?|forecast_(period|time\d*|hour)|time\d*_?offset")
_AVERAGED = re.compile(r"(?<![a-z])(y?(day|mon|year|seas|tim|hour)(mean|avg)|(daily|monthly)_(reduce|mean))(?=[ (,])")
_OWN_ORIGIN = ("status", "lead", "weather_model")


def _rounded(dates: np.ndarray, stored: np.dtype) -> np.ndarray:
    grain = np.timedelta64(600 if stored == np.float32 else 60, "s")  # float32 days are minutes out
    times = dates.astype("M8[s]") + grain // 2
    return times - (times - np.datetime64(0, "s")) % grain


def _labels(contents: Contents, variable: Entry) -> list[Entry]:
    """The coordinates that can describe the variable's steps, the likeliest first."""
    labels = [
        each
        for key, each in contents.variables.items()
        if key in contents.coordinates or key == "valid_time" or _START_NAMES.fullmatch(key)
        if each.sizes.keys() <= variable.sizes.keys()
    ]
    return sorted(labels, key=lambda x: (x.name != "valid_time", x.name not in variable.sizes, x.name != "time"))


def _is_start(label: Entry) -> bool:
    stated = label.attrs.get("standard_name") == "forecast_reference_time"
    return label.name != "valid_time" and (stated or bool(_START_NAMES.fullmatch(label.name.lower())))


def _hours(name: str, values: np.ndarray, units: object) -> np.ndarray:
    if values.dtype.kind == "m":
        return values / _HOUR
    if not values.any():
        return values.astype(float)
    if not (scale := conversion(str(units), "h")):
        raise InputError(f"{name}: the forecast's lead has no unit of time, so the valid time is unknown")
    return values * float(scale[0])


def _stated_lead(name: str, labels: list[Entry], variable: Entry) -> xr.Variable | None:
    for label in labels:
        is_named = _LEAD_NAMES.fullmatch(label.name.lower()) or label.attrs.get("standard_name") == "forecast_period"
        if is_named and dates_of(label) is None:
            return xr.Variable(tuple(label.sizes), _hours(name, label.read(), label.attrs.get("units", "")))
    if "forecast_time" in variable.attrs:  # NCL's
        hours = _hours(name, np.ravel(variable.attrs["forecast_time"]), variable.attrs.get("forecast_time_units"))
        return xr.Variable((), hours[0])
    return None


def _start_in_attribute(variable: Entry) -> xr.Variable | None:
    """NCL's."""
    text = str(variable.attrs.get("initial_time", ""))
    start = pd.to_datetime(text, format="%m/%d/%Y (%H:%M)", errors="coerce")
    return None if pd.isna(start) else xr.Variable((), start.to_datetime64())


def _implied_lead(label: Entry, valid: xr.Variable) -> xr.Variable:
    """Of a forecast with only valid times. wgrib2 notes the run's start, and CDO counts the hours from it."""
    units = str(label.attrs.get("units", label.attrs.get("encoded_units", "")))
    text = str(label.attrs.get("reference_date", units.partition("since")[2]))
    start = pd.to_datetime(text, errors="coerce", utc=True)
    if not pd.isna(start):
        lead = (valid - start.to_datetime64()) / _HOUR
        if ((lead >= 0) & (lead <= _LONGEST_RUN)).all() and not start.hour % 6:
            return lead
    return xr.Variable((), np.nan)


def _sign_of_means(contents: Contents, variable: Entry, labels: list[Entry]) -> str | None:
    methods = str(variable.attrs.get("cell_methods", ""))
    if found := re.search(r"\w*(time|date)\w*: *(\w+: *)*(\w+)", methods):
        return None if found[3] == "point" else f"cell_methods is {methods!r}"
    if (step_type := variable.attrs.get("GRIB_stepType", "instant")) != "instant":
        return f"its GRIB step type is {step_type}"
    if str(variable.attrs.get("statistic", "")).lower() == "mean":
        return "its statistic is the mean"
    if found := _AVERAGED.search(str(contents.attrs.get("history", ""))):
        return f"its history has {found[1]}"
    if re.search(r"(daily|monthly)[ -]?(mean|average)", str(contents.attrs.get("title", "")).lower()):
        return f"its title is {contents.attrs['title']!r}"
    for label in labels:
        if label.name == "date" and label.dtype.kind == "i" and dates_of(label) is None:
            if (label.read() % 100 == 1).all():
                return "its dates are months, as in the CDS's monthly means"
        elif (bounds := contents.variables.get(str(label.attrs.get("bounds")))) and label.name in variable.sizes:
            ends = dates_of(bounds._replace(attrs=label.attrs))
            if ends is not None and (np.ptp(ends, axis=-1) >= 23 * _HOUR).all():
                return f"each step spans a day or more in {bounds.name}"
    return None


def _are_months(times: np.ndarray) -> bool:
    """The old CDS marked its monthly means in no other way."""
    months = times.astype("M8[M]")
    return times.size > 2 and (times == months).all() and (np.diff(months.ravel()).astype(int) == 1).all()


def _valid_and_lead(
    name: str, labels: list[Entry], variable: Entry, lead: xr.Variable | None, is_forecast: bool
) -> tuple[xr.Variable, xr.Variable]:
    dated = {}
    for label in labels:
        if (dates := dates_of(label)) is not None:
            dated[label.name] = xr.Variable(tuple(label.sizes), _rounded(dates, label.dtype))
    starts = [dated[label.name] for label in labels if label.name in dated and _is_start(label)]
    others = [label for label in labels if label.name in dated and not _is_start(label)]
    if others and lead is not None and not starts and others[0].name != "valid_time":
        is_valid = others[0].attrs.get("standard_name") == "time" and set(lead.dims) <= others[0].sizes.keys()
        if not is_valid:  # WeatherBench's `time` is the start
            starts, others = [dated[others[0].name]], []
    start = starts[0] if starts else _start_in_attribute(variable)
    if others:
        valid = dated[others[0].name]
        if lead is None and start is not None:
            lead = (valid - start) / _HOUR
        if lead is None:
            lead = _implied_lead(others[0], valid) if is_forecast else xr.Variable((), 0.0)
        return valid, lead
    if start is None:
        raise InputError(f"{name}: {variable.name} has no time coordinate on the ordinary (Gregorian) calendar")
    if lead is None and is_forecast:
        raise InputError(f"{name}: is a forecast with only its start; add its valid_time, or its step")
    lead = xr.Variable((), 0.0) if lead is None else lead
    return start + lead.copy(data=np.round(lead.values * 60).astype("m8[m]")), lead


def _expver(contents: Contents, variable: Entry, otherwise: object) -> xr.Variable:
    """Whether each step, or each index along an `expver` axis, is ERA5T."""
    stated = contents.variables.get("expver")
    if not stated:
        return xr.Variable((), is_era5t(variable.attrs.get("GRIB_experimentVersionNumber", otherwise)))
    values = stated.read()
    return xr.Variable(tuple(stated.sizes)[: values.ndim], np.vectorize(is_era5t, [bool])(values))


def steps_of(name: str, path: Path, contents: Contents, variable: Entry) -> dict[str, xr.Variable]:
    """The `time`, `status`, `lead` and `weather_model`, all on those dimensions that the steps lie along."""
    labels = _labels(contents, variable)
    if sign := _sign_of_means(contents, variable, labels):
        raise means_error(name, variable.name, sign)
    own = {each.name: xr.Variable(tuple(each.sizes), each.read()) for each in labels if each.name in _OWN_ORIGIN}
    if len(own) == len(_OWN_ORIGIN):  # a cube from `open_weather`
        time, _ = _valid_and_lead(name, labels, variable, None, False)
        return {key: each.set_dims(time.sizes) for key, each in (own | {"time": time}).items()}

    header = embedded_header(variable)
    clues = header.clues if header else clues_of(contents, variable, path)
    if header and header.averaging:
        raise means_error(name, variable.name, header.averaging)
    lead = _stated_lead(name, labels, variable)
    if header and lead is None and all(_is_start(each) for each in labels if dates_of(each) is not None):
        lead = xr.Variable((), header.lead)
    time, lead = _valid_and_lead(name, labels, variable, lead, clues.says_forecast or bool(header and header.lead))
    if "grib_to_netcdf" in str(contents.attrs.get("history")) and _are_months(time.values):
        raise means_error(name, variable.name, "it has one step for each month")

    era5t = _expver(contents, variable, header and header.expver)
    sizes = dict(time.sizes) | dict(lead.sizes) | dict(era5t.sizes)
    time, lead, era5t = (each.set_dims(sizes) for each in (time, lead, era5t))
    has_leads = bool((lead.values != 0).any())
    status = np.where(era5t.values, Status.PRELIMINARY, Status.FORECAST if has_leads else status_at_start(clues))
    return {
        "time": time,
        "status": time.copy(data=status),
        "lead": time.copy(data=np.where(status == Status.FORECAST, lead.values, np.nan)),
        "weather_model": time.copy(data=np.full(time.shape, model_of(clues, has_leads=has_leads))),
    }
