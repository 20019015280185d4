"""The accuracy product.

GNSS delays (`network`) and the weather model's, which `earlier_year` adds to, become monthly samples (`pairs`). A
model is fitted to them (`calibration`, `training`). It estimates grids (`grids`) for each month (`months`) and for the
last 30 days (`recent`), which are written as files (`exports`).
"""

from collections.abc import Sequence

import pandas as pd

from tmgrid.accuracy.calibration import calibrate, is_unfinished, sample_earlier_year
from tmgrid.accuracy.earlier_year import Downloads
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


def update_accuracy(
    recipe: BuildRecipe,
    *,
    refit: bool,
    deadline: float,
    lacking: Sequence[str] = (),
    downloads: Downloads | None = None,
) -> list[str]:
    """Fit a model if the samples have changed, and make the months that are due. Returns what could not be had.

    `lacking` names what the run has failed to get so far, and `downloads` serves the sample of an earlier year.
    """
    workspace, problems = Workspace(recipe), list[str]()
    try:
        if downloads:
            problems += sample_earlier_year(workspace, downloads, deadline)
        path = workspace.settings.model or calibrate(workspace, problems, refit=refit, deadline=deadline)
        if path:
            unfinished = not workspace.settings.model and is_unfinished(workspace, [*lacking, *problems])
            update_months(workspace, path, refit=refit, deadline=deadline, unfinished=unfinished)
    except TryLaterError as error:
        problems.append(f"accuracy: {error}")
    return problems
