"""Fitting models of `ztd_rms` to monthly samples, and writing them with their scores and report."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid.accuracy.pairs import Samples
from tmgrid.accuracy.terrain import Surroundings, span, training_reach
from tmgrid.accuracy.training.metrics import score
from tmgrid.accuracy.training.report import write_accuracy_report
from tmgrid.accuracy.training.study import Study
from tmgrid.accuracy.training.tables import samples_of_tables
from tmgrid.core.accuracy_recipe import FEWEST_PLACES, AccuracyTrainingRecipe
from tmgrid.core.recipe_file import matching_files
from tmgrid.core.training_recipe import Split
from tmgrid.models.accuracy.model import AccuracyModel, Provenance
from tmgrid.models.accuracy.places import count_places, require_places
from tmgrid.output.tables import check_output, write_table
from tmgrid.storage.files import atomic_path
from tmgrid.train.splits import TRAIN, label_rows

log = logging.getLogger(__name__)


def train_accuracy(recipe: AccuracyTrainingRecipe) -> pd.DataFrame:
    """Run a training recipe on its tables of pairs, and return the metrics."""
    paths, directory = matching_files(recipe.data.paths), recipe.output.directory
    for name in ["samples.csv", "metrics.csv", "report.html", *(f"{model.title}.nc" for model in recipe.models)]:
        check_output(directory / name, paths, (".csv", ".html", ".nc"))
    samples = samples_of_tables(paths, recipe.data.table, recipe.pairs)
    region = span(samples.table["lat"].to_numpy(), samples.table["lon"].to_numpy())
    surroundings = Surroundings.of(recipe.terrain, region, training_reach(recipe.windows))
    credit = "\n".join(filter(None, [recipe.data.attribution, surroundings.attribution]))
    provenance = Provenance(recipe.constants, np.array(recipe.windows, float), credit, recipe.data.simulated)
    return run_study(Study(recipe.path.stem, recipe, samples, surroundings, provenance), directory)


def _possible_split(split: Split, samples: Samples) -> Split:
    """Without the test years that have data, but no month that counts. A year without data stays, to fail."""
    lost = samples.years - set(samples.table["time"].dt.year)
    for year in sorted(lost.intersection(split.test_years)):
        log.warning("split: %s has no month that counts, so it is not tested", year)
    return split.model_copy(update={"test_years": [year for year in split.test_years if year not in lost]})


def run_study(study: Study, directory: Path, scratch: Path | None = None) -> pd.DataFrame:
    """Write the model files, `metrics.csv`, `samples.csv` and `report.html`, and return the metrics."""
    plan = study.plan
    for reason, count in study.samples.dropped.items():
        log.info("dropped %d %s", count, reason)
    samples = study.surroundings.with_features(study.samples.table, plan.windows)
    split = _possible_split(plan.split, study.samples)
    samples["test_set"] = label_rows(samples, split, plan.seed, study.samples.stations)
    training = samples[samples["test_set"] == TRAIN]
    require_places(training, FEWEST_PLACES)
    models = []
    for settings in plan.models:
        log.info("fitting %s to %d samples at %d places", settings.title, len(training), count_places(training))
        models.append(AccuracyModel.fit(training, settings, study.provenance, plan.seed))
    estimates = {model.name: model.predict(samples) for model in models}
    metrics = score(samples, estimates)

    for model in models:
        model.save(directory / f"{model.name}.nc", scratch)
    table = samples.assign(**{f"estimate_{name}": each["ztd_rms"] for name, each in estimates.items()})
    for name, rows in (("samples.csv", table), ("metrics.csv", metrics)):
        with atomic_path(directory / name, scratch) as partial:
            write_table(rows.assign(data="simulated") if study.provenance.simulated else rows, partial)
    write_accuracy_report(directory / "report.html", study, samples, models, estimates, metrics, scratch)
    return metrics
