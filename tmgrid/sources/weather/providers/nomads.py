"""NCEP's NOMADS server, which crops a step of GFS to a region. It blocks those who ask too often."""

import posixpath
from functools import cached_property, partial
from urllib.parse import urlencode

import numpy as np
import requests

from tmgrid.core import period
from tmgrid.core.addresses import without_secrets
from tmgrid.core.errors import TryLaterError
from tmgrid.sources import download
from tmgrid.sources.download import Deadline, NotFoundError
from tmgrid.sources.weather.providers.centre import THREE_HOURS, Centre, Step
from tmgrid.sources.weather.providers.holdings import Box
from tmgrid.sources.weather.providers.mirrors import Index, RedirectedError, read_index, read_reply

URL = "https://nomads.ncep.noaa.gov"
PAUSE = 10.0  # seconds between requests, as NCEP asks
_KEPT = np.timedelta64(9, "D")
_BYTES_PER_VALUE = 1.6


class Nomads:
    def __init__(self, centre: Centre, url: str, box: Box) -> None:
        self._centre, self._url, self._box = centre, url, box
        self._has_asked = self._has_failed = False
        self.step_bytes = int(_BYTES_PER_VALUE * box.nodes * (3 * len(centre.levels) + len(centre.at_surface)))

    @cached_property
    def _connection(self) -> requests.Session:
        return download.session()

    def may_have(self, run: np.datetime64) -> bool:
        return not self._has_failed and bool(period.now() - run < _KEPT)

    def give_up(self, error: TryLaterError) -> None:
        """After anything but an absent file, it is left in peace until the next build."""
        self._has_failed |= not isinstance(error, NotFoundError)

    def read(self, url: str, deadline: Deadline) -> bytes:
        deadline.wait(PAUSE * self._has_asked)
        self._has_asked = True
        try:
            return read_reply(self._connection, url, deadline)
        except RedirectedError as error:  # not to be tried again: that earns a long block
            raise TryLaterError(f"{without_secrets(url)}: {error}, which means too many requests") from None

    def index(self, step: Step, deadline: Deadline) -> Index:
        root = f"{self._url}/pub/data/nccf/com/gfs/prod"
        return read_index(self._centre, step, root, partial(self.read, deadline=deadline), deadline)

    def address(self, step: Step, layout: int) -> str:
        folder, file = posixpath.split(self._centre.addresses(step)[layout].grib)
        choices = [f"var_{name}" for name in ("TMP", "SPFH", "HGT", "PRES")]
        choices += [*(f"lev_{level}_mb" for level in self._centre.levels), "lev_surface", "lev_2_m_above_ground"]
        box = self._box
        edges = {"leftlon": box.west, "rightlon": box.east, "toplat": box.north, "bottomlat": box.south}
        query = {"dir": f"/{folder}", "file": file} | dict.fromkeys(choices, "on") | {"subregion": ""}
        query |= {name: f"{edge:g}" for name, edge in edges.items()}
        script = "filter_gfs_0p25_1hr.pl" if step.lead % THREE_HOURS else "filter_gfs_0p25.pl"
        return f"{self._url}/cgi-bin/{script}?{urlencode(query)}"
