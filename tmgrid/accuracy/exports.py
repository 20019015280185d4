"""A month's NetCDF file, map and GeoTIFF, made again when its record in `accuracy.zarr` changes."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tmgrid.accuracy.workspace import Workspace
from tmgrid.core.grid import Grid
from tmgrid.core.layout import stamp
from tmgrid.output.freshness import Batch, Export, ExportFolder, is_expired
from tmgrid.storage.metadata import with_cf
from tmgrid.storage.netcdf import write_netcdf
from tmgrid.storage.records import digest
from tmgrid.storage.zarr_files import open_dataset


def _write_netcdf(workspace: Workspace, month: xr.Dataset, path: Path) -> None:
    start = month["time"].values.astype("M8[M]")
    month = month.assign(time_bounds=(("time", "bounds"), np.column_stack([start, start + 1]).astype("M8[ns]")))
    month["time"].attrs["bounds"] = "time_bounds"
    for flags in (month["status"], month["unfamiliar"]):  # the store's JSON attributes have lost their types
        flags.attrs["flag_values"] = np.array(flags.attrs["flag_values"], flags.dtype)
    write_netcdf(with_cf(month), path, workspace.scratch)


def _write_map(workspace: Workspace, month: xr.Dataset, path: Path) -> None:
    from tmgrid.output.accuracy_map import save_accuracy_map

    label = month.attrs["accuracy_model"]
    stations = workspace.model(label).stations if workspace.model_path(label).exists() else np.empty((0, 2))
    save_accuracy_map(month.isel(time=0), stations, path, workspace.scratch)


def _write_geotiff(workspace: Workspace, month: xr.Dataset, path: Path) -> None:
    from tmgrid.output.geotiff import write_geotiff

    attrs = month.attrs | {"status": str(month["status"].item())}
    write_geotiff(month["ztd_rms"].assign_attrs(step=month.attrs["resolution"]), path, attrs, workspace.scratch)


_EXPORTS = {
    "netcdf": ("accuracy", "nc", _write_netcdf),
    "png": ("maps", "png", _write_map),
    "geotiff": ("geotiff", "tif", _write_geotiff),
}


def _read_month(store: Path, grid: Grid, month: np.datetime64, label: str) -> xr.Dataset:
    dataset = open_dataset(store).sel(time=[month.astype("M8[ns]")]).load()
    del dataset.attrs["accuracy_months"]
    return dataset.assign_attrs(accuracy_model=label, resolution=grid.step)


def update_exports(
    workspace: Workspace, grid: Grid, store: Path, months: dict[str, dict[str, Any]], newest: np.datetime64
) -> None:
    """Also removes those past `keep`, and stale ones in a format that the recipe has dropped."""
    layout, output, name = workspace.recipe.layout, workspace.recipe.output, f"exports-{grid.label}"
    folder, made = ExportFolder(layout.folder(grid), workspace.scratch), workspace.read(name)
    for key, record in sorted(months.items(), reverse=True):
        month = np.datetime64(key)
        file_name = partial(layout.file_name, grid, "accuracy", stamp(month))
        exports = [
            Export(f"{place}/{file_name(suffix)}", partial(write, workspace), kind in output.formats)
            for kind, (place, suffix, write) in _EXPORTS.items()
        ]
        signature = digest(record["model"], record["weather"], int(record["status"]))
        read = partial(_read_month, store, grid, month, record["model"])
        folder.refresh(Batch(exports, signature, read, is_expired(output, month + 1, newest)), made)
        workspace.write(name, made)
