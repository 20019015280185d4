"""A stand-in for the Climate Data Store's retrieve API, as ecmwf-datastores-client calls it."""

import itertools
import json
import uuid
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

import eccodes
import numpy as np

from tests.standins.era5 import NAMES, SURFACE_NAMES, Era5, at_surface
from tests.standins.server import Reply, Server, part_of

KEY = "0123abcd-secret-key"
_PROCESS = "/api/retrieve/v1/processes/reanalysis-era5-pressure-levels"
_SURFACE_PROCESS = "/api/retrieve/v1/processes/reanalysis-era5-single-levels"
_PARAMETERS = {"t": 130, "q": 133, "z": 129, "t2m": 167, "d2m": 168, "sp": 134}
_KEYS = {"product_type", "variable", "year", "month", "day", "time", "pressure_level", "area"}
_KEYS |= {"data_format", "download_format"}


@lru_cache
def _template(north, west, south, east, rows, columns):
    message = eccodes.codes_grib_new_from_samples("regular_ll_pl_grib1")
    eccodes.codes_set(message, "marsClass", "ea")
    keys = {"Ni": columns, "Nj": rows, "bitsPerValue": 16}
    keys |= {"latitudeOfFirstGridPointInDegrees": north, "latitudeOfLastGridPointInDegrees": south}
    keys |= {"longitudeOfFirstGridPointInDegrees": west, "longitudeOfLastGridPointInDegrees": east}
    keys |= {"iDirectionIncrementInDegrees": 0.25, "jDirectionIncrementInDegrees": 0.25}
    for key, value in keys.items():
        eccodes.codes_set(message, key, value)
    return message


def as_grib(dataset):
    lat, lon = dataset.latitude.values.tolist(), dataset.longitude.values.tolist()
    message, content = _template(lat[0], lon[0], lat[-1], lon[-1], len(lat), len(lon)), []
    for step, time in enumerate(dataset.valid_time.values.astype("M8[m]").tolist()):
        eccodes.codes_set(message, "dataDate", int(f"{time:%Y%m%d}"))
        eccodes.codes_set(message, "dataTime", time.hour * 100)
        eccodes.codes_set(message, "experimentVersionNumber", dataset.expver.values[step])
        for name in dataset.data_vars:
            eccodes.codes_set(message, "indicatorOfParameter", _PARAMETERS[name])
            on_levels = "pressure_level" in dataset.dims
            eccodes.codes_set_long(message, "indicatorOfTypeOfLevel", 100 if on_levels else 1)
            levels = dataset.pressure_level.values if on_levels else [0]
            for level, values in zip(levels, dataset[name].values[step].reshape(len(levels), -1)):
                eccodes.codes_set_long(message, "level", int(level))
                eccodes.codes_set_values(message, values.ravel().astype(float))
                content.append(eccodes.codes_get_message(message))
    return b"".join(content)


def as_netcdf(dataset):
    return bytes(dataset.drop_encoding().to_netcdf(engine="scipy"))


def _error(status, title, detail=""):
    return Reply.json({"title": title, "detail": detail, "status": status}, status)


@dataclass
class Job:
    request: dict
    content: bytes
    polls_left: int
    outcome: str
    reason: str = ""


