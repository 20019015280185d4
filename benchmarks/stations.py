"""Stations, water vapour and the table readers. All values here are simulated."""

import dataclasses
import gzip
import io
import os
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import tmgrid
from benchmarks import weather
from benchmarks.harness import Case, Seconds, command, python, seconds
from tmgrid.core.recipe import load_build_recipe
from tmgrid.output.tables import write_table
from tmgrid.physics.heights import standard_pressure
from tmgrid.storage.files import write_files
from tmgrid.storage.store import Store

STATIONS, DAYS = 260, 365
READ_AND_WRITE = "import sys, pandas; pandas.read_csv(sys.argv[1]).to_csv(sys.argv[2], index=False)"
XARRAY_POINTS = """
import sys, pandas, xarray
at = pandas.read_csv(sys.argv[2], index_col="station").to_xarray()
store = xarray.open_zarr(sys.argv[1]).drop_vars(["crs", "status"]).sel(time=slice(None, sys.argv[4]))
store.sel(lat=at.lat, lon=at.lon, method="nearest").to_dataframe().to_csv(sys.argv[3])
"""


def _recipe(path: Path, weather_files: str, output: str) -> Path:
    keys = {"name": "china", "region": weather.CHINA, "resolutions": [0.25], "terrain": {"source": "bundled"}}
    keys |= {"weather": {"source": "files", "paths": [weather_files]}, "output": {"directory": output}}
    path.write_text(yaml.safe_dump(keys))
    return path


def _stretch(recipe: Path) -> Store:
    """Make a day's store a year long, with links to that day's chunks."""
    loaded = load_build_recipe(recipe)
    store = Store.open(loaded.layout.store(loaded.grids[0]))
    for chunk in [path for name in store.variables for path in (store.path / name).glob("0.*")]:
        for day in range(1, DAYS):
            chunk.with_name(f"{day}{chunk.name[1:]}").hardlink_to(chunk)
    axis = dataclasses.replace(store.axis, length=24 * DAYS)
    store = dataclasses.replace(store, axis=axis, status=np.tile(store.status, DAYS))
    write_files(store.path, store.index_files().items())
    return store


def _stations(store: Store) -> pd.DataFrame:
    random = np.random.default_rng(0)
    lat, lon = random.uniform(19, 52, STATIONS).round(4), random.uniform(75, 134, STATIONS).round(4)
    ground = store.height[np.searchsorted(store.lat, lat), np.searchsorted(store.lon, lon)]
    names = [f"S{number:03}" for number in range(STATIONS)]
    return pd.DataFrame({"station": names, "lat": lat, "lon": lon, "height": (ground + 20.0).astype(float).round(1)})


def _delays(stations: pd.DataFrame, times: np.ndarray) -> pd.DataFrame:
    random = np.random.default_rng(1)
    table = stations.merge(pd.DataFrame({"time": times}), how="cross")
    wave, height = np.sin(np.arange(len(table)) / 30), table["height"].to_numpy()
    ps = standard_pressure(height) + 4 * wave + random.normal(0, 0.2, len(table))
    ts = 293 - 0.005 * height + 5 * wave + random.normal(0, 1, len(table))
    es = (12 + 3 * wave + random.normal(0, 0.5, len(table))) * np.exp(-height / 2500)
    ztd = 0.00228 * ps + 0.01 * es + random.normal(0, 0.003, len(table))
    return table.assign(ztd=ztd.round(4), ps=ps.round(1), ts=ts.round(2), es=es.round(2))


def _ngl_year(path: Path, real_data: Path) -> Path:
    head = (real_data / "gnss/formats/ABMF.2008.246.trop").read_text().split(" ABMF 08:246:00000 26")[0]
    rest = "  3.4 366.7   0.57 0.37  -1.45 0.58  59.91 0.55 286.7\n"
    with zipfile.ZipFile(path, "w") as archive:
        for day in range(1, DAYS + 1):
            rows = "".join(
                f" ABMF 08:{day:03}:{n * 300:05} {2500 + (n * day) % 997 / 10:.1f}{rest}" for n in range(288)
            )
            text = f"{head}{rows}-TROP/SOLUTION\n%=ENDTRO\n"
            archive.writestr(f"ABMF.2008.{day:03}.trop.gz", gzip.compress(text.encode()))
    return path


def _ngl_by_pandas(path: Path) -> pd.DataFrame:
    with zipfile.ZipFile(path) as archive:
        texts = [gzip.decompress(archive.read(name)).decode() for name in archive.namelist()]
    blocks = [text.split("+TROP/SOLUTION\n")[1].split("-TROP/SOLUTION")[0] for text in texts]
    table = pd.concat(pd.read_csv(io.StringIO(block), sep=r"\s+") for block in blocks)
    epoch = table["___EPOCH____"].str
    return table.assign(time=pd.to_datetime(epoch[:6], format="%y:%j") + pd.to_timedelta(epoch[7:].astype(int), "s"))


def _met_file(path: Path, real_data: Path, rows: int) -> Path:
    head = (real_data / "gnss/met/zimm0010.21m").read_text().split("END OF HEADER")[0]
    times = pd.date_range("2021-01-01", periods=rows, freq="min").strftime(" %y %m %d %H %M %S")
    path.write_text(f"{head}END OF HEADER\n" + "".join(f"{time}  900.2   -4.6   70.0\n" for time in times))
    return path


