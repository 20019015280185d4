"""The accuracy product's two places in a build: before the weather is read, and after Tm is published."""

from collections.abc import Sequence

import pandas as pd

from tmgrid.accuracy.calibration import calibrate, is_unfinished
from tmgrid.accuracy.kept import Kept
from tmgrid.accuracy.months import update_months
from tmgrid.accuracy.network import Network
from tmgrid.core.errors import TryLaterError
from tmgrid.core.recipe import BuildRecipe


def gnss_stations(recipe: BuildRecipe) -> tuple[pd.DataFrame, list[str]]:
    """The stations whose series the build should keep, and what could not be had."""
    network = Network(Kept(recipe))
    problems = network.find_stations()
    return network.stations(), problems


def update_accuracy(recipe: BuildRecipe, *, refit: bool, deadline: float, lacking: Sequence[str] = ()) -> list[str]:
    """Fit a model if the samples have changed, and make the months that are due. Returns what could not be had.

    `lacking` names what the run has failed to get so far.
    """
    kept, problems = Kept(recipe), list[str]()
    try:
        if path := kept.settings.model or calibrate(kept, problems, refit=refit, deadline=deadline):
            unfinished = not kept.settings.model and is_unfinished(kept, [*lacking, *problems])
            update_months(kept, path, refit=refit, deadline=deadline, unfinished=unfinished)
    except TryLaterError as error:
        problems.append(f"accuracy: {error}")
    return problems
