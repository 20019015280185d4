"""Print the benchmark table: python -m benchmarks [AREA ...] [--slow] [--only TEXT]"""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Case, measure

AREAS = (
    "nightly",
    "forecast",
    "build",
    "peers",
    "terrain",
    "maps",
    "soundings",
    "tm_models",
    "accuracy",
    "stations",
    "raster",
)


def _row(case: Case) -> str:
    if case.prepare:
        case.prepare()
    os.sync()  # or writing out its inputs would count against ours, which runs first
    memory, ours, peer, growth = measure(case)
    goals = []
    if case.faster and peer:
        goals.append(f"{case.faster:.3g}x {'met' if peer / ours >= case.faster else 'MISSED'}")
    if case.within:
        goals.append(f"{case.within:g} s {'met' if ours <= case.within else 'MISSED'}")
    if case.megabytes:
        goals.append(f"{case.megabytes:g} MB {'met' if memory <= 1e6 * case.megabytes else 'MISSED'}")
    against = [case.peer_name, f"{peer:.3g}", f"{peer / ours:.2f}"] if peer else ["", "", ""]
    cells = [case.name, f"{ours:.3g}", f"{memory / 1e6:.0f}", f"{growth:.1f}" if growth else ""]
    cells += [*against, ", ".join(goals), case.note]
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=", ".join(AREAS))
    parser.add_argument("--slow", action="store_true", help="also the cases that take minutes")
    parser.add_argument("--only", default="", help="only cases whose name holds this text")
    args = parser.parse_args()
    if "TMGRID_TEST_DATA" not in os.environ:
        parser.error("set TMGRID_TEST_DATA to the folder of real files")
    print("| Work | s | MB | Growth at 10x | Against | s | Times faster | Goal | Note |\n" + "|---" * 9 + "|")
    for area in args.areas or AREAS:
        with tempfile.TemporaryDirectory() as work:
            os.environ["TMGRID_CACHE_DIR"] = str(Path(work) / "cache")
            for case in import_module(f"benchmarks.{area}").cases(
                Path(work), Path(os.environ["TMGRID_TEST_DATA"]).resolve()
            ):
                if args.only in case.name and (args.slow or not case.slow):
                    print(_row(case), flush=True)


if __name__ == "__main__":
    main()
