"""`accuracy.zarr`: which months are due, and making them.

The store's attribute `accuracy_months` records each month's model, weather and status. The store is replaced as a
whole, so its values and that record always agree, and every other file is an export of it.
"""

import json
import logging
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from tmgrid.accuracy.exports import export_months, export_recent
from tmgrid.accuracy.grids import GridEstimator
from tmgrid.accuracy.pairs import days_of
from tmgrid.accuracy.workspace import Workspace, remove_others
from tmgrid.core.errors import DamagedProductError, InputError, TryLaterError
from tmgrid.core.origin import Status
from tmgrid.core.time_axis import steps_between
from tmgrid.core.variables import ACCURACY
from tmgrid.models.accuracy.model import AccuracyModel
from tmgrid.storage.files import read_json, write_if_changed
from tmgrid.storage.metadata import check_format
from tmgrid.storage.records import Records, digest
from tmgrid.storage.store import Store
from tmgrid.storage.zarr_files import open_dataset, write_zarr

log = logging.getLogger(__name__)
Months = dict[str, dict[str, Any]]


def _adopt(workspace: Workspace, path: Path) -> AccuracyModel:
    """Load a model, and copy it among those of the product's months."""
    model = AccuracyModel.load(path)
    constants = model.provenance.refractivity_constants
    if constants != workspace.recipe.constants:
        raise InputError(
            f"{path}: was fitted with the refractivity constants {constants}, but the recipe uses "
            f"{workspace.recipe.constants}; fit a model to delays made with those, or build with the model's"
        )
    write_if_changed(workspace.model_path(model.label), path.read_bytes(), workspace.scratch)
    return model


def complete_months(store: Store) -> dict[np.datetime64, int]:
    """The months that have every step and no forecast, and the lowest status in each."""
    times, lowest = store.times, {}
    for month in np.arange(times[0].astype("M8[M]"), times[-1].astype("M8[M]") + 1):
        steps = steps_between(month.astype("M8[m]"), (month + 1).astype("M8[m]") - 1, store.axis.step, times[0])
        lowest[month] = int(store.status_at(steps).min())
    return {month: status for month, status in lowest.items() if status > 0}


def _span(months: Collection[str]) -> str:
    return min(months) if len(months) == 1 else f"{len(months)} months from {min(months)} to {max(months)}"


def _made(path: Path) -> Months:
    if not path.exists():
        return {}
    if "accuracy_months" not in (attrs := read_json(path / ".zattrs")):
        raise DamagedProductError(f"{path}: the store is damaged")
    check_format(path, attrs)
    return json.loads(attrs["accuracy_months"])


def _write(estimator: GridEstimator, path: Path, months: Months, new: dict[str, dict[str, np.ndarray]]) -> None:
    axis = np.arange(np.datetime64(min(months)), np.datetime64(max(months)) + 1)
    earlier = open_dataset(path) if path.exists() else None
    grids = {name: np.full((len(axis), *estimator.store.height.shape), np.nan, np.float32) for name in ACCURACY}
    for name, values in grids.items():
        if earlier is not None and name in earlier:  # the first release had no ztd_bias
            values[np.isin(axis, earlier["time"].values.astype("M8[M]"))] = earlier[name].values
        for month, estimates in new.items():
            values[axis == np.datetime64(month)] = estimates[name]
    status = [months.get(str(month), {}).get("status", Status.MISSING) for month in axis]
    dataset = estimator.labelled(axis, grids, status, sorted({record["model"] for record in months.values()}))
    dataset.attrs["accuracy_months"] = json.dumps(months, sort_keys=True)
    write_zarr(dataset, path, estimator.workspace.scratch)


def update_months(workspace: Workspace, model_file: Path, *, refit: bool, deadline: float, unfinished: bool) -> None:
    """A final month stays as it is, except with `refit`. None turns final while the calibration is `unfinished`."""
    model, layout = _adopt(workspace, model_file), workspace.recipe.layout
    best = Status.FINAL if model.seen_every_season and not unfinished else Status.PRELIMINARY
    label, left = model.label, 0
    for grid in workspace.recipe.grids:
        store, path = Store.open(layout.store(grid)), layout.accuracy_store(grid)
        assert store
        months, records = _made(path), Records(layout.folder(grid))
        wanted = {
            str(month): {"model": label, "weather": digest(records.revisions(month)), "status": min(status, best)}
            for month, status in complete_months(store).items()
        }
        settled = {month for month, record in months.items() if record["status"] == Status.FINAL and not refit}
        due = [month for month, record in wanted.items() if month not in settled and months.get(month) != record]
        estimator = GridEstimator(workspace, grid, store, model)
        new = {
            month: estimator.estimate(days_of(np.datetime64(month)))
            for month in sorted(due, reverse=True)
            if time.monotonic() < deadline
        }
        if new:
            months |= {month: wanted[month] for month in new}
            _write(estimator, path, months, new)
            log.info("accuracy: made %s at %g degrees with %s", _span(new), grid.step, label)
        elif not wanted:
            log.info("accuracy: no month has every step yet at %g degrees", grid.step)
        left += len(due) - len(new)
        export_months(estimator, path, months)
        if time.monotonic() < deadline:
            export_recent(estimator)
    used = {record["model"] for path in layout.directory.glob("*/accuracy.zarr") for record in _made(path).values()}
    remove_others(workspace.model_path(label).parent, used | {label})
    if left:
        raise TryLaterError(f"{left} monthly grids are left for the next run")
