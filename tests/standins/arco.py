"""A stand-in for ARCO-ERA5 on a coarse globe. The zarr library itself lays out the store and encodes its chunks."""

import json
import re

import numcodecs
import numpy as np
import zarr

from tests.standins.era5 import LEVELS, NAMES, SURFACE_NAMES, Era5, at_surface
from tests.standins.server import Reply, Server

LAT, LON = np.arange(90, -91, -10.0), np.arange(0, 360, 10.0)
_SURFACE_NAMES = {
    name.replace("geopotential", "geopotential_at_surface"): short for name, short in SURFACE_NAMES.items()
}
_EPOCH, _HOURS = np.datetime64("1900-01-01T00:00"), 1_323_648


class ArcoServer(Server):
    """`final_stop` and `stop` are the dates that it advertises, whatever it holds."""

    def __init__(self, final_stop, stop):
        super().__init__()
        self.era5, self.final_stop, self.stop = Era5(), final_stop, stop
        self.nan_hours = {}  # hour -> the variable that was written as NaN
        self._files = {}
        self._group = zarr.open_group(zarr.storage.MemoryStore(self._files), mode="w", zarr_format=2)
        for name, values in {"level": LEVELS.astype(int), "latitude": LAT.astype("f4"), "longitude": LON}.items():
            self._array(name, values.shape, values.shape, values.dtype, [name])[:] = values
        self._array("time", (_HOURS,), (4096,), "i8", ["time"], units="hours since 1900-01-01")[:4096] = range(4096)
        globe = len(LEVELS), len(LAT), len(LON)
        for name in NAMES:
            self._array(name, (_HOURS, *globe), (1, *globe), "f4", ["time", "level", "latitude", "longitude"])
        for name in _SURFACE_NAMES:
            self._array(name, (_HOURS, *globe[1:]), (1, *globe[1:]), "f4", ["time", "latitude", "longitude"])

    def _array(self, name, shape, chunks, dtype, dimensions, **attrs):
        return self._group.create_array(
            name,
            shape=shape,
            chunks=chunks,
            dtype=dtype,
            fill_value=None,
            compressors=numcodecs.Blosc("lz4", 5),
            attributes={"_ARRAY_DIMENSIONS": dimensions} | attrs,
        )

    @property
    def chunks_served(self):
        return [path for path in self.requests if path.endswith(".0.0.0")]

    def answer(self, method, path, headers, body):
        key = path.lstrip("/")
        if key == ".zmetadata":
            metadata = {name: json.loads(file.to_bytes()) for name, file in self._files.items() if ".z" in name}
            metadata[".zattrs"] = {"valid_time_stop": self.final_stop, "valid_time_stop_era5t": self.stop}
            return Reply.json({"metadata": metadata, "zarr_consolidated_format": 1})
        if chunk := re.fullmatch(r"(\w+)/(\d+)\.0\.0(\.0)?", key):
            name, index = chunk[1], int(chunk[2])
            time = _EPOCH + np.timedelta64(index, "h")
            if not self.era5.has(time):
                return Reply(404)
            levels = self.era5.dataset([time], LAT, LON)
            values = (levels[NAMES[name]] if name in NAMES else at_surface(levels)[_SURFACE_NAMES[name]]).values[0]
            self._group[name][index] = values * np.nan if self.nan_hours.get(time) == name else values
        return Reply(body=self._files[key].to_bytes()) if key in self._files else Reply(404)
