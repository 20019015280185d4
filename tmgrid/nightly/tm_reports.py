"""Keeping the monthly reports on a product's Tm models up to date."""

from functools import partial
from pathlib import Path

import numpy as np

from tmgrid.core.grid import Grid
from tmgrid.core.layout import stamp
from tmgrid.core.origin import Status
from tmgrid.core.parallel import run_all
from tmgrid.core.period import DAY
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.variables import QUANTITIES
from tmgrid.output.freshness import ExportFolder, entry
from tmgrid.storage.files import read_json, write_json
from tmgrid.storage.records import digest
from tmgrid.storage.store import Store

_MOST_NODES = 5000


def _write(recipe: BuildRecipe, grid: Grid, store: Store, revisions: dict[np.datetime64, str], page: Path) -> None:
    """`revisions` are those of the month's days. Their sums are kept, so that a night reads only what changed."""
    from tmgrid.sources.terrain.bundled import is_land
    from tmgrid.train import tm_months

    land = is_land(*np.meshgrid(store.lat, store.lon, indexing="ij"))
    nodes = np.random.default_rng(0).permutation(np.argwhere(land if land.any() else ~land))[:_MOST_NODES]
    classes = tm_months.Classes(store.lon[nodes[:, 1]], store.height[tuple(nodes.T)])
    rows, columns = nodes[classes.order].T
    names, days = _models(store), list(revisions)

    def day_sums(day: np.datetime64) -> list[list]:
        held = store.status[store.day_slice(day)] > 0
        times, tm = store.times[store.day_slice(day)][held], store.read_nodes("tm", day, rows, columns)[held]
        errors = {name: store.read_nodes(name, day, rows, columns)[held] - tm for name in names}
        return [[name, *row] for name in names for row in classes.sums(errors[name], times)]

    kept = page.with_name(f".{page.stem}.json")
    sums, keys = read_json(kept), {day: f"{day} {revisions[day]} {' '.join(names)}" for day in days}
    new = [day for day in days if keys[day] not in sums]
    sums |= zip((keys[day] for day in new), run_all([partial(day_sums, day) for day in new]))
    write_json(kept, {key: sums[key] for key in keys.values()}, recipe.layout.work)

    month, status = days[0].astype("M8[M]"), np.concatenate([store.status[store.day_slice(day)] for day in days])
    preliminary = np.count_nonzero(status == Status.PRELIMINARY)
    extent = (
        f"Nodes {'on land' if land.any() else 'at sea'}: {len(nodes):,}. Steps from {str(days[0])[:10]} to "
        f"{str(days[-1])[:10]}: {np.count_nonzero(status > 0):,}, of which preliminary: {preliminary:,}."
    )
    tm_months.write(
        tm_months.summarise([row for key in keys.values() for row in sums[key]]),
        page,
        title=f"Tm models: {recipe.name}, {grid.step:g}°, {month}",
        about=[extent, *store.attrs.get("attribution", "").splitlines()],
        notice=store.attrs.get("simulated", ""),
        drawn=bool(days[-1] + DAY >= month + 1),  # drawing costs more than a night's models do
        scratch=recipe.layout.work,
    )


def _models(store: Store) -> list[str]:
    return [name for name in store.variables if name not in QUANTITIES]


def update_reports(recipe: BuildRecipe, grid: Grid) -> None:
    store = Store.open(recipe.layout.store(grid))
    if store is None or not (names := _models(store)):
        return
    folder = ExportFolder(recipe.layout.folder(grid), recipe.layout.work)
    days = store.analysed_days()
    months = days.astype("M8[M]")
    for month in np.unique(months):
        page = f"reports/{recipe.layout.file_name(grid, 'models', stamp(month), 'html')}"
        revisions = {day: store.records.day(day).get("revision", "") for day in days[months == month]}
        signature, made = digest(names, list(revisions.values())), store.records.exports(month)
        files = [page, page.replace(".html", ".csv"), page.replace("/", "/.").replace(".html", ".json")]
        if not all(folder.is_current(name, signature, made) for name in files):
            _write(recipe, grid, store, revisions, folder.path / page)
            made |= {name: entry(signature, folder.path / name) for name in files}
            store.records.save(month, recipe.layout.work)
