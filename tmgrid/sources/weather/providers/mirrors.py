"""A centre's mirrors: finding a step through its index, and fetching only the messages that are needed."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import requests

from tmgrid.core.addresses import without_secrets
from tmgrid.core.errors import TryLaterError
from tmgrid.sources import download
from tmgrid.sources.download import Deadline, NotFoundError, UnsoundReplyError
from tmgrid.sources.weather.providers.centre import Centre, Message, Span, Step

Result = TypeVar("Result")
_LARGEST_REPLY = 10**9  # bytes; a whole step of GFS is half of that


class RedirectedError(UnsoundReplyError):
    """These services redirect only to say that they are busy."""


def read_reply(connection: requests.Session, url: str, deadline: Deadline, span: Span | None = None) -> bytes:
    """One try at a file, or at exactly some of its bytes, for use inside `with_retries`."""
    asked = f"{span.start}-{span.stop - 1 if span.stop else ''}" if span else ""
    headers = {"Range": f"bytes={asked}", "Accept-Encoding": "identity"} if span else {}
    with connection.get(url, headers=headers, stream=True, timeout=download.TIMEOUT, allow_redirects=False) as reply:
        if 300 <= reply.status_code < 400:
            raise RedirectedError(f"the server answered {reply.status_code}")
        if reply.status_code == 416:
            return b""  # the file is shorter than its index says
        reply.raise_for_status()
        if span and reply.status_code != 206:
            raise UnsoundReplyError("the server does not send ranges of bytes")
        blocks = ((block, reply.raw.length_remaining or 0) for block in reply.iter_content(2**16))
        content = b"".join(download.within_limits(blocks, url, deadline, _LARGEST_REPLY))
    if span and span.stop and len(content) != span.stop - span.start:
        raise UnsoundReplyError("the download was cut short")
    return content


class Index(NamedTuple):
    url: str  # of the step's GRIB file
    layout: int  # which of the step's addresses that is
    spans: dict[Message, Span]

    def size(self, messages: list[Message]) -> int:
        """The bytes of those that it lists. The file's last message is left out, since its end is unknown."""
        spans = [self.spans[message] for message in messages if message in self.spans]
        return sum(span.stop - span.start for span in spans if span.stop)


def on_levels(centre: Centre, held: set[Message]) -> list[Message]:
    """The messages that make a step's columns. Raises `LookupError` for the first that is not held."""
    height = "gh" if any(message.name == "gh" for message in held) else "z"
    needed = [Message(name, level) for level in centre.levels for name in ("t", "q", height)]
    for message in needed:
        if message not in held:
            raise LookupError(f"lacks {message}")
    for level in centre.later_levels:
        if held.issuperset(more := [Message(name, level) for name in ("t", "q", height)]):
            needed += more
    return needed


def read_index(centre: Centre, step: Step, root: str, read: Callable[[str], bytes], deadline: Deadline) -> Index:
    """Raises `NotFoundError` unless the step is there with all its levels."""

    def parsed(url: str) -> dict[Message, Span]:
        try:
            return centre.parse_index(read(url).decode())
        except ValueError:
            raise UnsoundReplyError("the reply is not an index") from None

    addresses = centre.addresses(step)
    for layout, address in enumerate(addresses):
        url = f"{root}/{address.idx}"
        try:
            spans = download.with_retries(partial(parsed, url), url, deadline)
            on_levels(centre, set(spans))
        except NotFoundError:
            continue
        except LookupError as error:
            raise NotFoundError(f"{without_secrets(url)}: {error}") from None
        return Index(f"{root}/{address.grib}", layout, spans)
    raise NotFoundError(f"{without_secrets(root)} has no {' and no '.join(address.idx for address in addresses)}")


class Mirrors:
    def __init__(self, centre: Centre, roots: list[str]) -> None:
        self._centre, self._roots = centre, roots
        self._indexes: dict[tuple[str, Step], Index] = {}

    @cached_property
    def _connection(self) -> requests.Session:
        return download.session()

    def _in_turn(self, action: Callable[[str], Result], *, trust_absence: bool) -> Result:
        """From the first mirror that can do it. One that fails is asked last from then on."""
        errors: list[TryLaterError] = []
        for root in list(self._roots):
            try:
                return action(root)
            except NotFoundError as error:
                if trust_absence:
                    raise
                errors.insert(0, error)
            except TryLaterError as error:
                errors.append(error)
                self._roots.sort(key=root.__eq__)
        raise errors[0]

    def _index_at(self, root: str, step: Step, deadline: Deadline) -> Index:
        if (root, step) not in self._indexes:
            read = partial(read_reply, self._connection, deadline=deadline)
            self._indexes[root, step] = read_index(self._centre, step, root, read, deadline)
        return self._indexes[root, step]

    def index(self, step: Step, deadline: Deadline, *, is_due: bool) -> Index:
        """Only for a step that is due are the other mirrors asked, when the first does not have it."""
        return self._in_turn(lambda root: self._index_at(root, step, deadline), trust_absence=not is_due)

    def message(self, index: Index, message: Message, deadline: Deadline) -> bytes:
        attempt = partial(read_reply, self._connection, index.url, deadline, index.spans[message])
        return download.with_retries(attempt, index.url, deadline)

    def using_index(self, step: Step, action: Callable[[Index], Result], deadline: Deadline) -> Result:
        """Should the file prove to differ from its index, the action starts again with a new copy of that."""

        def attempt(root: str) -> Result:
            try:
                return action(self._index_at(root, step, deadline))
            except UnsoundReplyError:
                del self._indexes[root, step]
                raise

        return self._in_turn(
            lambda root: download.with_retries(partial(attempt, root), root, deadline), trust_absence=False
        )
