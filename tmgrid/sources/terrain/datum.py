"""What a raster says that its heights are measured from."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePath
from typing import Any, Literal

import pyproj
import rasterio
from rasterio.errors import RasterioError

from tmgrid.sources.terrain.raster import StatedDatum

_DATUM_KEY = re.compile(r"(vert|height|elev|alt|geopotential|^z).*(datum|crs|cs|ref|system)|geoid_name|^vdatum$")
_DESCRIBING_KEY = re.compile(r"(description|long_name|title|units)$")
_GEOID = re.compile(r"geoid|egm|sea.level|\ba?msl\b|orthometric|geopotential|navd|ngvd|\b(5773|3855|5714|5703|e96)\b")
_ELLIPSOID_NAME = re.compile(r"ellipsoid|wgs.?(19)?84|grs.?(19)?80|\b4979\b")
# In a sentence, "the WGS 84 ellipsoid" alone is as likely to be the horizontal datum.
_ELLIPSOID_PHRASE = re.compile(
    r"ellipsoid(al)?\W+(height|elevation|altitude|dem)|\bhae\b"
    r"|(above|over|referenced to|relative to|respect to|w\.?r\.?t\.?)( \S+){0,4} ellipsoid"
)


def _from_crs(crs: pyproj.CRS) -> StatedDatum:
    if len(crs.axis_info) < 3:
        return None
    if not crs.is_compound:
        return "ellipsoid"
    vertical = crs.sub_crs_list[-1]  # older GeoTIFFs, and Esri, dress the ellipsoid up as a vertical CRS
    return _from_name(f"{vertical.name} {vertical.datum and vertical.datum.name}".lower()) or "geoid"


def _from_name(name: str) -> Literal["geoid", "ellipsoid"] | None:
    if _GEOID.search(name):  # as in "WGS84 EGM96"
        return "geoid"
    return "ellipsoid" if _ELLIPSOID_NAME.search(name) else None


def _from_sentences(text: str) -> StatedDatum:
    text = re.sub(r"horizontal[^.;]*", "", text.replace("_", " "))
    if _ELLIPSOID_PHRASE.search(text):
        return "unclear" if _GEOID.search(text) else "ellipsoid"
    return "geoid" if _GEOID.search(text) else None


def datum_in(name: str, crs: Any, metadata: Iterable[tuple[Any, Any]]) -> StatedDatum:
    """The datum that a file's CRS, metadata or name states; the firmest statement counts.

    CF's standard name comes after the description, since GEBCO's grids long had the ellipsoid's by mistake.
    """
    pairs = [(str(key).lower(), str(value).lower()) for key, value in metadata]
    named = [value for key, value in pairs if _DATUM_KEY.search(key)]
    named += [value for key, value in pairs if key == "reference" and len(value.split()) == 1]  # ISCE's; no citation
    return (
        (_from_crs(pyproj.CRS(crs.to_wkt(version="WKT2_2019"))) if crs else None)
        or _from_name(" ".join(named))
        or _from_sentences("; ".join(value for key, value in pairs if _DESCRIBING_KEY.search(key)))
        or _from_sentences("; ".join(value for key, value in pairs if key == "standard_name"))
        or ("ellipsoid" if ".dem.wgs84" in PurePath(name).name.lower() else None)  # ISCE's converted DEMs
    )


def stated_datum(source: rasterio.DatasetReader) -> StatedDatum:
    """What an open raster says that its heights are measured from.

    Returns
    -------
    "geoid", "ellipsoid", "unclear" if its description speaks of both, or None if it says nothing.
    """
    metadata = [("description", source.descriptions[0] or ""), ("units", source.units[0] or "")]
    for tags in (source.tags(1), source.tags(), source.tags(ns="ISCE"), source.tags(ns="ENVI")):
        metadata += [(key, value) for key, value in tags.items() if "#" not in key or "NC_GLOBAL#" in key]
    datum = datum_in(source.name, source.crs, metadata)
    if datum is None and source.driver == "VRT":  # which drops the metadata of the files that it points to
        parts = [name for name in source.files if not name.lower().endswith((".vrt", ".ovr", ".xml"))]
        with suppress(RasterioError, IndexError), rasterio.open(parts[0]) as part:
            return stated_datum(part)
    return datum
