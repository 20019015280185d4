"""Downloading a forecast's steps into the cache, by either route. This module loads ecCodes."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from tmgrid.core.addresses import without_secrets
from tmgrid.core.errors import InputError, TryLaterError
from tmgrid.sources import cache, download
from tmgrid.sources.download import Deadline, NotFoundError, UnsoundReplyError
from tmgrid.sources.weather.field import Field
from tmgrid.sources.weather.files import scan_file
from tmgrid.sources.weather.providers import messages
from tmgrid.sources.weather.providers.centre import Centre, Message, Step
from tmgrid.sources.weather.providers.holdings import Box
from tmgrid.sources.weather.providers.mirrors import Index, Mirrors, on_levels
from tmgrid.sources.weather.providers.nomads import Nomads
from tmgrid.sources.weather.providers.run_files import RunFiles

log = logging.getLogger(__name__)

_CONNECTIONS = 4
_GROUND = Message("z")  # ECMWF may give it only with a run's first step


class StepDownloads:
    """Each method gives a checked file, which is in use until it is released."""

    def __init__(self, centre: Centre, box: Box, files: RunFiles, mirrors: Mirrors) -> None:
        self._centre, self._box, self._files, self._mirrors = centre, box, files, mirrors
        self._grounds: dict[Step, list[bytes]] = {}
        self._surface_fails = False
        self.received = 0  # bytes

    def _checked_fields(self, path: Path, step: Step) -> list[Field]:
        """Of a step that was cropped for us. Its values are not unpacked until it is integrated."""
        try:
            fields = scan_file(path)
        except InputError:
            raise UnsoundReplyError("the reply is damaged") from None
        for field in fields:
            if (field.times != step.time).any() or (np.nan_to_num(field.lead) != step.lead).any():
                raise UnsoundReplyError("the reply holds another run or step")
            if min(len(field.lat), len(field.lon)) < 2 or not self._box.crop(field.lat, field.lon).covers(self._box):
                raise UnsoundReplyError("the reply does not cover the region")
        on_levels(self._centre, {Message(field.kind, int(level)) for field in fields for level in field.levels})
        return fields

    def through_nomads(self, nomads: Nomads, step: Step, layout: int, deadline: Deadline) -> Path:
        url = nomads.address(step, layout)

        def attempt() -> Path:
            content = nomads.read(url, deadline)
            self.received += len(content)
            messages.split(content)
            try:
                return self._files.add(step, content, check=partial(self._checked_fields, step=step))
            except LookupError as error:
                raise NotFoundError(f"{without_secrets(url)}: {step} {error}") from None

        return download.with_retries(attempt, url, deadline)

    def _cropped(self, step: Step, wanted: list[Message], deadline: Deadline, index: Index) -> list[bytes]:
        def one(message: Message) -> bytes:
            return messages.cropped(self._mirrors.message(index, message, deadline), message, step, self._box)

        wanted = [message for message in wanted if message in index.spans]
        self.received += index.size(wanted)
        with ThreadPoolExecutor(_CONNECTIONS, "tmgrid-range") as pool:
            return list(pool.map(one, wanted))

    def _fetch(self, step: Step, wanted: list[Message], deadline: Deadline) -> list[bytes]:
        """Those of some messages that the step has."""
        return self._mirrors.using_index(step, partial(self._cropped, step, wanted, deadline), deadline)

    def _levels(self, step: Step, deadline: Deadline) -> bytes:
        def fetch(index: Index) -> list[bytes]:
            return self._cropped(step, on_levels(self._centre, set(index.spans)), deadline, index)

        return b"".join(self._mirrors.using_index(step, fetch, deadline))

    def _surface(self, step: Step, deadline: Deadline) -> bytes:
        parts = self._fetch(step, [message for message in self._centre.at_surface if message != _GROUND], deadline)
        if _GROUND in self._centre.at_surface:
            first = Step(step.run, 0)
            if first not in self._grounds:
                self._grounds[first] = self._fetch(first, [_GROUND], deadline)
            parts += [messages.relabelled(ground, step.lead) for ground in self._grounds[first]]
        return b"".join(parts)

    def from_mirrors(self, step: Step, deadline: Deadline) -> Path:
        """If only the surface fields fail, the step is kept without them, and a later call adds them."""
        bare = self._files.find(step, bare=True)
        held = self._files.use([bare] if bare else [])
        levels = held[0].read_bytes() if held else self._levels(step, deadline)
        try:
            if not self._surface_fails:
                path = self._files.add(step, levels + self._surface(step, deadline))
                self._files.release(held)
                cache.discard(held)
                return path
        except TryLaterError as error:
            log.warning("The forecast's 2 m fields are left for a later run: %s", error)
            self._surface_fails = True
        return held[0] if held else self._files.add(step, levels, bare=True)
