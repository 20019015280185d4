"""`tmgrid points`."""

import logging
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tmgrid.api.stations import points
from tmgrid.cli.table_options import add_table_arguments, table_options
from tmgrid.output.rinex_met import is_rinex_name, write_rinex_met
from tmgrid.output.sinex_tro import SINEX_SUFFIX, write_sinex_tro
from tmgrid.output.tables import TABLE_SUFFIXES, check_output, recipe_inputs, write_table
from tmgrid.storage.identity import load_recipe_or_folder

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser._negative_number_matcher = re.compile(r"-\d")  # or argparse takes -7d for an option
    parser.add_argument("recipe", metavar="RECIPE", help="a build recipe, or its product's folder")
    columns = "a table: station, lat, lon, height or ellipsoidal_height (default: the terrain's), and maybe time"
    parser.add_argument("stations", metavar="STATIONS", help=columns)
    formats = "a .csv, .csv.gz, .nc or .tro file, or RINEX weather files such as {station}.rnx or {station}{doy}0.{yy}m"
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=formats)
    parser.add_argument("--product", metavar="DIR", help="where the product lies, if it was built with --output")
    parser.add_argument("--start", metavar="TIME", help="a date, a UTC time, or days before the end, as in -7d")
    parser.add_argument("--end", metavar="TIME", help="a date (included whole), a UTC time, or latest")
    add_table_arguments(parser)


def run(args: Namespace) -> None:
    recipe = load_recipe_or_folder(args.recipe)
    suffix = args.output.suffix.lower()
    rinex = suffix if is_rinex_name(args.output) else ".rnx"
    check_output(args.output, [args.stations, *recipe_inputs(recipe)], (*TABLE_SUFFIXES, SINEX_SUFFIX, rinex))
    options = table_options(args, recipe.table)
    table = points(recipe, args.stations, product=args.product, start=args.start, end=args.end, options=options)
    if suffix == rinex:
        write_rinex_met(table, args.output)
    elif suffix == SINEX_SUFFIX:
        write_sinex_tro(table, args.output)
    else:
        write_table(table, args.output)
    methods = ", ".join(f"{count:,} {name}" for name, count in table["method"].value_counts().items() if name)
    log.info("%s rows in %s (%s)", f"{len(table):,}", args.output, methods)
