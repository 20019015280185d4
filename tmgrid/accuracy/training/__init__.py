"""Fitting and judging models of `ztd_rms`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tmgrid.core.accuracy_recipe import AccuracyTrainingRecipe

if TYPE_CHECKING:
    import pandas as pd


def train_accuracy(recipe: AccuracyTrainingRecipe) -> pd.DataFrame:
    """Write the recipe's model files, `metrics.csv`, `samples.csv` and `report.html`, and return the metrics."""
    import numpy as np

    from tmgrid.accuracy.training.experiment import Study, output_names, run_experiment
    from tmgrid.accuracy.training.tables import samples_of_tables
    from tmgrid.accuracy.training.terrain import Surroundings, span, training_reach
    from tmgrid.core.recipe_file import matching_files
    from tmgrid.models.accuracy.model import Provenance
    from tmgrid.output.tables import check_output

    paths, directory = matching_files(recipe.data.paths), recipe.output.directory
    for name in output_names(recipe):
        check_output(directory / name, paths, (".csv", ".html", ".nc"))
    samples, dropped = samples_of_tables(paths, recipe.data.table, recipe.pairs)
    region = span(samples["lat"].to_numpy(), samples["lon"].to_numpy())
    surroundings = Surroundings.of(recipe.terrain, region, training_reach(recipe.windows))
    credit = "\n".join(filter(None, [recipe.data.attribution, surroundings.attribution]))
    provenance = Provenance(recipe.constants, np.array(recipe.windows, float), credit, recipe.data.simulated)
    return run_experiment(Study(recipe.path.stem, recipe, samples, dropped, surroundings, provenance), directory)
