"""The command line: arguments, logging and exit statuses.

A command is a line in `COMMANDS` and a module of that name with `add_arguments(parser)` and `run(args)`. Only the
chosen command's module is loaded, so `tmgrid --help` waits for no library.
"""

import argparse
import logging
import sys
import time
from collections.abc import Sequence
from importlib import import_module

from tmgrid import __version__
from tmgrid.core.errors import TmgridError

COMMANDS = {
    "build": "Bring a recipe's products up to date.",
    "status": "Say what is final, preliminary and missing, and how much disk it takes.",
    "verify": "Check every stored day, and mend what can be mended.",
    "points": "Tm, delays and water vapour at stations' own positions and heights.",
    "pwv": "Turn GNSS zenith delays into precipitable water.",
    "raster": "Delays, Tm and water vapour at each pixel of a DEM, for InSAR and GIS.",
    "soundings": "Integrate radiosonde files, a row per sounding.",
    "map": "Draw a variable at a step or for a month, with your own boundaries and stations.",
    "train": "Fit and evaluate the models of a training recipe.",
    "predict": "Add a model's Tm to a table of surface readings.",
    "init": "Copy the bundled recipes into a folder, ready to run.",
}


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tmgrid",
        description="Weighted mean temperature, zenith delay and water vapour for GNSS meteorology.",
        epilog="Exit status: 0 done, 1 failed, 2 bad arguments or recipe, 75 try again later.",
    )
    parser.add_argument("--version", action="version", version=f"tmgrid {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = import_module(f"tmgrid.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _log_handler() -> logging.Handler:
    """With no terminal the lines go to a file or a mail, and are read later, so they carry the time."""
    handler = logging.StreamHandler(sys.stderr)
    if not sys.stderr.isatty():
        formatter = logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
        formatter.converter = time.gmtime
        handler.setFormatter(formatter)
    return handler


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    chosen = next((word for word in arguments if word in COMMANDS), None)
    args = _parser(chosen).parse_args(arguments)
    log = logging.getLogger("tmgrid")
    handler = _log_handler()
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
