"""A build that dies as if by `kill -9`. The imports are here so that a fork server does them once."""

import itertools
import os
import signal
import sys
import threading

import tmgrid.nightly.dispatch
import tmgrid.sources.weather.formats.arrays  # noqa: F401
from tmgrid.cli import main


def build_until_killed(arguments, environment, operations, delay):
    """Die at that many operations on the output, or `delay` seconds after, which may be inside a write."""
    os.environ.update(environment)
    count = itertools.count(1)

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def watch(event, details):
        on_output = event in ("open", "os.rename", "os.mkdir", "os.remove") and arguments[-1] in str(details[0])
        if on_output and next(count) == operations:
            threading.Timer(delay, die).start() if delay else die()

    sys.addaudithook(watch)
    sys.exit(main(arguments))
