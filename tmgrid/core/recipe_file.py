"""Reading a YAML recipe into a validated model."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.recipe_errors import complaints, nearest, unknown_key
from tmgrid.core.recipe_yaml import Document, Place, read_yaml, spell

# Each kind of recipe has one of these keys.
_KINDS = {"resolutions": "a build recipe", "data": "a training recipe"}


class Section(BaseModel):
    """A part of a recipe. Unknown keys are errors."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        """A misspelt key is one fault, with its nearest name, and not also a missing key."""
        valid = [field.alias or name for name, field in cls.model_fields.items()]
        for key in values if isinstance(values, dict) else ():
            if key not in valid:
                context = {"key": str(key), "cause": unknown_key(str(key), valid)}
                raise PydanticCustomError("unknown_key", "{cause}", context)
        return values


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


def _typed_path(value: Any) -> Any:
    """A recipe written on Windows works anywhere, and a folder may be called 2020."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return value
    if re.search(r"[\x00-\x1f\x85\xa0\u2028\u2029\ud800-\udfff]", text := str(value)):
        raise ValueError(f"{text!r} holds a control character; write paths with / or in single quotes")
    if not text.strip():
        raise ValueError("has no value")
    return os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111 (Path's raises on an unknown user)


def _beside_recipe(path: Path, info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path.cwd()) / path


def _pattern_beside_recipe(pattern: Path, info: ValidationInfo) -> Path:
    return Path(glob.escape(str(_beside_recipe(Path(), info)))) / pattern


RecipePath = Annotated[Path, BeforeValidator(_typed_path), AfterValidator(_beside_recipe)]
RecipePattern = Annotated[Path, BeforeValidator(_typed_path), AfterValidator(_pattern_beside_recipe)]
AnySection = TypeVar("AnySection", bound=Section)
AnyRecipe = TypeVar("AnyRecipe", bound=RecipeFile)


def matching_files(patterns: list[Path]) -> list[Path]:
    """The paths that match any of the patterns, sorted. No match at all is an error."""
    found = {Path(name) for pattern in patterns for name in glob.glob(str(pattern), recursive=True)}  # noqa: PTH207
    if not found:
        raise InputError(f"no file matches {', '.join(map(str, patterns))}")
    return sorted(found, key=lambda path: path.parts)


def _refusal(document: Document, found: dict[Place, str]) -> RecipeError:
    lines = [f"{document.where(place)}: {spell(place) or 'the recipe'}: {cause}" for place, cause in found.items()]
    return RecipeError("\n".join(lines))


def _check_kind(document: Document, kind: type[RecipeFile]) -> None:
    found, wanted = (_KINDS.keys() & keys for keys in (document.data, kind.model_fields))
    if found and wanted and not found & wanted:
        raise RecipeError(f"{document.path}: is {_KINDS[found.pop()]}, but {_KINDS[wanted.pop()]} is needed here")


def load_recipe(path: str | Path, kind: type[AnyRecipe]) -> AnyRecipe:
    document = read_yaml(Path(path).absolute())
    _check_kind(document, kind)
    try:
        recipe = kind.model_validate(document.data, context={"folder": document.path.parent})
    except ValidationError as error:
        raise _refusal(document, complaints(error, document.data)) from None
    recipe._path, recipe._written = document.path, document.data
    return recipe


def read_choice(path: str | Path, key: str, choices: Iterable[str], default: str) -> str:
    """The one key that says which kind of recipe a file holds."""
    document = read_yaml(Path(path).absolute())
    value, choices = document.data.get(key, default), list(choices)
    if value not in choices:
        raise _refusal(document, {(key,): f"{value!r:.60} is not known; {nearest(str(value), choices)}"})
    return str(value)


def from_arguments(kind: type[AnySection], values: dict[str, Any]) -> AnySection:
    """A section from the arguments of a command or a function."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        causes = [f"{spell(place)}: {cause}" if place else cause for place, cause in complaints(error, values).items()]
        raise RecipeError("; ".join(causes)) from None
