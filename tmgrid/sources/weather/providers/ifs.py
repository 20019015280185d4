"""ECMWF's open data from its Integrated Forecasting System, at 0.25 degrees."""

import datetime as dt
import json

import numpy as np

from tmgrid.core.origin import WeatherModel
from tmgrid.sources.weather.providers.centre import Address, Centre, Message, Span, Step

_ONE_STREAM_SINCE = np.datetime64("2026-05-12T00:00")


def _addresses(step: Step) -> list[Address]:
    run = step.run.astype(dt.datetime)
    stream = "scda" if run.hour % 12 and step.run < _ONE_STREAM_SINCE else "oper"
    stem = f"{run:%Y%m%d/%H}z/ifs/0p25/{stream}/{run:%Y%m%d%H}0000-{step.lead}h-{stream}-fc"
    return [Address(f"{stem}.grib2", f"{stem}.index")]


def _parse_index(text: str) -> dict[Message, Span]:
    spans = {}
    try:
        for entry in map(json.loads, text.strip().splitlines()):
            if entry["levtype"] in ("pl", "sfc"):
                level = int(entry["levelist"]) if entry["levtype"] == "pl" else 0
                spans[Message(entry["param"], level)] = Span(entry["_offset"], entry["_offset"] + entry["_length"])
    except (KeyError, TypeError) as error:
        raise ValueError(f"an entry is malformed: {error}") from None
    return spans


IFS = Centre(
    model=WeatherModel.IFS,
    mirrors=(
        "https://ecmwf-forecasts.s3.eu-central-1.amazonaws.com",
        "https://storage.googleapis.com/ecmwf-open-data",
        "https://data.ecmwf.int/forecasts",
    ),
    delay=9,
    step_bytes=27 * 10**6,
    levels=(50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000),
    at_surface=tuple(map(Message, ("2t", "2d", "sp", "z", "tcwv"))),
    addresses=_addresses,
    parse_index=_parse_index,
    later_levels=(10,),
)
