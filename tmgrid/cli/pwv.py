"""`tmgrid pwv`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tmgrid.api.water import pwv
from tmgrid.cli.table_options import add_table_arguments, table_options
from tmgrid.output.sinex_tro import SINEX_SUFFIX, write_sinex_tro
from tmgrid.output.tables import TABLE_SUFFIXES, check_output, recipe_inputs, write_table
from tmgrid.sources.gnss.delays import FORMATS
from tmgrid.storage.identity import load_recipe_or_folder

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help=f"{', '.join(FORMATS)}, or a table with ztd")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="a .csv, .csv.gz, .nc or .tro file")
    add("--tm", metavar="MODEL", help="a built-in Tm model or a model file (default: anomaly)")
    add("--recipe", metavar="RECIPE", help="its product gives Tm and any missing weather, and checks the pressure")
    add("--product", metavar="DIR", help="where the product lies, if it was built with --output")
    add("--stations", metavar="TABLE", help="the positions that the files lack (default: the recipe's stations)")
    add(
        "--met",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="RINEX meteorological files, or tables with ps, ts, es",
    )
    add("--met-distance", type=float, metavar="KM", help="to a weather station of another name (default: 50)")
    add("--plot", type=Path, metavar="PICTURE", help="also draw the series, as .png, .pdf or .svg")
    add("--max-gap", metavar="DURATION", help="the longest gap to interpolate across (default: 3h)")
    add("--ztd-sigma", type=float, metavar="METRES", help="the error of ZTD (default: 0.004, or the file's if larger)")
    add("--ps-sigma", type=float, metavar="HPA", help="the error of measured pressure (default: 0.5)")
    add("--constants", metavar="NAME", help="of refractivity: bevis1994, rueger2002 or zhang (default: the recipe's)")
    add_table_arguments(parser)


def run(args: Namespace) -> None:
    recipe = load_recipe_or_folder(args.recipe) if args.recipe else None
    inputs = [*args.files, *(args.met or []), args.stations, args.tm, *recipe_inputs(recipe)]
    check_output(args.output, inputs, (*TABLE_SUFFIXES, SINEX_SUFFIX))
    if args.plot:
        check_output(args.plot, suffixes=(".png", ".pdf", ".svg"))
    names = ("tm", "product", "stations", "met", "met_distance", "constants", "max_gap", "ztd_sigma", "ps_sigma")
    table = pwv(args.files, recipe=recipe, options=table_options(args), **{name: getattr(args, name) for name in names})
    write = write_sinex_tro if args.output.suffix.lower() == SINEX_SUFFIX else write_table
    write(table, args.output)
    if args.plot:
        from tmgrid.output.pwv_plot import save_pwv_plot  # Matplotlib is slow to load

        pages = save_pwv_plot(table, args.plot)
        log.info("the plot is in %s", " to ".join(dict.fromkeys([str(pages[0]), str(pages[-1])])))
    log.info("%s of %s rows have a value in %s", f"{table['pwv'].count():,}", f"{len(table):,}", args.output)
