"""`tmgrid soundings`."""

import argparse
import logging
from pathlib import Path

from tmgrid.cli.table_options import add_table_arguments, table_options
from tmgrid.core.errors import InputError
from tmgrid.integration.soundings import read_soundings
from tmgrid.output.tables import check_output, write_table
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.sources.soundings.read import is_sounding_file

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="IGRA, Wyoming, BUFR, MICAPS, a table of levels, or a folder",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="a .csv or .nc file")
    parser.add_argument(
        "--station-list", type=Path, metavar="FILE", help="IGRA's (default: igra2-station-list.txt beside the files)"
    )
    parser.add_argument("--constants", choices=list(REFRACTIVITY), default="bevis1994", help="(default: bevis1994)")
    add_table_arguments(parser)


def run(args: argparse.Namespace) -> None:
    # A table from an earlier run may lie in a folder of soundings and be replaced; a sounding may not.
    holds_soundings = args.output.is_file() and is_sounding_file(args.output)
    check_output(args.output, [*args.files, args.station_list, args.output if holds_soundings else None])
    table, rejected = read_soundings(
        args.files, constants=args.constants, station_list=args.station_list, options=table_options(args)
    )
    log.info("%d soundings accepted, %d rejected", len(table), rejected.total())
    for reason, count in rejected.most_common():
        log.info("%8d  %s", count, reason)
    if table.empty:
        raise InputError(f"there is no usable sounding, so {args.output} was not written")
    write_table(table.round(dict.fromkeys(table.select_dtypes(float), 6)), args.output)
