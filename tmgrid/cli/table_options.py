"""The options of every command that reads a table."""

import argparse

from tmgrid.core.recipe_file import from_arguments
from tmgrid.core.table_options import TableOptions


def _pair(text: str) -> tuple[str, str]:
    left, sign, right = text.rpartition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"{text!r} has no = in it")
    return left.strip(), right.strip()


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what a table does not say itself")
    group.add_argument("--encoding", help="such as gb18030 or utf-16 (default: utf-8)")
    group.add_argument("--timezone", metavar="ZONE", help="such as BJT, +08:00, Asia/Tokyo or GPS (default: UTC)")
    group.add_argument("--height-datum", choices=["geoid", "ellipsoid"], help="what heights are measured from")
    group.add_argument("--date-order", choices=["dmy", "mdy", "ymd"], help="for dates such as 01/02/2020")
    group.add_argument("--units", type=_pair, action="append", metavar="NAME=UNIT", help="such as ts=C; repeatable")
    group.add_argument("--rename", type=_pair, action="append", metavar="HEADER=NAME", help="repeatable")
    group.add_argument(
        "--columns",
        type=lambda text: text.split(","),
        metavar="NAMES",
        help="the header of a table without one, such as 'decimal_year,ztd (mm),-'",
    )
    group.add_argument("--sheet", help="the sheet of a workbook")


def table_options(args: argparse.Namespace, base: TableOptions | None = None) -> TableOptions:
    """The options given, on top of a recipe's."""
    given = base.model_dump() if base else {}
    given |= {name: value for name in TableOptions.model_fields if (value := getattr(args, name)) is not None}
    return from_arguments(
        TableOptions, given | {name: dict(given[name]) for name in ("units", "rename") if name in given}
    )
