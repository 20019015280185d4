"""Making a store's frame again, when its time, status, heights or metadata are damaged, or all of it has been deleted.

The manifest and the days' records say what it held. For a day without a record, its NetCDF file does.
"""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from tmgrid.core.errors import InputError
from tmgrid.core.grid import Grid
from tmgrid.core.period import DAY, MINUTE
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.time_axis import TimeAxis
from tmgrid.core.variables import COLUMN, ORIGIN
from tmgrid.sources.terrain import node_heights
from tmgrid.storage.identity import box_text, readable_files, refusal
from tmgrid.storage.metadata import FORMAT_VERSION
from tmgrid.storage.records import UNKNOWN, Records
from tmgrid.storage.store import Store, array_checksum, ordered, read_whole_array

_EXPORTS = "[lmt]*/**/[!.]*.nc"  # in latest, means and tm


def _check_region(recipe: BuildRecipe, grid: Grid, manifest: dict[str, Any]) -> None:
    folder = recipe.layout.folder(grid)
    boxes = (box_text(frame["lat"].values, frame["lon"].values) for _, frame in readable_files(folder, _EXPORTS))
    was = box_text(*manifest["box"]) if manifest else next(boxes, None)
    if was not in (None, box_text(grid.lat, grid.lon)):
        raise refusal(recipe, folder, f"the region is {box_text(grid.lat, grid.lon)} but was {was}")


def _height(recipe: BuildRecipe, grid: Grid, expected: int | None) -> np.ndarray:
    """From the store, else from an export, else from the terrain."""
    folder = recipe.layout.folder(grid)
    stored = read_whole_array(recipe.layout.store(grid), "height")
    if stored is not None and array_checksum(stored) == expected:
        return stored
    for _, frame in readable_files(folder, _EXPORTS):
        if expected in (None, array_checksum(frame["height"].values)):
            return frame["height"].values
    height = node_heights(recipe.terrain, grid)[0]
    if array_checksum(height) != expected:
        raise refusal(recipe, folder, "the terrain has changed")
    return height


def _exported_days(folder: Path, records: Records) -> dict[np.datetime64, Any]:
    """The frame of each daily file whose day has no record."""
    days: dict[np.datetime64, Any] = {}
    for path in folder.glob("tm/*/*_tm_*_" + "[0-9]" * 8 + ".nc"):
        date = path.stem[-8:]
        day = np.datetime64(f"{date[:4]}-{date[4:6]}-{date[6:]}", "m")
        if "origin" not in records.day(day):
            for _, frame in readable_files(path.parent, path.name):
                days[day] = frame
    return days


def _axis(manifest: dict[str, Any], times: np.ndarray) -> TimeAxis:
    """The manifest's, unless it has no place for some of these times."""
    step = manifest["step"] * MINUTE if manifest else DAY
    first = np.append(times, np.datetime64(manifest["first"])).min() if manifest else times.min()
    return TimeAxis(first, np.gcd.reduce([step // MINUTE, *(times - first) // MINUTE]) * MINUTE)


def _exported_origin(frame: Any) -> dict[str, Any]:
    steps = frame.sizes["time"]
    origin = {name: frame[name].values if name in frame else [each.missing] * steps for name, each in ORIGIN.items()}
    return origin | {"time": frame["time"].values}


def _unaccounted_steps(store: Store, manifest: dict[str, Any]) -> np.ndarray:
    """Where the manifest knew of more data than were found, the steps of the months that have lost their record."""
    if not manifest or manifest["checksums"]["time"] == store.frame_checksums()["time"]:
        return store.times[:0]
    times = TimeAxis(np.datetime64(manifest["first"]), manifest["step"] * MINUTE, manifest["length"]).times
    recorded = store.records.days().astype("M8[M]")
    return times[~np.isin(times.astype("M8[M]"), recorded) & (store.status_at(times) == 0)]


def recovered_store(recipe: BuildRecipe, grid: Grid) -> Store | None:
    """The store as it should be, with no day checked and nothing written. None if there is no trace of one."""
    path = recipe.layout.store(grid)
    records = Records(path.parent)
    manifest = records.manifest()
    if not manifest and any(path.glob("*")):
        raise InputError(
            f"{path}: the store is damaged, and has no records to mend it by. Restore it from a backup, or move it "
            "away, and it will be made again from its daily files and the weather"
        )
    _check_region(recipe, grid, manifest)
    exported = _exported_days(path.parent, records)
    if not (manifest or exported):
        return None
    origins: list[dict[str, Any]] = [
        records.day(day)["origin"] for day in records.days() if "origin" in records.day(day)
    ]
    origins += map(_exported_origin, exported.values())
    steps = [np.array(origin["time"]).astype("M8[m]") for origin in origins]
    axis = _axis(manifest, np.concatenate([np.empty(0, "M8[m]"), *steps]))
    attrs = manifest.get("attrs") or exported[max(exported)].attrs | {"tmgrid_format": FORMAT_VERSION}
    names = [name for frame in exported.values() for name in frame.encoding["gridded"]]
    variables = ordered([*manifest.get("variables", []), *names])
    height = _height(recipe, grid, manifest.get("checksums", {}).get("height"))
    store = Store(path, axis, grid.lat, grid.lon, height, records, variables=variables, attrs=attrs)
    for times, origin in zip(steps, origins):
        store = store.with_steps(times, {name: origin.get(name, each.missing) for name, each in ORIGIN.items()})
    lost = np.union1d(np.array(manifest.get("lost", []), "M8[m]"), _unaccounted_steps(store, manifest))
    store = dataclasses.replace(store, lost=lost).reaching(np.concatenate([lost, [axis.first]]).max())
    unknown = [UNKNOWN] * len(store.tiles(store.whole))
    for day, frame in exported.items():
        checksums = dict.fromkeys(ordered([*frame.encoding["gridded"], *COLUMN]), unknown)
        records.set_day(day, store.day_record(day, checksums))
    return dataclasses.replace(store, variables=ordered([*variables, *COLUMN]))
