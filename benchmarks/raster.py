"""Delay maps on a DEM. TMGRID_PEERS_PYTHON names the Python of an environment with pyaps3 and rasterio."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
import xarray as xr
import yaml

import tmgrid
from benchmarks import weather
from benchmarks.harness import Case, Seconds, command, python, scaled, seconds

TIME = np.datetime64("2010-10-17T14:00")
DATES = 5


def write_dem(real_data: Path, path: Path, side: int) -> Path:
    """Everest's relief at 0.4 times its height, mirrored over 2.5 by 2.5 degrees of Japan."""
    with rasterio.open(real_data / "terrain/N27E086.hgt") as file:
        tile = (0.4 * file.read(1).clip(0)).astype("i2")
    heights = np.pad(tile, (0, side - len(tile)), "symmetric")
    layout = {"height": side, "width": side, "count": 1, "dtype": "int16", "crs": "EPSG:4326+5773"}
    with rasterio.open(
        path, "w", transform=rasterio.Affine(2.5 / side, 0, 136, 0, -2.5 / side, 37.5), **layout
    ) as file:
        file.write(heights, 1)
    return path


def write_recipe(path: Path, source: Path) -> Path:
    recipe = {
        "name": "japan",
        "region": {"west": 136, "east": 139, "south": 35, "north": 38},
        "resolutions": [0.25],
        "weather": {"source": "files", "paths": [str(source)]},
        "terrain": {"source": "bundled"},
        "output": {"directory": "out"},
    }
    path.write_text(yaml.safe_dump(recipe))
    return path


def _integrate(source: Path, dem: Path) -> None:
    with rasterio.open(dem) as file:
        centres = (np.arange(file.width) + 0.5) * 2.5 / file.width
        height = xr.DataArray(file.read(1), {"lat": 37.5 - centres, "lon": 136 + centres})
    tmgrid.integrate(tmgrid.open_weather(source), height)["ztd"].load()


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    source, dem = real_data / weather.REAL_GRIB, write_dem(real_data, work / "dem.tif", 3000)
    recipe = write_recipe(work / "recipe.yaml", source)
    whole = inner = None
    if "TMGRID_PEERS_PYTHON" in os.environ:
        script = Path(__file__).with_name("pyaps_raster.py"), source, dem, work / "peer.tif"
        whole = partial(python, *script, executable=os.environ["TMGRID_PEERS_PYTHON"])
        inner = lambda: Seconds(whole().split()[-1])  # noqa: E731
    function = partial(tmgrid.raster, recipe, dem, TIME)
    yield Case("raster: 9 million pixels, the function", function, "PyAPS's function", inner, 10, warm=True)
    one_date = command("raster", recipe, dem, "--time", TIME, "-o", work / "{date}.ztd.tif")
    yield Case("raster: 9 million pixels, the command", one_date, "a PyAPS script", whole, 3, megabytes=700, warm=True)
    yield Case(
        "integrate: ztd at 9 million pixels", partial(_integrate, source, dem), "PyAPS's function", inner, warm=True
    )

    times, cube = TIME + np.arange(DATES + 1).astype("m8[D]"), tmgrid.open_weather(source).reset_coords(drop=True)
    (work / "dates").mkdir()
    for time in times:
        cube.assign_coords(time=[time.astype("M8[ns]")]).to_netcdf(work / f"dates/{time.astype('M8[D]')}.nc")
    dated = "raster", write_recipe(work / "dates.yaml", work / "dates"), dem, "-o", work / "{date}.ztd.tif", "--time"
    first, every = command(*dated, times[0]), command(*dated, *times)
    further = scaled(lambda: Seconds(seconds(every) - seconds(first)), 1 / DATES)
    yield Case("raster: each further date", further, "the first date", first, 1)

    large = work / "large.tif"
    yield Case(
        "raster: 100 million pixels, the command",
        command("raster", recipe, large, "--time", TIME, "-o", work / "large.ztd.tif"),
        megabytes=1000,
        repeats=1,
        prepare=partial(write_dem, real_data, large, 10_000),
    )
