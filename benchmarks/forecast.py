"""Publishing a simulated 48-hour GFS run over China, from files and from stand-ins for its services on this machine."""

import os
import shutil
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import eccodes
import numpy as np

from benchmarks import weather
from benchmarks.harness import Case, Work, command, python
from benchmarks.products import fresh_build, recipe
from tests.standins.forecasts import GfsMirror, encoded
from tests.standins.server import Reply, Server
from tmgrid.core.period import now
from tmgrid.physics.constants import STANDARD_GRAVITY
from tmgrid.sources.weather.providers.centre import latest_start
from tmgrid.sources.weather.providers.gfs import GFS
from tmgrid.sources.weather.providers.holdings import HOUR
from tmgrid.sources.weather.providers.messages import relabelled

HOURS = 48
_GLOBE = {"west": 0, "east": 359.75, "south": -90, "north": 90}
_NAMES = {"t": "TMP", "q": "SPFH", "gh": "HGT"}
_AT_SURFACE = {
    "2t": "TMP:2 m above ground",
    "2sh": "SPFH:2 m above ground",
    "sp": "PRES:surface",
    "orog": "HGT:surface",
}


def _packed_as_gfs(content: bytes) -> bytes:
    message = eccodes.codes_new_from_message(content)
    values = eccodes.codes_get_values(message)
    eccodes.codes_set_key_vals(message, {"packingType": "grid_complex_spatial_differencing", "bitsPerValue": 13})
    eccodes.codes_set_values(message, values)
    content = eccodes.codes_get_message(message)
    eccodes.codes_release(message)
    return content


def first_step(real_data: Path, box: dict, run: np.datetime64) -> dict[str, bytes]:
    """The messages, by their entry in the index."""
    cube = weather.simulated(real_data, box, hours=1).isel(valid_time=0)
    cube = cube.interp(pressure_level=list(GFS.levels)).assign(gh=lambda cube: cube["z"] / STANDARD_GRAVITY)
    lowest = cube.sel(pressure_level=1000)
    at_surface = {"2t": lowest["t"], "2sh": lowest["q"], "sp": 1e5 + lowest["gh"] / 100, "orog": lowest["gh"]}
    fields = {_AT_SURFACE[name]: ((name, 0), values) for name, values in at_surface.items()}
    for level in GFS.levels:
        for name, entry in _NAMES.items():
            fields[f"{entry}:{level} mb"] = (name, level), cube[name].sel(pressure_level=level)
    axes = cube["latitude"].values, cube["longitude"].values
    return {
        entry: _packed_as_gfs(encoded("gfs", run, 0, key, values.values, *axes))
        for entry, (key, values) in fields.items()
    }


class OneRun(Server):
    """A mirror and NOMADS in one, whose every step has the same values."""

    def __init__(self, run: np.datetime64, messages: dict[str, bytes]) -> None:
        super().__init__()
        starts = np.cumsum([0, *map(len, messages.values())]).tolist()
        self._run, self._messages, self._parse = run, dict(zip(starts, messages.values())), GfsMirror().parse
        self._index = "".join(f"0:{start}:d=0:{entry}:\n" for start, entry in zip(starts, [*messages, "END:"]))
        self.step = cache(lambda lead: b"".join(relabelled(message, lead) for message in self._messages.values()))

    def answer(self, method: str, path: str, headers: dict, body: bytes) -> Reply:
        query = parse_qs(urlsplit(path).query)
        found = self._parse(f"{query['dir'][0]}/{query['file'][0]}" if query else path)
        if not found or found[0] != self._run:
            return Reply(404)
        _, lead, is_index = found
        if is_index or query:
            return Reply(body=self._index.encode() if is_index else self.step(lead))
        start, last = map(int, headers["Range"].removeprefix("bytes=").split("-"))
        return Reply(206, self.step(lead)[start : last + 1])

    def write(self, folder: Path, spacing: int) -> list[Path]:
        folder.mkdir()
        for lead in range(0, HOURS + 1, spacing):
            (folder / f"f{lead:03}.grib").write_bytes(self.step(lead))
        return sorted(folder.iterdir())


def _decode(paths: list[Path]) -> None:
    for path in paths:
        with path.open("rb") as file:
            while message := eccodes.codes_grib_new_from_file(file):
                eccodes.codes_get_values(message)
                eccodes.codes_release(message)


def _download(path: Path, **addresses: str) -> Work:
    def run() -> object:
        shutil.rmtree(Path(os.environ["TMGRID_CACHE_DIR"]) / "forecasts", ignore_errors=True)
        os.environ.pop("TMGRID_NOMADS_URL", None)
        os.environ.update(addresses, TMGRID_WAIT_SCALE="0")  # NOMADS's pauses would be nearly all of the time
        return fresh_build(path)()

    return run


def _requests_with_nothing_new(path: Path, server: Server) -> Work:
    def run() -> None:
        server.requests.clear()
        command("build", path)()
        assert len(server.requests) <= 5, server.requests

    return run


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    run = latest_start(now() - 6 * HOUR)  # so that a newer one is looked for
    time = {"start": str(run), "end": str(run + HOURS * HOUR), "step": "1h"}
    downloading = recipe(work, "run", [], weather=None, forecast={"source": "gfs"}, time=time)
    with OneRun(run, first_step(real_data, weather.CHINA, run)) as server:
        paths = server.write(work / "china", 1)
        script = "cfgrib and xarray script", partial(python, "-m", "benchmarks.forecast_script", work / "plain", *paths)
        yield Case("A 48-hour GFS run, China files", fresh_build(recipe(work, "china", paths)), *script, 3)
        cropping = _download(downloading, TMGRID_GFS_URL=server.url, TMGRID_NOMADS_URL=server.url)
        yield Case("A 48-hour GFS run, cropped by a stand-in for NOMADS", cropping, *script, 3)
        hourly = _requests_with_nothing_new(downloading, server)
        yield Case("An hourly build with nothing new", hourly, prepare=cropping, note="fails above 5 requests")
    with OneRun(run, first_step(real_data, _GLOBE, run)) as server:
        paths = server.write(work / "globe", 3)
        decoding = "decoding them with ecCodes", partial(_decode, paths), 1 / 1.3
        yield Case("A 48-hour GFS run, 17 global files", fresh_build(recipe(work, "globe", paths)), *decoding)
        ranges = _download(downloading, TMGRID_GFS_URL=server.url)
        yield Case("A 48-hour GFS run, ranges from a stand-in mirror", ranges, *decoding, note="hourly from 17 steps")
