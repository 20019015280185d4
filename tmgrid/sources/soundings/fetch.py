"""Downloads of soundings into the cache, one at a time and at a polite rate."""

import datetime as dt
import logging
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote, urlencode

import numpy as np

from tmgrid.core import period
from tmgrid.core.errors import InputError, RecipeError, TryLaterError
from tmgrid.core.grid import Region
from tmgrid.core.recipe_file import from_arguments
from tmgrid.sources import cache
from tmgrid.sources.archives import streams
from tmgrid.sources.download import Deadline, NotFoundError, fetch, service_url
from tmgrid.sources.soundings import igra, wyoming_csv, wyoming_pages
from tmgrid.sources.soundings.read import STATION_LIST, read_station_list

log = logging.getLogger(__name__)
Stations = Sequence[str | int] | str | int

IGRA_URL = "https://www.ncei.noaa.gov/data/integrated-global-radiosonde-archive"
WYOMING_URL = "https://weather.arcc.uwyo.edu/wsgi/sounding"
PAUSE = 1.0  # seconds before each request
MAX_WYOMING_REQUESTS = 20_000
_MOST_ABSENT = 0.1  # of the stations named
_SETTLING = np.timedelta64(7, "D")  # after which an archive is taken to hold all it ever will for a time


def _check_igra(path: Path) -> None:
    """Unpacks it all, since the checksum comes last."""
    matches = [igra.HEADER.match(block) for stream in streams(path) for block in stream.blocks]
    if not (matches and matches[0]):
        raise InputError("it holds no sounding")


def _stop_at(deadline: float) -> None:
    if Deadline(deadline).passed:
        raise TryLaterError("the soundings' download stopped at the deadline; the cache keeps what has arrived")


def _names(stations: Stations) -> list[str]:
    """With the leading zeros that a WMO number loses as an integer."""
    names = (str(each).strip().upper() for each in ([stations] if isinstance(stations, str | int) else stations))
    return list(dict.fromkeys(name.zfill(5) if name.isdigit() else name for name in names))


def _igra_identifiers(names: list[str], known: Iterable[str]) -> tuple[list[str], list[str]]:
    """The ids of the stations that IGRA lists, and the names of the few that it does not."""
    by_name = {each: each for each in known}
    by_name |= {each[6:]: each for each in reversed(by_name) if each[2:6] == "M000"}
    unlisted = [name for name in names if name not in by_name]
    if unlisted:
        message = f"{', '.join(unlisted)} is not in IGRA's station list"
        if len(unlisted) > _MOST_ABSENT * len(names):
            raise RecipeError(f"{message}; give an id such as CHM00059758, or a WMO number")
        log.warning("%s", message)
    return list(dict.fromkeys(by_name[name] for name in names if name in by_name)), unlisted


def fetch_igra(
    *,
    stations: Stations | None = None,
    region: Region | dict[str, float] | None = None,
    years: Iterable[int] | None = None,
    url: str | None = None,
    deadline: float = math.inf,
) -> list[Path]:
    """Download IGRA's whole records of some stations into the cache, and give their paths.

    Parameters
    ----------
    stations, region
        IGRA ids or WMO numbers, and a box. If both are given, a station must meet both.
    years
        Stations that reported in none of them are left out, and a copy made after the last of them is never
        renewed. Otherwise a copy is renewed after a week.

    Raises
    ------
    TryLaterError
        If over a tenth of the named stations are absent, since a model trained on the rest would be kept, or at
        the `deadline`, which is a moment of `time.monotonic`.
    """
    if not stations and region is None:
        raise RecipeError("igra needs stations or a region")
    base, max_age = service_url("igra", IGRA_URL, url), _SETTLING.astype("m8[m]")
    years = list(years or [])
    if years:
        max_age = max(max_age, period.now() - np.datetime64(str(max(years) + 1), "m") - _SETTLING)
    listing = fetch(
        f"{base}/doc/{STATION_LIST}", f"igra/{STATION_LIST}", check=read_station_list, max_age=max_age.item()
    )
    table, absent = read_station_list(listing), list[str]()
    if stations:
        listed, absent = _igra_identifiers(_names(stations), table.index)
        table = table.loc[listed]
    if region:
        region = region if isinstance(region, Region) else from_arguments(Region, region)
        table = table[region.contains(table.lat.to_numpy(), table.lon.to_numpy())]
    if years:
        table = table[(table.first_year <= max(years)) & (table.last_year >= min(years))]
    log.info("IGRA: %d stations", len(table))
    paths = []
    for name in (f"{station}-data.txt.zip" for station in table.index):
        _stop_at(deadline)
        try:
            address = f"{base}/access/data-por/{name}"
            paths.append(fetch(address, f"igra/{name}", check=_check_igra, max_age=max_age.item(), pause=PAUSE))
        except NotFoundError as error:
            log.warning("%s", error)
            absent.append(name.partition("-")[0])
    wanted = len(paths) + len(absent)
    if stations and len(absent) > _MOST_ABSENT * wanted:
        raise TryLaterError(f"IGRA lacks {len(absent)} of the {wanted} stations named, such as {absent[-1]}")
    if not paths:
        raise InputError("IGRA has no station for this choice of stations, region and years")
    return paths


