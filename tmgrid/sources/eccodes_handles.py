"""Giving ecCodes' messages back, since Python does not collect them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import eccodes


@contextmanager
def released(message: Any) -> Iterator[Any]:
    try:
        yield message
    finally:
        eccodes.codes_release(message)
