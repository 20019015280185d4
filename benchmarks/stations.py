"""Stations, water vapour and the table readers. All values here are simulated."""

import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import tmgrid
from benchmarks import station_inputs as inputs
from benchmarks import station_scripts as scripts
from benchmarks.harness import Case, Seconds, command, python, seconds
from tmgrid.output.tables import write_table

LINKED = "each day links to the same chunks, so the disk is not timed"
READ_AND_WRITE = "import sys, pandas; pandas.read_csv(sys.argv[1]).to_csv(sys.argv[2], index=False)"
Job = Callable[[Any], object]


class Period(NamedTuple):
    recipe: Path
    store: Path
    stations: Path
    end: str


def _case(name: str, given: Callable[[int], Any], ours: Job, peer_name: str, peer: Job, **settings: Any) -> Case:
    """Both sides get the input that `given` makes, and keeps, at a scale of 1. Ours also gets it at 10."""
    return Case(
        name,
        lambda: ours(given(1)),
        peer_name,
        lambda: peer(given(1)),
        tenfold=lambda: ours(given(10)),
        prepare=lambda: (given(1), given(10)),
        **{"faster": 2} | settings,
    )


def _script(*arguments: object) -> None:
    python(scripts.__file__, *arguments)


def _points_cases(work: Path, real_data: Path) -> Iterator[Case]:
    out, day = work / "out.csv", partial(inputs.day_recipe, work, real_data)

    def build(_: object) -> Seconds:
        taken = seconds(command("build", day()))
        shutil.rmtree(work / "day")
        return Seconds(taken)

    def stored(scale: int) -> Period:
        return Period(*inputs.stored_recipe(work, real_data), inputs.stations(work), inputs.last_day(scale))

    yield _case(
        "points, 260 stations for a day",
        lambda scale: (day(), inputs.stations(work, scale)),
        lambda given: command("points", *given, "-o", out)(),
        "its build",
        build,
        faster=1,
        repeats=2,
    )
    yield _case(
        "points from the store, 260 stations for 36 days",
        stored,
        lambda at: command("points", at.recipe, at.stations, "--end", at.end, "-o", out)(),
        "xarray, nearest node",
        lambda at: _script("points", out, at.store, at.stations, at.end),
        repeats=1,
        note=LINKED,
    )
    yield _case(
        "tmgrid.points, the same",
        stored,
        lambda at: tmgrid.points(at.recipe, at.stations, end=at.end),
        "xarray, nearest node",
        lambda at: scripts.points(at.store, at.stations, at.end),
        repeats=2,
        note="ours carries four nodes to the station's height",
    )


def _pwv_cases(work: Path, real_data: Path) -> Iterator[Case]:
    out, table = work / "out.csv", partial(inputs.network_csv, work)
    yield _case(
        "pwv, 225,000 rows",
        table,
        lambda path: command("pwv", path, "-o", out)(),
        "a pandas script with Bevis's line",
        lambda path: _script("pwv", out, path),
        repeats=2,
        note="ours also evaluates GPT3, checks the barometers, and writes 19 columns to the script's 13",
    )
    yield Case(
        "pwv, 2.25 million rows",
        lambda: command("pwv", table(10), "-o", out)(),
        "pandas only reads and writes them",
        lambda: python("-c", READ_AND_WRITE, table(10), out),
        faster=0.5,
        repeats=1,
        prepare=lambda: table(10),
    )
    yield _case(
        "pwv --recipe, 225,000 rows and 36 days of the store",
        lambda scale: (table(scale, "ps", "ts", "es"), *inputs.stored_recipe(work, real_data)),
        lambda given: command("pwv", given[0], "--recipe", given[1], "-o", out)(),
        "that script with xarray, nearest node",
        lambda given: _script("pwv", out, given[0], given[2]),
        repeats=1,
        note=LINKED,
    )
    yield _case(
        "tmgrid.pwv with bevis, 225,000 rows from a file",
        table,
        lambda path: tmgrid.pwv(path, tm="bevis"),
        "pandas and the bare formula",
        scripts.pwv,
        note="ours also checks the values and the barometers, and gives each row's error and sources",
    )


def _table_cases(work: Path) -> Iterator[Case]:
    read, by_pandas = partial(tmgrid.read_table, required=[]), partial(pd.read_csv, parse_dates=["time"])
    yield _case("read_table, 225,000 rows", partial(inputs.network_csv, work), read, "pandas.read_csv", by_pandas)
    yield _case(
        "read_table, the same with decimal commas and d.m.y",
        partial(inputs.german_csv, work),
        read,
        "pandas.read_csv, told the form",
        partial(by_pandas, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"),
    )
    yield _case(
        "read_table, 50,000 minutes with quotes, offsets and NA",
        partial(inputs.logger_csv, work),
        read,
        "pandas.read_csv",
        by_pandas,
    )
    yield _case(
        "write_table, 225,000 rows",
        partial(inputs.network, work),
        partial(write_table, path=work / "out.csv"),
        "to_csv",
        lambda table: table.to_csv(work / "out.csv", index=False),
    )


def _gnss_cases(work: Path, real_data: Path) -> Iterator[Case]:
    yield _case(
        "read_delays, a station-year from NGL",
        lambda scale: [inputs.ngl_year(work, real_data)] * scale,
        tmgrid.read_delays,
        "a pandas script",
        lambda paths: scripts.read_ngl(*paths),
    )
    sinex, met = partial(inputs.network_sinex, work, real_data), partial(inputs.met_file, work, real_data)
    yield _case(
        "read_delays, 300 stations' week in SINEX", sinex, tmgrid.read_delays, "a pandas script", scripts.read_sinex
    )
    headerless = tmgrid.TableOptions(columns=["decimal_year", "ztd (mm)", "ztd_sigma (mm)"])
    yield _case(
        "read_delays, 26 stations' year in a table each",
        partial(inputs.cmonoc_files, work),
        partial(tmgrid.read_delays, options=headerless),
        "a pandas script",
        scripts.read_cmonoc,
    )
    yield _case("read_met, a week of minutes", met, tmgrid.read_met, "a pandas script", scripts.read_met)


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    os.environ["TMGRID_GPT3_GRID"] = str(real_data / "gpt/gpt3_5.grd")
    os.environ["TMGRID_GEOID_GRID"] = str(real_data / "terrain/egm96_15.gtx")
    yield from _table_cases(work)
    yield from _gnss_cases(work, real_data)
    yield from _pwv_cases(work, real_data)
    yield from _points_cases(work, real_data)
