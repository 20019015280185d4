"""Which files a pattern names, and writing them: GeoTIFF, NetCDF, or MintPy's time series of delays."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from tmgrid.core.errors import RecipeError
from tmgrid.output.tables import check_output
from tmgrid.rasters.dem import MINTPY_SUFFIX
from tmgrid.rasters.labelled import write_netcdf
from tmgrid.rasters.maps import Maps
from tmgrid.rasters.scene import Scene
from tmgrid.storage.files import atomic_path

_GEOTIFF = (".tif", ".tiff")
_GACOS_NAME = re.compile(r"\d{8}\.ztd\.tif")
_COG_OPTIONS = {"compress": "none", "overview_resampling": "nearest", "bigtiff": "if_safer"}


class OutputFile(NamedTuple):
    path: Path
    times: np.ndarray
    variables: list[str]


def _write_geotiff(maps: Maps, times: np.ndarray, names: Sequence[str], path: Path) -> None:
    """GDAL makes a cloud-optimised file only as a copy, so the windows go to a plain one first."""
    (time,), (name,), (rows, columns), grid = times, names, maps.scene.dem.shape, maps.scene.dem.georeference
    layout = {"height": rows, "width": columns, "count": 1, "dtype": "float32", "nodata": np.nan}
    layout |= {"crs": grid.crs.to_wkt(), "transform": grid.transform} if grid else {}
    attrs, plain = maps.variable_attrs(name), path.with_suffix(".plain")
    try:
        with rasterio.open(plain, "w", driver="GTiff", **layout) as file:
            file.update_tags(**maps.attrs(), **maps.about(time), **attrs, time=f"{time}Z")
            file.units, file.descriptions = [attrs["units"]], [attrs["long_name"]]
            for window, values in maps.windows(time, name):
                file.write(values[None], window=((window.start, window.stop), (0, columns)))
        rasterio.shutil.copy(plain, path, driver="COG", **_COG_OPTIONS)
        with rasterio.open(path) as file:  # GDAL only logs a disk that fills as a file is closed
            written = file.read(1, window=((rows - 1, rows), (0, columns)))
    except (RasterioError, CPLE_BaseError) as error:
        raise OSError(f"{path.parent}: could not write there; is there space left on the disk? ({error})") from error
    finally:
        plain.unlink(missing_ok=True)
    if not np.array_equal(written[0], values[-1], equal_nan=True):
        raise OSError(f"{path.parent}: a file was cut short; is there space left on the disk?")


def _write_mintpy(maps: Maps, times: np.ndarray, names: Sequence[str], path: Path) -> None:
    """MintPy subtracts these values from its time series, and so wants minus the slant delay."""
    dem = maps.scene.dem
    with h5py.File(path, "w") as file:
        file["date"] = pd.DatetimeIndex(times).strftime("%Y%m%d").to_numpy("S8")
        series = file.create_dataset("timeseries", (len(times), *dem.shape), np.float32)
        abouts = []
        for number, time in enumerate(times):
            abouts.append(maps.about(time))
            for rows, values in maps.windows(time, names[0]):
                series[number, rows] = -values
        attrs = {key: value for key, value in dem.mintpy_attrs.items() if not key.startswith("REF_")}
        attrs |= {"FILE_TYPE": "timeseries", "UNIT": "m", "LENGTH": dem.shape[0], "WIDTH": dem.shape[1]}
        ours = maps.attrs() | maps.variable_attrs(names[0])
        ours |= {key: " ".join(str(about[key]) for about in abouts) for key in ("status", "method", "ztd_carry_error")}
        ours["attribution"] = "\n".join(dict.fromkeys(about["attribution"] for about in abouts))
        attrs |= {f"tmgrid.{key}": value for key, value in ours.items()}
        file.attrs.update({key: str(value) for key, value in attrs.items()})


_WRITERS: dict[str, Callable[[Maps, np.ndarray, Sequence[str], Path], None]] = {
    **dict.fromkeys(_GEOTIFF, _write_geotiff),
    ".nc": write_netcdf,
    MINTPY_SUFFIX: _write_mintpy,
}


def _check_contents(file: OutputFile, scene: Scene) -> None:
    path, times, variables = file
    if path.suffix.lower() in _GEOTIFF and len(times) * len(variables) > 1:
        fields = "{date} and {time}" if len(times) > 1 else "{variable}"
        raise RecipeError(f"{path}: a GeoTIFF holds one variable at one time; put {fields} in the name")
    if _GACOS_NAME.fullmatch(path.name) and (scene.is_slant or variables != ["ztd"]):
        raise RecipeError(
            f"{path}: InSAR programs take a file of this name for the zenith total delay, and project it themselves; "
            "leave out --incidence and --variables, or choose another name"
        )
    if path.suffix.lower() != MINTPY_SUFFIX:
        return
    if not (scene.dem.mintpy_attrs and scene.is_slant):
        raise RecipeError(f"{path}: needs MintPy's geometry file as the DEM, with incidenceAngle or --incidence")
    if variables not in (["ztd"], ["zhd"], ["zwd"]) or len(np.unique(times.astype("M8[D]"))) < len(times):
        raise RecipeError(f"{path}: MintPy's file holds one of ztd, zhd and zwd, at one time of each date")


def output_files(
    pattern: str, scene: Scene, times: np.ndarray, variables: Sequence[str], inputs: Sequence[object]
) -> list[OutputFile]:
    """The files that a pattern names. One that cannot hold its share, or would replace an input, is refused."""
    if re.search(r"\{(?!(date|time|variable)\})", Path(pattern).name):
        raise RecipeError(f"{pattern}: the fields of a name are {{date}}, {{time}} and {{variable}}")
    shares = defaultdict(list)
    for time, stamp in zip(times, pd.DatetimeIndex(times)):
        named = pattern.replace("{date}", f"{stamp:%Y%m%d}").replace("{time}", f"{stamp:%H%M}")
        for variable in variables:
            shares[Path(named.replace("{variable}", variable))].append((time, variable))
    files = []
    for path, pairs in shares.items():
        check_output(path, inputs, tuple(_WRITERS))
        its_times, its_variables = zip(*pairs)
        files.append(OutputFile(path, np.unique(its_times), list(dict.fromkeys(its_variables))))
        _check_contents(files[-1], scene)
    return files


def write_file(maps: Maps, file: OutputFile) -> None:
    with atomic_path(file.path) as partial:
        _WRITERS[file.path.suffix.lower()](maps, file.times, file.variables, partial)
