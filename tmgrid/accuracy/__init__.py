"""The accuracy product: GNSS delays (`network`) and the weather's become monthly samples (`pairs`), a model is fitted
to them (`calibration`, `training`), and it estimates each month's grid (`months`, `grids`, `exports`).
"""

from collections.abc import Sequence

import pandas as pd

from tmgrid.accuracy.calibration import calibrate, is_unfinished
from tmgrid.accuracy.months import update_months
from tmgrid.accuracy.network import Network
from tmgrid.accuracy.workspace import Workspace
from tmgrid.core.errors import TryLaterError
from tmgrid.core.recipe import BuildRecipe


def gnss_stations(recipe: BuildRecipe) -> tuple[pd.DataFrame, list[str]]:
    """The stations whose series the build should keep, and what could not be had."""
    network = Network(Workspace(recipe))
    problems = network.find_stations()
    return network.stations(), problems


def update_accuracy(recipe: BuildRecipe, *, refit: bool, deadline: float, lacking: Sequence[str] = ()) -> list[str]:
    """Fit a model if the samples have changed, and make the months that are due. Returns what could not be had.

    `lacking` names what the run has failed to get so far.
    """
    workspace, problems = Workspace(recipe), list[str]()
    try:
        if path := workspace.settings.model or calibrate(workspace, problems, refit=refit, deadline=deadline):
            unfinished = not workspace.settings.model and is_unfinished(workspace, [*lacking, *problems])
            update_months(workspace, path, refit=refit, deadline=deadline, unfinished=unfinished)
    except TryLaterError as error:
        problems.append(f"accuracy: {error}")
    return problems
