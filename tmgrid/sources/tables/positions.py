"""Where a table's rows lie: the datum of their heights, and degrees told from radians."""

import logging
import re

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.core.table_options import TableOptions
from tmgrid.physics.sphere import near_longitude
from tmgrid.sources.geocentric import to_geodetic
from tmgrid.sources.tables.column import Column
from tmgrid.sources.tables.headers import parse_header
from tmgrid.sources.tables.numbers import parse_numbers

log = logging.getLogger(__name__)

ELLIPSOIDAL = "heights are read as ellipsoidal, {}, and converted through EGM96"
_ABOVE_GEOID = "heights are read as above the geoid, {}"
_AXIS = r"(?i)[\W_]*(?:ecef|itrf\d*|pos|sta|coord)?[\W_]*([xyz])[\W_]*(?:ecef|itrf\d*|pos|coord)?[\W_]*m?[\W_]*"
_SAME_ANGLE, _SAME_HEIGHT = 0.1, 1.0  # degrees and metres, as tables round them


def _axis_of(header: str) -> str:
    """x, y or z for a header such as X_ECEF or "Y (m)", or else nothing."""
    match = re.fullmatch(_AXIS, header[:80])
    return match[1].lower() if match else ""


def geocentric_position(columns: list[Column], mark: str, *, needed: bool) -> dict[str, np.ndarray]:
    """What columns X, Y and Z give, if they are there and lie on the Earth's surface."""
    axes = {_axis_of(column.header): column for column in columns}
    if not axes.keys() >= set("xyz"):
        return {}
    try:
        position = to_geodetic(*(parse_numbers(axes[axis], mark=mark) for axis in "xyz"))
    except InputError:
        if needed:
            raise
        return {}
    return {} if np.isnan(position).all() else dict(zip(["lat", "lon", "ellipsoidal_height"], position))


def _elsewhere(lat: np.ndarray, lon: np.ndarray, position: dict[str, np.ndarray]) -> np.ndarray:
    east = near_longitude(lon - position["lon"], 0) * np.cos(np.radians(position["lat"]))
    return np.hypot(lat - position["lat"], east) > _SAME_ANGLE


def _could_be_radians(lat: np.ndarray, lon: np.ndarray) -> bool:
    """As degrees they would all lie at sea, in the Gulf of Guinea. Radians need many decimals."""
    small = not np.any((np.abs(lat) > np.pi / 2) | (np.abs(lon) > 2 * np.pi))
    return small and bool(np.any(np.abs(lat - lat.round(2)) > 1e-9))


def in_degrees(
    column: Column, lat: np.ndarray, lon: np.ndarray, geocentric: dict[str, np.ndarray], unit_stated: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Latitude and longitude, checked against X, Y and Z where the table has them."""
    if not geocentric:
        if not unit_stated and _could_be_radians(lat, lon):
            raise column.error(None, "looks like radians; write (rad) or (deg) in the headers of lat and lon")
        return lat, lon
    wrong = _elsewhere(lat, lon, geocentric)
    if not wrong.any():
        return lat, lon
    lat, lon = np.degrees(lat), np.degrees(lon)
    if _elsewhere(lat, lon, geocentric).any():
        raise column.error(wrong, "and its longitude are not where the row's X, Y and Z lie")
    log.info("%s: lat and lon are read as radians, which X, Y and Z confirm", column.label)
    return lat, lon


def datum_of(
    column: Column, values: np.ndarray, geocentric: dict[str, np.ndarray], options: TableOptions
) -> tuple[str, str]:
    """Our name for a column of heights, and a sentence that says why."""
    name, _, rank = parse_header(column.header)
    if name == "ellipsoidal_height":
        return name, ELLIPSOIDAL.format("as the header says")
    if name == "height" and rank != 1:
        return name, _ABOVE_GEOID.format("as the header says")
    if options.height_datum == "geoid":
        return "height", _ABOVE_GEOID.format("as the option says")
    if options.height_datum == "ellipsoid":
        return "ellipsoidal_height", ELLIPSOIDAL.format("as the option says")
    apart = np.abs(values - geocentric.get("ellipsoidal_height", np.nan))
    if np.sum(apart <= _SAME_HEIGHT) > np.sum(apart > _SAME_HEIGHT):
        return "ellipsoidal_height", ELLIPSOIDAL.format("as X, Y and Z show")
    if name == "height":
        return name, _ABOVE_GEOID.format("since the column is named height")
    raise column.error(
        None,
        "does not say its datum, and the two differ by tens of metres. Name it height (above the geoid or sea "
        "level) or ellipsoidal_height (from GNSS), or give --height-datum geoid or ellipsoid",
    )
