"""From sounding files, in any format and packing, to their levels."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions
from tmgrid.sources.archives import BLOCK, Member, Stream, streams
from tmgrid.sources.soundings import igra, level_tables, micaps, wyoming_csv, wyoming_pages
from tmgrid.sources.soundings.profiles import Profiles

STATION_LIST = "igra2-station-list.txt"
MAX_BYTES = 256 * 10**6  # of a file that is read whole, as all but IGRA's are
_HEAD = 2**16  # a file's format shows within so many bytes


def _read_ahead(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Unpacks each block while the caller works on the one before, which saves a third of a large archive's time."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, b"")
        while block := coming.result():
            coming = pool.submit(next, blocks, b"")
            yield block


def _whole(label: str, blocks: Iterable[bytes]) -> bytes:
    text = bytearray()
    for block in blocks:
        text += block
        if len(text) > MAX_BYTES:
            raise InputError(f"{label}: is over the limit of {MAX_BYTES // 10**6} MB for this format; split it")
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


def _parse_bufr(content: bytes) -> Iterator[Profiles]:
    from tmgrid.sources.soundings import bufr  # late, as ecCodes is slow to load

    return bufr.parse(content)


# The formats that are read whole, by what shows in their first bytes.
_PARSERS: dict[re.Pattern[bytes], Callable[[bytes], Iterable[Profiles]]] = {
    re.compile(rb"(?s)BUFR...[\x02-\x04]"): _parse_bufr,
    micaps.HEADER: micaps.parse,
    wyoming_pages.TABLE_HEAD: wyoming_pages.parse,
    wyoming_csv.HEADER: wyoming_csv.parse,
}


def _parser(first: bytes) -> Callable[[bytes], Iterable[Profiles]] | None:
    return next((parser for pattern, parser in _PARSERS.items() if pattern.search(first, 0, _HEAD)), None)


def _stream_profiles(stream: Stream, elevations: dict[str, float], options: TableOptions) -> Iterator[Profiles]:
    first = next(stream.blocks, b"").removeprefix(codecs.BOM_UTF8)
    blocks = chain([first], stream.blocks)
    if igra.HEADER.search(first, 0, _HEAD):
        for part in _igra_profiles(stream.label, _read_ahead(blocks)):
            yield replace(part, elevation=np.array([elevations.get(each, np.nan) for each in part.station]))
    elif parser := _parser(first):
        content = _whole(stream.label, blocks)
        try:
            yield from parser(content)
        except InputError as error:
            raise InputError(f"{stream.label}: {error}") from None
    elif level_tables.holds_levels(Member(stream.label, stream.name, first), options):
        yield level_tables.parse(Member(stream.label, stream.name, _whole(stream.label, blocks)), options)
    elif first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{stream.label}: is UTF-16 text; save it as UTF-8")


def read_profiles(path: Path, elevations: dict[str, float], options: TableOptions) -> Iterator[Profiles]:
    """A file's soundings, some at a time. `elevations` are the heights of IGRA's stations."""
    for stream in streams(path):
        yield from (_named(part, stream.name) for part in _stream_profiles(stream, elevations, options))


def read_station_list(path: Path) -> pd.DataFrame:
    text = b"".join(_whole(stream.label, stream.blocks) for stream in streams(path))
    if not igra.STATION_ROW.search(text, 0, _HEAD):
        raise InputError(f"{path}: is not IGRA's station list")
    return igra.parse_station_list(text)


def list_files(paths: Iterable[str | Path]) -> list[Path]:
    """The files, with each folder replaced by the visible files in and under it."""
    found = (sorted(path.rglob("[!.]*")) if path.is_dir() else [path] for path in map(Path, paths))
    return list(dict.fromkeys(path for path in chain.from_iterable(found) if not path.is_dir()))


def station_elevations(files: list[Path], station_list: str | Path | None) -> dict[str, float]:
    beside = (folder / STATION_LIST for folder in dict.fromkeys(path.parent for path in files))
    chosen = station_list or next((path for path in beside if path.is_file()), None)
    return read_station_list(Path(chosen)).height.to_dict() if chosen else {}


def is_sounding_file(path: str | Path, options: TableOptions = DEFAULT_OPTIONS) -> bool:
    """Whether `read_soundings` is the reader for this file, be it only the station list or a reply with no data."""
    patterns = (igra.HEADER, igra.STATION_ROW, wyoming_pages.NO_DATA, *_PARSERS)
    for stream in streams(path):
        first = next(stream.blocks, b"").removeprefix(codecs.BOM_UTF8)
        if any(pattern.search(first, 0, _HEAD) for pattern in patterns):
            return True
        if level_tables.holds_levels(Member(stream.label, stream.name, first), options):
            return True
    return False
