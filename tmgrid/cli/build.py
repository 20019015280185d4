"""`tmgrid build`."""

import logging
import re
import sys
from argparse import ArgumentParser, Namespace

from tqdm import tqdm

from tmgrid.api.products import build_products
from tmgrid.core.errors import TryLaterError
from tmgrid.core.sizes import counted

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser._negative_number_matcher = re.compile(r"-\d")  # or argparse takes -45d for an option
    parser.add_argument("recipe", metavar="RECIPE")
    parser.add_argument("--start", metavar="TIME", help="a date, a UTC time, or days before the end, as in -45d")
    parser.add_argument("--end", metavar="TIME", help="a date (included whole), a UTC time, or latest")
    parser.add_argument("--output", metavar="DIR", help="build here instead of in the recipe's directory")
    parser.add_argument("--dry-run", action="store_true", help="only say what would be downloaded and stored")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster that shares this file system")
    parser.add_argument("--refit", action="store_true", help="refit the accuracy model and redo its final months too")


class _Bar:
    """Days done, on a terminal."""

    def __call__(self, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        if not done:
            self._bar = tqdm(total=total, unit="day", leave=False)
        self._bar.update(done - self._bar.n)
        if done == total:
            self._bar.close()


def run(args: Namespace) -> int:
    options = {name: getattr(args, name) for name in ("start", "end", "output", "dry_run", "scheduler", "refit")}
    report = build_products(args.recipe, **options, progress=_Bar())
    for problem in report.problems:
        log.warning("%s", problem)
    if not args.dry_run:
        log.info("%s updated in %s", counted(report.days_changed, "day"), report.directory)
    return TryLaterError.exit_status if report.problems else 0
