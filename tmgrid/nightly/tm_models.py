"""A build recipe's `tm_models`: which can be used tonight, and those that train on first use."""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import filterfalse
from pathlib import Path

import numpy as np

from tmgrid.core.errors import DamagedProductError, InputError, RecipeError, TmgridError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.recipe_file import load_recipe
from tmgrid.core.variables import VARIABLES
from tmgrid.models.tm import files
from tmgrid.models.tm.family import Readings
from tmgrid.models.tm.model import TmModel
from tmgrid.nightly import tm_reports
from tmgrid.sources import gpt3
from tmgrid.storage.files import read_json, write_json

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GridModel:
    """Small enough to send to a worker, which loads the model itself."""

    name: str
    file: Path | None
    digest: str  # changes whenever the values would

    @property
    def variable(self) -> str:
        return f"tm_{self.name}"

    def evaluate(
        self, times: np.ndarray, lat: np.ndarray, lon: np.ndarray, height: np.ndarray, fields: Readings
    ) -> np.ndarray:
        return _loaded(self).predict_grid(times, lat, lon, height, fields)


@lru_cache(maxsize=32)
def _loaded(model: GridModel) -> TmModel:
    return files.read_model(model.file, model.variable) if model.file else files.named_model(model.name)


@dataclass(frozen=True)
class _Wanted:
    name: str
    file: Path | None = None
    training: Path | None = None  # the recipe that makes the file


def _kept(recipe: BuildRecipe) -> Path:
    return recipe.layout.directory / "models"


def _trained_by(training: Path, name: str | None) -> list[str]:
    from tmgrid.train.tm_recipe import TmTrainingRecipe

    fitted = {model.title: model for model in load_recipe(training, TmTrainingRecipe).fitted}
    if not fitted or (name and name not in fitted):
        raise RecipeError(f"{training}: fits no model {name or 'at all'}, which tm_models asks of it")
    names = [name] if name else list(fitted)
    for model in (fitted[name] for name in names):
        if model.is_per_station:
            raise RecipeError(f"{training}: {model.title} is fitted station by station, so it cannot fill a grid")
    return names


def _wanted(recipe: BuildRecipe) -> list[_Wanted]:
    wanted = []
    for choice in recipe.tm_models:
        if not choice.recipe:
            wanted.append(_Wanted(str(choice.title), choice.file))
        elif choice.name and (file := _kept(recipe) / f"{choice.name}.nc").exists():
            wanted.append(_Wanted(choice.name, file, choice.recipe))
        else:
            names = _trained_by(choice.recipe, choice.name)
            wanted += [_Wanted(name, _kept(recipe) / f"{name}.nc", choice.recipe) for name in names]
    names = [model.name for model in wanted]
    if taken := [name for name in names if f"tm_{name}" in VARIABLES]:
        raise RecipeError(f"{recipe.path}: tm_models: tm_{taken[0]} is a variable already; give the model another name")
    if repeated := {name for name in names if names.count(name) > 1}:
        raise RecipeError(f"{recipe.path}: tm_models: two models would both be tm_{min(repeated)}")
    known = dict.fromkeys([*VARIABLES, *(f"tm_{name}" for name in names)])
    if unknown := [name for name in recipe.output.variables or [] if name not in known]:
        raise RecipeError(f"{recipe.path}: output.variables: no model in tm_models gives {unknown[0]}")
    return wanted


def _is_pending(model: _Wanted) -> bool:
    return bool(model.training and model.file and not model.file.exists())


class _Checks:
    """Reads each file in full once, so that a bad one cannot fail in the middle of a day, and then only hashes it."""

    def __init__(self, recipe: BuildRecipe) -> None:
        self._path, self._scratch = _kept(recipe) / ".checked.json", recipe.layout.work
        self._earlier, self._passed = read_json(self._path), dict[str, bool]()

    def _check(self, path: Path, read: Callable[[Path], bool]) -> str:
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        self._passed[checksum] = self._earlier[checksum] if checksum in self._earlier else read(path)
        return checksum

    @cached_property
    def _climatology(self) -> str | Exception:
        """Asked for once, however many models need it."""
        try:
            return self._check(gpt3.grid_path(), lambda path: bool(gpt3.read_grid(path)))
        except (TmgridError, OSError) as error:
            return error

    def digest(self, model: _Wanted) -> str:
        if model.file:
            if not model.file.is_file():
                raise InputError(f"{model.file}: no such model file")
            identity = self._check(model.file, _needs_gpt3)
            uses_gpt3 = self._passed[identity]
        else:
            family = files.named_model(model.name).family
            identity = repr([family.name, *(values.tolist() for values in (family.built_in() or {}).values())])
            uses_gpt3 = family.uses_gpt3
        if uses_gpt3:
            if isinstance(self._climatology, Exception):
                raise InputError(str(self._climatology))
            identity += self._climatology
        return hashlib.sha256(identity.encode()).hexdigest()[:16]

    def remember(self) -> None:
        if self._passed.keys() - self._earlier.keys():
            write_json(self._path, self._earlier | self._passed, self._scratch)


def _needs_gpt3(path: Path) -> bool:
    model = files.read_model(path)
    if model.per_station:
        raise RecipeError(f"{path} was fitted station by station, so it cannot fill a grid")
    return model.family.uses_gpt3


def available(recipe: BuildRecipe) -> tuple[list[GridModel], list[str]]:
    """The models that can be used now, and why others cannot. One that awaits its first training is neither."""
    models, problems, checks = [], [], _Checks(recipe)
    for model in filterfalse(_is_pending, _wanted(recipe)):
        try:
            models.append(GridModel(model.name, model.file, checks.digest(model)))
        except RecipeError as error:
            raise RecipeError(f"{recipe.path}: tm_models: {error}") from error
        except (InputError, OSError) as error:
            problems.append(f"tm_{model.name} waits: {error}")
    checks.remember()
    return models, problems


def train_pending(recipe: BuildRecipe, deadline: float) -> list[str]:
    """Train the models that have no file yet. A file appears whole and last, so its presence means done."""
    pending: dict[Path, list[str]] = {}
    for model in filter(_is_pending, _wanted(recipe)):
        pending.setdefault(Path(str(model.training)), []).append(model.name)
    problems = []
    for path, names in pending.items():
        from tmgrid.train.tm import train_tm
        from tmgrid.train.tm_recipe import TmTrainingRecipe

        log.info("training %s for its first use, by %s", ", ".join(names), path.name)
        training = load_recipe(path, TmTrainingRecipe)
        try:
            train_tm(
                training.model_copy(update={"models": [model for model in training.fitted if model.title in names]}),
                models_in=_kept(recipe),
                report_in=_kept(recipe) / "-".join(names),
                scratch=recipe.layout.work,
                caller=recipe,
                deadline=deadline,
            )
        except DamagedProductError:
            raise
        except TmgridError as error:
            problems += [f"tm_{name} waits for its training: {error}" for name in names]
    return problems


def write_monthly_reports(recipe: BuildRecipe) -> list[str]:
    """Each `tm_<model>` against the integrated `tm`, for every month whose stored values have changed."""
    problems = []
    for grid in recipe.grids:
        try:
            tm_reports.update_reports(recipe, grid)
        except InputError as error:
            problems.append(f"no report on the Tm models: {error}")
    return problems