def _met_by_pandas(path: Path) -> pd.DataFrame:
    table = pd.read_fwf(path, widths=[3] * 6 + [7] * 3, skiprows=7, header=None)
    parts = table.iloc[:, :6].set_axis(["year", "month", "day", "hour", "minute", "second"], axis=1)
    return table.assign(time=pd.to_datetime(parts.assign(year=parts["year"] + 2000)))


def _reader_cases(work: Path, real_data: Path, small: Path, large: Path) -> Iterator[Case]:
    yield Case(
        "read_table, 230,000 rows",
        lambda: tmgrid.read_table(small, []),
        "pandas.read_csv",
        lambda: pd.read_csv(small, parse_dates=["time"]),
        faster=1,
        tenfold=lambda: tmgrid.read_table(large, []),
    )
    table, saved = pd.read_csv(small, parse_dates=["time"]), work / "german.csv"
    table.to_csv(saved, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False)
    yield Case(
        "read_table, the same with decimal commas and d.m.y",
        lambda: tmgrid.read_table(saved, []),
        "pandas.read_csv, told the form",
        lambda: pd.read_csv(saved, sep=";", decimal=",", parse_dates=["time"], date_format="%d.%m.%Y %H:%M"),
    )
    out = work / "out.csv"
    yield Case("write_table, 230,000 rows", lambda: write_table(table, out), "to_csv", lambda: table.to_csv(out), 2)
    year = _ngl_year(work / "ABMF.2008.trop.zip", real_data)
    yield Case(
        "read_delays, a station-year from NGL",
        lambda: tmgrid.read_delays(year),
        "a pandas script",
        lambda: _ngl_by_pandas(year),
        faster=2,
        tenfold=lambda: tmgrid.read_delays([year] * 10),
    )
    week, weeks = (_met_file(work / f"zimm00{n}0.21m", real_data, n * 10_080) for n in (1, 10))
    yield Case(
        "read_met, a week of minutes",
        lambda: tmgrid.read_met(week),
        "pandas.read_fwf",
        lambda: _met_by_pandas(week),
        faster=1,
        tenfold=lambda: tmgrid.read_met(weeks),
    )


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    os.environ["TMGRID_GPT3_GRID"] = str(real_data / "gpt/gpt3_5.grd")
    os.environ["TMGRID_GEOID_GRID"] = str(real_data / "terrain/egm96_15.gtx")
    weather.write_cds(weather.simulated(real_data), work / "day.nc")
    at_hand, stored = _recipe(work / "day.yaml", "day.nc", "day"), _recipe(work / "year.yaml", "gone.nc", "year")

    def build() -> Seconds:
        shutil.rmtree(work / "day", ignore_errors=True)
        return Seconds(seconds(command("build", at_hand)))

    build()
    shutil.copytree(work / "day", work / "year")
    store, out, listed = _stretch(stored), work / "out.csv", work / "stations.csv"
    stations = _stations(store)
    stations.to_csv(listed, index=False)
    day = command("points", at_hand, listed, "-o", out)
    yield Case("points, 260 stations for a day", day, "its build", build, faster=1, repeats=2)

    tenth = str(store.times[24 * DAYS // 10].astype("M8[D]"))
    year = command("points", stored, listed, "-o", out)
    yield Case(
        "points from the store, 37 days",
        command("points", stored, listed, "--end", tenth, "-o", out),
        "xarray, nearest node",
        lambda: python("-c", XARRAY_POINTS, store.path, listed, out, tenth),
        faster=1,
        repeats=1,
    )
    cached = "each day links to the same chunks, so the disk is not timed"
    yield Case("points from the store, a year", year, within=60, repeats=1, note=cached)
    yield Case("tmgrid.points, 37 days", lambda: tmgrid.points(stored, stations, end=tenth), repeats=2)

    delays = _delays(stations, store.times)
    small, large, bare = work / "small.csv", work / "large.csv", work / "bare.csv"
    first = delays[delays["time"] < tenth]
    write_table(first, small)
    write_table(delays, large)
    yield Case(
        "pwv, 230,000 rows",
        command("pwv", small, "-o", out),
        "pandas reads and writes them",
        lambda: python("-c", READ_AND_WRITE, small, out),
        repeats=2,
    )
    yield Case(
        "pwv, 2.3 million rows",
        command("pwv", large, "-o", out),
        "pandas reads and writes them",
        lambda: python("-c", READ_AND_WRITE, large, out),
        faster=0.5,
        repeats=1,
    )
    write_table(delays.drop(columns=["ps", "ts", "es"]), bare)
    yield Case(
        "pwv --recipe, 2.3 million rows and a year's store",
        command("pwv", bare, "--recipe", stored, "-o", out),
        "pandas reads and writes them",
        lambda: python("-c", READ_AND_WRITE, bare, out),
        repeats=1,
        note=cached,
    )
    yield Case("tmgrid.pwv, 230,000 rows", lambda: tmgrid.pwv(first), tenfold=lambda: tmgrid.pwv(delays), repeats=1)
    yield from _reader_cases(work, real_data, small, large)
