"""Jobs at the Climate Data Store, through ECMWF's client. A job that outlasts a run is picked up by the next."""

import hashlib
import logging
import re
import threading
import time
import uuid
import warnings
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import requests
from ecmwf.datastores import Client, Remote, Results
from ecmwf.datastores.processing import LinkError, ProcessingFailedError

from tmgrid.core.addresses import without_secrets
from tmgrid.core.errors import TmgridError, TryLaterError
from tmgrid.sources import cache, download
from tmgrid.sources.download import Deadline, NotFoundError, UnsoundReplyError
from tmgrid.sources.weather.providers.cds_account import (
    DATASET,
    HOW_TO_ACCEPT,
    HOW_TO_LOG_IN,
    SURFACE_DATASET,
    Account,
    AccountError,
)
from tmgrid.storage.files import read_json, write_json

log = logging.getLogger(__name__)
Result = TypeVar("Result")

LONGEST_QUEUE = 3 * 3600.0  # seconds that a run waits for one job
_POLLING = (2.0, 1.5, 120.0)  # the first wait, its growth and its limit
_QUEUE_FULL = re.compile(r"(?i)queued requests")
_NOT_ACCEPTED = re.compile(r"(?i)(licen[cs]e|terms).*(accept|agree)|(accept|agree).*(licen[cs]e|terms)")
_TOO_COSTLY = re.compile(r"(?i)cost limit|too large")
_RECORD_LIFE = 30 * 86400  # far longer than the CDS keeps a result


class _QueueFullError(NotFoundError):
    """The account has too many jobs waiting, so this one was turned away."""


def _results_if_ready(job: Remote) -> Results | None:
    return job.get_results() if job.results_ready else None


class Jobs:
    """Each job has a name, which says what it is for, and a record under that name until its result is saved."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._queue = threading.Lock()  # the CDS wants one job at a time; results may download meanwhile
        self._stuck = ""

    @cached_property
    def _client(self) -> Client:
        # One try: the client's own retries add up to 17 hours, and ignore Retry-After.
        with warnings.catch_warnings(action="ignore"):  # it asks for the site's notices, and warns if that fails
            return Client(
                url=self._account.url,
                key=self._account.key,
                timeout=download.TIMEOUT,
                maximum_tries=1,
                progress=False,
                log_callback=lambda level, text: log.debug("CDS: %s", self._scrubbed(text)),
            )

    def _scrubbed(self, text: str) -> str:
        text = without_secrets(text.replace(self._account.key, "***"))
        return " ".join(text.split())[:500]

    def _refusal(self, status: int, text: str) -> TmgridError:
        text = self._scrubbed(text)
        if status == 401:
            return AccountError(f"The CDS does not accept the key in {self._account.origin}. {HOW_TO_LOG_IN}")
        if status == 403 and _NOT_ACCEPTED.search(text):
            return AccountError(HOW_TO_ACCEPT)
        if _QUEUE_FULL.search(text):
            return _QueueFullError(f"the CDS says: {text}")
        if status == 403 and _TOO_COSTLY.search(text):
            return TmgridError(f"the CDS refused the request (403): {text}")
        if status == 403:  # as when a data set is switched off, for a reason that its keepers word freely
            return TryLaterError(f"the CDS turns requests away for now: {text}")
        return NotFoundError(f"the CDS says: {text}")

    def _call(self, action: Callable[[], Result], deadline: Deadline) -> Result:
        def attempt() -> Result:
            try:
                return action()
            except requests.HTTPError as error:
                status = getattr(error.response, "status_code", 0)
                # The client adds the service's own words on further lines. A firewall's 403 has none.
                if status in (400, 401, 403) and (text := str(error).partition("\n")[2]):
                    raise self._refusal(status, text) from None
                raise
            except ProcessingFailedError as error:
                raise self._refusal(400, str(error)) from None
            except (LinkError, KeyError, AssertionError, TypeError):
                raise UnsoundReplyError("the reply is not that of the CDS") from None

        return download.with_retries(attempt, self._account.url, deadline)

    def _record(self, name: str) -> Path:
        key = hashlib.sha256(f"{self._account.url} {self._account.key} {name}".encode()).hexdigest()[:32]
        return cache.records_dir() / "cds-jobs" / key

    def is_pending(self, name: str) -> bool:
        return self._record(name).exists()

    def _submit(self, name: str, request: dict[str, Any], deadline: Deadline) -> Remote:
        # The CDS answers a repeated request with its earlier result, which may be preliminary or partial.
        unique = request | {"nocache": str(uuid.uuid4().int)}
        dataset = DATASET if "pressure_level" in request else SURFACE_DATASET
        job = self._call(lambda: self._client.submit(dataset, unique), deadline)
        with cache.locked() as scratch:
            write_json(self._record(name), {"id": job.request_id}, scratch)
            for record in self._record(name).parent.iterdir():
                if record.stat().st_mtime < time.time() - _RECORD_LIFE:
                    record.unlink()
        return job

    def _forget(self, name: str) -> None:
        with cache.locked():
            self._record(name).unlink(missing_ok=True)

    def _attach(self, name: str, request: dict[str, Any] | None, deadline: Deadline) -> Remote:
        if earlier := read_json(self._record(name)):
            return self._call(lambda: self._client.get_remote(earlier["id"]), deadline)
        if request is None:
            raise NotFoundError("the job is gone")
        return self._submit(name, request, deadline)

    def _await(self, name: str, request: dict[str, Any] | None, deadline: Deadline, patience: float) -> Results:
        pause, growth, longest = _POLLING
        job, waited, state = None, 0.0, "the run reached its deadline"
        while not (self._stuck or deadline.passed):
            try:
                job = job or self._attach(name, request, deadline)
                if results := self._call(partial(_results_if_ready, job), deadline):
                    return results
                state = f"job {job.request_id} is still queued at the CDS; the next run will pick it up"
            except _QueueFullError as error:
                self._forget(name)
                job, pause, state = None, longest, str(error)
            if waited >= patience:
                self._stuck = state if patience == LONGEST_QUEUE else ""
                break
            deadline.wait(pause)
            waited, pause = waited + pause, min(pause * growth, longest)
        raise TryLaterError(self._stuck or state)

    def run(
        self,
        name: str,
        request: dict[str, Any] | None,
        target: Path,
        deadline: Deadline,
        patience: float = LONGEST_QUEUE,
    ) -> None:
        """Save the result of the pending job of this name, or else of a new one for `request`.

        `NotFoundError` means that the job gave nothing. After any other `TryLaterError` it is still pending.
        """
        try:
            with self._queue:
                results = self._await(name, request, deadline, patience)
            url, size = self._call(lambda: (results.location, results.content_length), deadline)

            def save() -> None:
                download.save(url, target, deadline)
                if target.stat().st_size != size:
                    raise UnsoundReplyError("the download was cut short")

            download.with_retries(save, url, deadline)
        except NotFoundError:
            self._forget(name)
            raise
        self._forget(name)
