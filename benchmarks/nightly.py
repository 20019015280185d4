"""The pipeline's goals: an added day without start-up, years at one station, and a very large grid."""

import itertools
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import baseline, weather
from benchmarks.harness import Case, Seconds, Work, command, python, seconds
from benchmarks.products import each_added_day, fresh_build, recipe
from tmgrid.core.recipe import load_build_recipe
from tmgrid.nightly.mending import DAYS_IN_TURN, Mender
from tmgrid.storage.commit import exclusive

IMPORTING = "import xarray", partial(python, "-c", "import xarray")
_DAYS = 5
_AROUND_STATION = {"west": 104, "east": 105, "south": 30, "north": 31}


def _added_days(work: Path, real_data: Path) -> Iterator[Case]:
    cube = weather.simulated(real_data)
    netcdf, grib = ([work / f"{day}.{suffix}" for day in range(_DAYS)] for suffix in ("nc", "grib"))
    weather.write_cds(cube, netcdf[0])
    for day in range(1, _DAYS):
        weather.copy_to_later_day(netcdf[0], netcdf[day], day)

    def write_grib() -> None:
        for day, path in enumerate(grib):
            weather.write_grib(weather.later(cube, day), path, real_data)

    script = "plain script on NetCDF", partial(baseline.run, str(netcdf[0]), str(work / "plain.nc"))
    yield Case("An added China day, CDS NetCDF", each_added_day(work, netcdf, 1), *script, 4, repeats=5, warm=True)
    yield Case(
        "An added China day, GRIB", each_added_day(work, grib, 1), *script, 3, repeats=5, warm=True, prepare=write_grib
    )


def _checks_of_a_night(work: Path) -> Case:
    """The product has the first days, and each night adds another."""
    path, last = work / "checked.yaml", work / "night.nc"
    later_days = itertools.count(_DAYS)

    def prepare() -> None:
        days = [work / f"{day}.nc" for day in range(DAYS_IN_TURN)]
        shutil.copy(work / f"{DAYS_IN_TURN}.nc", last)
        command("build", recipe(work, "checked", [*days, last], output={"directory": "checked.out"}))()

    def check() -> None:
        built = load_build_recipe(path)
        with exclusive(built.layout):
            Mender(built).check(count=DAYS_IN_TURN)

    def night() -> Seconds:
        weather.copy_to_later_day(work / "0.nc", last, next(later_days))
        return Seconds(seconds(command("build", path)))

    return Case("A build's checks for damage", check, "a night's build of China", night, 20, warm=True, prepare=prepare)


def _write_years(folder: Path, real_data: Path, hours_apart: int) -> None:
    """Ten years around one station, a file a year."""
    folder.mkdir()
    cube = weather.simulated(real_data, _AROUND_STATION)
    for year in np.arange("2010", "2020", dtype="M8[Y]"):
        times = np.arange(year, year + 1, hours_apart, dtype="M8[h]").astype("M8[s]")
        steps = cube.isel(valid_time=np.arange(len(times)) % 24).assign_coords(valid_time=times)
        weather.write_cds(steps, folder / f"{year}.nc")


def _years_at_a_station(work: Path, real_data: Path) -> Iterator[Case]:
    (stations := work / "station.csv").write_text("station,lat,lon,height\nCHDU,30.64,104.06,520\n")

    def points(name: str, pattern: str, **keys: object) -> Work:
        path = recipe(work, name, [work / pattern], region=_AROUND_STATION, resolutions=[1], **keys)
        return command("points", path, stations, "-o", work / "points.csv")

    def keep_series() -> None:
        if not (work / "6").exists():
            _write_years(work / "6", real_data, 6)
        command("build", work / "kept.yaml")()

    name, write = "points: one station, ten years of", partial(_write_years, real_data=real_data)
    prepare = partial(write, work / "6", hours_apart=6)
    yield Case(f"{name} 6-hourly weather", points("six", "6/*"), *IMPORTING, 1 / 10, warm=True, prepare=prepare)
    prepare, year = partial(write, work / "1", hours_apart=1), points("year", "1/2010.nc")
    yield Case(f"{name} hourly weather", points("hourly", "1/*"), *IMPORTING, tenth=year, prepare=prepare)
    kept = points("kept", "6/*", stations=str(stations), output={"directory": "kept.out", "formats": ["zarr"]})
    yield Case(f"{name} kept series", kept, *IMPORTING, warm=True, slow=True, prepare=keep_series)


def _large_grid(work: Path) -> Case:
    path = recipe(work, "large", [work / "0.nc"], resolutions=[0.036])
    name = "An hourly China day at 3 million nodes, whole command"
    return Case(name, fresh_build(path), repeats=1, megabytes=1500, slow=True)


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    yield from _added_days(work, real_data)
    yield _checks_of_a_night(work)
    yield from _years_at_a_station(work, real_data)
    yield _large_grid(work)
