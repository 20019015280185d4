"""Simulated weather of full size: one real ERA5 step, mirrored out to any box, with noise in the low bits."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import eccodes
import netCDF4
import numpy as np
import xarray as xr

import tmgrid

REAL_GRIB = "era5/ERA5_N30_N40_E120_E140_20101017_14.grb"
CHINA = {"west": 70, "east": 140, "south": 0, "north": 55}
FIRST_DAY = np.datetime64("2020-01-01", "s")
_FIELDS = ("z", "t", "q")
_NOISE = 64  # steps of the 16-bit packing; a China day then takes no less than the 284 MB that CDS sends
_DIMENSIONS = ("valid_time", "pressure_level", "latitude", "longitude")


def simulated(real_data: Path, box: dict = CHINA, hours: int = 24, levels: slice = slice(None)) -> xr.Dataset:
    real = tmgrid.open_weather(real_data / REAL_GRIB).isel(time=0, level=levels).load()
    lat, lon = np.arange(box["north"], box["south"] - 0.1, -0.25), np.arange(box["west"], box["east"] + 0.1, 0.25)
    random, variables = np.random.default_rng(0), {}
    for name in _FIELDS:
        mirrored = np.pad(real[name].values, [(0, 0), (0, len(lat)), (0, len(lon))], "reflect")[
            :, : len(lat), : len(lon)
        ]
        values = np.empty((hours, *mirrored.shape), np.float32)
        # As in ERA5, each field is its minimum plus whole multiples of a power of two.
        quantum = 2 ** np.ceil(np.log2(np.ptp(mirrored, (1, 2), keepdims=True) / 2**16))
        for step in values:
            step[:] = mirrored + quantum * random.integers(0, _NOISE, mirrored.shape, np.int16)
        variables[name] = _DIMENSIONS, values, real[name].attrs
    times = FIRST_DAY + np.arange(hours) * np.timedelta64(1, "h")
    coordinates = dict(zip(_DIMENSIONS, [times, ("pressure_level", real["level"].values, {"units": "hPa"}), lat, lon]))
    return xr.Dataset(variables, coordinates)


def write_cds(cube: xr.Dataset, path: Path, chunks: Sequence[int] | None = None) -> None:
    """Float32, shuffled and deflated, in the NetCDF library's default chunks, as CDS sends it."""
    encoding = {name: {"zlib": True, "shuffle": True, "complevel": 1, "chunksizes": chunks} for name in _FIELDS}
    cube.to_netcdf(path, encoding=encoding | {"valid_time": {"units": "seconds since 1970-01-01"}})


def write_int16(cube: xr.Dataset, path: Path) -> None:
    """As the old CDS sent it."""
    encoding: dict = {"valid_time": {"units": "seconds since 1970-01-01", "dtype": "int32"}}
    for name in _FIELDS:
        low, high = float(cube[name].min()), float(cube[name].max())
        packing = {"scale_factor": (high - low) / 65000, "add_offset": (high + low) / 2}
        encoding[name] = {"dtype": "int16", "_FillValue": -32767} | packing
    cube.to_netcdf(path, format="NETCDF3_64BIT", encoding=encoding)


def write_zarr(cube: xr.Dataset, path: Path) -> None:
    """A chunk an hour, as in ARCO."""
    encoding = {name: {"chunks": (1, *cube[name].shape[1:])} for name in _FIELDS}
    cube.to_zarr(path, zarr_format=2, encoding=encoding)


def write_grib(cube: xr.Dataset, path: Path, real_data: Path) -> None:
    with (real_data / REAL_GRIB).open("rb") as file:
        message = eccodes.codes_grib_new_from_file(file)
    lat, lon = cube["latitude"].values, cube["longitude"].values
    grid = {"Ni": len(lon), "Nj": len(lat)}
    for end, index in ("First", 0), ("Last", -1):
        grid |= {f"latitudeOf{end}GridPointInDegrees": lat[index], f"longitudeOf{end}GridPointInDegrees": lon[index]}
    eccodes.codes_set_key_vals(message, grid)
    with path.open("wb") as file:
        for step, time in enumerate(cube["valid_time"].values.astype("M8[s]").tolist()):
            for number, level in enumerate(cube["pressure_level"].values):
                for name in _FIELDS:
                    keys = {"dataDate": int(f"{time:%Y%m%d}"), "dataTime": time.hour * 100}
                    eccodes.codes_set_key_vals(message, keys | {"shortName": name, "level": int(level)})
                    eccodes.codes_set_values(message, cube[name].values[step, number].ravel())
                    eccodes.codes_write(message, file)


def copy_to_later_day(source: Path, target: Path, days: int) -> None:
    """Far quicker than compressing another NetCDF file."""
    shutil.copyfile(source, target)
    with netCDF4.Dataset(target, "a") as file:
        file["valid_time"][:] += days * 86400


def later(cube: xr.Dataset, days: int) -> xr.Dataset:
    return cube.assign_coords(valid_time=cube["valid_time"] + np.timedelta64(days, "D"))
