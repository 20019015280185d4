"""The ARCO-ERA5 store, a Zarr store of format 2, read a chunk at a time through the downloader."""

import json
import math
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numcodecs
import numpy as np

from tmgrid.core.addresses import without_secrets
from tmgrid.core.errors import InputError
from tmgrid.sources import download
from tmgrid.sources.download import NEVER, Deadline, NotFoundError, UnsoundReplyError
from tmgrid.sources.weather.providers.holdings import HOUR

Result = TypeVar("Result")
DIMENSIONS = ["time", "level", "latitude", "longitude"]
_LARGEST_BLANK = 4 * 10**6  # bytes: a chunk of NaN packs to under 1 MB, and one of weather to over 50


class ArcoStore:
    def __init__(self, url: str) -> None:
        self._url = url

    def _get(self, key: str, read: Callable[[Iterator[bytes]], Result], deadline: Deadline = NEVER) -> Result:
        url = f"{self._url}/{key}"

        def attempt() -> Result:
            try:
                return read(download.stream(url, deadline))
            except (ValueError, RuntimeError, SystemError):  # from JSON and from the codecs
                raise UnsoundReplyError("the reply is damaged") from None

        return download.with_retries(attempt, url, deadline)

    @cached_property
    def _metadata(self) -> dict[str, Any]:
        return self._get(".zmetadata", lambda blocks: json.loads(b"".join(blocks))).get("metadata", {})

    def entry(self, key: str, name: str) -> Any:
        """A value in one of the store's metadata files."""
        if name not in self._metadata.get(key, {}):
            raise InputError(f"{without_secrets(self._url)}: is not laid out as ARCO-ERA5: {key} has no {name}")
        return self._metadata[key][name]

    def _decode(self, name: str, content: bytes) -> np.ndarray:
        array = self._metadata[f"{name}/.zarray"]
        for codec in filter(None, [array["compressor"], *reversed(array["filters"] or [])]):
            if codec["id"] == "pickle":
                raise InputError(f"{without_secrets(self._url)}: {name} is pickled, and so could run code")
            if codec["id"] == "blosc" and int.from_bytes(content[12:16], "little") != len(content):
                raise UnsoundReplyError("the download was cut short")  # Blosc itself would read past the end
            content = numcodecs.get_codec(codec).decode(content)
        return np.frombuffer(content, array["dtype"]).reshape(array["chunks"], order=array["order"])

    def _first_chunk(self, name: str) -> np.ndarray:
        (size,) = self.entry(f"{name}/.zarray", "shape")
        return self._get(f"{name}/0", lambda blocks: self._decode(name, b"".join(blocks)))[:size]

    @cached_property
    def axes(self) -> list[np.ndarray]:
        """Levels, latitudes and longitudes."""
        return [self._first_chunk(name).astype(float) for name in DIMENSIONS[1:]]

    @cached_property
    def _first_time(self) -> np.datetime64:
        origin = re.match(r"hours since (\d{4}-\d\d-\d\d)(?:[ T](\d\d))?", self.entry("time/.zattrs", "units"))
        hours = self._first_chunk("time")
        if not origin or (np.diff(hours) != 1).any():
            raise InputError(f"{without_secrets(self._url)}: is not laid out as ARCO-ERA5: its steps are not hours")
        return np.datetime64(origin[1], "m") + (int(origin[2] or 0) + int(hours[0])) * HOUR

    def chunk_bytes(self, name: str) -> int:
        return 4 * math.prod(self.entry(f"{name}/.zarray", "chunks"))

    def _key(self, name: str, time: np.datetime64) -> str:
        shape, chunks = (self.entry(f"{name}/.zarray", key) for key in ("shape", "chunks"))
        within_hour = slice(1 - len(shape), None)  # a surface field has no levels
        dimensions, sizes = ["time", *DIMENSIONS[within_hour]], [1, *map(len, self.axes[within_hour])]
        if self.entry(f"{name}/.zattrs", "_ARRAY_DIMENSIONS") != dimensions or chunks != sizes:
            raise InputError(f"{without_secrets(self._url)}: is not laid out as ARCO-ERA5: {name} is chunked otherwise")
        index = (time - self._first_time) // HOUR
        separator = self._metadata[f"{name}/.zarray"].get("dimension_separator", ".")
        return f"{name}/{separator.join([str(index), *'0' * (len(shape) - 1)])}" if 0 <= index < shape[0] else ""

    def _chunk(
        self, name: str, time: np.datetime64, read: Callable[[Iterator[bytes]], Result], deadline: Deadline
    ) -> Result | None:
        key = self._key(name, time)
        try:
            return self._get(key, read, deadline) if key else None
        except NotFoundError:
            return None

    def hour(self, name: str, time: np.datetime64, deadline: Deadline) -> np.ndarray | None:
        """The globe, on each level if it has any, or None if it has not been written."""
        return self._chunk(name, time, lambda blocks: self._decode(name, b"".join(blocks))[0], deadline)

    def has_hour(self, name: str, time: np.datetime64) -> bool:
        """Tells from the start of a chunk."""

        def holds_values(blocks: Iterator[bytes]) -> bool:
            content = bytearray()
            for block in blocks:
                content += block
                if len(content) > _LARGEST_BLANK:
                    return True
            return not np.isnan(self._decode(name, bytes(content))).all()

        return bool(self._chunk(name, time, holds_values, NEVER))
