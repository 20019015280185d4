"""Simulated stores, tables and GNSS files, each made when first asked for. `scale` is 1, or 10 for the larger case."""

import csv
import gzip
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks import weather
from benchmarks.harness import command
from tmgrid.core.recipe import load_build_recipe
from tmgrid.output.tables import write_table
from tmgrid.physics.heights import standard_pressure
from tmgrid.sources.terrain import node_heights
from tmgrid.storage.files import write_files
from tmgrid.storage.store import Store

STATIONS, DAYS = 260, 36
START = pd.Timestamp("2020-01-01")


def last_day(scale: int) -> str:
    return str((START + pd.Timedelta(days=DAYS * scale - 1)).date())


def _recipe(path: Path, weather_files: str) -> Path:
    keys = {"name": "china", "region": weather.CHINA, "resolutions": [0.25], "terrain": {"source": "bundled"}}
    keys |= {"weather": {"source": "files", "paths": [weather_files]}, "output": {"directory": path.stem}}
    path.write_text(yaml.safe_dump(keys))
    return path


@cache
def day_recipe(work: Path, real_data: Path) -> Path:
    """A China day, with its weather at hand."""
    weather.write_cds(weather.simulated(real_data), work / "day.nc")
    return _recipe(work / "day.yaml", "day.nc")


@cache
def stored_recipe(work: Path, real_data: Path) -> tuple[Path, Path]:
    """A recipe whose weather is gone, and its store: one built day, and links to that day's chunks for the others."""
    recipe = _recipe(work / "year.yaml", "gone.nc")
    command("build", day_recipe(work, real_data), "--output", work / "year")()
    loaded = load_build_recipe(recipe)
    store = Store.open(loaded.layout.store(loaded.grids[0]))
    for chunk in [path for name in store.variables for path in (store.path / name).glob("0.*")]:
        for day in range(1, 10 * DAYS):
            chunk.with_name(f"{day}{chunk.name[1:]}").hardlink_to(chunk)
    times = store.times[0] + store.axis.step * np.arange(24 * 10 * DAYS)
    store = store.with_steps(times, {name: np.tile(values, 10 * DAYS) for name, values in store.origin.items()})
    write_files(store.path, (store.frame_files() | store.origin_files()).items())
    for day in store.days():
        store.records.set_day(day, store.records.day(times[0]))
    write_files(store.path.parent, [*store.records.files(store.days()), *store.manifest_files()])
    return recipe, store.path


@cache
def stations(work: Path, scale: int = 1) -> Path:
    recipe = load_build_recipe(_recipe(work / "terrain.yaml", "gone.nc"))
    grid, random, count = recipe.grids[0], np.random.default_rng(0), STATIONS * scale
    lat, lon = random.uniform(19, 52, count).round(4), random.uniform(75, 134, count).round(4)
    ground = node_heights(recipe.terrain, grid).height[np.searchsorted(grid.lat, lat), np.searchsorted(grid.lon, lon)]
    names, height = [f"S{number:03}" for number in range(count)], (ground + 20.0).astype(float).round(1)
    write_table(
        pd.DataFrame({"station": names, "lat": lat, "lon": lon, "height": height}), work / f"stations{scale}.csv"
    )
    return work / f"stations{scale}.csv"


def _delays(stations: pd.DataFrame, times: pd.DatetimeIndex) -> pd.DataFrame:
    random = np.random.default_rng(1)
    table = stations.merge(pd.DataFrame({"time": times}), how="cross")
    wave, height = np.sin(np.arange(len(table)) / 30), table["height"].to_numpy()
    ps = standard_pressure(height) + 4 * wave + random.normal(0, 0.2, len(table))
    ts = 293 - 0.005 * height + 5 * wave + random.normal(0, 1, len(table))
    es = (12 + 3 * wave + random.normal(0, 0.5, len(table))) * np.exp(-height / 2500)
    ztd = 0.00228 * ps + 0.01 * es + random.normal(0, 0.003, len(table))
    return table.assign(ztd=ztd.round(4), ps=ps.round(1), ts=ts.round(2), es=es.round(2))


@cache
def network(work: Path, scale: int) -> pd.DataFrame:
    """Hourly delays and weather at all stations."""
    return _delays(pd.read_csv(stations(work)), pd.date_range(START, periods=24 * DAYS * scale, freq="h"))


