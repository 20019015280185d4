"""Downloads: time-outs, bounded retries, and a check before a file enters the cache.

Proxies come from the usual environment variables. Messages hold no password or query string from an address, and
never quote the HTTP library's errors, which may.
"""

import logging
import math
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import requests
from requests import exceptions
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from tmgrid import __version__
from tmgrid.core import period
from tmgrid.core.addresses import without_secrets
from tmgrid.core.errors import RecipeError, TryLaterError
from tmgrid.sources import cache

log = logging.getLogger(__name__)
Result = TypeVar("Result")

TIMEOUT = (15.0, 60.0)  # seconds to connect, and to wait for more bytes
RETRY_WAITS = (2.0, 8.0, 30.0)
LONGEST_WAIT = 300.0  # a server that asks for more is left to the next run
MAX_BYTES = 16 * 10**9
SLOWEST_RATE = 2000  # bytes a second, after the first minutes
_TRANSIENT = {408, 425, 429, 500, 502, 503, 504}


class NotFoundError(TryLaterError):
    """The server has no such file."""


class UnsoundReplyError(Exception):
    """A reply that is cut short or is not what was asked for. Another try may do better."""


def service_url(service: str, default: str, chosen: str | None = None) -> str:
    """A service's address, with no final slash: the recipe's, else `TMGRID_<SERVICE>_URL`, else the default."""
    url = (chosen or os.environ.get(f"TMGRID_{service.upper()}_URL") or default).strip().rstrip("/")
    if not url.lower().startswith(("http://", "https://")):
        raise RecipeError(f"the address for {service} must start with http:// or https://")
    return url


class Deadline:
    """A moment on `time.monotonic` when downloads stop. Another thread may bring it forward to now."""

    def __init__(self, moment: float = math.inf) -> None:
        self._moment, self._cancelled = moment, threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    @property
    def passed(self) -> bool:
        return self._cancelled.is_set() or time.monotonic() >= self._moment

    def wait(self, seconds: float) -> None:
        """Every pause between requests. Tests and mirrors may shorten them all with `TMGRID_WAIT_SCALE`."""
        scaled = seconds * float(os.environ.get("TMGRID_WAIT_SCALE") or 1)
        self._cancelled.wait(min(scaled, self._moment - time.monotonic()))


NEVER = Deadline()


def session() -> requests.Session:
    made = requests.Session()
    made.headers["User-Agent"] = f"tmgrid/{__version__}"
    return made


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _asked_wait(response: requests.Response) -> float:
    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except InvalidHeader:
        return 0


def _diagnose(error: Exception) -> tuple[str, float]:
    """What went wrong, and the least wait before another try: infinite if that would not help."""
    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        status = error.response.status_code
        return f"the server answered {status}", _asked_wait(error.response) if status in _TRANSIENT else math.inf
    if any(isinstance(cause, socket.gaierror) for cause in _causes(error)):
        host = "the proxy's" if isinstance(error, exceptions.ProxyError) else "the host's"
        return f"{host} name cannot be resolved; is this computer online?", math.inf
    diagnoses: list[tuple[type[Exception], str, float]] = [
        (UnsoundReplyError, str(error), 0),
        (exceptions.ProxyError, "the proxy cannot be reached, or refused", 0),
        (exceptions.SSLError, "no secure connection could be made", 0),
        (exceptions.Timeout, "the server did not answer in time", 0),
        (exceptions.ChunkedEncodingError, "the download was cut short", 0),
        (exceptions.ConnectionError, "the connection failed", 0),
        (exceptions.JSONDecodeError, "the reply is not JSON", 0),
        (Exception, f"the request failed ({type(error).__name__})", math.inf),
    ]
    return next((reason, least) for kind, reason, least in diagnoses if isinstance(error, kind))


def with_retries(attempt: Callable[[], Result], url: str, deadline: Deadline = NEVER) -> Result:
    """The result of some requests to `url`, or `NotFoundError` or `TryLaterError`."""
    waits = iter(RETRY_WAITS)
    while True:
        try:
            return attempt()
        except (requests.RequestException, UnsoundReplyError) as error:
            if isinstance(error, requests.HTTPError) and getattr(error.response, "status_code", 0) in (404, 410):
                raise NotFoundError(f"{without_secrets(url)}: the server has no such file") from None
            reason, least = _diagnose(error)
        pause = max(least, next(waits, math.inf))
        if pause <= LONGEST_WAIT:
            log.debug("%s: %s; trying again in %g s", without_secrets(url), reason, pause)
            deadline.wait(pause)
        if pause > LONGEST_WAIT or deadline.passed:
            raise TryLaterError(f"{without_secrets(url)}: {reason}")


