"""Peak resident memory, sampled."""

import contextlib
import threading
from typing import Self

import psutil


def _resident() -> int:
    process, total = psutil.Process(), 0
    for member in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    return total


class PeakMemory:
    """The most that this process and its children held above what they held at the start."""

    def __enter__(self) -> Self:
        self.peak, self._base, self._done = 0, _resident(), threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()
        return self

    def _watch(self) -> None:
        while not self._done.wait(0.05):
            self.peak = max(self.peak, _resident() - self._base)

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