class CdsServer(Server):
    """`api` is the address to give the client, and `submitted` lists the jobs for pressure levels.

    Like the CDS, it answers a request that it has seen before with the same result.
    """

    def __init__(self):
        super().__init__()
        self.era5, self.jobs, self.submitted, self.submitted_at_surface = Era5(), {}, [], []
        self.licence_accepted = True
        self.disabled_reason = ""
        self._results_by_request = {}
        self.queue_polls = 1  # how often a new job answers that it is not ready
        self.outcomes = []  # (status, reason) for the next jobs, in place of success
        self.encode = as_grib

    @property
    def api(self):
        return f"{self.url}/api"

    def answer(self, method, path, headers, body):
        path = urlsplit(path).path
        if path == "/api/catalogue/v1/messages":
            return Reply.json({"messages": []})
        if path.startswith("/results/"):
            assert "PRIVATE-TOKEN" not in headers
            job = self.jobs.get(path.split("/")[2])
            return part_of(job.content, headers) if job else Reply(404)
        if path in (_PROCESS, _SURFACE_PROCESS):
            return Reply.json({"id": path.rpartition("/")[2]})
        if headers.get("PRIVATE-TOKEN") != KEY:
            return _error(401, "Authentication failed", f"token {headers.get('PRIVATE-TOKEN')} is not valid")
        if (method, path) == ("POST", f"{_PROCESS}/execution"):
            return self._submit(json.loads(body)["inputs"])
        if (method, path) == ("POST", f"{_SURFACE_PROCESS}/execution"):
            return self._submit(json.loads(body)["inputs"], on_levels=False)
        name, _, part = path.removeprefix("/api/retrieve/v1/jobs/").partition("/")
        if name not in self.jobs:
            return _error(404, "job not found")
        return self._results(name) if part == "results" else self._status(name)

    def _links(self, name, *relations):
        return [{"rel": relation, "href": f"{self.api}/retrieve/v1/jobs/{name}"} for relation in relations]

    def _submit(self, request, on_levels=True):
        if not self.licence_accepted:
            return _error(403, "required licences not accepted", "Not all the required licences have been accepted")
        if self.disabled_reason:
            return _error(403, "permission denied", self.disabled_reason)
        parts = itertools.product(*(request[key] for key in ("year", "month", "day", "time")))
        times = [np.datetime64("{}-{}-{}T{}".format(*part), "m") for part in parts]
        levels = np.array(request["pressure_level"] if on_levels else [1000], float)
        keys = _KEYS if on_levels else _KEYS - {"pressure_level"}
        if set(request) - {"nocache"} != keys or len(times) * len(levels) * len(request["variable"]) > 24 * 37 * 3:
            return _error(403, "cost limits exceeded", "Your request is too large, please reduce your selection.")
        if min(times) > self.era5.latest:
            return _error(400, "invalid request", "None of the data you have requested is available yet")
        north, west, south, east = request["area"]
        assert -90 <= south < north <= 90 and -360 <= west < east <= 360
        outcome, content = self.outcomes.pop(0) if self.outcomes else ("successful", ""), b""
        if any(job.polls_left for job in self.jobs.values()):
            outcome = "rejected", "Maximum number queued requests for this dataset has been reached"
        elif times := [time for time in times if self.era5.has(time)]:
            lat, lon = np.arange(north, south - 0.1, -0.25), np.arange(west, east + 0.1, 0.25)
            dataset = self.era5.dataset(times, lat, lon, levels)
            if on_levels:
                content = self.encode(dataset[[NAMES[name] for name in request["variable"]]])
            else:
                content = as_grib(at_surface(dataset)[[SURFACE_NAMES[name] for name in request["variable"]]])
            content = self._results_by_request.setdefault(json.dumps(request, sort_keys=True), content)
        else:
            outcome = "failed", "MARS returned no data, please check your selection"
        name = str(uuid.uuid4())
        self.jobs[name] = Job(request, content, self.queue_polls * (outcome[0] != "rejected"), *outcome)
        (self.submitted if on_levels else self.submitted_at_surface).append(request)
        return Reply.json({"jobID": name, "status": "accepted", "links": self._links(name, "monitor")}, 201)

    def _status(self, name):
        job = self.jobs[name]
        status = ("accepted", "running")[job.polls_left == 1] if job.polls_left else job.outcome
        job.polls_left = max(job.polls_left - 1, 0)
        return Reply.json({"jobID": name, "status": status, "links": self._links(name, "self"), "metadata": {}})

    def _results(self, name):
        job = self.jobs[name]
        if job.outcome != "successful":
            return Reply.json({"title": f"The job has {job.outcome}", "traceback": job.reason}, 400)
        asset = {"href": f"{self.url}/results/{name}", "file:size": len(job.content), "type": "application/x-grib"}
        return Reply.json({"asset": {"value": asset}})
