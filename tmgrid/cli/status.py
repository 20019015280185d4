"""`tmgrid status`."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from tmgrid.api.products import status
from tmgrid.core.sizes import age_text, size_text
from tmgrid.nightly.run_log import describe_run

_MOST_SPANS = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="or its product's folder")
    parser.add_argument("--json", action="store_true", help="for scripts and monitoring")
    parser.add_argument("--output", metavar="DIR", help="as given to build")


def _spans_text(runs: list[list[str]]) -> str:
    shown = [first if first == last else f"{first} to {last}" for first, last in runs[-_MOST_SPANS:]]
    return "... " * (len(runs) > _MOST_SPANS) + ", ".join(shown)


def _print_grid(label: str, grid: dict[str, Any]) -> None:
    if not grid["first"]:
        print(f"{label}: nothing built yet")
        return
    print(f"{label}: {grid['first']} to {grid['last']} UTC, every {grid['step_minutes'] / 60:g} h")
    for name, runs in grid["spans"].items():
        count = f"{grid[name]:>7} {'step ' if grid[name] == 1 else 'steps'}"
        print(f"  {name:<12}{count}  {_spans_text(runs)}".rstrip())
    if grid["lost"]:
        print(f"  lost to damage: {_spans_text(grid['lost'])}")
    if grid["latest"]:
        print(f"  latest step: {grid['latest']}, {age_text(grid['latest_age_hours'])}")
    if grid["last_analysed"] not in (None, grid["latest"]):
        print(f"  last that is no forecast: {grid['last_analysed']}, {age_text(grid['last_analysed_age_hours'])}")


def run(args: Namespace) -> None:
    report = status(args.recipe, output=args.output)
    if args.json:
        print(json.dumps(report, indent=2))
        return
    print(f"{report['name']} in {report['directory']}")
    for label, grid in report["grids"].items():
        _print_grid(label, grid)
    if last_run := report["last_run"]:
        print(f"last run: {describe_run(last_run)}", *last_run["problems"], sep="\n  ")
    used, growth, free = map(size_text, report["disk"].values())
    print(f"disk: {used} used, growing by about {growth} a year; {free} free")