def _check_wyoming(path: Path) -> None:
    text = path.read_bytes()
    if wyoming_pages.NO_DATA.search(text):
        raise NotFoundError("no sounding")
    if not (wyoming_csv.HEADER.search(text) and wyoming_csv.parse(text)):
        raise InputError("it holds no sounding")


def _name(station: str, time: dt.datetime, suffix: str) -> str:
    return f"wyoming/{station}/{station}_{time:%Y%m%d%H}.{suffix}"


def _fetch_sounding(base: str, station: str, time: dt.datetime, deadline: float) -> Path | None:
    _stop_at(deadline)
    if cache.cache_path(_name(station, time, "none")).exists():
        return None
    query = urlencode({"type": "TEXT:CSV", "datetime": str(time), "id": station}, safe=":", quote_via=quote)
    try:
        return fetch(f"{base}?{query}", _name(station, time, "csv"), check=_check_wyoming, pause=PAUSE)
    except NotFoundError:
        return None


def _remember_absence(station: str, time: dt.datetime) -> None:
    absence = cache.cache_path(_name(station, time, "none"))
    if not absence.exists() and np.datetime64(time) + _SETTLING < period.now():
        with cache.staging() as partial:
            partial.touch()
            cache.admit(partial, absence)


def fetch_wyoming(
    *,
    stations: Stations,
    start: dt.date,
    end: dt.date,
    hours: Sequence[int] = (0, 12),
    url: str | None = None,
    deadline: float = math.inf,
) -> list[Path]:
    """Download soundings from the University of Wyoming into the cache, and give a path for each.

    Parameters
    ----------
    stations
        WMO numbers.
    start, end, hours
        The first and the last day, and the nominal hours in UTC.
    """
    base = service_url("wyoming", WYOMING_URL, url)
    numbers = _names(stations)
    if wrong := [number for number in numbers if not re.fullmatch(r"[0-9]{5}", number)]:
        raise RecipeError(f"wyoming needs WMO numbers such as 59758, not {wrong[0]!r}")
    days = np.arange(np.datetime64(start, "D"), min(np.datetime64(end, "D"), period.now().astype("M8[D]")) + 1)
    count = len(numbers) * len(days) * len(hours)
    if count > MAX_WYOMING_REQUESTS:
        raise RecipeError(f"wyoming would take {count:,} requests; the limit is {MAX_WYOMING_REQUESTS:,}. Use igra")
    log.info("Wyoming: %d soundings, with a pause of %g s before each that is not in the cache", count, PAUSE)
    times = [dt.datetime.combine(day, dt.time(hour)) for day in days.tolist() for hour in hours]
    paths = []
    for station in numbers:
        found = {time: _fetch_sounding(base, station, time, deadline) for time in times}
        if any(found.values()):  # else the address may be wrong, and its 404s say nothing about the soundings
            for time in (time for time, path in found.items() if not path):
                _remember_absence(station, time)
        elif len(numbers) > 1:
            log.warning("Wyoming has no sounding of %s from %s to %s", station, start, end)
        paths += [path for path in found.values() if path]
    if not paths:
        raise InputError(f"Wyoming has no sounding of {', '.join(numbers)} from {start} to {end}")
    return paths