@cache
def network_csv(work: Path, scale: int, *without: str) -> Path:
    path = work / f"{'-'.join(['network', *without])}{scale}.csv"
    write_table(network(work, scale).drop(columns=list(without)), path)
    return path


@cache
def german_csv(work: Path, scale: int) -> Path:
    """With semicolons, decimal commas and d.m.y."""
    table, path = network(work, scale), work / f"german{scale}.csv"
    index, times = pd.factorize(table["time"])
    write_table(table.assign(time=times.strftime("%d/%m/%Y %H:%M").astype("str").take(index)), path)
    path.write_bytes(path.read_bytes().translate(bytes.maketrans(b",./", b";,.")))
    return path


@cache
def logger_csv(work: Path, scale: int) -> Path:
    """One station's minutes, as R saves them on Windows: quotes, offsets from UTC, NA, and a column of remarks."""
    table = _delays(pd.read_csv(stations(work))[:1], pd.date_range(START, periods=50_000 * scale, freq="min"))
    table = table.assign(time=table["time"].astype(str) + "+08:00", ps=table["ps"].where(table.index % 97 > 0))
    text = (
        table[["station", "time", "ztd", "ps", "ts"]]
        .assign(remark="as logged")
        .to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n")
    )
    path = work / f"logger{scale}.csv"
    path.write_bytes(text.replace('""', "NA").encode())
    return path


@cache
def cmonoc_files(work: Path, scale: int) -> list[Path]:
    """A year of hours for each of 26 stations or of 260, without a header: decimal year, delay and error in mm."""
    hours, paths = np.arange(8784), [work / f"S{number:03}.txt" for number in range(26 * scale)]
    text = "".join(f"{2020 + hour / len(hours):12.6f} {2400 + hour % 997 / 10:8.1f}   1.2\n" for hour in hours)
    for path in paths:
        path.write_text(text)
    return paths


@cache
def ngl_year(work: Path, real_data: Path) -> Path:
    path = work / "ABMF.2008.trop.zip"
    head = (real_data / "gnss/formats/ABMF.2008.246.trop").read_text().split(" ABMF 08:246:00000 26")[0]
    rest = "  3.4 366.7   0.57 0.37  -1.45 0.58  59.91 0.55 286.7\n"
    with zipfile.ZipFile(path, "w") as archive:
        for day in range(1, 366):
            rows = "".join(
                f" ABMF 08:{day:03}:{n * 300:05} {2500 + (n * day) % 997 / 10:.1f}{rest}" for n in range(288)
            )
            text = f"{head}{rows}-TROP/SOLUTION\n%=ENDTRO\n"
            archive.writestr(f"ABMF.2008.{day:03}.trop.gz", gzip.compress(text.encode()))
    return path


@cache
def network_sinex(work: Path, real_data: Path, scale: int) -> Path:
    """Version 2, with 300 stations' hours in one file, for a week or ten."""
    head = (
        (real_data / "gnss/formats/cod0epnfin_2024014_tro_slice.tro").read_text().split(" HOFN00ISL 2024:014:01800")[0]
    )
    rest = "    0.5  -0.604  0.037  -1.073  0.040\n"
    rows = (
        f" S{n:03}00ISL 2024:{hour // 24 + 1:03}:{hour % 24 * 3600:05} {2300 + (n * hour) % 997 / 10:.1f}{rest}"
        for n in range(300)
        for hour in range(168 * scale)
    )
    path = work / f"network{scale}.tro"
    path.write_text(f"{head}{''.join(rows)}-TROP/SOLUTION\n%=ENDTRO\n")
    return path


@cache
def met_file(work: Path, real_data: Path, scale: int) -> Path:
    head = (real_data / "gnss/met/zimm0010.21m").read_text().split("END OF HEADER")[0]
    times = pd.date_range("2021-01-01", periods=10_080 * scale, freq="min").strftime(" %y %m %d %H %M %S")
    path = work / f"zimm0{scale:02}0.21m"
    path.write_text(f"{head}END OF HEADER\n" + "".join(f"{time}  900.2   -4.6   70.0\n" for time in times))
    return path
