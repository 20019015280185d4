"""Reading and integrating soundings, beside MetPy. The archives repeat real soundings under other station ids."""

import gzip
import io
import re
import time
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import tmgrid
from benchmarks.harness import Case, Seconds, command

VIENNA = 321  # soundings in the real file
PEER_SAMPLE = 100


def _archive(path: Path, text: bytes, count: int, first: int = 0) -> Path:
    """One ZIP, as IGRA serves a station's record."""
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("data.txt", "w") as file,
    ):
        for copy in range(-(-count // VIENNA)):
            file.write(text.replace(b"AUM00011035", b"AUM%08d" % (first + copy)))
    return path


def _metpy_pwv(pressure: np.ndarray, dew_point: np.ndarray) -> float:
    from metpy.calc import precipitable_water
    from metpy.units import units

    with warnings.catch_warnings(action="ignore"):
        return precipitable_water(pressure * units.hPa, dew_point * units.degC).m_as("mm")


def _metpy_igra(text: bytes) -> pd.Series:
    """MetPy reads neither format, so plain Python does. It gives PWV alone."""
    pwv = {}
    for sounding in text.decode().split("#")[1 : PEER_SAMPLE + 1]:
        header, *lines = sounding.splitlines()
        levels = np.array([(int(line[9:15]), int(line[22:27]), int(line[34:39])) for line in lines])
        pascals, tenths, depression = levels[(levels > -8888).all(axis=1)].T
        pwv[pd.Timestamp(*map(int, header.split()[1:5]))] = _metpy_pwv(pascals / 100, (tenths - depression) / 10)
    return pd.Series(pwv)


def _metpy_pages(path: Path) -> None:
    for table in re.findall(r"(?s)K \n-+\n(.*?)</PRE>", gzip.decompress(path.read_bytes()).decode()):
        levels = np.genfromtxt(io.StringIO(table), delimiter=7, usecols=(0, 3))
        _metpy_pwv(*levels[np.isfinite(levels).all(axis=1)].T)


def _metpy_csv(paths: list[Path]) -> None:
    for path in paths:
        levels = pd.read_csv(path, usecols=["pressure_hPa", "dew point temperature_C"], skipinitialspace=True)
        _metpy_pwv(*levels.dropna().to_numpy().T)


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    vienna = real_data / "soundings/igra/AUM00011035-data.txt.gz"
    text = gzip.decompress(vienna.read_bytes())
    small, large = _archive(work / "small.zip", text, 5_000), _archive(work / "large.zip", text, 50_000)
    excess = (_metpy_igra(text) / tmgrid.read_soundings(vienna).table.set_index("time").pwv - 1).median()

    def scaled_peer(count: int) -> Seconds:
        start = time.perf_counter()
        _metpy_igra(text)
        return Seconds((time.perf_counter() - start) * count / PEER_SAMPLE)

    peer = f"MetPy, PWV only, scaled from {PEER_SAMPLE}"
    yield Case(
        "read_soundings, 5,000 IGRA",
        lambda: tmgrid.read_soundings(small),
        peer,
        lambda: scaled_peer(5_000),
        faster=2,
        tenfold=lambda: tmgrid.read_soundings(large),
        note=f"MetPy's PWV is {excess:+.1%} in the median: it integrates the mixing ratio, at standard gravity",
    )
    network = [work / f"network-{n}.zip" for n in range(10)]  # as one archive, they would be past the limit
    yield Case(
        "tmgrid soundings, 50,000 IGRA",
        command("soundings", large, "-o", work / "large.csv"),
        peer,
        lambda: scaled_peer(50_000),
        faster=2,
        within=5,
        tenfold=command("soundings", *network, "-o", work / "network.csv"),
        prepare=lambda: [_archive(path, text, 50_000, first=1000 * n) for n, path in enumerate(network)],
    )
    year = real_data / "soundings/wyoming/brisbane-2015.html.gz"
    years = work / "years.html"
    years.write_bytes(b"".join(gzip.decompress(year.read_bytes()).replace(b"94578", b"%05d" % n) for n in range(10)))
    yield Case(
        "read_soundings, a year of Wyoming pages",
        lambda: tmgrid.read_soundings(year),
        "MetPy, PWV only",
        lambda: _metpy_pages(year),
        faster=2,
        tenfold=lambda: tmgrid.read_soundings(years),
    )
    replies = [work / f"{number:05}.csv" for number in range(2000)]
    for path in replies:
        path.write_bytes((real_data / "soundings/wyoming/wyoming_high_alt_sounding.csv").read_bytes())
    yield Case(
        "read_soundings, 200 Wyoming CSV files",
        lambda: tmgrid.read_soundings(replies[:200]),
        "MetPy, PWV only",
        lambda: _metpy_csv(replies[:200]),
        faster=2,
        tenfold=lambda: tmgrid.read_soundings(replies),
    )
