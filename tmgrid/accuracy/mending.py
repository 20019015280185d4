"""Removing the accuracy product's damaged files, all of which its next update makes again."""

import shutil
import zipfile
from pathlib import Path

from tmgrid.accuracy.workspace import Workspace
from tmgrid.core.errors import DamagedProductError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.output.freshness import ExportFolder
from tmgrid.storage.committed import damage_named
from tmgrid.storage.zarr_files import is_whole


def _is_sound_archive(path: Path) -> bool:
    try:
        with damage_named(str(path)), zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except DamagedProductError:
        return False


def discard_damaged(recipe: BuildRecipe) -> list[Path]:
    """Returns what was removed, or was gone already."""
    workspace = Workspace(recipe)
    damaged = [path for path in workspace.folder.rglob("*.npz") if not _is_sound_archive(path)]
    for path in damaged:
        path.unlink()
    for grid in recipe.grids:
        folder = ExportFolder(recipe.layout.folder(grid), workspace.scratch)
        store, made = recipe.layout.accuracy_store(grid), workspace.read(f"exports-{grid.label}")
        if (made or store.exists()) and not is_whole(store):
            shutil.rmtree(store, ignore_errors=True)
            damaged.append(store)
        folder.discard_damaged(made, read=made)
        damaged += [folder.path / name for name in made if not (folder.path / name).exists()]
    return damaged