def _get(connection: requests.Session, url: str, headers: dict[str, str]) -> requests.Response:
    response = connection.get(url, headers=headers, stream=True, timeout=TIMEOUT)
    response.raise_for_status()
    return response


def _version(response: requests.Response) -> str:
    """What tells this file from another under the same address, if the server says."""
    tag = response.headers.get("ETag", "")
    return tag if tag.startswith('"') else response.headers.get("Last-Modified", "")


def _rest_of(first: requests.Response, get: Callable[..., requests.Response], start: int) -> requests.Response:
    """The same file from a byte onwards. `get` takes the headers of a request."""
    version, size = _version(first), int(first.headers["Content-Length"])
    headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"}
    rest = get(headers | ({"If-Range": version} if version else {}))
    is_rest = rest.status_code == 206 and rest.headers.get("Content-Range") == f"bytes {start}-{size - 1}/{size}"
    if not is_rest or _version(rest) != version:
        rest.close()
        raise UnsoundReplyError("the download was cut short")
    return rest


def _blocks(connection: requests.Session, url: str, deadline: Deadline) -> Iterator[tuple[bytes, int]]:
    """Each block of a body, and how many bytes are yet to come. A cut reply is resumed while that makes progress."""

    def get_patiently(headers: dict[str, str]) -> requests.Response:
        return with_retries(partial(_get, connection, url, headers), url, deadline)

    first = response = _get(connection, url, {})
    can_resume = first.headers.get("Content-Length", "").isdecimal() and "Content-Encoding" not in first.headers
    received = 0
    while True:
        resumed_at = received
        try:
            with response:
                for block in response.iter_content(2**16):
                    received += len(block)
                    yield block, response.raw.length_remaining or 0
            return
        except requests.RequestException:
            if not can_resume or received == resumed_at:
                raise
        response = _rest_of(first, get_patiently, received)


def within_limits(blocks: Iterator[tuple[bytes, int]], url: str, deadline: Deadline, largest: int) -> Iterator[bytes]:
    """A reply's blocks, each given with the bytes yet to come, unless it is too large, too slow or too late."""
    started, size = time.monotonic(), 0
    for block, remaining in blocks:
        size += len(block)
        if size + remaining > largest:
            raise TryLaterError(f"{without_secrets(url)}: larger than the limit of {largest // 10**9} GB for one file")
        if deadline.passed:
            raise TryLaterError(f"{without_secrets(url)}: stopped at the deadline")
        if time.monotonic() - started > 300 + size / SLOWEST_RATE:
            raise UnsoundReplyError("the download was too slow")
        yield block


def stream(url: str, deadline: Deadline = NEVER) -> Iterator[bytes]:
    """One try at a reply's body, for use inside `with_retries`."""
    with session() as connection:
        yield from within_limits(_blocks(connection, url, deadline), url, deadline, MAX_BYTES)


def save(url: str, path: Path, deadline: Deadline = NEVER) -> None:
    """One try at a file, for use inside `with_retries`."""
    with path.open("wb") as file:
        for block in stream(url, deadline):
            file.write(block)


def _is_current(path: Path, max_age: timedelta | None) -> bool:
    if max_age is None or not cache.is_download(path):
        return True
    return bool(period.now() - cache.fetched_at(path) < np.timedelta64(max_age))


def fetch(
    url: str,
    name: str,
    *,
    check: Callable[[Path], object] | None = None,
    max_age: timedelta | None = None,
    pause: float = 0,
) -> Path:
    """The file `name` in the cache, downloaded if it is absent or older than `max_age`.

    `check` raises if a download is unsound. `pause` is the seconds to wait before asking the server, out of
    courtesy. A file that the user put there is used as it is. The result is safe from eviction while this process
    lives. Raises `NotFoundError` or `TryLaterError`, and then leaves any older copy in place.
    """
    path = cache.cache_path(name)
    is_cached = cache.hold(path)
    if is_cached and _is_current(path, max_age):
        return path

    def attempt() -> None:
        with cache.staging("".join(path.suffixes)) as staged:
            save(url, staged)
            try:
                if check:
                    check(staged)
            except NotFoundError:  # a server that says so in the reply's text
                raise
            except Exception as error:  # each format's reader has errors of its own
                cause = str(error).replace(str(staged), path.name).replace(staged.name, path.name)
                raise UnsoundReplyError(f"the reply is not the expected file ({cause})") from None
            cache.admit(staged, path, renew=is_cached)

    NEVER.wait(pause)
    log.debug("downloading %s", without_secrets(url))
    with_retries(attempt, url)
    return path
