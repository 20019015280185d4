"""PyAPS and RAiDER, on local files. TMGRID_PEERS_PYTHON names the Python of an environment that has both."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tmgrid
from benchmarks import weather
from benchmarks.harness import Case, Seconds, python
from benchmarks.products import each_added_day

HEIGHTS = (500.0, 3000.0)


def _run(peer: str, source: Path, work: Path, *heights: float) -> dict[str, np.ndarray]:
    script, target = Path(__file__).with_name("peer_runs.py"), work / "peer.npz"
    python(script, peer, source, target, *heights, executable=os.environ["TMGRID_PEERS_PYTHON"])
    return dict(np.load(target))


def _differences(peer: str, source: Path, work: Path) -> str:
    theirs, cube, notes = _run(peer, source, work, *HEIGHTS), tmgrid.open_weather(source), []
    for number, height in enumerate(HEIGHTS):
        ours = tmgrid.integrate(cube, height).isel(time=0).load()
        total, wet = (1000 * (theirs[name][number] - ours[name].values) for name in ("ztd", "zwd"))
        parts = {"ZHD": total - wet, "ZWD": wet}
        notes.append(f"at {height:g} m " + ", ".join(f"{k} {v.mean():+.1f} ± {v.std():.1f}" for k, v in parts.items()))
    return f"theirs less ours on real ERA5, mm: {'; '.join(notes)}"


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    if "TMGRID_PEERS_PYTHON" not in os.environ:
        print("PyAPS and RAiDER are left out: TMGRID_PEERS_PYTHON is not set", file=sys.stderr)
        return
    cube, days = weather.simulated(real_data), [work / f"{day}.nc" for day in range(6)]
    weather.write_cds(cube, days[0])
    for day, path in enumerate(days[1:], 1):
        weather.copy_to_later_day(days[0], path, day)

    # Both peers take one hour at a time, top level first.
    hour = cube.isel(valid_time=[0], pressure_level=slice(None, None, -1))
    weather.write_grib(hour, work / "hour.grib", real_data)
    hour.rename(pressure_level="level").to_netcdf(work / "hour.nc")
    real = tmgrid.open_weather(real_data / weather.REAL_GRIB).rename(lat="latitude", lon="longitude")
    real.isel(level=slice(None, None, -1), latitude=slice(None, None, -1)).load().to_netcdf(work / "real.nc")

    for name, peer, simulated, true, goal in (
        ("RAiDER", "raider", work / "hour.nc", work / "real.nc", 100),
        ("PyAPS", "pyaps", work / "hour.grib", real_data / weather.REAL_GRIB, 2),
    ):
        yield Case(
            f"build: each added China day, against {name}",
            each_added_day(work, days),
            f"{name}, 24 times one hour",
            lambda peer=peer, path=simulated: Seconds(24 * _run(peer, path, work, HEIGHTS[0])["seconds"]),
            goal,
            repeats=1,
            note=_differences(peer, true, work),
        )
