"""The NetCDF file, map and GeoTIFF of each month in `accuracy.zarr`, and of the last 30 days."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tmgrid.accuracy.grids import GridEstimator
from tmgrid.accuracy.recent import recent_days, recent_estimate
from tmgrid.accuracy.workspace import Workspace
from tmgrid.core.layout import stamp
from tmgrid.core.period import DAY
from tmgrid.output.freshness import Batch, Export, ExportFolder, is_expired
from tmgrid.storage.metadata import with_cf
from tmgrid.storage.netcdf import write_netcdf
from tmgrid.storage.records import digest
from tmgrid.storage.zarr_files import open_dataset


def _write_netcdf(workspace: Workspace, month: xr.Dataset, path: Path) -> None:
    for flags in (month["status"], month["unfamiliar"]):  # the store's JSON attributes have lost their types
        flags.attrs["flag_values"] = np.array(flags.attrs["flag_values"], flags.dtype)
    write_netcdf(month, path, workspace.scratch)


def _write_map(workspace: Workspace, month: xr.Dataset, path: Path) -> None:
    from tmgrid.output.accuracy_map import save_accuracy_map

    label = month.attrs["accuracy_model"]
    stations = workspace.model(label).stations if workspace.model_path(label).exists() else np.empty((0, 2))
    save_accuracy_map(month.isel(time=0), stations, path, workspace.scratch)


def _write_geotiff(workspace: Workspace, month: xr.Dataset, path: Path) -> None:
    from tmgrid.output.geotiff import write_geotiff

    attrs = month.attrs | {"status": str(month["status"].item())}
    write_geotiff(month["ztd_rms"].assign_attrs(step=month.attrs["resolution"]), path, attrs, workspace.scratch)


def _exports(estimator: GridEstimator, when: str) -> list[Export]:
    workspace, is_latest = estimator.workspace, when == "latest"
    name = partial(workspace.recipe.layout.file_name, estimator.grid, "accuracy", when)
    files = {
        "netcdf": (f"{'latest' if is_latest else 'accuracy'}/{name('nc')}", _write_netcdf),
        "geotiff": (f"{'latest' if is_latest else 'geotiff'}/{name('tif')}", _write_geotiff),
        "png": (f"maps/{name('png')}", _write_map),
    }
    formats = workspace.recipe.output.formats
    return [Export(file, partial(write, workspace), kind in formats) for kind, (file, write) in files.items()]


def _as_export(estimator: GridEstimator, step: xr.Dataset, end: np.datetime64) -> xr.Dataset:
    bounds = np.array([[step["time"].values[0], end]], "M8[ns]")
    step = with_cf(step.assign(time_bounds=(("time", "bounds"), bounds)))
    step["time"].attrs["bounds"] = "time_bounds"
    return step.assign_attrs(resolution=estimator.grid.step)


def _read_month(estimator: GridEstimator, store: Path, month: np.datetime64, label: str) -> xr.Dataset:
    step = open_dataset(store).sel(time=[month.astype("M8[ns]")]).load()
    del step.attrs["accuracy_months"]
    return _as_export(estimator, step.assign_attrs(accuracy_model=label), month + 1)


def _refresh(estimator: GridEstimator, batches: Iterable[Batch]) -> None:
    workspace, name = estimator.workspace, f"exports-{estimator.grid.label}"
    folder, made = ExportFolder(workspace.recipe.layout.folder(estimator.grid), workspace.scratch), workspace.read(name)
    for batch in batches:
        folder.refresh(batch, made)
        workspace.write(name, made)


def export_months(estimator: GridEstimator, store: Path, months: dict[str, dict[str, Any]]) -> None:
    """Also removes those past `keep`, and stale ones in a format that the recipe has dropped."""
    batches = []
    for key, record in sorted(months.items(), reverse=True):
        month = np.datetime64(key)
        signature = digest(record["model"], record["weather"], int(record["status"]))
        read = partial(_read_month, estimator, store, month, record["model"])
        expired = is_expired(estimator.workspace.recipe.output, month + 1, estimator.store.latest())
        batches.append(Batch(_exports(estimator, stamp(month)), signature, read, expired))
    _refresh(estimator, batches)


def export_recent(estimator: GridEstimator) -> None:
    """While the last 30 days have too few steps, there is no such file, rather than an old one."""
    days = recent_days(estimator.store, estimator.workspace.settings.pairs.completeness)
    revisions = [estimator.store.records.day(day).get("revision") for day in days]
    signature = digest(estimator.model.label, days.tolist(), revisions)

    def read() -> xr.Dataset:
        return _as_export(estimator, recent_estimate(estimator, days), days[-1] + DAY)

    _refresh(estimator, [Batch(_exports(estimator, "latest"), signature, read, expired=not len(days))])
