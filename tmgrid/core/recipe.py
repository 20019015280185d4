"""A build recipe."""

import datetime as dt
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from tmgrid.core.accuracy_recipe import Accuracy
from tmgrid.core.grid import Grid, Region, Step, check_size
from tmgrid.core.layout import Layout
from tmgrid.core.period import Duration, Period
from tmgrid.core.recipe_errors import nearest
from tmgrid.core.recipe_file import RecipeFile, RecipePath, Section, from_arguments, load_recipe
from tmgrid.core.source_recipe import Cache, DemoWeather, Forecast, SimulatedWeather, Terrain, Weather
from tmgrid.core.table_options import TableOptions
from tmgrid.core.training_recipe import TmModels
from tmgrid.core.variables import ORIGIN, QUANTITIES, ConstantsName


class Output(Section):
    directory: RecipePath
    formats: list[Literal["zarr", "netcdf", "png", "geotiff"]] = ["zarr", "netcdf", "png"]
    variables: list[str] | None = Field(
        default=None, min_length=1, description="what the exports hold; the store holds everything"
    )
    keep: Duration | None = Field(default=None, description="how long exports are kept; the store keeps everything")

    @field_validator("variables")
    @classmethod
    def _known(cls, names: list[str] | None) -> list[str] | None:
        for name in names or []:
            if name not in (*QUANTITIES, *ORIGIN, "height") and not name.startswith("tm_"):
                raise ValueError(f"{name!r} is not a variable; {nearest(name, QUANTITIES)}")
        return names


class BuildRecipe(RecipeFile):
    name: str = Field(pattern=r"^\w[\w.-]{0,63}$", coerce_numbers_to_str=True)
    region: Region
    resolutions: list[Step] = Field(min_length=1, max_length=8)
    time: Period | None = None
    weather: Weather | None = None
    forecast: Forecast | None = None
    terrain: Terrain
    constants: ConstantsName = "bevis1994"
    stations: RecipePath | None = None
    table: TableOptions = Field(default_factory=TableOptions, description="how to read the table of stations")
    tm_models: TmModels = []
    accuracy: Accuracy | None = None
    output: Output
    cache: Cache = Field(default_factory=Cache)
    deadline: Duration | None = Field(default=None, description="no new work starts this long after a run began")

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        if not (self.weather or self.forecast):
            raise ValueError("weather: is missing; only a recipe with a forecast may leave it out")
        if self.forecast and self.kind_of_weather != "real":
            raise ValueError(f"forecast: real forecasts cannot join {self.kind_of_weather} weather")
        if len({grid.label for grid in self.grids}) < len(self.grids):
            raise ValueError("resolutions: a step is listed twice")
        for grid in self.grids:
            try:
                check_size(grid)
            except ValueError as error:
                raise ValueError(f"resolutions: {error}") from None
        return self

    @property
    def kind_of_weather(self) -> Literal["real", "demo", "simulated"]:
        return self.weather.source if isinstance(self.weather, DemoWeather | SimulatedWeather) else "real"

    @property
    def grids(self) -> list[Grid]:
        return [Grid(self.region, step) for step in self.resolutions]

    @property
    def layout(self) -> Layout:
        return Layout(self.output.directory.resolve(), self.name)


def load_build_recipe(
    recipe: str | Path | BuildRecipe,
    *,
    start: str | dt.date | None = None,
    end: str | dt.date | None = None,
    output: str | Path | None = None,
) -> BuildRecipe:
    """A recipe, with the parts that a command may override."""
    if not isinstance(recipe, BuildRecipe):
        recipe = load_recipe(recipe, BuildRecipe)
    if given := {key: value for key, value in {"start": start, "end": end}.items() if value is not None}:
        written = recipe.time.model_dump(exclude_none=True) if recipe.time else {}
        recipe = recipe.model_copy(update={"time": from_arguments(Period, written | given)})
    if output is not None:
        directory = Path(output).absolute()
        recipe = recipe.model_copy(update={"output": recipe.output.model_copy(update={"directory": directory})})
    return recipe
