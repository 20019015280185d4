"""A user's own boundaries, rivers and the like. tmgrid ships no political borders."""

import warnings
from pathlib import Path

import numpy as np
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import ProjError
from shapely.errors import ShapelyError

from tmgrid.core.errors import InputError

_SUFFIXES = (".geojson", ".json", ".shp", ".zip", ".gpkg")
_READ_ERRORS = (DataSourceError, DataLayerError, ProjError, ShapelyError, UnicodeError)


def _read_layer(path: Path, number: int) -> np.ndarray:
    # No attribute is used, and in Latin-1 any of their names can be read.
    description, _, stored, _ = pyogrio.raw.read(path, layer=number, columns=[], force_2d=True, encoding="latin1")
    shapes = shapely.from_wkb(stored, on_invalid="fix")
    if not description["crs"]:  # a shapefile without its .prj
        return shapes
    to_degrees = pyproj.Transformer.from_crs(description["crs"], 4326, always_xy=True)
    return shapely.transform(shapes, to_degrees.transform, interleaved=False)


def _is_cut_short(shapefile: Path) -> bool:
    """GDAL takes the shapes past its end for empty ones. The header has its length, in 16-bit words."""
    with shapefile.open("rb") as file:
        return 2 * int.from_bytes(file.read(28)[24:], "big") > shapefile.stat().st_size


def read_boundaries(path: str | Path) -> np.ndarray:
    """The shapes in every layer of a GeoJSON file, a shapefile (also zipped) or a GeoPackage.

    Returns
    -------
    numpy.ndarray
        Single polygons, lines and points of Shapely, in degrees of longitude and latitude.
    """
    path = Path(path).expanduser().absolute()
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: boundaries must be in a file whose name ends in one of {', '.join(_SUFFIXES)}")
    if path.suffix.lower() == ".shp" and _is_cut_short(path):
        raise InputError(f"{path}: the file is cut short")
    try:
        with warnings.catch_warnings(action="ignore"):
            layers = [_read_layer(path, number) for number, (_, kind) in enumerate(pyogrio.list_layers(path)) if kind]
    except _READ_ERRORS as error:
        raise InputError(f"{path}: cannot be read as boundaries ({error})") from error
    shapes = np.concatenate([np.empty(0, object), *layers])
    lon, lat = shapely.get_coordinates(shapes).T
    if not len(lon):
        raise InputError(f"{path}: holds no shapes")
    if not (np.abs(lon).max() <= 360.001 and np.abs(lat).max() <= 90.001):
        raise InputError(f"{path}: its coordinates are not longitudes and latitudes, and it names no CRS that fits")
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes = shapely.get_parts(shapes)
    return shapes[shapely.get_num_coordinates(shapes) > 0]
