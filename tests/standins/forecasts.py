"""Stand-ins for the mirrors of GFS and of ECMWF's open data, and for NOMADS, with simulated runs on a tiny grid.

A file's messages are listed as in a real index when `TMGRID_TEST_DATA` is set, and in a made-up one otherwise. Those
that tmgrid has no use for are filler, which it would refuse.
"""

import json
import os
import re
from functools import cache, lru_cache
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import eccodes
import numpy as np

from tests.gribs import GFS, IFS
from tests.standins.server import Reply, Server, part_of
from tests.synthetic import weather
from tmgrid.core import period
from tmgrid.sources.weather.providers.forecasts import CENTRES

FEW_LEVELS = (100, 300, 400, 500, 600, 700, 850, 1000)
HOUR = np.timedelta64(60, "m")
LAT, LON = np.arange(32, 28.9, -0.5), np.arange(102, 105.1, 0.5)
WARMING = 0.05  # K for each hour of lead, so that a value shows which run it came from
_FILLER = b"filler" * 5
_GFS_NAMES = {"TMP": "t", "SPFH": "q", "HGT": "gh"}
_GFS_SURFACE = {"TMP:2 m above ground": "2t", "SPFH:2 m above ground": "2sh", "PRES:surface": "sp"}
_GFS_SURFACE |= {"HGT:surface": "orog", "TMP:surface": "t"}
_GFS_PATHS = {
    16: r"/gfs\.(\d{8})/(\d\d)/atmos/gfs\.t\2z\.pgrb2\.0p25\.f(\d{3})",
    17: r"/gfs\.(\d{8})/(\d\d)/products/atmos/grib2/0p25/gfs\.t\2z\.pres_a\.0p25\.f(\d{3})\.grib2",
}
_IFS_PATH = r"/(\d{8})/(\d\d)z/ifs/0p25/(?P<stream>oper|scda)/\1\2(?:0000)-(?P<lead>0|[1-9]\d*)h-(?P=stream)-fc"


@cache
def _real_index(name):
    folder = os.environ.get("TMGRID_TEST_DATA")
    return (Path(folder) / "forecast-indexes" / name).read_text().splitlines() if folder else []


def simulated(run, lead, levels, lat=LAT, lon=LON):
    """A step's fields by short name and level, where 0 is the surface."""
    cube = weather([run + lead * HOUR], lat, lon, levels=np.array(levels, float)).isel(valid_time=0)
    cube["t"] = np.maximum(cube.t, 180) + WARMING * lead
    on_levels = {"t": cube.t.values, "q": cube.q.values, "z": cube.z.values, "gh": cube.z.values / 9.80665}
    fields = {(name, level): each for name, values in on_levels.items() for level, each in zip(levels, values)}
    t2m, ground = fields["t", 1000] + 1, np.full((len(lat), len(lon)), 900.0)
    surface = {"2t": t2m, "t": t2m + 9, "2d": t2m - 15, "2sh": fields["q", 1000], "sp": 0 * t2m + 1e5}
    surface |= {"z": ground, "orog": ground / 9.80665, "tcwv": fields["q", 1000] * 1e5 / 9.80665 / 4.5}
    return fields | {(name, 0): values for name, values in surface.items()}


@lru_cache(1000)
def _template(source, name, level, lat, lon):
    message = eccodes.codes_grib_new_from_samples("regular_ll_pl_grib2")
    keys = (GFS if source == "gfs" else IFS) | {"Ni": len(lon), "Nj": len(lat)}
    keys |= {"iDirectionIncrementInDegrees": lon[1] - lon[0], "jDirectionIncrementInDegrees": abs(lat[1] - lat[0])}
    keys["jScansPositively"] = int(lat[1] > lat[0])
    for end, index in ("First", 0), ("Last", -1):
        keys[f"latitudeOf{end}GridPointInDegrees"] = lat[index]
        keys[f"longitudeOf{end}GridPointInDegrees"] = lon[index] % 360
    keys |= {"typeOfLevel": "isobaricInhPa" if level else "surface", "level": level, "shortName": name}
    for key, value in keys.items():
        eccodes.codes_set(message, key, value)
    return message


def encoded(source, run, lead, key, values, lat=LAT, lon=LON):
    message = _template(source, *key, tuple(lat.tolist()), tuple(lon.tolist()))
    when = {"dataDate": int(f"{run.item():%Y%m%d}"), "dataTime": run.item().hour * 100, "forecastTime": lead}
    for name, value in (when | {"bitsPerValue": 16}).items():
        eccodes.codes_set_long(message, name, value)
    eccodes.codes_set_values(message, values.ravel().astype(float))
    return eccodes.codes_get_message(message)


def _run(date, hour):
    return np.datetime64(f"{date[:4]}-{date[4:6]}-{date[6:]}T{hour}:00")


class Runs:
    """When each step appears, by `period.now()`. Several servers may share them."""

    def __init__(self, delay):
        self.delay = delay * HOUR
        self.late = {}  # run -> hours
        self.absent = set()  # runs, and (run, lead)
        self.version = 16  # of GFS

    def has(self, run, lead):
        is_out = run + self.delay + self.late.get(run, 0) * HOUR <= period.now()
        return is_out and run not in self.absent and (run, lead) not in self.absent


