"""A training recipe for Tm. Its models' settings are the families themselves."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tmgrid.core.recipe_file import RecipeFile
from tmgrid.core.training_recipe import Split, TmReport, TrainingData, TrainingOutput, distinct_titles, spelt_out
from tmgrid.models.tm.families import FAMILIES
from tmgrid.models.tm.family import Family

if TYPE_CHECKING:
    Model = Family
else:
    _AnyFamily = Annotated[reduce(or_, FAMILIES.values()), Field(discriminator="name")]
    Model = Annotated[_AnyFamily, BeforeValidator(spelt_out, json_schema_input_type=_AnyFamily | str | dict)]


class TmTrainingRecipe(RecipeFile):
    target: Literal["tm"] = "tm"
    data: TrainingData
    split: Split = Field(default_factory=Split)
    models: Annotated[list[Model], Field(min_length=1, max_length=32), AfterValidator(distinct_titles)]
    seed: int = Field(default=0, ge=0, lt=2**31)
    report: TmReport = Field(default_factory=TmReport)
    output: TrainingOutput

    @model_validator(mode="after")
    def _own_labels(self) -> Self:
        for model in self.models:
            if model.title in FAMILIES.keys() - {model.name}:
                raise ValueError(f"models: the label {model.title} is another model's name")
        return self

    @property
    def fitted(self) -> list[Family]:
        return [model for model in self.models if model.dimensions]
