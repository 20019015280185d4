"""A DEM's bands, whatever the file: a raster that GDAL reads, ISCE's radar geometry, or MintPy's geometry."""

import math
import re
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import rasterio
from rasterio.enums import MaskFlags, Resampling
from rasterio.vrt import WarpedVRT

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.rasters.georeference import Georeference
from tmgrid.sources.terrain.datum import datum_in, stated_datum
from tmgrid.sources.terrain.gdal import check_relief, metres_per_value
from tmgrid.sources.terrain.georeference import reading
from tmgrid.sources.terrain.raster import StatedDatum

Band = Callable[[slice], np.ndarray]  # the float32 values of some rows, with NaN for voids
MINTPY_SUFFIX = ".h5"
_ISCE_HEIGHTS = re.compile(r"(?:hgt|z)(?P<rest>(?:[_.].*)?\.rdr(?:\..*)?)")


@dataclass
class Dem:
    """It has a `georeference`, or else the bands `lat` and `lon`."""

    files: list[Path]
    shape: tuple[int, int]
    height: Band
    datum: StatedDatum  # that the file states
    usual_datum: StatedDatum  # that all files of its kind have
    georeference: Georeference | None = None
    lat: Band | None = None
    lon: Band | None = None
    incidence: Band | None = None
    mintpy_attrs: dict[str, Any] = field(default_factory=dict)


def _open_raster(path: Path, stack: ExitStack) -> rasterio.DatasetReader:
    if not path.exists():
        raise InputError(f"{path}: no such file")
    with reading(path), warnings.catch_warnings(action="ignore"):  # of a raster without a georeference
        return stack.enter_context(rasterio.open(f"/vsigzip/{path}" if path.suffix == ".gz" else path))


def _first_band(source: rasterio.DatasetReader, factor: float = 1) -> Band:
    scale, offset = source.scales[0] * factor, source.offsets[0] * factor
    has_mask = MaskFlags.per_dataset in source.mask_flag_enums[0]

    def read(rows: slice) -> np.ndarray:
        window = (rows.start, rows.stop), (0, source.width)
        with reading(source.name):
            stored = source.read(1, window=window)
            values = stored.astype(np.float32, copy=False)
            if has_mask:
                values[source.read_masks(1, window=window) == 0] = np.nan
        if source.nodata is not None:
            values[stored == source.nodata] = np.nan
        return values if (scale, offset) == (1, 0) else values * np.float32(scale) + np.float32(offset)

    return read


def _band_on(dem: Dem, path: Path, stack: ExitStack) -> Band:
    """Another raster's first band, at the DEM's pixels."""
    source, grid = _open_raster(path, stack), dem.georeference
    dem.files.append(path)
    if grid and source.crs and (source.shape, source.transform) != (dem.shape, grid.transform):
        layout = {"crs": grid.crs.to_wkt(), "transform": grid.transform, "height": dem.shape[0], "width": dem.shape[1]}
        voids = {"src_nodata": 0 if source.nodata is None else source.nodata, "nodata": np.nan, "dtype": "float32"}
        source = stack.enter_context(WarpedVRT(source, resampling=Resampling.bilinear, **layout, **voids))
    if source.shape != dem.shape:
        raise InputError(f"{path}: has {source.shape} rows and columns, and {dem.files[0]} has {dem.shape}")
    return _first_band(source)


def _crs_of(source: rasterio.DatasetReader) -> Any:
    in_degrees = source.driver == "netCDF" and any("degrees_north" in text for text in source.tags().values())
    if not (source.crs or in_degrees) or source.transform.is_identity:
        raise InputError(
            f"{source.name}: does not say where it lies; give it a CRS with gdal_edit.py -a_srs, "
            "or, in radar coordinates, name its --lat and --lon"
        )
    return source.crs or "EPSG:4326"


