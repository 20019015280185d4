"""`tmgrid verify`."""

import logging
from argparse import ArgumentParser, Namespace

from tmgrid.api.products import verify
from tmgrid.core.errors import TryLaterError
from tmgrid.core.sizes import counted

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE")
    parser.add_argument("--output", metavar="DIR", help="as given to build")


def run(args: Namespace) -> int:
    report = verify(args.recipe, output=args.output)
    for loss in report.lost:
        log.warning("%s", loss)
    verdict = "not all could be mended" if report.lost else "all is mended" if report.damage else "no damage found"
    log.info("%s checked in %s; %s", counted(report.days_checked, "day"), report.directory, verdict)
    return TryLaterError.exit_status if report.lost else 0
