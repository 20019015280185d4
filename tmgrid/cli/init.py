"""`tmgrid init`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tmgrid.api.products import init
from tmgrid.core.sizes import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path)


def run(args: Namespace) -> None:
    print(f"{counted(len(init(args.folder)), 'file')} copied to {args.folder}; any already there were kept.")
    print(f"Try: tmgrid build {args.folder / 'demo.yaml'}")
