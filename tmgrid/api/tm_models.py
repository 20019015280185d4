"""Training models, and applying a Tm model to a table."""

import logging
from pathlib import Path

import pandas as pd

from tmgrid.core.errors import InputError
from tmgrid.core.recipe_file import load_recipe, read_choice
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions
from tmgrid.models.tm.files import load_model
from tmgrid.models.tm.model import TmModel
from tmgrid.sources.tables import read_table

log = logging.getLogger(__name__)


def train_models(recipe: str | Path) -> pd.DataFrame:
    """Run a training recipe, which writes model files, `metrics.csv` and `report.html`. Returns the metrics."""
    # Training is loaded late, so that `predict` starts without Matplotlib.
    if read_choice(recipe, "target", ["tm", "ztd_rms"], "tm") == "ztd_rms":
        from tmgrid.accuracy.training import train_accuracy
        from tmgrid.core.accuracy_recipe import AccuracyTrainingRecipe

        accuracy = load_recipe(recipe, AccuracyTrainingRecipe)
        metrics, output = train_accuracy(accuracy), accuracy.output
    else:
        from tmgrid.train.tm import train_tm
        from tmgrid.train.tm_recipe import TmTrainingRecipe

        tm = load_recipe(recipe, TmTrainingRecipe)
        metrics, output = train_tm(tm), tm.output
    log.info("the models and report.html are in %s", output.directory)
    return metrics


def predict(
    model: str | Path | TmModel, table: str | Path | pd.DataFrame, options: TableOptions = DEFAULT_OPTIONS
) -> pd.DataFrame:
    """Add a model's Tm to a table of surface readings.

    Parameters
    ----------
    model
        `bevis`, `gpt3`, `anomaly`, a model file, or a loaded model.
    table
        A file or a DataFrame with the model's inputs, which is read as `options` say.

    Returns
    -------
    pandas.DataFrame
        The table in our names and units, plus `tm_model` and its standard error `tm_model_sigma`, in K. They are NaN
        where an input is missing, or the row lies far from the model's training rows; the log says how often.

    Examples
    --------
    >>> predict("bevis", pd.DataFrame({"ts": [280.0]}))["tm_model"].tolist()
    [271.8]
    """
    loaded = model if isinstance(model, TmModel) else load_model(model)
    rows = read_table(table, loaded.inputs, options)
    taken = rows.columns.intersection(["tm_model", "tm_model_sigma"])
    if len(taken):
        label = "the table" if isinstance(table, pd.DataFrame) else table
        raise InputError(f"{label}: has a column {taken[0]} already; rename it, as with --rename {taken[0]}=earlier")
    tm, sigma = loaded.predict_with_sigma(rows)
    return rows.assign(tm_model=tm.round(3), tm_model_sigma=sigma.round(3))
