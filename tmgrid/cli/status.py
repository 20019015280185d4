"""`tmgrid status`."""

import json
from argparse import ArgumentParser, Namespace

from tmgrid.api.products import status
from tmgrid.core.sizes import size_text

_MOST_SPANS = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE")
    parser.add_argument("--json", action="store_true", help="for scripts and monitoring")
    parser.add_argument("--output", metavar="DIR", help="as given to build")


def run(args: Namespace) -> None:
    report = status(args.recipe, output=args.output)
    if args.json:
        print(json.dumps(report, indent=2))
        return
    print(f"{report['name']} in {report['directory']}")
    for label, grid in report["grids"].items():
        if not grid["first"]:
            print(f"{label}: nothing built yet")
            continue
        print(f"{label}: {grid['first']} to {grid['last']} UTC, every {grid['step_minutes'] / 60:g} h")
        for name, runs in grid["spans"].items():
            shown = [first if first == last else f"{first} to {last}" for first, last in runs[-_MOST_SPANS:]]
            count = f"{grid[name]:>7} {'step ' if grid[name] == 1 else 'steps'}"
            print(f"  {name:<12}{count}  {'... ' * (len(runs) > _MOST_SPANS)}{', '.join(shown)}".rstrip())
    used, growth, free = map(size_text, report["disk"].values())
    print(f"disk: {used} used, growing by about {growth} a year; {free} free")
