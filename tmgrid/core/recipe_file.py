"""Reading a YAML recipe into a validated model."""

import glob
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, PrivateAttr, ValidationError, ValidationInfo

from tmgrid.core.errors import InputError, RecipeError


class Section(BaseModel):
    """A part of a recipe. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class RecipeFile(Section):
    """A whole recipe, which remembers where it came from and how it was written."""

    _path: Path = PrivateAttr(default=Path("recipe"))
    _written: dict[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def path(self) -> Path:
        return self._path

    @property
    def written(self) -> dict[str, Any]:
        return self._written


def _beside_recipe(path: Path, info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path.cwd()) / path.expanduser()


def _pattern_beside_recipe(pattern: Path, info: ValidationInfo) -> Path:
    return Path(glob.escape(str(_beside_recipe(Path(), info)))) / pattern.expanduser()


RecipePath = Annotated[Path, AfterValidator(_beside_recipe)]
RecipePattern = Annotated[Path, AfterValidator(_pattern_beside_recipe)]
AnyRecipe = TypeVar("AnyRecipe", bound=RecipeFile)


def matching_files(patterns: list[Path]) -> list[Path]:
    """The paths that match any of the patterns, sorted. No match at all is an error."""
    found = {Path(name) for pattern in patterns for name in glob.glob(str(pattern), recursive=True)}  # noqa: PTH207
    if not found:
        raise InputError(f"no file matches {', '.join(map(str, patterns))}")
    return sorted(found)


def load_recipe(path: str | Path, kind: type[AnyRecipe]) -> AnyRecipe:
    path = Path(path).absolute()
    try:
        written = yaml.safe_load(path.read_bytes())
        recipe = kind.model_validate(written, context={"folder": path.parent})
    except (OSError, yaml.YAMLError, ValidationError) as error:
        raise RecipeError(f"{path}: {error}") from error
    recipe._path, recipe._written = path, written
    return recipe


AnySection = TypeVar("AnySection", bound=Section)


def from_arguments(kind: type[AnySection], values: dict[str, Any]) -> AnySection:
    """A section from the arguments of a command or a function."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise RecipeError(str(error)) from error
