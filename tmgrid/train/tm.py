"""Running a Tm training recipe: read, split, fit, score and write."""

import logging
import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid.core.errors import RecipeError, TmgridError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.models.tm import files
from tmgrid.models.tm.family import Family
from tmgrid.models.tm.fitting import fit_model, monthly_means
from tmgrid.models.tm.harmonic import Harmonic, HarmonicGrid
from tmgrid.models.tm.model import TmModel
from tmgrid.sources import gpt3
from tmgrid.storage.files import write_if_changed
from tmgrid.train import splits, tm_metrics, tm_product, tm_report
from tmgrid.train.tm_climatology import fit_harmonic
from tmgrid.train.tm_data import TrainingRows, training_rows
from tmgrid.train.tm_equations import what_was_left_out
from tmgrid.train.tm_recipe import TmTrainingRecipe

log = logging.getLogger(__name__)


def _baselines(recipe: TmTrainingRecipe) -> tuple[list[TmModel], str]:
    """Bevis and GPT3, unless the recipe lists them itself, and why GPT3 is absent if it is."""
    names, absence = ["bevis", "gpt3"], ""
    try:
        gpt3.read_grid(gpt3.grid_path())
    except TmgridError as error:
        if any(family.uses_gpt3 for family in recipe.models):
            raise
        names, absence = ["bevis"], f"GPT3 is left out of the comparison: {error}"
        log.warning("%s", absence)
    listed = {family.name for family in recipe.models}
    return [files.named_model(name) for name in names if name not in listed], absence


def _model(family: Family, recipe: TmTrainingRecipe, data: TrainingRows, training: pd.DataFrame) -> TmModel:
    if not family.dimensions:
        return files.named_model(family.name)
    if isinstance(family, Harmonic) and data.store_path:
        log.info("fitting %s at every node", family.title)
        fit = partial(fit_harmonic, label=family.label, test_years=recipe.split.test_years, seed=recipe.seed)
        model = tm_product.read_store(data.store_path, fit)
    else:
        log.info(f"fitting {family.title} to {len(training):,} rows")
        model = fit_model(family, training, recipe.seed)
    if isinstance(family, Harmonic) and (left_out := what_was_left_out(model)):
        log.warning("%s: %s", family.title, left_out)
        model.attrs["left_out"] = left_out
    return model


def _estimates(models: list[TmModel], rows: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({model.name: model.predict(rows) for model in models}, index=rows.index)


def _with_scores(model: TmModel, metrics: pd.DataFrame, training: pd.DataFrame, attrs: dict[str, str]) -> TmModel:
    """Its typical error is the worse of its scores on single test rows, or without any, that on its training rows."""
    scores = pd.concat([metrics, training]).drop_duplicates(["model", "test_set"]).query("model == @model.name")
    rmse = scores.set_index("test_set")["rmse"]
    tested = rmse.reindex([splits.TEST_YEARS, splits.TEST_STATIONS]).max()
    attrs = model.attrs | {key: text for key, text in attrs.items() if text}
    attrs |= {"scores": scores.round(4).to_csv(index=False, lineterminator="\n")}
    return replace(model, rmse=float(rmse[splits.TRAIN] if np.isnan(tested) else tested), attrs=attrs)


def train_tm(
    recipe: TmTrainingRecipe,
    *,
    models_in: Path | None = None,
    report_in: Path | None = None,
    scratch: Path | None = None,
    caller: BuildRecipe | None = None,
    deadline: float = math.inf,
) -> pd.DataFrame:
    """Write `metrics.csv`, `report.html` and, last, a file for each fitted model. Returns the metrics."""
    models_in, report_in = models_in or recipe.output.directory, report_in or recipe.output.directory
    model_paths = {family.title: models_in / f"{family.title}.nc" for family in recipe.fitted}
    data = training_rows(recipe, caller, deadline)
    outputs = [report_in / "metrics.csv", report_in / "report.html", *model_paths.values()]
    if clash := {path.resolve() for path in outputs} & {path.resolve() for path in data.files}:
        raise RecipeError(f"{recipe.path}: {min(clash)} is both an input and an output; choose another directory")
    rows = data.table.assign(set=splits.label_rows(data.table, recipe.split, recipe.seed, data.stations))
    splits.check_named("report", recipe.report.stations, list(rows["station"].unique()), data.stations)
    sets = {str(name): part for name, part in rows.groupby("set")}
    training = sets[splits.TRAIN]
    models, absence = _baselines(recipe)
    models += [replace(_model(family, recipe, data, training), name=family.title) for family in recipe.models]
    models.sort(key=lambda model: (bool(model.family.dimensions), model.name != "bevis"))

    tests = {name: sets[name] for name in (splits.TEST_YEARS, splits.TEST_STATIONS) if name in sets}
    notices = [data.notice] if data.notice else []
    if not tests:
        tests = {splits.TRAIN: training}
        notices.append("No row was held out, so the scores are of the training rows, and flatter the fitted models.")
        log.warning(notices[-1])
    estimates = _estimates(models, rows)
    everywhere = [model.name for model in models if isinstance(model.family, HarmonicGrid)]
    if everywhere and splits.TEST_STATIONS in tests:
        estimates.loc[rows["set"] == splits.TEST_STATIONS, everywhere] = np.nan
        notices.append(f"{', '.join(everywhere)} is fitted at every node, so it has no score at held-out stations.")
    scores = [tm_metrics.score(part, estimates.loc[part.index], name) for name, part in tests.items()]
    monthly = {}
    if any(family.is_monthly for family in recipe.models):
        means = {name: monthly_means(part) for name, part in tests.items()}
        monthly = {name: (part, _estimates(models, part)) for name, part in means.items() if len(part)}
        scores += [tm_metrics.score(*pair, f"{name}_monthly") for name, pair in monthly.items()]
    metrics = pd.concat(scores, ignore_index=True)
    training_scores = tm_metrics.score(training, estimates.loc[training.index], splits.TRAIN)

    results = tm_report.Results(recipe, data, rows, estimates, models, list(tests), monthly, metrics, training_scores)
    tm_report.write(results, report_in / "report.html", " ".join(notices), absence, scratch)
    write_if_changed(report_in / "metrics.csv", metrics.round(4).to_csv(index=False).encode(), scratch)
    attrs = {"history": f"tmgrid train {recipe.path.name}", "attribution": data.attribution, "comment": data.notice}
    for model in (model for model in models if model.name in model_paths):
        files.save_model(_with_scores(model, metrics, training_scores, attrs), model_paths[model.name], scratch)
    return metrics