class Mirror(Server):
    """`served` lists the (run, lead, message) of each range of bytes."""

    source = ""

    def __init__(self, runs=None):
        super().__init__()
        self.runs = runs or Runs(CENTRES[self.source].delay - 1)
        self.lat, self.lon = LAT, LON
        self.served, self.bytes_served = [], 0
        self.broken = set()  # messages whose range gets a 503
        self.edit = lambda fields, run, lead: fields
        self.edit_index = lambda text: text
        self.file = lru_cache(32)(self._file)

    def messages(self, run, lead, keys):
        fields = self.edit(simulated(run, lead, CENTRES[self.source].levels, self.lat, self.lon), run, lead)
        return [
            encoded(self.source, run, lead, key, fields[key], self.lat, self.lon) if key in fields else _FILLER
            for key in keys
        ]

    def _file(self, run, lead):
        """Its content, its index, and the message at each offset."""
        entries = self.entries(lead)
        keys = [self.key(entry) for entry in entries]
        messages = self.messages(run, lead, keys)
        starts = np.cumsum([0, *map(len, messages)]).tolist()
        lines = [self.line(run, *each) for each in zip(range(1, len(starts)), entries, starts, map(len, messages))]
        return b"".join(messages), "\n".join(lines) + "\n", dict(zip(starts, keys))

    def answer(self, method, path, headers, body):
        found = self.parse(path)
        if not found or not self.runs.has(*found[:2]):
            return Reply(404)
        run, lead, is_index = found
        content, index, keys = self.file(run, lead)
        if is_index:
            return Reply(body=self.edit_index(index).encode())
        key = keys.get(int(re.search(r"\d+", headers.get("Range", "0"))[0]))
        self.served.append((run, lead, key))
        reply = Reply(503) if key in self.broken else part_of(content, headers)
        self.bytes_served += len(reply.body)
        return reply


class GfsMirror(Mirror):
    source = "gfs"

    def parse(self, path):
        match = re.fullmatch(_GFS_PATHS[self.runs.version] + r"(\.idx)?", path)
        if match and (int(match[3]) <= 120 or not int(match[3]) % 3):
            return _run(match[1], match[2]), int(match[3]), bool(match[4])
        return None

    def entries(self, lead):
        real = _real_index(f"gfs.t00z.pgrb2.0p25.f00{7 if lead else 0}.idx")
        levels = [0.4, *CENTRES["gfs"].levels]
        made_up = [f"{name}:{level} mb:anl:" for level in levels for name in ("HGT", "TMP", "RH", "SPFH")]
        made_up += ["TMP:30-0 mb above ground:anl:", *(f"{name}:anl:" for name in reversed(_GFS_SURFACE))]
        return [line.split(":", 3)[3] for line in real] or made_up

    def key(self, entry):
        name, level, *_ = entry.split(":")
        if pressure := re.fullmatch(r"(\d+) mb", level):
            return _GFS_NAMES.get(name), int(pressure[1])
        return _GFS_SURFACE.get(f"{name}:{level}"), 0

    def line(self, run, number, entry, start, length):
        return f"{number}:{start}:d={run.item():%Y%m%d%H}:{entry}"


class Nomads(GfsMirror):
    """It crops, and sends the rows from south to north. `served` lists (run, lead, None)."""

    def answer(self, method, path, headers, body):
        address = urlsplit(path)
        if not re.fullmatch(r"/cgi-bin/filter_gfs_0p25(_1hr)?\.pl", address.path):
            assert "Range" not in headers
            return super().answer(method, path.removeprefix("/pub/data/nccf/com/gfs/prod"), headers, body)
        query = {name: values[0] for name, values in parse_qs(address.query, keep_blank_values=True).items()}
        found = self.parse(f"{query['dir']}/{query['file']}")
        if not found or not self.runs.has(*found[:2]) or period.now() - found[0] > 240 * HOUR:
            return Reply(404)
        run, lead, _ = found
        assert query["subregion"] == "" and ("_1hr" in address.path or not lead % 3)
        self.lat = np.arange(float(query["bottomlat"]), float(query["toplat"]) + 0.1, 0.5)
        self.lon = np.arange(float(query["leftlon"]), float(query["rightlon"]) + 0.1, 0.5)
        self.served.append((run, lead, None))
        return Reply(body=b"".join(self.messages(run, lead, list(self._chosen(query, lead)))))

    def _chosen(self, query, lead):
        for entry in self.entries(lead):
            name, level, *_ = entry.split(":")
            if f"var_{name}" in query and f"lev_{level.replace(' ', '_')}" in query:
                yield self.key(entry)


class IfsMirror(Mirror):
    """The real indexes are of AIFS, which has `z` and `tcw` where IFS has `gh` and `tcwv`."""

    source = "ifs"

    def parse(self, path):
        match = re.fullmatch(_IFS_PATH + r"\.(index|grib2)", path)
        if not match or int(match["lead"]) % 3:
            return None
        run = _run(match[1], match[2])
        stream = "scda" if match[2] in ("06", "18") and run < np.datetime64("2026-05-12") else "oper"
        return (run, int(match["lead"]), path.endswith("index")) if match["stream"] == stream else None

    def entries(self, lead):
        real = [json.loads(line) for line in _real_index(f"aifs_single_20250301_00z_{6 if lead else 0}h.index")]
        levels = map(str, CENTRES["ifs"].levels)
        made_up = [{"levtype": "pl", "levelist": level, "param": name} for level in levels for name in "tuqz"]
        made_up += [{"levtype": "sfc", "param": name} for name in ["2t", "2d", "sp", "tcw", "msl"] + ["z"] * (not lead)]
        renamed = {("pl", "z"): "gh", ("sfc", "tcw"): "tcwv"}
        return [
            entry | {"param": renamed.get((entry["levtype"], entry["param"]), entry["param"])}
            for entry in real or made_up
        ]

    def key(self, entry):
        return entry["param"], int(entry.get("levelist", 0))

    def line(self, run, number, entry, start, length):
        return json.dumps(entry | {"_offset": start, "_length": length})
