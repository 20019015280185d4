"""A seeded campaign that damages weather files, and measures the worst ZTD that a build would publish from each."""

import itertools
import shutil
import zipfile
from functools import partial

import numpy as np
import xarray as xr

import tmgrid
from tests.gribs import write_grib
from tmgrid.integration.overlap import integrate_best
from tmgrid.integration.targets import Targets
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.sources.weather.catalogue import Catalogue
from tmgrid.sources.weather.file_cubes import open_cubes

WRONG_UNITS = [("q", 1e-3), ("q", 1e3), ("z", 1 / 9.80665), ("z", 9.80665), ("t", None)]  # None is Celsius


def as_downloaded(cube):
    cube = cube[["t", "q", "z"]].reset_coords(drop=True).sortby("lat", ascending=False).load()
    return cube.rename(time="valid_time", level="pressure_level", lat="latitude", lon="longitude")


def _packed(cube):
    ranges = {name: (float(cube[name].min()), float(cube[name].max())) for name in cube}
    packing = {"dtype": "int16", "_FillValue": -32767}
    return {
        name: packing | {"scale_factor": (b - a) / 65000, "add_offset": (a + b) / 2} for name, (a, b) in ranges.items()
    }


def _old_cds(cube, path):
    cube.sortby("pressure_level").to_netcdf(path, format="NETCDF3_64BIT", encoding=_packed(cube))


def _zip(cube, path):
    cube.to_netcdf(path.with_name("member.nc"))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path.with_name("member.nc"), "member.nc")


def _zarr(version, cube, path):
    encoding = {name: {"chunks": (1, *cube[name].shape[1:])} for name in cube}
    cube.to_zarr(path, zarr_format=version, consolidated=False, encoding=encoding)


def _grib2(packing, cube, path):
    write_grib(cube, path, 2, keys={"centre": "kwbc", "generatingProcessIdentifier": 82}, packing=packing)


FORMATS = {
    "netcdf3 int16": _old_cds,
    "netcdf3 float": lambda cube, path: cube.to_netcdf(path, format="NETCDF3_64BIT", unlimited_dims=["valid_time"]),
    "netcdf4 plain": lambda cube, path: cube.to_netcdf(path),
    "netcdf4 deflated": lambda cube, path: cube.to_netcdf(path, encoding=dict.fromkeys(cube, {"zlib": True})),
    "grib1": write_grib,
    "grib2 ccsds": partial(_grib2, "grid_ccsds"),
    "grib2 complex": partial(_grib2, "grid_complex_spatial_differencing"),
    "zarr2": partial(_zarr, 2),
    "zarr3": partial(_zarr, 3),
    "zip": _zip,
}


def _zeroed_tail(content, rng):
    start = rng.integers(len(content))
    return content[:start] + bytes(len(content) - start)


def _zeroed_block(content, rng):
    size = 512 * 2 ** rng.integers(6)
    start = 512 * rng.integers(1 + len(content) // 512)
    return (content[:start] + bytes(size) + content[start + size :])[: len(content)]


def _upside_down(cube, rng):
    name = rng.choice(list(cube))
    return cube.assign({name: cube[name].copy(data=cube[name].values[:, ::-1])})


def _two_levels_swapped(cube, rng):
    name, order = rng.choice(list(cube)), np.arange(cube.sizes["pressure_level"])
    pair = rng.choice(order, 2, replace=False)
    order[pair] = pair[::-1]
    return cube.assign({name: cube[name].copy(data=cube[name].values[:, order])})


def _wrong_units(cube, rng):
    name, factor = WRONG_UNITS[rng.integers(len(WRONG_UNITS))]
    return cube.assign({name: cube[name].copy(data=cube[name] * factor if factor else cube[name] - 273.15)})


TO_BYTES = {
    "zeroed tail": _zeroed_tail,
    "zeroed block": _zeroed_block,
    "cut tail": lambda content, rng: content[: rng.integers(len(content))],
}
TO_VALUES = {"upside down": _upside_down, "two levels swapped": _two_levels_swapped, "wrong units": _wrong_units}
_DAMAGES = [*TO_BYTES, "zeroed block", *TO_VALUES]


def _published(path, targets):
    catalogue = Catalogue.of([path], {}, None)
    cubes, _ = open_cubes(catalogue.files[name] for name in catalogue.summaries)
    return integrate_best(cubes, targets).values.sel(quantity="ztd")


def _damage_bytes(clean, path, damage, rng):
    (shutil.copytree if clean.is_dir() else shutil.copyfile)(clean, path)
    if path.is_dir():
        path = rng.choice(sorted(each for name in "tqz" for each in (path / name).rglob("0*") if each.is_file()))
    path.write_bytes(damage(path.read_bytes(), rng))


def campaign(sources, count, folder):
    """For each damaged file: its format, the damage, and the worst error in m, or NaN if all was refused."""
    cases, clean = list(itertools.product(_DAMAGES, FORMATS)), {}
    for number in range(count):
        rng = np.random.default_rng([2, number])
        damage, form = cases[number * 11 % len(cases)]
        source = int(rng.integers(len(sources)))
        cube, path = sources[source], folder / str(number)
        nodes = xr.DataArray(200.0, [("lat", cube.latitude.values), ("lon", cube.longitude.values)])
        targets = Targets({"nodes": nodes}, REFRACTIVITY["bevis1994"], required=["nodes"])
        if (source, form) not in clean:
            FORMATS[form](cube, original := folder / f"{source} {form}")
            clean[source, form] = original, _published(original, targets)
            assert clean[source, form][1].sizes["time"] == cube.sizes["valid_time"], "a sound file was refused"
        original, expected = clean[source, form]
        if damage in TO_BYTES:
            _damage_bytes(original, path, TO_BYTES[damage], rng)
        else:
            FORMATS[form](TO_VALUES[damage](cube, rng), path)
        try:
            published = _published(path, targets)
        except tmgrid.TmgridError:
            published = expected[:0]
        errors = abs(published - expected.reindex_like(published, fill_value=0))
        yield form, damage, float(errors.max()) if errors.size else np.nan
        shutil.rmtree(path) if path.is_dir() else path.unlink()
