"""The command line: arguments, logging and exit statuses.

A command is a module with a one-line docstring, `add_arguments(parser)` and `run(args)`. It imports the API
inside `run`, so that `--help` stays quick.
"""

import argparse
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from tmgrid import __version__
from tmgrid.core.errors import TmgridError

COMMANDS: tuple[str, ...] = (
    "build",
    "status",
    "points",
    "pwv",
    "soundings",
    "train",
    "predict",
    "init",
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tmgrid",
        description="Weighted mean temperature, zenith delay and water vapour for GNSS meteorology.",
        epilog="Exit status: 0 done, 1 failed, 2 bad arguments or recipe, 75 try again later.",
    )
    parser.add_argument("--version", action="version", version=f"tmgrid {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"tmgrid.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(arguments)
    log = logging.getLogger("tmgrid")
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        return args.run(args) or 0
    except TmgridError as error:
        log.error("tmgrid: %s", error)
        return error.exit_status
    except OSError as error:
        log.error("tmgrid: %s", error)
        return 1
    except KeyboardInterrupt:
        log.error("tmgrid: interrupted")
        return 130
    finally:
        log.removeHandler(handler)
