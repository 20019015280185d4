"""From sounding files to a table with a row for each sounding."""

import codecs
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.parallel import run_all
from tmgrid.physics.constants import REFRACTIVITY, Refractivity
from tmgrid.sources.archives import BLOCK, streams
from tmgrid.sources.soundings import igra, quality, wyoming_csv, wyoming_pages
from tmgrid.sources.soundings.profiles import Profiles

log = logging.getLogger(__name__)

COLUMNS = ["station", "time", "lat", "lon", "height", "ps", "ts", "es", "tm", "pwv", "zhd", "zwd", "ztd"]
STATION_LIST = "igra2-station-list.txt"
MAX_WYOMING_TEXT = 64 * 10**6  # bytes; a decade of one station
_HEAD = 2**16  # a file's format shows within so many bytes
_BATCH = 100_000  # levels integrated at once

Columns = dict[str, np.ndarray]


class Soundings(NamedTuple):
    """The accepted soundings, by station and time, and how many were rejected for each reason."""

    table: pd.DataFrame
    rejected: Counter[str]


@contextmanager
def _naming(label: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{label}: {error}") from None


def _read_ahead(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Unpacks each block while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, b"")
        while block := coming.result():
            coming = pool.submit(next, blocks, b"")
            yield block


def _whole(label: str, blocks: Iterable[bytes]) -> bytes:
    text = bytearray()
    for block in blocks:
        text += block
        if len(text) > MAX_WYOMING_TEXT:
            raise InputError(f"{label}: is over the limit of {MAX_WYOMING_TEXT // 10**6} MB for this format; split it")
    return bytes(text).removeprefix(codecs.BOM_UTF8)


def _igra_profiles(label: str, blocks: Iterable[bytes]) -> Iterator[Profiles]:
    rest = b""
    for block in blocks:
        text = rest + block
        last = max(text.rfind(b"#"), 0)  # that sounding may go on in the next block
        rest = text[last:]
        if len(rest) > BLOCK:
            raise InputError(f"{label}: a sounding is over the limit of {BLOCK // 2**20} MB")
        yield igra.parse(text[:last])
    yield igra.parse(rest)


def _named(profiles: Profiles, name: str) -> Profiles:
    """Where the text names no station: a WMO number in the file's name, else the position, else that name."""
    if all(profiles.station):
        return profiles
    path = Path(name)
    number = re.search(r"(?<!\d)\d{5}(?!\d)", path.name) or re.fullmatch(r"\d{5}", path.parent.name)
    places = [
        f"{abs(lat):.2f}{'NS'[lat < 0]}_{abs(lon):.2f}{'EW'[lon < 0]}"
        if abs(lat) <= 90 and abs(lon) <= 360
        else path.name.split(".")[0]
        for lat, lon in zip(profiles.lat.tolist(), profiles.lon.tolist())
    ]
    stations = [station or (number[0] if number else place) for station, place in zip(profiles.station, places)]
    return replace(profiles, station=np.array(stations, object))


def _profiles(path: Path, elevations: dict[str, float]) -> Iterator[Profiles]:
    for label, name, rest, _ in streams(path):
        first = next(rest, b"").removeprefix(codecs.BOM_UTF8)
        blocks = chain([first], rest)
        if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError(f"{label}: is UTF-16 text; save it as UTF-8")
        if igra.HEADER.search(first, 0, _HEAD):
            for part in _igra_profiles(label, _read_ahead(blocks)):
                yield replace(part, elevation=np.array([elevations.get(each, np.nan) for each in part.station]))
        elif wyoming_pages.TABLE_HEAD.search(first, 0, _HEAD):
            yield from (_named(part, name) for part in wyoming_pages.parse(_whole(label, blocks)))
        elif wyoming_csv.HEADER.search(first, 0, _HEAD):
            text = _whole(label, blocks)
            with _naming(label):
                yield from (_named(part, name) for part in wyoming_csv.parse(text))


def _integrate_files(paths: list[Path], elevations: dict[str, float], constants: Refractivity) -> list[Columns]:
    tables, batch, levels = [], [], 0
    for path in paths:
        found = 0
        for profiles in _profiles(path, elevations):
            batch.append(profiles)
            found, levels = found + len(profiles.count), levels + len(profiles.pressure)
            if levels > _BATCH:
                tables.append(quality.integrate(Profiles.join(batch), constants))
                batch, levels = [], 0
        if not found:
            log.warning("%s holds no sounding in a format that tmgrid reads", path)
    return [*tables, quality.integrate(Profiles.join(batch), constants)] if batch else tables


def read_station_list(path: Path) -> pd.DataFrame:
    text = b"".join(_whole(stream.label, stream.blocks) for stream in streams(path))
    if not igra.STATION_ROW.search(text, 0, _HEAD):
        raise InputError(f"{path}: is not IGRA's station list")
    return igra.parse_station_list(text)


def list_files(paths: Iterable[str | Path]) -> list[Path]:
    """The files, with each folder replaced by the visible files in and under it."""
    found = (sorted(path.rglob("[!.]*")) if path.is_dir() else [path] for path in map(Path, paths))
    return list(dict.fromkeys(path for path in chain.from_iterable(found) if not path.is_dir()))


def _elevations(files: list[Path], station_list: str | Path | None) -> dict[str, float]:
    beside = (folder / STATION_LIST for folder in dict.fromkeys(path.parent for path in files))
    chosen = station_list or next((path for path in beside if path.is_file()), None)
    return read_station_list(Path(chosen)).height.to_dict() if chosen else {}


def _sorted_out(columns: Columns) -> Soundings:
    reason, time, station = columns["reason"], columns["time"], pd.factorize(columns["station"], sort=True)[0]
    good = np.flatnonzero(reason == "")
    good = good[np.lexsort([time[good], station[good]])]
    same_launch = (np.diff(station[good]) == 0) & (time[good[1:]] == time[good[:-1]])
    elsewhere = (abs(np.diff(columns["lat"][good])) > 1) | (abs(np.diff(columns["lon"][good])) > 1)
    reason[good[1:][same_launch & ~elsewhere]] = "repeats another"
    good = good[reason[good] == ""]
    table = pd.DataFrame({name: columns[name][good] for name in COLUMNS})
    return Soundings(table, Counter(reason[reason != ""]))


def read_soundings(
    paths: str | Path | Iterable[str | Path], *, constants: str = "bevis1994", station_list: str | Path | None = None
) -> Soundings:
    """Check and integrate the soundings in IGRA 2 and Wyoming files, or in folders of them.

    The table has `station, time, lat, lon, height, ps, ts, es, tm, pwv, zhd, zwd, ztd`, with `time` the nominal hour
    in UTC. `station_list` is IGRA's, for heights that a file lacks; by default it is looked for beside the files.
    """
    if constants not in REFRACTIVITY:
        raise RecipeError(f"constants: {constants!r} is not one of {', '.join(REFRACTIVITY)}")
    files = list_files([paths] if isinstance(paths, str | Path) else paths)
    elevations = _elevations(files, station_list)
    # Large files gain from threads. Small ones are bound by Python itself, and gain from sharing a batch.
    large = {path for path in files if path.is_file() and path.stat().st_size > 10**6}
    groups = [[path] for path in files if path in large] + [[path for path in files if path not in large]]
    tasks = [partial(_integrate_files, group, elevations, REFRACTIVITY[constants]) for group in groups if group]
    parts = [quality.integrate(igra.parse(b""), REFRACTIVITY[constants]), *chain(*run_all(tasks))]
    soundings = _sorted_out({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    soundings.table.attrs["refractivity_constants"] = constants
    return soundings


def is_sounding_file(path: str | Path) -> bool:
    """Whether `read_soundings` is the reader for this file, be it only the station list or a reply with no data."""
    formats = (igra.HEADER, igra.STATION_ROW, wyoming_pages.TABLE_HEAD, wyoming_csv.HEADER, wyoming_pages.NO_DATA)
    heads = (next(stream.blocks, b"").removeprefix(codecs.BOM_UTF8) for stream in streams(path))
    return any(pattern.search(head, 0, _HEAD) for head in heads for pattern in formats)
