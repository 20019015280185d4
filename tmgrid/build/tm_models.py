"""A build recipe's `tm_models`: which can be used tonight, and those that train on first use."""

import hashlib
import logging
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from tmgrid.core.errors import InputError, RecipeError, TmgridError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.recipe_file import load_recipe
from tmgrid.models.tm import files
from tmgrid.models.tm.family import Readings, Regression
from tmgrid.models.tm.model import TmModel
from tmgrid.sources import gpt3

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
        if isinstance(model, Regression) and model.per_station:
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
    if repeated := {name for name in names if names.count(name) > 1}:
        raise RecipeError(f"{recipe.path}: tm_models: two models would both be tm_{min(repeated)}")
    return wanted


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_pending(model: _Wanted) -> bool:
    return bool(model.training and model.file and not model.file.exists())


def available(recipe: BuildRecipe) -> tuple[list[GridModel], list[str]]:
    """The models that can be used now, and why others cannot. One that awaits its first training is neither."""
    models, problems = [], []
    climatology: str | Exception = ""  # asked for once, however many models need it
    for model in _wanted(recipe):
        if _is_pending(model):
            continue
        try:
            if model.file:
                family, identity = files.family_in_file(model.file), _checksum(model.file)
            else:
                family = files.named_model(model.name).family
                identity = repr({key: value.tolist() for key, value in (family.built_in() or {}).items()})
            if isinstance(family, Regression) and family.per_station:
                raise RecipeError(f"{model.file} was fitted station by station, so it cannot fill a grid")
        except RecipeError as error:
            raise RecipeError(f"{recipe.path}: tm_models: {error}") from error
        except (InputError, OSError) as error:
            problems.append(f"tm_{model.name} waits: {error}")
            continue
        if family.uses_gpt3:
            climatology = climatology or _gpt3_checksum()
            if isinstance(climatology, Exception):
                problems.append(f"tm_{model.name} waits: {climatology}")
                continue
            identity += climatology
        models.append(GridModel(model.name, model.file, hashlib.sha256(identity.encode()).hexdigest()[:16]))
    return models, problems


def _gpt3_checksum() -> str | Exception:
    try:
        return _checksum(gpt3.grid_path())
    except (TmgridError, OSError) as error:
        return error


def train_pending(recipe: BuildRecipe) -> list[str]:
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
            )
        except TmgridError as error:
            problems += [f"tm_{name} waits for its training: {error}" for name in names]
    return problems


def write_monthly_reports(recipe: BuildRecipe) -> list[str]:
    return []
