"""A build recipe."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tmgrid.core.grid import MAX_NODES, Grid, Region
from tmgrid.core.layout import Layout
from tmgrid.core.period import Duration, Period
from tmgrid.core.recipe_file import RecipeFile, RecipePath, Section
from tmgrid.core.source_recipe import Cache, RemoteWeather, Terrain, Weather
from tmgrid.core.training_recipe import TmModels

ConstantsName = Literal["bevis1994", "rueger2002", "zhang"]


class Output(Section):
    directory: RecipePath
    formats: list[Literal["zarr", "netcdf", "png", "geotiff"]] = ["zarr", "netcdf", "png"]
    keep: Duration | None = Field(default=None, description="how long exports are kept; the store keeps everything")


class BuildRecipe(RecipeFile):
    name: str = Field(pattern=r"^\w[\w.-]{0,63}$", coerce_numbers_to_str=True)
    region: Region
    resolutions: list[Annotated[float, Field(ge=1e-4, le=90)]] = Field(min_length=1, max_length=8)
    time: Period | None = None
    weather: Weather
    terrain: Terrain
    constants: ConstantsName = "bevis1994"
    stations: RecipePath | None = None
    tm_models: TmModels = []
    output: Output
    cache: Cache = Field(default_factory=Cache)
    deadline: Duration | None = Field(default=None, description="no new work starts this long after a run began")

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        if len({grid.label for grid in self.grids}) < len(self.grids):
            raise ValueError("resolutions: a step is listed twice")
        for grid in self.grids:
            nodes = math.prod(grid.shape)
            if not nodes:
                raise ValueError(f"resolutions: no multiple of {grid.step:g} degrees lies in the region")
            if nodes > MAX_NODES:
                raise ValueError(
                    f"resolutions: {grid.step:g} degrees gives {nodes:,} nodes; the limit is {MAX_NODES:,}"
                )
        if isinstance(self.weather, RemoteWeather) and not (self.time and self.time.start):
            raise ValueError(f"time: {self.weather.source} needs a start, such as time: {{start: -45d}}")
        return self

    @property
    def grids(self) -> list[Grid]:
        return [Grid(self.region, step) for step in self.resolutions]

    @property
    def layout(self) -> Layout:
        return Layout(self.output.directory, self.name)
