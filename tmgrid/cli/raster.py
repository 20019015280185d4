"""`tmgrid raster`."""

import logging
from argparse import ArgumentParser, Namespace

from tmgrid.api.raster import raster
from tmgrid.core.recipe_file import from_arguments
from tmgrid.core.sizes import counted
from tmgrid.core.table_options import TableOptions

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recipe", metavar="RECIPE", help="a build recipe, which need not be built, or a product's folder")
    add("dem", metavar="DEM", help="a raster of heights, ISCE's hgt.rdr, or MintPy's geometry file")
    add("--time", nargs="+", action="extend", required=True, metavar="T", help="UTC times, or a file of them")
    pattern = "a .tif, .nc or .h5 name, which may hold {date}, {time} and {variable}"
    add("-o", "--output", required=True, metavar="PATTERN", help=pattern)
    add("--variables", nargs="+", action="extend", metavar="NAME", help="such as zwd pwv tm (default: ztd)")
    add("--incidence", metavar="DEGREES_OR_RASTER", help="divide delays by its cosine: a projection, not a traced ray")
    add("--height-datum", choices=["geoid", "ellipsoid"], help="of a DEM that does not state its own")
    add("--lat", metavar="RASTER", help="each pixel's latitude, in radar coordinates (default: ISCE's lat.rdr)")
    add("--lon", metavar="RASTER", help="likewise")
    group = parser.add_argument_group("what the times do not say themselves")
    group.add_argument("--timezone", metavar="ZONE", help="such as BJT, +08:00 or GPS (default: UTC)")
    group.add_argument("--date-order", choices=["dmy", "mdy", "ymd"], help="for dates such as 01/02/2020")
    group.add_argument("--encoding", default="utf-8", help="of their file (default: utf-8)")


def run(args: Namespace) -> None:
    options = from_arguments(
        TableOptions, {name: getattr(args, name) for name in ("timezone", "date_order", "encoding")}
    )
    variables = [name for word in args.variables or ["ztd"] for name in word.split(",") if name]
    given = {name: getattr(args, name) for name in ("output", "incidence", "height_datum", "lat", "lon")}
    files = raster(args.recipe, args.dem, args.time, variables=variables, options=options, **given)
    log.info("%s: %s written", args.output, counted(len(files), "file"))
