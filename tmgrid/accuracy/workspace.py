"""What the accuracy product remembers between runs. All of it is written whole, after the files that it speaks of."""

import datetime as dt
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from tmgrid.accuracy.terrain import Surroundings, training_reach
from tmgrid.core.accuracy_recipe import Ngl
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.source_recipe import RemoteWeather
from tmgrid.models.accuracy.model import AccuracyModel
from tmgrid.storage.files import atomic_path, read_json, write_json
from tmgrid.storage.records import digest


def remove_others(folder: Path, stems: Collection[str]) -> None:
    for path in folder.glob("*"):
        if path.stem not in stems:
            path.unlink()


class Workspace:
    def __init__(self, recipe: BuildRecipe) -> None:
        assert recipe.accuracy
        self.recipe, self.settings = recipe, recipe.accuracy
        self.scratch = recipe.layout.work
        self.folder = recipe.layout.directory / ".accuracy"
        self.calibration = recipe.layout.directory / "calibration"

    @property
    def needs_earlier_year(self) -> bool:
        """Whether the product runs up to the present on ERA5 from a provider, where NGL may lag a year behind."""
        recipe = self.recipe
        is_current = recipe.time is not None and not isinstance(recipe.time.end, dt.date)
        is_wanted = any(isinstance(source, Ngl) and source.earlier_year for source in self.settings.gnss)
        return is_wanted and is_current and isinstance(recipe.weather, RemoteWeather)

    def read(self, name: str) -> dict[str, Any]:
        return read_json(self.folder / f"{name}.json")

    def write(self, name: str, content: dict[str, Any]) -> None:
        write_json(self.folder / f"{name}.json", content, self.scratch)

    def write_arrays(self, path: Path, **arrays: Any) -> None:
        with atomic_path(path, self.scratch) as partial:
            np.savez_compressed(partial, **arrays)

    def model_path(self, label: str) -> Path:
        """Each model that made one of the product's months is kept."""
        return self.calibration / "models" / f"{label}.nc"

    def model(self, label: str) -> AccuracyModel:
        return AccuracyModel.load(self.model_path(label))

    def surroundings(self, window_km: Collection[float]) -> Surroundings:
        """Read once, since a user's tiles may be many and a download may change."""
        reach = training_reach(window_km)
        path = self.folder / f"terrain-{digest(reach, str(self.recipe.region), self.recipe.terrain.source)}.npz"
        if not path.exists():
            self.write_arrays(path, **vars(Surroundings.of(self.recipe.terrain, self.recipe.region, reach)))
        with np.load(path) as file:
            return Surroundings(file["lat"], file["lon"], file["height"], str(file["attribution"]))
