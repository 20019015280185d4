"""`tmgrid map`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tmgrid.api.maps import draw_map
from tmgrid.cli.table_options import add_table_arguments, table_options
from tmgrid.core.grid import parse_step

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recipe", metavar="RECIPE", help="a recipe, or the folder of its product")
    add("-o", "--output", type=Path, required=True, metavar="FIGURE", help="a .png, .pdf or .svg file")
    add("--variable", default="tm", metavar="NAME", help="such as ztd, pwv, height or ztd_rms (default: tm)")
    when = parser.add_mutually_exclusive_group()
    when.add_argument("--time", help="a step in UTC, such as 2020-07-01T12:00 (default: the latest)")
    when.add_argument("--month", help="the mean of a month, such as 2020-07")
    add("--resolution", type=parse_step, metavar="DEGREES", help="which grid (default: the finest)")
    add("--overlay", action="append", default=[], metavar="FILE", help="GeoJSON, shapefile or GeoPackage; repeatable")
    add("--clip", action="store_true", help="show only what lies inside the overlay's polygons")
    add("--stations", metavar="TABLE", help="mark these: a table with lat, lon and perhaps station")
    add("--range", dest="limits", type=float, nargs=2, metavar=("LOW", "HIGH"), help="the ends of the colour bar")
    add("--title", help="in place of the product's name and the variable's; may be empty")
    add_table_arguments(parser)


def run(args: Namespace) -> None:
    names = ("output", "variable", "time", "month", "resolution", "overlay", "clip", "stations", "limits", "title")
    draw_map(args.recipe, **{name: getattr(args, name) for name in names}, options=table_options(args))
    log.info("the map is in %s", args.output)
