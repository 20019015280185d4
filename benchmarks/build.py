"""`tmgrid build` and the array API, on simulated weather, against the plain xarray + Dask script."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import xarray as xr

import tmgrid
from benchmarks import baseline, weather
from benchmarks.harness import Case, Seconds, command, python, seconds
from benchmarks.products import each_added_day, fresh_build, plain_script, recipe

PLAIN = "plain script"
GLOBE = {"west": 0, "east": 359.75, "south": -90, "north": 90}
GUANGXI = {"west": 104, "east": 112.5, "south": 20.5, "north": 26.5}
ANDES = {"west": -80, "east": -55, "south": -40, "north": -10}


def _copies(first: Path, count: int, days_apart: int = 1) -> list[Path]:
    paths = [first, *(first.with_stem(f"{first.stem}-{number}") for number in range(1, count))]
    for number, path in enumerate(paths[1:], 1):
        weather.copy_to_later_day(first, path, number * days_apart)
    return paths


def _commands(work: Path, days: list[Path]) -> Iterator[Case]:
    one, ten = recipe(work, "one", days[:1]), recipe(work, "ten", days)
    script = partial(python, "-m", "benchmarks.baseline", days[0], work / "plain-output")
    yield Case("build: one China day, whole command", fresh_build(one), PLAIN, script, 2, tenfold=fresh_build(ten))

    importing = "import xarray", partial(python, "-c", "import xarray")
    for path in one, ten:
        command("build", path)()
    for name, verb, goal in ("build: China, nothing new", "build", 1 / 3), ("status", "status", None):
        yield Case(name, command(verb, one), *importing, goal, tenfold=command(verb, ten), repeats=7)
    yield Case("--help", command("--help"), *importing, 1 / 0.6, repeats=7)
    yield Case("init", command("init", work / "recipes"), *importing, repeats=7)


def _functions(work: Path, days: list[Path], cube: xr.Dataset) -> Iterator[Case]:
    """In one warm process, on the products that `_commands` built."""

    def build(name: str) -> Seconds:
        shutil.rmtree(work / f"{name}.out")
        return Seconds(seconds(partial(tmgrid.build_products, work / f"{name}.yaml")))

    def integrate(paths: list[Path]) -> xr.Dataset:
        return tmgrid.integrate(tmgrid.open_weather(paths), height).compute()

    def node_from_store(name: str) -> np.ndarray:
        return tmgrid.open_product(work / f"{name}.yaml").tm.sel(lat=30, lon=105).values

    def node_from_files() -> np.ndarray:
        with xr.open_mfdataset(f"{work}/one.out/0p25/tm/*/*.nc") as files:
            return files.tm.sel(lat=30, lon=105).values

    height = tmgrid.terrain_height(**weather.CHINA, resolution=0.25)
    two, twenty = (cube.isel(valid_time=slice(hours)) for hours in (2, 20))
    yield Case(
        "API: build_products, a China day",
        partial(build, "one"),
        PLAIN,
        partial(baseline.run, str(days[0]), str(work / "plain-output")),
        2,
        tenfold=partial(build, "ten"),
        repeats=2,
    )
    yield Case(
        "API: integrate(open_weather()), a China day",
        partial(integrate, days[:1]),
        PLAIN,
        lambda: baseline.integrate(baseline.open_cube(str(days[0]))).compute(),
        2,
        tenfold=partial(integrate, days),
        repeats=2,
    )
    yield Case(
        "API: integrate, two China hours in memory",
        partial(tmgrid.integrate, two, height),
        PLAIN,
        partial(baseline.integrate, two.rename(pressure_level="p")),
        2,
        tenfold=partial(tmgrid.integrate, twenty, height),
    )
    yield Case(
        "API: open_product, a node's day",
        partial(node_from_store, "one"),
        "xarray on the daily file",
        node_from_files,
        2,
        tenfold=partial(node_from_store, "ten"),
    )


def _write_days(write: Callable[[xr.Dataset, Path], None], cube: xr.Dataset, paths: list[Path]) -> None:
    for day, path in enumerate(paths):
        if day and path.suffix == ".nc":
            weather.copy_to_later_day(paths[0], path, day)
        else:
            write(weather.later(cube, day), path)


def _formats(work: Path, real_data: Path, cube: xr.Dataset) -> Iterator[Case]:
    writers = {
        "GRIB": ("grib", partial(weather.write_grib, real_data=real_data)),
        "int16 NetCDF": ("nc", weather.write_int16),
        "Zarr": ("zarr", weather.write_zarr),
        "NetCDF, a chunk a field": ("nc", partial(weather.write_cds, chunks=(1, 1, 221, 281))),
    }
    for name, (suffix, write) in writers.items():
        with tempfile.TemporaryDirectory(dir=work) as folder:
            days = [Path(folder, f"{day}.{suffix}") for day in range(5)]
            added, prepare = each_added_day(work, days), partial(_write_days, write, cube, days)
            title = f"build: each added China day, {name}"
            yield Case(title, added, PLAIN, plain_script(days[0]), 3, repeats=1, prepare=prepare)


def _write_ten(path: Path, real_data: Path, box: dict, hours: int, levels: slice) -> None:
    """A file, and beside it nine more that follow it in time. Hours go ten to a file."""
    weather.write_cds(weather.simulated(real_data, box, hours, levels), path)
    if hours == 1:
        weather.write_cds(weather.simulated(real_data, box, 10, levels), path.with_stem("ten-hours"))
    else:
        _copies(path, 10, hours // 24)


def _other_shapes(work: Path, real_data: Path) -> Iterator[Case]:
    shapes = {
        "one China hour": (weather.CHINA, 1, slice(None)),
        "Guangxi, a month in one file": (GUANGXI, 744, slice(None)),
        "the Andes, 19 levels, ten days in one file": (ANDES, 240, slice(None, None, 2)),
    }
    for name, (box, hours, levels) in shapes.items():
        with tempfile.TemporaryDirectory(dir=work) as folder:
            path = Path(folder, "shape.nc")
            ten = path.with_stem("ten-hours" if hours == 1 else "*")
            yield Case(
                f"build: {name}, whole command",
                fresh_build(recipe(path.parent, "shape", [path], region=box)),
                PLAIN,
                partial(python, "-m", "benchmarks.baseline", path, work / "plain-output"),
                2,
                tenfold=fresh_build(recipe(path.parent, "ten", [ten], region=box)),
                prepare=partial(_write_ten, path, real_data, box, hours, levels),
            )


def _globe(work: Path, real_data: Path) -> Case:
    def globe() -> None:
        weather.write_cds(weather.simulated(real_data, GLOBE), work / "globe.nc")

    def china_scaled() -> Seconds:
        return Seconds(each_added_day(work, sorted(work.glob("cds*.nc")))() * 721 * 1440 / (221 * 281))

    path = recipe(work, "globe", [work / "globe.nc"], region=GLOBE)
    name, against = "build: a day of the globe, whole command", "an added China day, scaled by columns"
    return Case(name, fresh_build(path), against, china_scaled, 1 / 1.2, repeats=1, slow=True, prepare=globe)


def _long_store(work: Path, real_data: Path) -> Case:
    """On a small region, where any cost of the store's length shows most."""
    box = {"west": 104, "east": 106, "south": 29, "north": 31}
    first, days = work / "long" / "day.nc", 5 * 365 + 1
    old, new = (recipe(work, name, [work / name / "*.nc"], region=box) for name in ("long", "short"))

    def five_years() -> None:
        for name in "long", "short":
            (work / name).mkdir()
        weather.write_cds(weather.simulated(real_data, box), first)
        _copies(first, days)
        command("build", old)()

    def append() -> Seconds:
        day = len(list(first.parent.iterdir()))
        weather.copy_to_later_day(first, first.with_stem(f"day-{day}"), day)
        shutil.copyfile(first, work / "short" / first.name)
        return Seconds(seconds(command("build", old)))

    name = "build: a day onto five years"
    return Case(name, append, "onto a new store", fresh_build(new), 1 / 1.2, repeats=7, slow=True, prepare=five_years)


def _compiling(work: Path) -> Case:
    def first_run() -> Seconds:
        build = fresh_build(recipe(work, "first", [work / "cds.nc"]))
        with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
            return Seconds(seconds(build) - seconds(build))

    return Case("build: compiling on the first run", first_run, within=30, repeats=1)


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    cube = weather.simulated(real_data)
    weather.write_cds(cube, work / "cds.nc")
    days = _copies(work / "cds.nc", 10)
    yield from _commands(work, days)
    yield from _functions(work, days, cube)
    yield _compiling(work)
    yield from _formats(work, real_data, cube)
    del cube
    yield from _other_shapes(work, real_data)
    yield _long_store(work, real_data)
    yield _globe(work, real_data)
