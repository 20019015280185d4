"""What a product holds, and the disk that it takes. It takes no lock, so it can be asked during a build."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from tmgrid.core import period as clock
from tmgrid.core.origin import WORST_FIRST, Status
from tmgrid.core.period import DAY
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.time_axis import spans
from tmgrid.nightly.disk_space import disk_usage
from tmgrid.nightly.run_log import last_run
from tmgrid.storage.forecast_errors import forecast_scores
from tmgrid.storage.store import Store

_HOUR = np.timedelta64(60, "m")


def freshness(store: Store) -> dict[str, Any]:
    """The latest step and the last that is no forecast, with their ages, and the last forecast step."""
    analysed, forecast = store.times[store.status > 0], store.times[store.status == Status.FORECAST]
    summary: dict[str, Any] = {"last_forecast": str(forecast[-1]) if len(forecast) else None}
    latest = store.times[(store.times == store.latest()) & (store.status != 0)]
    for name, times in {"latest": latest, "last_analysed": analysed}.items():
        summary[name] = str(times[-1]) if len(times) else None
        summary[f"{name}_age_hours"] = round(float((clock.now() - times[-1]) / _HOUR), 1) if len(times) else None
    return summary


def _coverage(store: Store | None) -> dict[str, Any]:
    status = store.status if store else np.empty(0, np.int8)
    summary: dict[str, Any] = {state.name.lower(): int((status == state).sum()) for state in reversed(WORST_FIRST)}
    if not store:
        return summary | {"first": None, "last": None, "step_minutes": None, "spans": {}, "lost": [], "variables": []}
    runs = {state.name.lower(): spans(store.times[status == state], store.axis.step) for state in reversed(WORST_FIRST)}
    return summary | {
        "first": str(store.times[0]),
        "last": str(store.times[-1]),
        "step_minutes": int(store.axis.step.astype(int)),
        "spans": {name: [[str(first), str(last)] for first, last in each] for name, each in runs.items()},
        "lost": [[str(first), str(last)] for first, last in spans(store.lost_steps(), store.axis.step)],
        "variables": list(store.variables),
        **freshness(store),
        "forecast_scores": forecast_scores(store).reset_index(names="lead").to_dict("records"),
    }


def _yearly_growth(recipe: BuildRecipe, store: Store, folder: Path) -> float:
    """From what is stored. With `keep`, exports do not grow."""
    parts = [store.path / name for name in store.variables]
    if not recipe.output.keep:
        parts += [folder / name for name in ("tm", "means", "geotiff")]
    return (
        sum(map(disk_usage, parts))
        / max(int(np.count_nonzero(store.status)), 1)
        * 365.25
        * float(DAY / store.axis.step)
    )


def product_status(recipe: BuildRecipe) -> dict[str, Any]:
    layout = recipe.layout
    stores = {grid: Store.open(layout.store(grid)) for grid in recipe.grids}
    growth = sum(_yearly_growth(recipe, store, layout.folder(grid)) for grid, store in stores.items() if store)
    existing = next(folder for folder in (layout.directory, *layout.directory.parents) if folder.exists())
    return {
        "name": recipe.name,
        "directory": str(layout.directory),
        "last_run": last_run(layout),
        "grids": {grid.label: _coverage(store) for grid, store in stores.items()},
        "disk": {
            "used_bytes": disk_usage(layout.directory),
            "growth_bytes_per_year": round(growth),
            "free_bytes": shutil.disk_usage(existing).free,
        },
    }
