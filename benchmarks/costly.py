"""For work that is too long to repeat, or to run at ten times its size."""

from functools import cache

from benchmarks.harness import Seconds, Work, seconds


def once(work: Work) -> Work:
    """Runs on the first call, and gives that time ever after."""
    return cache(lambda: Seconds(seconds(work)))


def scaled(work: Work, factor: float) -> Work:
    """The time of a job of which `work` is an even part."""
    return lambda: Seconds(factor * seconds(work))


def from_a_tenth(whole: Work, tenth: Work) -> Work:
    """A `tenfold` that shows the growth from a tenth of the size up to `whole`, which should run `once`."""
    return lambda: Seconds(seconds(whole) ** 2 / seconds(tenth))