def _from_gdal(path: Path, lat: Path | None, lon: Path | None, stack: ExitStack) -> Dem:
    source, isce = _open_raster(path, stack), _ISCE_HEIGHTS.fullmatch(path.name)
    check_relief(source)
    usual: StatedDatum = "geoid" if source.driver == "SRTMHGT" else "ellipsoid" if isce else None
    dem = Dem([path], source.shape, _first_band(source, metres_per_value(source)), stated_datum(source), usual)
    if isce:  # whose geotransform, if it has one, means nothing
        lat, lon = lat or path.with_name(f"lat{isce['rest']}"), lon or path.with_name(f"lon{isce['rest']}")
    if lat and lon:
        dem.lat, dem.lon = _band_on(dem, lat, stack), _band_on(dem, lon, stack)
    elif lat or lon or ".rdr" in path.suffixes:
        raise RecipeError(f"{path}: in radar coordinates, it needs both --lat and --lon")
    else:
        dem.georeference = Georeference(_crs_of(source), source.transform, source.shape)
    return dem


def _mintpy_georeference(path: Path, attrs: dict[str, Any], shape: tuple[int, int]) -> Georeference:
    """`X_FIRST` and `Y_FIRST` are the first pixel's outer corner."""
    west, wide, north, tall = (float(attrs[key]) for key in ("X_FIRST", "X_STEP", "Y_FIRST", "Y_STEP"))
    in_degrees = str(attrs.get("Y_UNIT", "degrees")).lower().startswith("deg") and abs(north) <= 91
    if in_degrees:
        crs = 4326
    elif str(attrs.get("EPSG")).isdigit():
        crs = int(attrs["EPSG"])
    elif zone := re.fullmatch(r"(\d+)([NS])", str(attrs.get("UTM_ZONE")).upper()):
        crs = int(zone[1]) + (32600 if zone[2] == "N" else 32700)
    else:
        raise InputError(f"{path}: its coordinates are not degrees, and it has no attribute EPSG or UTM_ZONE")
    return Georeference(crs, rasterio.Affine(wide, 0, west, 0, tall, north), shape)


def read_mintpy_attrs(file: h5py.File) -> dict[str, Any]:
    return {key: value.decode() if isinstance(value, bytes) else value for key, value in file.attrs.items()}


def _from_mintpy(path: Path, stack: ExitStack) -> Dem:
    file = stack.enter_context(h5py.File(path))
    attrs = read_mintpy_attrs(file)
    if "height" not in file or not ("X_FIRST" in attrs or {"latitude", "longitude"} <= set(file)):
        raise InputError(f"{path}: is no MintPy geometry with height, and either latitude and longitude or X_FIRST")

    def band(name: str) -> Band | None:
        return (lambda rows: file[name].astype(np.float32)[rows]) if name in file else None

    height, usual = band("height"), str(attrs.get("PROCESSOR")).lower() == "isce"
    assert height
    datum = datum_in(str(path), None, attrs.items())
    dem = Dem([path], file["height"].shape, height, datum, "ellipsoid" if usual else None, mintpy_attrs=attrs)
    dem.incidence = band("incidenceAngle")
    if "X_FIRST" in attrs:
        dem.georeference = _mintpy_georeference(path, attrs, dem.shape)
    else:
        dem.lat, dem.lon = band("latitude"), band("longitude")
    return dem


def open_dem(path: Path, lat: Path | None, lon: Path | None, stack: ExitStack) -> Dem:
    """Its files stay open until `stack` closes."""
    with reading(path):
        return _from_mintpy(path, stack) if path.suffix.lower() == MINTPY_SUFFIX else _from_gdal(path, lat, lon, stack)


def incidence_on(dem: Dem, incidence: float | str | Path, stack: ExitStack) -> float | Band:
    """From a number of degrees, a raster, or a MintPy geometry file."""
    with suppress(TypeError, ValueError):
        if math.isfinite(float(incidence)):  # type: ignore[arg-type]
            return float(incidence)  # type: ignore[arg-type]
    path = Path(str(incidence))
    if path.suffix.lower() != MINTPY_SUFFIX:
        return _band_on(dem, path, stack)
    geometry = open_dem(path, None, None, stack)
    if geometry.incidence is None or geometry.shape != dem.shape:
        raise InputError(f"{path}: has no incidenceAngle of the DEM's {dem.shape} rows and columns")
    dem.files.append(path)
    return geometry.incidence
