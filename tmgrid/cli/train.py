"""`tmgrid train`."""

import argparse
from pathlib import Path

from tmgrid.api.tm_models import train_models


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", type=Path, metavar="RECIPE")


def run(args: argparse.Namespace) -> None:
    scores = train_models(args.recipe)[["model", "test_set", "n", "bias", "rmse"]]
    print(scores.to_string(index=False, na_rep="", float_format="{:z.2f}".format))
