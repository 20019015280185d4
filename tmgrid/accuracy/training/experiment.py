"""Fitting an experiment's models to monthly samples, and writing them with their scores and report."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tmgrid.accuracy.training.metrics import score
from tmgrid.accuracy.training.terrain import Surroundings
from tmgrid.core.accuracy_recipe import FEWEST_PLACES, Experiment
from tmgrid.core.errors import InputError
from tmgrid.models.accuracy.model import AccuracyModel, Provenance
from tmgrid.models.accuracy.places import PLACE_KM, count_places
from tmgrid.output.tables import write_table
from tmgrid.storage.files import atomic_path
from tmgrid.train.splits import TRAIN, label_rows

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    name: str
    plan: Experiment
    samples: pd.DataFrame  # without the terrain features
    dropped: Counter[str]
    surroundings: Surroundings
    provenance: Provenance


def output_names(plan: Experiment) -> list[str]:
    return ["samples.csv", "metrics.csv", "report.html", *(f"{settings.title}.nc" for settings in plan.models)]


def require_places(samples: pd.DataFrame, needed: int, notes: Iterable[str] = ()) -> None:
    if (count := count_places(samples)) < needed:
        raise InputError(
            f"an accuracy model needs {needed} distinct places to train on, and there are {count} "
            f"(stations with a month that counts, over {PLACE_KM:g} km apart)" + "".join(f"; {n}" for n in notes)
        )


def run_experiment(study: Study, directory: Path, scratch: Path | None = None) -> pd.DataFrame:
    """Writes `output_names`, and returns the metrics."""
    from tmgrid.accuracy.training.report import write_accuracy_report

    plan = study.plan
    for reason, count in study.dropped.items():
        log.info("dropped %d %s", count, reason)
    samples = study.surroundings.with_features(study.samples, plan.windows)
    samples["test_set"] = label_rows(samples, plan.split, plan.seed)
    training = samples[samples["test_set"] == TRAIN]
    require_places(training, FEWEST_PLACES)
    models = []
    for settings in plan.models:
        log.info(
            "fitting %s to %d samples at %d stations", settings.title, len(training), training["station"].nunique()
        )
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
