"""Reliefs that GDAL reads, through rioxarray: SRTM tiles, and GeoTIFF in any CRS."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
import rioxarray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform_bounds

from tmgrid.core.errors import InputError
from tmgrid.physics.constants import METRES_PER_DEGREE
from tmgrid.sources.terrain.datum import stated_datum
from tmgrid.sources.terrain.georeference import ascending_raster, metres_per
from tmgrid.sources.terrain.raster import Raster, Read

GDAL_OPTIONS = {
    "GDAL_CACHEMAX": 128 * 2**20,
    "GDAL_DISABLE_READDIR_ON_OPEN": True,  # or each of a thousand tiles lists the other thousand
    "GTIFF_REPORT_COMPD_CS": True,
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": False,  # or GDAL leaves a file beside a .gz
}


@lru_cache(maxsize=256)
def _is_wgs84(wkt: str, x: float, y: float) -> bool:
    """Whether it is within a few metres of WGS 84 degrees near a point."""
    crs = pyproj.CRS(wkt)
    lon, lat = pyproj.Transformer.from_crs(crs.to_2d(), 4326, always_xy=True).transform(x, y)
    return crs.is_geographic and math.hypot((lon - x + 180) % 360 - 180, lat - y) < 3e-5


def _geographic_view(source: rasterio.DatasetReader, step: float) -> dict[str, Any]:
    """How to warp a file to latitudes and longitudes: as fine as it is, and finer where cells span few pixels."""
    west, south, east, north = transform_bounds(source.crs, 4326, *source.bounds, densify_pts=100)
    east += 360 * (east < west)
    metres = source.crs.linear_units_factor[1] if source.crs.is_projected else METRES_PER_DEGREE
    native = min(source.res) * metres / METRES_PER_DEGREE
    # At just the native size the nearest pixels all lie to one side, which shows where a cell spans few of them.
    tall = native if native < step / 128 else min(0.77 * native, max(native / 8, step / 32))
    wide = min(tall / math.cos(math.radians(np.clip(0, south, north))), max(tall, step / 32))
    return {
        "crs": "EPSG:4326",
        "transform": rasterio.Affine(wide, 0, west, 0, -tall, north),
        "width": math.ceil((east - west) / wide),
        "height": math.ceil((north - south) / tall),
    }


def _is_cut_short(source: rasterio.DatasetReader) -> bool:
    """Given a `.hdr`, GDAL opens any file of the same stem, and may read zeros past its end."""
    is_plain = source.driver in ("ENVI", "EHdr") and source.tags(ns="ENVI").get("file_compression", "0") == "0"
    path, size = Path(source.name), source.width * source.height * np.dtype(source.dtypes[0]).itemsize
    return is_plain and path.is_file() and path.stat().st_size < size


def check_relief(source: rasterio.DatasetReader) -> None:
    if source.count != 1 and source.colorinterp[1:] != (ColorInterp.alpha,):
        raise InputError(f"{source.name}: it has {source.count} bands, and a relief has one")
    if _is_cut_short(source):
        raise InputError(f"{source.name}: the file is cut short")


@lru_cache(maxsize=256)
def _vertical_unit(wkt: str) -> str:
    axes = pyproj.CRS(wkt).axis_info
    return axes[2].unit_name if len(axes) == 3 else ""


def metres_per_value(source: rasterio.DatasetReader) -> float:
    tags, of_crs = source.tags(1), _vertical_unit(source.crs.to_wkt(version="WKT2_2019")) if source.crs else ""
    return metres_per(source.units[0] or tags.get("units") or tags.get("GRIB_UNIT", of_crs).strip("[]"), source.name)


def gdal_raster(name: str, step: float) -> Raster:
    with rasterio.open(name) as source:
        if source.crs is None:
            raise InputError(f"{name}: it has no CRS; give it one with gdal_edit.py -a_srs")
        check_relief(source)
        x, y = (round(value, -1) for value in source.xy(source.height // 2, source.width // 2))
        is_wgs84 = _is_wgs84(source.crs.to_wkt(version="WKT2_2019"), x, y)
        factor, datum = metres_per_value(source), stated_datum(source)
        scale, offset, nodata = source.scales[0] * factor, source.offsets[0] * factor, source.nodata
        is_upright = is_wgs84 and source.transform.b == source.transform.d == 0
        has_mask = MaskFlags.per_dataset in source.mask_flag_enums[0]
        view = {} if is_upright and not has_mask else _geographic_view(source, step)
        if view and (has_mask or nodata is None):  # the file has no value of its own for what lies beyond it
            view |= {"dtype": "float32", "nodata": np.nan}
        layout = view or source.meta
        block_rows = 512 if view else min(source.block_shapes[0][0], 4096)
    transform = layout["transform"]
    lat = transform.f + transform.e * (np.arange(layout["height"]) + 0.5)
    lon = transform.c + transform.a * (np.arange(layout["width"]) + 0.5)

    def to_metres(stored: np.ndarray) -> np.ndarray:
        values = stored.astype(np.float32, copy=False)
        if nodata is not None and not math.isnan(nodata):
            values[stored == nodata] = np.nan
        return values if (scale, offset) == (1, 0) else values * np.float32(scale) + np.float32(offset)

    @contextmanager
    def open_stored() -> Iterator[Read]:
        with (
            rasterio.Env(**GDAL_OPTIONS),
            rasterio.open(name) as source,
            WarpedVRT(source, **view) if view else nullcontext(source) as opened,
            rioxarray.open_rasterio(opened, parse_coordinates=False, cache=False, lock=False) as array,  # type: ignore[union-attr]
        ):
            yield lambda rows, columns: to_metres(array.variable[0, rows, columns].values)

    return ascending_raster(name, lat, lon, open_stored, block_rows, datum)
