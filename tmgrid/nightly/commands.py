"""`build` and `verify`, from the lock to the report: each mends what is damaged, and then makes a `Run`."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tmgrid.core.errors import DamagedProductError, InputError, TmgridError, TryLaterError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.nightly import tm_models
from tmgrid.nightly.index import write_index
from tmgrid.nightly.mending import DAYS_IN_TURN, Mender
from tmgrid.nightly.products import check_clock, open_stores
from tmgrid.nightly.run import BuildReport, Run, RunOptions
from tmgrid.nightly.run_log import RunLog
from tmgrid.storage.commit import exclusive
from tmgrid.storage.store import Store

log = logging.getLogger(__name__)
_QUIETLY = RunOptions(None, False, lambda done, total: None)


@dataclass(frozen=True)
class VerifyReport:
    """`damage` is what was found and what was done about it. `lost` is what could not be had again."""

    directory: Path
    days_checked: int
    damage: list[str]
    lost: list[str]


def _execute(recipe: BuildRecipe, mender: Mender, options: RunOptions) -> BuildReport:
    check_clock(recipe, mender.stores)
    run = Run(recipe, mender.stores, mender.series.records, dry_run=False)
    run.announce()
    return run.execute(options)


def _mend_and_execute(recipe: BuildRecipe, options: RunOptions, run_log: RunLog) -> BuildReport:
    mender = Mender(recipe)
    checked = mender.check(run_log.checked, DAYS_IN_TURN)
    run_log.checked = checked[-1] if len(checked) else None
    try:
        report = _execute(recipe, mender, options)
    except DamagedProductError as error:  # which seldom comes alone
        log.warning("%s; checking the whole product", error.fault)
        mender.check()
        _mend_accuracy(recipe, mender)
        report = _execute(recipe, mender, options)
    return replace(report, problems=mender.losses() + report.problems)


def _write_index(recipe: BuildRecipe) -> None:
    if stores := [store for grid in recipe.grids if (store := Store.open(recipe.layout.store(grid)))]:
        write_index(recipe.layout, stores)


def run_build(recipe: BuildRecipe, options: RunOptions, *, dry_run: bool) -> BuildReport:
    if dry_run:
        return Run(recipe, open_stores(recipe), dry_run=True).rehearse()
    with exclusive(recipe.layout):
        run_log = RunLog(recipe.layout)
        try:
            report = _mend_and_execute(recipe, options, run_log)
        except Exception as error:
            with suppress(OSError, TmgridError):  # the first fault is the one to report
                run_log.end(getattr(error, "exit_status", 1), str(error).splitlines())
                _write_index(recipe)
            raise
        run_log.end(TryLaterError.exit_status if report.problems else 0, report.problems)
        _write_index(recipe)
        return report


def _mend_accuracy(recipe: BuildRecipe, mender: Mender) -> bool:
    """Whether the accuracy product has anything to make again."""
    if not recipe.accuracy:
        return False
    from tmgrid.accuracy.mending import discard_damaged

    damaged = discard_damaged(recipe)
    for path in damaged:
        mender.note(f"{path}: is damaged or gone; making it again")
    return bool(damaged)


def _publish_again(recipe: BuildRecipe, mender: Mender, days: np.ndarray, *, derive: bool) -> None:
    run = Run(recipe, mender.stores, mender.series.records, dry_run=False, only_days=days)
    for problem in run.republish(_QUIETLY, derive=derive) + tm_models.write_monthly_reports(recipe):
        log.warning("%s", problem)


def run_verify(recipe: BuildRecipe) -> VerifyReport:
    """Only the days that are damaged are asked of the weather, and nothing new is built."""
    built = [step for step, grid in zip(recipe.resolutions, recipe.grids) if recipe.layout.folder(grid).exists()]
    if not built:
        raise InputError(f"{recipe.path}: has no product in {recipe.layout.directory}; build it first")
    recipe = recipe.model_copy(update={"resolutions": built})
    with exclusive(recipe.layout):
        mender = Mender(recipe)
        checked = mender.check()
        if None in mender.stores:
            raise InputError(f"{recipe.path}: a store is gone, with nothing to restore it from; build it again")
        derive, wanted = _mend_accuracy(recipe, mender), mender.days_wanting_weather()
        try:
            _publish_again(recipe, mender, wanted, derive=derive)
        except TmgridError as error:
            if not len(wanted):
                raise
            log.warning("the weather could not be had: %s", error)
            mender.check(count=1)
            _publish_again(recipe, mender, wanted[:0], derive=derive)
        _write_index(recipe)
        return VerifyReport(recipe.layout.directory, len(checked), mender.mended, mender.losses())
