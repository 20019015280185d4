"""NOAA's Global Forecast System, at 0.25 degrees."""

import re

from tmgrid.core.origin import WeatherModel
from tmgrid.sources.weather.providers.centre import Address, Centre, Message, Span, Step

LAST_HOURLY_LEAD = 120
_ON_LEVELS = {"TMP": "t", "SPFH": "q", "HGT": "gh"}
_AT_SURFACE = {
    ("TMP", "2 m above ground"): Message("2t"),
    ("SPFH", "2 m above ground"): Message("2sh"),
    ("PRES", "surface"): Message("sp"),
    ("HGT", "surface"): Message("orog"),
}


def _addresses(step: Step) -> list[Address]:
    """Version 16's, and version 17's."""
    run = step.run.item()
    paths = (
        f"gfs.{run:%Y%m%d/%H}/atmos/gfs.t{run:%H}z.pgrb2.0p25.f{step.lead:03}",
        f"gfs.{run:%Y%m%d/%H}/products/atmos/grib2/0p25/gfs.t{run:%H}z.pres_a.0p25.f{step.lead:03}.grib2",
    )
    return [Address(path, f"{path}.idx") for path in paths]


def _message(name: str, level: str) -> Message | None:
    pressure = re.fullmatch(r"(\d+) mb", level)
    if pressure and name in _ON_LEVELS:
        return Message(_ON_LEVELS[name], int(pressure[1]))
    return _AT_SURFACE.get((name, level))


def _parse_index(text: str) -> dict[Message, Span]:
    """A message ends where the next starts."""
    spans, stop = {}, None
    for line in reversed(text.strip().splitlines()):
        _, start, _, name, level, *_ = line.split(":")
        if message := _message(name, level):
            spans[message] = Span(int(start), stop)
        stop = int(start)
    return spans


GFS = Centre(
    model=WeatherModel.GFS,
    mirrors=("https://noaa-gfs-bdp-pds.s3.amazonaws.com", "https://storage.googleapis.com/global-forecast-system"),
    delay=5,
    step_bytes=93 * 10**6,
    levels=(1, 2, 3, 5, 7, 10, 15, 20, 30, 40, 50, 70, *range(100, 900, 50), *range(900, 1001, 25)),
    at_surface=tuple(_AT_SURFACE.values()),
    addresses=_addresses,
    parse_index=_parse_index,
)
