"""SRTM15+ from the Generic Mapping Tools' data server: one global file at 6 arc-minutes, with the sea floor."""

import hashlib
from pathlib import Path

from tmgrid.core.grid import Grid, Region
from tmgrid.sources.download import fetch, service_url
from tmgrid.sources.terrain.files import heights_from

SERVER = "https://oceania.generic-mapping-tools.org"
FILE = "server/earth/earth_relief/earth_relief_06m_g.grd"
ATTRIBUTION = "Terrain: SRTM15+ (Tozer et al. 2019), as filtered and served by the Generic Mapping Tools"


def _check(path: Path) -> None:
    """Reads every value, since a damaged file may still open."""
    globe = Grid(Region(west=-180, east=180, south=-90, north=90), 10)
    heights_from([path], globe, "geoid", fill=True, label=str(path))


def download(url: str | None) -> Path:
    """`url` names a mirror of the server, or the file itself."""
    url = service_url("srtm15", SERVER, url)
    if not url.partition("?")[0].endswith((".grd", ".nc")):
        url = f"{url}/{FILE}"
    return fetch(url, f"terrain/srtm15-{hashlib.sha256(url.encode()).hexdigest()[:12]}.grd", check=_check)
