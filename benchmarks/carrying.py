"""Print the error of carrying real columns to another height: python -m benchmarks.carrying [chosen|unseen]

The method and its stated errors were `chosen` on five ERA5 files and the soundings of Haikou and Brisbane. The
worldwide soundings were `unseen`.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import tmgrid
from tmgrid.core.table_options import DEFAULT_OPTIONS
from tmgrid.core.variables import COLUMN, LAYERS
from tmgrid.integration.carrying import carry_nodes
from tmgrid.physics.column import describe_sites, integrate_levels
from tmgrid.physics.constants import DRY_GAS_CONSTANT, EPSILON, REFRACTIVITY
from tmgrid.physics.heights import geopotential
from tmgrid.physics.secant import secant_offsets
from tmgrid.sources.soundings import quality
from tmgrid.sources.soundings.read import read_profiles
from tmgrid.sources.terrain import bundled

FILES = (
    "ERA-5_2018_03_27_T13_00_00.nc",
    "ERA5_N30_N40_E120_E140_20101017_14.grb",
    "arizona/walnut_gulch_pl.nc",
    "era5_tl31_19590102T00.nc",
    "hainan/hisy.nc",
)
RISES = np.array([0.0, 250, 500, 1000, 1500, 2000, 3000, 5000])
LOWEST = -400
CONSTANTS = REFRACTIVITY["bevis1994"]
Columns = dict[str, np.ndarray]  # (rise, column), with `lat` and `height`


def era5_columns(path: Path, rises: np.ndarray) -> Columns:
    weather = tmgrid.open_weather(path).load()
    axes = {axis: weather[axis].values for axis in ("lat", "lon")}
    ground = xr.DataArray(bundled.heights()[np.ix_(*bundled.pixel_of(*axes.values()))].astype(float), axes)
    height = ground + xr.DataArray(rises, dims="rise")
    truth = tmgrid.integrate(weather, height.where(height >= LOWEST)).stack(column=["time", "lat", "lon"])
    return {
        name: truth[name].broadcast_like(truth["tm"]).transpose("rise", "column").values
        for name in (*COLUMN, *LAYERS, "lat", "height")
    }


def _soundings(path: Path) -> Iterator[Columns]:
    """Each sounding that passes the checks, integrated as a weather model's column."""
    for profiles in read_profiles(path, {}, DEFAULT_OPTIONS):
        sound = quality.screen(profiles)
        for n in np.flatnonzero((sound.reason == "") & np.isfinite(sound.height + profiles.lat)):
            levels = slice(sound.starts[n], sound.starts[n + 1])
            p, t, q = sound.pressure[levels], sound.temperature[levels], sound.humidity[levels]
            lat, height = np.full(len(RISES), profiles.lat[n]), sound.height[n] + RISES
            virtual = t * (1 + (1 / EPSILON - 1) * q)
            thickness = -DRY_GAS_CONSTANT * (virtual[1:] + virtual[:-1]) / 2 * np.diff(np.log(p))
            z = geopotential(lat[0], height[0]) + np.cumsum([0, *thickness])
            t, q, z = (each.astype("f4")[None, :, None] for each in (t, q, z))
            sites, first = describe_sites(lat, height, CONSTANTS, **secant_offsets(height)), np.zeros(len(RISES), int)
            truth = integrate_levels(pressure=p, temperature=t, humidity=q, geopotential=z, columns=first, sites=sites)
            yield {name: truth[0][name] for name in (*COLUMN, *LAYERS)} | {"lat": lat, "height": height}


def sounding_columns(paths: list[Path]) -> Columns:
    soundings = [each for path in paths for each in _soundings(path)]
    return {name: np.stack([each[name] for each in soundings], axis=1) for name in soundings[0]}


def errors(truth: Columns, *, layers: bool) -> pd.DataFrame:
    """A row for each column and rise: the errors in K, mm and hPa, and the stated ones."""
    nodes = {name: values[0].astype(float) for name, values in truth.items()}
    nodes |= secant_offsets(nodes["height"]) | ({} if layers else dict.fromkeys(LAYERS, np.nan))
    rise = truth["height"][1:] - nodes["height"]
    carried = carry_nodes(nodes, truth["lat"][1:], rise, CONSTANTS)
    table = {"rise": rise.round(), "pwv": np.broadcast_to(nodes["pwv"], rise.shape)}
    table |= {name: factor * (carried[name] - truth[name][1:]) for name, factor in (("tm", 1), ("ztd", 1e3), ("ps", 1))}
    table |= {"tm stated": carried["tm_carry_error"], "ztd stated": 1000 * carried["ztd_carry_error"]}
    return pd.DataFrame({name: values.ravel() for name, values in table.items()}).dropna()


def report(title: str, truth: Columns) -> None:
    for layers in True, False:
        table = errors(truth, layers=layers)
        squares = table.drop(columns=["rise", "pwv"]) ** 2
        by_rise = np.sqrt(squares.groupby(table["rise"]).mean())
        water = pd.cut(table["pwv"], [0, 10, 25, 45, 110])
        ratios = (squares["ztd"] / squares["ztd stated"]).groupby([table["rise"], water], observed=True).mean()
        print(f"\n{title}, {truth['tm'].shape[1]} columns, {'with' if layers else 'without'} layers: RMS, then the")
        print("error of ZTD over the stated one, by PWV")
        print(by_rise.join(np.sqrt(ratios).unstack().rename(columns=str)).round(2).to_string())


def main() -> None:
    data = Path(os.environ["TMGRID_TEST_DATA"])
    if sys.argv[1:] == ["unseen"]:
        report("Worldwide soundings", sounding_columns(sorted(data.glob("world-soundings/[12]*.csv.gz"))))
        return
    files = [era5_columns(data / "era5" / name, np.concatenate([RISES, -RISES[1:]])) for name in FILES]
    alike = [np.random.default_rng(0).integers(each["tm"].shape[1], size=2000) for each in files]
    report("ERA5", {name: np.hstack([each[name][:, n] for each, n in zip(files, alike)]) for name in files[0]})
    for station in "haikou", "brisbane-2015":
        report(station, sounding_columns(sorted(data.glob(f"soundings/wyoming/{station}*"))))


if __name__ == "__main__":
    main()
