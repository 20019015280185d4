"""`tmgrid predict`."""

import argparse
import logging
from pathlib import Path

from tmgrid.api.tm_models import predict
from tmgrid.cli.table_options import add_table_arguments, table_options
from tmgrid.output.tables import check_output, write_table

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="bevis, gpt3, anomaly, or a file from tmgrid train")
    parser.add_argument("table", type=Path, metavar="TABLE", help="with time, lat, lon, height, ts, es, ps as needed")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="a .csv or .nc file")
    add_table_arguments(parser)


def run(args: argparse.Namespace) -> None:
    check_output(args.output, [args.table, args.model])
    table = predict(args.model, args.table, table_options(args))
    log.info(f"{table['tm_model'].count():,} of {len(table):,} rows have a Tm")
    write_table(table, args.output)
