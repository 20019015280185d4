"""The `data` and `split` sections of a training recipe, and a build recipe's `tm_models`."""

import datetime as dt
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tmgrid.core.grid import Region
from tmgrid.core.recipe_file import RecipePath, RecipePattern, Section
from tmgrid.core.table_options import DEFAULT_OPTIONS, TableOptions

Year = Annotated[int, Field(ge=1900, lt=2200)]
Station = Annotated[str, Field(coerce_numbers_to_str=True, min_length=1)]


class Split(Section):
    """What is held out. A test station is held out in every year."""

    test_years: list[Year] = []
    test_stations: list[Station] = []
    station_share: float = Field(default=0, ge=0, lt=1, description="of the other stations, drawn as test stations")


class TrainingFiles(Section):
    """Tables with `tm`, or sounding files."""

    source: Literal["files"]
    paths: list[RecipePattern] = Field(min_length=1)
    table: TableOptions = DEFAULT_OPTIONS
    station_list: RecipePath | None = Field(default=None, description="IGRA's, for soundings that lack a height")
    attribution: str = ""


class IgraSoundings(Section):
    source: Literal["igra"]
    years: list[Year] = Field(min_length=1)
    stations: list[Station] = Field(default=[], description="IGRA ids or WMO numbers")
    region: Region | None = None
    url: str | None = None

    @model_validator(mode="after")
    def _somewhere(self) -> Self:
        if not (self.stations or self.region):
            raise ValueError("igra needs stations or a region")
        return self


class WyomingSoundings(Section):
    source: Literal["wyoming"]
    stations: list[Station] = Field(min_length=1, description="WMO numbers")
    start: dt.date
    end: dt.date
    hours: list[Annotated[int, Field(ge=0, le=23)]] = Field(default=[0, 12], min_length=1)
    url: str | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.end < self.start:
            raise ValueError(f"end: {self.end} is before the start ({self.start})")
        return self


class BuiltProduct(Section):
    """Land nodes of what a build recipe has built. Each node counts as a station."""

    source: Literal["product"]
    recipe: RecipePath
    resolution: float | None = Field(default=None, description="the recipe's coarsest if left out")
    places: int = Field(default=500, ge=1, le=1_000_000)
    max_rows: int = Field(default=200_000, ge=1, le=5_000_000)


TrainingData = Annotated[TrainingFiles | IgraSoundings | WyomingSoundings | BuiltProduct, Field(discriminator="source")]


class ModelSettings(Section):
    name: str
    label: str = Field(default="", pattern=r"^([A-Za-z]\w{0,31})?$", description="names the file and the scores")

    @property
    def title(self) -> str:
        return self.label or self.name


def spelt_out(model: Any) -> Any:
    """`rbf` and `{rbf: {search: paper}}` are short for `{name: rbf}` and `{name: rbf, search: paper}`."""
    if isinstance(model, str):
        return {"name": model.lower()}
    if isinstance(model, dict) and len(model) == 1 and "name" not in model:
        [(name, settings)] = model.items()
        if isinstance(settings, dict | None):
            return {"name": name, **(settings or {})}
    return model


def distinct_titles(models: list[ModelSettings]) -> list[ModelSettings]:
    titles = [model.title.lower() for model in models]
    if repeated := {title for title in titles if titles.count(title) > 1}:
        raise ValueError(f"{min(repeated)} is listed twice; give one of them a label")
    return models


class TmReport(Section):
    stations: list[Station] = Field(default=[], max_length=30, description="whose series are drawn; else up to three")


class TrainingOutput(Section):
    directory: RecipePath


class TmModelChoice(Section):
    """A built-in model, a model file, or a training recipe that runs on first use."""

    name: str | None = Field(default=None, pattern=r"^\w{1,64}$", description="the variable is tm_<name>")
    file: RecipePath | None = None
    recipe: RecipePath | None = Field(default=None, description="without a name, every model that it fits")

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if (self.file and self.recipe) or not (self.name or self.file or self.recipe):
            raise ValueError("give a built-in model's name, a file or a recipe")
        return self

    @property
    def title(self) -> str | None:
        return self.name or (re.sub(r"\W", "_", self.file.stem) if self.file else None)


def _spelt_out(choice: Any) -> Any:
    if not isinstance(choice, str):
        return choice
    if Path(choice).suffix.lower() in (".yaml", ".yml"):
        return {"recipe": choice}
    return {"name": choice.lower()} if choice.isidentifier() else {"file": choice}


def _distinct(choices: list[TmModelChoice]) -> list[TmModelChoice]:
    titles = [choice.title for choice in choices if choice.title]
    if repeated := {title for title in titles if titles.count(title) > 1}:
        raise ValueError(f"two models would both be tm_{min(repeated)}; rename one, as in {{file: a.nc, name: other}}")
    return choices


TmModels = Annotated[
    list[Annotated[TmModelChoice, BeforeValidator(_spelt_out, json_schema_input_type=str | TmModelChoice)]],
    Field(max_length=32),
    AfterValidator(_distinct),
]
